//! A server's start-up: finding which revision of MCP it speaks, and listing its tools.
//!
//! ```text
//!   HTTP starts here         the others start here
//!       Discover ◀── refused ──▶ Initialize
//!          │                         │
//!          │                     Initialized
//!          └─────────▶ List ◀────────┘
//!                       │  once for each page
//!                     ready
//! ```
//!
//! Revision 2026-07-28 has `server/discover`, and the older ones have `initialize`. If one is
//! refused the other is tried, once. A child is sent `initialize` first, because some older servers
//! exit on anything else, while a newer one only refuses it. Over HTTP nothing can be harmed, so
//! the newer way is tried first, as the specification asks.

use core::mem;

use super::catalog::{Origin, Tool};
use super::server::{Answer, Server, State};
use super::transport::Transport;
use crate::VERSION;
use crate::io::Id;
use crate::prelude::*;
use crate::scheduler::Scheduler;

/// The revision that has no `initialize` and no sessions.
pub(super) const MODERN: &str = "2026-07-28";
/// The revisions that start with `initialize`, newest first. bingo proposes the first.
const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// How long the whole start-up may take, unless the server's `timeout` says otherwise.
const START_MS: u64 = 30_000;
/// The most tools, and the most pages of them, that one server may list.
const TOOL_LIMIT: usize = 1000;

/// A message of the start-up, with what is needed to act on its answer.
pub(super) enum Step {
    /// `server/discover`.
    Discover {
        /// Why `initialize` failed, if it was tried. It is the reason given if both fail.
        initialize_error: Option<String>,
    },
    /// `initialize`.
    Initialize {
        /// Whether `server/discover` is still to be tried if this is refused.
        may_fall_back: bool,
    },
    /// `notifications/initialized`. It has no answer, so only its delivery is awaited.
    Initialized { has_tools: bool },
    /// `tools/list`, for one page.
    List(Listing),
}

/// A list of tools that is being read, a page at a time.
#[derive(Default)]
pub(super) struct Listing {
    tools: Vec<Tool>,
    /// Names the page to ask for. The first has none.
    cursor: Option<String>,
    /// Every cursor so far, so that a server cannot lead bingo in a circle.
    seen: BTreeSet<String>,
}

/// Where an answer takes the start-up.
enum Progress {
    Next(Step),
    Ready,
    Failed(String),
}

impl Step {
    pub(super) fn first(transport: &Transport) -> Step {
        match transport {
            Transport::Http(_) => Step::Discover {
                initialize_error: None,
            },
            _ => Step::Initialize {
                may_fall_back: true,
            },
        }
    }
}

/// How bingo introduces itself to a server.
pub(super) fn client_info() -> Value {
    json!({"name": "bingo", "version": VERSION})
}

impl Server {
    pub(super) fn start_handshake(&mut self, scheduler: &mut Scheduler, first: Step) {
        let timer = scheduler.timer(self.handshake_ms());
        self.send_step(scheduler, timer, first);
    }

    pub(super) fn handshake_timed_out(&mut self, scheduler: &mut Scheduler) {
        let why = format!("it was not ready within {} ms", self.handshake_ms());
        self.fail(scheduler, why);
    }

    fn handshake_ms(&self) -> u64 {
        self.config.timeout.unwrap_or(START_MS)
    }

    fn send_step(&mut self, scheduler: &mut Scheduler, timer: Id, step: Step) {
        let (method, params) = match &step {
            Step::Discover { .. } => {
                self.set_version(Some(MODERN));
                ("server/discover", json!({}))
            }
            Step::Initialize { .. } => {
                self.set_version(None);
                let params = json!({
                    "protocolVersion": LEGACY[0],
                    "capabilities": {},
                    "clientInfo": client_info(),
                });
                ("initialize", params)
            }
            Step::Initialized { .. } => ("notifications/initialized", json!({})),
            Step::List(listing) => match &listing.cursor {
                Some(cursor) => ("tools/list", json!({"cursor": cursor})),
                None => ("tools/list", json!({})),
            },
        };
        let tag = self.request(scheduler, method, params, Vec::new());
        // A pipe keeps order by itself. The other transports must first have the notification
        // accepted, or the next request could overtake it.
        let is_delivered = matches!(step, Step::Initialized { .. })
            && matches!(self.transport, Transport::Stdio(_));
        self.state = State::Starting { timer, tag, step };
        if is_delivered {
            self.step_answered(scheduler, tag, Ok(Value::Null));
        }
    }

    /// Sets the revision of the requests that follow. `None` is for `initialize`, which has none.
    fn set_version(&mut self, version: Option<&str>) {
        self.is_modern = version == Some(MODERN);
        if let Transport::Http(http) = &mut self.transport {
            http.version = version.map(String::from);
            // A session begins with the answer to `initialize`, and only in an older revision.
            if version.is_none() || self.is_modern {
                http.session = None;
            }
        }
    }

