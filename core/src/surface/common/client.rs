//! A surface's hold on its one session: opening it, sending it intents, showing its frames, and
//! closing it.
//!
//! `print`, `host` and `terminal` give every output of the kernel to a [`SessionClient`]. It shows
//! the frames through its [`View`], and gives back the few [`ClientEvent`]s that a surface acts on.
//! As `bingo-claude` it also hands each frame to the transcript's [`Writer`].

use super::view::View;
use crate::config::{Options, Run};
use crate::frame::{
    Ack, Answer, Answerer, CloseReason, Code, Error, Event, Frame, Interaction, InterruptReason,
    Origin, Part, Question, SessionState, TaskKind, TurnOrigin,
};
use crate::journal::Job;
use crate::kernel::{
    Action, CarriedOver, Client, CopyReader, Fork, IMPORTED, Intent, Open, Output, Plans, Reply,
    Request, Selector, Submission, Ticket,
};
use crate::permission::denial;
use crate::prelude::*;
use crate::surface::Cx;
use crate::surface::claude::transcript::{self, Writer};
use crate::surface::claude::{compat, uuids};
use crate::surface::exit::Ending;

/// One session, from the request to open it until it has closed.
pub(crate) struct SessionClient {
    /// Its id, which is empty until it has opened.
    pub session: String,
    pub view: View,
    /// Once it has opened, if it has one.
    transcript: Option<Box<Writer>>,
    /// `--session-mirror`.
    mirrors: bool,
    state: State,
    /// The name under which the journal records this run's prompts and answers.
    surface: &'static str,
    /// Starts the id of each of this run's intents, which tells them from an earlier run's.
    prefix: String,
    /// How many have been sent. It numbers the next.
    intents: u64,
}

/// Each ticket is that of the request whose reply ends the state.
#[derive(Clone, Copy, PartialEq)]
enum State {
    Opening {
        ticket: Ticket,
        /// With a reason, it is closed as soon as it has opened.
        then_close: Option<InterruptReason>,
    },
    Open,
    Closing(Ticket),
    /// It has closed, or could not be opened.
    Gone,
}

/// What a kernel output means for the surface.
pub(crate) enum ClientEvent {
    /// At most it had to be shown, and that is done.
    Nothing,
    /// One of this run's prompts has had its turn, and its result has been shown.
    Ended { intent: String, ending: Ending },
    /// A prompt has joined the running turn, whose result is its own too.
    Joined { intent: String },
    /// The job that was sent had completed already.
    Completed,
    /// The kernel did not carry out an intent. The error has not been reported.
    Rejected { intent: String, error: Error },
    /// The session could not be opened, or closed under the run. The error has not been reported.
    Lost(Error),
    /// The session or one of its subagents waits for an answer.
    Question(Box<Interaction>),
    /// A question needs no answer any more.
    Withdrawn {
        session: String,
        interaction: String,
    },
    /// The reply to a request that the surface made itself.
    Reply(Ticket, Result<Reply, Error>),
}

/// The answer to a question that nobody can answer.
pub(crate) fn unattended(question: &Question) -> Answer {
    match question {
        Question::Permission { reason, advice, .. } => {
            let reason = format!("{reason}, and nobody is there to approve it");
            Answer::deny(denial(&reason, advice.as_deref()))
        }
        Question::Question { .. } | Question::Form(_) | Question::Unknown => Answer::Cancel,
    }
}

/// Whether a question still waits. Frames lag behind the kernel, so it may have closed already.
pub(crate) fn awaits_answer(cx: &Cx, question: &Interaction) -> bool {
    cx.kernel
        .state(&question.session)
        .is_ok_and(|state| state.interactions.iter().any(|open| open.id == question.id))
}

/// The session that `--resume`, `--continue` and `--session-id` choose.
fn selector(run: &Run) -> Selector {
    if let Some(name) = &run.resume {
        return Selector::Existing(name.clone());
    }
    if run.latest {
        let or_new = compat::continues_afresh(run);
        return Selector::Latest { or_new };
    }
    match run.key.clone() {
        Some(key) if run.fork => Selector::Existing(key),
        Some(key) => Selector::Keyed(key),
        None => Selector::New { key: None },
    }
}

/// The key of a fork. `--session-id` names the copy only if another flag chooses the original.
fn fork_key(run: &Run) -> Option<String> {
    if run.resume.is_some() || run.latest {
        run.key.clone()
    } else {
        None
    }
}

fn copy_reader(run: &Run) -> Option<Box<CopyReader>> {
    compat::keeps_transcripts(run).then(|| {
        let (run, compare) = (run.clone(), transcript::compare);
        Box::new(CopyReader { run, compare })
    })
}

fn plans(surface: &str, run: &Run) -> Plans {
    if compat::offers_plans_from_the_start(run) {
        Plans::FromTheStart
    } else if run.host_answers || surface == "terminal" {
        Plans::InPlanMode
    } else {
        Plans::Never
    }
}

