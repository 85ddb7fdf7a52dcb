//! The turn: from a prompt, through rounds of model and tools, to exactly one `turnCompleted`.

pub(crate) mod compaction;
mod prefix;
mod reply;
mod request;
mod retry;
mod stream;

use crate::kernel::context::Cx;
use core::ops::ControlFlow;

use crate::kernel::call::batch::Calls;
use crate::kernel::index::open_items;
use crate::kernel::log::Log;
use crate::kernel::turn::compaction::Cause;
use crate::kernel::turn::retry::{Attempt, Goal};

use crate::frame::{
    Answer, Body, Code, Error, Event, FinalAnswer, KernelConfig, Part, Status, TurnStatus, Usage,
    Withdrawal,
};
use crate::hook::{self, Decision, HookEvent, HookOutcome};
use crate::io::Id;

use crate::kernel::turn::stream::Streaming;
use crate::lookup::Lookup;
use crate::prelude::*;
use crate::scheduler::Wake;

/// How often Stop hooks may send the model back to work in one turn.
const OBJECTION_LIMIT: u32 = 5;
const WRONG_VALUE_LIMIT: u32 = 5;

pub(crate) struct Turn {
    /// The intent that started it.
    pub cause: String,
    pub usage: Usage,
    pub counts: Counts,
    /// The model that took over after overloads.
    pub fallback: Option<String>,
    deadline: Option<Id>,
    phase: Phase,
}

/// Everything that could otherwise go on for ever.
#[derive(Default)]
pub(crate) struct Counts {
    pub rounds: u32,
    /// These three are since the last reply that made progress.
    pub continuations: u32,
    pub empty_replies: u32,
    pub overflows: u32,
    pub overflowing_rounds: u32,
    pub reminders: u32,
    wrong_values: u32,
    objections: u32,
}

pub(crate) enum Phase {
    /// Waiting for the MCP servers.
    Connecting,
    /// Reading the project's instructions.
    LoadingInstructions(Lookup),
    /// UserPromptSubmit hooks.
    PromptHooks(Box<hook::Run>),
    Streaming(Box<Streaming>),
    Backoff {
        timer: Id,
        attempt: Attempt,
    },
    Calling(Calls),
    /// Stop hooks.
    StopHooks(Box<hook::Run>),
    /// Waiting for what was running to end.
    Stopping {
        calls: Calls,
        status: TurnStatus,
    },
    Over(TurnStatus),
}

impl Phase {
    pub(crate) fn failed(code: Code, message: impl core::fmt::Display) -> Phase {
        Phase::Over(TurnStatus::Failed {
            error: Error::new(code, message),
        })
    }
}

impl Turn {
    fn begin(cx: &mut Cx, cause: String) -> Turn {
        let deadline = cx
            .tree
            .profile
            .limits
            .timeout_ms
            .filter(|_| cx.role.is_root())
            .map(|millis| cx.scheduler.timer(millis));
        Turn {
            cause,
            usage: Usage::default(),
            counts: Counts::default(),
            fallback: None,
            deadline,
            phase: Phase::Connecting,
        }
    }

    pub(crate) fn new(cx: &mut Cx, cause: String) -> Turn {
        cx.tree.connect_servers(cx.scheduler);
        Turn::begin(cx, cause)
    }

    pub(crate) fn compacting(cx: &mut Cx, cause: String) -> Turn {
        let mut turn = Turn::begin(cx, cause);
        cx.log.round = 0;
        turn.phase = match compaction::Plan::new(cx, &turn.model(cx), Cause::Asked) {
            Some(plan) => turn.send(cx, Attempt::first(Goal::Summary(plan))),
            None => Phase::failed(Code::InvalidInput, "there is nothing to compact yet"),
        };
        turn
    }

    fn take_phase(&mut self) -> Phase {
        core::mem::replace(&mut self.phase, Phase::Connecting)
    }

    pub(crate) fn wake(&mut self, cx: &mut Cx, id: Id, wake: Wake) {
        if self.deadline == Some(id) {
            let seconds = cx.tree.profile.limits.timeout_ms.unwrap_or(0) as f64 / 1000.0;
            let error = Error::new(
                Code::Timeout,
                format!(
                    "the turn passed its limit of {seconds} s; raise --timeout, or resume the session"
                ),
            );
            return self.stop(cx, TurnStatus::Failed { error });
        }
        self.phase = match self.take_phase() {
            Phase::LoadingInstructions(mut lookup) => {
                lookup.record(id, wake);
                Phase::LoadingInstructions(lookup)
            }
            Phase::PromptHooks(mut run) if run.id == id => cx
                .wake_hooks(&mut run, wake)
                .map_or(Phase::PromptHooks(run), |outcome| self.vetted(cx, outcome)),
            Phase::Streaming(streaming) if streaming.id() == id => match streaming.wake(cx, wake) {
                ControlFlow::Continue(streaming) => Phase::Streaming(streaming),
                ControlFlow::Break(ended) => self.request_ended(cx, ended),
            },
            Phase::Backoff { timer, attempt } if timer == id => self.send(cx, attempt),
            Phase::StopHooks(mut run) if run.id == id => cx
                .wake_hooks(&mut run, wake)
                .map_or(Phase::StopHooks(run), |outcome| self.concluded(cx, outcome)),
            mut phase => {
                if let Phase::Calling(calls) | Phase::Stopping { calls, .. } = &mut phase {
                    calls.wake(cx, id, wake);
                }
                phase
            }
        };
    }

