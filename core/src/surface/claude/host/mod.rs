//! `--input-format stream-json`: Claude Code's host protocol. One prompt is one turn and one
//! `result`, in order.
//!
//! Each line of stdin is a [`Message`]. A prompt goes to [`prompts`], a control request goes to
//! [`control`], and a response to one of bingo's own requests goes to [`questions`]. The run ends
//! when stdin has closed and every prompt has its result.

mod activity;
mod commands;
mod control;
mod initialize;
mod message;
mod prompts;
mod questions;
mod setup;
mod verdict;

use super::{command, compat};
use crate::config::{Options, Run};
use crate::frame::{Code, Error, InterruptReason, Question};
use crate::io::Id;
use crate::kernel::{Action, Output};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::surface::claude::lines::Label;
use crate::surface::common::client::{ClientEvent, SessionClient, unattended};
use crate::surface::common::prompt::PromptReader;
use crate::surface::common::stdin::StdinLines;
use crate::surface::exit::{Ending, HostedEndings};
use crate::surface::{AfterStop, Cx, Stop, Surface};
use crate::util::lines::Line;
use activity::{Activity, Reporter};
use commands::Clearing;
use control::Controls;
use message::{Content, Message};
use prompts::{Prompts, State};
use questions::Questions;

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
    prompts: Prompts,
    controls: Controls,
    questions: Questions,
    activity: Reporter,
    endings: HostedEndings,
    /// Set while `/clear` replaces the session. stdin is not read meanwhile.
    clearing: Option<Clearing>,
    /// Whether the session has gone by an error, and not by the run's own doing.
    is_lost: bool,
    /// Whether stdin failed, or ended inside a line. Some of the host's input is then missing.
    is_input_cut: bool,
    /// The total of `endings`, once the run is over.
    ending: Option<Ending>,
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
            prompts: Prompts::default(),
            controls: Controls::new(&self.run, self.options.clone()),
            questions: Questions::default(),
            activity: Reporter::new(cx, &self.run),
            endings: HostedEndings::default(),
            clearing: None,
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
        connection.report_activity(cx);
        connection.questions.observe(&output);
        match connection.client.handle_output(cx, output) {
            ClientEvent::Nothing | ClientEvent::Completed => {}
            ClientEvent::Ended { intent, ending } => {
                connection.prompts.take(&intent);
                connection.endings.record(ending);
                connection.answer_refused(cx);
            }
            ClientEvent::Joined { intent } => {
                connection.prompts.take(&intent);
            }
            ClientEvent::Rejected { intent, error } => {
                connection.prompts.reject(&intent, error);
                connection.answer_refused(cx);
            }
            ClientEvent::Lost(error) => {
                connection.handle_loss(cx, &compat::reword(&self.run, error));
            }
            ClientEvent::Question(question)
                if self.run.host_answers || matches!(question.kind, Question::Form(_)) =>
            {
                let view = &mut connection.client.view;
                connection
                    .activity
                    .report(cx, view, Activity::RequiresAction);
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
                if let Some(envelope) = connection.client.view.envelope() {
                    envelope.forwards_subagent_text |= connection.controls.forwards_subagent_text();
                }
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

impl Connection {
    /// Takes the first step that is possible, and says whether there was one.
    fn step(&mut self, cx: &mut Cx, run: &Run) -> bool {
        self.report_activity(cx);
        if self.client.is_opening() || self.controls.is_reconfiguring() {
            return false;
        }
        if self.clearing.is_some() {
            return self.go_on_clearing(cx, run);
        }
        if let Some(first) = &mut self.first {
            let Some(parts) = first.take(cx) else {
                return false;
            };
            self.first = None;
            let content = parts.map(|parts| Content {
                parts,
                ..Content::default()
            });
            self.add_prompt(cx, Label::default(), content);
            return true;
        }
        if self.client.is_open()
            && (self.prompts.submit_next(cx, &mut self.client) || self.run_command(cx))
        {
            return true;
        }
        if let Some(line) = self.input.next(cx) {
            self.handle_line(cx, line);
            return true;
        }
        self.input.is_spent() && self.wind_down(cx, run)
    }

    fn report_activity(&mut self, cx: &mut Cx) {
        if !self.activity.is_wanted() {
            return;
        }
        let activity = if self.questions.is_asking() {
            Activity::RequiresAction
        } else if self.is_busy(cx) {
            Activity::Running
        } else {
            Activity::Idle
        };
        self.activity.report(cx, &mut self.client.view, activity);
    }

    fn is_busy(&self, cx: &Cx) -> bool {
        !self.prompts.is_empty() || self.client.is_busy(cx)
    }

    /// The steps that follow the end of stdin.
    fn wind_down(&mut self, cx: &mut Cx, run: &Run) -> bool {
        if !self.questions.has_hung_up() {
            self.questions.hang_up(cx, &mut self.client);
        } else if self.client.is_open() && !self.is_busy(cx) && self.controls.is_idle() {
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
            Message::Prompt { label, content } => self.add_prompt(cx, label, content),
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

    /// Serves the control requests that act on the run itself, and passes on the others.
    fn handle_request(&mut self, cx: &mut Cx, id: Value, request: &Value) {
        if !self.client.is_open() {
            control::respond(cx, &id, Err("the session has closed".into()));
            return;
        }
        match request["subtype"].as_str() {
            Some("interrupt") => self.interrupt(cx, &id, request),
            Some("stop_task") => {
                let outcome = control::string(request, "task_id").map(|task| {
                    self.client.act(cx, Action::StopTask(task.into()));
                    json!({})
                });
                control::respond(cx, &id, outcome.map_err(|error| error.message));
            }
            Some("end_session") => {
                control::respond(cx, &id, Ok(json!({})));
                self.close(cx, InterruptReason::Shutdown);
            }
            _ => self.controls.serve(cx, &self.client.session, id, request),
        }
    }

    /// Stops the running turn, and tells the host which prompts will still run.
    fn interrupt(&mut self, cx: &mut Cx, id: &Value, request: &Value) {
        let drops = request["cancel_queued"] == true;
        let waiting = self.prompts.waiting(cx, &self.client.session, drops);
        let response = match drops {
            true => json!({"still_queued": [], "cancelled": waiting}),
            false => json!({"still_queued": waiting}),
        };
        control::respond(cx, id, Ok(response));
        self.client.interrupt(cx, drops);
        self.answer_refused(cx);
    }

    fn close(&mut self, cx: &mut Cx, interrupt: InterruptReason) {
        self.clearing = None;
        self.input.close(cx);
        self.client.close(cx, interrupt);
    }

    fn add_prompt(&mut self, cx: &mut Cx, label: Label, content: Result<Content, Error>) {
        let state = match self.controls.check_initialized().and(content) {
            Ok(content) => {
                let may_be_command =
                    self.controls.takes_commands && !content.is_verbatim && !content.is_note;
                let command = may_be_command.then(|| command::parse(&content.parts));
                command
                    .flatten()
                    .map_or(State::Unsent(content), State::Command)
            }
            Err(error) => State::Refused(error),
        };
        self.prompts.add(label, state);
        self.answer_refused(cx);
    }

    /// Gives a prompt an error as its result.
    fn refuse(&mut self, cx: &mut Cx, error: &Error) {
        self.client.view.refuse(cx, error);
        self.endings.record(Ending::Failed);
    }

    /// A turn may be running that went ahead of them, or that is no prompt's. Its result is first.
    fn answer_refused(&mut self, cx: &mut Cx) {
        while !self.client.view.has_turn()
            && let Some((label, error)) = self.prompts.pop_refused()
        {
            self.client.view.label_result(label);
            self.refuse(cx, &error);
        }
    }

    /// The error is the result of the running turn, or else of the first prompt, or of the run if
    /// its session never opened. Between prompts no result is owed, so only stderr has it.
    fn handle_loss(&mut self, cx: &mut Cx, error: &Error) {
        self.input.close(cx);
        self.first = None;
        self.clearing = None;
        self.is_lost = true;
        let interrupted = match self.client.view.turn_intent() {
            // A turn that a task's end started is no prompt's.
            Some(intent) => self.prompts.take(intent),
            None => self.prompts.pop(),
        };
        if let Some(prompt) = &interrupted {
            self.client.view.label_result(prompt.label.clone());
        }
        if interrupted.is_some() || self.client.session.is_empty() || self.client.view.has_turn() {
            self.refuse(cx, error);
        } else {
            cx.console.error(error);
            self.endings.record(Ending::Failed);
        }
    }

    /// Gives a result to each prompt whose turn will never come, since the session has gone.
    fn answer_remaining(&mut self, cx: &mut Cx) {
        while let Some(prompt) = self.prompts.pop() {
            self.client.view.label_result(prompt.label);
            if let State::Refused(error) = &prompt.state {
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
