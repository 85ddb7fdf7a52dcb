//! The turn: from a prompt, through rounds of model and tools, to exactly one `turnCompleted`.
//!
//! A turn is always in one [`Phase`], which says what it waits for. When the wait is over, a
//! function in one of the other files decides what comes [`Next`], and [`Turn::enter`] makes that
//! the new phase. Only this file knows the phases.
//!
//! ```text
//! Connecting ─▶ (start) ─▶ Loading ─▶ (prompt) ─▶ Expanding
//!                                                     │
//!     ┌───────────────────────────────────────────────┘
//!     ▼
//! new round ─▶ Streaming ─┬─ calls ───────▶ Calling ─┬─ results ─▶ Loading ─▶ new round
//!               ▲         │                          └─ a typed answer ─┐
//!               │         ├─ an answer ───▶ (stop) ◀────────────────────┘
//!               │         │                     ├─ an objection ─────────▶ new round
//!               │         │                     └─ none ─────────────────▶ Over
//!               │         ├─ cut, empty, or not the kind of answer owed ─▶ new round
//!               │         ├─ an error that will not pass ─▶ (failure) ───▶ Over
//!               │         ├─ an error that may pass ─▶ Backoff ───────────────┐
//!               │         ├─ too long ─▶ (before) ─▶ ask for a summary ───────┤
//!               │         └─ a summary ─▶ (after, start) ─▶ ask for the reply ┤
//!               └─────────────────────────────────────────────────────────────┘
//!
//! any phase ─ a failure, a limit or an interrupt ─▶ Stopping, while calls are open ─▶ Over
//! ```
//!
//! Each name in parentheses is the phase `Hooks`, at one [`Moment`]. A phase with nothing to wait
//! for is passed through. A round that would come near the end of the window asks for a summary
//! first, and a turn that only compacts is that one request. A request whose key must come from a
//! program waits for that in `FetchingKey`. Hooks may first wait in `MakingEnvFile` or
//! `Journaling`.
//!
//! | file | decides what follows |
//! |---|---|
//! | [`start`] | the servers |
//! | [`instructions`], [`command`] | the project's instructions; a prompt that names a command |
//! | [`prompt`] | a prompt that steers: it follows a round's results, and goes by way of (prompt) |
//! | [`resumption`] | the prompt, if an earlier turn has worked on it |
//! | [`request`] | a new round: a request, a summary first, or a limit |
//! | [`key`] | the program that prints a key |
//! | [`reply`] | a whole reply, and its calls, which may be a [`repetition`] |
//! | [`retry`] | a request that failed, perhaps by an [`omission`] or an [`adaptation`] |
//! | [`hooks`] | each moment's hooks |
//!
//! [`stream`] shows a reply as it comes, and [`compaction`] plans a summary. [`prefix`] builds what
//! each request begins with, from the [`toolset`] and what the [`servers`] offer. [`config`]
//! journals a change of model. [`forms`] puts the servers' forms to the client, [`tasks`] tells
//! what has ended in the background, and [`finish`] writes the last frames.

mod adaptation;
mod command;
pub(super) mod compaction;
mod config;
mod finish;
mod forms;
mod hooks;
mod instructions;
mod key;
mod omission;
mod prefix;
mod progress;
pub(super) mod prompt;
mod repetition;
mod reply;
mod request;
mod resumption;
mod retry;
mod servers;
mod start;
mod stream;
mod tasks;
mod toolset;
mod truncation;
mod unlisted;

pub(crate) use prefix::is_news;

use core::ops::ControlFlow;

use super::call::Batch;
use super::context::Cx;
use crate::frame::{Answer, Code, Error, TurnStatus, Usage, Withdrawal};
use crate::hook::{self, HookOutcome};
use crate::io::{Id, Op, Returned};
use crate::model::provider::KeyProgram;
use crate::prelude::*;
use crate::scheduler::Wake;
use command::Expanding;
use hooks::Moment;
use instructions::Loading;
use key::Fetching;
use progress::{Counts, Progress};
use request::Attempt;
use stream::Streaming;

/// One prompt's worth of work in a session.
pub(super) struct Turn {
    /// The intent that started it, if one did. Its frames name that as their cause.
    pub cause: Option<String>,
    progress: Progress,
    /// The timer of `--timeout`. A subagent that ends with its parent has none.
    deadline: Option<Id>,
    forms: forms::Forms,
    phase: Phase,
}

