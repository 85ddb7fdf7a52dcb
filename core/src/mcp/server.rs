//! One MCP server: its state, and the JSON-RPC connection that its start-up and its calls share.
//!
//! Each message that bingo waits on has a *tag*, which for a request is also its JSON-RPC id. The
//! answer goes by that tag to a [`call`](super::call) or to the [`handshake`](super::handshake).
//! What the server sends of its own accord is dealt with in [`Server::handle_message`].

use core::mem;

use super::ServerConfig;
use super::call::Call;
use super::catalog::Tool;
use super::handshake::{MODERN, Step, client_info};
use super::requests::Owed;
use super::transport::{Incoming, RequestError, Transport};
use crate::io::{Id, Text};
use crate::prelude::*;
use crate::process::ChildEnv;
use crate::scheduler::{Scheduler, Wake};
use crate::util::text::head;

/// How much of a server's error message is kept.
const ERROR_BYTES: usize = 2000;

/// An entry of `mcpServers`, and the connection to it if there is one.
pub(super) struct Server {
    /// Its key in the settings.
    pub name: String,
    pub config: ServerConfig,
    pub state: State,
    /// As it last listed them. They outlast a failure, so that a call to one can be told why.
    pub tools: Vec<Tool>,
    /// For the user, until [`Servers`](super::Servers) collects them.
    pub warnings: Vec<String>,
    /// Whether its name differs from every other server's even as a model API must spell it.
    pub is_distinct: bool,
    pub transport: Transport,
    /// Whether requests are sent in the [`MODERN`] revision.
    pub is_modern: bool,
    /// The `serverInfo` that it gave, or null.
    pub info: Value,
    /// Those that have no result yet, oldest first.
    pub calls: Vec<Call>,
    pub owed: Owed,
    /// Set once a child has been ready, and so is worth starting again if it exits.
    pub is_restartable: bool,
    /// It goes on counting over a reconnection, so that no tag is used twice.
    last_tag: u64,
}

/// Where a server is in its life.
pub(super) enum State {
    /// In the handshake. Calls wait for its end.
    Starting {
        /// Limits the whole handshake.
        timer: Id,
        /// The tag of the message that `step` sent.
        tag: u64,
        step: Step,
    },
    /// It has listed its tools, and takes calls.
    Ready,
    /// It is down for this reason, until it is [restarted](Server::restart), a host reconnects it
    /// or its settings change.
    Failed(String),
    /// It was never started, or was stopped on purpose. It offers no tools.
    Disabled,
}

impl State {
    /// The word that hosts know it by.
    pub(super) fn name(&self) -> &'static str {
        match self {
            State::Starting { .. } => "pending",
            State::Ready => "connected",
            State::Failed(_) => "failed",
            State::Disabled => "disabled",
        }
    }
}

/// The `result` of a request, or why it has none.
pub(super) type Answer = Result<Value, RequestError>;

impl Server {
    /// A server that is not connected yet.
    pub(super) fn new(name: &str, config: &ServerConfig, is_distinct: bool) -> Server {
        Server {
            name: name.into(),
            config: config.clone(),
            state: State::Disabled,
            tools: Vec::new(),
            warnings: Vec::new(),
            is_distinct,
            transport: Transport::Closed,
            is_modern: false,
            info: Value::Null,
            calls: Vec::new(),
            owed: Owed::default(),
            is_restartable: false,
            last_tag: 0,
        }
    }

    pub(super) fn connect(&mut self, scheduler: &mut Scheduler, env: &ChildEnv) {
        match Transport::open(scheduler, env, &self.name, &self.config) {
            Ok(transport) => {
                self.transport = transport;
                self.start_handshake(scheduler, Step::first(&self.transport));
            }
            Err(why) => self.fail(scheduler, why),
        }
    }

    /// Starts a child again that has exited. Only a call or a new turn asks for this, and never the
    /// exit itself, so a server that cannot stay up is not started in a loop.
    pub(super) fn restart(&mut self, scheduler: &mut Scheduler, env: &ChildEnv) {
        if self.is_restartable && matches!(self.state, State::Failed(_)) {
            self.connect(scheduler, env);
        }
    }

    /// Disconnects on purpose, and takes its tools off offer.
    pub(super) fn disable(&mut self, scheduler: &mut Scheduler) {
        self.disconnect(scheduler, State::Disabled);
        self.tools.clear();
        self.is_restartable = false;
    }

    /// Disconnects because of a fault, and warns the user.
    pub(super) fn fail(&mut self, scheduler: &mut Scheduler, why: String) {
        self.disconnect(scheduler, State::Failed(why));
        if let Some(warning) = self.failure() {
            self.warnings.push(warning);
        }
    }

    fn disconnect(&mut self, scheduler: &mut Scheduler, state: State) {
        if let State::Starting { timer, .. } = mem::replace(&mut self.state, state) {
            scheduler.cancel(timer);
        }
        self.owed.close(scheduler);
        self.transport.close(scheduler);
        self.advance_calls(scheduler);
    }

    /// Why it is down, as a message that names it.
    pub(super) fn failure(&self) -> Option<String> {
        match &self.state {
            State::Failed(why) => Some(format!("the MCP server {} failed: {why}", self.name)),
            _ => None,
        }
    }

