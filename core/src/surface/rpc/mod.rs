//! `bingo serve --stdio`: many sessions for one JSON-RPC client.
//!
//! [`protocol`] declares the methods, [`methods`] says what each does, and [`jsonrpc`] frames
//! them. This file keeps the order that a client relies on:
//!
//! - Requests are served one at a time while events flow, except that other sessions do not wait
//!   for one to close.
//! - A response is written before any event that its request causes.

mod methods;
mod protocol;
#[cfg(test)]
mod schema;

use super::common::jsonrpc::{self, Exchange, RpcError};
use super::common::stdin::StdinLines;
use super::exit::Ending;
use super::{AfterStop, Cx, Stop, Surface};
use crate::config::{Environment, Options};
use crate::frame::{CloseReason, Code, Error, Event, Frame};
use crate::io::{Failure, FailureKind, Id};
use crate::kernel::{Output, Replayed, Reply, Ticket};
use crate::lookup::{Lookup, Results, Suspend};
use crate::model::provider::Named;
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::settings::{Layers, Profile, Workspace};
use crate::util::lines::Line;
use methods::{EMPTY, MethodResult, Methods, Served};
use protocol::{Call, GatewayEvent};

/// The surface of `bingo serve --stdio`.
pub(super) struct Server {
    methods: Methods,
    input: StdinLines,
    state: State,
    /// The line that is being served.
    line: Option<Serving>,
    /// Lines that close a session. That may wait for a stubborn child, so other sessions do not
    /// wait for it.
    closing: Vec<Serving>,
    /// The `seq` of each session's snapshot. The frames up to it are not sent.
    floors: BTreeMap<String, u64>,
}

enum State {
    /// Checking the flags, so that a mistake in them does not wait for the first session.
    Checking(Box<Lookup>),
    Serving,
    /// The sessions are closing. Requests that have been read already are refused.
    Ending(Ending),
    Over(Ending),
}

/// A line whose response has not been written.
struct Serving {
    exchange: Exchange<MethodResult>,
    waiting: Option<Waiting>,
    /// Events that must not come before the response.
    held: Vec<Notification>,
}

/// A request that the kernel is working on.
struct Waiting {
    ticket: Ticket,
    /// `None` for a notification, which gets no response.
    id: Option<Value>,
    /// The session that it closes or deletes.
    closes: Option<String>,
}

/// What the server says unasked.
#[derive(Serialize)]
#[serde(tag = "method", content = "params")]
enum Notification {
    #[serde(rename = "event")]
    Event(Frame),
    #[serde(rename = "event")]
    Replayed(Replayed),
    #[serde(rename = "gateway/event")]
    Gateway(GatewayEvent),
}

impl Serving {
    fn new(line: Line) -> Serving {
        Serving {
            exchange: Exchange::new(line),
            waiting: None,
            held: Vec::new(),
        }
    }

    /// The session whose closing it waits for.
    fn closes(&self) -> Option<&str> {
        self.waiting.as_ref()?.closes.as_deref()
    }

    fn waits_for(&self, ticket: Ticket) -> bool {
        matches!(&self.waiting, Some(waiting) if waiting.ticket == ticket)
    }

    /// Whether a notification could be the effect of a request that has had no response. A batch
    /// responds only at its end, and a session sends its last frames before it has closed.
    fn must_hold(&self, notification: &Notification) -> bool {
        match notification {
            _ if self.exchange.is_batch() => true,
            Notification::Event(frame) => self.closes() == Some(&frame.session),
            Notification::Replayed(frame) => self.closes() == Some(&frame.session),
            Notification::Gateway(_) => false,
        }
    }
}

impl Server {
    pub(super) fn new(options: Options) -> Server {
        Server {
            methods: Methods::new(options),
            input: StdinLines::default(),
            state: State::Checking(Box::default()),
            line: None,
            closing: Vec::new(),
            floors: BTreeMap::new(),
        }
    }

