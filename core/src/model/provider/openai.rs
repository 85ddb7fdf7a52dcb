//! OpenAI.

use super::Vendor;

pub(super) static OPENAI_VENDOR: Vendor = Vendor {
    base_url: "https://api.openai.com/v1",
    base_url_variable: "OPENAI_BASE_URL",
    keys: &[("OPENAI_API_KEY", "authorization", "Bearer ")],
    default_model: "gpt-5.6",
};
