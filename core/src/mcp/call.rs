//! The calls of a server's tools, resources and prompts, from the kernel's request to its result.
//!
//! A tool may have effects, so a call is sent again only when the server says that it has not run
//! or has not finished: its HTTP session has expired, or it answers `input_required`.

use core::mem;

use super::catalog::header_value;
use super::forms::Asker;
use super::remote::Headers;
use super::server::{Answer, Server, State};
use crate::io::{Failure, FailureKind, Id, Returned};
use crate::prelude::*;
use crate::scheduler::{Owner, Scheduler};

/// How long a call may take, unless the server's `timeout` says otherwise.
const CALL_MS: u64 = 300_000;
/// How often one call is sent to a server that keeps answering `input_required`.
const SEND_LIMIT: u32 = 16;

/// A request of the kernel's that has no result yet.
pub(super) struct Call {
    /// What the kernel waits on. [`Call::end`] closes it.
    pub internal_op: Id,
    /// The session that made it.
    pub from: Owner,
    progress: Progress,
    /// Limits the whole call, however often it is sent.
    clock: Clock,
    method: &'static str,
    params: Value,
    headers: Headers,
    times_sent: u32,
}

enum Progress {
    /// It waits for the server to be ready.
    Unsent,
    /// It is in the outbox, with this tag.
    Sent(u64),
    /// It waits for this many forms, which go with it the next time.
    Asking(usize),
}

enum Clock {
    Running(Id),
    /// While a person is asked, with the milliseconds that are left.
    Stopped(u64),
}

impl Call {
    pub(super) fn tag(&self) -> Option<u64> {
        match self.progress {
            Progress::Sent(tag) => Some(tag),
            Progress::Unsent | Progress::Asking(_) => None,
        }
    }

    pub(super) fn timer(&self) -> Option<Id> {
        match self.clock {
            Clock::Running(timer) => Some(timer),
            Clock::Stopped(_) => None,
        }
    }

    fn end(self, scheduler: &mut Scheduler, result: Result<Value, String>) {
        let outcome = result
            .map(Returned::json)
            .map_err(|why| Failure::new(FailureKind::Other, why));
        if let Some(timer) = self.timer() {
            scheduler.cancel(timer);
        }
        scheduler.finish(self.internal_op, outcome);
    }
}

impl Server {
    /// Starts a call, whose result closes `internal_op`.
    pub(super) fn call(
        &mut self,
        scheduler: &mut Scheduler,
        (internal_op, from): (Id, Owner),
        method: &'static str,
        params: Value,
        mut headers: Headers,
    ) {
        if let Some(name) = params["name"].as_str().or(params["uri"].as_str()) {
            headers.push(("mcp-name".into(), header_value(name)));
        }
        self.refresh.readings = 0;
        self.forms.asked = 0;
        self.calls.push(Call {
            internal_op,
            from,
            progress: Progress::Unsent,
            clock: Clock::Running(scheduler.timer(self.call_ms())),
            method,
            params,
            headers,
            times_sent: 0,
        });
        self.advance_calls(scheduler);
    }

    fn call_ms(&self) -> u64 {
        self.config.timeout.unwrap_or(CALL_MS)
    }

    /// Sends the waiting calls if the server is ready, and fails all calls if it is down. Their
    /// clocks run while no form is open.
    pub(super) fn advance_calls(&mut self, scheduler: &mut Scheduler) {
        if !matches!(self.state, State::Ready | State::Starting { .. }) {
            let why = self
                .failure()
                .unwrap_or("its server was disconnected".into());
            for call in mem::take(&mut self.calls) {
                call.end(scheduler, Err(why.clone()));
            }
        }
        let takes_calls = matches!(self.state, State::Ready) && self.refresh.stream_timer.is_none();
        for mut call in mem::take(&mut self.calls) {
            if takes_calls && matches!(call.progress, Progress::Unsent) {
                let tag = self.request(
                    scheduler,
                    call.method,
                    call.params.clone(),
                    call.headers.clone(),
                );
                call.progress = Progress::Sent(tag);
                call.times_sent += 1;
            }
            call.clock = match (call.clock, self.forms.open.is_empty()) {
                (Clock::Stopped(left), true) => Clock::Running(scheduler.timer(left)),
                (Clock::Running(timer), false) if let Some(left) = scheduler.until_alarm(timer) => {
                    scheduler.cancel(timer);
                    Clock::Stopped(left)
                }
                (clock, _) => clock,
            };
            self.calls.push(call);
        }
    }

