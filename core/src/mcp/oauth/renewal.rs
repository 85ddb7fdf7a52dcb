//! How a run gets a token with no person there: from the store, by a refresh, or by a grant.

use super::account::Grant;
use super::flow::{Cx, refusal};
use super::store::{self, Entry};
use super::{Account, Challenge, Token, grant};
use crate::lookup::Suspend;
use crate::prelude::*;

const NO_LOGIN: &str = "it wants a token";

fn needs_person(account: &Account) -> bool {
    account.settings.grant == Grant::AuthorizationCode
}

pub(super) fn stored_token(cx: Cx, account: &Account) -> Result<Option<Token>, Suspend> {
    Ok(store::read(cx, account)?.token(needs_person(account), false))
}

/// Gives another token than `failed`.
pub(super) fn renew(
    cx: Cx,
    account: &Account,
    failed: Option<&Token>,
    challenge: &Challenge,
    is_for_call: bool,
) -> Result<Token, Suspend> {
    let is_personal = needs_person(account);
    // A refresh token may work only once, so only one process at a time may look at it and use it.
    if is_personal && (failed.is_some() || is_for_call) {
        store::lock(cx, account)?;
    }
    let entry = store::read(cx, account)?;
    let is_other = |token: &Token| match failed {
        Some(failed) => {
            token.placeholder != failed.placeholder && token.expires_at.is_none_or(|at| at > cx.now)
        }
        None => true,
    };
    if let Some(token) = entry.token(is_personal, false).filter(is_other) {
        return Ok(token);
    }
    let renewed = if !is_personal {
        let renewed = grant::unattended(cx, account, challenge, &entry)?;
        // The next run can get one of its own, so a store that cannot be written is no failure.
        if let Err(need @ Suspend::Need(_)) = store::write(cx, account, &renewed) {
            return Err(need);
        }
        renewed
    } else if let Some(refresh_token) = entry.refresh_token.as_ref().filter(|_| failed.is_some()) {
        refresh(cx, account, &entry, refresh_token)?
    } else {
        if is_for_call {
            store::write(cx, account, &with_challenge(entry, challenge))?;
        }
        return Err(refusal(NO_LOGIN));
    };
    renewed
        .token(is_personal, true)
        .ok_or_else(|| refusal(NO_LOGIN))
}

fn refresh(cx: Cx, account: &Account, entry: &Entry, token: &str) -> Result<Entry, Suspend> {
    let form = vec![
        ("grant_type", "refresh_token".into()),
        ("refresh_token", grant::secret(token)),
    ];
    let denial = match grant::redeem(cx, &account.settings, entry, form)? {
        Ok(renewed) => return store::write(cx, account, &renewed).map(|()| renewed),
        Err(denial) => denial,
    };
    // What is known to be dead is forgotten, so that no other process tries it again.
    let mut left = entry.clone();
    match denial.error.as_str() {
        "invalid_grant" => {
            left.access_token = None;
            left.refresh_token = None;
        }
        "invalid_client" => left.redirect_uri = None,
        _ => return Err(denial.into()),
    }
    store::write(cx, account, &left)?;
    Err(denial.into())
}

/// Has the next login ask for what a challenge wants.
pub(super) fn note(cx: Cx, account: &Account, challenge: &Challenge) -> Result<(), Suspend> {
    store::lock(cx, account)?;
    store::write(
        cx,
        account,
        &with_challenge(store::read(cx, account)?, challenge),
    )
}

fn with_challenge(entry: Entry, challenge: &Challenge) -> Entry {
    let asked = challenge.scope.as_deref().unwrap_or_default();
    Entry {
        wanted_scope: grant::union(&[&entry.scope, &entry.wanted_scope, asked]),
        resource_metadata: challenge
            .resource_metadata
            .clone()
            .or(entry.resource_metadata.clone()),
        ..entry
    }
}
