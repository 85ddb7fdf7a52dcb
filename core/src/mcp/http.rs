//! The streamable HTTP transport.

use core::ops::ControlFlow;

use super::transport::{Incoming, message};
use crate::io::{Http, Id, Op, Text};
use crate::prelude::*;
use crate::scheduler::{Scheduler, Wake};
use crate::util::lines::LINE_LIMIT;
use crate::util::sse::Events;
use crate::util::text::{head, lossy, one_line};

/// The server's own timers limit each request, so a body may take any time.
const UNLIMITED_MS: u64 = u64::MAX / 2;

pub(super) struct HttpTransport {
    pub url: Text,
    pub headers: Vec<(String, Text)>,
    pub session: Option<String>,
    pub version: Option<String>,
    pub posts: BTreeMap<Id, Post>,
}

pub(super) struct Post {
    pub tag: u64,
    pub status: u16,
    pub body: Body,
}

pub(super) enum Body {
    Json(Vec<u8>),
    Events(Events),
    /// The stream closed before its answer, and will be asked for again from this event.
    Resuming(String),
}

impl HttpTransport {
    pub(super) fn request(
        &self,
        scheduler: &mut Scheduler,
        method: &str,
        mut headers: Vec<(String, Text)>,
        body: Vec<u8>,
    ) -> Id {
        let known = [
            ("accept", Some("application/json, text/event-stream")),
            (
                "content-type",
                Some("application/json").filter(|_| !body.is_empty()),
            ),
            ("mcp-session-id", self.session.as_deref()),
            ("mcp-protocol-version", self.version.as_deref()),
        ];
        headers.extend(
            known
                .into_iter()
                .filter_map(|(name, value)| Some((name.into(), value?.into()))),
        );
        headers.extend(self.headers.iter().cloned());
        scheduler.start(Op::Http(Http {
            method: method.into(),
            url: self.url.clone(),
            headers,
            body,
        }))
    }

    pub(super) fn wake(&mut self, scheduler: &mut Scheduler, id: Id, wake: Wake) -> Vec<Incoming> {
        let Some(mut post) = self.posts.remove(&id) else {
            return Vec::new();
        };
        let mut incoming = Vec::new();
        let mut each = |data: &[u8]| {
            incoming.extend(message(data));
            ControlFlow::<()>::Continue(())
        };
        let next = match (wake, &mut post.body) {
            (Wake::Head { status, headers }, body) => {
                let header = |name: &str| {
                    headers
                        .iter()
                        .find(|(key, _)| key == name)
                        .map(|(_, value)| value)
                };
                self.session = self
                    .session
                    .take()
                    .or(header("mcp-session-id").filter(|_| status < 300).cloned());
                if header("content-type").is_some_and(|kind| kind.starts_with("text/event-stream"))
                {
                    *body = Body::Events(Events::default());
                }
                post.status = status;
                Ok(id)
            }
            (Wake::Output(_, bytes), Body::Json(json)) if json.len() < LINE_LIMIT => {
                json.extend(bytes);
                Ok(id)
            }
            (Wake::Output(_, bytes), Body::Events(events)) if !events.is_overfull() => {
                let _ = events.push(&bytes, &mut each);
                Ok(id)
            }
            (Wake::Output(..), _) => Err(Some("its answer is over 32 MiB".into())),
            (Wake::Alarm, Body::Resuming(last)) => {
                let request = self.request(
                    scheduler,
                    "GET",
                    vec![("last-event-id".into(), last.as_str().into())],
                    Vec::new(),
                );
                post.body = Body::Json(Vec::new());
                Ok(request)
            }
            (Wake::Done(outcome), Body::Events(events)) => {
                let _ = events.finish(&mut each);
                match (
                    events.last_id.take().filter(|_| self.session.is_some()),
                    events.retry,
                ) {
                    (Some(last), wait) => {
                        post.body = Body::Resuming(last);
                        Ok(scheduler.timer(wait.unwrap_or(1000)))
                    }
                    (None, _) => Err(outcome.err().map(|failure| failure.message)),
                }
            }
            (Wake::Done(Ok(_)), Body::Json(json)) if (200..300).contains(&post.status) => {
                let _ = each(json);
                Err(None)
            }
            (Wake::Done(Ok(_)), Body::Json(json)) => Err(Some(format!(
                "HTTP {} {}",
                post.status,
                one_line(&head(&lossy(json), 400))
            ))),
            (Wake::Done(Err(failure)), _) => Err(Some(failure.message)),
            _ => Err(Some("the request was lost".into())),
        };
        match next {
            Ok(next) => {
                if next == id {
                    scheduler.pull(id, UNLIMITED_MS);
                }
                self.posts.insert(next, post);
            }
            Err(error) => {
                scheduler.abandon(id);
                incoming.push(Incoming::Ended {
                    tag: post.tag,
                    status: post.status,
                    error,
                });
            }
        }
        incoming
    }
}
