//! Talking to a model: a conversation becomes a request, and a stream of events becomes a reply.
//!
//! One round goes through these steps:
//!
//! 1. [`conversation`] derives what the model should see from the session's state.
//! 2. An [`Api`] writes that as a request's body, in its own wire format.
//! 3. The [`provider`]'s endpoint adds a URL and headers.
//! 4. An [`Exchange`] sends it, and feeds the response's events to the API's [`Decoder`].
//! 5. It ends in a [`Reply`], or in a [`ModelError`] that says what might help.
//!
//! Replies and errors are the same for every API. Whether to retry is the kernel's decision.

mod api;
pub(crate) mod catalog;
mod classify;
mod complaint;
pub(crate) mod conversation;
mod error;
mod exchange;
mod price;
pub(crate) mod provider;
mod reply;
mod search;
mod silence;
mod wait;

pub(crate) use complaint::Complaint;
pub(crate) use error::{ModelError, Recovery};
pub(crate) use exchange::Exchange;
pub(crate) use price::{Price, Usd};
pub(crate) use reply::{Block, Kind, Reply, Stop};
pub(crate) use search::Domains;

use crate::frame::ToolSpec;
use crate::prelude::*;
use conversation::Round;

/// One wire format. Each file in [`api`] defines one.
pub(crate) struct Api {
    /// Marks the reasoning that it produced, which no other API can take back. Journals hold this
    /// name, so it cannot change.
    pub name: &'static str,
    /// What follows the base URL. `{model}` stands for the model's id.
    path: &'static str,
    /// Sent with every request, such as the API's version.
    headers: &'static [(&'static str, &'static str)],
    /// The key of the list that holds the conversation.
    list: &'static str,
    /// Writes everything in a request but the tools and the conversation, as an object that is not
    /// empty. Any messages that it puts under `list` come before the conversation.
    fields: fn(&Request) -> Value,
    /// Writes one element of the request's `tools`.
    encode_tool: fn(&ToolSpec) -> Value,
    /// Adds a round's messages to that list. `cached` asks the server to remember everything up to
    /// its end.
    encode: fn(&Round, cached: bool, &mut Vec<Value>),
    decoder: fn() -> Box<dyn Decoder>,
    /// `None` if it cannot search the web.
    pub search_tool: Option<search::SearchTool>,
}

/// Stands in for the scripted provider, which has no API but is sized and compacted like any other.
pub(crate) static ANTHROPIC: &Api = &api::anthropic::API;

/// What a request asks for, apart from the session's tools and the conversation.
pub(crate) struct Request<'a> {
    pub model: &'a str,
    /// The system prompt. A blank one is left out.
    pub system: &'a str,
    /// A tool that the provider runs itself, in the API's own form, for a request with no others.
    pub providers_tool: Option<&'a Value>,
    /// The limit on the reply, if there is a reason for one.
    pub max_tokens: Option<u64>,
    /// The most that the model gives, for an API that must be told a limit.
    pub output_limit: u64,
    /// How hard to reason, in the API's own words.
    pub effort: Option<&'a str>,
    pub thinking: Thinking,
    /// Whether the request goes to the API's own vendor, and not to a compatible server.
    pub official: bool,
    /// Whether a later request will start as this one does, so that it is worth caching.
    pub is_continued: bool,
}

/// What a server on Chat Completions needs with each earlier call, and others may refuse.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Demands {
    /// DeepSeek's `reasoning_content`.
    pub reasoning: bool,
    /// Gemini's `thought_signature`.
    pub signatures: bool,
}

impl Demands {
    const NONE: Demands = Demands {
        reasoning: false,
        signatures: false,
    };
}

/// What the user asked of the model's thinking. Only the Anthropic API is told.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Thinking {
    /// Nothing, so the model's default holds.
    Unset,
    /// The model decides how long to think.
    Adaptive,
    /// It may think for this many tokens.
    Budget(u64),
    /// It should not think, if it has the choice.
    Disabled,
}

/// Builds a reply from one API's events. Each response gets a new one.
///
/// This runs for every few tokens that a model writes, so it is the hot path.
trait Decoder: Send {
    /// Adds one server-sent event's data to the reply.
    fn decode(&mut self, data: &[u8], reply: &mut Reply) -> Result<Flow, ModelError>;

    /// Settles what only the whole reply shows.
    fn finish(&mut self, _reply: &mut Reply) {}
}

/// Whether a stream goes on after an event.
enum Flow {
    Continue,
    /// That was the API's last event, so the connection's end need not be waited for.
    Done,
}
