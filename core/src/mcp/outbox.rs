//! The requests that a server has not answered yet.
//!
//! One that is refused for its token or its revision, or is redirected, has not run, so it is sent
//! again from here, under a new id. Whoever asked knows it by its *tag*, and hears only its last
//! answer.

use super::handshake::{MODERN, capabilities, client_info};
use super::oauth::Task;
use super::remote::Headers;
use super::server::{Answer, Server, State};
use super::transport::RequestError;
use crate::frame::{Code, Error};
use crate::prelude::*;
use crate::scheduler::Scheduler;
use crate::util::text::public_url;

/// How many tokens one request may try, while other processes keep replacing the stored one.
const RENEWAL_LIMIT: u32 = 3;
const REDIRECT_LIMIT: u32 = 3;

pub(super) struct Sent {
    message: Value,
    headers: Headers,
    place: RequestState,
    /// The placeholder of the token that it last went with.
    token: Option<String>,
    renewals: u32,
    redirects: u32,
    has_repeated_version: bool,
}

enum RequestState {
    /// With the transport, under this id.
    Out(u64),
    /// It waits for the credentials, and then goes.
    Held,
    /// It waits for the credentials to note this refusal, and then ends with it.
    Refused(RequestError),
}

impl Server {
    /// Sends a request, or a notification whose delivery matters, and gives its tag. `headers` are
    /// for the modern revision only.
    pub(super) fn request(
        &mut self,
        scheduler: &mut Scheduler,
        method: &str,
        params: Value,
        headers: Headers,
    ) -> u64 {
        let (message, headers) = self.compose(method, params, headers);
        let tag = self.next_id();
        let sent = Sent {
            message,
            headers,
            place: RequestState::Held,
            token: None,
            renewals: 0,
            redirects: 0,
            has_repeated_version: false,
        };
        self.outbox.insert(tag, sent);
        self.transmit(scheduler, tag, tag);
        tag
    }

