//! What a turn carries through all its phases.

use super::{repetition, truncation};
use crate::frame::Usage;
use crate::prelude::*;

/// What a turn remembers from one phase to the next.
#[derive(Default)]
pub(super) struct Progress {
    /// The tokens of its rounds, summaries, searches and subagents.
    pub usage: Usage,
    pub counts: Counts,
    /// Whether it only prepares the session, and asks the model nothing.
    pub is_quiet: bool,
    /// The model that took over after overloads.
    pub fallback: Option<String>,
    /// What Ollama counted of an earlier request.
    pub counted: Option<truncation::Size>,
}

/// Everything that could otherwise go on for ever. Each has its limit where it is counted.
#[derive(Default)]
pub(super) struct Counts {
    /// Replies so far.
    pub rounds: u32,
    /// Whether the last was followed by results, after which a prompt may steer.
    pub has_results: bool,
    /// Replies in a row that the output limit cut.
    pub continuations: u32,
    /// Replies in a row that had neither text nor a call.
    pub empty_replies: u32,
    /// How often this round's request was too long for the window.
    pub overflows: u32,
    /// Rounds in a row that overflowed before they got their reply.
    pub overflowing_rounds: u32,
    /// How often the model was reminded that it owes a typed answer.
    pub reminders: u32,
    /// Typed answers that did not fit the schema.
    pub wrong_values: u32,
    /// How often Stop hooks sent the model back to work.
    pub objections: u32,
    /// Calls that keep failing.
    pub repetitions: repetition::Repetitions,
    /// Replies in a row whose call came as text.
    pub unparsed_calls: u32,
}
