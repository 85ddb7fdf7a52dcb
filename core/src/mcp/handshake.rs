//! A server's start-up: finding which revision of MCP it speaks, and listing its tools and prompts.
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
//! the newer way is tried first, as the specification asks. A URL that takes neither POST is
//! tried with the old `sse` transport.

use core::mem;

use super::http::STANDING;
use super::offer::{List, Listing};
use super::server::{Answer, Server, State};
use super::sse::SseTransport;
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

/// A message of the start-up, with what is needed to act on its answer.
pub(super) enum Step {
    /// `server/discover`.
    Discover {
        /// Why `initialize` failed, if it was tried. It is the reason given if both fail.
        initialize_error: Option<String>,
    },
    /// `initialize`.
    Initialize(Fallback),
    /// `notifications/initialized`. It has no answer, so only its delivery is awaited.
    Initialized,
    /// One page of a list.
    List(Listing),
}

/// What is tried if `initialize` is refused.
pub(super) enum Fallback {
    Discover,
    Sse,
    /// With why streamable HTTP failed, if this is the try after that.
    Nothing(Option<String>),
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
            _ => Step::Initialize(Fallback::Discover),
        }
    }
}

/// How bingo introduces itself to a server.
pub(super) fn client_info() -> Value {
    json!({"name": "bingo", "version": VERSION})
}

/// What a server may ask of bingo.
pub(super) fn capabilities() -> Value {
    json!({"roots": {}, "elicitation": {"form": {}}})
}

impl Server {
    pub(super) fn start_handshake(&mut self, scheduler: &mut Scheduler, first: Step) {
        self.has_lost_session = false;
        let timer = scheduler.timer(self.handshake_ms());
        self.send_step(scheduler, timer, first);
    }

    /// For a server that has forgotten its session. One that is not ready is getting a new one
    /// already.
    pub(super) fn start_new_session(&mut self, scheduler: &mut Scheduler) {
        if matches!(self.state, State::Ready) {
            self.start_handshake(scheduler, Step::Initialize(Fallback::Nothing(None)));
        }
    }

    pub(super) fn handshake_timed_out(&mut self, scheduler: &mut Scheduler) {
        let limit = self.handshake_ms();
        let why = format!("it was not ready within {limit} ms");
        match &mut self.state {
            // It waits for a person.
            State::Starting { timer, .. } if !self.forms.open.is_empty() => {
                *timer = scheduler.timer(limit);
            }
            State::Starting {
                tag,
                step: Step::List(listing),
                ..
            } if listing.list == List::Prompts => {
                let tag = *tag;
                self.abandon(scheduler, tag);
                self.warn_unlisted(List::Prompts, "it timed out");
                self.become_ready(scheduler);
            }
            _ => self.fail(scheduler, why),
        }
    }

    fn become_ready(&mut self, scheduler: &mut Scheduler) {
        self.state = State::Ready;
        self.was_ready = true;
        self.is_restartable = !matches!(self.transport, Transport::Host(_));
        self.advance_calls(scheduler);
        self.advance_refresh(scheduler);
    }

    fn handshake_ms(&self) -> u64 {
        self.config.timeout.unwrap_or(START_MS)
    }

