//! `--input-format stream-json`: Claude Code's host protocol. One prompt is one turn and one
//! `result`, in order.
//!
//! Each line of stdin is a [`Message`]. A prompt joins the queue here, a control request goes to
//! [`control`], and a response to one of bingo's own requests goes to [`questions`]. The run ends
//! when stdin has closed and every prompt has its result.

mod control;
mod initialize;
mod message;
mod questions;
mod verdict;

use crate::config::{Options, Run};
use crate::frame::{Code, Error, InterruptReason, Part};
use crate::io::Id;
use crate::kernel::Output;
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::surface::claude::lines::Label;
use crate::surface::common::client::{ClientEvent, SessionClient, unattended};
use crate::surface::common::prompt::PromptReader;
use crate::surface::common::stdin::StdinLines;
use crate::surface::exit::{Ending, HostedEndings};
use crate::surface::{AfterStop, Cx, Stop, Surface};
use crate::util::lines::Line;
use control::Controls;
use message::Message;
use questions::Questions;

/// Every change to the kernel's queue journals all of it, so only this many prompts are sent on.
/// The rest wait here.
const QUEUED_PROMPTS: usize = 32;
/// For the same reason, no prompt is sent on while more than this waits in the kernel's queue.
const QUEUED_BYTES: usize = 1 << 20;

/// The surface of a run that another program drives.
pub(crate) struct Host {
    run: Run,
    options: Options,
    /// `None` only before the run starts.
    connection: Option<Box<Connection>>,
}

/// The session, and all that is open between it and the host.
struct Connection {
    client: SessionClient,
    input: StdinLines,
    /// The prompt argument, which goes first. stdin is not read until it has.
    first: Option<PromptReader>,
    /// Those that have had no result, in order.
    prompts: VecDeque<Prompt>,
    controls: Controls,
    questions: Questions,
    endings: HostedEndings,
    /// Whether the session has gone by an error, and not by the run's own doing.
    is_lost: bool,
    /// Whether stdin failed, or ended inside a line. Some of the host's input is then missing.
    is_input_cut: bool,
    /// The total of `endings`, once the run is over.
    ending: Option<Ending>,
}

/// A prompt that is owed a result.
struct Prompt {
    label: Label,
    state: PromptState,
}

enum PromptState {
    /// It waits for room in the kernel's queue.
    Unsent(Vec<Part>),
    /// It is running, or in the kernel's queue.
    Sent { intent: String, bytes: usize },
    /// It gets no turn, and its error waits for the results before it.
    Refused(Error),
}

impl Host {
    pub(crate) fn new(run: Run, options: Options) -> Host {
        Host {
            run,
            options,
            connection: None,
        }
    }
}

impl Surface for Host {
    fn start(&mut self, cx: &mut Cx) {
        self.connection = Some(Box::new(Connection {
            client: SessionClient::open(cx, "host", &self.run, &self.options),
            input: StdinLines::lenient(),
            first: PromptReader::of_arguments(&self.run),
            prompts: VecDeque::new(),
            controls: Controls::new(self.options.clone()),
            questions: Questions::default(),
            endings: HostedEndings::default(),
            is_lost: false,
            is_input_cut: false,
            ending: None,
        }));
    }

    fn wake(&mut self, cx: &mut Cx, id: Id, wake: Wake) {
        let Some(connection) = &mut self.connection else {
            return;
        };
        if let Some(first) = &mut connection.first {
            first.wake(cx, id, wake);
        } else if let Some(failure) = connection.input.wake(id, wake) {
            let message = format!("cannot read stdin: {failure}");
            cx.console.error(&Error::invalid(message));
            connection.is_input_cut = true;
        }
    }

    fn handle_output(&mut self, cx: &mut Cx, output: Output) {
        let Some(connection) = &mut self.connection else {
            return;
        };
        connection.questions.observe(&output);
        match connection.client.handle_output(cx, output) {
            ClientEvent::Nothing | ClientEvent::Completed => {}
            ClientEvent::Ended { intent, ending } => {
                connection.prompts.pop_front_if(|prompt| prompt.is(&intent));
                connection.endings.record(ending);
                connection.answer_refused(cx);
            }
            ClientEvent::Rejected { intent, error } => {
                if let Some(prompt) = connection
                    .prompts
                    .iter_mut()
                    .find(|prompt| prompt.is(&intent))
                {
                    prompt.state = PromptState::Refused(error);
                }
                connection.answer_refused(cx);
            }
            ClientEvent::Lost(error) => connection.handle_loss(cx, &error),
            ClientEvent::Question(question) if self.run.host_answers => {
                connection
                    .questions
                    .ask(cx, &mut connection.client, *question);
            }
            ClientEvent::Question(question) => {
                let answer = unattended(&question.kind);
                connection.client.answer(cx, &question, answer);
            }
            ClientEvent::Withdrawn {
                session,
                interaction,
            } => connection.questions.withdraw(cx, &session, &interaction),
            ClientEvent::Reply(ticket, reply) => {
                let session = &connection.client.session;
                connection.controls.handle_reply(cx, session, ticket, reply);
            }
        }
    }

