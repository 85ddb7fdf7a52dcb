//! Lists that change: listening for a server's notices, and reading a list again after one.

use core::mem;

use super::offer::{List, Listing};
use super::server::{Answer, Server, State as Connection};
use super::transport::Transport;
use crate::io::Id;
use crate::prelude::*;
use crate::scheduler::Scheduler;

/// How long calls wait for the standing stream. A server's request is lost if none is open.
const STREAM_MS: u64 = 500;
/// How long the model's next request waits for a list, and how much longer the list then has.
const AWAITED_MS: u64 = 2000;
const LATE_MS: u64 = 30_000;
/// A server may give notice without end. Past this many since the last call, each reading waits
/// first.
const PROMPT_READINGS: u32 = 8;
const REST_MS: u64 = 2000;

#[derive(Default)]
pub(super) struct Refresh {
    /// Those that have changed since their last reading began.
    stale: BTreeSet<List>,
    state: State,
    /// How many readings have begun since the last call.
    pub readings: u32,
    /// The timer of the calls' wait for the standing stream.
    pub stream_timer: Option<Id>,
}

#[derive(Default)]
enum State {
    #[default]
    Idle,
    /// Until this timer.
    Resting(Id),
    Reading {
        tag: u64,
        listing: Listing,
        timer: Id,
        is_awaited: bool,
    },
}

impl Refresh {
    pub(super) fn awaits(&self, wanted: u64) -> bool {
        matches!(self.state, State::Reading { tag, .. } if tag == wanted)
    }

    /// Whether the model's next request should wait, so that it is told what is new.
    pub(super) fn is_awaited(&self) -> bool {
        matches!(
            self.state,
            State::Reading {
                is_awaited: true,
                ..
            }
        )
    }

    fn timer(&self) -> Option<Id> {
        match self.state {
            State::Idle => None,
            State::Resting(timer) | State::Reading { timer, .. } => Some(timer),
        }
    }

    pub(super) fn waits_for(&self, id: Id) -> bool {
        [self.timer(), self.stream_timer].contains(&Some(id))
    }

    pub(super) fn close(&mut self, scheduler: &mut Scheduler) {
        for timer in self.timer().into_iter().chain(self.stream_timer) {
            scheduler.cancel(timer);
        }
        *self = Refresh::default();
    }
}

impl Server {
    /// Starts to listen for what the server says of its own accord, once the revision is agreed.
    pub(super) fn listen(&mut self, scheduler: &mut Scheduler) {
        if matches!(self.transport, Transport::Http(_)) {
            self.open_standing_stream(scheduler, false);
            if !self.is_modern {
                self.refresh
                    .stream_timer
                    .get_or_insert_with(|| scheduler.timer(STREAM_MS));
            }
        } else if let Some((message, _)) = self.subscription() {
            self.send_untagged(scheduler, &message);
        }
    }

    /// Does nothing if it is open. `is_again` is for one that may have been refused for an old
    /// token.
    pub(super) fn open_standing_stream(&mut self, scheduler: &mut Scheduler, is_again: bool) {
        let subscription = self.subscription();
        if let Transport::Http(http) = &mut self.transport
            && (subscription.is_some() || !self.is_modern)
        {
            http.listen(scheduler, subscription, is_again);
        }
    }

    /// In the modern revision, notices come only to a client that has asked for them.
    fn subscription(&mut self) -> Option<(Value, super::remote::Headers)> {
        let lists = List::ALL
            .into_iter()
            .filter(|it| self.is_modern && self.offer.may_change(*it));
        let wanted = Value::from_iter(lists.map(|it| (format!("{}ListChanged", it.name()), true)));
        if wanted == json!({}) {
            return None;
        }
        let params = json!({"notifications": wanted});
        let (mut message, headers) = self.compose("subscriptions/listen", params, Vec::new());
        message["id"] = self.next_id().into();
        Some((message, headers))
    }

