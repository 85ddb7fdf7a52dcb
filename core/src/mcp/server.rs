//! One MCP server: finding which revision it speaks, listing its tools, and calling them.
//!
//! Revision 2026-07-28 has no handshake, and the older ones need one. A child is sent `initialize`
//! first, because some older servers exit on anything else, while a newer one only refuses it. Over
//! HTTP nothing can be harmed, so the newer way is tried first, as the specification asks.

use super::ServerConfig;
use super::catalog::Tool;
use super::transport::{Incoming, Transport};
use crate::io::{Failure, FailureKind, Id, Returned, Text};
use crate::prelude::*;
use crate::process::ChildEnv;
use crate::scheduler::{Scheduler, Wake};
use crate::util::text::head;

const MODERN: &str = "2026-07-28";
const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const START_MS: u64 = 30_000;
const CALL_MS: u64 = 300_000;
const TOOL_LIMIT: usize = 1000;
/// How often one call is sent, when the server says that it has not run yet.
const SEND_LIMIT: u32 = 8;

pub(super) struct Server {
    pub name: String,
    pub config: ServerConfig,
    pub state: State,
    pub tools: Vec<Tool>,
    pub warnings: Vec<String>,
    is_distinct: bool,
    transport: Transport,
    is_modern: bool,
    info: Value,
    calls: Vec<Call>,
    last_tag: u64,
}

pub(super) enum State {
    Starting { timer: Id, tag: u64, step: Step },
    Ready,
    Failed(String),
    Disabled,
}

/// The message of the start-up that is waiting for its answer.
pub(super) enum Step {
    /// With why the other way failed, if it has been tried.
    Discover(Option<String>),
    Initialize(Option<String>),
    Initialized {
        has_tools: bool,
    },
    List {
        found: Vec<Tool>,
        cursors: BTreeSet<String>,
    },
}