    fn step(&mut self, cx: &mut Cx) -> bool {
        match &mut self.connection {
            Some(connection) => connection.step(cx, &self.run),
            None => false,
        }
    }

    fn stop(&mut self, cx: &mut Cx, stop: Stop) -> AfterStop {
        if let Some(connection) = &mut self.connection {
            connection.endings.record_stop();
            connection.close(cx, stop.interrupt_reason());
        }
        AfterStop::Exit
    }

    fn ending(&self) -> Option<Ending> {
        self.connection.as_ref()?.ending
    }

    fn ask_host(&mut self, cx: &mut Cx, internal_op: Id, request: Option<Value>) {
        let Some(connection) = &mut self.connection else {
            return;
        };
        match request {
            Some(request) => connection.questions.relay(cx, internal_op, request),
            None => connection.questions.cancel_relayed(cx, internal_op),
        }
    }
}

impl Prompt {
    /// Whether it was sent as this intent.
    fn is(&self, wanted: &str) -> bool {
        matches!(&self.state, PromptState::Sent { intent, .. } if intent == wanted)
    }
}

impl Connection {
    /// Takes the first step that is possible, and says whether there was one.
    fn step(&mut self, cx: &mut Cx, run: &Run) -> bool {
        if self.client.is_opening() || self.controls.is_reconfiguring() {
            return false;
        }
        if let Some(first) = &mut self.first {
            let Some(parts) = first.take(cx) else {
                return false;
            };
            self.first = None;
            self.add_prompt(cx, Label::default(), parts);
            return true;
        }
        if self.client.is_open() && self.submit_next(cx) {
            return true;
        }
        if let Some(line) = self.input.next(cx) {
            self.handle_line(cx, line);
            return true;
        }
        self.input.is_spent() && self.wind_down(cx, run)
    }

    /// The steps that follow the end of stdin.
    fn wind_down(&mut self, cx: &mut Cx, run: &Run) -> bool {
        if !self.questions.has_hung_up() {
            self.questions.hang_up(cx, &mut self.client);
        } else if self.client.is_open() && self.prompts.is_empty() && self.controls.is_idle() {
            self.client.close(cx, InterruptReason::Shutdown);
        } else if self.client.is_gone() {
            self.answer_remaining(cx);
            // It is counted last, so that the prompts before it cannot make up for it.
            if self.is_input_cut {
                self.endings.record(Ending::Failed);
            }
            self.ending = Some(self.endings.total(run));
        } else {
            return false;
        }
        true
    }

    fn handle_line(&mut self, cx: &mut Cx, line: Line) {
        let is_cut = self.input.ended_mid_line() && message::is_unfinished(&line);
        if is_cut {
            self.is_input_cut = true;
            let message = "stdin ended inside a line's JSON, so that line is lost";
            cx.console.error(&Error::invalid(message));
        }
        match message::read(line) {
            Message::Nothing => {}
            Message::Prompt { label, parts } => self.add_prompt(cx, label, parts),
            Message::Request { id, request } => self.handle_request(cx, id, &request),
            Message::Response { id, response } => {
                self.questions
                    .handle_response(cx, &mut self.client, &id, response);
            }
            Message::Unreadable { id, why } => {
                if !is_cut {
                    let message = format!("a line of stdin is passed over: {why}");
                    cx.console.error(&Error::invalid(message));
                }
                if let Some(id) = id {
                    control::respond(cx, &id, Err(why));
                }
            }
        }
    }

    /// Serves the two control requests that act on the run itself, and passes on the others.
    fn handle_request(&mut self, cx: &mut Cx, id: Value, request: &Value) {
        if !self.client.is_open() {
            control::respond(cx, &id, Err("the session has closed".into()));
            return;
        }
        match request["subtype"].as_str() {
            Some("interrupt") => self.interrupt(cx, &id, request),
            Some("end_session") => {
                control::respond(cx, &id, Ok(json!({})));
                self.close(cx, InterruptReason::Shutdown);
            }
            _ => self.controls.serve(cx, &self.client.session, id, request),
        }
    }

