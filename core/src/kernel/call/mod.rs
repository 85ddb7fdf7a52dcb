//! One tool call, from the model's asking to its result.
//!
//! ```text
//! Waiting ─▶ PreHooks ─▶ Inspecting ◀─────── allowed: judge it again ───────────────┐
//!                            │                                 │                    │
//!                        the gate ─┬─ ask ───▶ PermissionHooks ┴─▶ Previewing ─▶ Asking
//!                                  ├─ allow ─▶ Allowed ─▶ Running ─▶ PostHooks ─▶ Finished
//!                                  └─ deny ─────────────────────────────────────▶ Finished
//! ```
//!
//! A state with nothing to wait for is passed through. If a hook has an `if`, `Inspecting` comes
//! before `PreHooks` too. A job may go from `Running` to `Asking` and back with a question of its
//! own, or back to `PreHooks` with an input that it has mended. A call that is stopped while it
//! runs ends by way of `Cancelling`.
//!
//! [`approval`] has the way from `Waiting` to `Allowed`, [`hooks`] what hooks are given and what
//! they may change, [`batch`] runs the calls of one reply together, and [`tally`] sums them up.

mod approval;
mod batch;
mod hooks;
mod tally;

pub(super) use batch::Batch;
pub(super) use tally::{Effect, Tally};

use super::context::Cx;
use crate::frame::{
    Answer, Body, Event, Interaction, Item, Question, Status, ToolOutput, Usage, Withdrawal,
};
use crate::hook;
use crate::io::{Id, Time};
use crate::model::Usd;
use crate::permission::Facts;
use crate::permission::rule::canonical_name;
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::tool::{self, Finished, Inspection, Job, Plan, Step};
use approval::{Approval, Request};

const NOT_RUN: &str = "This call was not run, because the turn ended first.";

struct Call {
    /// Its entry in the transcript, with the input as hooks and the user have left it.
    item: Item,
    state: State,
    approval: Approval,
    /// What the gate judged it by. The job uses these paths, and not the model's.
    facts: Facts,
    /// The conditions of hooks that it meets.
    met: Vec<String>,
    /// What it would do to files, if any hook may want to know.
    edits: Vec<hook::FileEdit>,
    /// Whether PermissionRequest hooks have had their say.
    has_asked_hooks: bool,
    /// When its job began, if it did.
    started: Option<Time>,
}

/// What a call waits for.
enum State {
    /// The calls before it in its reply, unless it may run beside them.
    Waiting,
    /// PreToolUse hooks.
    PreHooks(Box<hook::Run>),
    /// Facts that the gate wants, such as where its paths really lead.
    Inspecting {
        inspection: Inspection,
        plan: Plan,
        is_before_hooks: bool,
    },
    /// PermissionRequest hooks, which may answer in the user's place.
    PermissionHooks {
        run: Box<hook::Run>,
        plan: Plan,
        request: Request,
    },
    /// The file that it would change, to show the change in the question.
    Previewing {
        op: Id,
        plan: Plan,
        request: Request,
    },
    /// The answer to a permission question, or with a job to that job's own question.
    Asking {
        interaction: String,
        job: Option<Box<dyn Job>>,
    },
    /// The write of its start to the journal, so that no crash can hide that it ran.
    Allowed { seq: u64, job: Box<dyn Job> },
    /// The operation that its job started.
    Running { op: Id, job: Box<dyn Job> },
    /// The end of that operation, which has been cancelled.
    Cancelling { op: Id, job: Box<dyn Job> },
    /// PostToolUse hooks, or those for a failure.
    PostHooks {
        run: Box<hook::Run>,
        finished: Finished,
    },
    /// The recording of the calls before it, since results keep their order.
    Finished(Finished, Status),
}

impl State {
    fn failed(text: impl Into<String>) -> State {
        State::finished(ToolOutput::error(text).into())
    }

    fn finished(finished: Finished) -> State {
        if finished.output.is_error {
            State::Finished(finished, Status::Failed)
        } else {
            State::Finished(finished, Status::Completed)
        }
    }

    /// A job may have done its work before the cancellation reached it.
    fn cancelled(finished: Finished) -> State {
        if finished.output.is_error {
            State::Finished(finished, Status::Interrupted)
        } else {
            State::Finished(finished, Status::Completed)
        }
    }
}

