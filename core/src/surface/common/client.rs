//! A surface's hold on its one session: opening it, sending it intents, showing its frames, and
//! closing it.

use super::claude_compat;
use super::view::View;
use crate::config::{Options, Run};
use crate::frame::{
    Ack, Answer, Answerer, CloseReason, Code, Error, Event, Frame, Interaction, InterruptReason,
    Origin, Part, Question,
};

use crate::kernel::{Action, Intent, Open, Output, Reply, Request, Selector, Ticket};
use crate::prelude::*;
use crate::surface::Cx;
use crate::surface::exit::Ending;

pub(crate) struct SessionClient {
    pub session: String,
    pub view: View,
    state: State,
    surface: &'static str,
    /// Starts the id of each of this run's intents, which tells them from an earlier run's.
    prefix: String,
    intents: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// With a reason, it is closed as soon as it has opened.
    Opening(Ticket, Option<InterruptReason>),
    Open,
    Closing(Ticket),
    Gone,
}

/// What a kernel output means for the surface.
pub(crate) enum ClientEvent {
    Nothing,
    /// One of this run's prompts has had its turn.
    Ended {
        intent: String,
        ending: Ending,
    },
    Rejected {
        intent: String,
        error: Error,
    },
    /// The session could not be opened, or closed under the run. The error has not been reported.
    Lost(Error),
    Question(Box<Interaction>),
    Withdrawn {
        session: String,
        interaction: String,
    },
    Reply(Ticket, Result<Reply, Error>),
}

/// The answer to a question that nobody can answer.
pub(crate) fn unattended(question: &Question) -> Answer {
    match question {
        Question::Permission { reason, .. } => Answer::deny(format!(
            "Permission denied: {reason}, and nobody is there to approve it."
        )),
        Question::Question { .. } => Answer::Cancel,
    }
}

impl SessionClient {
    pub(crate) fn open(
        cx: &mut Cx,
        surface: &'static str,
        run: &Run,
        options: &Options,
    ) -> SessionClient {
        let (selector, fork_key) = match (run.resume.clone(), run.latest, run.key.clone()) {
            (Some(name), _, key) => (Selector::Existing(name), key),
            (None, true, key) => (
                Selector::Latest {
                    or_new: claude_compat::continues_afresh(run),
                },
                key,
            ),
            (None, false, Some(key)) if run.fork => (Selector::Existing(key), None),
            (None, false, Some(key)) => (Selector::Keyed(key), None),
            (None, false, None) => (Selector::New { key: None }, None),
        };
        let (view, fork) = (View::new(cx, run, options), run.fork.then_some(fork_key));
        let open = Open {
            selector,
            options: options.clone(),
            title: None,
            fork,
            is_served: false,
            wants_deltas: view.wants_deltas(),
        };
        let state = State::Opening(
            cx.kernel
                .request(cx.scheduler, Request::Open(Box::new(open))),
            None,
        );
        SessionClient {
            session: String::new(),
            view,
            state,
            surface,
            prefix: String::new(),
            intents: 0,
        }
    }

    pub(crate) fn is_opening(&self) -> bool {
        matches!(self.state, State::Opening(..))
    }

    pub(crate) fn is_open(&self) -> bool {
        self.state == State::Open
    }

    pub(crate) fn is_gone(&self) -> bool {
        self.state == State::Gone
    }

    /// Gives the intent's id. If the session has gone, the surface hears of that instead of an
    /// outcome.
    pub(crate) fn handle_intent(
        &mut self,
        cx: &mut Cx,
        session: Option<&str>,
        action: Action,
    ) -> String {
        self.intents += 1;
        let id = format!("{}{}", self.prefix, self.intents);
        let _ = cx.kernel.handle_intent(
            cx.scheduler,
            session.unwrap_or(&self.session),
            Intent {
                id: id.clone(),
                action,
            },
        );
        id
    }

    pub(crate) fn submit(&mut self, cx: &mut Cx, parts: Vec<Part>) -> String {
        self.handle_intent(
            cx,
            None,
            Action::Submit {
                parts,
                origin: Origin {
                    surface: self.surface.into(),
                },
            },
        )
    }

    pub(crate) fn answer(&mut self, cx: &mut Cx, question: &Interaction, answer: Answer) {
        self.answer_then(cx, question, answer, false);
    }

