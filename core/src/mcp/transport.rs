//! The ways that messages reach an MCP server: a child's stdio, streamable [HTTP](super::http), the
//! older [`sse`](super::sse), and the host program.
//!
//! A transport moves JSON and knows no methods. It turns the wakes of its operations into
//! [`Incoming`] values, which are the same for all.

use core::mem;

use super::handshake::MODERN;
use super::http::HttpTransport;
use super::oauth::Challenge;
use super::remote::Remote;
use super::sse::SseTransport;
use super::{ServerConfig, reading};
use crate::io::{Failure, Id, Op, Returned, Stream, Text};
use crate::prelude::*;
use crate::process::ChildEnv;
use crate::scheduler::{InternalOp, Scheduler, Wake};
use crate::util::json::push_json_line;
use crate::util::lines::{Line, Lines};
use crate::util::path;
use crate::util::text::{Clipped, head, one_line, with_variables};

/// How long a server has to exit by itself, or to take a message that nobody waits on.
pub(super) const GRACE_MS: u64 = 500;
/// How much of a child's stderr is kept, to say why it exited.
const STDERR_BYTES: usize = 600;

/// How much of a server's error message is kept.
const ERROR_BYTES: usize = 2000;
/// JSON-RPC's error code for a revision that the server does not speak.
const UNSUPPORTED_VERSION: i64 = -32022;

/// The connection to one server.
pub(super) enum Transport {
    /// Not opened yet, or closed. What is sent is dropped.
    Closed,
    Stdio(StdioTransport),
    Http(Box<HttpTransport>),
    Sse(Box<SseTransport>),
    Host(HostTransport),
}

/// What a transport tells its server.
pub(super) enum Incoming {
    /// A JSON-RPC message, or an array of them.
    Message(Value),
    /// What may be an answer, and cannot be read. Without a tag, it may be the answer to anything.
    Unreadable { tag: Option<u64>, why: String },
    /// Nothing more will come for the message with this tag. If it has had no answer by now,
    /// `error` stands for one.
    Ended { tag: u64, error: RequestError },
    /// The message with this tag has been taken. Any answer comes apart from that.
    Delivered(u64),
    /// A stream could not be resumed with the present token, and will be tried again.
    TokenRefused,
    /// The standing stream has its head. With a gap, it was closed for a while, and may have missed
    /// news.
    Listening { has_gap: bool },
    /// The whole connection is lost, for this reason.
    Disconnected(String),
}

/// Why a request has no result.
#[derive(Clone)]
pub(super) struct RequestError {
    pub message: String,
    /// The status of an HTTP response that ended without an answer. Otherwise 0.
    pub status: u16,
    pub challenge: Challenge,
    /// Where the same request is to be sent instead.
    pub location: Option<String>,
    /// Whether the server refused the revision, and yet lists the modern one.
    pub offers_modern: bool,
}

/// The error of a request whose exchange ended without a fault, and without an answer.
pub(super) const NO_ANSWER: &str = "it sent no answer";

impl RequestError {
    /// An error with no HTTP status.
    pub(super) fn new(message: String) -> RequestError {
        RequestError {
            message,
            status: 0,
            challenge: Challenge::default(),
            location: None,
            offers_modern: false,
        }
    }

    /// From the `error` of a JSON-RPC response.
    pub(super) fn of(error: &Value) -> RequestError {
        let message = error["message"].as_str().unwrap_or("it sent no result");
        let mut supported = error["data"]["supported"].as_array().into_iter().flatten();
        RequestError {
            offers_modern: error["code"] == UNSUPPORTED_VERSION && supported.any(|it| it == MODERN),
            ..RequestError::new(head(message, ERROR_BYTES).into())
        }
    }
}

impl Transport {
    /// Opens the transport that a server's settings ask for, or says what is wrong with them.
    pub(super) fn open(
        scheduler: &mut Scheduler,
        env: &ChildEnv,
        name: &str,
        config: &ServerConfig,
    ) -> Result<Transport, String> {
        match (config.kind.as_deref(), &config.command, &config.url) {
            (Some("sdk"), ..) => Ok(Transport::Host(HostTransport {
                server: name.into(),
                pending: BTreeMap::new(),
            })),
            (None | Some("stdio"), Some(command), _) => {
                let stdio = StdioTransport::spawn(scheduler, env, command, config);
                Ok(Transport::Stdio(stdio))
            }
            (None | Some("http" | "streamable-http" | "streamableHttp"), _, Some(url)) => {
                let http = HttpTransport::new(Remote::new(url, config));
                Ok(Transport::Http(Box::new(http)))
            }
            (Some("sse"), _, Some(url)) => Ok(Transport::Sse(Box::new(SseTransport::new(
                Remote::new(url, config),
            )))),
            _ => Err("it needs a command (type stdio) or a url (type http or sse)".into()),
        }
    }

