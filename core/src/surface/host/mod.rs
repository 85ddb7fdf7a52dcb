//! `--input-format stream-json`: Claude Code's host protocol. One prompt is one turn and one
//! `result`, in order.

mod control;
mod initialize;
mod message;
mod questions;
mod verdict;

use super::common::client::{ClientEvent, SessionClient, unattended};
use super::common::prompt::PromptReader;
use super::common::stdin::StdinLines;
use super::exit::{Ending, HostedEndings};
use super::{AfterStop, Cx, Stop, Surface};
use crate::config::{Options, Run};
use crate::frame::{Code, Error, InterruptReason, Part};
use crate::io::Id;
use crate::kernel::Output;
use crate::prelude::*;
use crate::scheduler::Wake;
use control::Controls;
use message::Message;
use questions::Questions;

/// Every change to the kernel's queue journals all of it, so only this many prompts, or bytes, wait
/// there.
const QUEUED_PROMPTS: usize = 32;
const QUEUED_BYTES: usize = 1 << 20;

pub(super) struct Host {
    run: Run,
    options: Options,
    live: Option<Box<Live>>,
}

struct Live {
    client: SessionClient,
    input: StdinLines,
    /// The prompt argument, which goes first.
    first: Option<PromptReader>,
    /// Those that have had no result, in order.
    prompts: VecDeque<Prompt>,
    controls: Controls,
    questions: Questions,
    endings: HostedEndings,
    /// Why the session has gone, if that was not the run's own doing.
    loss: Option<Error>,
    ending: Option<Ending>,
}

struct Prompt {
    uuid: Option<String>,
    state: PromptState,
}

enum PromptState {
    Unsent(Vec<Part>),
    Sent { intent: String, bytes: usize },
    Refused(Error),
}

impl Host {
    pub(super) fn new(run: Run, options: Options) -> Host {
        Host {
            run,
            options,
            live: None,
        }
    }
}

impl Surface for Host {
    fn start(&mut self, cx: &mut Cx) {
        self.live = Some(Box::new(Live {
            client: SessionClient::open(cx, "host", &self.run, &self.options),
            input: StdinLines::lenient(),
            first: PromptReader::of_arguments(&self.run),
            prompts: VecDeque::new(),
            controls: Controls::new(self.options.clone()),
            questions: Questions::default(),
            endings: HostedEndings::default(),
            loss: None,
            ending: None,
        }));
    }

    fn wake(&mut self, cx: &mut Cx, id: Id, wake: Wake) {
        let Some(live) = &mut self.live else { return };
        if let Some(first) = &mut live.first {
            first.wake(cx, id, wake);
        } else if let Some(failure) = live.input.wake(id, wake) {
            cx.console
                .error(&Error::invalid(format!("cannot read stdin: {failure}")));
            live.endings.record(Ending::Failed);
        }
    }

    fn handle_output(&mut self, cx: &mut Cx, output: Output) {
        let Some(live) = &mut self.live else { return };
        live.questions.observe(&output);
        match live.client.handle_output(cx, output) {
            ClientEvent::Nothing => {}
            ClientEvent::Ended { intent, ending } => {
                live.prompts.pop_front_if(|prompt| prompt.is(&intent));
                live.endings.record(ending);
                live.answer_refused(cx);
            }
            ClientEvent::Rejected { intent, error } => {
                live.prompts
                    .iter_mut()
                    .find(|prompt| prompt.is(&intent))
                    .into_iter()
                    .for_each(|prompt| prompt.state = PromptState::Refused(error.clone()));
                live.answer_refused(cx);
            }
            ClientEvent::Lost(error) => live.lose(cx, error),
            ClientEvent::Question(question) if self.run.host_answers => {
                live.questions.ask(cx, &mut live.client, *question)
            }
            ClientEvent::Question(question) => {
                live.client
                    .answer(cx, &question, unattended(&question.kind))
            }
            ClientEvent::Withdrawn {
                session,
                interaction,
            } => live.questions.withdraw(cx, &session, &interaction),
            ClientEvent::Reply(ticket, reply) => {
                live.controls.handle_reply(cx, &live.client, ticket, reply)
            }
        }
    }

    fn step(&mut self, cx: &mut Cx) -> bool {
        self.live
            .as_mut()
            .is_some_and(|live| live.step(cx, &self.run))
    }

    fn stop(&mut self, cx: &mut Cx, stop: Stop) -> AfterStop {
        if let Some(live) = &mut self.live {
            live.endings.record_stop();
            live.input.close(cx);
            live.client.close(cx, stop.interrupt_reason());
        }
        AfterStop::Exit
    }

    fn ending(&self) -> Option<Ending> {
        self.live.as_ref()?.ending
    }

    fn ask_host(&mut self, cx: &mut Cx, internal_op: Id, request: Option<Value>) {
        self.live
            .iter_mut()
            .for_each(|live| live.questions.relay(cx, internal_op, request.clone()));
    }
}

impl Prompt {
    fn is(&self, wanted: &str) -> bool {
        matches!(&self.state, PromptState::Sent { intent, .. } if intent == wanted)
    }
}

impl Live {
    fn add_prompt(&mut self, cx: &mut Cx, uuid: Option<String>, parts: Result<Vec<Part>, Error>) {
        let parts = self.controls.refusal().map_or(parts, Err);
        self.prompts.push_back(Prompt {
            uuid,
            state: parts.map_or_else(PromptState::Refused, PromptState::Unsent),
        });
        self.answer_refused(cx);
    }

