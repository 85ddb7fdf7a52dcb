//! The streamable HTTP transport.
//!
//! Each message is a POST of its own. The response is one JSON document, or a stream of events in
//! which other messages may come before the answer. Before revision 2026-07-28, a stream that ends
//! before its answer is resumed with a GET from its last event, and the message is never sent
//! again.
//!
//! One more stream, the *standing* one, stays open for what the server says of its own accord.

use core::mem;
use core::ops::ControlFlow;

use super::handshake::MODERN;
use super::reading;
use super::remote::{Head, Headers, Remote};
use super::transport::{GRACE_MS, Incoming, NO_ANSWER, RequestError};
use crate::io::Id;
use crate::prelude::*;
use crate::scheduler::{Scheduler, UNLIMITED_MS, Wake};
use crate::util::json::to_json;
use crate::util::lines::LINE_LIMIT;
use crate::util::sse::Events;

/// The tag of the standing stream. No request has it.
pub(super) const STANDING: u64 = 0;
/// The wait before a stream is resumed, unless it has named one in a `retry` field.
const RESUME_MS: u64 = 1000;
/// The wait doubles each time that nothing has come, from at least the first of these up to the
/// second.
const BACKOFF_MS: (u64, u64) = (100, 60_000);
/// How often in a row the resumption of a request's stream may fail.
const RESUME_LIMIT: u32 = 6;

/// A server at a URL. The runtime holds the connections, so opening one of these sends nothing.
pub(super) struct HttpTransport {
    pub remote: Remote,
    /// The `mcp-session-id` that the server gave, if it keeps sessions.
    pub session: Option<String>,
    /// Sent as `mcp-protocol-version`. The handshake sets it.
    pub version: Option<String>,
    /// By the id that each waits on: its request, or the timer before it is resumed.
    exchanges: BTreeMap<Id, Exchange>,
}

/// A response that is being read.
#[derive(Default)]
struct Exchange {
    tag: u64,
    head: Head,
    body: Body,
    /// The `id` and the `retry` of the last events that had them.
    last_event: Option<String>,
    retry_ms: Option<u64>,
    /// How often it has been resumed since an event last came.
    resumptions: u32,
    /// The request that opens the standing stream, in the revision where that is not a GET.
    subscription: Option<(Value, Headers)>,
}

/// What has come of a response's body.
#[derive(Default)]
enum Body {
    /// Its head has not come, or it waits to be resumed.
    #[default]
    Awaited,
    /// One document, which is read at its end.
    Json(Vec<u8>),
    /// Server-sent events, each of which is a message.
    Events(Events),
}

/// What an exchange does after a wake.
enum Next {
    /// Asks for more of the same response.
    Read,
    /// Waits on another id: the timer before a resumption, and then its request.
    WaitFor(Id),
    /// Is over. If it has had no answer, this is why.
    End(RequestError),
}

impl HttpTransport {
    pub(super) fn new(remote: Remote) -> HttpTransport {
        HttpTransport {
            remote,
            session: None,
            version: None,
            exchanges: BTreeMap::new(),
        }
    }

    pub(super) fn waits_for(&self, id: Id) -> bool {
        self.exchanges.contains_key(&id)
    }

    pub(super) fn send(
        &mut self,
        scheduler: &mut Scheduler,
        tag: Option<u64>,
        message: &Value,
        headers: Headers,
    ) {
        let id = self.post(scheduler, message, headers);
        match tag {
            Some(tag) => drop(self.exchanges.insert(
                id,
                Exchange {
                    tag,
                    ..Exchange::default()
                },
            )),
            None => scheduler.retire(id, GRACE_MS),
        }
    }

    pub(super) fn post(&self, scheduler: &mut Scheduler, message: &Value, headers: Headers) -> Id {
        self.request(scheduler, "POST", headers, to_json(message))
    }

    /// Opens the standing stream, unless it is open.
    pub(super) fn listen(
        &mut self,
        scheduler: &mut Scheduler,
        subscription: Option<(Value, Headers)>,
        is_again: bool,
    ) {
        if self.exchanges.values().all(|it| it.tag != STANDING) {
            let exchange = Exchange {
                tag: STANDING,
                subscription,
                resumptions: is_again.into(),
                ..Exchange::default()
            };
            self.exchanges
                .insert(self.reopen(scheduler, &exchange), exchange);
        }
    }