    /// Goes on with the start-up, if it is waiting for this tag.
    pub(super) fn step_answered(&mut self, scheduler: &mut Scheduler, tag: u64, answer: Answer) {
        match mem::replace(&mut self.state, State::Ready) {
            State::Starting {
                timer,
                tag: awaited,
                step,
            } if awaited == tag => match self.progress(step, answer) {
                Progress::Next(step) => self.send_step(scheduler, timer, step),
                Progress::Ready => {
                    scheduler.cancel(timer);
                    self.is_restartable = matches!(self.transport, Transport::Stdio(_));
                    self.advance_calls(scheduler);
                }
                Progress::Failed(why) => {
                    scheduler.cancel(timer);
                    self.fail(scheduler, why);
                }
            },
            state => self.state = state,
        }
    }

    /// Every transition of the start-up.
    fn progress(&mut self, step: Step, answer: Answer) -> Progress {
        match (step, answer) {
            (Step::Initialized { has_tools }, _) => self.list_if(has_tools),
            // The other revision would be refused for the same reason.
            (_, Err(error)) if matches!(error.status, 401 | 403) => {
                let why = error.message;
                Progress::Failed(format!("{why} (give its credentials in `headers`)"))
            }
            (Step::Discover { .. }, Ok(result)) if speaks_modern(&result) => {
                let info = result["_meta"].get("io.modelcontextprotocol/serverInfo");
                self.info = info.unwrap_or(&result["serverInfo"]).clone();
                self.list_if(has_tools(&result))
            }
            (Step::Discover { initialize_error }, _) => match initialize_error {
                Some(why) => Progress::Failed(why),
                None => Progress::Next(Step::Initialize {
                    may_fall_back: false,
                }),
            },
            (Step::Initialize { .. }, Ok(result)) => self.accept_initialize(&result),
            (Step::Initialize { may_fall_back }, Err(error)) if may_fall_back => {
                Progress::Next(Step::Discover {
                    initialize_error: Some(error.message),
                })
            }
            (Step::Initialize { .. }, Err(error)) => Progress::Failed(error.message),
            (Step::List(listing), Ok(page)) => self.accept_page(listing, &page),
            (Step::List(_), Err(error)) => {
                Progress::Failed(format!("it did not list its tools: {}", error.message))
            }
        }
    }

    /// What follows once the revision is agreed. A restarted child keeps the tools that it had,
    /// since the model has been told of those.
    fn list_if(&self, has_tools: bool) -> Progress {
        if has_tools && !self.is_restartable {
            Progress::Next(Step::List(Listing::default()))
        } else {
            Progress::Ready
        }
    }

    /// The server chooses the revision, which need not be the one that bingo proposed.
    fn accept_initialize(&mut self, result: &Value) -> Progress {
        let version = &result["protocolVersion"];
        if version != MODERN && !LEGACY.iter().any(|known| version == known) {
            return Progress::Failed(format!("it speaks the unknown revision {version}"));
        }
        self.set_version(version.as_str());
        self.info = result["serverInfo"].clone();
        Progress::Next(Step::Initialized {
            has_tools: has_tools(result),
        })
    }

    /// Adds one page of tools. An unusable tool is left out with a warning, and a repeated one
    /// without.
    fn accept_page(&mut self, mut listing: Listing, page: &Value) -> Progress {
        let origin = Origin {
            server: &self.name,
            is_distinct: self.is_distinct,
            mirrors_arguments: self.is_modern_http(),
        };
        let tools = page["tools"].as_array().into_iter().flatten();
        for listed in tools.take(TOOL_LIMIT + 1) {
            match Tool::new(origin, listed) {
                Ok(tool) if listing.has(&tool) => {}
                Ok(tool) => listing.tools.push(tool),
                Err(why) => self.warnings.push(format!(
                    "the tool {} of the MCP server {} is left out: {why}",
                    listed["name"], self.name
                )),
            }
        }
        if listing.tools.len() > TOOL_LIMIT || listing.seen.len() > TOOL_LIMIT {
            return Progress::Failed(format!("it lists over {TOOL_LIMIT} tools or pages"));
        }
        // An empty cursor is a real one, but some servers mean the end by it and start again. So
        // the list also ends at a cursor that has been seen.
        if let Some(cursor) = page["nextCursor"].as_str()
            && listing.seen.insert(cursor.into())
        {
            listing.cursor = Some(cursor.into());
            return Progress::Next(Step::List(listing));
        }
        self.tools = listing.tools;
        Progress::Ready
    }
}

impl Listing {
    fn has(&self, tool: &Tool) -> bool {
        self.tools.iter().any(|it| it.spec.name == tool.spec.name)
    }
}

/// A server that declares no capability at all is asked for its tools anyway.
fn has_tools(result: &Value) -> bool {
    let capabilities = result["capabilities"].as_object();
    capabilities.is_none_or(|offered| offered.is_empty() || offered.contains_key("tools"))
}

fn speaks_modern(discovered: &Value) -> bool {
    let versions = discovered["supportedVersions"].as_array();
    versions.is_some_and(|versions| versions.iter().any(|version| version == MODERN))
}
