//! Signing in to a server with OAuth.
//!
//! A connection has [`Credentials`]. They are idle, or busy with one [`Task`], while its requests
//! wait:
//!
//! ```text
//! connect ─▶ Load ─▶ idle ─┬─ a 401, or the token has expired ─▶ Renew ─┬─ a token ─▶ idle
//!                          │                                            └─ none ────▶ needs-auth
//!                          └─ a 403 that asks for more scope ──▶ Note ─────────────▶ idle
//! ```
//!
//! Only a [`login`] involves a person. Each task is a [`flow`]: [`account`] finds the settings,
//! [`discovery`] the authorization server that a [`challenge`] leads to, [`grant`] gets tokens from
//! it, and the [`store`] keeps them. All that is known here of a secret is its placeholder.

mod account;
mod authorization;
mod challenge;
mod discovery;
mod flow;
mod grant;
mod login;
mod logout;
mod renewal;
mod store;

pub(super) use account::{Account, unknown_keys};
pub(super) use challenge::Challenge;
pub(crate) use login::{Login, Progress};
pub(crate) use logout::Logout;

use super::ServerConfig;
use crate::frame::Error;
use crate::io::{Id, Time};
use crate::lookup::Suspend;
use crate::prelude::*;
use crate::scheduler::{Scheduler, Wake};
use flow::{Cx, Flow};

/// What a connection to a URL is authorized by.
#[derive(Default)]
pub(super) struct Credentials {
    /// `None` before it is loaded, and with a runtime that cannot sign in.
    pub account: Option<Account>,
    pub token: Option<Token>,
    /// For a login: no token is sent or renewed, so that the server says what it wants.
    pub is_probe: bool,
    /// What the server said when it last refused a request.
    pub challenge: Option<Challenge>,
    work: Option<(Task, Flow)>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Token {
    pub placeholder: String,
    /// Only for one that can be renewed.
    expires_at: Option<Time>,
    /// Whether it has just been issued, and so is not worth replacing if it is refused.
    pub is_new: bool,
}

pub(super) enum Task {
    /// Find the account, and its stored token.
    Load,
    /// Get another token than the present one.
    Renew {
        /// Whether a login's own probe would not meet the challenge, since only a call did.
        is_for_call: bool,
    },
    /// Store the challenge for the next login.
    Note,
}

impl Credentials {
    pub(super) fn is_busy(&self) -> bool {
        self.work.is_some()
    }

    /// Whether a refusal may be mended here.
    pub(super) fn signs_in(&self) -> bool {
        self.account.as_ref().is_some_and(|it| it.signs_in)
    }

    pub(super) fn has_expired(&self, now: Time) -> bool {
        let expires_at = self.token.as_ref().and_then(|it| it.expires_at);
        expires_at.is_some_and(|at| at <= now)
    }

    /// It takes its first step in [`Credentials::advance`].
    pub(super) fn begin(&mut self, task: Task) {
        self.work.get_or_insert((task, Flow::default()));
    }

    /// Gives up its task, unless that holds the store's lock: a refresh token that has been used is
    /// dead, so the new one must be saved.
    pub(super) fn stop(&mut self, scheduler: &mut Scheduler) {
        if let Some((_, flow)) = self.work.take_if(|(_, flow)| !flow.holds_lock()) {
            flow.abandon(scheduler);
        }
    }

    pub(super) fn waits_for(&self, id: Id) -> bool {
        self.work
            .as_ref()
            .is_some_and(|(_, flow)| flow.waits_for(id))
    }

    pub(super) fn wake(&mut self, scheduler: &mut Scheduler, id: Id, wake: Wake) {
        if let Some((_, flow)) = &mut self.work {
            flow.wake(scheduler, id, wake);
        }
    }

    /// Gives the outcome of its task, once that is over. `AUTH_REQUIRED` means that only a login
    /// helps.
    pub(super) fn advance(
        &mut self,
        scheduler: &mut Scheduler,
        config: &ServerConfig,
    ) -> Option<Result<(), Error>> {
        let (task, mut flow) = self.work.take()?;
        let Some(outcome) = flow.run(scheduler, |cx| self.perform(cx, &task, config)) else {
            self.work = Some((task, flow));
            return None;
        };
        Some(outcome.map(|(account, token)| {
            self.account = account;
            self.token = token;
        }))
    }

    fn perform(
        &self,
        cx: Cx,
        task: &Task,
        config: &ServerConfig,
    ) -> Result<(Option<Account>, Option<Token>), Suspend> {
        let account = match task {
            Task::Load => Account::find(cx, config)?,
            _ => self.account.clone(),
        };
        let Some(signed) = account.as_ref().filter(|it| it.signs_in && !self.is_probe) else {
            return Ok((account, None));
        };
        let challenge = self.challenge.clone().unwrap_or_default();
        let token = match task {
            Task::Load => renewal::stored_token(cx, signed)?,
            Task::Renew { is_for_call } => Some(renewal::renew(
                cx,
                signed,
                self.token.as_ref(),
                &challenge,
                *is_for_call,
            )?),
            Task::Note => {
                renewal::note(cx, signed, &challenge)?;
                self.token.clone()
            }
        };
        Ok((account, token))
    }
}