    /// Serves a line's next request, unless that must wait. Says whether it did.
    fn advance(&mut self, cx: &mut Cx, mut line: Serving) -> bool {
        if self.must_wait(&line) {
            self.line = Some(line);
            return false;
        }
        if let Some(request) = line.exchange.take_request() {
            self.serve(cx, &mut line, request);
        }
        self.put_back(cx, line);
        true
    }

    /// Whether the line waits for the kernel, or its next request could see a session that is half
    /// closed.
    fn must_wait(&self, line: &Serving) -> bool {
        let params = line.exchange.peek_params();
        let mut half_closed = self.closing.iter().filter_map(Serving::closes);
        line.waiting.is_some() || half_closed.any(|session| may_concern(params, session))
    }

    fn serve(&mut self, cx: &mut Cx, line: &mut Serving, request: jsonrpc::Request) {
        let jsonrpc::Request { id, method, params } = request;
        match self.call(cx, &method, params) {
            Ok(Served::Now(result)) => line.exchange.respond(id, Ok(result)),
            Ok(Served::Later { request, closes }) => {
                let ticket = cx.kernel.request(cx.scheduler, request);
                line.waiting = Some(Waiting { ticket, id, closes });
            }
            Ok(Served::Shutdown) => {
                line.exchange.respond(id, Ok(EMPTY));
                self.end(cx, Ending::Succeeded);
            }
            Err(error) => line.exchange.respond(id, Err(error)),
        }
    }

    /// Checks a request, and gives it to its method.
    fn call(&mut self, cx: &mut Cx, method: &str, params: Value) -> Result<Served, RpcError> {
        self.methods.check_initialized(method)?;
        let call = Call::parse(method, params)?;
        if !matches!(self.state, State::Serving) {
            return Err(Error::new(Code::SessionClosed, "the server is shutting down").into());
        }
        Ok(self.methods.serve(cx, call)?)
    }

    /// Keeps a line that is not done. One that is gets its response, and then the events that
    /// waited for that.
    fn put_back(&mut self, cx: &mut Cx, line: Serving) {
        if !line.exchange.is_batch() && line.closes().is_some() {
            self.closing.push(line);
        } else if line.exchange.has_requests() || line.waiting.is_some() {
            self.line = Some(line);
        } else {
            line.exchange.finish(cx.console);
            for notification in &line.held {
                jsonrpc::notify(cx.console, notification);
            }
        }
    }

    /// Sends a notification, or leaves it with the line whose response must come first.
    fn notify(&mut self, cx: &mut Cx, notification: Notification) {
        let mut lines = self.closing.iter_mut().chain(&mut self.line);
        match lines.find(|line| line.must_hold(&notification)) {
            Some(line) => line.held.push(notification),
            None => jsonrpc::notify(cx.console, &notification),
        }
    }

    fn notify_subscriber(&mut self, cx: &mut Cx, event: GatewayEvent) {
        if self.methods.is_subscribed {
            self.notify(cx, Notification::Gateway(event));
        }
    }

    /// Sends a live frame, unless the client has it in a snapshot. stderr gets its diagnostics too.
    fn handle_frame(&mut self, cx: &mut Cx, frame: Frame) {
        if let Some(floor) = self.floors.get(&frame.session)
            && frame.seq <= *floor
        {
            return;
        }
        match &frame.event {
            Event::Notice { code, text, .. } => cx.console.notice(code, text),
            Event::SessionClosed { reason } => {
                self.floors.remove(&frame.session);
                if let CloseReason::Error { message } = reason {
                    cx.console.error(&Error::new(Code::Storage, message));
                }
            }
            _ => {}
        }
        self.notify(cx, Notification::Event(frame));
    }

    fn handle_reply(&mut self, cx: &mut Cx, ticket: Ticket, reply: Result<Reply, Error>) {
        // Nobody waits for the replies to `close_all`.
        let Some(mut line) = self.take_line(ticket) else {
            return;
        };
        if let Ok(Reply::Opened(snapshot)) = &reply {
            self.floors
                .insert(snapshot.summary.id.clone(), snapshot.seq);
        }
        let removed = match &reply {
            Ok(Reply::Removed(sessions)) => sessions.clone(),
            _ => Vec::new(),
        };
        let id = line.waiting.take().and_then(|waiting| waiting.id);
        let outcome = reply.map(MethodResult::from).map_err(RpcError::from);
        line.exchange.respond(id, outcome);
        self.put_back(cx, line);
        // A session may have opened since the others were closed.
        if matches!(self.state, State::Ending(_)) {
            cx.kernel.close_all(cx.scheduler);
        }
        for session in removed {
            self.notify_subscriber(cx, GatewayEvent::SessionRemoved { session });
        }
    }

