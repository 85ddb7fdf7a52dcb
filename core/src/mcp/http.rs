//! The streamable HTTP transport.
//!
//! Each message is a POST of its own. The response is one JSON document, or a stream of events in
//! which other messages may come before the answer. Within a session, a stream that ends before
//! its answer is resumed with a GET from its last event.

use core::mem;
use core::ops::ControlFlow;

use super::reading;
use super::transport::{GRACE_MS, Incoming, NO_ANSWER, RequestError, templates};
use crate::io::{Http, Id, Op, Text};
use crate::prelude::*;
use crate::scheduler::{Scheduler, Wake};
use crate::util::lines::LINE_LIMIT;
use crate::util::sse::Events;
use crate::util::text::{head, lossy, one_line, to_json};

/// The handshake and each call have timers of their own, so a body may be silent for any time.
const UNLIMITED_MS: u64 = u64::MAX / 2;
/// The wait before a stream is resumed, unless it has named one in a `retry` field.
const RESUME_MS: u64 = 1000;
/// How much of the body of a failed response goes into the error.
const ERROR_BODY_BYTES: usize = 400;

/// A server at a URL. The runtime holds the connections, so opening one of these sends nothing.
pub(super) struct HttpTransport {
    url: Text,
    /// From the settings, for every request.
    headers: Vec<(String, Text)>,
    /// The `mcp-session-id` that the server gave, if it keeps sessions.
    pub session: Option<String>,
    /// Sent as `mcp-protocol-version`. The handshake sets it.
    pub version: Option<String>,
    /// By the id that each waits on: its request, or the timer before it is resumed.
    posts: BTreeMap<Id, Post>,
}

/// A message whose response is being read.
struct Post {
    tag: u64,
    /// 0 until a head has come.
    status: u16,
    body: Body,
}

/// What has come of a response's body.
enum Body {
    /// One document, which is read at its end. A body is this unless its head says otherwise.
    Json(Vec<u8>),
    /// Server-sent events, each of which is a message.
    Events(Events),
    /// The stream closed before its answer, and will be asked for again from this event.
    Resuming(String),
}

/// What a post does after a wake.
enum Next {
    /// Asks for more of the same response.
    Read,
    /// Waits on another id: the timer before a resumption, and then its request.
    WaitFor(Id),
    /// Is over. If it has had no answer, this is why.
    End(String),
}

impl HttpTransport {
    pub(super) fn new(url: &str, headers: &BTreeMap<String, String>) -> HttpTransport {
        HttpTransport {
            url: Text::Template(url.into()),
            headers: templates(headers).collect(),
            session: None,
            version: None,
            posts: BTreeMap::new(),
        }
    }

    pub(super) fn waits_for(&self, id: Id) -> bool {
        self.posts.contains_key(&id)
    }

    pub(super) fn send(
        &mut self,
        scheduler: &mut Scheduler,
        tag: Option<u64>,
        message: &Value,
        headers: Vec<(String, Text)>,
    ) {
        let id = self.post(scheduler, message, headers);
        let Some(tag) = tag else {
            scheduler.retire(id, GRACE_MS);
            return;
        };
        let post = Post {
            tag,
            status: 0,
            body: Body::Json(Vec::new()),
        };
        self.posts.insert(id, post);
    }

    pub(super) fn post(
        &self,
        scheduler: &mut Scheduler,
        message: &Value,
        headers: Vec<(String, Text)>,
    ) -> Id {
        self.request(scheduler, "POST", headers, to_json(message))
    }

    /// Drops the post with this tag, and gives the id that it waited on.
    pub(super) fn forget(&mut self, tag: u64) -> Vec<Id> {
        let forgotten = self.posts.extract_if(.., |_, post| post.tag == tag);
        forgotten.map(|(id, _)| id).collect()
    }

    /// Cancels every post, and tells the server that its session is over.
    pub(super) fn close(&self, scheduler: &mut Scheduler) {
        for id in self.posts.keys() {
            scheduler.abandon(*id);
        }
        if self.session.is_some() {
            let delete = self.request(scheduler, "DELETE", Vec::new(), Vec::new());
            scheduler.retire(delete, GRACE_MS);
        }
    }

