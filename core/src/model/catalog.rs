//! What bingo knows about particular models: their limits, and what they refuse.
//!
//! Any model id is accepted, so nothing here is needed to use one. A row in [`MODELS`] lets a
//! conversation be compacted at the right size, and a reply be as long as the model can make it.

use crate::prelude::*;

/// A row of [`MODELS`].
pub(crate) struct ModelSpec {
    /// An id, which also stands for those that go on from it after a dash.
    pub id: &'static str,
    /// How many tokens of conversation it takes.
    pub window: u64,
    /// How many tokens a reply may have, thinking included.
    pub output: u64,
    /// The built-in provider under which hosts list it, if they do.
    pub provider: Option<&'static str>,
    /// Whether it takes a budget for its thinking. The later Claudes decide for themselves.
    pub takes_budget: bool,
    /// What ends its id on Bedrock, if anything does.
    pub bedrock_version: &'static str,
}

/// The first row that fits an id is used. Hosts list models in this order, and an alias such as
/// `opus` stands for the first of its family, so a new model goes at the top.
#[rustfmt::skip]
pub(crate) const MODELS: &[ModelSpec] = &[
    adaptive("claude-opus-5-6").listed("anthropic"),
    adaptive("claude-sonnet-5-6").listed("anthropic"),
    adaptive("claude-haiku-5-5").listed("anthropic"),
    adaptive("claude-fable-5-2").listed("anthropic"),
    adaptive("claude-opus-5-5").listed("anthropic"),
    adaptive("claude-sonnet-5-5").listed("anthropic"),
    adaptive("claude-fable-5-1").listed("anthropic"),
    adaptive("claude-opus-4-8"),
    adaptive("claude-opus-4-7"),
    model("claude-opus-4-6",   1_000_000, 128_000),
    // Bedrock gives no more, though others do.
    model("claude-sonnet-4-6", 1_000_000,  64_000),
    model("claude-opus-4-5",     200_000,  64_000).on_bedrock("-20251101-v1:0"),
    model("claude-sonnet-4-5",   200_000,  64_000).on_bedrock("-20250929-v1:0"),
    model("claude-haiku-4-5",    200_000,  64_000).on_bedrock("-20251001-v1:0").listed("anthropic"),
    model("claude-opus-4-1",     200_000,  32_000).on_bedrock("-20250805-v1:0"),
    model("claude-opus-4",       200_000,  32_000).on_bedrock("-20250514-v1:0"),
    model("claude-sonnet-4",     200_000,  32_000).on_bedrock("-20250514-v1:0"),
    model("claude-3",            200_000,  32_000),
    model("claude-4",            200_000,  32_000),
    adaptive("claude"),
    // These take 922,000, and input costs double past this figure.
    model("gpt-6.3-astra",       272_000, 128_000).listed("openai"),
    model("gpt-6.2-sol",         272_000, 128_000).listed("openai"),
    model("gpt-6.1-terra",       272_000, 128_000).listed("openai"),
    model("gpt-6-luna",          272_000, 128_000).listed("openai"),
    model("gpt-5.6",             272_000, 128_000).listed("openai"),
    model("gpt-6",               272_000, 128_000),
    model("gpt-5",               272_000, 128_000),
    model("gpt-4.1",           1_047_576,  32_768),
    model("gpt-4o",              128_000,  16_384),
    model("gemini-3.8-flash",  1_048_576,  65_536).listed("gemini"),
    model("gemini-4",          1_048_576,  65_536),
    model("gemini-3",          1_048_576,  65_536),
    model("gemini-2.5",        1_048_576,  65_536),
    model("deepseek-v4",       1_000_000, 384_000),
];
const ANY_OTHER: ModelSpec = model("", 128_000, 32_000);

const fn model(id: &'static str, window: u64, output: u64) -> ModelSpec {
    ModelSpec {
        id,
        window,
        output,
        provider: None,
        takes_budget: true,
        bedrock_version: "",
    }
}

/// A Claude of version 4.7 or later.
const fn adaptive(id: &'static str) -> ModelSpec {
    ModelSpec {
        takes_budget: false,
        ..model(id, 1_000_000, 128_000)
    }
}

impl ModelSpec {
    const fn listed(mut self, provider: &'static str) -> ModelSpec {
        self.provider = Some(provider);
        self
    }

    const fn on_bedrock(mut self, version: &'static str) -> ModelSpec {
        self.bedrock_version = version;
        self
    }

