//! A conversation at a terminal, a line at a time.

use super::common::client::{ClientEvent, SessionClient};
use super::common::interactive::Interactive;
use super::common::prompt::PromptReader;
use super::exit::Ending;
use super::{AfterStop, Cx, Stop, Surface};
use crate::config::{Options, Run};
use crate::frame::{Error, InterruptReason, Part};
use crate::io::{Failure, FailureKind, Id, Op, Returned};
use crate::kernel::{Action, Output, Request, Ticket};
use crate::permission::PermissionUpdate;
use crate::prelude::*;
use crate::scheduler::Wake;

const HELP: &str = "\
/model [ID]   show or change the model
/mode [NAME]  show or change the permission mode: default, acceptEdits, plan, dontAsk
/compact      summarise the conversation so far
/clear        start a new session
/help         show this
Ctrl-C interrupts a turn. Ctrl-D leaves.
";

pub(super) struct Terminal {
    run: Run,
    options: Options,
    client: Option<SessionClient>,
    interactive: Interactive,
    state: State,
}

enum State {
    /// The prompt argument.
    ReadingPrompt(Box<PromptReader>),
    Ready,
    Reading(Id),
    Working {
        is_interrupted: bool,
    },
    Reconfiguring(Ticket, Box<Options>),
    /// The session is closing. With no ending, a new one follows.
    Closing(Option<Ending>),
    Over(Ending),
}

impl Terminal {
    pub(super) fn new(run: Run, options: Options) -> Terminal {
        let state = if run.prompt.is_some() || !run.images.is_empty() {
            State::ReadingPrompt(Box::new(PromptReader::without_stdin(&run)))
        } else {
            State::Ready
        };
        Terminal {
            run,
            options,
            client: None,
            interactive: Interactive::default(),
            state,
        }
    }

    fn close_session(&mut self, cx: &mut Cx, ending: Option<Ending>, interrupt: InterruptReason) {
        if let State::Reading(read) = core::mem::replace(&mut self.state, State::Closing(ending)) {
            cx.scheduler.abandon(read);
            cx.console.release();
        }
        let Some(client) = &mut self.client else {
            return;
        };
        match cx
            .kernel
            .state(&client.session)
            .map(|state| state.items.is_empty())
        {
            Ok(true) => client.discard(cx),
            Ok(false) if !self.options.no_session_persistence => {
                cx.console.activity(
                    "RESUME",
                    &format!(
                        "To go on with this session: bingo --resume {}",
                        client.session
                    ),
                );
            }
            _ => {}
        }
        client.close(cx, interrupt);
    }

    fn handle_line(&mut self, cx: &mut Cx, line: &str) -> Result<(), Error> {
        let Some(client) = &mut self.client else {
            return Ok(());
        };
        let (word, argument) = line
            .trim()
            .split_once(char::is_whitespace)
            .map_or((line.trim(), ""), |(word, rest)| (word, rest.trim()));
        let is_command = word
            .strip_prefix('/')
            .is_some_and(|name| name.chars().all(|c| c.is_ascii_alphabetic()));
        match (word, argument) {
            ("", _) => {}
            ("/help", _) => cx.console.print(HELP),
            ("/model", "") => cx.console.print(&model_line(cx, &client.session)?),
            ("/model", model) => {
                let options = Box::new(Options {
                    model: Some(model.into()),
                    ..self.options.clone()
                });
                let ticket = cx.kernel.request(
                    cx.scheduler,
                    Request::Reconfigure {
                        session: client.session.clone(),
                        options: options.clone(),
                    },
                );
                self.state = State::Reconfiguring(ticket, options);
            }
            ("/mode", mode) => {
                cx.kernel.update_permissions(
                    cx.scheduler,
                    &client.session,
                    (!mode.is_empty())
                        .then(|| PermissionUpdate::Mode(mode.into()))
                        .into_iter()
                        .collect(),
                )?;
                cx.console.print(&format!(
                    "The permission mode is {}.\n",
                    cx.kernel.policy(&client.session)?.mode.name()
                ));
            }
            ("/clear", _) => self.close_session(cx, None, InterruptReason::Shutdown),
            ("/exit" | "/quit", _) => {
                self.close_session(cx, Some(Ending::Succeeded), InterruptReason::Shutdown)
            }
            ("/compact", _) => {
                client.handle_intent(cx, None, Action::Compact);
                self.state = State::Working {
                    is_interrupted: false,
                };
            }
            _ if is_command => {
                return Err(Error::invalid(format!(
                    "there is no command {word}; /help lists them"
                )));
            }
            _ => {
                client.submit(cx, vec![Part::text(line)]);
                self.state = State::Working {
                    is_interrupted: false,
                };
            }
        }
        Ok(())
    }
}

fn model_line(cx: &Cx, session: &str) -> Result<String, Error> {
    let choice = &cx.kernel.profile(session)?.choice;
    Ok(format!(
        "The model is {} ({}).\n",
        choice.model, choice.name
    ))
}

