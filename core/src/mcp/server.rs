//! One MCP server: its state, and the JSON-RPC connection that its start-up and its calls share.
//!
//! What bingo asks goes through the [`outbox`](super::outbox), and the answer from there to a
//! [`call`](super::call), the [`handshake`](super::handshake) or a [refresh](super::refresh). What
//! the server sends of its own accord is dealt with in [`Server::handle_message`].

use core::mem;

use super::ServerConfig;
use super::call::Call;
use super::forms::Forms;
use super::handshake::Step;
use super::http::STANDING;
use super::oauth::{self, Credentials, Task};
use super::offer::Offer;
use super::outbox::Sent;
use super::refresh::Refresh;
use super::requests::Owed;
use super::transport::{Incoming, RequestError, Transport};
use crate::io::Id;
use crate::prelude::*;
use crate::process::ChildEnv;
use crate::scheduler::{Scheduler, Wake};

/// An entry of `mcpServers`, and the connection to it if there is one.
pub(super) struct Server {
    /// Its key in the settings.
    pub name: String,
    pub config: ServerConfig,
    pub state: State,
    /// As it last listed it. That outlasts a failure, so that a call can be told why.
    pub offer: Offer,
    /// For the user, until [`Servers`](super::Servers) collects them.
    pub warnings: Vec<String>,
    /// Whether its name differs from every other server's even as a model API must spell it.
    pub is_distinct: bool,
    pub transport: Transport,
    pub credentials: Credentials,
    /// Whether requests are sent in the [`MODERN`](super::handshake::MODERN) revision.
    pub is_modern: bool,
    /// By tag.
    pub outbox: BTreeMap<u64, Sent>,
    /// Those that have no result yet, oldest first.
    pub calls: Vec<Call>,
    pub refresh: Refresh,
    pub owed: Owed,
    pub forms: Forms,
    /// The session's directories, for `roots/list`.
    pub roots: Vec<String>,
    /// Whether it is worth connecting to again, should it be down.
    pub is_restartable: bool,
    pub was_ready: bool,
    /// Whether the present start-up has had to ask for a second session.
    pub has_lost_session: bool,
    /// Open while the runtime looks for the variables in `config`.
    pub variable_lookup: Option<Id>,
    /// Every warning that is given only once.
    warned: BTreeSet<String>,
    /// It goes on counting over a reconnection, so that no id is used twice.
    last_id: u64,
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
    /// As `Failed`, but `bingo mcp login` would mend it.
    NeedsAuth(String),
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
            State::NeedsAuth(_) => "needs-auth",
            State::Disabled => "disabled",
        }
    }
}

/// The `result` of a request, or why it has none.
pub(super) type Answer = Result<Value, RequestError>;

impl Server {
    /// A server that is not connected yet.
    pub(super) fn new(name: &str, config: &ServerConfig, is_distinct: bool) -> Server {
        let unknown =
            |key| format!("oauth.{key} of the MCP server {name} is unknown, and passed over");
        Server {
            name: name.into(),
            config: config.clone(),
            state: State::Disabled,
            offer: Offer::default(),
            warnings: oauth::unknown_keys(config).map(unknown).collect(),
            is_distinct,
            transport: Transport::Closed,
            credentials: Credentials::default(),
            is_modern: false,
            outbox: BTreeMap::new(),
            calls: Vec::new(),
            refresh: Refresh::default(),
            owed: Owed::default(),
            forms: Forms::default(),
            roots: Vec::new(),
            is_restartable: false,
            was_ready: false,
            has_lost_session: false,
            variable_lookup: None,
            warned: BTreeSet::new(),
            last_id: STANDING,
        }
    }

    pub(super) fn connect(&mut self, scheduler: &mut Scheduler, env: &ChildEnv) {
        self.look_for_unset_variables(scheduler);
        match Transport::open(scheduler, env, &self.name, &self.config) {
            Ok(transport) => {
                self.transport = transport;
                if self.transport.remote().is_some() {
                    self.credentials.begin(Task::Load);
                }
                self.start_handshake(scheduler, Step::first(&self.transport));
                self.advance_credentials(scheduler);
            }
            Err(why) => self.fail(scheduler, why),
        }
    }

    /// Connects again to one that has gone, or that the user may have signed in to since. Only a
    /// call or a new turn asks for this, so a server that cannot stay up is not started in a loop.
    pub(super) fn restart(&mut self, scheduler: &mut Scheduler, env: &ChildEnv) {
        match self.state {
            State::Failed(_) if self.is_restartable => self.connect(scheduler, env),
            State::NeedsAuth(_) => self.connect(scheduler, env),
            _ => {}
        }
    }

    /// Disconnects on purpose, and takes its tools off offer.
    pub(super) fn disable(&mut self, scheduler: &mut Scheduler) {
        self.disconnect(scheduler, State::Disabled);
        self.offer.clear();
        self.is_restartable = false;
        self.was_ready = false;
    }

    /// Disconnects because of a fault, and warns the user.
    pub(super) fn fail(&mut self, scheduler: &mut Scheduler, why: String) {
        self.disconnect(scheduler, State::Failed(why));
        self.warnings.extend(self.failure());
    }

    pub(super) fn need_login(&mut self, scheduler: &mut Scheduler, why: String) {
        self.disconnect(scheduler, State::NeedsAuth(why));
        self.warn_once(self.failure().unwrap_or_default());
    }

