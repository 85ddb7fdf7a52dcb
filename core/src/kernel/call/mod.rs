//! One tool call, from the model's asking to its result: hooks, the gate, a question, the journal,
//! and the job.

mod approval;
mod batch;

pub(super) use batch::Batch;

use crate::frame::{
    Answer, Body, Event, Interaction, Item, Part, Question, Status, TYPED_ANSWER, ToolOutput,
    Withdrawal,
};
use crate::hook::{self, Decision, HookEvent, HookOutcome};
use crate::io::{Failure, FailureKind, Id, Returned, Time};
use crate::kernel::context::Cx;
use crate::kernel::log::Log;
use crate::permission::rule::canonical_name;
use crate::permission::{Access, Gate, RealPaths, Use};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::tool::{self, Finished, Job, Plan, Step, structured};

const NOT_RUN: &str = "This call was not run, because the turn ended first.";

pub(crate) struct Call {
    item: Item,
    state: State,
    approval: Approval,
    real: RealPaths,
    started: Option<Time>,
}

enum State {
    Waiting,
    /// PreToolUse hooks.
    Hooked(Box<hook::Run>),
    Resolving {
        op: Id,
        paths: Vec<String>,
        plan: Plan,
    },
    /// Reading the file, to show the change in the question.
    Previewing {
        op: Id,
        plan: Plan,
        reason: String,
        rule: Option<String>,
    },
    /// A permission question, or with a job that job's own question.
    Asking {
        interaction: String,
        job: Option<Box<dyn Job>>,
    },
    /// It may run once its start is in the journal.
    Allowed {
        seq: u64,
        job: Box<dyn Job>,
    },
    Running {
        op: Id,
        job: Box<dyn Job>,
    },
    Cancelling {
        op: Id,
        job: Box<dyn Job>,
    },
    /// PostToolUse hooks.
    Reviewing {
        run: Box<hook::Run>,
        finished: Finished,
    },
    Finished(Finished, Status),
}

/// What has been said about the call besides the rules. None of it beats a deny rule.
#[derive(Clone, Copy, PartialEq)]
enum Approval {
    None,
    HookAsks,
    HookAllows,
    Granted,
}

/// What the calls of a reply mean for the turn.
#[derive(Default)]
pub(crate) struct Tally {
    /// From hooks, for the model.
    pub context: Vec<String>,
    pub has_value: bool,
    pub wrong_value: Option<String>,
}

fn failed(text: impl Into<String>) -> State {
    State::Finished(ToolOutput::error(text).into(), Status::Failed)
}

fn ended(finished: Finished) -> State {
    let status = if finished.output.is_error {
        Status::Failed
    } else {
        Status::Completed
    };
    State::Finished(finished, status)
}

