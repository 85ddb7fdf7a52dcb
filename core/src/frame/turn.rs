//! Turns.

use super::Error;
use crate::prelude::*;

wire! {
    /// Input tokens leave out those read from or written to a cache. Output tokens include
    /// reasoning.
    #[derive(Copy, Default)]
    pub struct Usage {
        pub input_tokens: u64,
        pub output_tokens: u64,
        pub cache_read_tokens: u64,
        pub cache_write_tokens: u64,
        pub reasoning_tokens: u64,
    }

    /// The conversation's size in tokens, the model's window, and the size at which it is
    /// compacted.
    #[derive(Copy)]
    pub struct Context {
        pub used: u64,
        pub window: u64,
        pub trigger: u64,
    }

    #[serde(tag = "kind")]
    pub enum TurnStatus {
        Completed,
        Failed { error: Error },
        Interrupted { reason: InterruptReason },
    }

    #[derive(Copy)]
    pub enum InterruptReason {
        UserCancel,
        Shutdown,
    }

    #[derive(Copy)]
    pub enum TurnOrigin {
        Submit,
        Queue,
    }
}

impl Usage {
    pub(crate) fn add(&mut self, more: Usage) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cache_read_tokens = self
            .cache_read_tokens
            .saturating_add(more.cache_read_tokens);
        self.cache_write_tokens = self
            .cache_write_tokens
            .saturating_add(more.cache_write_tokens);
        self.reasoning_tokens = self.reasoning_tokens.saturating_add(more.reasoning_tokens);
    }

    pub(crate) fn total(&self) -> u64 {
        [
            self.output_tokens,
            self.cache_read_tokens,
            self.cache_write_tokens,
        ]
        .into_iter()
        .fold(self.input_tokens, u64::saturating_add)
    }
}