    /// Takes out the line that waits for a ticket.
    fn take_line(&mut self, ticket: Ticket) -> Option<Serving> {
        match self.closing.iter().position(|line| line.waits_for(ticket)) {
            Some(at) => Some(self.closing.remove(at)),
            None => self.line.take_if(|line| line.waits_for(ticket)),
        }
    }

    /// Starts to shut down. The first reason to do so gives the ending.
    fn end(&mut self, cx: &mut Cx, ending: Ending) {
        if !matches!(self.state, State::Ending(_)) {
            self.state = State::Ending(ending);
            self.input.close(cx);
            cx.kernel.close_all(cx.scheduler);
        }
    }
}

impl Surface for Server {
    fn start(&mut self, _cx: &mut Cx) {}

    fn wake(&mut self, cx: &mut Cx, id: Id, wake: Wake) {
        if let State::Checking(lookup) = &mut self.state {
            lookup.record(id, wake);
        } else if let Some(failure) = self.input.wake(id, wake) {
            let text = format!("cannot read stdin, so the server ends: {failure}");
            cx.console.notice("STDIN", &text);
        }
    }

    fn handle_output(&mut self, cx: &mut Cx, output: Output) {
        match output {
            Output::Frame(frame) => self.handle_frame(cx, frame),
            Output::Replayed(frame) => self.notify(cx, Notification::Replayed(frame)),
            Output::Created(summary) => {
                self.notify_subscriber(cx, GatewayEvent::SessionCreated { summary });
            }
            Output::Reply(ticket, reply) => self.handle_reply(cx, ticket, reply),
        }
    }

    fn step(&mut self, cx: &mut Cx) -> bool {
        if let State::Checking(lookup) = &mut self.state {
            let checked = lookup.run(cx.scheduler, |results| {
                check_options(results, cx.kernel.environment(), &self.methods.options)
            });
            match checked {
                Some(Ok(providers)) => {
                    self.methods.providers = providers;
                    self.state = State::Serving;
                }
                Some(Err(error)) => {
                    cx.console.error(&error);
                    self.state = State::Over(Ending::Failed);
                }
                None => return false,
            }
            return true;
        }
        if let Some(line) = self.line.take() {
            return self.advance(cx, line);
        }
        if let Some(line) = self.input.next(cx) {
            return self.advance(cx, Serving::new(line));
        }
        if !self.closing.is_empty() || !self.input.is_spent() {
            return false;
        }
        match self.state {
            State::Serving => self.end(cx, Ending::Succeeded),
            State::Ending(ending) if !cx.kernel.has_sessions() => self.state = State::Over(ending),
            _ => return false,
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

/// Fails if no session could open with the server's flags. Gives the providers that the settings
/// name, for the catalog.
fn check_options(
    results: &Results,
    environment: &Environment,
    options: &Options,
) -> Result<BTreeMap<String, Named>, Suspend> {
    match Profile::build(results, environment, options, None) {
        Ok(_) => {}
        // A session may name a provider of its own.
        Err(Suspend::Fail(error)) if error.code == Code::AuthRequired => {}
        Err(suspend) => return Err(suspend),
    }
    let workspace = Workspace::find(results, environment, options.cwd.as_deref())?;
    Ok(Layers::gather(results, environment, options, &workspace)?.providers())
}

/// Whether a request could be about a session: it names that one, or names none and is not for a
/// new one.
fn may_concern(params: &Value, session: &str) -> bool {
    match params["session"].as_str() {
        Some(named) => named == session,
        None => params["selector"]["kind"] != "create",
    }
}