impl Surface for Terminal {
    fn start(&mut self, cx: &mut Cx) {
        self.client = Some(SessionClient::open(
            cx,
            "terminal",
            &self.run,
            &self.options,
        ));
    }

    fn wake(&mut self, cx: &mut Cx, id: Id, wake: Wake) {
        match (&mut self.state, wake) {
            (State::ReadingPrompt(reader), wake) => reader.wake(cx, id, wake),
            (State::Reading(read), Wake::Done(outcome)) if *read == id => {
                cx.console.release();
                self.state = State::Ready;
                match outcome {
                    Ok(Returned::Text(line)) => self
                        .handle_line(cx, &line)
                        .unwrap_or_else(|error| cx.console.error(&error)),
                    Err(Failure {
                        kind: FailureKind::Cancelled,
                        ..
                    }) => {}
                    Ok(_) => {
                        self.close_session(cx, Some(Ending::Succeeded), InterruptReason::Shutdown)
                    }
                    Err(failure) => {
                        cx.console.error(&Error::invalid(format!(
                            "cannot read the terminal: {failure}"
                        )));
                        self.close_session(cx, Some(Ending::Failed), InterruptReason::Shutdown);
                    }
                }
            }
            (_, wake) => {
                if let Some(client) = &mut self.client {
                    self.interactive.wake(cx, client, id, wake);
                }
            }
        }
    }

    fn handle_output(&mut self, cx: &mut Cx, output: Output) {
        let Some(client) = &mut self.client else {
            return;
        };
        self.interactive.observe(cx, client, &output);
        let was_opening = client.is_opening();
        match (client.handle_output(cx, output), &self.state) {
            (ClientEvent::Nothing, _) if was_opening && client.is_open() => {
                let model = model_line(cx, &client.session).unwrap_or_default();
                cx.console.activity(
                    "WELCOME",
                    &format!(
                        "bingo {}. {model} /help lists the commands.",
                        crate::VERSION
                    ),
                );
            }
            (ClientEvent::Lost(error), _) => {
                client.view.refuse(cx, &error);
                self.state = State::Over(Ending::Failed);
            }
            (ClientEvent::Ended { .. }, State::Working { .. }) => self.state = State::Ready,
            (ClientEvent::Rejected { error, .. }, State::Working { .. }) => {
                cx.console.error(&error);
                self.state = State::Ready;
            }
            (ClientEvent::Reply(ticket, reply), State::Reconfiguring(awaited, options))
                if ticket == *awaited =>
            {
                match reply.and_then(|_| model_line(cx, &client.session)) {
                    Ok(line) => {
                        self.options = (**options).clone();
                        cx.console.print(&line);
                    }
                    Err(error) => cx.console.error(&error),
                }
                self.state = State::Ready;
            }
            _ => {}
        }
    }

    fn step(&mut self, cx: &mut Cx) -> bool {
        let Some(client) = &mut self.client else {
            return false;
        };
        if let State::Ready = self.state {
            self.interactive.explain_stale_editor(cx);
        }
        self.state = match &mut self.state {
            State::Closing(Some(ending)) if client.is_gone() => State::Over(*ending),
            State::Closing(None) if client.is_gone() => {
                *client = SessionClient::open(cx, "terminal", &Run::default(), &self.options);
                State::Ready
            }
            State::ReadingPrompt(reader) if client.is_open() => match reader.take(cx) {
                None => return false,
                Some(Ok(parts)) => {
                    client.submit(cx, parts);
                    State::Working {
                        is_interrupted: false,
                    }
                }
                Some(Err(error)) => {
                    cx.console.error(&error);
                    State::Ready
                }
            },
            State::Ready if client.is_open() && cx.console.is_idle() => {
                cx.console.hold();
                let store = cx
                    .kernel
                    .environment()
                    .data_directory()
                    .filter(|_| !self.options.no_session_persistence);
                let history = store.map(|directory| directory + "/history");
                State::Reading(cx.scheduler.start(Op::ReadLine {
                    prompt: "> ".into(),
                    remember: true,
                    history,
                }))
            }
            _ => return self.interactive.step(cx),
        };
        true
    }

    fn stop(&mut self, cx: &mut Cx, stop: Stop) -> AfterStop {
        let is_ctrl_c = stop == Stop::CTRL_C;
        match (&mut self.state, &mut self.client) {
            (
                State::Working {
                    is_interrupted: true,
                },
                _,
            ) if is_ctrl_c => cx.scheduler.kill_children(),
            (State::Working { is_interrupted }, Some(client)) if is_ctrl_c => {
                *is_interrupted = true;
                client.interrupt(cx);
            }
            // It was meant for a turn that has just ended.
            (State::Ready | State::Reading(_), Some(client)) if is_ctrl_c && client.is_open() => {}
            _ => {
                self.close_session(cx, Some(Ending::Interrupted), stop.interrupt_reason());
                return AfterStop::Exit;
            }
        }
        AfterStop::Continue
    }

    fn ending(&self) -> Option<Ending> {
        if let State::Over(ending) = self.state {
            Some(ending)
        } else {
            None
        }
    }
}