    /// A refusal keeps its place among the results.
    fn answer_refused(&mut self, cx: &mut Cx) {
        while let Some(Prompt {
            state: PromptState::Refused(error),
            ..
        }) = self
            .prompts
            .pop_front_if(|prompt| matches!(prompt.state, PromptState::Refused(_)))
        {
            self.client.view.refuse(cx, &error);
            self.endings.record(Ending::Failed);
        }
    }

    fn lose(&mut self, cx: &mut Cx, error: Error) {
        self.input.close(cx);
        if self.prompts.pop_front().is_some() || self.client.session.is_empty() {
            self.client.view.refuse(cx, &error);
        } else {
            cx.console.error(&error);
        }
        self.endings.record(Ending::Failed);
        (self.first, self.loss) = (None, Some(error));
    }

    fn submit_next(&mut self, cx: &mut Cx) -> bool {
        let (mut count, mut queued) = (0, 0);
        for prompt in self.prompts.iter_mut().take(QUEUED_PROMPTS) {
            match &mut prompt.state {
                PromptState::Sent { bytes, .. } => {
                    (count, queued) = (count + 1, queued + if count > 0 { *bytes } else { 0 })
                }
                PromptState::Refused(_) => {}
                PromptState::Unsent(_) if queued > QUEUED_BYTES => break,
                PromptState::Unsent(parts) => {
                    let bytes = parts
                        .iter()
                        .map(|(Part::Text { text: data } | Part::Image { data, .. })| data.len())
                        .sum();
                    let intent = self.client.submit(cx, core::mem::take(parts));
                    prompt
                        .uuid
                        .iter()
                        .for_each(|uuid| self.client.view.name_prompt(&intent, uuid.clone()));
                    prompt.state = PromptState::Sent { intent, bytes };
                    return true;
                }
            }
        }
        false
    }

    fn step(&mut self, cx: &mut Cx, run: &Run) -> bool {
        if self.client.is_opening() || self.controls.is_reconfiguring() {
            return false;
        }
        if let Some(first) = &mut self.first {
            let Some(parts) = first.take(cx) else {
                return false;
            };
            self.first = None;
            self.add_prompt(cx, None, parts);
        } else if self.client.is_open() && self.submit_next(cx) {
        } else if let Some(line) = self.input.next(cx) {
            self.take(cx, message::read(line));
        } else if !self.input.is_spent() {
            return false;
        } else if self.questions.hang_up(cx, &mut self.client) {
        } else if self.client.is_open() && self.prompts.is_empty() && self.controls.is_idle() {
            self.client.close(cx, InterruptReason::Shutdown);
        } else if self.client.is_gone() {
            self.finish(cx, run);
        } else {
            return false;
        }
        true
    }

    fn take(&mut self, cx: &mut Cx, message: Message) {
        match message {
            Message::Nothing => {}
            Message::Prompt { uuid, parts } => self.add_prompt(cx, uuid, parts),
            Message::Response { id, response } => {
                self.questions
                    .handle_response(cx, &mut self.client, &id, response)
            }
            Message::Unreadable { id, why } => {
                cx.console.error(&Error::invalid(format!(
                    "a line of stdin is passed over: {why}"
                )));
                id.into_iter()
                    .for_each(|id| control::respond(cx, &id, Err(why.clone())));
            }
            Message::Request { id, .. } if !self.client.is_open() => {
                control::respond(cx, &id, Err("the session has closed".into()))
            }
            Message::Request { id, request } if request["subtype"] == "interrupt" => {
                let waiting: Vec<&Prompt> = self.prompts.iter().skip(1).collect();
                if request["cancel_queued"] == true && !waiting.is_empty() {
                    return control::respond(
                        cx,
                        &id,
                        Err(
                            "bingo does not cancel queued prompts; interrupt each as it runs"
                                .into(),
                        ),
                    );
                }
                control::respond(
                    cx,
                    &id,
                    Ok(json!({
                        "still_queued": waiting.iter().filter_map(|prompt| prompt.uuid.as_deref()).collect::<Value>(),
                    })),
                );
                self.client.interrupt(cx);
            }
            Message::Request { id, request } if request["subtype"] == "end_session" => {
                control::respond(cx, &id, Ok(json!({})));
                self.input.close(cx);
                self.client.close(cx, InterruptReason::Shutdown);
            }
            Message::Request { id, request } => self.controls.serve(cx, &self.client, id, &request),
        }
    }

    fn finish(&mut self, cx: &mut Cx, run: &Run) {
        for prompt in core::mem::take(&mut self.prompts) {
            let lost = self.loss.as_ref().map(|_| {
                Error::new(
                    Code::SessionClosed,
                    "the session closed before this prompt's turn",
                )
            });
            let refusal = if let PromptState::Refused(error) = prompt.state {
                Some(error)
            } else {
                lost
            };
            match &refusal {
                Some(error) => self.client.view.refuse(cx, error),
                None => self.client.view.abandon(cx),
            }
            self.endings.record(if refusal.is_some() {
                Ending::Failed
            } else {
                Ending::Interrupted
            });
        }
        self.ending = Some(self.endings.total(run));
    }
}