    /// Finds a tool by the name that the model knows.
    pub(super) fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.spec.name == name)
    }

    /// Its entry in the answer to `mcp_status`.
    pub(super) fn report(&self) -> Value {
        let tools: Value = self
            .tools
            .iter()
            .map(|tool| json!({"name": tool.own_name}))
            .collect();
        let mut report = json!({"name": self.name, "status": self.state.name(), "tools": tools});
        if let Some(why) = self.failure() {
            report["error"] = why.into();
        }
        if self.info.is_object() {
            report["serverInfo"] =
                json!({"name": self.info["name"], "version": self.info["version"]});
        }
        report
    }

    /// Whether this is the modern revision over HTTP, which puts parts of a call in its headers
    /// and cancels it by closing its response.
    pub(super) fn is_modern_http(&self) -> bool {
        self.is_modern && matches!(self.transport, Transport::Http(_))
    }

    /// Sends a request, or a notification whose delivery matters, and gives its tag. `headers` are
    /// for the modern revision only.
    pub(super) fn request(
        &mut self,
        scheduler: &mut Scheduler,
        method: &str,
        mut params: Value,
        mut headers: Vec<(String, Text)>,
    ) -> u64 {
        self.last_tag += 1;
        let tag = self.last_tag;
        if self.is_modern {
            // With no handshake, each request says what `initialize` would have.
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": MODERN,
                "io.modelcontextprotocol/clientCapabilities": {},
                "io.modelcontextprotocol/clientInfo": client_info(),
            });
            headers.push(("mcp-method".into(), method.into()));
        } else {
            headers.clear();
        }
        let mut message = json!({"jsonrpc": "2.0", "method": method, "params": params});
        if !method.starts_with("notifications/") {
            message["id"] = tag.into();
        }
        self.transport.send(scheduler, Some(tag), &message, headers);
        tag
    }

    /// Sends a notification, and does not wait to learn whether it arrived.
    pub(super) fn send_untagged(&mut self, scheduler: &mut Scheduler, message: &Value) {
        self.transport.send(scheduler, None, message, Vec::new());
    }

    /// Whether an id is one of its timers or answers, or belongs to its transport.
    pub(super) fn waits_for(&self, id: Id) -> bool {
        self.is_handshake_timer(id)
            || self.calls.iter().any(|call| call.timer == id)
            || self.owed.sending == Some(id)
            || self.transport.waits_for(id)
    }

    fn is_handshake_timer(&self, id: Id) -> bool {
        matches!(self.state, State::Starting { timer, .. } if timer == id)
    }

    pub(super) fn wake(&mut self, scheduler: &mut Scheduler, id: Id, wake: Wake) {
        if self.is_handshake_timer(id) {
            self.handshake_timed_out(scheduler);
        } else if let Some(call) = self.calls.iter().find(|call| call.timer == id) {
            self.call_timed_out(scheduler, call.internal_op);
        } else if self.owed.sending == Some(id) {
            self.answer_delivered(scheduler, id, &wake);
        } else {
            for incoming in self.transport.wake(scheduler, id, wake) {
                self.handle_incoming(scheduler, incoming);
            }
        }
    }

    fn handle_incoming(&mut self, scheduler: &mut Scheduler, incoming: Incoming) {
        // Something earlier in the same wake may have made the server fail.
        if matches!(self.transport, Transport::Closed) {
            return;
        }
        match incoming {
            Incoming::Message(Value::Array(batch)) => {
                for message in batch {
                    self.handle_message(scheduler, message);
                }
            }
            Incoming::Message(message) => self.handle_message(scheduler, message),
            Incoming::Unreadable { tag, why } => {
                for tag in tag.map_or_else(|| self.awaited_tags(), |tag| vec![tag]) {
                    self.transport.retire(scheduler, tag);
                    self.handle_answer(scheduler, tag, Err(RequestError::new(why.clone())));
                }
            }
            Incoming::Ended { tag, error } => self.handle_answer(scheduler, tag, Err(error)),
            Incoming::Disconnected(why) => self.fail(scheduler, why),
        }
    }

    /// The tags of the requests that have had no answer.
    fn awaited_tags(&self) -> Vec<u64> {
        let mut tags: Vec<u64> = self.calls.iter().filter_map(|call| call.tag).collect();
        if let State::Starting { tag, .. } = self.state {
            tags.push(tag);
        }
        tags
    }

    /// Deals with one JSON-RPC message.
    fn handle_message(&mut self, scheduler: &mut Scheduler, message: Value) {
        match message["method"].as_str() {
            None => self.handle_response(scheduler, message),
            // A notification may be ignored.
            Some(_) if message["id"].is_null() => {}
            Some(method) => self.handle_request(scheduler, method, &message["id"]),
        }
    }

    fn handle_response(&mut self, scheduler: &mut Scheduler, mut response: Value) {
        // A log in JSON may have an `id` too, and a careless server may leave out `jsonrpc`.
        let is_response = !response["jsonrpc"].is_null()
            || response["result"].is_object()
            || response["error"]["code"].is_number();
        let Some(tag) = response["id"].as_u64().filter(|_| is_response) else {
            return;
        };
        let answer = match response.get_mut("result") {
            Some(result) if result.is_object() => Ok(result.take()),
            _ => {
                let message = response["error"]["message"].as_str();
                let message = head(message.unwrap_or("it sent no result"), ERROR_BYTES);
                Err(RequestError::new(message.into()))
            }
        };
        self.transport.retire(scheduler, tag);
        self.handle_answer(scheduler, tag, answer);
    }

    /// Hands an answer to whoever waits for its tag. One that comes late, or twice, is dropped.
    fn handle_answer(&mut self, scheduler: &mut Scheduler, tag: u64, answer: Answer) {
        match self.calls.iter().position(|call| call.tag == Some(tag)) {
            Some(at) => self.call_answered(scheduler, at, answer),
            None => self.step_answered(scheduler, tag, answer),
        }
    }
}
