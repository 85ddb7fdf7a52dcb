//! Talking to a model: a conversation becomes a request, and a stream of events becomes a reply.

mod api;
pub(crate) mod catalog;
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
    fn event(&mut self, data: &[u8], reply: &mut Reply) -> Result<bool, ModelError>;
}

/// The name of a call as an API takes it back, even if the model made it up.
fn legal_name(name: &str) -> String {
    let mut legal = crate::util::text::identifier(name);
    legal.truncate(64);
    if legal.is_empty() {
        "unnamed".into()
    } else {
        legal
    }
}

fn data_url(media_type: &str, data: &str) -> String {
    format!("data:{media_type};base64,{data}")
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// OpenAI counts cached tokens inside the input, and a frame counts them apart.
fn openai_usage(usage: &Value, input: &str, output: &str) -> crate::frame::Usage {
    let cached = count(&usage[format!("{input}_details")]["cached_tokens"])
        .max(count(&usage["prompt_cache_hit_tokens"]));
    crate::frame::Usage {
        input_tokens: count(&usage[input]).saturating_sub(cached),
        output_tokens: count(&usage[output]),
        cache_read_tokens: cached,
        cache_write_tokens: 0,
        reasoning_tokens: count(&usage[format!("{output}_details")]["reasoning_tokens"]),
    }
}

/// Parses an event. An unreadable one breaks the reply, since passing over it could drop part of an
/// answer.
fn parse<'a, T: Deserialize<'a>>(data: &'a [u8]) -> Result<T, ModelError> {
    let unreadable = |error: &dyn core::fmt::Display| {
        ModelError::broken(format!("the server sent an unreadable event ({error})"))
    };
    // Checking the text once is faster than serde's checking each string in it.
    serde_json::from_str(core::str::from_utf8(data).map_err(|error| unreadable(&error))?)
        .map_err(|error| unreadable(&error))
}
