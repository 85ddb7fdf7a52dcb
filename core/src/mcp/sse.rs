//! The transport of revision 2024-11-05, which some servers of later ones still use.
//!
//! One GET stays open. Its first event names the URL to which messages are posted, and all that the
//! server says comes as its later events.

use core::mem;
use core::ops::ControlFlow;

use super::reading;
use super::remote::{Head, Remote};
use super::transport::{GRACE_MS, Incoming};
use crate::io::{Id, Text};
use crate::prelude::*;
use crate::scheduler::{Scheduler, UNLIMITED_MS, Wake};
use crate::util::json::to_json;
use crate::util::sse::Events;
use crate::util::text::lossy;

/// How much is kept of a body that is no stream.
const BODY_BYTES: usize = 8192;

pub(super) struct SseTransport {
    pub remote: Remote,
    /// The first message opens it, so that a refusal is that message's.
    stream: Option<(Id, Response)>,
    events: Events,
    pub endpoint: Option<Text>,
    /// The messages that wait for the endpoint.
    waiting: Vec<(Option<u64>, Value)>,
    /// Each with its message's tag.
    posts: BTreeMap<Id, (u64, Response)>,
}

#[derive(Default)]
struct Response {
    head: Head,
    body: Vec<u8>,
}

impl Response {
    /// Takes any news but its end.
    fn read(&mut self, scheduler: &mut Scheduler, id: Id, wake: Wake) {
        match wake {
            Wake::Head { status, headers } => self.head = Head::new(status, &headers),
            Wake::Output(_, bytes) if self.body.len() < BODY_BYTES => self.body.extend(bytes),
            _ => {}
        }
        scheduler.pull(id, UNLIMITED_MS);
    }
}

impl SseTransport {
    pub(super) fn new(remote: Remote) -> SseTransport {
        SseTransport {
            remote,
            stream: None,
            events: Events::default(),
            endpoint: None,
            waiting: Vec::new(),
            posts: BTreeMap::new(),
        }
    }

    pub(super) fn waits_for(&self, id: Id) -> bool {
        self.stream.as_ref().is_some_and(|it| it.0 == id) || self.posts.contains_key(&id)
    }

    pub(super) fn send(&mut self, scheduler: &mut Scheduler, tag: Option<u64>, message: &Value) {
        match (self.post(scheduler, message), tag) {
            (Some(id), Some(tag)) => drop(self.posts.insert(id, (tag, Response::default()))),
            (Some(id), None) => scheduler.retire(id, GRACE_MS),
            (None, _) => self.waiting.push((tag, message.clone())),
        }
        if self.stream.is_none() {
            let headers = vec![("accept".into(), "text/event-stream".into())];
            let id = self
                .remote
                .request(scheduler, ("GET", &self.remote.url), headers, Vec::new());
            self.stream = Some((id, Response::default()));
        }
    }

    /// `None` while there is no endpoint.
    pub(super) fn post(&self, scheduler: &mut Scheduler, message: &Value) -> Option<Id> {
        let target = ("POST", self.endpoint.as_ref()?);
        Some(
            self.remote
                .request(scheduler, target, Vec::new(), to_json(message)),
        )
    }

    pub(super) fn forget(&mut self, tag: u64) -> Vec<Id> {
        self.waiting.retain(|it| it.0 != Some(tag));
        let forgotten = self.posts.extract_if(.., |_, it| it.0 == tag);
        forgotten.map(|(id, _)| id).collect()
    }

    pub(super) fn close(self, scheduler: &mut Scheduler) {
        for id in self.posts.into_keys().chain(self.stream.map(|it| it.0)) {
            scheduler.abandon(id);
        }
    }

    pub(super) fn wake(&mut self, scheduler: &mut Scheduler, id: Id, wake: Wake) -> Vec<Incoming> {
        let Some((tag, mut response)) = self.posts.remove(&id) else {
            return self.wake_stream(scheduler, id, wake);
        };
        let error = match wake {
            Wake::Done(Ok(_)) if response.head.is_success() => {
                return vec![Incoming::Delivered(tag)];
            }
            Wake::Done(Ok(_)) => response.head.refusal(&response.body),
            Wake::Done(Err(failure)) => response.head.error(failure.message),
            wake => {
                response.read(scheduler, id, wake);
                self.posts.insert(id, (tag, response));
                return Vec::new();
            }
        };
        vec![Incoming::Ended { tag, error }]
    }

    fn wake_stream(&mut self, scheduler: &mut Scheduler, id: Id, wake: Wake) -> Vec<Incoming> {
        let Some((_, response)) = &mut self.stream else {
            return Vec::new();
        };
        match wake {
            Wake::Output(_, bytes) if response.head.is_success() => {
                scheduler.pull(id, UNLIMITED_MS);
                self.read_events(scheduler, &bytes)
            }
            Wake::Done(Ok(_)) if !response.head.is_success() => {
                let error = response.head.refusal(&response.body);
                self.stream = None;
                let tags = mem::take(&mut self.waiting)
                    .into_iter()
                    .filter_map(|it| it.0);
                tags.map(|tag| Incoming::Ended {
                    tag,
                    error: error.clone(),
                })
                .collect()
            }
            Wake::Done(outcome) => {
                let why = outcome.map_or_else(|it| it.message, |_| "its event stream ended".into());
                vec![Incoming::Disconnected(why)]
            }
            wake => {
                response.read(scheduler, id, wake);
                Vec::new()
            }
        }
    }

    fn read_events(&mut self, scheduler: &mut Scheduler, bytes: &[u8]) -> Vec<Incoming> {
        let mut incoming = Vec::new();
        let read = self.events.push(bytes, &mut |data| {
            if self.endpoint.is_some() {
                incoming.extend(reading::read(data));
                return ControlFlow::Continue(());
            }
            self.endpoint = self
                .remote
                .resolve(&lossy(data))
                .filter(|_| !data.starts_with(b"{"));
            match self.endpoint {
                Some(_) => ControlFlow::Continue(()),
                None => ControlFlow::Break("its first event names no endpoint on its own origin"),
            }
        });
        let overfull = self
            .events
            .is_overfull()
            .then_some("it sent an event of over 32 MiB");
        if let Some(why) = read.break_value().or(overfull) {
            incoming.push(Incoming::Disconnected(why.into()));
        } else if self.endpoint.is_some() {
            for (tag, message) in mem::take(&mut self.waiting) {
                self.send(scheduler, tag, &message);
            }
        }
        incoming
    }
}
