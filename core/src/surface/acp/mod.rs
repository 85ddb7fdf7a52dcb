//! `bingo acp`: an editor's agent, by version 1 of the Agent Client Protocol.
//!
//! This file has the order of things. Requests are served as they come and answered when they are
//! done, so nothing holds up another session. Only those for a session that is opening, changing or
//! closing wait, in their order.
//!
//! | file | has |
//! |---|---|
//! | [`connection`] | the lines that are owed responses, and the protocol's error codes |
//! | [`methods`] | what each method asks of the kernel, and makes of its reply |
//! | [`session`] | an open session: its prompts, and how each ends |
//! | [`list`] | the stored sessions, a page at a time |
//! | [`content`] | a prompt's blocks, in both directions |
//! | [`updates`], [`calls`] | frames as `session/update` |
//! | [`questions`] | interactions as requests to the editor |
//! | [`menus`] | modes, options and commands |

mod calls;
mod connection;
mod content;
mod list;
mod menus;
mod methods;
mod questions;
mod session;
mod updates;

use super::common::jsonrpc::Request;
use super::common::stdin::StdinLines;
use super::exit::Ending;
use super::{AfterStop, Cx, Stop, Surface};
use crate::config::Options;
use crate::frame::{Error, Event, Frame};
use crate::io::{Failure, FailureKind, Id};
use crate::kernel::{Output, Ticket};
use crate::prelude::*;
use crate::scheduler::Wake;
use connection::{Connection, Incoming, Responder};
use methods::Waiting;
use questions::Questions;
use session::Session;

pub(super) struct Agent {
    /// The flags, which are the defaults of every session.
    options: Options,
    input: StdinLines,
    connection: Connection,
    /// By their ids.
    sessions: BTreeMap<String, Session>,
    /// The root of each running subagent.
    roots: BTreeMap<String, String>,
    questions: Questions,
    /// The requests that the kernel is working on.
    waiting: BTreeMap<Ticket, Waiting>,
    /// Those that wait for one of these, oldest first.
    deferred: VecDeque<(Responder, Request)>,
    state: State,
}

enum State {
    Serving,
    /// The sessions are closing.
    Ending(Ending),
    Over(Ending),
}

impl Agent {
    pub(super) fn new(options: Options) -> Agent {
        Agent {
            options,
            input: StdinLines::default(),
            connection: Connection::default(),
            sessions: BTreeMap::new(),
            roots: BTreeMap::new(),
            questions: Questions::default(),
            waiting: BTreeMap::new(),
            deferred: VecDeque::new(),
            state: State::Serving,
        }
    }

    /// Serves the first deferred request whose session is free, and says whether there was one.
    fn serve_deferred(&mut self, cx: &mut Cx) -> bool {
        let is_free = |(_, request): &(Responder, Request)| {
            let session = request.params["sessionId"].as_str();
            session.is_none() || self.waiting.values().all(|it| it.holds_up() != session)
        };
        let at = self.deferred.iter().position(is_free);
        let Some((responder, request)) = at.and_then(|at| self.deferred.remove(at)) else {
            return false;
        };
        self.serve(cx, responder, request);
        true
    }

    fn handle_frame(&mut self, cx: &mut Cx, frame: &Frame) {
        match &frame.event {
            Event::Notice { code, text, .. } => cx.console.notice(code, text),
            Event::SessionUpdated { summary } if let Some(parent) = &summary.parent => {
                let root = self.roots.get(&parent.session).unwrap_or(&parent.session);
                if !self.sessions.contains_key(&summary.id) {
                    self.roots.insert(summary.id.clone(), root.clone());
                }
            }
            _ => {}
        }
        let root = self
            .roots
            .get(&frame.session)
            .unwrap_or(&frame.session)
            .clone();
        if let Some(session) = self.sessions.get_mut(&root) {
            session.observe(cx, &mut self.connection, frame);
            self.questions.observe(cx, session, frame);
        }
        if matches!(frame.event, Event::SessionClosed { .. }) {
            self.roots.remove(&frame.session);
            self.sessions.remove(&frame.session);
        }
    }

    /// Starts to shut down. The first reason to do so gives the ending.
    fn end(&mut self, cx: &mut Cx, ending: Ending) {
        if matches!(self.state, State::Serving) {
            self.state = State::Ending(ending);
            self.input.close(cx);
            for (ticket, _) in self.waiting.iter().filter(|(_, it)| it.is_opening()) {
                cx.kernel.give_up(cx.scheduler, *ticket);
            }
            cx.kernel.close_all(cx.scheduler);
        }
    }
}

impl Surface for Agent {
    fn start(&mut self, _cx: &mut Cx) {}

    fn wake(&mut self, cx: &mut Cx, id: Id, wake: Wake) {
        if let Some(failure) = self.input.wake(id, wake) {
            cx.console.notice(
                "STDIN",
                &format!("cannot read stdin, so the agent ends: {failure}"),
            );
        }
    }

    fn handle_output(&mut self, cx: &mut Cx, output: Output) {
        match output {
            Output::Frame(frame) => self.handle_frame(cx, &frame),
            Output::Reply(ticket, reply) if let Some(waiting) = self.waiting.remove(&ticket) => {
                self.finish(cx, waiting, reply);
                // A session may have opened since the others were closed.
                if matches!(self.state, State::Ending(_)) {
                    cx.kernel.close_all(cx.scheduler);
                }
            }
            Output::Reply(..) | Output::Created(_) | Output::Replayed(_) => {}
        }
    }

    fn step(&mut self, cx: &mut Cx) -> bool {
        let is_serving = matches!(self.state, State::Serving);
        if (is_serving && self.sessions.values_mut().any(|it| it.start_prompt(cx)))
            || self.serve_deferred(cx)
        {
            return true;
        }
        match self.connection.next(cx, &mut self.input) {
            Some(Incoming::Request(responder, request)) => {
                self.deferred.push_back((responder, request));
            }
            Some(Incoming::Response(id, result)) => {
                self.questions.answer(cx, &mut self.sessions, &id, &result);
            }
            Some(Incoming::Nothing) => {}
            // What was asked before stdin closed is still answered, but no server is waited for.
            None if !self.input.is_spent() || self.waiting.values().any(Waiting::is_owed) => {
                return false;
            }
            None => match self.state {
                State::Serving => self.end(cx, Ending::Succeeded),
                State::Ending(ending) if !cx.kernel.has_sessions() => {
                    self.state = State::Over(ending);
                }
                _ => return false,
            },
        }
        true
    }

    fn stop(&mut self, cx: &mut Cx, stop: Stop) -> AfterStop {
        self.end(cx, stop.server_ending());
        AfterStop::Exit
    }

    fn ending(&self) -> Option<Ending> {
        match self.state {
            State::Over(ending) => Some(ending),
            _ => None,
        }
    }

    fn is_normal_disconnect(&self, failure: &Failure) -> bool {
        failure.kind == FailureKind::Closed
    }
}

/// The protocol takes only absolute paths.
fn absolute(path: &str) -> Result<String, Error> {
    match path.starts_with('/') {
        true => Ok(path.into()),
        false => Err(Error::invalid(format!("the path {path} is not absolute"))),
    }
}
