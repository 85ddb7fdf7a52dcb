//! The token store: a file for each server's URL. The manual has its format, which later releases
//! read.

use super::flow::{Cx, fault};
use super::{Account, Token};
use crate::io::{Failure, HeldLock, Op, Returned, SecretFile, Time};
use crate::lookup::Suspend;
use crate::prelude::*;

const VERSION: u64 = 1;
const SECRETS: [&str; 3] = ["accessToken", "refreshToken", "clientSecret"];

/// What is known of one login.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Entry {
    pub issuer: String,
    pub token_endpoint: String,
    pub resource: String,
    /// What the login asked for.
    pub scope: String,
    /// What the next one must ask for too, since a call has needed it.
    pub wanted_scope: String,
    /// Where a call's challenge said that the resource's metadata is.
    pub resource_metadata: Option<String>,
    pub client_id: String,
    /// Only one that a registration gave. One from the settings is not copied here.
    pub client_secret: Option<String>,
    /// As `token_endpoint_auth_method` names it.
    pub auth_method: String,
    /// Set if bingo registered the client.
    pub redirect_uri: Option<String>,
    pub access_token: Option<String>,
    pub refresh_token: Option<String>,
    pub expires_at: Option<Time>,
}

impl Entry {
    /// `needs_person` is whether only a refresh token could replace it.
    pub(super) fn token(&self, needs_person: bool, is_new: bool) -> Option<Token> {
        let is_renewable = !needs_person || self.refresh_token.is_some();
        Some(Token {
            placeholder: self.access_token.clone()?,
            expires_at: self.expires_at.filter(|_| is_renewable),
            is_new,
        })
    }
}

fn file(path: &str, document: Value) -> SecretFile {
    SecretFile {
        path: path.into(),
        secret: SECRETS.map(String::from).into(),
        document,
    }
}

pub(super) fn path(account: &Account) -> Result<&str, Suspend> {
    let path = account.path.as_deref();
    path.ok_or_else(|| fault("there is nowhere to keep its token: set HOME or BINGO_HOME"))
}

/// An empty entry if there is no file. One that cannot be read is an error, and is left as it is.
pub(super) fn read(cx: Cx, account: &Account) -> Result<Entry, Suspend> {
    let Some(path) = &account.path else {
        return Ok(Entry::default());
    };
    let entry = match cx.results.ask(Op::ReadSecrets(file(path, Value::Null)))? {
        Ok(Returned::Document { value, .. }) if value["version"] == VERSION => {
            Entry::deserialize(value).map_err(|error| error.to_string())
        }
        Ok(Returned::Document { value, .. }) => Err(format!("its version is {}", value["version"])),
        Err(failure) if failure.is_absence() => Ok(Entry::default()),
        outcome => Err(Failure::of(outcome.clone()).message),
    };
    entry.map_err(|why| {
        fault(format!(
            "cannot read {path}: {why}; `bingo mcp logout` removes it"
        ))
    })
}

/// The lock is held until the flow's function ends. Take it before the read that a write depends
/// on.
pub(super) fn lock(cx: Cx, account: &Account) -> Result<(), Suspend> {
    let path = format!("{}.lock", path(account)?);
    let doing = format!("lock {path}");
    cx.perform(Op::HoldLock(HeldLock { path }), &doing)?;
    Ok(())
}

pub(super) fn write(cx: Cx, account: &Account, entry: &Entry) -> Result<(), Suspend> {
    let mut document = json!({"version": VERSION, "url": account.url.as_str()});
    if let Value::Object(fields) = json!(entry) {
        for (name, value) in fields
            .into_iter()
            .filter(|(_, it)| !it.is_null() && it != "")
        {
            document[name] = value;
        }
    }
    let path = path(account)?;
    cx.perform(
        Op::SaveSecrets(file(path, document)),
        &format!("write {path}"),
    )?;
    Ok(())
}