    pub(super) fn warn_once(&mut self, warning: String) {
        if self.warned.insert(warning.clone()) {
            self.warnings.push(warning);
        }
    }

    fn disconnect(&mut self, scheduler: &mut Scheduler, state: State) {
        if let State::Starting { timer, .. } = mem::replace(&mut self.state, state) {
            scheduler.cancel(timer);
        }
        self.owed.close(scheduler);
        self.refresh.close(scheduler);
        self.credentials.stop(scheduler);
        self.transport.close(scheduler);
        self.outbox.clear();
        self.forms.open.clear();
        self.advance_calls(scheduler);
    }

    /// Why it is down, as a message that names it.
    pub(super) fn failure(&self) -> Option<String> {
        let name = &self.name;
        match &self.state {
            State::Failed(why) => Some(format!("the MCP server {name} failed: {why}")),
            State::NeedsAuth(why) => Some(format!(
                "the MCP server {name} is not signed in to: {}",
                self.with_login_advice(why)
            )),
            _ => None,
        }
    }

    pub(super) fn with_login_advice(&self, why: &str) -> String {
        let name = shlex::try_quote(&self.name).unwrap_or_default();
        format!("{why}; run `bingo mcp login {name}`")
    }

    /// Whether this is the modern revision over HTTP, which puts parts of a call in its headers
    /// and cancels it by closing its response.
    pub(super) fn is_modern_http(&self) -> bool {
        self.is_modern && matches!(self.transport, Transport::Http(_))
    }

    pub(super) fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// Sends a notification, and does not wait to learn whether it arrived.
    pub(super) fn send_untagged(&mut self, scheduler: &mut Scheduler, message: &Value) {
        self.transport.send(scheduler, None, message, Vec::new());
    }

    /// Whether an id is one of its timers or answers, or belongs to its transport.
    pub(super) fn waits_for(&self, id: Id) -> bool {
        self.is_handshake_timer(id)
            || self.calls.iter().any(|call| call.timer() == Some(id))
            || self.credentials.waits_for(id)
            || self.refresh.waits_for(id)
            || self.owed.sending == Some(id)
            || self.variable_lookup == Some(id)
            || self.transport.waits_for(id)
    }

    fn is_handshake_timer(&self, id: Id) -> bool {
        matches!(self.state, State::Starting { timer, .. } if timer == id)
    }

    pub(super) fn wake(&mut self, scheduler: &mut Scheduler, id: Id, wake: Wake) {
        if self.is_handshake_timer(id) {
            self.handshake_timed_out(scheduler);
        } else if let Some(call) = self.calls.iter().find(|call| call.timer() == Some(id)) {
            self.call_timed_out(scheduler, call.internal_op);
        } else if self.credentials.waits_for(id) {
            self.credentials.wake(scheduler, id, wake);
            self.advance_credentials(scheduler);
        } else if self.refresh.waits_for(id) {
            self.refresh_timer_ran_out(scheduler, id);
        } else if self.owed.sending == Some(id) {
            self.answer_delivered(scheduler, id, &wake);
        } else if self.variable_lookup == Some(id) {
            self.warn_of_unset_variables(wake);
        } else {
            for incoming in self.transport.wake(scheduler, id, wake) {
                self.handle_incoming(scheduler, incoming);
            }
        }
    }

    pub(super) fn handle_incoming(&mut self, scheduler: &mut Scheduler, incoming: Incoming) {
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
                for id in tag.map_or_else(|| self.awaited_ids(), |id| vec![id]) {
                    self.transport.retire(scheduler, id);
                    self.answered(scheduler, id, Err(RequestError::new(why.clone())));
                }
            }
            Incoming::Ended { tag: STANDING, .. } => self.standing_stream_settled(scheduler, false),
            Incoming::Ended { tag, error } => self.answered(scheduler, tag, Err(error)),
            Incoming::TokenRefused if self.credentials.signs_in() => {
                self.authorize(scheduler, Task::Renew { is_for_call: false });
            }
            Incoming::TokenRefused => {}
            Incoming::Delivered(id) => self.delivered(scheduler, id),
            Incoming::Listening { has_gap } => self.standing_stream_settled(scheduler, has_gap),
            Incoming::Disconnected(why) => self.fail(scheduler, why),
        }
    }

    /// Deals with one JSON-RPC message.
    fn handle_message(&mut self, scheduler: &mut Scheduler, message: Value) {
        let (id, params) = (&message["id"], &message["params"]);
        match message["method"].as_str() {
            None => self.handle_response(scheduler, message),
            Some(method) if !id.is_null() => self.handle_request(scheduler, method, id, params),
            Some("notifications/cancelled") => self.withdraw_form(scheduler, &params["requestId"]),
            Some(method) => self.handle_list_notice(scheduler, method),
        }
    }

    fn handle_response(&mut self, scheduler: &mut Scheduler, mut response: Value) {
        // A log in JSON may have an `id` too, and a careless server may leave out `jsonrpc`.
        let is_response = !response["jsonrpc"].is_null()
            || response["result"].is_object()
            || response["error"]["code"].is_number();
        let Some(id) = response["id"]
            .as_u64()
            .filter(|id| is_response && *id != STANDING)
        else {
            return;
        };
        let answer = match response.get_mut("result") {
            Some(result) if result.is_object() => Ok(result.take()),
            _ => Err(RequestError::of(&response["error"])),
        };
        self.transport.retire(scheduler, id);
        self.answered(scheduler, id, answer);
    }
}