    /// The standing stream is open, or there is none.
    pub(super) fn standing_stream_settled(&mut self, scheduler: &mut Scheduler, has_gap: bool) {
        if let Some(timer) = self.refresh.stream_timer.take() {
            scheduler.cancel(timer);
            self.advance_calls(scheduler);
        }
        if has_gap {
            let changing = List::ALL
                .into_iter()
                .filter(|it| self.offer.may_change(*it));
            self.refresh.stale.extend(changing);
            self.advance_refresh(scheduler);
        }
    }

    /// Any other notification may be ignored.
    pub(super) fn handle_list_notice(&mut self, scheduler: &mut Scheduler, method: &str) {
        let name = method
            .strip_prefix("notifications/")
            .and_then(|it| it.strip_suffix("/list_changed"));
        let is_named = |list: &List| Some(list.name()) == name && self.offer.has(*list);
        self.refresh
            .stale
            .extend(List::ALL.into_iter().filter(is_named));
        self.advance_refresh(scheduler);
    }

    pub(super) fn advance_refresh(&mut self, scheduler: &mut Scheduler) {
        let refresh = &mut self.refresh;
        let is_free = matches!(
            (&self.state, &refresh.state),
            (Connection::Ready, State::Idle)
        );
        if !is_free || refresh.stale.is_empty() {
            return;
        }
        refresh.readings += 1;
        if refresh.readings > PROMPT_READINGS {
            refresh.state = State::Resting(scheduler.timer(REST_MS));
        } else {
            self.read_stale_list(scheduler, true);
        }
    }

    fn read_stale_list(&mut self, scheduler: &mut Scheduler, is_awaited: bool) {
        if let Some(list) = self.refresh.stale.pop_first() {
            let timer = scheduler.timer(if is_awaited { AWAITED_MS } else { LATE_MS });
            self.ask_for_page(scheduler, Listing::new(list), timer, is_awaited);
        }
    }

    fn ask_for_page(
        &mut self,
        scheduler: &mut Scheduler,
        listing: Listing,
        timer: Id,
        is_awaited: bool,
    ) {
        let (method, params) = listing.request();
        let tag = self.request(scheduler, &method, params, Vec::new());
        self.refresh.state = State::Reading {
            tag,
            listing,
            timer,
            is_awaited,
        };
    }

    pub(super) fn page_answered(&mut self, scheduler: &mut Scheduler, answer: Answer) {
        let State::Reading {
            listing,
            timer,
            is_awaited,
            ..
        } = mem::take(&mut self.refresh.state)
        else {
            return;
        };
        let list = listing.list;
        if answer.as_ref().is_err_and(|it| it.status == 404) && self.transport.has_session() {
            scheduler.cancel(timer);
            self.refresh.stale.insert(list);
            return self.start_new_session(scheduler);
        }
        match answer
            .map_err(|it| it.message)
            .and_then(|page| self.accept_page(listing, page))
        {
            Ok(Some(listing)) => return self.ask_for_page(scheduler, listing, timer, is_awaited),
            Ok(None) => {}
            Err(why) => self.warn_unlisted(list, &why),
        }
        scheduler.cancel(timer);
        self.advance_refresh(scheduler);
    }

    /// The list stays as it was.
    pub(super) fn warn_unlisted(&mut self, list: List, why: &str) {
        self.warn_once(format!(
            "the MCP server {} did not list its {}: {why}",
            self.name,
            list.name()
        ));
    }

    pub(super) fn refresh_timer_ran_out(&mut self, scheduler: &mut Scheduler, id: Id) {
        if self.refresh.stream_timer == Some(id) {
            return self.standing_stream_settled(scheduler, false);
        }
        match mem::take(&mut self.refresh.state) {
            State::Reading {
                tag,
                listing,
                is_awaited: true,
                ..
            } => {
                let timer = scheduler.timer(LATE_MS);
                self.refresh.state = State::Reading {
                    tag,
                    listing,
                    timer,
                    is_awaited: false,
                };
            }
            State::Reading { tag, listing, .. } => {
                self.abandon(scheduler, tag);
                self.warn_unlisted(listing.list, "it timed out");
                self.advance_refresh(scheduler);
            }
            State::Resting(_) | State::Idle => self.read_stale_list(scheduler, false),
        }
    }
}
