//! Where requests go, and the defaults.

mod anthropic;
mod endpoint;
mod openai;
mod scripted;

pub(crate) use endpoint::Endpoint;
pub(crate) use scripted::Script;

use super::{ANTHROPIC, Api, CHAT, RESPONSES};
use crate::config::Environment;
use crate::prelude::*;
use anthropic::ANTHROPIC_VENDOR;
use openai::OPENAI_VENDOR;

pub(crate) const DEFAULT_RETRIES: u32 = 6;
pub(crate) const FIRST_RETRY_MS: u64 = 500;
pub(crate) const DEFAULT_IDLE_MS: u64 = 300_000;

pub(crate) const SCRIPT: &str = "script";

/// A provider that needs no settings.
pub(crate) struct Builtin {
    pub name: &'static str,
    pub label: &'static str,
    vendor: &'static Vendor,
    /// The API at the vendor's own address, and at any other.
    apis: [&'static Api; 2],
}

struct Vendor {
    base_url: &'static str,
    base_url_variable: &'static str,
    /// Each variable that may hold a key, with the header that it goes in and what comes before it
    /// there.
    keys: &'static [(&'static str, &'static str, &'static str)],
    default_model: &'static str,
}

pub(crate) static PROVIDERS: [Builtin; 4] = [
    Builtin {
        name: "anthropic",
        label: "Anthropic Messages",
        vendor: &ANTHROPIC_VENDOR,
        apis: [ANTHROPIC, ANTHROPIC],
    },
    Builtin {
        name: "openai",
        label: "OpenAI, or a compatible server",
        vendor: &OPENAI_VENDOR,
        apis: [RESPONSES, CHAT],
    },
    Builtin {
        name: "openai-responses",
        label: "OpenAI Responses",
        vendor: &OPENAI_VENDOR,
        apis: [RESPONSES, RESPONSES],
    },
    Builtin {
        name: "openai-chat",
        label: "OpenAI Chat Completions",
        vendor: &OPENAI_VENDOR,
        apis: [CHAT, CHAT],
    },
];

/// An entry of `providers` in the settings.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Named {
    pub api: Option<String>,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    pub model: Option<String>,
    pub headers: BTreeMap<String, String>,
}

#[derive(Clone)]
pub(crate) enum Provider {
    Remote(Endpoint),
    Scripted(Script),
}

impl Builtin {
    pub(crate) fn is_configured(&self, environment: &Environment) -> bool {
        self.vendor
            .keys
            .iter()
            .map(|(variable, ..)| variable)
            .chain([&self.vendor.base_url_variable])
            .any(|name| environment.is_set(name))
    }
}

/// The variables that the built-in providers take keys from.
pub(crate) fn key_variables() -> impl Iterator<Item = &'static str> {
    [&ANTHROPIC_VENDOR, &OPENAI_VENDOR]
        .into_iter()
        .flat_map(|vendor| vendor.keys)
        .map(|(variable, ..)| *variable)
}