/// What a turn waits for.
enum Phase {
    /// The MCP servers, whose tools go into the first request.
    Connecting,
    /// A directory for the file in which this moment's hooks may leave variables.
    MakingEnvFile { op: Id, moment: Moment },
    /// The journal, from which this moment's hooks may read the answer.
    Journaling(Moment),
    /// The hooks of a moment.
    Hooks { run: Box<hook::Run>, moment: Moment },
    /// The project's instruction files.
    Loading(Box<Loading>),
    /// The files and the commands of a command that the user typed.
    Expanding(Box<Expanding>),
    /// The program that prints the provider's key.
    FetchingKey(Box<Fetching>),
    /// The model's reply, or its summary of the conversation.
    Streaming(Box<Streaming>),
    /// The time to repeat a request that failed.
    Backoff { timer: Id, attempt: Attempt },
    /// The results of a reply's calls, and any list of tools that those have changed.
    Calling(Batch),
    /// The end of calls that were cancelled. Each still gets a result.
    Stopping { batch: Batch, status: TurnStatus },
    /// Nothing: only the last frames are left to write.
    Over(TurnStatus),
}

/// What a turn is to do, once a phase is over.
enum Next {
    /// Run the hooks of a moment, which decide what follows.
    Hooks(Moment),
    /// Read instructions.
    Load(Box<Loading>),
    /// Complete the prompt, with the body of its command if it names one.
    Expand,
    /// Ask the model again, if the limit on rounds allows it.
    NewRound,
    /// Make a request.
    Send(Attempt),
    /// Make a request once a program has given the key for it.
    FetchKey(Box<KeyProgram>, Attempt),
    /// Make a request after a while.
    Wait { millis: u64, attempt: Attempt },
    /// Run a reply's calls.
    Call(Box<Batch>),
    /// Give each of a reply's calls a result without running it, and fail.
    FailWithCalls(Box<Batch>, Error),
    /// End the turn.
    End(TurnStatus),
}

impl Turn {
    /// A turn for the prompt that the session has just journaled.
    pub(super) fn new(cx: &mut Cx) -> Turn {
        if cx.role.is_root() {
            cx.tree.backups.turn = cx.log.turn();
            cx.tree.backups.prompt = None;
        }
        if let Some(job) = cx.log.prompts.running_job() {
            cx.tree.budget.begin_attempt(&job.progress);
        }
        cx.tree.prepare_servers(cx.scheduler);
        Turn::begin(cx)
    }

    /// A turn for the tasks that have ended. They are told at once, so that a turn which fails
    /// early is not followed by another for the same news.
    pub(super) fn for_tasks(cx: &mut Cx) -> Turn {
        tasks::tell(cx);
        Turn::new(cx)
    }

    /// A turn that does all that comes before a first request, and ends there.
    pub(super) fn quiet(cx: &mut Cx) -> Turn {
        let mut turn = Turn::new(cx);
        turn.progress.is_quiet = true;
        turn
    }

    /// A turn for a prompt that an earlier one has left unfinished.
    pub(super) fn carrying_on(cx: &mut Cx) -> Turn {
        resumption::prepare(cx);
        Turn::new(cx)
    }

    /// A turn that only summarises the conversation.
    pub(super) fn compacting(cx: &mut Cx, instructions: String) -> Turn {
        let mut turn = Turn::begin(cx);
        let next = start::compaction(cx, &turn.progress, instructions);
        turn.phase = turn.enter(cx, next);
        turn
    }

    fn begin(cx: &mut Cx) -> Turn {
        let deadline = match cx.limits().timeout_ms {
            Some(millis) if cx.role.is_independent() => Some(cx.scheduler.timer(millis)),
            _ => None,
        };
        Turn {
            cause: cx.log.cause.clone(),
            progress: Progress::default(),
            deadline,
            forms: forms::Forms::default(),
            phase: Phase::Connecting,
        }
    }

