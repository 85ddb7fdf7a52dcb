//! What is known about particular models.

pub(crate) const DEFAULT_MAX_TOKENS: u64 = 32_000;
pub(crate) const DEFAULT_WINDOW: u64 = 128_000;

/// Models whose windows are known, with their providers. Any other id is accepted too.
pub(crate) const MODELS: [(&str, &str, u64); 6] = [
    ("anthropic", "claude-opus-5-5", 1_000_000),
    ("anthropic", "claude-sonnet-5-5", 1_000_000),
    ("anthropic", "claude-haiku-5-5", 1_000_000),
    ("anthropic", "claude-fable-5-1", 1_000_000),
    ("anthropic", "claude-haiku-4-5", 200_000),
    ("openai", "gpt-5.6", 272_000),
];

pub(crate) fn known_window(model: &str) -> Option<u64> {
    let listed = MODELS
        .iter()
        .find(|(_, id, _)| model.starts_with(id))
        .map(|(_, _, window)| *window);
    listed.or(model.starts_with("claude-").then_some(200_000))
}

/// These models refuse a thinking budget.
pub(crate) fn thinks_adaptively(model: &str) -> bool {
    [
        "opus-4-7", "opus-4-8", "opus-5", "sonnet-5", "haiku-5", "fable", "mythos",
    ]
    .iter()
    .any(|family| model.contains(family))
}

/// The older OpenAI models refuse to be asked for reasoning.
pub(crate) fn supports_reasoning(model: &str) -> bool {
    !model.starts_with("gpt-4") && !model.starts_with("gpt-3")
}
