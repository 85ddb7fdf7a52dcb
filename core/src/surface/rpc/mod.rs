//! `bingo serve --stdio`: JSON-RPC 2.0, one message a line. Requests are served in order, while
//! events flow.

mod methods;
mod protocol;
#[cfg(test)]
mod schema;

use super::common::jsonrpc::{RpcError, parse_request};
use super::common::stdin::StdinLines;
use super::exit::Ending;
use super::{AfterStop, Cx, Stop, Surface};
use crate::config::Options;
use crate::frame::{CloseReason, Code, Error, Event, Frame, InterruptReason};
use crate::io::{Failure, FailureKind, Id};
use crate::kernel::{Output, Reply, Request, Ticket};
use crate::lookup::{Lookup, Suspend};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::settings::{Layers, Profile, Workspace};
use crate::util::lines::Line;
use methods::{EMPTY, MethodResult, Methods, Served};
use protocol::{Call, GatewayEvent};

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
    Checking(Lookup),
    Serving,
    Ending(Ending),
    Over(Ending),
}

#[derive(Default)]
struct Serving {
    is_batch: bool,
    requests: VecDeque<Value>,
    responses: Vec<Response>,
    waiting: Option<Waiting>,
    /// Events that must not come before the response.
    held: Vec<Notification>,
}

struct Waiting {
    ticket: Ticket,
    /// `None` for a notification, which gets no response.
    id: Option<Value>,
    closes: Option<String>,
}

#[derive(Serialize)]
struct Response {
    jsonrpc: &'static str,
    id: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<MethodResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<RpcError>,
}

#[derive(Serialize)]
#[serde(tag = "method", content = "params")]
enum Notification {
    #[serde(rename = "event")]
    Event(Frame),
    #[serde(rename = "gateway/event")]
    Gateway(GatewayEvent),
}

fn send(cx: &mut Cx, notification: &Notification) {
    #[derive(Serialize)]
    struct Message<'a> {
        jsonrpc: &'static str,
        #[serde(flatten)]
        notification: &'a Notification,
    }
    cx.console.json(&Message {
        jsonrpc: "2.0",
        notification,
    });
}

impl Serving {
    fn new(line: Line) -> Serving {
        let mut serving = Serving::default();
        let parsed = match line {
            Line::Whole(bytes) => serde_json::from_slice(&bytes)
                .map_err(|error| RpcError::new(RpcError::PARSE_ERROR, error)),
            Line::TooLong(_) => Err(RpcError::new(
                RpcError::INVALID_REQUEST,
                "the line is over the limit of 32 MiB",
            )),
        };
        match parsed {
            Ok(Value::Array(batch)) if !batch.is_empty() => {
                (serving.is_batch, serving.requests) = (true, batch.into())
            }
            Ok(single) => serving.requests.push_back(single),
            Err(error) => serving.respond(Some(Value::Null), Err(error)),
        }
        serving
    }

    fn respond(&mut self, id: Option<Value>, outcome: Result<MethodResult, RpcError>) {
        let (result, error) =
            outcome.map_or_else(|error| (None, Some(error)), |result| (Some(result), None));
        self.responses.extend(id.map(|id| Response {
            jsonrpc: "2.0",
            id,
            result,
            error,
        }));
    }

    fn closes(&self) -> Option<&String> {
        self.waiting.as_ref()?.closes.as_ref()
    }

    fn waits_for(&self, ticket: Ticket) -> bool {
        self.waiting
            .as_ref()
            .is_some_and(|waiting| waiting.ticket == ticket)
    }

    fn is_done(&self) -> bool {
        self.requests.is_empty() && self.waiting.is_none()
    }
}

impl Server {
    pub(super) fn new(options: Options) -> Server {
        let mut methods = Methods::default();
        methods.options = options;
        Server {
            methods,
            input: StdinLines::default(),
            state: State::Checking(Lookup::default()),
            line: None,
            closing: Vec::new(),
            floors: BTreeMap::new(),
        }
    }

