//! Anthropic, and any server that imitates its Messages API.

use super::{Builtin, KeySpec, Vendor};
use crate::model::api;

static VENDOR: Vendor = Vendor {
    base_url: "https://api.anthropic.com",
    base_url_variable: "ANTHROPIC_BASE_URL",
    keys: &[
        KeySpec {
            variable: "ANTHROPIC_API_KEY",
            header: "x-api-key",
            prefix: "",
        },
        KeySpec {
            variable: "ANTHROPIC_AUTH_TOKEN",
            header: "authorization",
            prefix: "Bearer ",
        },
    ],
    default_model: "claude-opus-5-5",
    defines_api: true,
};

pub(super) const MESSAGES: Builtin = Builtin {
    name: "anthropic",
    label: "Anthropic Messages",
    vendor: &VENDOR,
    official_api: &api::anthropic::API,
    compatible_api: &api::anthropic::API,
};
