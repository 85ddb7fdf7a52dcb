//! What bingo knows about particular models: their context windows, and what they refuse.
//!
//! Any model id is accepted, so nothing here is needed to use one. A row in [`MODELS`] offers the
//! model to hosts, and lets a conversation be compacted at the right size.

/// The limit on a reply's tokens when the user sets none, for the APIs that are always sent one.
pub(crate) const DEFAULT_MAX_TOKENS: u64 = 32_000;
/// The window, in tokens, of a model that neither the catalog nor the settings describe.
pub(crate) const DEFAULT_WINDOW: u64 = 128_000;
/// The window, in tokens, of a Claude model that has no row.
const CLAUDE_WINDOW: u64 = 200_000;

/// A row of [`MODELS`].
pub(crate) struct ModelSpec {
    /// The name of the built-in provider that offers it.
    pub provider: &'static str,
    /// Also stands for every id that starts with it, such as a dated snapshot's.
    pub id: &'static str,
    /// How many tokens of conversation it takes.
    pub window: u64,
}

/// The known models, in the order that hosts list them. The first row that fits an id is used.
pub(crate) const MODELS: &[ModelSpec] = &[
    ModelSpec {
        provider: "anthropic",
        id: "claude-opus-5-5",
        window: 1_000_000,
    },
    ModelSpec {
        provider: "anthropic",
        id: "claude-sonnet-5-5",
        window: 1_000_000,
    },
    ModelSpec {
        provider: "anthropic",
        id: "claude-haiku-5-5",
        window: 1_000_000,
    },
    ModelSpec {
        provider: "anthropic",
        id: "claude-fable-5-1",
        window: 1_000_000,
    },
    ModelSpec {
        provider: "anthropic",
        id: "claude-haiku-4-5",
        window: 200_000,
    },
    ModelSpec {
        provider: "openai",
        id: "gpt-5.6",
        window: 272_000,
    },
];

/// Parts of the ids of the models that refuse a thinking budget.
const ADAPTIVE_THINKERS: &[&str] = &[
    "opus-4-7", "opus-4-8", "opus-5", "sonnet-5", "haiku-5", "fable", "mythos",
];

/// A model's window in tokens, if its id gives that away.
pub(crate) fn known_window(model: &str) -> Option<u64> {
    match MODELS.iter().find(|spec| model.starts_with(spec.id)) {
        Some(spec) => Some(spec.window),
        None if model.starts_with("claude-") => Some(CLAUDE_WINDOW),
        None => None,
    }
}

/// The model that a short name such as `haiku` stands for, which is the first of that family.
pub(crate) fn aliased(name: &str) -> Option<&'static str> {
    let family = |id: &'static str| id.strip_prefix("claude-")?.split('-').next();
    let mut ids = MODELS.iter().map(|spec| spec.id);
    ids.find(|id| family(id).is_some_and(|it| it.eq_ignore_ascii_case(name)))
}

/// Whether the model decides for itself how long to think, and so refuses a budget.
pub(crate) fn thinks_adaptively(model: &str) -> bool {
    ADAPTIVE_THINKERS.iter().any(|part| model.contains(part))
}

/// False for the older OpenAI models, which refuse a request that asks for their reasoning.
pub(crate) fn supports_reasoning(model: &str) -> bool {
    !model.starts_with("gpt-4") && !model.starts_with("gpt-3")
}
