//! The moments of a turn at which hooks run: what they are given, and what follows from their
//! answer. Those about a call are in [`call`](crate::kernel::call).

use super::compaction::{Cause, Plan};
use super::request::Attempt;
use super::{Counts, Next};
use crate::frame::{Body, Code, Error, FinalAnswer, Part, TurnStatus};
use crate::hook::{self, Decision, HookEvent, HookOutcome};
use crate::kernel::context::Cx;
use crate::kernel::index::open_items;
use crate::kernel::log::Log;
use crate::prelude::*;

/// How often hooks may send the model back to work in one turn.
const OBJECTION_LIMIT: u32 = 5;

/// Each holds what the turn needs to go on afterwards.
pub(super) enum Moment {
    /// Before the first request of a subagent, or of a session in this run.
    Start,
    Prompt,
    /// The model has answered.
    Stop,
    BeforeSummary(Box<Plan>),
    AfterSummary {
        cause: Cause,
        summary: String,
        then: Box<Next>,
    },
    /// After that, for hooks that put back what a summary loses.
    Restart(Box<Next>),
    /// The provider has failed the turn.
    Failure(Error),
}

/// Whether a file must be made first, in which `SessionStart` hooks may leave variables.
pub(super) fn needs_env_file(cx: &Cx, moment: &Moment) -> bool {
    let source = match moment {
        Moment::Start => cx.tree.start_source,
        Moment::Restart(_) => Some("compact"),
        _ => None,
    };
    let may_need = source.is_some() && cx.role.is_root() && cx.tree.env_file.is_none();
    may_need && cx.has_hooks(HookEvent::SessionStart.about(source))
}

/// Whether the answer must be written first, since hooks look for it at `transcript_path`.
pub(super) fn needs_journal(cx: &Cx, moment: &Moment) -> bool {
    let occasion = match cx.role.is_root() {
        true => HookEvent::Stop.about(None),
        false => HookEvent::SubagentStop.about(Some(&cx.role.kind)),
    };
    matches!(moment, Moment::Stop)
        && !cx.log.is_written(cx.log.last_durable())
        && cx.has_hooks(occasion)
}

/// `None` if there is no hook to wait for.
pub(super) fn start(cx: &mut Cx, counts: &Counts, moment: &Moment) -> Option<Box<hook::Run>> {
    let role = cx.role;
    let kind = Some(role.kind.as_str());
    match moment {
        Moment::Start if !role.is_root() => {
            cx.start_hooks(HookEvent::SubagentStart.about(kind), |_| json!({}))
        }
        Moment::Start => session_start(cx, cx.tree.start_source?),
        Moment::Restart(_) if role.is_root() => session_start(cx, "compact"),
        Moment::Prompt if role.is_root() => prompt(cx),
        Moment::Restart(_) | Moment::Prompt => None,
        Moment::Stop if role.is_root() => {
            cx.tree.budget.report_answered(cx.log, true);
            cx.start_hooks(HookEvent::Stop.about(None), |log| stop_fields(log, counts))
        }
        Moment::Stop => {
            let copy = cx.tree.copy.as_ref();
            let copy = copy.map(|it| (it.of_subagent)(&it.path, cx.log.id()));
            cx.start_hooks(HookEvent::SubagentStop.about(kind), |log| {
                let mut fields = stop_fields(log, counts);
                let path = copy.as_deref().or(log.path());
                fields["agent_transcript_path"] = path.unwrap_or_default().into();
                fields
            })
        }
        Moment::BeforeSummary(plan) => {
            let trigger = trigger(plan.cause);
            let asked = Some(&plan.instructions).filter(|it| !it.is_empty());
            let fields = |_: &_| json!({"trigger": trigger, "custom_instructions": asked});
            cx.start_hooks(HookEvent::PreCompact.about(Some(trigger)), fields)
        }
        Moment::AfterSummary { cause, summary, .. } => {
            let trigger = trigger(*cause);
            let fields = |_: &_| json!({"trigger": trigger, "compact_summary": summary});
            cx.start_hooks(HookEvent::PostCompact.about(Some(trigger)), fields)
        }
        Moment::Failure(_) if !role.is_root() => None,
        Moment::Failure(error) => {
            let kind = failure_kind(error.code);
            let fields = |_: &_| json!({"error": kind, "error_details": error.message});
            cx.start_hooks(HookEvent::StopFailure.about(Some(kind)), fields)
        }
    }
}