struct Call {
    internal_op: Id,
    timer: Id,
    params: Value,
    headers: Vec<(String, Text)>,
    /// `None` while it waits for the server to be ready.
    tag: Option<u64>,
    sent: u32,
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

fn client_info() -> Value {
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
                self.begin(scheduler, step);
            }
        }
    }

    fn begin(&mut self, scheduler: &mut Scheduler, step: Step) {
        let timer = scheduler.timer(self.config.timeout.unwrap_or(START_MS));
        self.take_step(scheduler, timer, step, None);
    }

    pub(super) fn stop(&mut self, scheduler: &mut Scheduler, state: State) {
        if let State::Starting { timer, .. } = core::mem::replace(&mut self.state, state) {
            scheduler.cancel(timer);
        }
        self.transport.close(scheduler);
        if matches!(self.state, State::Disabled) {
            self.tools.clear();
        }
        self.send_waiting_calls(scheduler);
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

    fn request(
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

    fn set_version(&mut self, version: Option<&str>) {
        self.is_modern = version == Some(MODERN);
        if let Transport::Http(remote) = &mut self.transport {
            remote.version = version.map(String::from);
            remote.session = remote
                .session
                .take()
                .filter(|_| version.is_some_and(|version| version != MODERN));
        }
    }

    fn take_step(
        &mut self,
        scheduler: &mut Scheduler,
        timer: Id,
        step: Step,
        cursor: Option<&str>,
    ) {
        let (method, params) = match step {
            Step::Discover(_) => {
                self.set_version(Some(MODERN));
                ("server/discover", json!({}))
            }
            Step::Initialize(_) => {
                self.set_version(None);
                (
                    "initialize",
                    json!({"protocolVersion": LEGACY[0], "capabilities": {}, "clientInfo": client_info()}),
                )
            }
            Step::Initialized { .. } => ("notifications/initialized", json!({})),
            Step::List { .. } => (
                "tools/list",
                cursor.map_or(json!({}), |cursor| json!({"cursor": cursor})),
            ),
        };
        let tag = self.request(scheduler, method, params, Vec::new());
        // A pipe keeps order by itself. The other links must first have the notification accepted.
        let needs_no_answer = matches!(
            (&step, &self.transport),
            (Step::Initialized { .. }, Transport::Stdio { .. })
        );
        self.state = State::Starting { timer, tag, step };
        if needs_no_answer {
            self.answered(scheduler, tag, Ok(Value::Null), 0);
        }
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
                    .for_each(|message| self.hear(scheduler, message)),
                Incoming::Message(message) => self.hear(scheduler, message),
                Incoming::Over {
                    tag,
                    status,
                    trouble,
                } => self.answered(
                    scheduler,
                    tag,
                    Err(trouble.unwrap_or("it sent no answer".into())),
                    status,
                ),
                Incoming::Gone(why) => self.fail(scheduler, why),
            }
        }
    }

    fn hear(&mut self, scheduler: &mut Scheduler, mut message: Value) {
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

    fn answered(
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
            } if awaited == tag => match self.after(step, answer, status) {
                Ok(Some((step, cursor))) => {
                    self.take_step(scheduler, timer, step, cursor.as_deref())
                }
                ending => {
                    scheduler.cancel(timer);
                    ending.map_or_else(|why| self.fail(scheduler, why), drop);
                    self.send_waiting_calls(scheduler);
                }
            },
            state => self.state = state,
        }
    }

    /// The next step of the start-up, with its cursor, or `None` once the server is ready.
    fn after(
        &mut self,
        step: Step,
        answer: Result<Value, String>,
        status: u16,
    ) -> Result<Option<(Step, Option<String>)>, String> {
        let list = |has_tools: bool| {
            has_tools.then(|| {
                (
                    Step::List {
                        found: Vec::new(),
                        cursors: BTreeSet::new(),
                    },
                    None,
                )
            })
        };
        let has_tools = |result: &Value| {
            result["capabilities"]
                .as_object()
                .is_none_or(|offered| offered.is_empty() || offered.contains_key("tools"))
        };
        let speaks_modern = |result: &Value| {
            result["supportedVersions"]
                .as_array()
                .is_some_and(|versions| versions.iter().any(|it| it == MODERN))
        };
        Ok(match (step, answer) {
            (Step::Initialized { has_tools }, _) => list(has_tools),
            (_, Err(why)) if matches!(status, 401 | 403) => {
                return Err(format!("{why} (give its credentials in `headers`)"));
            }
            (Step::Discover(_), Ok(result)) if speaks_modern(&result) => {
                self.info = result["_meta"]
                    .get("io.modelcontextprotocol/serverInfo")
                    .unwrap_or(&result["serverInfo"])
                    .clone();
                list(has_tools(&result))
            }
            (Step::Discover(None), answer) => Some((
                Step::Initialize(Some(answer.err().unwrap_or_default())),
                None,
            )),
            (Step::Discover(Some(why)), _) | (Step::Initialize(Some(_)), Err(why)) => {
                return Err(why);
            }
            (Step::Initialize(None), Err(why)) => Some((Step::Discover(Some(why)), None)),
            (Step::Initialize(_), Ok(result)) => {
                let version = result["protocolVersion"]
                    .as_str()
                    .filter(|version| LEGACY.contains(version) || *version == MODERN);
                self.set_version(Some(version.ok_or_else(|| {
                    format!(
                        "it speaks the unknown revision {}",
                        result["protocolVersion"]
                    )
                })?));
                self.info = result["serverInfo"].clone();
                Some((
                    Step::Initialized {
                        has_tools: has_tools(&result),
                    },
                    None,
                ))
            }
            (Step::List { .. }, Err(why)) => {
                return Err(format!("it did not list its tools: {why}"));
            }
            (
                Step::List {
                    mut found,
                    mut cursors,
                },
                Ok(result),
            ) => {
                for listed in result["tools"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .take(TOOL_LIMIT + 1)
                {
                    match Tool::new(
                        &self.name,
                        self.is_distinct,
                        listed,
                        self.is_modern && matches!(self.transport, Transport::Http(_)),
                    ) {
                        Ok(tool) if found.iter().any(|other| other.spec.name == tool.spec.name) => {
                        }
                        Ok(tool) => found.push(tool),
                        Err(why) => self.warnings.push(format!(
                            "the tool {} of the MCP server {} is left out: {why}",
                            listed["name"], self.name
                        )),
                    }
                }
                if found.len().max(cursors.len()) > TOOL_LIMIT {
                    return Err(format!("it lists over {TOOL_LIMIT} tools or pages"));
                }
                // An empty cursor is a real one, but some servers mean the end by it and start
                // again.
                match result["nextCursor"]
                    .as_str()
                    .filter(|cursor| cursors.insert((*cursor).into()))
                {
                    Some(cursor) => Some((Step::List { found, cursors }, Some(cursor.into()))),
                    None => {
                        self.tools = found;
                        None
                    }
                }
            }
        })
    }

    pub(super) fn call(
        &mut self,
        scheduler: &mut Scheduler,
        internal_op: Id,
        tool: &str,
        arguments: Value,
    ) {
        let Some(tool) = self.tool(tool) else { return };
        let (headers, timer) = (
            tool.headers(&arguments),
            scheduler.timer(self.config.timeout.unwrap_or(CALL_MS)),
        );
        self.calls.push(Call {
            internal_op,
            timer,
            params: json!({"name": tool.own_name, "arguments": arguments}),
            headers,
            tag: None,
            sent: 0,
        });
        self.send_waiting_calls(scheduler);
    }

    fn send_waiting_calls(&mut self, scheduler: &mut Scheduler) {
        for mut call in core::mem::take(&mut self.calls) {
            match self.state {
                State::Ready if call.tag.is_none() => {
                    call.tag = Some(self.request(
                        scheduler,
                        "tools/call",
                        call.params.clone(),
                        call.headers.clone(),
                    ));
                    call.sent += 1;
                    self.calls.push(call);
                }
                State::Ready | State::Starting { .. } => self.calls.push(call),
                State::Failed(_) | State::Disabled => call.end(
                    scheduler,
                    Err(self
                        .failure()
                        .unwrap_or("its server was disconnected".into())),
                ),
            }
        }
    }

    fn call_answered(
        &mut self,
        scheduler: &mut Scheduler,
        at: usize,
        answer: Result<Value, String>,
        status: u16,
    ) {
        let has_session =
            matches!(&self.transport, Transport::Http(remote) if remote.session.is_some());
        let call = &mut self.calls[at];
        call.tag = None;
        match answer {
            // The server has forgotten the session, so the call has not run.
            Err(_)
                if status == 404
                    && call.sent == 1
                    && (has_session || !matches!(self.state, State::Ready)) =>
            {
                if matches!(self.state, State::Ready) {
                    self.begin(scheduler, Step::Initialize(Some(String::new())));
                }
            }
            Ok(result) if result["resultType"] == "input_required" => {
                let asks_nothing = result["inputRequests"]
                    .as_object()
                    .is_none_or(|requests| requests.is_empty());
                if !asks_nothing || call.sent == SEND_LIMIT {
                    return self.calls.remove(at).end(
                        scheduler,
                        Err("the server asks for input, which bingo cannot give".into()),
                    );
                }
                call.params["requestState"] = result["requestState"].clone();
                self.send_waiting_calls(scheduler);
            }
            answer => self.calls.remove(at).end(scheduler, answer),
        }
    }

    pub(super) fn withdraw(
        &mut self,
        scheduler: &mut Scheduler,
        internal_op: Id,
        failure: Failure,
    ) {
        let Some(call) = self
            .calls
            .extract_if(.., |call| call.internal_op == internal_op)
            .next()
        else {
            return;
        };
        if let Some(tag) = call.tag {
            self.transport.forget(scheduler, tag, false);
            // In the newer revision, closing the response is what cancels a call over HTTP.
            if !(self.is_modern && matches!(self.transport, Transport::Http(_))) {
                let params = json!({"requestId": tag, "reason": failure.message});
                self.transport.send(
                    scheduler,
                    None,
                    &json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}),
                    Vec::new(),
                );
            }
        }
        call.end(scheduler, Err(failure.message));
    }
}

impl Call {
    fn end(self, scheduler: &mut Scheduler, result: Result<Value, String>) {
        scheduler.cancel(self.timer);
        scheduler.finish(
            self.internal_op,
            result
                .map(Returned::json)
                .map_err(|why| Failure::new(FailureKind::Other, why)),
        );
    }
}
