//! What a run has spent, and whether it may spend more.

use crate::frame::{Code, Error};
use crate::prelude::*;
use crate::settings::Limits;

/// One account for a session and all its subagents, so that delegating cannot escape a limit.
#[derive(Default)]
pub(super) struct Budget {
    /// Tokens in and out in this run, summaries included.
    spent: u64,
}

impl Budget {
    /// Counts a request that got its reply.
    pub(super) fn charge(&mut self, tokens: u64) {
        self.spent = self.spent.saturating_add(tokens);
    }

    /// Asked before each request. A reply's size is not known ahead, so the last may overshoot.
    pub(super) fn check(&self, limits: &Limits) -> Result<(), Error> {
        match limits.max_total_tokens {
            Some(limit) if self.spent >= limit => {
                let message = format!(
                    "{} tokens are spent, and the budget is {limit}; raise --max-total-tokens, \
                    or resume the session",
                    self.spent
                );
                Err(Error::new(Code::TurnBudgetExhausted, message))
            }
            _ => Ok(()),
        }
    }
}