/// With no hooks, the outcome is the default.
pub(super) fn after(
    cx: &mut Cx,
    counts: &mut Counts,
    moment: Moment,
    outcome: HookOutcome,
) -> Next {
    let HookOutcome {
        decision, context, ..
    } = outcome;
    let next = match (moment, decision) {
        (Moment::Prompt, Decision::Block(reason) | Decision::EndTurn(reason)) => {
            let message = format!("a hook refused the prompt: {reason}");
            return Next::fail(Code::PermissionDenied, message);
        }
        (Moment::Failure(error), _) => return error.into(),
        (Moment::Stop, Decision::Block(reason)) => return after_objection(cx, counts, &reason),
        (Moment::Stop, _) => return Next::End(TurnStatus::Completed),
        (_, Decision::EndTurn(reason)) => {
            let message = format!("a hook ended the turn: {reason}");
            return Next::fail(Code::PermissionDenied, message);
        }
        (Moment::BeforeSummary(plan), Decision::Block(reason)) => {
            return without_summary(cx, plan.cause, &reason);
        }
        (Moment::BeforeSummary(plan), _) => return Next::Send(Attempt::summary(plan)),
        (Moment::AfterSummary { then, .. }, _) => return Next::Hooks(Moment::Restart(then)),
        (Moment::Start, _) => {
            cx.tree.start_source = None;
            Next::Load(Box::default())
        }
        (Moment::Prompt, _) => Next::Expand,
        (Moment::Restart(then), _) => *then,
    };
    for text in context {
        cx.log.tell_model("HOOK", text);
    }
    next
}

fn session_start(cx: &mut Cx, source: &'static str) -> Option<Box<hook::Run>> {
    let occasion = HookEvent::SessionStart.about(Some(source));
    cx.start_hooks(occasion, |_| json!({"source": source}))
}

/// The session leaves a prompt open when it has hooks to pass, so that the model never sees one
/// that they refuse.
fn prompt(cx: &mut Cx) -> Option<Box<hook::Run>> {
    let Body::User { parts, .. } = open_items(&cx.log.state).pop()?.body else {
        return None;
    };
    let fields = |_: &_| json!({"prompt": Part::join(&parts)});
    cx.start_hooks(HookEvent::UserPromptSubmit.about(None), fields)
}

fn stop_fields(log: &Log, counts: &Counts) -> Value {
    json!({
        "stop_hook_active": counts.objections > 0,
        "last_assistant_message": FinalAnswer::of_turn(&log.state.items).into_text(),
    })
}

fn after_objection(cx: &mut Cx, counts: &mut Counts, reason: &str) -> Next {
    let event = if cx.role.is_root() {
        "Stop"
    } else {
        "SubagentStop"
    };
    cx.tree.budget.report_answered(cx.log, false);
    if counts.objections == OBJECTION_LIMIT {
        let message =
            format!("a {event} hook still objects after {OBJECTION_LIMIT} more tries: {reason}");
        return Next::fail(Code::TurnBudgetExhausted, message);
    }
    counts.objections += 1;
    let objection = format!("A {event} hook says that the work is not finished:\n{reason}");
    cx.log.tell_model("HOOK", objection);
    Next::NewRound
}

fn without_summary(cx: &mut Cx, cause: Cause, reason: &str) -> Next {
    let message = format!("a hook refused to let the conversation be compacted: {reason}");
    match cause {
        // It may still fit, and the hook is not asked again at each round.
        Cause::Near => {
            cx.cache.compaction_is_futile = true;
            Next::Send(Attempt::reply())
        }
        Cause::Asked => Next::fail(Code::PermissionDenied, message),
        Cause::Overflow | Cause::OverflowAgain => Next::fail(Code::ContextOverflow, message),
    }
}

fn trigger(cause: Cause) -> &'static str {
    if cause == Cause::Asked {
        "manual"
    } else {
        "auto"
    }
}

/// Claude Code's word for an error.
fn failure_kind(code: Code) -> &'static str {
    match code {
        Code::RateLimited => "rate_limit",
        Code::AuthRequired => "authentication_failed",
        Code::ServerError => "server_error",
        Code::InvalidInput | Code::ContextOverflow => "invalid_request",
        _ => "unknown",
    }
}