    /// Follows `next` until there is something to wait for. This is where a turn's next phase is
    /// chosen; only [`Turn::stop`] cuts across it.
    fn enter(&mut self, cx: &mut Cx, mut next: Next) -> Phase {
        let progress = &mut self.progress;
        loop {
            next = match next {
                Next::Hooks(moment) if hooks::needs_env_file(cx, &moment) => {
                    let op = cx.scheduler.start(Op::MakeScratch);
                    return Phase::MakingEnvFile { op, moment };
                }
                Next::Hooks(moment) if hooks::needs_journal(cx, &moment) => {
                    return Phase::Journaling(moment);
                }
                Next::Hooks(moment) => match hooks::start(cx, &progress.counts, &moment) {
                    Some(run) => return Phase::Hooks { run, moment },
                    None => hooks::after(cx, &mut progress.counts, moment, HookOutcome::default()),
                },
                Next::Load(loading) => return Phase::Loading(loading),
                Next::Expand => match command::begin(cx) {
                    Some(Ok(expanding)) => return Phase::Expanding(expanding),
                    Some(Err(error)) => error.into(),
                    None => resumption::first_step(cx),
                },
                Next::NewRound => request::new_round(cx, progress),
                Next::Send(attempt) => match request::send(cx, progress, attempt) {
                    Ok(streaming) => return Phase::Streaming(streaming),
                    Err(instead) => instead,
                },
                Next::FetchKey(program, attempt) => {
                    return Phase::FetchingKey(Fetching::start(cx, *program, attempt));
                }
                Next::Wait { millis, attempt } => {
                    let timer = cx.scheduler.timer(millis);
                    return Phase::Backoff { timer, attempt };
                }
                Next::Call(batch) => return Phase::Calling(*batch),
                Next::FailWithCalls(batch, error) => {
                    return stopping(cx, *batch, TurnStatus::Failed { error });
                }
                Next::End(status) => return Phase::Over(status),
            };
        }
    }

    /// Takes news of something that the turn started.
    pub(super) fn wake(&mut self, cx: &mut Cx, id: Id, wake: Wake) {
        if self.deadline == Some(id) {
            let error = finish::timeout_error(cx.limits());
            return self.stop(cx, TurnStatus::Failed { error });
        }
        let next = match self.take_phase() {
            Phase::MakingEnvFile { op, moment } if op == id => {
                cx.tree.env_file = Some(match wake {
                    Wake::Done(Ok(Returned::Text(directory))) => directory + "/env.sh",
                    _ => "/dev/null".into(),
                });
                Next::Hooks(moment)
            }
            Phase::Hooks { mut run, moment } if run.id == id => match cx.wake_hooks(&mut run, wake)
            {
                Some(outcome) => hooks::after(cx, &mut self.progress.counts, moment, outcome),
                None => return self.stay(Phase::Hooks { run, moment }),
            },
            Phase::Loading(mut loading) => {
                loading.lookup.record(id, wake);
                return self.stay(Phase::Loading(loading));
            }
            Phase::Expanding(expanding) if expanding.op == Some(id) => match expanding
                .wake(cx, wake)
            {
                ControlFlow::Break(next) => next,
                ControlFlow::Continue(expanding) => return self.stay(Phase::Expanding(expanding)),
            },
            Phase::FetchingKey(fetching) if fetching.op == id => match fetching.wake(cx, wake) {
                ControlFlow::Break(next) => next,
                ControlFlow::Continue(fetching) => return self.stay(Phase::FetchingKey(fetching)),
            },
            Phase::Streaming(streaming) if streaming.id() == id => match streaming.wake(cx, wake) {
                ControlFlow::Break((sent, Ok(whole))) => {
                    reply::after_reply(cx, &mut self.progress, sent, whole)
                }
                ControlFlow::Break((sent, Err(error))) => {
                    request::charge_unfinished(cx, &self.progress, sent.counted);
                    retry::decide(cx, &mut self.progress, sent.attempt, error)
                }
                ControlFlow::Continue(streaming) => return self.stay(Phase::Streaming(streaming)),
            },
            Phase::Backoff { timer, attempt } if timer == id => Next::Send(attempt),
            mut phase => {
                if let Some(batch) = phase.batch() {
                    batch.wake(cx, id, wake);
                }
                return self.stay(phase);
            }
        };
        self.phase = self.enter(cx, next);
    }

