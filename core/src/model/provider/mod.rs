//! Where requests go: the built-in providers, and those that the settings define.
//!
//! A provider is what `--provider` names. It pairs a [`Vendor`] (an address, and where keys
//! come from) with an [`Api`] (a wire format). [`Endpoint::new`] resolves a name against the
//! settings and the environment, and the result is all that is needed to send a request.
//!
//! # Adding a provider
//!
//! A server that speaks one of the APIs needs no code: the user names it in the settings. To build
//! one in, so that its variables alone select it:
//!
//! 1. Write `provider/NAME.rs` with a [`Vendor`] and a [`Builtin`], like [`gemini`], and
//!    declare the module here.
//! 2. Add its row to [`PROVIDERS`]. That makes it a value of `--provider` and of `api` in the
//!    settings, detects it from its variables, lists it for clients, and keeps its keys from
//!    child processes.
//! 3. Add the variables whose values it reads to `READABLE` in `config.rs`. The core sees no other
//!    value, and a test here fails until that is done. Never add a key's variable there.
//! 4. Name it in `cli/src/help.txt` and `docs/providers.md`.
//!
//! Its models may have rows in [`MODELS`](super::catalog::MODELS). If it speaks a new wire format,
//! see [`api`](super::api).

mod anthropic;
mod azure;
mod bedrock;
mod credentials;
mod endpoint;
mod foundry;
mod gemini;
mod openai;
mod openrouter;
mod scripted;
#[cfg(test)]
mod tests;
mod url;
mod vendor;
mod vertex;

pub(crate) use anthropic::CUSTOM_HEADERS;
pub(crate) use credentials::KeyProgram;
pub(crate) use endpoint::Endpoint;
pub(crate) use scripted::Script;

use super::Api;
use crate::config::Environment;
use crate::frame::Error;
use crate::lookup::Results;
use crate::prelude::*;
use vendor::{Chosen, Vendor};

/// How often a failed request is sent again, unless `--max-retries` says otherwise.
pub(crate) const DEFAULT_RETRIES: u32 = 6;
/// The same for a rate limit, which an unattended run should outlast.
pub(crate) const DEFAULT_RATE_LIMIT_RETRIES: u32 = 10;
/// The wait before the first retry. Later waits double it.
pub(crate) const FIRST_RETRY_MS: u64 = 500;
/// How long a server may be silent before its request counts as failed. A model can think for
/// minutes without sending a byte.
pub(crate) const DEFAULT_IDLE_MS: u64 = 300_000;

/// The name of the provider that reads its replies from a file. It has no row in [`PROVIDERS`],
/// having no vendor and no API.
pub(crate) const SCRIPT: &str = "script";

/// The provider whose place a cloud's switch takes.
pub(crate) const ANTHROPIC: &str = anthropic::MESSAGES.name;

/// The built-in providers. When none is named, a cloud whose switch is on is used, or else the
/// first that has one of its variables set.
pub(crate) static PROVIDERS: &[Builtin] = &[
    anthropic::MESSAGES,
    openai::BY_BASE_URL,
    openai::RESPONSES,
    openai::CHAT,
    bedrock::RUNTIME,
    bedrock::MANTLE,
    vertex::CLAUDE,
    foundry::CLAUDE,
    azure::OPENAI,
    gemini::CHAT,
    openrouter::CHAT,
];

/// A provider that needs no settings: a row of [`PROVIDERS`].
pub(crate) struct Builtin {
    /// What `--provider`, or `api` in the settings, calls it.
    pub name: &'static str,
    /// What a client shows in a list of providers.
    pub label: &'static str,
    vendor: &'static Vendor,
    /// What is spoken at a host.
    api: fn(&str) -> &'static Api,
    /// What is spoken from the moment that a server asks for it instead.
    next_api: Option<&'static Api>,
}

/// All that a provider is resolved against.
#[derive(Clone, Copy)]
pub(crate) struct Setup<'a> {
    pub results: &'a Results,
    pub environment: &'a Environment,
    /// `providers` in the settings.
    pub named: &'a BTreeMap<String, Named>,
    /// `apiKeyHelper` at the top of the settings, which serves [`ANTHROPIC`] alone.
    pub key_helper: Option<&'a str>,
}

/// An entry of `providers` in the settings. It defines a provider, or changes a built-in one.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Named {
    /// The built-in provider that it starts from. `None` means the one with the entry's name.
    pub api: Option<String>,
    /// Beats the vendor's variable, and may hold `${NAME}`.
    pub base_url: Option<String>,
    /// The variable that holds its key, in place of the vendor's.
    pub api_key_env: Option<String>,
    /// A line of bash that prints its key. It beats every variable.
    pub api_key_helper: Option<String>,
    /// Replaces the vendor's default model.
    pub model: Option<String>,
    /// Sent with each request, replacing bingo's own of the same name. Values may hold `${NAME}`.
    pub headers: BTreeMap<String, String>,
}

/// Where a session's replies come from.
#[derive(Clone)]
pub(crate) enum Provider {
    /// A server, over HTTP.
    Remote(Box<Endpoint>),
    /// A list that was read from a file.
    Scripted(Script),
}

/// The first provider that has one of its variables set.
pub(crate) fn detected(setup: Setup) -> Option<&'static str> {
    let is_set_up = |builtin: &&Builtin| match builtin.vendor.chosen {
        Chosen::ByAnyOf(variables) => variables.iter().any(|it| setup.environment.is_set(it)),
        Chosen::BySwitch(_) => false,
    };
    let by_helper = setup.key_helper.map(|_| ANTHROPIC);
    by_helper.or_else(|| PROVIDERS.iter().find(is_set_up).map(|it| it.name))
}

/// The clouds whose switches are on, each with its variable.
pub(crate) fn switched_on(
    environment: &Environment,
) -> Result<Vec<(&'static str, &'static str)>, Error> {
    let mut clouds = Vec::new();
    for builtin in PROVIDERS {
        if let Chosen::BySwitch(switch) = builtin.vendor.chosen
            && environment.is_on(switch)?
        {
            clouds.push((builtin.name, switch));
        }
    }
    Ok(clouds)
}

/// Whether a variable is a cloud's switch.
pub(crate) fn is_switch(variable: &str) -> bool {
    PROVIDERS
        .iter()
        .any(|it| matches!(it.vendor.chosen, Chosen::BySwitch(switch) if switch == variable))
}

/// The variables that are for nothing but a provider's key, each once, in the table's order.
pub(crate) fn key_variables() -> impl Iterator<Item = &'static str> {
    let mut variables = Vec::new();
    for key in PROVIDERS.iter().flat_map(|builtin| builtin.vendor.keys) {
        if !key.has_other_uses && !variables.contains(&key.variable) {
            variables.push(key.variable);
        }
    }
    variables.into_iter()
}
