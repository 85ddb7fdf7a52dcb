//! Talking to a model: a conversation becomes a request, and a stream of events becomes a reply.

mod api;
pub(crate) mod catalog;
mod classify;
pub(crate) mod conversation;
mod error;
mod exchange;
pub(crate) mod provider;
mod reply;

pub(crate) use error::{ModelError, Recovery};
pub(crate) use exchange::Exchange;
pub(crate) use reply::{Block, Kind, Reply, Stop};

use crate::frame::ToolSpec;
use crate::prelude::*;
use conversation::Round;

/// One model API.
pub(crate) struct Api {
    pub name: &'static str,
    /// What follows the base URL.
    path: &'static str,
    headers: &'static [(&'static str, &'static str)],
    /// The key of the list that holds the conversation.
    list: &'static str,
    /// Everything in a request but the conversation. The list, if it is there, comes before the
    /// conversation.
    fields: fn(&Request) -> Value,
    /// Adds a round to that list. `cached` asks the server to remember everything up to its end.
    encode: fn(&Round, cached: bool, &mut Vec<Value>),
    decoder: fn() -> Box<dyn Decoder>,
}

pub(crate) static ANTHROPIC: &Api = &api::anthropic::API;

/// What a request asks for, apart from the conversation.
pub(crate) struct Request<'a> {
    pub model: &'a str,
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub max_tokens: Option<u64>,
    pub effort: Option<&'a str>,
    pub thinking: Thinking,
    /// Whether the request goes to the address of the API's own vendor.
    pub official: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Thinking {
    Unset,
    Adaptive,
    Budget(u64),
    Disabled,
}

/// Builds a reply from one API's events.
trait Decoder: Send {
    /// Takes the data of one event, and says whether it was the last.
    fn decode(&mut self, data: &[u8], reply: &mut Reply) -> Result<bool, ModelError>;
}
