//! OpenAI, and the many servers that imitate one of its two APIs.

use super::{Builtin, KeySpec, Vendor};
use crate::model::api;

static VENDOR: Vendor = Vendor {
    base_url: "https://api.openai.com/v1",
    base_url_variable: "OPENAI_BASE_URL",
    keys: &[KeySpec {
        variable: "OPENAI_API_KEY",
        header: "authorization",
        prefix: "Bearer ",
    }],
    default_model: "gpt-5.6",
    defines_api: true,
};

/// Responses at OpenAI itself. Elsewhere Chat Completions, which more servers speak.
pub(super) const BY_BASE_URL: Builtin = Builtin {
    name: "openai",
    label: "OpenAI, or a compatible server",
    vendor: &VENDOR,
    official_api: &api::responses::API,
    compatible_api: &api::chat::API,
};

/// For a compatible server that speaks Responses.
pub(super) const RESPONSES: Builtin = Builtin {
    name: "openai-responses",
    label: "OpenAI Responses",
    vendor: &VENDOR,
    official_api: &api::responses::API,
    compatible_api: &api::responses::API,
};

/// For Chat Completions even at OpenAI itself.
pub(super) const CHAT: Builtin = Builtin {
    name: "openai-chat",
    label: "OpenAI Chat Completions",
    vendor: &VENDOR,
    official_api: &api::chat::API,
    compatible_api: &api::chat::API,
};
