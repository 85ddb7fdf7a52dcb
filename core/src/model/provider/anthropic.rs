//! Anthropic.

use super::Vendor;

pub(super) static ANTHROPIC_VENDOR: Vendor = Vendor {
    base_url: "https://api.anthropic.com",
    base_url_variable: "ANTHROPIC_BASE_URL",
    keys: &[
        ("ANTHROPIC_API_KEY", "x-api-key", ""),
        ("ANTHROPIC_AUTH_TOKEN", "authorization", "Bearer "),
    ],
    default_model: "claude-opus-5-5",
};