    /// Whether the limits are the model's own, and not a guess.
    pub(crate) fn is_known(&self) -> bool {
        !self.id.is_empty()
    }

    fn fits(&self, plain_id: &str) -> bool {
        let dashed = self.id.bytes().map(|it| if it == b'.' { b'-' } else { it });
        let next = plain_id.as_bytes().get(self.id.len());
        dashed.eq(plain_id.bytes().take(self.id.len()))
            && !next.is_some_and(u8::is_ascii_alphanumeric)
    }
}

/// The models that a menu offers for a provider: the one in use, and then the others.
pub(crate) fn menu<'a>(provider: &'a str, current: &'a str) -> impl Iterator<Item = &'a str> {
    let others = MODELS
        .iter()
        .filter(move |it| it.provider == Some(provider) && it.id != current);
    [current].into_iter().chain(others.map(|it| it.id))
}

/// The row of a model, under any vendor's spelling of its id.
pub(crate) fn find(id: &str) -> &'static ModelSpec {
    let plain = plain_id(id);
    MODELS
        .iter()
        .find(|it| it.fits(&plain))
        .unwrap_or(&ANY_OTHER)
}

/// An id without its vendor, its region, its date or its version, and with `5-6` for `5.6`.
fn plain_id(id: &str) -> String {
    let id = id.to_ascii_lowercase().replace('.', "-");
    let id = id.rsplit('/').next().unwrap_or_default();
    let id = &id[id.find("claude-").unwrap_or(0)..];
    let id = id.split(['@', ':', '[']).next().unwrap_or_default();
    let is_date = |part: &str| part.len() == 8 && part.bytes().all(|it| it.is_ascii_digit());
    let is_in_name = |part: &&str| !is_date(part) && !matches!(*part, "v1" | "0" | "latest");
    Vec::from_iter(id.split('-').take_while(is_in_name)).join("-")
}

/// The model that a short name such as `haiku` stands for.
pub(crate) fn aliased(name: &str) -> Option<&'static str> {
    let family = |id: &'static str| id.strip_prefix("claude-")?.split('-').next();
    let mut ids = MODELS
        .iter()
        .filter(|it| it.provider.is_some())
        .map(|it| it.id);
    ids.find(|id| family(id).is_some_and(|it| it.eq_ignore_ascii_case(name)))
}

/// True for DeepSeek's own ids. Other hosts of its models may refuse what it demands.
pub(crate) fn needs_its_reasoning(model: &str) -> bool {
    model.starts_with("deepseek-v4") || model == "deepseek-reasoner"
}

/// False for the older OpenAI models, which refuse a request that asks for their reasoning.
pub(crate) fn supports_reasoning(model: &str) -> bool {
    let plain = plain_id(model);
    !plain.starts_with("gpt-4") && !plain.starts_with("gpt-3")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_found_under_any_vendors_spelling() {
        for (spelt, row) in [
            (
                "us.anthropic.claude-haiku-4-5-20251001-v1:0",
                "claude-haiku-4-5",
            ),
            (
                "arn:aws:bedrock:r:1:inference-profile/eu.anthropic.claude-opus-4-6-v1",
                "claude-opus-4-6",
            ),
            ("claude-opus-4-5@20251101", "claude-opus-4-5"),
            ("anthropic/claude-sonnet-4.5:thinking", "claude-sonnet-4-5"),
            ("claude-opus-4-0", "claude-opus-4"),
            ("claude-3-5-haiku-latest", "claude-3"),
            ("claude-opus-4-8", "claude-opus-4-8"),
            ("claude-sonnet-4-5-thinking", "claude-sonnet-4-5"),
            ("claude-mythos-7", "claude"),
            ("openai/GPT-4.1-mini", "gpt-4.1"),
            ("models/gemini-2.5-pro", "gemini-2.5"),
            ("gpt-4-turbo", ""),
            ("my-deployment", ""),
        ] {
            assert_eq!(find(spelt).id, row, "{spelt}");
        }
    }

    #[test]
    fn no_row_is_hidden_by_an_earlier_one() {
        for row in MODELS {
            assert_eq!(find(row.id).id, row.id);
        }
    }

    #[test]
    fn an_alias_is_the_newest_of_its_family() {
        assert_eq!(aliased("Sonnet"), Some("claude-sonnet-5-6"));
        assert_eq!(aliased("haiku"), Some("claude-haiku-5-5"));
        assert_eq!(aliased("3"), None);
    }
}
