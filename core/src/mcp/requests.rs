//! The requests that a server makes of bingo, and the answers that wait to be sent.
//!
//! A server may ask without end and read nothing. So one answer is on its way at a time, the queue
//! behind it has a limit, and a request that finds the queue full gets no answer.

use core::mem;

use url::Url;

use super::server::Server;
use super::transport::{GRACE_MS, Transport};
use crate::io::Id;
use crate::prelude::*;
use crate::scheduler::{Scheduler, Wake};
use crate::util::json::to_json;

/// How many answers may wait.
const QUEUE_LIMIT: usize = 4096;
/// An answer repeats its request's id, so one with a longer id is not kept.
const ID_BYTES: usize = 1024;
/// How long one answer may hold up the others, where each has a request of its own.
const DELIVERY_MS: u64 = 5000;
/// JSON-RPC's error code for a method that the receiver lacks.
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;

/// The answers that one connection is owed.
#[derive(Default)]
pub(super) struct Owed {
    /// The operation that is delivering one.
    pub sending: Option<Id>,
    /// Each with its request's id.
    queue: VecDeque<(Value, Response)>,
    /// Whether a request has been dropped since the queue was last empty.
    has_overflowed: bool,
}

pub(super) enum Response {
    Result(Value),
    /// With its code.
    Error(i32, String),
}

impl Owed {
    /// Forgets them all, for a connection that is closing.
    pub(super) fn close(&mut self, scheduler: &mut Scheduler) {
        if let Some(id) = mem::take(self).sending {
            scheduler.retire(id, GRACE_MS);
        }
    }
}

impl Server {
    pub(super) fn handle_request(
        &mut self,
        scheduler: &mut Scheduler,
        method: &str,
        id: &Value,
        params: &Value,
    ) {
        let response = match method {
            "ping" => Response::Result(json!({})),
            "roots/list" => Response::Result(self.roots()),
            "elicitation/create" => match self.open_form(self.asker_of(id), params) {
                Ok(None) => return self.advance_calls(scheduler),
                Ok(Some(result)) => Response::Result(result),
                Err(why) => Response::Error(INVALID_PARAMS, why),
            },
            _ => Response::Error(METHOD_NOT_FOUND, "bingo has no such method".into()),
        };
        self.respond(scheduler, id, response);
    }

    /// The result of `roots/list`.
    pub(super) fn roots(&self) -> Value {
        let root = |path: &String| {
            let mut uri = Url::parse("file:///").ok()?;
            uri.path_segments_mut()
                .ok()?
                .pop()
                .extend(path.split('/').skip(1));
            Some(json!({"uri": uri.as_str()}))
        };
        json!({"roots": Value::from_iter(self.roots.iter().filter_map(root))})
    }

    pub(super) fn respond(&mut self, scheduler: &mut Scheduler, id: &Value, response: Response) {
        if self.owed.queue.len() < QUEUE_LIMIT && to_json(id).len() <= ID_BYTES {
            self.owed.queue.push_back((id.clone(), response));
            self.send_next_answer(scheduler);
        } else if !mem::replace(&mut self.owed.has_overflowed, true) {
            self.warnings.push(format!(
                "the MCP server {} asks more than can be answered, so some requests are dropped",
                self.name
            ));
        }
    }

    /// Takes news of the answer that is on its way. Whatever it is, the next one may go.
    pub(super) fn answer_delivered(&mut self, scheduler: &mut Scheduler, id: Id, wake: &Wake) {
        match wake {
            Wake::Head { .. } => scheduler.drain(id, GRACE_MS),
            _ => scheduler.abandon(id),
        }
        self.owed.sending = None;
        self.owed.has_overflowed &= !self.owed.queue.is_empty();
        self.send_next_answer(scheduler);
    }

    fn send_next_answer(&mut self, scheduler: &mut Scheduler) {
        if self.owed.sending.is_none()
            && let Some((id, response)) = self.owed.queue.pop_front()
        {
            let message = match response {
                Response::Result(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
                Response::Error(code, message) => {
                    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
                }
            };
            self.owed.sending = self.transport.deliver(scheduler, &message);
            // A write to a pipe cannot be taken back, and the next would only wait behind it.
            if let Some(id) = self.owed.sending
                && !matches!(self.transport, Transport::Stdio(_))
            {
                scheduler.alarm(id, DELIVERY_MS);
            }
        }
    }

    /// Ends a flood that has outlasted a call. Over HTTP it has ended with the call's response, but
    /// a child would go on, and reading it would slow the rest of the run.
    pub(super) fn end_flood(&mut self, scheduler: &mut Scheduler) {
        if !self.owed.has_overflowed {
            return;
        }
        self.owed.close(scheduler);
        if matches!(self.transport, Transport::Stdio(_)) {
            self.fail(scheduler, "it floods bingo with requests".into());
        }
    }
}