    /// Starts a request, with the protocol's headers and then the user's after those given.
    fn request(
        &self,
        scheduler: &mut Scheduler,
        method: &str,
        mut headers: Vec<(String, Text)>,
        body: Vec<u8>,
    ) -> Id {
        let mut add = |name: &str, value: &str| headers.push((name.into(), value.into()));
        add("accept", "application/json, text/event-stream");
        if !body.is_empty() {
            add("content-type", "application/json");
        }
        if let Some(session) = &self.session {
            add("mcp-session-id", session);
        }
        if let Some(version) = &self.version {
            add("mcp-protocol-version", version);
        }
        headers.extend(self.headers.iter().cloned());
        scheduler.start(Op::Http(Http {
            headers_variable: None,
            pairs_variable: None,
            method: method.into(),
            url: self.url.clone(),
            headers,
            body,
        }))
    }

    pub(super) fn wake(&mut self, scheduler: &mut Scheduler, id: Id, wake: Wake) -> Vec<Incoming> {
        let mut incoming = Vec::new();
        let Some(mut post) = self.posts.remove(&id) else {
            return incoming;
        };
        let next = self.advance(scheduler, &mut post, wake, &mut incoming);
        for found in &mut incoming {
            // A response holds the answer to its own request, and to no other.
            if let Incoming::Unreadable { tag, .. } = found {
                *tag = Some(post.tag);
            }
        }
        match next {
            Next::Read => {
                scheduler.pull(id, UNLIMITED_MS);
                self.posts.insert(id, post);
            }
            Next::WaitFor(other) => {
                self.posts.insert(other, post);
            }
            Next::End(message) => {
                scheduler.abandon(id);
                let Post { tag, status, .. } = post;
                let error = RequestError { message, status };
                incoming.push(Incoming::Ended { tag, error });
            }
        }
        incoming
    }

    /// Every transition of a post. The messages that the wake completes go into `incoming`.
    fn advance(
        &mut self,
        scheduler: &mut Scheduler,
        post: &mut Post,
        wake: Wake,
        incoming: &mut Vec<Incoming>,
    ) -> Next {
        match (wake, &mut post.body) {
            (Wake::Head { status, headers }, _) => {
                self.read_head(post, status, &headers);
                Next::Read
            }
            (Wake::Output(_, bytes), Body::Json(json)) if json.len() < LINE_LIMIT => {
                json.extend(bytes);
                Next::Read
            }
            (Wake::Output(_, bytes), Body::Events(events)) if !events.is_overfull() => {
                let _ = events.push(&bytes, &mut collect_into(incoming));
                read_stray(events, incoming);
                Next::Read
            }
            (Wake::Output(..), _) => Next::End("its answer is over 32 MiB".into()),
            (Wake::Done(outcome), Body::Events(events)) => {
                let _ = events.finish(&mut collect_into(incoming));
                read_stray(events, incoming);
                if self.session.is_some()
                    && let Some(last_event) = events.last_id.take()
                {
                    let timer = scheduler.timer(events.retry.unwrap_or(RESUME_MS));
                    post.body = Body::Resuming(last_event);
                    return Next::WaitFor(timer);
                }
                Next::End(outcome.map_or_else(|failure| failure.message, |_| NO_ANSWER.into()))
            }
            (Wake::Alarm, Body::Resuming(last_event)) => {
                let headers = vec![("last-event-id".into(), last_event.as_str().into())];
                post.body = Body::Json(Vec::new());
                Next::WaitFor(self.request(scheduler, "GET", headers, Vec::new()))
            }
            (Wake::Done(Ok(_)), Body::Json(json)) if (200..300).contains(&post.status) => {
                incoming.extend(reading::read(json));
                Next::End(NO_ANSWER.into())
            }
            (Wake::Done(Ok(_)), Body::Json(json)) => {
                let body = one_line(&head(&lossy(json), ERROR_BODY_BYTES));
                Next::End(format!("HTTP {} {body}", post.status))
            }
            (Wake::Done(Err(failure)), _) => Next::End(failure.message),
            _ => Next::End("the request was lost".into()),
        }
    }

    /// A head says what kind of body follows. The first successful one to name a session sets it.
    fn read_head(&mut self, post: &mut Post, status: u16, headers: &[(String, String)]) {
        let header = |name: &str| {
            let (_, value) = headers.iter().find(|(key, _)| key == name)?;
            Some(value)
        };
        if self.session.is_none() && status < 300 {
            self.session = header("mcp-session-id").cloned();
        }
        if header("content-type").is_some_and(|kind| kind.starts_with("text/event-stream")) {
            post.body = Body::Events(Events::keeping_all_stray());
        }
        post.status = status;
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
