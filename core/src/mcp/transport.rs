//! The three ways that messages reach an MCP server: a child's stdio, streamable HTTP, and the host
//! program.

use super::ServerConfig;
use super::http::{Body, HttpTransport, Post};
use crate::io::{Failure, Id, Op, Returned, Stream, Text};
use crate::prelude::*;
use crate::process::ChildEnv;
use crate::scheduler::{InternalOp, Scheduler, Wake};
use crate::util::lines::{Line, Lines};
use crate::util::text::{Clipped, one_line, push_json_line, to_json};

/// How long a server has to leave by itself, or to take a last message.
const GRACE_MS: u64 = 500;

pub(super) enum Transport {
    Closed,
    Stdio {
        child: Id,
        lines: Lines,
        stderr: Clipped,
    },
    Http(Box<HttpTransport>),
    /// The tag of each message that the host has not answered.
    Host {
        server: String,
        asked: BTreeMap<Id, u64>,
    },
}

pub(super) enum Incoming {
    Message(Value),
    /// Nothing more will come in answer to the message with this tag. `error` is set if it was
    /// not accepted.
    Ended {
        tag: u64,
        status: u16,
        error: Option<String>,
    },
    Disconnected(String),
}

fn templates(map: &BTreeMap<String, String>) -> impl Iterator<Item = (String, Text)> {
    map.iter()
        .map(|(name, value)| (name.clone(), Text::Template(value.clone())))
}

impl Transport {
    pub(super) fn open(
        scheduler: &mut Scheduler,
        env: &ChildEnv,
        name: &str,
        config: &ServerConfig,
    ) -> Result<Transport, String> {
        match (config.kind.as_deref(), &config.command, &config.url) {
            (Some("sdk"), ..) => Ok(Transport::Host { server: name.into(), asked: BTreeMap::new() }),
            (None | Some("stdio"), Some(command), _) => {
                let mut spawn =
                    env.spawn([command].into_iter().chain(&config.args).cloned().map(Text::Template).collect());
                spawn.piped = true;
                spawn.env.extend(templates(&config.env));
                spawn.cwd = config.cwd.as_ref().map_or(spawn.cwd.clone(), |cwd| crate::util::path::join(&spawn.cwd, cwd));
                Ok(Transport::Stdio {
                    child: scheduler.start(Op::Spawn(spawn)),
                    lines: Lines::default(),
                    stderr: Clipped::new(600),
                })
            }
            (None | Some("http" | "streamable-http" | "streamableHttp"), _, Some(url)) => {
                let (url, headers) = (Text::Template(url.clone()), templates(&config.headers).collect());
                Ok(Transport::Http(Box::new(HttpTransport { url, headers, session: None, version: None, posts: BTreeMap::new() })))
            }
            (Some("sse"), ..) => {
                Err("bingo lacks the old sse transport; use the server's streamable HTTP address with type http".into())
            }
            _ => Err("it needs a command (type stdio) or a url (type http)".into()),
        }
    }

    pub(super) fn waits_for(&self, id: Id) -> bool {
        match self {
            Transport::Closed => false,
            Transport::Stdio { child, .. } => *child == id,
            Transport::Http(http) => http.posts.contains_key(&id),
            Transport::Host { asked, .. } => asked.contains_key(&id),
        }
    }

    /// Sends a message. What becomes of it arrives under `tag`; without one, nobody waits.
    pub(super) fn send(
        &mut self,
        scheduler: &mut Scheduler,
        tag: Option<u64>,
        message: &Value,
        headers: Vec<(String, Text)>,
    ) {
        let id = match self {
            Transport::Closed => return,
            Transport::Stdio { child, .. } => {
                let mut bytes = Vec::new();
                push_json_line(&mut bytes, message);
                scheduler.start_detached(Op::Feed {
                    child: *child,
                    bytes,
                    last: false,
                });
                return;
            }
            Transport::Http(http) => {
                let id = http.request(scheduler, "POST", headers, to_json(message));
                http.posts.extend(tag.map(|tag| {
                    (
                        id,
                        Post {
                            tag,
                            status: 0,
                            body: Body::Json(Vec::new()),
                        },
                    )
                }));
                id
            }
            Transport::Host { server, asked } => {
                let id = scheduler.send(InternalOp::Host(
                    json!({"subtype": "mcp_message", "server_name": server, "message": message}),
                ));
                asked.extend(tag.map(|tag| (id, tag)));
                id
            }
        };
        if tag.is_none() {
            scheduler.retire(id, GRACE_MS);
        }
    }

