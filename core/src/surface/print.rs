//! `bingo --print`: one prompt, one turn, one result.
//!
//! The simplest surface, and the one to read first. It reads the prompt, opens a session, submits
//! the prompt, and closes the session when that turn ends. However the run ends, its [`View`]
//! concludes exactly once. For a job it first looks in the journal, which may have the result
//! already.

use super::common::client::{ClientEvent, SessionClient, unattended};
use super::common::interactive::Interactive;
use super::common::prompt::PromptReader;
use super::common::recall;
use super::common::view::View;
use super::exit::Ending;
use super::{AfterStop, Cx, Stop, Surface};
use crate::config::{Options, Run};
use crate::frame::{Error, InterruptReason, Part};
use crate::io::Id;
use crate::journal::Job;
use crate::kernel::Output;
use crate::lookup::Lookup;
use crate::prelude::*;
use crate::scheduler::Wake;

/// The surface of a headless run, and of a command line that was refused.
pub(super) struct Print {
    run: Run,
    options: Options,
    stage: Stage,
    /// With `--job`, once the prompt is known.
    job: Option<Job>,
    /// Only when no stream is redirected. Without it, every question is declined.
    interactive: Option<Interactive>,
}

/// In the order that a run goes through them.
enum Stage {
    Unstarted {
        /// What is wrong with the command line. The run only reports it.
        refusal: Option<Error>,
    },
    /// No session is opened until the prompt is known to be good.
    ReadingPrompt(Box<PromptReader>),
    /// Reading the journal of a job with this prompt.
    Recalling(Box<Lookup>, Vec<Part>),
    /// From the request to open the session until it has closed.
    InSession {
        client: Box<SessionClient>,
        progress: Progress,
    },
    Over(Ending),
}

/// How far the prompt has come.
enum Progress {
    /// It waits for the session to open.
    Unsent(Vec<Part>),
    Sent,
    /// The result has been written, and the session is closing.
    Answered(Ending),
    /// Another run completed the job since this one looked, and the session is closing.
    Overtaken,
}

impl Print {
    pub(super) fn new(run: Run, options: Options) -> Print {
        Print {
            run,
            options,
            stage: Stage::Unstarted { refusal: None },
            job: None,
            interactive: None,
        }
    }

    /// A run that only reports `error`, in the output format of `run`.
    pub(super) fn refusing(run: Run, error: Error) -> Print {
        Print {
            stage: Stage::Unstarted {
                refusal: Some(error),
            },
            ..Print::new(run, Options::default())
        }
    }

    /// Fails before there is a session.
    fn refuse(&mut self, cx: &mut Cx, error: &Error) {
        View::new(cx, &self.run, &self.options).refuse(cx, error);
        self.stage = Stage::Over(Ending::Failed);
    }

    fn take_prompt(&mut self, cx: &mut Cx, prompt: Vec<Part>) {
        self.job = self.run.job.as_ref().map(|key| Job::new(key, &prompt));
        match self.job {
            Some(_) => self.stage = Stage::Recalling(Box::default(), prompt),
            None => self.open_session(cx, prompt),
        }
    }

    /// Shows the job if it has completed, and otherwise opens its session. Says whether it has done
    /// either.
    fn recall(&mut self, cx: &mut Cx) -> bool {
        let (Stage::Recalling(lookup, prompt), Some(job)) = (&mut self.stage, &self.job) else {
            return false;
        };
        let find = |results: &_| {
            recall::find(
                results,
                cx.kernel.environment(),
                &self.run,
                &self.options,
                job,
            )
        };
        match lookup.run(cx.scheduler, find) {
            None => return false,
            Some(Ok(None)) => {
                let prompt = core::mem::take(prompt);
                self.open_session(cx, prompt);
            }
            Some(Ok(Some(recalled))) => {
                recalled.show(cx, &self.run, &self.options);
                self.stage = Stage::Over(Ending::Succeeded);
            }
            Some(Err(error)) => self.refuse(cx, &error),
        }
        true
    }

    fn open_session(&mut self, cx: &mut Cx, prompt: Vec<Part>) {
        let client = SessionClient::open(cx, "print", &self.run, &self.options);
        self.stage = Stage::InSession {
            client: Box::new(client),
            progress: Progress::Unsent(prompt),
        };
    }
}

