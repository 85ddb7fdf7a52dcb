//! What a request needs before it is sent: a key, if a command gives that, and money left.

use bingo_core::io::Op;

use crate::bytes::contains;
use crate::children::KEY_PLACEHOLDER;
use crate::world::remote;
use crate::{Plan, Run, site};

/// What this run's journaled turns have cost, in dollars.
#[derive(Default)]
pub(super) struct Spending(f64);

impl Spending {
    pub(super) fn check_op(&mut self, plan: &Plan, run: &Run, op: &Op) {
        match op {
            Op::Append { bytes, .. } if contains(bytes, "costUsd") => {
                for line in String::from_utf8_lossy(bytes).lines() {
                    let after = line.split_once(r#""costUsd":"#).unwrap_or_default().1;
                    let cost = after
                        .split(['}', ','])
                        .next()
                        .and_then(|it| it.parse().ok());
                    // A job's figure is a running total.
                    match line.contains(r#""type":"jobUpdated""#) {
                        true => self.0 = self.0.max(cost.unwrap_or(0.0)),
                        false => self.0 += cost.unwrap_or(0.0),
                    }
                }
            }
            Op::Http(http) if !remote::is_addressed_by(http) && !site::is_addressed_by(http) => {
                let has_helper = plan
                    .options
                    .settings
                    .iter()
                    .any(|it| it.contains("apiKeyHelper"));
                let mut values = http.headers.iter().map(|(_, value)| value.as_str());
                let has_key = run.key_runs > 0 && values.any(|it| it.contains(KEY_PLACEHOLDER));
                assert_eq!(
                    has_key, has_helper,
                    "a request lacks its key, or has another's"
                );
                // Each session that a client opens has a budget of its own.
                if let Some(limit) = plan
                    .options
                    .max_budget_usd
                    .filter(|_| !plan.surface.is_server())
                {
                    assert!(
                        self.0 < limit,
                        "a request is sent after the budget is spent"
                    );
                }
            }
            _ => {}
        }
    }
}
