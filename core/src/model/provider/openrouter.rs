//! OpenRouter, which serves many vendors' models on Chat Completions.

use super::Builtin;
use super::vendor::{Address, BEARER, Chosen, USUAL, Vendor, key};
use crate::model::api;

pub(super) const HOST: &str = "openrouter.ai";

static VENDOR: Vendor = Vendor {
    chosen: Chosen::ByAnyOf(&["OPENROUTER_API_KEY"]),
    locate: |_| Ok(Address::at("https://openrouter.ai/api/v1")),
    hosts: &[".openrouter.ai"],
    keys: &[key("OPENROUTER_API_KEY", BEARER)],
    default_model: Some("openrouter/auto"),
    reports_cost: true,
    ..USUAL
};

pub(super) const CHAT: Builtin = Builtin {
    name: "openrouter",
    label: "OpenRouter",
    vendor: &VENDOR,
    api: |_| &api::chat::API,
    next_api: None,
};
