//! Anthropic, and any server that imitates its Messages API.

use super::Builtin;
use super::vendor::{Address, BEARER, Chosen, USUAL, Vendor, X_API_KEY, key};
use crate::model::api;

/// The key of a gateway, in front of Anthropic or of a cloud.
pub(super) const AUTH_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
/// More headers for any of Claude's providers. They may hold a key.
pub(crate) const CUSTOM_HEADERS: &str = "ANTHROPIC_CUSTOM_HEADERS";

static VENDOR: Vendor = Vendor {
    chosen: Chosen::ByAnyOf(&["ANTHROPIC_API_KEY", AUTH_TOKEN, "ANTHROPIC_BASE_URL"]),
    base_url_variable: Some("ANTHROPIC_BASE_URL"),
    locate: |_| Ok(Address::at("https://api.anthropic.com")),
    keys: &[key("ANTHROPIC_API_KEY", X_API_KEY), key(AUTH_TOKEN, BEARER)],
    key_header: X_API_KEY,
    helper_headers: &[BEARER, X_API_KEY],
    is_imitated: true,
    // Some accounts cannot agree to the data retention that a later one needs.
    default_model: Some("claude-opus-5-5"),
    serves_claude: true,
    ..USUAL
};

pub(super) const MESSAGES: Builtin = Builtin {
    name: "anthropic",
    label: "Anthropic Messages",
    vendor: &VENDOR,
    api: |_| &api::anthropic::API,
    next_api: None,
};
