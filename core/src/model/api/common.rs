//! What more than one API needs.

use core::fmt::Display;

use crate::frame::Usage;
use crate::model::ModelError;
use crate::prelude::*;
use crate::util::text::identifier;

/// The longest tool name that every API takes.
const NAME_LIMIT: usize = 64;

/// The name of a call as an API takes it back, even if the model made it up.
pub(super) fn legal_name(name: &str) -> String {
    let mut legal = identifier(name);
    legal.truncate(NAME_LIMIT);
    if legal.is_empty() {
        "unnamed".into()
    } else {
        legal
    }
}

/// An image as OpenAI's APIs take it. `data` is base64.
pub(super) fn data_url(media_type: &str, data: &str) -> String {
    format!("data:{media_type};base64,{data}")
}

/// Reads the usage of either OpenAI API, which differ only in the keys `input` and `output`.
///
/// OpenAI counts cached tokens inside the input, and a frame counts them apart.
pub(super) fn openai_usage(usage: &Value, input: &str, output: &str) -> Usage {
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    // Some compatible servers have a key of their own for this.
    let cached = count(&usage[format!("{input}_details")]["cached_tokens"])
        .max(count(&usage["prompt_cache_hit_tokens"]));
    let written = count(&usage[format!("{input}_details")]["cache_write_tokens"]);
    Usage {
        input_tokens: count(&usage[input])
            .saturating_sub(cached)
            .saturating_sub(written),
        output_tokens: count(&usage[output]),
        cache_read_tokens: cached,
        cache_write_tokens: written,
        reasoning_tokens: count(&usage[format!("{output}_details")]["reasoning_tokens"]),
    }
}

/// Parses an event. An unreadable one breaks the reply, since passing over it could drop part of an
/// answer.
pub(super) fn parse<'a, T: Deserialize<'a>>(data: &'a [u8]) -> Result<T, ModelError> {
    // Checking the text once is faster than serde's checking each string in it.
    let text = core::str::from_utf8(data).map_err(unreadable)?;
    serde_json::from_str(text).map_err(unreadable)
}

fn unreadable(error: impl Display) -> ModelError {
    ModelError::broken(format!("the server sent an unreadable event ({error})"))
}