    fn serve(&mut self, cx: &mut Cx, line: &mut Serving, request: Value) {
        let (id, call) = parse_request(request);
        let served = call.and_then(|(method, params)| {
            self.methods.check_initialized(&method)?;
            let is_named = params.is_object();
            let call = Call::parse(&method, params).ok_or_else(|| {
                RpcError::new(
                    RpcError::METHOD_NOT_FOUND,
                    format!("there is no method {method}"),
                )
            })?;
            match (call, &self.state) {
                _ if !is_named => Err(RpcError::new(
                    RpcError::INVALID_PARAMS,
                    "parameters go by name",
                )),
                (Err(error), _) => Err(RpcError::new(RpcError::INVALID_PARAMS, error)),
                (Ok(call), State::Serving) => Ok(self.methods.serve(cx, call)?),
                (Ok(_), _) => {
                    Err(Error::new(Code::SessionClosed, "the server is shutting down").into())
                }
            }
        });
        match served {
            Ok(Served::Later { request, closes }) => {
                line.waiting = Some(Waiting {
                    ticket: cx.kernel.request(cx.scheduler, request),
                    id,
                    closes,
                })
            }
            Ok(Served::Now(result)) => line.respond(id, Ok(result)),
            Ok(Served::Shutdown) => {
                line.respond(id, Ok(EMPTY));
                self.end(cx, Ending::Succeeded);
            }
            Err(error) => line.respond(id, Err(error)),
        }
    }

    /// Keeps a line that is not done. One that is gets its response, and then the events that
    /// waited for that.
    fn put_back(&mut self, cx: &mut Cx, line: Serving) {
        match line.responses.as_slice() {
            _ if !line.is_batch && line.closes().is_some() => return self.closing.push(line),
            _ if !line.is_done() => return self.line = Some(line),
            [] => {}
            [single] if !line.is_batch => cx.console.json(single),
            batch => cx.console.json(&batch),
        }
        line.held
            .iter()
            .for_each(|notification| send(cx, notification));
    }

    fn notify(&mut self, cx: &mut Cx, notification: Notification) {
        let session = if let Notification::Event(frame) = &notification {
            Some(&frame.session)
        } else {
            None
        };
        let holds =
            |line: &&mut Serving| line.is_batch || session.is_some() && line.closes() == session;
        match self.closing.iter_mut().chain(&mut self.line).find(holds) {
            _ if session.is_none() && !self.methods.is_subscribed => {}
            Some(line) => line.held.push(notification),
            None => send(cx, &notification),
        }
    }

    /// Whether the next request could see a session that is half closed.
    fn must_wait(&self, line: &Serving) -> bool {
        let params = line
            .requests
            .front()
            .map_or(&Value::Null, |request| &request["params"]);
        let is_about_another = |closed: &String| {
            params["session"]
                .as_str()
                .map_or(params["selector"]["kind"] == "create", |session| {
                    session != closed
                })
        };
        line.waiting.is_some()
            || !self
                .closing
                .iter()
                .filter_map(Serving::closes)
                .all(is_about_another)
    }

    fn handle_reply(&mut self, cx: &mut Cx, ticket: Ticket, reply: Result<Reply, Error>) {
        let closing = self
            .closing
            .extract_if(.., |line| line.waits_for(ticket))
            .next();
        let Some(mut line) = closing.or_else(|| self.line.take_if(|line| line.waits_for(ticket)))
        else {
            return;
        };
        let mut removed = Vec::new();
        match &reply {
            Ok(Reply::Opened(snapshot)) => drop(
                self.floors
                    .insert(snapshot.summary.id.clone(), snapshot.seq),
            ),
            Ok(Reply::Removed(sessions)) => removed.clone_from(sessions),
            _ => {}
        }
        let id = line.waiting.take().and_then(|waiting| waiting.id);
        line.respond(id, reply.map(MethodResult::from).map_err(RpcError::from));
        self.put_back(cx, line);
        if matches!(self.state, State::Ending(_)) {
            close_all(cx);
        }
        removed.into_iter().for_each(|session| {
            self.notify(
                cx,
                Notification::Gateway(GatewayEvent::SessionRemoved { session }),
            )
        });
    }

