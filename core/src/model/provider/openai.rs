//! OpenAI.

use super::Vendor;

pub(super) static OPENAI_VENDOR: Vendor = Vendor {
    address: "https://api.openai.com/v1",
    address_variable: "OPENAI_BASE_URL",
    keys: &[("OPENAI_API_KEY", "authorization", "Bearer ")],
    model: "gpt-5.6",
};