    /// Drops the exchange with this tag, and gives the id that it waited on.
    pub(super) fn forget(&mut self, tag: u64) -> Vec<Id> {
        let forgotten = self.exchanges.extract_if(.., |_, it| it.tag == tag);
        forgotten.map(|(id, _)| id).collect()
    }

    /// Cancels every exchange, and tells the server that its session is over.
    pub(super) fn close(&self, scheduler: &mut Scheduler) {
        for id in self.exchanges.keys() {
            scheduler.abandon(*id);
        }
        if self.session.is_some() {
            let delete = self.request(scheduler, "DELETE", Vec::new(), Vec::new());
            scheduler.retire(delete, GRACE_MS);
        }
    }

    /// Starts a request, with the protocol's headers after those given.
    fn request(
        &self,
        scheduler: &mut Scheduler,
        method: &str,
        mut headers: Headers,
        body: Vec<u8>,
    ) -> Id {
        let mut add = |name: &str, value: &str| headers.push((name.into(), value.into()));
        add("accept", "application/json, text/event-stream");
        if let Some(session) = &self.session {
            add("mcp-session-id", session);
        }
        if let Some(version) = &self.version {
            add("mcp-protocol-version", version);
        }
        self.remote
            .request(scheduler, (method, &self.remote.url), headers, body)
    }

    fn reopen(&self, scheduler: &mut Scheduler, exchange: &Exchange) -> Id {
        if let Some((message, headers)) = &exchange.subscription {
            return self.post(scheduler, message, headers.clone());
        }
        let from = exchange.last_event.as_deref();
        let headers = Vec::from_iter(from.map(|it| ("last-event-id".into(), it.into())));
        self.request(scheduler, "GET", headers, Vec::new())
    }

    pub(super) fn wake(&mut self, scheduler: &mut Scheduler, id: Id, wake: Wake) -> Vec<Incoming> {
        let mut incoming = Vec::new();
        let Some(mut exchange) = self.exchanges.remove(&id) else {
            return incoming;
        };
        let next = self.advance(scheduler, &mut exchange, wake, &mut incoming);
        let own = exchange.tag;
        // A response holds the answer to its own request, and to no other.
        incoming.retain_mut(|found| match found {
            Incoming::Unreadable { tag, .. } => *tag.insert(own) != STANDING,
            _ => true,
        });
        match next {
            Next::Read => {
                // The handshake and each call have timers of their own.
                scheduler.pull(id, UNLIMITED_MS);
                self.exchanges.insert(id, exchange);
            }
            Next::WaitFor(other) => {
                scheduler.abandon(id);
                self.exchanges.insert(other, exchange);
            }
            Next::End(mut error) => {
                scheduler.abandon(id);
                // The request itself was taken, so nothing may go by the status and send it again.
                if own != STANDING && exchange.last_event.is_some() {
                    error = RequestError::new(error.message);
                }
                incoming.push(Incoming::Ended { tag: own, error });
            }
        }
        incoming
    }

    /// Every transition of an exchange. The messages that the wake completes go into `incoming`.
    fn advance(
        &mut self,
        scheduler: &mut Scheduler,
        exchange: &mut Exchange,
        wake: Wake,
        incoming: &mut Vec<Incoming>,
    ) -> Next {
        let head = &exchange.head;
        match (wake, &mut exchange.body) {
            (Wake::Head { status, headers }, _) => {
                self.read_head(exchange, Head::new(status, &headers), incoming);
                Next::Read
            }
            (Wake::Output(_, bytes), Body::Json(json)) if json.len() < LINE_LIMIT => {
                json.extend(bytes);
                Next::Read
            }
            (Wake::Output(_, bytes), Body::Events(events)) if !events.is_overfull() => {
                let _ = events.push(&bytes, &mut collect_into(incoming));
                read_stray(events, incoming);
                if !incoming.is_empty() {
                    exchange.resumptions = 0;
                }
                Next::Read
            }
            (Wake::Output(..), _) => Next::End(head.error("its answer is over 32 MiB".into())),
            (Wake::Alarm, Body::Awaited) => Next::WaitFor(self.reopen(scheduler, exchange)),
            (Wake::Done(outcome), Body::Events(events)) => {
                // An event that a broken connection has cut short will come again.
                let is_resumable = events.last_id.is_some() || exchange.last_event.is_some();
                if outcome.is_ok() || !is_resumable {
                    let _ = events.finish(&mut collect_into(incoming));
                    read_stray(events, incoming);
                }
                if events.last_id.is_some() && events.last_id != exchange.last_event {
                    exchange.last_event = events.last_id.take();
                    exchange.resumptions = 0;
                }
                exchange.retry_ms = events.retry.or(exchange.retry_ms);
                self.resume(
                    scheduler,
                    exchange,
                    outcome.map_or_else(|it| it.message, |_| NO_ANSWER.into()),
                )
            }
            (Wake::Done(Ok(_)), Body::Json(json)) if head.is_success() => {
                incoming.extend(reading::read(json));
                Next::End(head.error(NO_ANSWER.into()))
            }
            (Wake::Done(Ok(_)), Body::Json(json)) => {
                let error = head.refusal(json);
                self.refused(scheduler, exchange, error, incoming)
            }
            (Wake::Done(outcome), _) => self.resume(
                scheduler,
                exchange,
                outcome.map_or_else(|it| it.message, |_| NO_ANSWER.into()),
            ),
            _ => Next::End(head.error("the request was lost".into())),
        }
    }