impl Call {
    pub(crate) fn new(item: Item, flaw: Option<String>) -> Call {
        Call {
            item,
            state: flaw.map_or(State::Waiting, failed),
            approval: Approval::None,
            real: RealPaths::new(),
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

    fn set_input(&mut self, new: Option<Value>) {
        if let (Body::ToolCall { input, .. }, Some(new)) = (&mut self.item.body, new) {
            *input = new;
        }
    }

    pub(crate) fn is_parallel(&self) -> bool {
        tool::builtin(self.name()).is_some_and(|tool| tool.parallel)
    }

    pub(crate) fn is_agent(&self) -> bool {
        self.name() == tool::AGENT.name
    }

    pub(crate) fn is_finished(&self) -> bool {
        matches!(self.state, State::Finished(..))
    }

    pub(crate) fn waits_for(&self) -> Option<Id> {
        match &self.state {
            State::Hooked(run) | State::Reviewing { run, .. } => Some(run.id),
            State::Resolving { op, .. }
            | State::Previewing { op, .. }
            | State::Running { op, .. }
            | State::Cancelling { op, .. } => Some(*op),
            State::Waiting | State::Asking { .. } | State::Allowed { .. } | State::Finished(..) => {
                None
            }
        }
    }

    pub(crate) fn question(&self) -> Option<&str> {
        if let State::Asking { interaction, .. } = &self.state {
            Some(interaction)
        } else {
            None
        }
    }

    fn take_state(&mut self) -> State {
        core::mem::replace(&mut self.state, State::Waiting)
    }

    pub(crate) fn advance(&mut self, cx: &mut Cx) {
        self.state = match self.take_state() {
            State::Waiting => match self.plan(cx) {
                Err(refusal) => *refusal,
                Ok(plan) => cx
                    .start_hooks(HookEvent::PreToolUse, Some(self.name()), |log| {
                        self.hook_input(log)
                    })
                    .map_or_else(|| self.resolve(cx, plan), State::Hooked),
            },
            State::Allowed { seq, mut job } if cx.log.is_written(seq) => {
                self.started = Some(cx.scheduler.now);
                let step = job.start(&mut self.tool_cx(cx));
                self.stepped(cx, job, step)
            }
            state => state,
        };
    }

    pub(crate) fn wake(&mut self, cx: &mut Cx, wake: Wake, tally: &mut Tally) {
        self.state = match (self.take_state(), wake) {
            (State::Hooked(mut run), wake) => cx
                .wake_hooks(&mut run, wake)
                .map_or(State::Hooked(run), |outcome| {
                    self.hooked(cx, outcome, tally)
                }),
            (
                State::Resolving { paths, plan, .. },
                Wake::Done(Ok(Returned::Resolved(resolved))),
            ) if resolved.len() == paths.len() => {
                self.real = paths
                    .into_iter()
                    .zip(resolved.into_iter().map(|found| found.path))
                    .collect();
                self.judge(cx, plan)
            }
            (State::Resolving { .. }, Wake::Done(outcome)) => {
                failed(format!("Cannot resolve {}", Failure::of(outcome)))
            }
            (
                State::Previewing {
                    plan, reason, rule, ..
                },
                Wake::Done(outcome),
            ) => {
                let preview = match outcome {
                    Ok(Returned::Chunk(old)) if old.size <= tool::FILE_LIMIT => {
                        plan.job.preview(&cx.policy().cwd, Some(&old.bytes))
                    }
                    Err(Failure {
                        kind: FailureKind::NotFound,
                        ..
                    }) => plan.job.preview(&cx.policy().cwd, None),
                    _ => Ok(None),
                };
                // Nobody need approve an edit that cannot work. But why it cannot would tell what
                // an unreadable file holds.
                let is_readable = matches!(&plan.access, Access::Path(path, _) if self.gate(cx).permits(path, Use::Read));
                match preview {
                    Err(why) if is_readable => failed(why),
                    preview => self.ask_permission(cx, reason, rule, preview.ok().flatten()),
                }
            }
            (State::Running { mut job, .. }, wake) => {
                let step = job.wake(&mut self.tool_cx(cx), wake);
                self.stepped(cx, job, step)
            }
            (State::Cancelling { op, mut job }, Wake::Output(_, bytes)) => {
                job.last_output(&bytes);
                State::Cancelling { op, job }
            }
            (State::Cancelling { mut job, .. }, Wake::Done(outcome)) => {
                let finished = job.stopped(outcome);
                let status = if finished.output.is_error {
                    Status::Interrupted
                } else {
                    Status::Completed
                };
                State::Finished(finished, status)
            }
            (State::Reviewing { mut run, finished }, wake) => match cx.wake_hooks(&mut run, wake) {
                None => State::Reviewing { run, finished },
                Some(outcome) => reviewed(cx, finished, outcome, tally),
            },
            (state, _) => state,
        };
    }

    pub(crate) fn answer(&mut self, cx: &mut Cx, answer: Answer) {
        self.state = match (self.take_state(), answer) {
            (
                State::Asking {
                    job: Some(mut job), ..
                },
                answer,
            ) => {
                let step = job.answer(answer);
                self.stepped(cx, job, step)
            }
            // The input may be new, and the paths may have moved while the question was open.
            (_, Answer::AllowOnce { input }) => {
                self.set_input(input);
                self.reconsider(cx, Approval::Granted)
            }
            (_, Answer::AllowSession { .. }) => self.reconsider(cx, Approval::Granted),
            (
                _,
                Answer::Deny {
                    feedback: Some(feedback),
                },
            ) if !feedback.trim().is_empty() => self.deny(cx, feedback),
            _ => self.deny(cx, "The user denied this call.".into()),
        };
    }

    pub(crate) fn stop(&mut self, cx: &mut Cx, reason: Withdrawal) {
        let waited_for = self.waits_for();
        self.state = match self.take_state() {
            State::Running { op, job } => {
                cx.scheduler.cancel(op);
                State::Cancelling { op, job }
            }
            state @ (State::Cancelling { .. } | State::Finished(..)) => state,
            state => {
                waited_for
                    .into_iter()
                    .for_each(|id| cx.scheduler.abandon(id));
                match state {
                    State::Reviewing { finished, .. } => return self.state = ended(finished),
                    State::Asking { interaction, .. } => {
                        _ = cx.log.emit(Event::InteractionCancelled {
                            id: interaction,
                            reason,
                        })
                    }
                    _ => {}
                }
                State::Finished(ToolOutput::error(NOT_RUN).into(), Status::Interrupted)
            }
        };
    }

    /// Puts the result of a finished call into the history.
    pub(crate) fn record(mut self, cx: &mut Cx, tally: &mut Tally) {
        let State::Finished(
            Finished {
                output: result,
                meta,
            },
            status,
        ) = self.take_state()
        else {
            return;
        };
        if self.name() == structured::NAME {
            tally.has_value |= meta.get(TYPED_ANSWER).is_some();
            tally.wrong_value = result.is_error.then(|| Part::join(&result.parts));
        }
        for (key, value) in meta.as_object().into_iter().flatten() {
            self.item.meta[key] = value.clone();
        }
        if let Body::ToolCall {
            output,
            duration_ms,
            ..
        } = &mut self.item.body
        {
            (*output, *duration_ms) = (
                Some(result),
                self.started.map(|started| cx.scheduler.now.since(started)),
            );
        }
        cx.cache.index.observe_call(&self.item);
        cx.log.complete(self.item, status);
    }

    fn plan(&self, cx: &mut Cx) -> Result<Plan, Box<State>> {
        let (_, name, input) = self.parts();
        let (policy, offered) = (
            cx.policy(),
            cx.log
                .state
                .config
                .kernel
                .tools
                .as_deref()
                .unwrap_or_default(),
        );
        let aliases = cx.tree.servers.aliases(name);
        let known_as: Vec<&str> = aliases
            .iter()
            .flatten()
            .map(String::as_str)
            .chain([name])
            .collect();
        let plan = match (tool::builtin(name), cx.schema()) {
            _ if policy.hides(&known_as) => {
                return Err(self
                    .deny(
                        cx,
                        format!("Permission denied: a rule denies the {name} tool."),
                    )
                    .into());
            }
            _ if !offered.iter().any(|tool| tool.name == name) => {
                let names: Vec<&str> = offered
                    .iter()
                    .map(|tool| tool.name.as_str())
                    .take(40)
                    .collect();
                Err(format!(
                    "There is no tool called {name}. The tools are: {}.",
                    names.join(", ")
                ))
            }
            (Some(tool), _) => (tool.plan)(input, policy),
            (None, Some(schema)) if name == structured::NAME => structured::plan(schema, input),
            (None, _) => match aliases {
                Some(aliases) => tool::mcp::plan(name, aliases, input),
                None => Err(format!(
                    "The MCP server of {name} is not connected in this run."
                )),
            },
        };
        plan.map_err(|why| failed(why).into())
    }

    fn hook_input(&self, log: &Log) -> Value {
        let (id, name, input) = self.parts();
        let input = tool::with_absolute_path(name, input, &log.state.summary.cwd);
        json!({"tool_name": name, "tool_input": input, "tool_use_id": id})
    }

    fn hooked(&mut self, cx: &mut Cx, outcome: HookOutcome, tally: &mut Tally) -> State {
        tally.context.extend(outcome.context);
        let approval = match outcome.decision {
            Decision::None => Approval::None,
            Decision::Allow => Approval::HookAllows,
            Decision::Ask => Approval::HookAsks,
            Decision::Block(reason) => return self.deny(cx, reason),
            Decision::EndTurn(reason) => {
                end_turn_for_hook(cx, &reason);
                return self.deny(cx, reason);
            }
        };
        self.set_input(outcome.input);
        self.reconsider(cx, approval)
    }

    fn reconsider(&mut self, cx: &mut Cx, approval: Approval) -> State {
        self.approval = approval;
        match self.plan(cx) {
            Ok(plan) => self.resolve(cx, plan),
            Err(refusal) => *refusal,
        }
    }

    fn gate<'a>(&'a self, cx: &'a Cx) -> Gate<'a> {
        Gate {
            policy: cx.policy(),
            real: &self.real,
        }
    }

    fn ask(&self, cx: &mut Cx, kind: Question, job: Option<Box<dyn Job>>) -> State {
        let (id, answers) = (
            cx.log.name("q"),
            kind.answer_kinds()
                .iter()
                .map(|kind| (*kind).into())
                .collect(),
        );
        let (session, turn, item) = (
            cx.log.id().into(),
            self.item.turn.clone(),
            Some(self.item.id.clone()),
        );
        let interaction = Box::new(Interaction {
            id: id.clone(),
            session,
            turn,
            item,
            opened_at: cx.scheduler.now,
            kind,
            answers,
        });
        cx.log.emit(Event::InteractionOpened { interaction });
        State::Asking {
            interaction: id,
            job,
        }
    }

    fn deny(&self, cx: &mut Cx, text: String) -> State {
        if cx.tree.profile.limits.fail_on_denial {
            let call = tool::summary(self.name(), self.parts().2);
            cx.tree.abort.deny(format!(
                "{call} was denied, and --fail-on-denial is set. {text}"
            ));
        }
        State::Finished(
            Finished {
                output: ToolOutput::error(text),
                meta: json!({"denied": true}),
            },
            Status::Failed,
        )
    }

    fn tool_cx<'a>(&'a self, cx: &'a mut Cx) -> tool::Cx<'a> {
        tool::Cx {
            scheduler: cx.scheduler,
            permissions: &mut cx.tree.permissions,
            child_env: &cx.tree.profile.child_env,
            agents: &cx.tree.profile.agents,
            background: &mut cx.tree.background,
            real: &self.real,
            stamps: &cx.cache.index.stamps,
            item: &self.item.id,
        }
    }

    fn stepped(&mut self, cx: &mut Cx, job: Box<dyn Job>, step: Step) -> State {
        match step {
            Step::Wait(op) => State::Running { op, job },
            Step::Ask(question) => self.ask(cx, question, Some(job)),
            Step::Done(finished) if finished.output.is_error => ended(finished),
            Step::Done(finished) => {
                let input = |log: &_| {
                    let mut input = self.hook_input(log);
                    input["tool_response"] = tool::response(self.name(), &finished.output);
                    input
                };
                match cx.start_hooks(HookEvent::PostToolUse, Some(self.name()), input) {
                    Some(run) => State::Reviewing { run, finished },
                    None => ended(finished),
                }
            }
        }
    }
}

fn end_turn_for_hook(cx: &mut Cx, reason: &str) {
    cx.tree
        .abort
        .deny(format!("a hook ended the turn: {reason}"));
}

/// The call has run, so all that a hook can do is tell the model.
fn reviewed(cx: &mut Cx, mut finished: Finished, outcome: HookOutcome, tally: &mut Tally) -> State {
    tally.context.extend(outcome.context);
    outcome
        .output
        .into_iter()
        .for_each(|text| finished.output.parts = vec![Part::text(text)]);
    match outcome.decision {
        Decision::Block(reason) => finished
            .output
            .parts
            .push(Part::text(format!("A PostToolUse hook objects: {reason}"))),
        Decision::EndTurn(reason) => end_turn_for_hook(cx, &reason),
        Decision::None | Decision::Allow | Decision::Ask => {}
    }
    ended(finished)
}