impl Surface for Print {
    fn start(&mut self, cx: &mut Cx) {
        let terminal = cx.console.terminal;
        if terminal.stdin && terminal.stdout && terminal.stderr {
            self.interactive = Some(Interactive::default());
        }
        if let Stage::Unstarted { refusal } = &mut self.stage
            && let Some(error) = refusal.take()
        {
            self.refuse(cx, &error);
        } else {
            self.stage = Stage::ReadingPrompt(Box::new(PromptReader::new(cx, &self.run)));
        }
    }

    fn wake(&mut self, cx: &mut Cx, id: Id, wake: Wake) {
        match &mut self.stage {
            Stage::ReadingPrompt(reader) => reader.wake(cx, id, wake),
            Stage::Recalling(lookup, _) => lookup.record(id, wake),
            Stage::InSession { client, .. } => {
                if let Some(interactive) = &mut self.interactive {
                    interactive.wake(cx, client, id, wake);
                }
            }
            Stage::Unstarted { .. } | Stage::Over(_) => {}
        }
    }

    fn handle_output(&mut self, cx: &mut Cx, output: Output) {
        let Stage::InSession { client, progress } = &mut self.stage else {
            return;
        };
        if let Some(interactive) = &mut self.interactive {
            interactive.observe(cx, client, &output);
        }
        let is_answered = matches!(progress, Progress::Answered(_));
        let ending = match client.handle_output(cx, output) {
            ClientEvent::Ended { ending, .. } => ending,
            ClientEvent::Completed => {
                *progress = Progress::Overtaken;
                return client.close(cx, InterruptReason::Shutdown);
            }
            ClientEvent::Lost(error) | ClientEvent::Rejected { error, .. } if !is_answered => {
                client.view.refuse(cx, &error);
                Ending::Failed
            }
            // The turn is on the disk already, so only the closing frame is missing.
            ClientEvent::Lost(error) => {
                cx.console.notice(&error.code.to_string(), &error.message);
                return;
            }
            ClientEvent::Question(question) if self.interactive.is_none() => {
                client.answer(cx, &question, unattended(&question.kind));
                return;
            }
            _ => return,
        };
        *progress = Progress::Answered(ending);
        client.close(cx, InterruptReason::Shutdown);
    }

    fn step(&mut self, cx: &mut Cx) -> bool {
        match &mut self.stage {
            Stage::ReadingPrompt(reader) => match reader.take(cx) {
                Some(Ok(prompt)) => self.take_prompt(cx, prompt),
                Some(Err(error)) => self.refuse(cx, &error),
                None => return false,
            },
            Stage::Recalling(..) => return self.recall(cx),
            Stage::InSession { client, progress } => match progress {
                Progress::Overtaken if client.is_gone() => {
                    self.stage = Stage::Recalling(Box::default(), Vec::new());
                }
                Progress::Answered(ending) if client.is_gone() => {
                    self.stage = Stage::Over(*ending);
                }
                // The run was stopped before its turn began.
                _ if client.is_gone() => {
                    client.view.abandon(cx);
                    self.stage = Stage::Over(Ending::Interrupted);
                }
                Progress::Unsent(prompt) if client.is_open() => {
                    let prompt = core::mem::take(prompt);
                    match self.job.clone() {
                        Some(job) => client.attempt(cx, job, prompt),
                        None => drop(client.submit(cx, prompt)),
                    }
                    *progress = Progress::Sent;
                }
                _ => match &mut self.interactive {
                    Some(interactive) => return interactive.step(cx),
                    None => return false,
                },
            },
            Stage::Unstarted { .. } | Stage::Over(_) => return false,
        }
        true
    }

    fn stop(&mut self, cx: &mut Cx, stop: Stop) -> AfterStop {
        if let Stage::InSession { client, .. } = &mut self.stage {
            client.close(cx, stop.interrupt_reason());
        } else {
            View::new(cx, &self.run, &self.options).abandon(cx);
            self.stage = Stage::Over(Ending::Interrupted);
        }
        AfterStop::Exit
    }

    fn ending(&self) -> Option<Ending> {
        match self.stage {
            Stage::Over(ending) => Some(ending),
            _ => None,
        }
    }
}
