//! Calls of a server's tools.

use super::handshake::Step;
use super::server::{Server, State};
use super::transport::Transport;
use crate::io::{Failure, FailureKind, Id, Returned, Text};
use crate::prelude::*;
use crate::scheduler::Scheduler;

pub(super) const CALL_MS: u64 = 300_000;
/// How often one call is sent, when the server says that it has not run yet.
const SEND_LIMIT: u32 = 8;

pub(super) struct Call {
    pub internal_op: Id,
    pub timer: Id,
    params: Value,
    headers: Vec<(String, Text)>,
    /// `None` while it waits for the server to be ready.
    pub tag: Option<u64>,
    times_sent: u32,
}

impl Server {
    pub(super) fn call(
        &mut self,
        scheduler: &mut Scheduler,
        internal_op: Id,
        tool: &str,
        arguments: Value,
    ) {
        let Some(tool) = self.tool(tool) else { return };
        let (headers, timer) = (
            tool.headers(&arguments),
            scheduler.timer(self.config.timeout.unwrap_or(CALL_MS)),
        );
        self.calls.push(Call {
            internal_op,
            timer,
            params: json!({"name": tool.own_name, "arguments": arguments}),
            headers,
            tag: None,
            times_sent: 0,
        });
        self.advance_calls(scheduler);
    }

    pub(super) fn advance_calls(&mut self, scheduler: &mut Scheduler) {
        for mut call in core::mem::take(&mut self.calls) {
            match self.state {
                State::Ready if call.tag.is_none() => {
                    call.tag = Some(self.request(
                        scheduler,
                        "tools/call",
                        call.params.clone(),
                        call.headers.clone(),
                    ));
                    call.times_sent += 1;
                    self.calls.push(call);
                }
                State::Ready | State::Starting { .. } => self.calls.push(call),
                State::Failed(_) | State::Disabled => call.end(
                    scheduler,
                    Err(self
                        .failure()
                        .unwrap_or("its server was disconnected".into())),
                ),
            }
        }
    }

    pub(super) fn call_answered(
        &mut self,
        scheduler: &mut Scheduler,
        at: usize,
        answer: Result<Value, String>,
        status: u16,
    ) {
        let has_session =
            matches!(&self.transport, Transport::Http(http) if http.session.is_some());
        let call = &mut self.calls[at];
        call.tag = None;
        match answer {
            // The server has forgotten the session, so the call has not run.
            Err(_)
                if status == 404
                    && call.times_sent == 1
                    && (has_session || !matches!(self.state, State::Ready)) =>
            {
                if matches!(self.state, State::Ready) {
                    self.start_handshake(scheduler, Step::Initialize(Some(String::new())));
                }
            }
            Ok(result) if result["resultType"] == "input_required" => {
                let asks_nothing = result["inputRequests"]
                    .as_object()
                    .is_none_or(|requests| requests.is_empty());
                if !asks_nothing || call.times_sent == SEND_LIMIT {
                    return self.calls.remove(at).end(
                        scheduler,
                        Err("the server asks for input, which bingo cannot give".into()),
                    );
                }
                call.params["requestState"] = result["requestState"].clone();
                self.advance_calls(scheduler);
            }
            answer => self.calls.remove(at).end(scheduler, answer),
        }
    }

    pub(super) fn withdraw(
        &mut self,
        scheduler: &mut Scheduler,
        internal_op: Id,
        failure: Failure,
    ) {
        let Some(call) = self
            .calls
            .extract_if(.., |call| call.internal_op == internal_op)
            .next()
        else {
            return;
        };
        if let Some(tag) = call.tag {
            self.transport.forget(scheduler, tag, false);
            // In the newer revision, closing the response is what cancels a call over HTTP.
            if !(self.is_modern && matches!(self.transport, Transport::Http(_))) {
                let params = json!({"requestId": tag, "reason": failure.message});
                self.transport.send(
                    scheduler,
                    None,
                    &json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}),
                    Vec::new(),
                );
            }
        }
        call.end(scheduler, Err(failure.message));
    }
}

impl Call {
    fn end(self, scheduler: &mut Scheduler, result: Result<Value, String>) {
        scheduler.cancel(self.timer);
        scheduler.finish(
            self.internal_op,
            result
                .map(Returned::json)
                .map_err(|why| Failure::new(FailureKind::Other, why)),
        );
    }
}