    fn refused(
        &self,
        scheduler: &mut Scheduler,
        exchange: &mut Exchange,
        error: RequestError,
        incoming: &mut Vec<Incoming>,
    ) -> Next {
        let may_pass = matches!(error.status, 408 | 409 | 429 | 500 | 502..=504);
        if exchange.tag == STANDING && may_pass {
            return self.resume(scheduler, exchange, error.message);
        }
        if exchange.tag == STANDING || exchange.last_event.is_none() {
            return Next::End(error);
        }
        let why = format!("its stream broke off: {}", error.message);
        exchange.head = Head::default();
        match error.status {
            401 if exchange.resumptions == 1 => incoming.push(Incoming::TokenRefused),
            401 => {}
            _ if may_pass => {}
            _ => return Next::End(RequestError::new(why)),
        }
        self.resume(scheduler, exchange, why)
    }

    /// Waits to ask for a stream again that has ended for this reason, if it can be asked for.
    fn resume(&self, scheduler: &mut Scheduler, exchange: &mut Exchange, why: String) -> Next {
        // A server may close a call's stream each time, to be polled.
        let was_polled =
            exchange.tag != STANDING && exchange.head.is_success() && exchange.resumptions > 0;
        if was_polled {
            exchange.resumptions = 0;
        }
        let is_resumable = exchange.last_event.is_some()
            && exchange.resumptions < RESUME_LIMIT
            && self.version.as_deref() != Some(MODERN);
        if exchange.tag != STANDING && !is_resumable {
            return Next::End(exchange.head.error(why));
        }
        let named = exchange.retry_ms.unwrap_or(RESUME_MS);
        let (least, most) = BACKOFF_MS;
        let grown = named
            .max(least)
            .saturating_mul(1 << exchange.resumptions.min(10))
            .min(most);
        let is_first = exchange.resumptions == 0 && exchange.tag != STANDING && !was_polled;
        exchange.resumptions += 1;
        exchange.head = Head::default();
        exchange.body = Body::Awaited;
        Next::WaitFor(scheduler.timer(if is_first { named } else { grown.max(named) }))
    }

    /// A head says what kind of body follows. The first successful one to name a session sets it.
    fn read_head(&mut self, exchange: &mut Exchange, mut head: Head, incoming: &mut Vec<Incoming>) {
        if self.session.is_none() && head.is_success() && self.version.as_deref() != Some(MODERN) {
            self.session = head.session.take();
        }
        exchange.body = match head.is_stream && !matches!(head.status, 401 | 403) {
            true => Body::Events(Events::keeping_all_stray()),
            false => Body::Json(Vec::new()),
        };
        if exchange.tag == STANDING {
            let has_gap =
                exchange.resumptions > 0 && exchange.last_event.is_none() && head.is_success();
            incoming.push(Incoming::Listening { has_gap });
        }
        exchange.head = head;
    }
}

/// A reader of events that keeps each message, and never stops early.
fn collect_into(incoming: &mut Vec<Incoming>) -> impl FnMut(&[u8]) -> ControlFlow<()> {
    |data| {
        incoming.extend(reading::read(data));
        ControlFlow::Continue(())
    }
}

/// Reads the lines that are no part of an event. Text in front of `data:` makes an answer one.
fn read_stray(events: &mut Events, incoming: &mut Vec<Incoming>) {
    let stray = mem::take(&mut events.stray);
    let lines = stray.split_inclusive(|&byte| byte == b'\n');
    incoming.extend(lines.flat_map(reading::read));
}
