//! Anthropic.

use super::Vendor;

pub(super) static ANTHROPIC_VENDOR: Vendor = Vendor {
    address: "https://api.anthropic.com",
    address_variable: "ANTHROPIC_BASE_URL",
    keys: &[
        ("ANTHROPIC_API_KEY", "x-api-key", ""),
        ("ANTHROPIC_AUTH_TOKEN", "authorization", "Bearer "),
    ],
    model: "claude-opus-5-5",
};