impl SessionClient {
    /// Asks the kernel for the session that the flags choose.
    pub(crate) fn open(
        cx: &mut Cx,
        surface: &'static str,
        run: &Run,
        options: &Options,
    ) -> SessionClient {
        let mut client = SessionClient {
            session: String::new(),
            view: View::new(cx, run, options),
            transcript: None,
            mirrors: run.mirror,
            state: State::Gone,
            surface,
            prefix: String::new(),
            intents: 0,
        };
        let open = Open {
            selector: selector(run),
            fork: run.fork.then(|| Fork { key: fork_key(run) }),
            copy: copy_reader(run),
            ..client.new_session(run, options)
        };
        client.request(cx, open);
        client
    }

    /// Asks for a new session, in place of one that the user has cleared and that has closed.
    pub(crate) fn reopen(
        &mut self,
        cx: &mut Cx,
        run: &Run,
        options: &Options,
        carried_over: CarriedOver,
    ) {
        let open = Open {
            follows: Some(Box::new(carried_over)),
            copy: copy_reader(&Run {
                as_claude: run.as_claude,
                ..Run::default()
            }),
            ..self.new_session(run, options)
        };
        self.request(cx, open);
    }

    fn new_session(&self, run: &Run, options: &Options) -> Open {
        Open {
            selector: Selector::New { key: None },
            options: options.clone(),
            title: None,
            fork: None,
            is_served: false,
            keeps_directory: false,
            client: Client {
                wants_deltas: self.view.wants_deltas(),
                takes_task_turns: compat::takes_task_turns(run),
                approves_plans: plans(self.surface, run),
            },
            follows: None,
            copy: None,
        }
    }

    fn request(&mut self, cx: &mut Cx, open: Open) {
        let request = Request::Open(Box::new(open));
        self.state = State::Opening {
            ticket: cx.kernel.request(cx.scheduler, request),
            then_close: None,
        };
    }

    pub(crate) fn is_opening(&self) -> bool {
        matches!(self.state, State::Opening { .. })
    }

    pub(crate) fn is_open(&self) -> bool {
        self.state == State::Open
    }

    pub(crate) fn is_gone(&self) -> bool {
        self.state == State::Gone
    }

    /// Sends an intent to the session, or to the subagent that `target` names, and gives its id.
    fn send(&mut self, cx: &mut Cx, target: Option<&str>, mut action: Action) -> String {
        if let (Action::Submit(prompt), Some(_)) = (&mut action, &self.transcript) {
            prompt.meta[uuids::ENTRY] = cx.scheduler.uuid().into();
        }
        self.intents += 1;
        let id = format!("{}{}", self.prefix, self.intents);
        let intent = Intent {
            id: id.clone(),
            action,
        };
        let session = target.unwrap_or(&self.session);
        // If the session has gone, the surface learns of that instead of an outcome.
        let _ = cx.kernel.handle_intent(cx.scheduler, session, intent);
        id
    }

    /// Sends a prompt. Gives the intent by which [`ClientEvent`] names it.
    pub(crate) fn submit(&mut self, cx: &mut Cx, parts: Vec<Part>) -> String {
        self.send(cx, None, Action::Submit(self.submission(parts)))
    }

    /// A prompt from this surface, to be changed and then [sent](SessionClient::act).
    pub(crate) fn submission(&self, parts: Vec<Part>) -> Submission {
        let surface = self.surface.into();
        Submission::new(parts, Origin { surface })
    }

    /// Sends an intent to the session, and gives its id.
    pub(crate) fn act(&mut self, cx: &mut Cx, action: Action) -> String {
        self.send(cx, None, action)
    }

    /// Sends a job's prompt.
    pub(crate) fn attempt(&mut self, cx: &mut Cx, job: Job, parts: Vec<Part>) {
        let Submission { parts, origin, .. } = self.submission(parts);
        self.send(cx, None, Action::Job { job, parts, origin });
    }

    /// Answers a question, if it still waits, and lets the turn go on.
    pub(crate) fn answer(&mut self, cx: &mut Cx, question: &Interaction, answer: Answer) {
        self.answer_then(cx, question, answer, false);
    }

    /// Answers a question, if it still waits. With `interrupts`, the turn ends there.
    pub(crate) fn answer_then(
        &mut self,
        cx: &mut Cx,
        question: &Interaction,
        answer: Answer,
        interrupts: bool,
    ) {
        if !awaits_answer(cx, question) {
            return;
        }
        let action = Action::Answer {
            interaction: question.id.clone(),
            answer,
            by: Answerer::Client {
                name: "bingo".into(),
                surface: self.surface.into(),
            },
            interrupts,
        };
        self.send(cx, Some(&question.session), action);
    }

    /// Whether a turn runs, or more is to be shown of one.
    pub(crate) fn has_turn(&self, cx: &Cx) -> bool {
        let state = cx.kernel.state(&self.session);
        self.view.has_turn() || state.is_ok_and(|it| it.turn.is_some())
    }

    /// Whether a turn or a subagent runs, or more is to be shown of one.
    pub(crate) fn is_busy(&self, cx: &Cx) -> bool {
        let runs = |state: &SessionState| state.tasks.iter().any(|it| it.kind == TaskKind::Agent);
        self.has_turn(cx) || self.view.is_busy() || cx.kernel.state(&self.session).is_ok_and(runs)
    }

