//! `bingo --print`: one prompt, one turn, one exit code.

use super::common::client::{ClientEvent, SessionClient, unattended};
use super::common::interactive::Interactive;
use super::common::prompt::PromptReader;
use super::common::view::View;
use super::exit::Ending;
use super::{AfterStop, Cx, Stop, Surface};
use crate::config::{Options, Run};
use crate::frame::{Error, InterruptReason, Part};
use crate::io::Id;
use crate::kernel::Output;
use crate::prelude::*;
use crate::scheduler::Wake;

pub(super) struct Print {
    run: Run,
    options: Options,
    stage: Stage,
    /// Only when nothing is redirected.
    interactive: Option<Interactive>,
}

enum Stage {
    Unstarted {
        refusal: Option<Error>,
    },
    ReadingPrompt(Box<PromptReader>),
    InSession {
        client: Box<SessionClient>,
        progress: Progress,
    },
    Over(Ending),
}

enum Progress {
    Unsent(Vec<Part>),
    Sent,
    /// The result has been written.
    Answered(Ending),
}

impl Print {
    pub(super) fn new(run: Run, options: Options) -> Print {
        Print {
            run,
            options,
            stage: Stage::Unstarted { refusal: None },
            interactive: None,
        }
    }

    pub(super) fn refusing(run: Run, error: Error) -> Print {
        Print {
            stage: Stage::Unstarted {
                refusal: Some(error),
            },
            ..Print::new(run, Options::default())
        }
    }

    fn refuse(&mut self, cx: &mut Cx, error: &Error) {
        View::new(cx, &self.run, &self.options).refuse(cx, error);
        self.stage = Stage::Over(Ending::Failed);
    }
}

impl Surface for Print {
    fn start(&mut self, cx: &mut Cx) {
        let terminal = cx.console.terminal;
        self.interactive =
            (terminal.stdin && terminal.stdout && terminal.stderr).then(Interactive::default);
        match &self.stage {
            Stage::Unstarted {
                refusal: Some(error),
            } => self.refuse(cx, &error.clone()),
            _ => self.stage = Stage::ReadingPrompt(Box::new(PromptReader::new(cx, &self.run))),
        }
    }

    fn wake(&mut self, cx: &mut Cx, id: Id, wake: Wake) {
        match (&mut self.stage, &mut self.interactive) {
            (Stage::ReadingPrompt(reader), _) => reader.wake(cx, id, wake),
            (Stage::InSession { client, .. }, Some(interactive)) => {
                interactive.wake(cx, client, id, wake)
            }
            _ => {}
        }
    }

    fn handle_output(&mut self, cx: &mut Cx, output: Output) {
        let Stage::InSession { client, progress } = &mut self.stage else {
            return;
        };
        self.interactive
            .iter_mut()
            .for_each(|interactive| interactive.observe(cx, client, &output));
        let ending = match (client.handle_output(cx, output), &*progress) {
            (ClientEvent::Question(question), _) if self.interactive.is_none() => {
                return client.answer(cx, &question, unattended(&question.kind));
            }
            // The turn is on the disk by now, so only the closing frame is missing.
            (ClientEvent::Lost(error), Progress::Answered(_)) => {
                return cx.console.notice(&error.code.to_string(), &error.message);
            }
            (ClientEvent::Ended { ending, .. }, _) => ending,
            (
                ClientEvent::Lost(error) | ClientEvent::Rejected { error, .. },
                Progress::Unsent(_) | Progress::Sent,
            ) => {
                client.view.refuse(cx, &error);
                Ending::Failed
            }
            _ => return,
        };
        *progress = Progress::Answered(ending);
        client.close(cx, InterruptReason::Shutdown);
    }

    fn step(&mut self, cx: &mut Cx) -> bool {
        match &mut self.stage {
            Stage::ReadingPrompt(reader) => match reader.take(cx) {
                None => return false,
                Some(Err(error)) => self.refuse(cx, &error),
                Some(Ok(parts)) => {
                    self.stage = Stage::InSession {
                        client: Box::new(SessionClient::open(
                            cx,
                            "print",
                            &self.run,
                            &self.options,
                        )),
                        progress: Progress::Unsent(parts),
                    };
                }
            },
            Stage::InSession {
                client,
                progress: Progress::Answered(ending),
            } if client.is_gone() => self.stage = Stage::Over(*ending),
            Stage::InSession { client, .. } if client.is_gone() => {
                client.view.abandon(cx);
                self.stage = Stage::Over(Ending::Interrupted);
            }
            Stage::InSession {
                client,
                progress: progress @ Progress::Unsent(_),
            } if client.is_open() => {
                if let Progress::Unsent(parts) = core::mem::replace(progress, Progress::Sent) {
                    client.submit(cx, parts);
                }
            }
            Stage::InSession { .. } => {
                return self
                    .interactive
                    .as_mut()
                    .is_some_and(|interactive| interactive.step(cx));
            }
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
        if let Stage::Over(ending) = self.stage {
            Some(ending)
        } else {
            None
        }
    }
}