impl Call {
    fn new(item: Item, state: State) -> Call {
        Call {
            item,
            state,
            approval: Approval::None,
            facts: Facts::default(),
            met: Vec::new(),
            edits: Vec::new(),
            has_asked_hooks: false,
            started: None,
        }
    }

    /// The call's id, its tool and its input.
    fn parts(&self) -> (&str, &str, &Value) {
        match &self.item.body {
            Body::ToolCall {
                call_id,
                name,
                input,
                ..
            } => (call_id, canonical_name(name), input),
            _ => ("", "", &Value::Null),
        }
    }

    fn name(&self) -> &str {
        self.parts().1
    }

    fn input(&self) -> &Value {
        self.parts().2
    }

    fn is_finished(&self) -> bool {
        matches!(self.state, State::Finished(..))
    }

    fn waits_for(&self) -> Option<Id> {
        match &self.state {
            State::PreHooks(run)
            | State::PermissionHooks { run, .. }
            | State::PostHooks { run, .. } => Some(run.id),
            State::Inspecting { inspection, .. } => Some(inspection.op),
            State::Previewing { op, .. }
            | State::Running { op, .. }
            | State::Cancelling { op, .. } => Some(*op),
            State::Waiting | State::Asking { .. } | State::Allowed { .. } | State::Finished(..) => {
                None
            }
        }
    }

    fn is_asking(&self, question: &str) -> bool {
        matches!(&self.state, State::Asking { interaction, .. } if interaction == question)
    }

    /// Moves the state out, so that its data can go into the next. The caller puts one back.
    fn take_state(&mut self) -> State {
        core::mem::replace(&mut self.state, State::Waiting)
    }

    /// Takes the step that needs no new input, if there is one.
    fn advance(&mut self, cx: &mut Cx) {
        self.state = match self.take_state() {
            State::Waiting => self.begin(cx),
            State::Allowed { seq, mut job } if cx.log.is_written(seq) => {
                self.started = Some(cx.scheduler.now);
                let step = job.start(&mut self.tool_cx(cx));
                self.after_step(cx, job, step)
            }
            state => state,
        };
    }

    /// Takes news of the id that it waits for.
    fn wake(&mut self, cx: &mut Cx, wake: Wake, tally: &mut Tally) {
        self.state = match (self.take_state(), wake) {
            (State::PreHooks(mut run), wake) => match cx.wake_hooks(&mut run, wake) {
                Some(outcome) => self.after_pre_hooks(cx, outcome, tally),
                None => State::PreHooks(run),
            },
            (
                State::Inspecting {
                    inspection,
                    plan,
                    is_before_hooks,
                },
                wake,
            ) => match inspection.wake(&mut cx.inspector(), &mut self.facts, wake) {
                Some(inspection) => State::Inspecting {
                    inspection,
                    plan,
                    is_before_hooks,
                },
                None if is_before_hooks => self.start_pre_hooks(cx, plan),
                None => self.judge(cx, plan),
            },
            (
                State::PermissionHooks {
                    mut run,
                    plan,
                    request,
                },
                wake,
            ) => match cx.wake_hooks(&mut run, wake) {
                Some(outcome) => self.after_permission_hooks(cx, plan, request, outcome),
                None => State::PermissionHooks { run, plan, request },
            },
            (State::Previewing { plan, request, .. }, Wake::Done(outcome)) => {
                self.after_preview(cx, &plan, request, outcome)
            }
            (State::Running { mut job, .. }, wake) => {
                let step = job.wake(&mut self.tool_cx(cx), wake);
                self.after_step(cx, job, step)
            }
            (State::Cancelling { op, mut job }, Wake::Output(_, bytes)) => {
                job.last_output(&bytes);
                State::Cancelling { op, job }
            }
            (State::Cancelling { mut job, .. }, Wake::Done(outcome)) => {
                if let Some(op) = job.clean_up(&self.tool_cx(cx)) {
                    cx.scheduler.start_detached(op);
                }
                State::cancelled(job.stopped(outcome))
            }
            (State::PostHooks { mut run, finished }, wake) => match cx.wake_hooks(&mut run, wake) {
                Some(outcome) => hooks::after_post_hooks(cx, finished, outcome, tally),
                None => State::PostHooks { run, finished },
            },
            (state, _) => state,
        };
    }