    pub(crate) fn answer(&mut self, cx: &mut Cx, interaction: &str, answer: Answer) {
        if let Phase::Calling(calls) = &mut self.phase {
            calls.answer(cx, interaction, answer);
        }
    }

    /// Ends the turn early. The first reason to end it is the one that stands.
    pub(crate) fn stop(&mut self, cx: &mut Cx, status: TurnStatus) {
        self.phase = match self.take_phase() {
            ending @ (Phase::Stopping { .. } | Phase::Over(_)) => ending,
            Phase::Calling(mut calls) => {
                let is_interrupt = matches!(status, TurnStatus::Interrupted { .. });
                calls.stop(
                    cx,
                    if is_interrupt {
                        Withdrawal::Interrupted
                    } else {
                        Withdrawal::TurnEnded
                    },
                );
                Phase::Stopping { calls, status }
            }
            phase => {
                let waited_for = match phase {
                    Phase::LoadingInstructions(lookup) => lookup.waits_for(),
                    Phase::PromptHooks(run) | Phase::StopHooks(run) => Some(run.id),
                    Phase::Streaming(streaming) => {
                        streaming.show_rest(cx.log);
                        Some(streaming.id())
                    }
                    Phase::Backoff { timer, .. } => Some(timer),
                    _ => None,
                };
                waited_for
                    .into_iter()
                    .for_each(|id| cx.scheduler.abandon(id));
                Phase::Over(status)
            }
        };
    }

    /// Takes every step that needs no new input, and says whether the turn is over.
    pub(crate) fn advance(&mut self, cx: &mut Cx) -> bool {
        loop {
            if let Phase::Calling(calls) | Phase::Stopping { calls, .. } = &mut self.phase {
                calls.advance(cx);
            }
            if let (Some(status), false) = (
                cx.tree.abort.status().cloned(),
                matches!(self.phase, Phase::Stopping { .. } | Phase::Over(_)),
            ) {
                self.stop(cx, status);
                continue;
            }
            self.phase = match self.take_phase() {
                Phase::Connecting if cx.tree.servers.are_settled() => {
                    match cx.tree.servers.failure(None) {
                        Some(why) => {
                            cx.log.configure(KernelConfig {
                                mcp_servers: Some(cx.tree.servers.statuses()),
                                ..KernelConfig::default()
                            });
                            Phase::failed(Code::ToolFailed, format!("{why}, and it is required"))
                        }
                        None => Phase::LoadingInstructions(Lookup::default()),
                    }
                }
                Phase::LoadingInstructions(mut lookup) if lookup.waits_for().is_none() => {
                    match lookup.run(cx.scheduler, |results| {
                        prefix::survey(results, &cx.tree.profile, cx.tree.permissions.policy())
                    }) {
                        None => Phase::LoadingInstructions(lookup),
                        Some(Ok(survey)) => self.surveyed(cx, survey),
                        Some(Err(error)) => Phase::Over(TurnStatus::Failed { error }),
                    }
                }
                Phase::Calling(calls) if calls.are_done() => self.called(cx, calls),
                Phase::Stopping { calls, status } if calls.are_done() => Phase::Over(status),
                Phase::Over(status) => {
                    self.finish(cx, status);
                    return true;
                }
                waiting => {
                    self.phase = waiting;
                    return false;
                }
            };
        }
    }

    fn surveyed(&mut self, cx: &mut Cx, survey: prefix::Survey) -> Phase {
        let model = self.model(cx);
        prefix::update(cx, &model, survey);
        let Some(prompt) = open_items(&cx.log.state).pop() else {
            return self.next_round(cx);
        };
        let text = if let Body::User { parts, .. } = &prompt.body {
            Part::join(parts)
        } else {
            String::new()
        };
        let run = cx.start_hooks(
            HookEvent::UserPromptSubmit,
            None,
            |_| json!({"prompt": text}),
        );
        run.map_or_else(
            || self.vetted(cx, HookOutcome::default()),
            Phase::PromptHooks,
        )
    }

