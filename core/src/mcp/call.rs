//! The calls of a server's tools, from the kernel's request to its result.
//!
//! A tool may have effects, so a call is sent again only when the server says that it has not run
//! or has not finished: its HTTP session has expired, or it answers `input_required`.

use core::mem;

use super::handshake::Step;
use super::server::{Answer, Server, State};
use super::transport::Transport;
use crate::io::{Failure, FailureKind, Id, Returned, Text};
use crate::prelude::*;
use crate::scheduler::Scheduler;

/// How long a call may take, unless the server's `timeout` says otherwise.
const CALL_MS: u64 = 300_000;
/// How often one call is sent to a server that keeps answering `input_required`.
const SEND_LIMIT: u32 = 8;

/// A `tools/call` that has no result yet.
pub(super) struct Call {
    /// What the kernel waits on. [`Call::end`] closes it.
    pub internal_op: Id,
    /// Limits the whole call, however often it is sent.
    pub timer: Id,
    /// The tag of its request, or `None` while it waits to be sent.
    pub tag: Option<u64>,
    params: Value,
    headers: Vec<(String, Text)>,
    times_sent: u32,
}

impl Call {
    fn end(self, scheduler: &mut Scheduler, result: Result<Value, String>) {
        let outcome = match result {
            Ok(result) => Ok(Returned::json(result)),
            Err(why) => Err(Failure::new(FailureKind::Other, why)),
        };
        scheduler.cancel(self.timer);
        scheduler.finish(self.internal_op, outcome);
    }
}

impl Server {
    /// Starts a call. `tool` is the model's name for one of this server's tools.
    pub(super) fn call(
        &mut self,
        scheduler: &mut Scheduler,
        internal_op: Id,
        tool: &str,
        arguments: Value,
    ) {
        let Some(tool) = self.tool(tool) else { return };
        self.calls.push(Call {
            internal_op,
            timer: scheduler.timer(self.call_ms()),
            tag: None,
            headers: tool.headers(&arguments),
            params: json!({"name": tool.own_name, "arguments": arguments}),
            times_sent: 0,
        });
        self.advance_calls(scheduler);
    }

    fn call_ms(&self) -> u64 {
        self.config.timeout.unwrap_or(CALL_MS)
    }

    /// Sends the waiting calls if the server is ready, and fails all calls if it is down.
    pub(super) fn advance_calls(&mut self, scheduler: &mut Scheduler) {
        for mut call in mem::take(&mut self.calls) {
            match self.state {
                State::Ready if call.tag.is_none() => {
                    let params = call.params.clone();
                    let headers = call.headers.clone();
                    call.tag = Some(self.request(scheduler, "tools/call", params, headers));
                    call.times_sent += 1;
                    self.calls.push(call);
                }
                State::Ready | State::Starting { .. } => self.calls.push(call),
                State::Failed(_) | State::Disabled => {
                    let why = self.failure();
                    let why = why.unwrap_or("its server was disconnected".into());
                    call.end(scheduler, Err(why));
                }
            }
        }
    }

    /// Ends the call at this index of `calls`, or has it sent again.
    pub(super) fn call_answered(&mut self, scheduler: &mut Scheduler, at: usize, answer: Answer) {
        let is_ready = matches!(self.state, State::Ready);
        let has_session =
            matches!(&self.transport, Transport::Http(http) if http.session.is_some());
        let call = &mut self.calls[at];
        call.tag = None;
        // A server that is not ready is already getting a new session, for another call's sake.
        let may_have_expired = call.times_sent == 1 && (has_session || !is_ready);
        match answer {
            // The server has forgotten the session, so the call has not run. It goes again later.
            Err(error) if error.status == 404 && may_have_expired => {
                if is_ready {
                    let step = Step::Initialize {
                        may_fall_back: false,
                    };
                    self.start_handshake(scheduler, step);
                }
            }
            Err(error) => self.calls.remove(at).end(scheduler, Err(error.message)),
            Ok(result) if result["resultType"] == "input_required" => {
                self.input_required(scheduler, at, &result);
            }
            Ok(result) => self.calls.remove(at).end(scheduler, Ok(result)),
        }
    }

    /// A server that asks no question only wants the call again, with the state that it gave.
    fn input_required(&mut self, scheduler: &mut Scheduler, at: usize, result: &Value) {
        let questions = result["inputRequests"].as_object();
        let has_questions = questions.is_some_and(|questions| !questions.is_empty());
        if has_questions || self.calls[at].times_sent == SEND_LIMIT {
            let why = "the server asks for input, which bingo cannot give";
            self.calls.remove(at).end(scheduler, Err(why.into()));
        } else {
            self.calls[at].params["requestState"] = result["requestState"].clone();
            self.advance_calls(scheduler);
        }
    }

    pub(super) fn call_timed_out(&mut self, scheduler: &mut Scheduler, internal_op: Id) {
        let why = format!("it timed out after {} ms", self.call_ms());
        self.cancel_call(scheduler, internal_op, why);
        self.end_flood(scheduler);
    }

    /// Fails a call, if it is one of this server's, and tells the server to stop working on it.
    pub(super) fn cancel_call(&mut self, scheduler: &mut Scheduler, internal_op: Id, why: String) {
        let is_it = |call: &Call| call.internal_op == internal_op;
        let Some(at) = self.calls.iter().position(is_it) else {
            return;
        };
        let call = self.calls.remove(at);
        if let Some(tag) = call.tag {
            self.transport.abandon(scheduler, tag);
            // In the modern revision, closing the response is what cancels a call over HTTP.
            if !self.is_modern_http() {
                let notification = json!({
                    "jsonrpc": "2.0",
                    "method": "notifications/cancelled",
                    "params": {"requestId": tag, "reason": why},
                });
                self.send_untagged(scheduler, &notification);
            }
        }
        call.end(scheduler, Err(why));
    }
}
