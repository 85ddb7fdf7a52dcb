//! What a reply costs. bingo ships no prices, since they change and differ by contract.

use serde_json::Number;

use crate::frame::Usage;
use crate::prelude::*;

/// An amount of money in billionths of a US dollar, so that sums are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Usd(u64);

/// An entry of `prices` in the settings.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Price {
    input: Rate,
    output: Rate,
    cache_read: Option<Rate>,
    cache_write: Option<Rate>,
}

/// Dollars for a million tokens.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
struct Rate(f64);

impl TryFrom<Value> for Rate {
    type Error = String;

    fn try_from(value: Value) -> Result<Rate, String> {
        let rate = value.as_f64().filter(|rate| *rate >= 0.0).map(Rate);
        rate.ok_or_else(|| format!("a price must be a number from 0 up, not {value}"))
    }
}

impl Price {
    pub(crate) fn of(&self, usage: Usage) -> Usd {
        let parts = [
            (usage.input_tokens, self.input),
            (usage.output_tokens, self.output),
            (
                usage.cache_read_tokens,
                self.cache_read.unwrap_or(self.input),
            ),
            (
                usage.cache_write_tokens,
                self.cache_write.unwrap_or(self.input),
            ),
        ];
        let dollars = parts.map(|(tokens, Rate(rate))| tokens as f64 * rate / 1e6);
        Usd::from_dollars(dollars.iter().sum())
    }
}

impl Usd {
    /// An amount below 0 is 0.
    pub(crate) fn from_dollars(dollars: f64) -> Usd {
        Usd((dollars * 1e9 + 0.5) as u64)
    }

    /// The cost in the `usage` of a reply, as OpenRouter gives it. With the user's own key at the
    /// model's vendor, `cost` is only its fee.
    pub(super) fn reported(usage: &Value) -> Option<Usd> {
        let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64();
        let upstream = upstream.filter(|_| usage["is_byok"] == true);
        Some(Usd::from_dollars(
            usage["cost"].as_f64()? + upstream.unwrap_or(0.0),
        ))
    }

    pub(crate) fn dollars(self) -> f64 {
        self.0 as f64 / 1e9
    }

    /// The reverse of [`Usd::to_number`].
    pub(crate) fn from_number(dollars: Option<&Number>) -> Usd {
        Usd::from_dollars(dollars.and_then(Number::as_f64).unwrap_or(0.0))
    }

    /// For a frame, which leaves out a cost of nothing.
    pub(crate) fn to_number(self) -> Option<Number> {
        Number::from_f64(self.dollars()).filter(|_| self.0 > 0)
    }

    pub(crate) fn add(&mut self, more: Usd) {
        self.0 = self.0.saturating_add(more.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_cache_price_is_that_of_input() {
        let price = Price::deserialize(json!({"input": 4, "output": 20, "cacheRead": 0.2}));
        let usage = Usage {
            input_tokens: 1000,
            output_tokens: 20,
            cache_read_tokens: 50_000,
            cache_write_tokens: 2000,
            reasoning_tokens: 10,
        };
        assert_eq!(price.unwrap().of(usage).dollars(), 0.0224);
    }

    #[test]
    fn what_is_no_price_is_refused() {
        for wrong in [
            json!({"input": -1, "output": 1}),
            json!({"input": "$4", "output": 1}),
            json!({"input": 1}),
            json!({"input": 1, "output": 1, "cache_read": 1}),
        ] {
            assert!(Price::deserialize(&wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn the_vendors_share_counts_only_with_the_users_own_key() {
        let cost = |is_byok: bool| {
            let details = json!({"upstream_inference_cost": 2});
            Usd::reported(&json!({"cost": 0.1, "is_byok": is_byok, "cost_details": details}))
        };
        assert_eq!(
            [cost(false), cost(true)],
            [0.1, 2.1].map(|it| Some(Usd::from_dollars(it)))
        );
    }
}