    fn send_step(&mut self, scheduler: &mut Scheduler, timer: Id, step: Step) {
        let (method, params) = match &step {
            Step::Discover { .. } => {
                self.set_version(Some(MODERN));
                ("server/discover".into(), json!({}))
            }
            Step::Initialize(_) => {
                // That of an expired session may still be open.
                self.transport.abandon(scheduler, STANDING);
                self.set_version(None);
                let params = json!({
                    "protocolVersion": LEGACY[0],
                    "capabilities": capabilities(),
                    "clientInfo": client_info(),
                });
                ("initialize".into(), params)
            }
            Step::Initialized => ("notifications/initialized".into(), json!({})),
            Step::List(listing) => listing.request(),
        };
        let tag = self.request(scheduler, &method, params, Vec::new());
        // A pipe keeps order by itself. The other transports must first have the notification
        // accepted, or the next request could overtake it.
        let is_delivered =
            matches!(step, Step::Initialized) && matches!(self.transport, Transport::Stdio(_));
        self.state = State::Starting { timer, tag, step };
        if is_delivered {
            self.delivered(scheduler, tag);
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
            } if awaited == tag => match self.progress(scheduler, step, answer) {
                Progress::Next(step) => self.send_step(scheduler, timer, step),
                Progress::Ready => {
                    scheduler.cancel(timer);
                    self.become_ready(scheduler);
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
    fn progress(&mut self, scheduler: &mut Scheduler, step: Step, answer: Answer) -> Progress {
        match (step, answer) {
            (Step::Initialized, _) => self.agreed(scheduler),
            (Step::List(_), Err(error))
                if error.status == 404
                    && self.transport.has_session()
                    && !self.has_lost_session =>
            {
                self.has_lost_session = true;
                Progress::Next(Step::Initialize(Fallback::Nothing(None)))
            }
            (Step::List(listing), answer) => self.listed(listing, answer),
            // The other revision would be refused for the same reason.
            (_, Err(error)) if matches!(error.status, 401 | 403) => Progress::Failed(format!(
                "{} (check its credentials in `headers`)",
                error.message
            )),
            (Step::Discover { .. }, Ok(result)) if speaks_modern(&result) => {
                self.offer.introduce(&result);
                self.agreed(scheduler)
            }
            (Step::Discover { .. }, Err(error)) if error.offers_modern => {
                Progress::Failed(error.message)
            }
            (Step::Discover { initialize_error }, _) => match initialize_error {
                Some(why) => Progress::Failed(why),
                None => Progress::Next(Step::Initialize(Fallback::Sse)),
            },
            (Step::Initialize(_), Ok(result)) => self.accept_initialize(&result),
            (Step::Initialize(Fallback::Discover), Err(error)) => Progress::Next(Step::Discover {
                initialize_error: Some(error.message),
            }),
            (Step::Initialize(Fallback::Sse), Err(error))
                if matches!(error.status, 400 | 404 | 405)
                    && let Some(remote) = self.transport.remote().cloned() =>
            {
                self.transport.close(scheduler);
                self.transport = Transport::Sse(Box::new(SseTransport::new(remote)));
                Progress::Next(Step::Initialize(Fallback::Nothing(Some(error.message))))
            }
            (Step::Initialize(Fallback::Nothing(Some(first))), Err(error)) => {
                Progress::Failed(format!("{first}; and as sse: {}", error.message))
            }
            (Step::Initialize(_), Err(error)) => Progress::Failed(error.message),
        }
    }

    /// The server chooses the revision, which need not be the one that bingo proposed.
    fn accept_initialize(&mut self, result: &Value) -> Progress {
        let version = &result["protocolVersion"];
        if version != MODERN && !LEGACY.iter().any(|known| version == known) {
            return Progress::Failed(format!("it speaks the unknown revision {version}"));
        }
        self.set_version(version.as_str());
        self.offer.introduce(result);
        Progress::Next(Step::Initialized)
    }

    /// Listening comes first, so that no change falls between a list and that.
    fn agreed(&mut self, scheduler: &mut Scheduler) -> Progress {
        self.listen(scheduler);
        self.next_list(None)
    }

    /// A server that comes back keeps the lists that it had, unless it says that they may change.
    fn next_list(&self, after: Option<List>) -> Progress {
        let is_due = |list: &List| {
            Some(*list) > after
                && self.offer.has(*list)
                && (!self.was_ready || self.offer.may_change(*list))
        };
        let list = List::ALL.into_iter().find(is_due);
        list.map_or(Progress::Ready, |it| {
            Progress::Next(Step::List(Listing::new(it)))
        })
    }

    /// A server is of use without its prompts, and not without its tools.
    fn listed(&mut self, listing: Listing, answer: Answer) -> Progress {
        let list = listing.list;
        match answer
            .map_err(|it| it.message)
            .and_then(|page| self.accept_page(listing, page))
        {
            Ok(Some(listing)) => return Progress::Next(Step::List(listing)),
            Ok(None) => {}
            Err(why) if list == List::Tools => {
                return Progress::Failed(format!("it did not list its tools: {why}"));
            }
            Err(why) => self.warn_unlisted(list, &why),
        }
        self.next_list(Some(list))
    }
}

fn speaks_modern(discovered: &Value) -> bool {
    let versions = discovered["supportedVersions"].as_array();
    versions.is_some_and(|versions| versions.iter().any(|version| version == MODERN))
}