    fn vetted(&mut self, cx: &mut Cx, outcome: HookOutcome) -> Phase {
        if let Decision::Block(reason) | Decision::EndTurn(reason) = outcome.decision {
            return Phase::failed(
                Code::PermissionDenied,
                format!("a hook refused the prompt: {reason}"),
            );
        }
        open_items(&cx.log.state)
            .into_iter()
            .for_each(|prompt| cx.log.complete(prompt, Status::Completed));
        outcome
            .context
            .into_iter()
            .for_each(|context| cx.log.tell_model("HOOK", context));
        self.next_round(cx)
    }

    fn called(&mut self, cx: &mut Cx, calls: Calls) -> Phase {
        calls
            .tally
            .context
            .into_iter()
            .for_each(|context| cx.log.tell_model("HOOK", context));
        self.counts.wrong_values += u32::from(calls.tally.wrong_value.is_some());
        match calls.tally.wrong_value {
            _ if calls.tally.has_value => self.conclude(cx),
            Some(why) if self.counts.wrong_values >= WRONG_VALUE_LIMIT => Phase::failed(
                Code::ToolFailed,
                format!("the model gave no valid typed answer in {WRONG_VALUE_LIMIT} tries. {why}"),
            ),
            _ => self.next_round(cx),
        }
    }

    /// Asks the model again, if the limits allow it.
    pub(crate) fn next_round(&mut self, cx: &mut Cx) -> Phase {
        let limit = cx
            .role
            .agent
            .as_ref()
            .and_then(|agent| agent.max_turns)
            .into_iter()
            .chain(cx.tree.profile.limits.max_turns)
            .min();
        match limit.filter(|&limit| self.counts.rounds >= limit) {
            Some(limit) => Phase::failed(
                Code::TurnBudgetExhausted,
                format!(
                    "the turn needs more than {limit} model rounds; raise --max-turns, or resume the session"
                ),
            ),
            None => self.send(cx, Attempt::first(Goal::Reply)),
        }
    }

    pub(crate) fn conclude(&mut self, cx: &mut Cx) -> Phase {
        let input = |log: &Log| {
            let answer = FinalAnswer::of_turn(&log.state.items).into_text();
            json!({
                "stop_hook_active": self.counts.objections > 0,
                "last_assistant_message": answer,
            })
        };
        let run = if cx.role.is_root() {
            cx.start_hooks(HookEvent::Stop, None, input)
        } else {
            None
        };
        run.map_or(Phase::Over(TurnStatus::Completed), Phase::StopHooks)
    }

    fn concluded(&mut self, cx: &mut Cx, outcome: HookOutcome) -> Phase {
        let Decision::Block(reason) = outcome.decision else {
            return Phase::Over(TurnStatus::Completed);
        };
        if self.counts.objections == OBJECTION_LIMIT {
            return Phase::failed(
                Code::TurnBudgetExhausted,
                format!("a Stop hook still objects after {OBJECTION_LIMIT} more tries: {reason}"),
            );
        }
        self.counts.objections += 1;
        cx.log.tell_model(
            "HOOK",
            format!("A Stop hook says that the work is not finished:\n{reason}"),
        );
        self.next_round(cx)
    }

    fn finish(&mut self, cx: &mut Cx, status: TurnStatus) {
        self.deadline
            .into_iter()
            .for_each(|timer| cx.scheduler.cancel(timer));
        let is_interrupt = matches!(status, TurnStatus::Interrupted { .. });
        for mut item in open_items(&cx.log.state) {
            // The user saw the start of an interrupted answer, so the model keeps it. A broken one
            // is not kept.
            if let (Body::Assistant { text } | Body::Reasoning { text, .. }, false) =
                (&mut item.body, is_interrupt)
            {
                text.clear();
            }
            cx.log.complete(
                item,
                if is_interrupt {
                    Status::Interrupted
                } else {
                    Status::Failed
                },
            );
        }
        if is_interrupt {
            let was_calling = cx.log.state.items.last().is_some_and(|item| {
                item.status == Status::Interrupted && matches!(item.body, Body::ToolCall { .. })
            });
            cx.log.add(Body::Interruption {
                marker: format!(
                    "[Request interrupted by user{}]",
                    if was_calling { " for tool use" } else { "" }
                ),
            });
        }
        if self.fallback.take().is_some() {
            let usual = self.model(cx);
            prefix::follow_model(cx, &usual);
        }
        if cx.role.is_root() {
            cx.tree.abort.clear();
        }
        cx.log.emit(Event::TurnCompleted {
            turn: cx.log.turn(),
            status,
            usage: self.usage,
        });
    }
}
