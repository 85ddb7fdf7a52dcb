//! The start-up of a server.
//!
//! Revision 2026-07-28 has no handshake, and the older ones need one. A child is sent `initialize`
//! first, because some older servers exit on anything else, while a newer one only refuses it. Over
//! HTTP nothing can be harmed, so the newer way is tried first, as the specification asks.

use super::catalog::Tool;
use super::server::{MODERN, Server, State, client_info};
use super::transport::Transport;
use crate::io::Id;
use crate::prelude::*;
use crate::scheduler::Scheduler;

const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
pub(super) const START_MS: u64 = 30_000;
const TOOL_LIMIT: usize = 1000;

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

impl Server {
    pub(super) fn start_handshake(&mut self, scheduler: &mut Scheduler, step: Step) {
        let timer = scheduler.timer(self.config.timeout.unwrap_or(START_MS));
        self.send_step(scheduler, timer, step, None);
    }

    fn set_version(&mut self, version: Option<&str>) {
        self.is_modern = version == Some(MODERN);
        if let Transport::Http(http) = &mut self.transport {
            http.version = version.map(String::from);
            http.session = http
                .session
                .take()
                .filter(|_| version.is_some_and(|version| version != MODERN));
        }
    }

    pub(super) fn send_step(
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

    /// The next step of the start-up, with its cursor, or `None` once the server is ready.
    pub(super) fn progress(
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
}