    fn answer(&mut self, cx: &mut Cx, answer: Answer) {
        self.state = match self.take_state() {
            State::Asking {
                job: Some(mut job), ..
            } => {
                let step = job.answer(answer);
                self.after_step(cx, job, step)
            }
            _ => self.after_permission_answer(cx, answer),
        };
    }

    /// Ends the call early. One that has run keeps its result.
    fn stop(&mut self, cx: &mut Cx, reason: Withdrawal) {
        let not_run = || State::cancelled(ToolOutput::error(NOT_RUN).into());
        self.state = match self.take_state() {
            state @ (State::Cancelling { .. } | State::Finished(..)) => state,
            State::Running { op, job } => {
                cx.scheduler.cancel(op);
                State::Cancelling { op, job }
            }
            State::PostHooks { run, finished } => {
                cx.scheduler.abandon(run.id);
                State::finished(finished)
            }
            State::PreHooks(run) | State::PermissionHooks { run, .. } => {
                cx.scheduler.abandon(run.id);
                not_run()
            }
            State::Inspecting { inspection, .. } => {
                cx.scheduler.abandon(inspection.op);
                not_run()
            }
            State::Previewing { op, .. } => {
                cx.scheduler.abandon(op);
                not_run()
            }
            State::Asking { interaction, .. } => {
                cx.log.emit(Event::InteractionCancelled {
                    id: interaction,
                    reason,
                });
                not_run()
            }
            State::Waiting | State::Allowed { .. } => not_run(),
        };
    }

    /// Puts the result of a finished call into the history.
    fn record(mut self, cx: &mut Cx, tally: &mut Tally) {
        let State::Finished(finished, status) = self.take_state() else {
            return;
        };
        tally.add(self.name(), self.input(), &finished);
        if let Value::Object(meta) = finished.meta {
            for (key, value) in meta {
                self.item.meta[key] = value;
            }
        }
        if let Body::ToolCall {
            output,
            duration_ms,
            ..
        } = &mut self.item.body
        {
            *output = Some(finished.output);
            *duration_ms = self.started.map(|started| cx.scheduler.now.since(started));
        }
        cx.cache.index.observe_item(&self.item);
        cx.log.complete(self.item, status);
    }

    /// Opens a question. With a job, the answer goes to that job and not to the gate.
    fn ask(&self, cx: &mut Cx, kind: Question, job: Option<Box<dyn Job>>) -> State {
        let id = cx.log.name("q");
        let interaction = Box::new(Interaction {
            turn: self.item.turn.clone(),
            item: Some(self.item.id.clone()),
            ..Interaction::new(id.clone(), cx.log.id(), cx.scheduler.now, kind)
        });
        cx.log.emit(Event::InteractionOpened { interaction });
        State::Asking {
            interaction: id,
            job,
        }
    }

    fn after_step(&mut self, cx: &mut Cx, job: Box<dyn Job>, step: Step) -> State {
        match step {
            Step::Wait(op) => State::Running { op, job },
            Step::Ask(question) => self.ask(cx, question, Some(job)),
            Step::Redo(input) => self.redo(cx, input),
            Step::Done(finished) => {
                charge(cx, &finished.meta);
                self.start_post_hooks(cx, finished)
            }
        }
    }

    fn tool_cx<'a>(&'a self, cx: &'a mut Cx) -> tool::Cx<'a> {
        cx.for_tool(&self.facts, &self.item)
    }
}

/// Counts the search that a job has had the provider make, if its result's `meta` has one.
fn charge(cx: &mut Cx, meta: &Value) {
    if let Some(usage) = Usage::of_call(meta) {
        let model = cx
            .log
            .state
            .config
            .kernel
            .model
            .as_deref()
            .unwrap_or_default();
        let cost = meta["reportedCost"].as_f64().map(Usd::from_dollars);
        cx.tree
            .budget
            .charge(&cx.tree.profile.limits, model, usage, cost);
        cx.tree.budget.spent_on(model).searches += 1;
    }
}