    /// Sends what follows to where a redirect leads, and says whether that may be done.
    pub(super) fn redirect(&mut self, location: &str) -> bool {
        let Some(url) = self.remote().and_then(|it| it.resolve(location)) else {
            return false;
        };
        match self {
            Transport::Http(http) => http.remote.url = url,
            Transport::Sse(sse) => *sse.endpoint.as_mut().unwrap_or(&mut sse.remote.url) = url,
            _ => {}
        }
        true
    }

    /// Whether the server has given a session, which it may forget.
    pub(super) fn has_session(&self) -> bool {
        matches!(self, Transport::Http(http) if http.session.is_some())
    }

    pub(super) fn remote(&mut self) -> Option<&mut Remote> {
        match self {
            Transport::Http(http) => Some(&mut http.remote),
            Transport::Sse(sse) => Some(&mut sse.remote),
            _ => None,
        }
    }

    pub(super) fn waits_for(&self, id: Id) -> bool {
        match self {
            Transport::Closed => false,
            Transport::Stdio(stdio) => stdio.child == id,
            Transport::Http(http) => http.waits_for(id),
            Transport::Sse(sse) => sse.waits_for(id),
            Transport::Host(host) => host.pending.contains_key(&id),
        }
    }

    /// Sends a message. What becomes of it arrives under `tag`; without one, nobody waits.
    /// Only HTTP has a use for `headers`.
    pub(super) fn send(
        &mut self,
        scheduler: &mut Scheduler,
        tag: Option<u64>,
        message: &Value,
        headers: Vec<(String, Text)>,
    ) {
        match self {
            Transport::Closed => {}
            Transport::Stdio(stdio) => {
                scheduler.start_detached(stdio.feed(message));
            }
            Transport::Http(http) => http.send(scheduler, tag, message, headers),
            Transport::Sse(sse) => sse.send(scheduler, tag, message),
            Transport::Host(host) => host.send(scheduler, tag, message),
        }
    }

    /// Sends a message that gets no answer, and leaves its operation for the caller to follow.
    pub(super) fn deliver(&self, scheduler: &mut Scheduler, message: &Value) -> Option<Id> {
        match self {
            Transport::Closed => None,
            Transport::Stdio(stdio) => Some(scheduler.start(stdio.feed(message))),
            Transport::Http(http) => Some(http.post(scheduler, message, Vec::new())),
            Transport::Sse(sse) => sse.post(scheduler, message),
            Transport::Host(host) => Some(host.request(scheduler, message)),
        }
    }

    /// Stops listening for a tag that has its answer. The response gets a moment to end by itself,
    /// so that its connection can be used again.
    pub(super) fn retire(&mut self, scheduler: &mut Scheduler, tag: u64) {
        for id in self.forget(tag) {
            scheduler.retire(id, GRACE_MS);
        }
    }

    /// Stops listening for a tag whose answer is no longer wanted, and cancels its operation.
    pub(super) fn abandon(&mut self, scheduler: &mut Scheduler, tag: u64) {
        for id in self.forget(tag) {
            scheduler.abandon(id);
        }
    }

    /// Gives up the operations that serve a tag. Over stdio a message has none of its own.
    fn forget(&mut self, tag: u64) -> Vec<Id> {
        match self {
            Transport::Closed | Transport::Stdio(_) => Vec::new(),
            Transport::Http(http) => http.forget(tag),
            Transport::Sse(sse) => sse.forget(tag),
            Transport::Host(host) => host.forget(tag),
        }
    }

    pub(super) fn close(&mut self, scheduler: &mut Scheduler) {
        match mem::replace(self, Transport::Closed) {
            Transport::Closed => {}
            Transport::Stdio(stdio) => stdio.close(scheduler),
            Transport::Http(http) => http.close(scheduler),
            Transport::Sse(sse) => sse.close(scheduler),
            Transport::Host(host) => host.close(scheduler),
        }
    }

    /// What a wake of one of its operations means, in order.
    pub(super) fn wake(&mut self, scheduler: &mut Scheduler, id: Id, wake: Wake) -> Vec<Incoming> {
        match self {
            Transport::Closed => Vec::new(),
            Transport::Stdio(stdio) => stdio.wake(wake),
            Transport::Http(http) => http.wake(scheduler, id, wake),
            Transport::Sse(sse) => sse.wake(scheduler, id, wake),
            Transport::Host(host) => host.wake(id, wake),
        }
    }
}