    fn end(&mut self, cx: &mut Cx, ending: Ending) {
        if !matches!(self.state, State::Ending(_)) {
            self.state = State::Ending(ending);
            self.input.close(cx);
            close_all(cx);
        }
    }

    fn check(&mut self, cx: &mut Cx) -> bool {
        let (State::Checking(lookup), options) = (&mut self.state, &self.methods.options) else {
            return false;
        };
        let environment = cx.kernel.environment();
        let checked = lookup.run(cx.scheduler, |results| {
            match Profile::build(results, environment, options, None) {
                // A session may name a provider of its own.
                Ok(_)
                | Err(Suspend::Fail(Error {
                    code: Code::AuthRequired,
                    ..
                })) => Ok(Layers::gather(
                    results,
                    environment,
                    options,
                    &Workspace::find(results, environment, options.cwd.as_deref())?,
                )?
                .providers()),
                Err(suspend) => Err(suspend),
            }
        });
        match checked {
            None => return false,
            Some(Ok(providers)) => {
                (self.methods.providers, self.state) = (providers, State::Serving)
            }
            Some(Err(error)) => {
                cx.console.error(&error);
                self.state = State::Over(Ending::Failed);
            }
        }
        true
    }
}

fn close_all(cx: &mut Cx) {
    for session in cx.kernel.sessions() {
        cx.kernel.request(
            cx.scheduler,
            Request::Close {
                session,
                reason: CloseReason::Shutdown,
                interrupt: InterruptReason::Shutdown,
            },
        );
    }
}

impl Surface for Server {
    fn start(&mut self, _cx: &mut Cx) {}

    fn wake(&mut self, cx: &mut Cx, id: Id, wake: Wake) {
        if let State::Checking(lookup) = &mut self.state {
            lookup.record(id, wake);
        } else if let Some(failure) = self.input.wake(id, wake) {
            cx.console.notice(
                "STDIN",
                &format!("cannot read stdin, so the server ends: {failure}"),
            );
        }
    }

    fn handle_output(&mut self, cx: &mut Cx, output: Output) {
        match output {
            Output::Frame(frame)
                if self
                    .floors
                    .get(&frame.session)
                    .is_some_and(|floor| frame.seq <= *floor) => {}
            Output::Frame(frame) => {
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
            Output::Replayed(frame) => self.notify(cx, Notification::Event(frame)),
            Output::Created(summary) => self.notify(
                cx,
                Notification::Gateway(GatewayEvent::SessionCreated { summary }),
            ),
            Output::Reply(ticket, reply) => self.handle_reply(cx, ticket, reply),
        }
    }

    fn step(&mut self, cx: &mut Cx) -> bool {
        if matches!(self.state, State::Checking(_)) {
            return self.check(cx);
        }
        match (
            self.line
                .take()
                .or_else(|| self.input.next(cx).map(Serving::new)),
            &self.state,
        ) {
            (Some(line), _) if self.must_wait(&line) => {
                self.line = Some(line);
                return false;
            }
            (None, _) if !self.closing.is_empty() => return false,
            (Some(mut line), _) => {
                line.requests
                    .pop_front()
                    .into_iter()
                    .for_each(|request| self.serve(cx, &mut line, request));
                self.put_back(cx, line);
            }
            (None, State::Serving) if self.input.is_spent() => self.end(cx, Ending::Succeeded),
            (None, State::Ending(ending)) if self.input.is_spent() && !cx.kernel.has_sessions() => {
                self.state = State::Over(*ending)
            }
            (None, _) => return false,
        }
        true
    }

    fn stop(&mut self, cx: &mut Cx, stop: Stop) -> AfterStop {
        self.end(
            cx,
            if matches!(stop, Stop::Signal(_)) {
                Ending::Interrupted
            } else {
                Ending::Succeeded
            },
        );
        AfterStop::Exit
    }

    fn ending(&self) -> Option<Ending> {
        if let State::Over(ending) = self.state {
            Some(ending)
        } else {
            None
        }
    }

    fn is_normal_disconnect(&self, failure: &Failure) -> bool {
        failure.kind == FailureKind::Closed
    }
}