    /// A message that lacks only its id.
    pub(super) fn compose(
        &self,
        method: &str,
        mut params: Value,
        mut headers: Headers,
    ) -> (Value, Headers) {
        if self.is_modern {
            // With no handshake, each request says what `initialize` would have.
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": MODERN,
                "io.modelcontextprotocol/clientCapabilities": capabilities(),
                "io.modelcontextprotocol/clientInfo": client_info(),
            });
            headers.push(("mcp-method".into(), method.into()));
        } else {
            headers.clear();
        }
        (
            json!({"jsonrpc": "2.0", "method": method, "params": params}),
            headers,
        )
    }

    fn transmit(&mut self, scheduler: &mut Scheduler, tag: u64, id: u64) {
        let Some(sent) = self.outbox.get_mut(&tag) else {
            return;
        };
        sent.place = RequestState::Held;
        if self.credentials.is_busy() {
            return;
        }
        if sent.renewals == 0 && self.credentials.has_expired(scheduler.now) {
            sent.renewals += 1;
            return self.authorize(scheduler, Task::Renew { is_for_call: false });
        }
        if !sent.is_notification() {
            sent.message["id"] = id.into();
        }
        sent.place = RequestState::Out(id);
        sent.token = self
            .credentials
            .token
            .as_ref()
            .map(|it| it.placeholder.clone());
        self.transport
            .send(scheduler, Some(id), &sent.message, sent.headers.clone());
    }

    fn send_again(&mut self, scheduler: &mut Scheduler, tag: u64) {
        let id = self.next_id();
        self.transmit(scheduler, tag, id);
    }

    /// Gives up a request, and gives the id under which the server has it, if it does.
    pub(super) fn abandon(&mut self, scheduler: &mut Scheduler, tag: u64) -> Option<u64> {
        let RequestState::Out(id) = self.outbox.remove(&tag)?.place else {
            return None;
        };
        self.transport.abandon(scheduler, id);
        Some(id)
    }

    /// The ids of those that the server has.
    pub(super) fn awaited_ids(&self) -> Vec<u64> {
        self.outbox.values().filter_map(Sent::id).collect()
    }

    /// A notification has no other answer than its delivery.
    pub(super) fn delivered(&mut self, scheduler: &mut Scheduler, id: u64) {
        if self
            .outbox
            .values()
            .any(|it| it.id() == Some(id) && it.is_notification())
        {
            self.answered(scheduler, id, Ok(Value::Null));
        }
    }

    /// Takes the answer to the message with this id. One that comes late, or twice, is dropped.
    pub(super) fn answered(&mut self, scheduler: &mut Scheduler, id: u64, answer: Answer) {
        let Some((&tag, sent)) = self.outbox.iter_mut().find(|(_, it)| it.id() == Some(id)) else {
            return;
        };
        match answer {
            Err(error) if error.offers_modern && self.is_modern && !sent.has_repeated_version => {
                sent.has_repeated_version = true;
                self.send_again(scheduler, tag);
            }
            Err(mut error) if error.location.is_some() => {
                let location = &error.location.take().unwrap_or_default();
                sent.redirects += 1;
                if sent.redirects <= REDIRECT_LIMIT && self.transport.redirect(location) {
                    return self.send_again(scheduler, tag);
                }
                error.message = format!(
                    "it redirects in a circle, or off its origin: to {}",
                    public_url(location)
                );
                self.settle(scheduler, tag, Err(error));
            }
            Err(error) if error.wants_token() && self.credentials.signs_in() => {
                self.refused(scheduler, tag, error);
            }
            answer => self.settle(scheduler, tag, answer),
        }
    }

    /// Decides what a refusal for want of a token leads to.
    fn refused(&mut self, scheduler: &mut Scheduler, tag: u64, mut error: RequestError) {
        let Some(sent) = self.outbox.get_mut(&tag) else {
            return;
        };
        let token = self.credentials.token.as_ref();
        // Another request has been refused first.
        if self.credentials.is_busy() || sent.token.as_ref() != token.map(|it| &it.placeholder) {
            return self.send_again(scheduler, tag);
        }
        let may_renew = sent.renewals == 0
            || (sent.renewals < RENEWAL_LIMIT && token.is_some_and(|it| !it.is_new));
        self.credentials.challenge = Some(error.challenge.clone());
        if self.credentials.is_probe || (error.status == 401 && !may_renew) {
            self.need_login(scheduler, "it refuses the token".into());
        } else if error.status == 401 {
            sent.renewals += 1;
            sent.place = RequestState::Held;
            let is_for_call = matches!(self.state, State::Ready);
            self.authorize(scheduler, Task::Renew { is_for_call });
        } else {
            let scope = error.challenge.scope.as_deref().unwrap_or("another scope");
            error.message = format!("its token lacks {scope}");
            sent.place = RequestState::Refused(error);
            self.authorize(scheduler, Task::Note);
        }
    }

    pub(super) fn authorize(&mut self, scheduler: &mut Scheduler, task: Task) {
        self.credentials.begin(task);
        self.advance_credentials(scheduler);
    }

    /// Once the credentials' task is over, the requests that waited for it go on.
    pub(super) fn advance_credentials(&mut self, scheduler: &mut Scheduler) {
        let Some(outcome) = self.credentials.advance(scheduler, &self.config) else {
            return;
        };
        let Some(remote) = self.transport.remote() else {
            return;
        };
        remote.token = self
            .credentials
            .token
            .as_ref()
            .map(|it| it.placeholder.clone());
        if let Some(account) = &self.credentials.account {
            remote.expanded = Some(account.url.clone());
        }
        let failure = match outcome {
            Err(Error {
                code: Code::AuthRequired,
                message,
                ..
            }) => return self.need_login(scheduler, message),
            Err(error) if !matches!(self.state, State::Ready) => {
                // An issuer that is down now may be up by the next turn.
                self.is_restartable |= error.code != Code::InvalidInput;
                return self.fail(scheduler, error.message);
            }

            outcome => outcome.err(),
        };
        if matches!(self.state, State::Ready) && failure.is_none() {
            self.open_standing_stream(scheduler, true);
        }
        for tag in Vec::from_iter(self.outbox.keys().copied()) {
            match (self.outbox.get(&tag).map(|it| &it.place), &failure) {
                (Some(RequestState::Refused(error)), _) if matches!(self.state, State::Ready) => {
                    let error = RequestError::new(self.with_login_advice(&error.message));
                    self.settle(scheduler, tag, Err(error));
                }
                (Some(RequestState::Refused(error)), _) => {
                    self.need_login(scheduler, error.message.clone());
                }
                (Some(RequestState::Held), Some(error)) => {
                    self.settle(
                        scheduler,
                        tag,
                        Err(RequestError::new(error.message.clone())),
                    );
                }
                (Some(RequestState::Held), None) => self.send_again(scheduler, tag),
                (Some(RequestState::Out(_)) | None, _) => {}
            }
        }
    }

    /// Hands an answer to whoever waits for its tag.
    fn settle(&mut self, scheduler: &mut Scheduler, tag: u64, answer: Answer) {
        self.outbox.remove(&tag);
        match self.calls.iter().position(|call| call.tag() == Some(tag)) {
            Some(at) => self.call_answered(scheduler, at, answer),
            None if self.refresh.awaits(tag) => self.page_answered(scheduler, answer),
            None => self.step_answered(scheduler, tag, answer),
        }
    }
}

impl Sent {
    fn id(&self) -> Option<u64> {
        match self.place {
            RequestState::Out(id) => Some(id),
            RequestState::Held | RequestState::Refused(_) => None,
        }
    }

    fn is_notification(&self) -> bool {
        self.message["method"]
            .as_str()
            .is_some_and(|it| it.starts_with("notifications/"))
    }
}

impl RequestError {
    fn wants_token(&self) -> bool {
        self.status == 401 || (self.status == 403 && self.challenge.wants_more_scope())
    }
}