/// A child process, with one message a line on its stdin and its stdout.
pub(super) struct StdioTransport {
    child: Id,
    stdout: Lines,
    stderr: Clipped,
}

impl StdioTransport {
    fn spawn(
        scheduler: &mut Scheduler,
        env: &ChildEnv,
        command: &String,
        config: &ServerConfig,
    ) -> StdioTransport {
        let argv = [command].into_iter().chain(&config.args);
        let mut spawn = env.spawn(argv.map(|it| config.text(it)).collect());
        spawn.piped = true;
        for (name, folder) in &config.variables {
            spawn.defined.push(((*name).into(), folder.clone()));
            spawn.env.push(((*name).into(), folder.as_str().into()));
        }
        spawn.env.extend(config.texts(&config.env));
        if let Some(cwd) = &config.cwd {
            spawn.cwd = path::join(&spawn.cwd, &with_variables(cwd, &config.variables));
        }
        StdioTransport {
            child: scheduler.start(Op::Spawn(spawn)),
            stdout: Lines::default(),
            stderr: Clipped::new(STDERR_BYTES),
        }
    }

    fn feed(&self, message: &Value) -> Op {
        let mut bytes = Vec::new();
        push_json_line(&mut bytes, message);
        Op::Feed {
            child: self.child,
            bytes,
            last: false,
        }
    }

    /// Closing its stdin asks the child to exit. It is stopped only if it does not.
    fn close(self, scheduler: &mut Scheduler) {
        scheduler.start_detached(Op::Feed {
            child: self.child,
            bytes: Vec::new(),
            last: true,
        });
        scheduler.retire(self.child, GRACE_MS);
    }

    fn wake(&mut self, wake: Wake) -> Vec<Incoming> {
        match wake {
            Wake::Output(Stream::Out, bytes) => {
                self.stdout.push(&bytes);
                let lines = core::iter::from_fn(|| self.stdout.pop());
                lines.flat_map(read_line).collect()
            }
            Wake::Output(Stream::Err, bytes) => {
                self.stderr.push(&bytes);
                Vec::new()
            }
            Wake::Exited(status) => {
                let stderr = one_line(&self.stderr.text());
                let why = format!("it exited with code {status}. {stderr}");
                vec![Incoming::Disconnected(why.trim_end().into())]
            }
            Wake::Done(outcome) => vec![Incoming::Disconnected(Failure::of(outcome).message)],
            Wake::Head { .. } | Wake::Alarm => Vec::new(),
        }
    }
}

fn read_line(line: Line) -> Vec<Incoming> {
    match line {
        Line::Whole(line) => reading::read(&line),
        Line::TooLong(_) => vec![Incoming::Disconnected(
            "it sent a line of over 32 MiB".into(),
        )],
    }
}

/// A server inside the host program (`type: sdk`). Each message is one control request, and the
/// host's reply holds the answer.
pub(super) struct HostTransport {
    /// The name by which the host finds the server.
    server: String,
    /// The tag of each control request that the host has not replied to.
    pending: BTreeMap<Id, u64>,
}

impl HostTransport {
    fn request(&self, scheduler: &mut Scheduler, message: &Value) -> Id {
        let request =
            json!({"subtype": "mcp_message", "server_name": self.server, "message": message});
        scheduler.send(InternalOp::Host(request))
    }

    fn send(&mut self, scheduler: &mut Scheduler, tag: Option<u64>, message: &Value) {
        let id = self.request(scheduler, message);
        if let Some(tag) = tag {
            self.pending.insert(id, tag);
        } else {
            scheduler.retire(id, GRACE_MS);
        }
    }

    fn forget(&mut self, tag: u64) -> Vec<Id> {
        let forgotten = self.pending.extract_if(.., |_, pending| *pending == tag);
        forgotten.map(|(id, _)| id).collect()
    }

    fn close(self, scheduler: &mut Scheduler) {
        for id in self.pending.into_keys() {
            scheduler.abandon(id);
        }
    }

    fn wake(&mut self, id: Id, wake: Wake) -> Vec<Incoming> {
        let mut incoming = Vec::new();
        if let Wake::Done(outcome) = wake
            && let Some(tag) = self.pending.remove(&id)
        {
            let why = match outcome {
                Ok(Returned::Document { mut value, .. }) => {
                    if let Some(answer) = value.get_mut("mcp_response") {
                        incoming.push(Incoming::Message(answer.take()));
                    }
                    NO_ANSWER.into()
                }
                outcome => Failure::of(outcome).message,
            };
            let error = RequestError::new(why);
            incoming.push(Incoming::Ended { tag, error });
        }
        incoming
    }
}
