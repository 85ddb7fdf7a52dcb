//! One MCP server: finding which revision it speaks, listing its tools, and calling them.

use super::ServerConfig;
use super::call::{CALL_MS, Call};
use super::catalog::Tool;
use super::handshake::{START_MS, Step};
use super::transport::{Incoming, Transport};
use crate::io::{Failure, FailureKind, Id, Text};
use crate::prelude::*;
use crate::process::ChildEnv;
use crate::scheduler::{Scheduler, Wake};
use crate::util::text::head;

pub(super) const MODERN: &str = "2026-07-28";

pub(super) struct Server {
    pub name: String,
    pub config: ServerConfig,
    pub state: State,
    pub tools: Vec<Tool>,
    pub warnings: Vec<String>,
    pub is_distinct: bool,
    pub transport: Transport,
    pub is_modern: bool,
    pub info: Value,
    pub calls: Vec<Call>,
    last_tag: u64,
}

pub(super) enum State {
    Starting { timer: Id, tag: u64, step: Step },
    Ready,
    Failed(String),
    Disabled,
}

impl State {
    pub(super) fn name(&self) -> &'static str {
        match self {
            State::Starting { .. } => "pending",
            State::Ready => "connected",
            State::Failed(_) => "failed",
            State::Disabled => "disabled",
        }
    }
}

pub(super) fn client_info() -> Value {
    json!({"name": "bingo", "version": crate::VERSION})
}

impl Server {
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
            last_tag: 0,
        }
    }

    pub(super) fn connect(&mut self, scheduler: &mut Scheduler, env: &ChildEnv) {
        match Transport::open(scheduler, env, &self.name, &self.config) {
            Err(why) => self.fail(scheduler, why),
            Ok(transport) => {
                let step = if matches!(transport, Transport::Http(_)) {
                    Step::Discover(None)
                } else {
                    Step::Initialize(None)
                };
                self.transport = transport;
                self.start_handshake(scheduler, step);
            }
        }
    }

    pub(super) fn stop(&mut self, scheduler: &mut Scheduler, state: State) {
        if let State::Starting { timer, .. } = core::mem::replace(&mut self.state, state) {
            scheduler.cancel(timer);
        }
        self.transport.close(scheduler);
        if matches!(self.state, State::Disabled) {
            self.tools.clear();
        }
        self.advance_calls(scheduler);
    }

    fn fail(&mut self, scheduler: &mut Scheduler, why: String) {
        self.stop(scheduler, State::Failed(why));
        self.warnings.extend(self.failure());
    }

    pub(super) fn failure(&self) -> Option<String> {
        if let State::Failed(why) = &self.state {
            Some(format!("the MCP server {} failed: {why}", self.name))
        } else {
            None
        }
    }

    pub(super) fn report(&self) -> Value {
        let tools: Value = self
            .tools
            .iter()
            .map(|tool| json!({"name": tool.own_name}))
            .collect();
        let mut report = json!({"name": self.name, "status": self.state.name(), "tools": tools});
        self.failure()
            .into_iter()
            .for_each(|why| report["error"] = why.into());
        if self.info.is_object() {
            report["serverInfo"] =
                json!({"name": self.info["name"], "version": self.info["version"]});
        }
        report
    }

    pub(super) fn waits_for(&self, id: Id) -> bool {
        matches!(self.state, State::Starting { timer, .. } if timer == id)
            || self.calls.iter().any(|call| call.timer == id)
            || self.transport.waits_for(id)
    }

    pub(super) fn request(
        &mut self,
        scheduler: &mut Scheduler,
        method: &str,
        mut params: Value,
        mut headers: Vec<(String, Text)>,
    ) -> u64 {
        self.last_tag += 1;
        if self.is_modern {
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
            message["id"] = self.last_tag.into();
        }
        self.transport
            .send(scheduler, Some(self.last_tag), &message, headers);
        self.last_tag
    }

    pub(super) fn wake(&mut self, scheduler: &mut Scheduler, id: Id, wake: Wake) {
        if matches!(self.state, State::Starting { timer, .. } if timer == id) {
            return self.fail(
                scheduler,
                format!(
                    "it was not ready within {} ms",
                    self.config.timeout.unwrap_or(START_MS)
                ),
            );
        }
        if let Some(internal_op) = self
            .calls
            .iter()
            .find(|call| call.timer == id)
            .map(|call| call.internal_op)
        {
            let why = format!(
                "it timed out after {} ms",
                self.config.timeout.unwrap_or(CALL_MS)
            );
            return self.withdraw(
                scheduler,
                internal_op,
                Failure::new(FailureKind::Other, why),
            );
        }
        for incoming in self.transport.wake(scheduler, id, wake) {
            match incoming {
                _ if matches!(self.transport, Transport::Closed) => {}
                Incoming::Message(Value::Array(batch)) => batch
                    .into_iter()
                    .for_each(|message| self.handle_message(scheduler, message)),
                Incoming::Message(message) => self.handle_message(scheduler, message),
                Incoming::Ended { tag, status, error } => self.answered(
                    scheduler,
                    tag,
                    Err(error.unwrap_or("it sent no answer".into())),
                    status,
                ),
                Incoming::Disconnected(why) => self.fail(scheduler, why),
            }
        }
    }

    fn handle_message(&mut self, scheduler: &mut Scheduler, mut message: Value) {
        let id = message["id"].clone();
        match (message["method"].as_str(), id.as_u64()) {
            (Some(_), _) if id.is_null() => {}
            (Some("ping"), _) => self.transport.send(
                scheduler,
                None,
                &json!({"jsonrpc": "2.0", "id": id, "result": {}}),
                Vec::new(),
            ),
            (Some(_), _) => {
                let refusal = json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "bingo only calls tools"}});
                self.transport.send(scheduler, None, &refusal, Vec::new());
            }
            (None, Some(tag)) => {
                let result = message
                    .get_mut("result")
                    .map(Value::take)
                    .filter(Value::is_object);
                let refusal = || {
                    head(
                        message["error"]["message"]
                            .as_str()
                            .unwrap_or("it sent no result"),
                        2000,
                    )
                    .into()
                };
                self.transport.forget(scheduler, tag, true);
                self.answered(scheduler, tag, result.ok_or_else(refusal), 0);
            }
            (None, None) => {}
        }
    }

    pub(super) fn answered(
        &mut self,
        scheduler: &mut Scheduler,
        tag: u64,
        answer: Result<Value, String>,
        status: u16,
    ) {
        if let Some(at) = self.calls.iter().position(|call| call.tag == Some(tag)) {
            return self.call_answered(scheduler, at, answer, status);
        }
        match core::mem::replace(&mut self.state, State::Ready) {
            State::Starting {
                timer,
                tag: awaited,
                step,
            } if awaited == tag => match self.progress(step, answer, status) {
                Ok(Some((step, cursor))) => {
                    self.send_step(scheduler, timer, step, cursor.as_deref())
                }
                ending => {
                    scheduler.cancel(timer);
                    ending.map_or_else(|why| self.fail(scheduler, why), drop);
                    self.advance_calls(scheduler);
                }
            },
            state => self.state = state,
        }
    }
}