    /// Takes every step that needs no new input, and says whether the turn is over.
    pub(super) fn advance(&mut self, cx: &mut Cx) -> bool {
        loop {
            if let Some(batch) = self.phase.batch() {
                batch.advance(cx);
                self.progress
                    .usage
                    .add(core::mem::take(&mut batch.tally.usage));
            }
            if !self.phase.is_ending()
                && let Some(status) = cx.abort().status().cloned()
            {
                self.stop(cx, status);
                continue;
            }
            let next = match self.take_phase() {
                Phase::Connecting if cx.tree.servers.are_settled() => start::after_connecting(cx),
                Phase::Journaling(moment) if !hooks::needs_journal(cx, &moment) => {
                    Next::Hooks(moment)
                }
                Phase::Loading(mut loading) => match loading.advance(cx, &self.progress) {
                    Some(next) => next,
                    None => break self.stay(Phase::Loading(loading)),
                },
                Phase::Expanding(expanding) => match expanding.advance(cx) {
                    ControlFlow::Break(next) => next,
                    ControlFlow::Continue(it) => break self.stay(Phase::Expanding(it)),
                },
                Phase::Calling(batch) if batch.is_done() && !cx.tree.servers.are_relisting() => {
                    reply::after_calls(cx, &mut self.progress.counts, batch.tally)
                }
                Phase::Stopping { batch, status } if batch.is_done() => Next::End(status),
                Phase::Over(status) => {
                    if let Some(timer) = self.deadline {
                        cx.scheduler.cancel(timer);
                    }
                    self.forms.withdraw(cx, withdrawal(&status));
                    finish::complete(cx, &mut self.progress, status);
                    return true;
                }
                waiting => break self.stay(waiting),
            };
            self.phase = self.enter(cx, next);
        }
        if !self.phase.is_ending() {
            self.forms.follow(cx);
        }
        false
    }

    /// Ends the turn early, from any phase. The first reason to end it is the one that stands.
    pub(super) fn stop(&mut self, cx: &mut Cx, mut status: TurnStatus) {
        let waited_for = match self.take_phase() {
            ending @ (Phase::Stopping { .. } | Phase::Over(_)) => return self.stay(ending),
            Phase::Calling(batch) => {
                self.forms.withdraw(cx, withdrawal(&status));
                self.phase = stopping(cx, batch, status);
                return;
            }
            Phase::Connecting | Phase::Journaling(_) => None,
            Phase::MakingEnvFile { op, .. } => Some(op),
            Phase::Hooks { run, moment } => {
                if let Moment::Failure(error) = moment {
                    status = TurnStatus::Failed { error };
                }
                Some(run.id)
            }
            Phase::Loading(loading) => loading.lookup.waits_for(),
            Phase::Expanding(mut expanding) => {
                expanding.stop(cx);
                expanding.op
            }
            Phase::Streaming(streaming) => {
                streaming.show_rest(cx.log);
                request::charge_unfinished(cx, &self.progress, streaming.counted());
                Some(streaming.id())
            }
            Phase::FetchingKey(fetching) => Some(fetching.op),
            Phase::Backoff { timer, .. } => Some(timer),
        };
        if let Some(id) = waited_for {
            cx.scheduler.abandon(id);
        }
        self.phase = Phase::Over(status);
    }

    /// Passes an answer on to the server or the call that asked.
    pub(super) fn answer(&mut self, cx: &mut Cx, interaction: &str, answer: Answer) {
        if let Some(answer) = self.forms.answer(cx, interaction, answer)
            && let Phase::Calling(batch) = &mut self.phase
        {
            batch.answer(cx, interaction, answer);
        }
    }

    /// Counts a subagent's tokens as this turn's too.
    pub(super) fn add_usage(&mut self, usage: Usage) {
        self.progress.usage.add(usage);
    }

    /// Moves the phase out, so that its data can go into the next. The caller puts one back.
    fn take_phase(&mut self) -> Phase {
        core::mem::replace(&mut self.phase, Phase::Connecting)
    }

    /// Puts back a phase that is not over.
    fn stay(&mut self, phase: Phase) {
        self.phase = phase;
    }
}

/// Cancels the calls that run, and withdraws their questions.
fn stopping(cx: &mut Cx, mut batch: Batch, status: TurnStatus) -> Phase {
    batch.stop(cx, withdrawal(&status));
    Phase::Stopping { batch, status }
}

fn withdrawal(status: &TurnStatus) -> Withdrawal {
    match status {
        TurnStatus::Interrupted { .. } => Withdrawal::Interrupted,
        _ => Withdrawal::TurnEnded,
    }
}

impl Phase {
    fn batch(&mut self) -> Option<&mut Batch> {
        match self {
            Phase::Calling(batch) | Phase::Stopping { batch, .. } => Some(batch),
            _ => None,
        }
    }

    fn is_ending(&self) -> bool {
        matches!(self, Phase::Stopping { .. } | Phase::Over(_))
    }
}

impl Next {
    fn fail(code: Code, message: impl core::fmt::Display) -> Next {
        Error::new(code, message).into()
    }
}

impl From<Error> for Next {
    fn from(error: Error) -> Next {
        Next::End(TurnStatus::Failed { error })
    }
}