    /// Stops the running turn and the subagents, if there are any.
    pub(crate) fn interrupt(&mut self, cx: &mut Cx, drops_queue: bool) {
        if let Ok(state) = cx.kernel.state(&self.session)
            && (state.turn.is_some()
                || !state.tasks.is_empty()
                || (drops_queue && !state.queue.is_empty()))
        {
            let turn = None;
            self.send(cx, None, Action::Interrupt { turn, drops_queue });
        }
    }

    /// Starts to close the session, in whatever state. A running turn ends with `interrupt`.
    pub(crate) fn close(&mut self, cx: &mut Cx, interrupt: InterruptReason) {
        match &mut self.state {
            State::Opening { ticket, then_close } => {
                *then_close = Some(interrupt);
                cx.kernel.give_up(cx.scheduler, *ticket);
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
            let session = self.session.clone();
            let ticket = cx.kernel.request(cx.scheduler, Request::Delete { session });
            self.state = State::Closing(ticket);
        }
    }

    /// Shows an output of the kernel, and says what it means for the surface.
    pub(crate) fn handle_output(&mut self, cx: &mut Cx, output: Output) -> ClientEvent {
        match output {
            Output::Frame(frame) => self.handle_frame(cx, frame),
            Output::Reply(ticket, reply) => self.handle_reply(cx, ticket, reply),
            Output::Replayed(_) | Output::Created(_) => ClientEvent::Nothing,
        }
    }

    fn handle_reply(
        &mut self,
        cx: &mut Cx,
        replied: Ticket,
        reply: Result<Reply, Error>,
    ) -> ClientEvent {
        match self.state {
            State::Opening { ticket, then_close } if ticket == replied => {
                self.state = State::Gone;
                match reply {
                    Ok(Reply::Opened(snapshot)) => {
                        self.handle_opened(cx, *snapshot);
                        if let Some(interrupt) = then_close {
                            self.close(cx, interrupt);
                        }
                    }
                    // An opening that the surface gave up is no loss.
                    Err(error) if then_close.is_none() => return ClientEvent::Lost(error),
                    _ => {}
                }
            }
            State::Closing(ticket) if ticket == replied => self.state = State::Gone,
            _ => return ClientEvent::Reply(replied, reply),
        }
        ClientEvent::Nothing
    }

    fn handle_opened(&mut self, cx: &mut Cx, mut snapshot: SessionState) {
        self.session = snapshot.summary.id.clone();
        self.state = State::Open;
        // No other run has opened the session at this `seq`.
        let seq = cx.kernel.state(&self.session).map_or(0, |state| state.seq);
        self.prefix = format!("bingo-{seq}-");
        // The snapshot has the mode of the last run.
        let mode = cx.kernel.policy(&self.session).map(|it| it.mode.name());
        snapshot.config.kernel.permission_mode = mode.ok().map(String::from);
        self.view.opened(cx, snapshot);
        self.transcript = Writer::start(cx, &self.session, self.mirrors).map(Box::new);
    }

    fn handle_frame(&mut self, cx: &mut Cx, frame: Frame) -> ClientEvent {
        if frame
            .event
            .item()
            .is_some_and(|it| it.meta[IMPORTED] == true)
        {
            return ClientEvent::Nothing;
        }
        // This comes first, so that the transcript is whole when a result is read.
        if let Some(transcript) = &mut self.transcript {
            transcript.observe(cx, &frame);
        }
        let is_root = frame.session == self.session;
        let cause = frame.cause.as_deref();
        let is_own = match frame.event {
            Event::TurnStarted {
                origin: TurnOrigin::Task,
                ..
            } => true,
            _ => is_root && cause.is_some_and(|intent| intent.starts_with(&self.prefix)),
        };
        let ended = self.view.show(cx, &frame, is_own);
        match frame.event {
            Event::TurnCompleted { status, .. } => match ended {
                Some(intent) => ClientEvent::Ended {
                    intent,
                    ending: Ending::from(&status),
                },
                None => ClientEvent::Nothing,
            },
            Event::IntentAck {
                intent,
                outcome: Ack::Rejected { error },
            } => ClientEvent::Rejected { intent, error },
            Event::IntentAck {
                outcome: Ack::Applied { result },
                ..
            } if result.get("completedIn").is_some() => ClientEvent::Completed,
            Event::ItemStarted { item } | Event::ItemCompleted { item } if is_root => {
                let running = self.view.turn_intent();
                let joined = item
                    .intent
                    .filter(|it| running.is_some_and(|turn| turn != it));
                joined.map_or(ClientEvent::Nothing, |intent| ClientEvent::Joined {
                    intent,
                })
            }
            Event::InteractionOpened { interaction } => ClientEvent::Question(interaction),
            Event::InteractionCancelled { id, .. } => ClientEvent::Withdrawn {
                session: frame.session,
                interaction: id,
            },
            Event::SessionClosed {
                reason: CloseReason::Error { message },
            } if is_root => {
                self.state = State::Gone;
                ClientEvent::Lost(Error::new(Code::Storage, message))
            }
            _ => ClientEvent::Nothing,
        }
    }
}
