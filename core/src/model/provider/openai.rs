//! OpenAI, and the many servers that imitate one of its two APIs.

use super::vendor::{Address, BEARER, Chosen, USUAL, Vendor, key};
use super::{Builtin, azure};
use crate::model::api;

const HOST: &str = "api.openai.com";
/// One for each region that data may be kept in.
const REGIONAL_HOSTS: &str = ".api.openai.com";

static VENDOR: Vendor = Vendor {
    chosen: Chosen::ByAnyOf(&["OPENAI_API_KEY", "OPENAI_BASE_URL"]),
    base_url_variable: Some("OPENAI_BASE_URL"),
    locate: |_| Ok(Address::at("https://api.openai.com/v1")),
    hosts: &[REGIONAL_HOSTS],
    keys: &[key("OPENAI_API_KEY", BEARER)],
    is_imitated: true,
    default_model: Some("gpt-5.6"),
    ..USUAL
};

/// Responses at OpenAI and Azure, whose current models take tools on nothing else. Elsewhere Chat
/// Completions, which more servers speak, whatever their path or their model is called.
pub(super) const BY_BASE_URL: Builtin = Builtin {
    name: "openai",
    label: "OpenAI, or a compatible server",
    vendor: &VENDOR,
    api: |host| {
        if host == HOST || host.ends_with(REGIONAL_HOSTS) || host.ends_with(azure::HOSTS) {
            &api::responses::API
        } else {
            &api::chat::API
        }
    },
    next_api: Some(&api::responses::API),
};

/// For a compatible server that speaks Responses.
pub(super) const RESPONSES: Builtin = Builtin {
    name: "openai-responses",
    label: "OpenAI Responses",
    vendor: &VENDOR,
    api: |_| &api::responses::API,
    next_api: None,
};

/// For Chat Completions even at OpenAI itself.
pub(super) const CHAT: Builtin = Builtin {
    name: "openai-chat",
    label: "OpenAI Chat Completions",
    vendor: &VENDOR,
    api: |_| &api::chat::API,
    next_api: None,
};