    /// Stops listening for an answer. With `answered`, the connection may still be of use.
    pub(super) fn forget(&mut self, scheduler: &mut Scheduler, tag: u64, answered: bool) {
        let ids: Vec<Id> = match self {
            Transport::Http(http) => http
                .posts
                .extract_if(.., |_, post| post.tag == tag)
                .map(|(id, _)| id)
                .collect(),
            Transport::Host { asked, .. } => asked
                .extract_if(.., |_, asked| *asked == tag)
                .map(|(id, _)| id)
                .collect(),
            Transport::Closed | Transport::Stdio { .. } => Vec::new(),
        };
        ids.into_iter().for_each(|id| {
            if answered {
                scheduler.retire(id, GRACE_MS)
            } else {
                scheduler.abandon(id)
            }
        });
    }

    pub(super) fn close(&mut self, scheduler: &mut Scheduler) {
        match core::mem::replace(self, Transport::Closed) {
            Transport::Closed => {}
            Transport::Stdio { child, .. } => {
                scheduler.start_detached(Op::Feed {
                    child,
                    bytes: Vec::new(),
                    last: true,
                });
                scheduler.retire(child, GRACE_MS);
            }
            Transport::Http(http) => {
                http.posts.keys().for_each(|id| scheduler.abandon(*id));
                if http.session.is_some() {
                    let delete = http.request(scheduler, "DELETE", Vec::new(), Vec::new());
                    scheduler.retire(delete, GRACE_MS);
                }
            }
            Transport::Host { asked, .. } => asked.keys().for_each(|id| scheduler.abandon(*id)),
        }
    }

    pub(super) fn wake(&mut self, scheduler: &mut Scheduler, id: Id, wake: Wake) -> Vec<Incoming> {
        match (self, wake) {
            (Transport::Stdio { lines, .. }, Wake::Output(Stream::Out, bytes)) => {
                lines.push(&bytes);
                // Servers print banners and logs on stdout too.
                let incoming = core::iter::from_fn(|| lines.pop()).filter_map(|line| match line {
                    Line::Whole(line) => message(&line),
                    Line::TooLong(_) => Some(Incoming::Disconnected(
                        "it sent a line of over 32 MiB".into(),
                    )),
                });
                incoming.collect()
            }
            (Transport::Stdio { stderr, .. }, Wake::Output(Stream::Err, bytes)) => {
                stderr.push(&bytes);
                Vec::new()
            }
            (Transport::Stdio { stderr, .. }, Wake::Exited(status)) => {
                vec![Incoming::Disconnected(
                    format!("it exited with code {status}. {}", one_line(&stderr.text()))
                        .trim_end()
                        .into(),
                )]
            }
            (Transport::Stdio { .. }, Wake::Done(outcome)) => {
                vec![Incoming::Disconnected(Failure::of(outcome).message)]
            }
            (Transport::Http(http), wake) => http.wake(scheduler, id, wake),
            (Transport::Host { asked, .. }, Wake::Done(outcome)) => {
                let Some(tag) = asked.remove(&id) else {
                    return Vec::new();
                };
                match outcome {
                    Ok(Returned::Document { mut value, .. }) => {
                        let answer = value
                            .get_mut("mcp_response")
                            .map(|answer| Incoming::Message(answer.take()));
                        answer
                            .into_iter()
                            .chain([Incoming::Ended {
                                tag,
                                status: 0,
                                error: None,
                            }])
                            .collect()
                    }
                    outcome => vec![Incoming::Ended {
                        tag,
                        status: 0,
                        error: Some(Failure::of(outcome).message),
                    }],
                }
            }
            _ => Vec::new(),
        }
    }
}

pub(super) fn message(bytes: &[u8]) -> Option<Incoming> {
    serde_json::from_str(&String::from_utf8_lossy(bytes))
        .ok()
        .map(Incoming::Message)
}