    /// Frames lag behind the kernel, so the question may have closed already.
    pub(crate) fn answer_then(
        &mut self,
        cx: &mut Cx,
        question: &Interaction,
        answer: Answer,
        interrupts: bool,
    ) {
        if cx
            .kernel
            .state(&question.session)
            .is_ok_and(|state| state.interactions.iter().any(|open| open.id == question.id))
        {
            let by = Answerer::Client {
                name: "bingo".into(),
                surface: self.surface.into(),
            };
            self.handle_intent(
                cx,
                Some(&question.session),
                Action::Answer {
                    interaction: question.id.clone(),
                    answer,
                    by,
                    interrupts,
                },
            );
        }
    }

    pub(crate) fn interrupt(&mut self, cx: &mut Cx) {
        if cx
            .kernel
            .state(&self.session)
            .is_ok_and(|state| state.turn.is_some())
        {
            self.handle_intent(cx, None, Action::Interrupt { turn: None });
        }
    }

    pub(crate) fn close(&mut self, cx: &mut Cx, interrupt: InterruptReason) {
        match self.state {
            State::Opening(ticket, _) => {
                self.state = State::Opening(ticket, Some(interrupt));
                cx.kernel.give_up(cx.scheduler, ticket);
            }
            State::Open => {
                let close = Request::Close {
                    session: self.session.clone(),
                    reason: CloseReason::Client,
                    interrupt,
                };
                self.state = State::Closing(cx.kernel.request(cx.scheduler, close));
            }
            State::Closing(_) | State::Gone => {}
        }
    }

    /// Closes a session in which nothing was said, and leaves no journal of it.
    pub(crate) fn discard(&mut self, cx: &mut Cx) {
        if self.is_open() {
            self.state = State::Closing(cx.kernel.request(
                cx.scheduler,
                Request::Delete {
                    session: self.session.clone(),
                },
            ));
        }
    }

    pub(crate) fn handle_output(&mut self, cx: &mut Cx, output: Output) -> ClientEvent {
        match (output, self.state) {
            (Output::Reply(ticket, reply), State::Opening(awaited, closing))
                if ticket == awaited =>
            {
                self.state = State::Gone;
                match (reply, closing) {
                    (Ok(Reply::Opened(snapshot)), _) => {
                        (self.session, self.state) = (snapshot.summary.id.clone(), State::Open);
                        // No other run has opened the session at this `seq`.
                        self.prefix = format!(
                            "bingo-{}-",
                            cx.kernel.state(&self.session).map_or(0, |state| state.seq)
                        );
                        self.view.opened(*snapshot);
                        closing
                            .into_iter()
                            .for_each(|interrupt| self.close(cx, interrupt));
                        ClientEvent::Nothing
                    }
                    (Err(error), None) => ClientEvent::Lost(error),
                    _ => ClientEvent::Nothing,
                }
            }
            (Output::Reply(ticket, _), State::Closing(awaited)) if ticket == awaited => {
                self.state = State::Gone;
                ClientEvent::Nothing
            }
            (Output::Reply(ticket, reply), _) => ClientEvent::Reply(ticket, reply),
            (Output::Frame(frame), _) => self.observe(cx, frame),
            (Output::Replayed(_) | Output::Created(_), _) => ClientEvent::Nothing,
        }
    }

    fn observe(&mut self, cx: &mut Cx, frame: Frame) -> ClientEvent {
        let is_root = frame.session == self.session;
        let ended = self.view.show(
            cx,
            &frame,
            is_root
                && frame
                    .cause
                    .as_ref()
                    .is_some_and(|cause| cause.starts_with(&self.prefix)),
        );
        match (frame.event, ended) {
            (Event::TurnCompleted { status, .. }, Some(intent)) => ClientEvent::Ended {
                intent,
                ending: Ending::from(&status),
            },
            (
                Event::IntentAck {
                    intent,
                    outcome: Ack::Rejected { error },
                },
                _,
            ) => ClientEvent::Rejected { intent, error },
            (Event::InteractionOpened { interaction }, _) => ClientEvent::Question(interaction),
            (Event::InteractionCancelled { id, .. }, _) => ClientEvent::Withdrawn {
                session: frame.session,
                interaction: id,
            },
            (
                Event::SessionClosed {
                    reason: CloseReason::Error { message },
                },
                _,
            ) if is_root => {
                self.state = State::Gone;
                ClientEvent::Lost(Error::new(Code::Storage, message))
            }
            _ => ClientEvent::Nothing,
        }
    }
}
