//! How a turn begins and ends, and the tokens that it uses.

use super::Error;
use crate::prelude::*;

wire! {
    /// Tokens, as the provider counted them. A figure that it does not report is 0.
    #[derive(Copy, Default)]
    pub struct Usage {
        /// Input that was neither read from a cache nor written to one.
        pub input_tokens: u64,
        /// All that the model wrote, with its reasoning.
        pub output_tokens: u64,
        /// Input that the provider had in its prompt cache.
        pub cache_read_tokens: u64,
        /// Input that the provider added to its prompt cache.
        pub cache_write_tokens: u64,
        /// The part of the output that was reasoning.
        pub reasoning_tokens: u64,
    }

    /// How full the model's window is, in tokens.
    #[derive(Copy)]
    pub struct Context {
        /// The conversation's size. It is an estimate where the provider reports none.
        pub used: u64,
        /// The most that the model is believed to take.
        pub window: u64,
        /// The size at which the conversation is compacted.
        pub trigger: u64,
    }

    /// What one model was used for in a turn, with its summaries, searches and subagents.
    #[derive(Default)]
    pub struct ModelUsage {
        /// They are estimated where the provider reports none.
        pub usage: Usage,
        /// What they cost in US dollars, as far as is known. It is absent for nothing.
        #[serde(rename = "costUsd", default, skip_serializing_if = "Option::is_none")]
        pub cost_usd: Option<serde_json::Number>,
        /// How many of its requests searched the web.
        pub searches: u64,
        /// The most tokens that it is believed to take.
        pub window: u64,
        /// The most that it is believed to give in a reply.
        pub output_limit: u64,
    }

    /// How a turn ended.
    #[serde(tag = "kind")]
    pub enum TurnStatus {
        /// The model finished. Some of its tool calls may have failed or been denied.
        Completed,
        /// An error or a limit ended it.
        Failed {
            /// Which, and what to do about it.
            error: Error,
        },
        /// It was told to stop.
        Interrupted {
            /// Who told it.
            reason: InterruptReason,
        },
        /// A status that this version does not know. The turn has ended all the same.
        #[serde(other)]
        #[cfg_attr(test, schemars(skip))]
        Unknown,
    }

    /// What interrupted a turn.
    #[derive(Copy)]
    pub enum InterruptReason {
        /// The user or a client, as with Ctrl-C or `session/interrupt`.
        UserCancel,
        /// The process or the session was ending, as after SIGTERM.
        Shutdown,
        /// A reason that this version does not know.
        #[serde(other)]
        #[cfg_attr(test, schemars(skip))]
        Unknown,
    }

    /// How a turn came to start.
    #[derive(Copy)]
    pub enum TurnOrigin {
        /// At once, when it was asked for.
        Submit,
        /// From the queue, when an earlier turn had ended.
        Queue,
        /// With no prompt, to tell the model of a task's end. Only if the client has asked for
        /// that.
        Task,
        /// An origin that this version does not know.
        #[serde(other)]
        #[cfg_attr(test, schemars(skip))]
        Unknown,
    }
}

impl Usage {
    /// The tokens of a request that a tool call has made for itself, by the call's `meta`.
    pub(crate) fn of_call(meta: &Value) -> Option<Usage> {
        Usage::deserialize(meta.get("usage")?).ok()
    }

    /// Saturates, since the figures come from a server and may be anything.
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

    /// Every token once: reasoning is already in the output.
    pub(crate) fn total(&self) -> u64 {
        self.input_tokens
            .saturating_add(self.output_tokens)
            .saturating_add(self.cache_read_tokens)
            .saturating_add(self.cache_write_tokens)
    }
}
