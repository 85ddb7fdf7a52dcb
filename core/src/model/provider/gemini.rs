//! Google's Gemini API, by its Chat Completions route.

use super::Builtin;
use super::vendor::{Address, BEARER, Chosen, KeySpec, USUAL, Vendor, key};
use crate::model::{Demands, api};

static VENDOR: Vendor = Vendor {
    chosen: Chosen::ByAnyOf(&["GEMINI_API_KEY"]),
    base_url_variable: Some("GOOGLE_GEMINI_BASE_URL"),
    locate: |_| {
        Ok(Address {
            path: "/v1beta/openai".into(),
            ..Address::at("https://generativelanguage.googleapis.com")
        })
    },
    keys: &[
        key("GEMINI_API_KEY", BEARER),
        KeySpec {
            has_other_uses: true,
            ..key("GOOGLE_API_KEY", BEARER)
        },
    ],
    default_model: Some("gemini-3.8-flash"),
    demands: Demands {
        signatures: true,
        ..Demands::NONE
    },
    ..USUAL
};

pub(super) const CHAT: Builtin = Builtin {
    name: "gemini",
    label: "Google Gemini",
    vendor: &VENDOR,
    api: |_| &api::chat::API,
    next_api: None,
};
