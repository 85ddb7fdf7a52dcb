//! Where requests go: the built-in providers, and those that the settings define.
//!
//! A provider is what `--provider` names. It pairs a [`Vendor`] (a base URL and the variables that
//! hold keys) with an [`Api`] (a wire format). [`Endpoint::new`] resolves a name against the
//! settings and the environment, and the result is all that is needed to send a request.
//!
//! # Adding a provider
//!
//! A server that speaks one of the APIs needs no code: the user names it in the settings. To build
//! one in, so that its variables alone select it:
//!
//! 1. Write `provider/NAME.rs` with a [`Vendor`] and a [`Builtin`], like [`openai::CHAT`], and
//!    declare the module here.
//! 2. Add its row to [`PROVIDERS`]. That makes it a value of `--provider` and of `api` in the
//!    settings, detects it from its variables, lists it for clients, and keeps its keys from
//!    child processes.
//! 3. Add its base-URL variable to `READABLE` in `config.rs`. The core sees the value of no other
//!    variable, so without this the URL is ignored. Never add a key's variable there.
//! 4. Name it in `cli/src/help.txt` and `docs/providers.md`.
//!
//! Its models may have rows in [`MODELS`](super::catalog::MODELS). If it speaks a new wire format,
//! see [`api`](super::api).

mod anthropic;
mod endpoint;
mod openai;
mod scripted;

pub(crate) use endpoint::Endpoint;
pub(crate) use scripted::Script;

use super::Api;
use crate::config::Environment;
use crate::prelude::*;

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

/// The built-in providers. When none is named, the first that is configured is used.
pub(crate) static PROVIDERS: &[Builtin] = &[
    anthropic::MESSAGES,
    openai::BY_BASE_URL,
    openai::RESPONSES,
    openai::CHAT,
];

/// A provider that needs no settings: a row of [`PROVIDERS`].
pub(crate) struct Builtin {
    /// What `--provider`, or `api` in the settings, calls it.
    pub name: &'static str,
    /// What a client shows in a list of providers.
    pub label: &'static str,
    vendor: &'static Vendor,
    /// Spoken at the vendor's own base URL.
    official_api: &'static Api,
    /// Spoken at any other: a proxy, a gateway or a local server.
    compatible_api: &'static Api,
}

/// A company's service. Several providers share one if it has several APIs.
struct Vendor {
    /// With no slash at its end, since an API's path is appended.
    base_url: &'static str,
    /// The variable that replaces `base_url`.
    base_url_variable: &'static str,
    /// Never empty. The first that is set is sent, and a key from `apiKeyEnv` is sent in the
    /// manner of the first of all.
    keys: &'static [KeySpec],
    /// Used when neither a flag nor the settings name a model.
    default_model: &'static str,
    /// Whether it defines the APIs that it speaks, and so has their latest spellings.
    defines_api: bool,
}

/// A variable that may hold a key, and how that key is sent.
struct KeySpec {
    variable: &'static str,
    /// In lower case, so that a header in the settings can replace it.
    header: &'static str,
    /// What precedes the key in the header's value, such as `"Bearer "`.
    prefix: &'static str,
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
    /// Replaces the vendor's default model.
    pub model: Option<String>,
    /// Sent with each request, replacing bingo's own of the same name. Values may hold `${NAME}`.
    pub headers: BTreeMap<String, String>,
}

/// Where a session's replies come from.
#[derive(Clone)]
pub(crate) enum Provider {
    /// A server, over HTTP.
    Remote(Endpoint),
    /// A list that was read from a file.
    Scripted(Script),
}

impl Builtin {
    /// Whether the user has set one of its vendor's variables, and so presumably wants it.
    pub(crate) fn is_configured(&self, environment: &Environment) -> bool {
        self.vendor.key_in(environment).is_some()
            || environment.is_set(self.vendor.base_url_variable)
    }
}

impl Vendor {
    /// The first of its keys whose variable is set.
    fn key_in(&self, environment: &Environment) -> Option<&'static KeySpec> {
        self.keys
            .iter()
            .find(|key| environment.is_set(key.variable))
    }
}

/// The variables that the built-in providers take keys from, each once, in the table's order.
pub(crate) fn key_variables() -> impl Iterator<Item = &'static str> {
    let mut variables = Vec::new();
    for key in PROVIDERS.iter().flat_map(|builtin| builtin.vendor.keys) {
        if !variables.contains(&key.variable) {
            variables.push(key.variable);
        }
    }
    variables.into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_core_sees_each_vendors_base_url_and_none_of_its_keys() {
        for Builtin { vendor, .. } in PROVIDERS {
            let is_readable = |name: &str| {
                let environment = Environment::new("/", 0, [(name.into(), "x".into())]);
                environment.value(name).is_some()
            };
            assert!(is_readable(vendor.base_url_variable));
            assert!(!vendor.keys.iter().any(|key| is_readable(key.variable)));
        }
    }
}
