//! `bingo --print`: one prompt, one turn, one exit code.

use super::common::person::Person;
use super::common::prompt::Gathering;
use super::common::seat::{Heard, Seat, interrupt_reason, unattended};
use super::common::view::View;
use super::{Cx, FAILED, INTERRUPTED, Surface};
use crate::config::{Options, Run};
use crate::frame::{Error, InterruptReason, Part};
use crate::io::{Id, Signal};
use crate::kernel::Output;
use crate::prelude::*;
use crate::scheduler::Wake;

pub struct Print {
    run: Run,
    options: Options,
    stage: Stage,
    /// Only when nothing is redirected.
    person: Option<Person>,
}

enum Stage {
    Unstarted { refusal: Option<Error> },
    Gathering(Box<Gathering>),
    Seated { seat: Box<Seat>, progress: Progress },
    Over(u8),
}

enum Progress {
    Unsent(Vec<Part>),
    Sent,
    /// The result has been written.
    Answered(u8),
}

impl Print {
    pub fn new(run: Run, options: Options) -> Print {
        Print {
            run,
            options,
            stage: Stage::Unstarted { refusal: None },
            person: None,
        }
    }

    pub fn refusing(run: Run, error: Error) -> Print {
        Print {
            stage: Stage::Unstarted {
                refusal: Some(error),
            },
            ..Print::new(run, Options::default())
        }
    }

    fn refuse(&mut self, cx: &mut Cx, error: &Error) {
        View::new(cx, &self.run, &self.options).refuse(cx, error);
        self.stage = Stage::Over(FAILED);
    }
}

impl Surface for Print {
    fn start(&mut self, cx: &mut Cx) {
        let terminal = cx.console.terminal;
        self.person = (terminal.stdin && terminal.stdout && terminal.stderr).then(Person::default);
        match &self.stage {
            Stage::Unstarted {
                refusal: Some(error),
            } => self.refuse(cx, &error.clone()),
            _ => self.stage = Stage::Gathering(Box::new(Gathering::new(cx, &self.run))),
        }
    }

    fn wake(&mut self, cx: &mut Cx, id: Id, wake: Wake) {
        match (&mut self.stage, &mut self.person) {
            (Stage::Gathering(gathering), _) => gathering.wake(cx, id, wake),
            (Stage::Seated { seat, .. }, Some(person)) => person.wake(cx, seat, id, wake),
            _ => {}
        }
    }

    fn output(&mut self, cx: &mut Cx, output: Output) {
        let Stage::Seated { seat, progress } = &mut self.stage else {
            return;
        };
        self.person
            .iter_mut()
            .for_each(|person| person.see(cx, seat, &output));
        let code = match (seat.hear(cx, output), &*progress) {
            (Heard::Question(question), _) if self.person.is_none() => {
                return seat.answer(cx, &question, unattended(&question.kind));
            }
            // The turn is on the disk by now, so only the closing frame is missing.
            (Heard::Lost(error), Progress::Answered(_)) => {
                return cx.console.notice(&error.code.to_string(), &error.message);
            }
            (Heard::Ended { code, .. }, _) => code,
            (
                Heard::Lost(error) | Heard::Rejected { error, .. },
                Progress::Unsent(_) | Progress::Sent,
            ) => {
                seat.view.refuse(cx, &error);
                FAILED
            }
            _ => return,
        };
        *progress = Progress::Answered(code);
        seat.close(cx, InterruptReason::Shutdown);
    }

    fn step(&mut self, cx: &mut Cx) -> bool {
        match &mut self.stage {
            Stage::Gathering(gathering) => match gathering.take(cx) {
                None => return false,
                Some(Err(error)) => self.refuse(cx, &error),
                Some(Ok(parts)) => {
                    self.stage = Stage::Seated {
                        seat: Box::new(Seat::open(cx, "print", &self.run, &self.options)),
                        progress: Progress::Unsent(parts),
                    };
                }
            },
            Stage::Seated {
                seat,
                progress: Progress::Answered(code),
            } if seat.is_gone() => self.stage = Stage::Over(*code),
            Stage::Seated { seat, .. } if seat.is_gone() => {
                seat.view.abandon(cx);
                self.stage = Stage::Over(INTERRUPTED);
            }
            Stage::Seated {
                seat,
                progress: progress @ Progress::Unsent(_),
            } if seat.is_open() => {
                if let Progress::Unsent(parts) = core::mem::replace(progress, Progress::Sent) {
                    seat.submit(cx, parts);
                }
            }
            Stage::Seated { .. } => {
                return self.person.as_mut().is_some_and(|person| person.step(cx));
            }
            Stage::Unstarted { .. } | Stage::Over(_) => return false,
        }
        true
    }

    fn stop(&mut self, cx: &mut Cx, signal: Option<Signal>) -> bool {
        if let Stage::Seated { seat, .. } = &mut self.stage {
            seat.close(cx, interrupt_reason(signal));
        } else {
            View::new(cx, &self.run, &self.options).abandon(cx);
            self.stage = Stage::Over(INTERRUPTED);
        }
        true
    }

    fn exit_code(&self) -> Option<u8> {
        if let Stage::Over(code) = self.stage {
            Some(code)
        } else {
            None
        }
    }
}