    /// Stops the running turn, and tells the host which prompts will still run.
    fn interrupt(&mut self, cx: &mut Cx, id: &Value, request: &Value) {
        if request["cancel_queued"] == true && self.prompts.len() > 1 {
            let why = "bingo does not cancel queued prompts; interrupt each as it runs";
            control::respond(cx, id, Err(why.into()));
            return;
        }
        let waiting = self.prompts.iter().skip(1);
        let uuids: Value = waiting
            .filter_map(|prompt| prompt.label.uuid.as_deref())
            .collect();
        control::respond(cx, id, Ok(json!({"still_queued": uuids})));
        self.client.interrupt(cx);
    }

    fn close(&mut self, cx: &mut Cx, interrupt: InterruptReason) {
        self.input.close(cx);
        self.client.close(cx, interrupt);
    }

    fn add_prompt(&mut self, cx: &mut Cx, label: Label, parts: Result<Vec<Part>, Error>) {
        let state = match self.controls.check_initialized().and(parts) {
            Ok(parts) => PromptState::Unsent(parts),
            Err(error) => PromptState::Refused(error),
        };
        self.prompts.push_back(Prompt { label, state });
        self.answer_refused(cx);
    }

    /// Sends the first unsent prompt to the kernel if there is room, and says whether it did.
    fn submit_next(&mut self, cx: &mut Cx) -> bool {
        // The first that was sent is running, so it takes no room in the queue.
        let mut is_behind_running = false;
        let mut queued_bytes = 0;
        for prompt in self.prompts.iter_mut().take(QUEUED_PROMPTS) {
            match &mut prompt.state {
                PromptState::Sent { bytes, .. } if is_behind_running => queued_bytes += *bytes,
                PromptState::Sent { .. } => is_behind_running = true,
                PromptState::Refused(_) => {}
                PromptState::Unsent(_) if queued_bytes > QUEUED_BYTES => break,
                PromptState::Unsent(parts) => {
                    let bytes = parts.iter().map(size).sum();
                    let intent = self.client.submit(cx, core::mem::take(parts));
                    self.client.view.label_prompt(&intent, prompt.label.clone());
                    prompt.state = PromptState::Sent { intent, bytes };
                    return true;
                }
            }
        }
        false
    }

    /// Gives a prompt an error as its result.
    fn refuse(&mut self, cx: &mut Cx, error: &Error) {
        self.client.view.refuse(cx, error);
        self.endings.record(Ending::Failed);
    }

    /// Answers the refused prompts that have reached the front. A refusal keeps its place among
    /// the results.
    fn answer_refused(&mut self, cx: &mut Cx) {
        while let Some(prompt) = self.prompts.front()
            && let PromptState::Refused(error) = &prompt.state
        {
            let error = error.clone();
            self.prompts.pop_front();
            self.refuse(cx, &error);
        }
    }

    /// The error is the result of the first prompt, or of the run if its session never opened.
    /// Between prompts no result is owed, so only stderr has it.
    fn handle_loss(&mut self, cx: &mut Cx, error: &Error) {
        self.input.close(cx);
        self.first = None;
        self.is_lost = true;
        let interrupted = self.prompts.pop_front();
        if interrupted.is_some() || self.client.session.is_empty() {
            self.refuse(cx, error);
        } else {
            cx.console.error(error);
            self.endings.record(Ending::Failed);
        }
    }

    /// Gives a result to each prompt whose turn will never come, since the session has gone.
    fn answer_remaining(&mut self, cx: &mut Cx) {
        for prompt in core::mem::take(&mut self.prompts) {
            if let PromptState::Refused(error) = &prompt.state {
                self.refuse(cx, error);
            } else if self.is_lost {
                let message = "the session closed before this prompt's turn";
                self.refuse(cx, &Error::new(Code::SessionClosed, message));
            } else {
                self.client.view.abandon(cx);
                self.endings.record(Ending::Interrupted);
            }
        }
    }
}

/// About how many bytes a part takes in the journal.
fn size(part: &Part) -> usize {
    match part {
        Part::Text { text } => text.len(),
        Part::Image { data, .. } => data.len(),
        Part::Document(document) => document.data.len(),
        Part::Unknown => 0,
    }
}