    /// Ends the call at this index of `calls`, or has it sent again.
    pub(super) fn call_answered(&mut self, scheduler: &mut Scheduler, at: usize, answer: Answer) {
        let is_ready = matches!(self.state, State::Ready);
        let has_session = self.transport.has_session();
        let call = &mut self.calls[at];
        call.progress = Progress::Unsent;
        // A server that is not ready is already getting a new session, for another call's sake.
        let may_have_expired = call.times_sent == 1 && (has_session || !is_ready);
        match answer {
            // The server has forgotten the session, so the call has not run. It goes again later.
            Err(error) if error.status == 404 && may_have_expired => {
                self.start_new_session(scheduler);
            }
            Err(error) => self.end_call(scheduler, at, Err(error.message)),
            Ok(result) if result["resultType"] == "input_required" => {
                match self.gather_input(at, &result) {
                    Ok(()) => self.advance_calls(scheduler),
                    Err(why) => self.end_call(scheduler, at, Err(why)),
                }
            }
            Ok(result) => self.end_call(scheduler, at, Ok(result)),
        }
    }

    fn end_call(&mut self, scheduler: &mut Scheduler, at: usize, result: Result<Value, String>) {
        let call = self.calls.remove(at);
        self.drop_forms_of(scheduler, call.internal_op);
        call.end(scheduler, result);
        self.advance_calls(scheduler);
    }

    /// Answers what it can of a server's questions, and opens a form for each of the others.
    fn gather_input(&mut self, at: usize, result: &Value) -> Result<(), String> {
        if self.calls[at].times_sent == SEND_LIMIT {
            return Err(format!(
                "the server still asks for input after {SEND_LIMIT} rounds"
            ));
        }
        let (mut responses, mut forms) = (serde_json::Map::new(), 0);
        for (key, request) in result["inputRequests"].as_object().into_iter().flatten() {
            let asker = Asker::Input {
                call: self.calls[at].internal_op,
                key: key.clone(),
            };
            let response = match request["method"].as_str().unwrap_or_default() {
                "roots/list" => Some(self.roots()),
                "elicitation/create" => self.open_form(asker, &request["params"])?,
                _ => {
                    return Err(format!(
                        "the server asks for input that bingo cannot give: {}",
                        request["method"]
                    ));
                }
            };
            match response {
                Some(response) => drop(responses.insert(key.clone(), response)),
                None => forms += 1,
            }
        }
        let call = &mut self.calls[at];
        if let Some(params) = call.params.as_object_mut() {
            params.retain(|key, _| key != "requestState" && key != "inputResponses");
            let state = result.get("requestState").filter(|it| !it.is_null());
            params.extend(state.map(|it| ("requestState".into(), it.clone())));
            if !responses.is_empty() {
                params.insert("inputResponses".into(), responses.into());
            }
        }
        if forms > 0 {
            call.progress = Progress::Asking(forms);
        }
        Ok(())
    }

    /// Takes the result of a form that [`Server::gather_input`] opened.
    pub(super) fn add_input(&mut self, internal_op: Id, key: &str, response: Value) {
        if let Some(call) = self
            .calls
            .iter_mut()
            .find(|it| it.internal_op == internal_op)
        {
            call.params["inputResponses"][key] = response;
            call.progress = match call.progress {
                Progress::Asking(left @ 2..) => Progress::Asking(left - 1),
                _ => Progress::Unsent,
            };
        }
    }

    pub(super) fn call_timed_out(&mut self, scheduler: &mut Scheduler, internal_op: Id) {
        let why = format!("it timed out after {} ms", self.call_ms());
        self.cancel_call(scheduler, internal_op, why);
        self.end_flood(scheduler);
    }

    /// Fails a call, if it is one of this server's, and tells the server to stop working on it.
    pub(super) fn cancel_call(&mut self, scheduler: &mut Scheduler, internal_op: Id, why: String) {
        let Some(at) = self
            .calls
            .iter()
            .position(|it| it.internal_op == internal_op)
        else {
            return;
        };
        let id = self.calls[at]
            .tag()
            .and_then(|tag| self.abandon(scheduler, tag));
        // In the modern revision, closing the response is what cancels a call over HTTP.
        if let Some(id) = id.filter(|_| !self.is_modern_http()) {
            let notification = json!({
                "jsonrpc": "2.0",
                "method": "notifications/cancelled",
                "params": {"requestId": id, "reason": why},
            });
            self.send_untagged(scheduler, &notification);
        }
        self.end_call(scheduler, at, Err(why));
    }
}
