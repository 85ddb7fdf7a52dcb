//! What keeps a turn from going on, or spending, without end.

use super::Layers;
use super::layers::Setting;
use crate::config::Options;
use crate::model::provider::{DEFAULT_IDLE_MS, DEFAULT_RATE_LIMIT_RETRIES, DEFAULT_RETRIES};
use crate::model::{Price, Usd};
use crate::prelude::*;

/// The limits of a session and its subagents.
pub(crate) struct Limits {
    /// Model rounds in one turn.
    pub max_turns: Option<u32>,
    /// Tokens in one run, counting summaries and subagents.
    pub max_total_tokens: Option<u64>,
    /// Likewise in money.
    pub max_budget: Option<Usd>,
    /// By the id of the model, as it is sent.
    pub prices: BTreeMap<String, Price>,
    /// How long one turn may take.
    pub timeout_ms: Option<u64>,
    /// How long a model may be silent before its request counts as failed.
    pub idle_timeout_ms: u64,
    /// How often a failed request is made again.
    pub max_retries: u32,
    /// How often, if it was a rate limit that it failed on.
    pub max_rate_limit_retries: u32,
    /// Takes over for the rest of a turn when the usual model is overloaded.
    pub fallback_model: Option<String>,
    /// Whether a denied call fails the turn. Otherwise the model is told, and goes on.
    pub fail_on_denial: bool,
}

impl Limits {
    pub(crate) fn new(options: &Options, layers: &Layers) -> Limits {
        let max_retries = layers.number("maxRetries").map(|count| count as u32);
        // Its type was checked when its layer was added.
        let price = |it: &Setting| Some((it.key[1].clone(), Price::deserialize(&it.value).ok()?));
        Limits {
            max_turns: options.max_turns,
            max_total_tokens: options.max_total_tokens,
            max_budget: options.max_budget_usd.map(Usd::from_dollars),
            prices: layers.all("prices/*").filter_map(price).collect(),
            timeout_ms: options.timeout_ms,
            idle_timeout_ms: options.idle_timeout_ms.unwrap_or(DEFAULT_IDLE_MS),
            max_retries: max_retries.unwrap_or(DEFAULT_RETRIES),
            max_rate_limit_retries: max_retries.unwrap_or(DEFAULT_RATE_LIMIT_RETRIES),
            fallback_model: options.fallback_model.clone(),
            fail_on_denial: options.fail_on_denial,
        }
    }
}
