//! The end of a turn: the hooks that may object to it, and its last frames.

use super::{Counts, Next, Progress, prefix, request};
use crate::frame::{Body, Code, Error, Event, FinalAnswer, Status, TurnStatus};
use crate::hook::{self, Decision, HookEvent, HookOutcome};
use crate::kernel::context::Cx;
use crate::kernel::index::open_items;
use crate::kernel::log::Log;
use crate::prelude::*;
use crate::settings::Limits;

/// How often Stop hooks may send the model back to work in one turn.
const OBJECTION_LIMIT: u32 = 5;

/// Stop hooks judge the answer to the user, so a subagent's end runs none.
pub(super) fn stop_hooks(cx: &mut Cx, counts: &Counts) -> Option<Box<hook::Run>> {
    if !cx.role.is_root() {
        return None;
    }
    cx.start_hooks(HookEvent::Stop, None, |log| {
        json!({
            "stop_hook_active": counts.objections > 0,
            "last_assistant_message": FinalAnswer::of_turn(&log.state.items).into_text(),
        })
    })
}

pub(super) fn after_stop_hooks(cx: &mut Cx, counts: &mut Counts, outcome: HookOutcome) -> Next {
    let Decision::Block(reason) = outcome.decision else {
        return Next::End(TurnStatus::Completed);
    };
    if counts.objections == OBJECTION_LIMIT {
        let message =
            format!("a Stop hook still objects after {OBJECTION_LIMIT} more tries: {reason}");
        return Next::fail(Code::TurnBudgetExhausted, message);
    }
    counts.objections += 1;
    let objection = format!("A Stop hook says that the work is not finished:\n{reason}");
    cx.log.tell_model("HOOK", objection);
    Next::NewRound
}

pub(super) fn timeout_error(limits: &Limits) -> Error {
    let seconds = limits.timeout_ms.unwrap_or(0) as f64 / 1000.0;
    let message =
        format!("the turn passed its limit of {seconds} s; raise --timeout, or resume the session");
    Error::new(Code::Timeout, message)
}

/// Closes what is still open, and writes the turn's one `turnCompleted`.
pub(super) fn complete(cx: &mut Cx, progress: &mut Progress, status: TurnStatus) {
    if matches!(status, TurnStatus::Interrupted { .. }) {
        close_interrupted(cx.log);
    } else {
        close_broken(cx.log);
    }
    if progress.fallback.take().is_some() {
        prefix::follow_model(cx, &request::model(cx, progress));
    }
    if cx.role.is_root() {
        cx.tree.abort.clear();
    }
    cx.log.emit(Event::TurnCompleted {
        turn: cx.log.turn(),
        status,
        usage: progress.usage,
    });
}

/// The user saw the start of an interrupted answer, so the model keeps it, with a mark after it.
fn close_interrupted(log: &mut Log) {
    for item in open_items(&log.state) {
        log.complete(item, Status::Interrupted);
    }
    let was_calling = log.state.items.last().is_some_and(|item| {
        item.status == Status::Interrupted && matches!(item.body, Body::ToolCall { .. })
    });
    let marker = if was_calling {
        "[Request interrupted by user for tool use]"
    } else {
        "[Request interrupted by user]"
    };
    log.add(Body::Interruption {
        marker: marker.into(),
    });
}

/// The start of a reply that broke is not kept: the model would take it for all that it said.
fn close_broken(log: &mut Log) {
    for mut item in open_items(&log.state) {
        if let Body::Assistant { text } | Body::Reasoning { text, .. } = &mut item.body {
            text.clear();
        }
        log.complete(item, Status::Failed);
    }
}
