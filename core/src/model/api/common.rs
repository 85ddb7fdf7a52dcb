//! What several APIs share.

use crate::model::ModelError;
use crate::prelude::*;

/// The name of a call as an API takes it back, even if the model made it up.
pub(super) fn legal_name(name: &str) -> String {
    let mut legal = crate::util::text::identifier(name);
    legal.truncate(64);
    if legal.is_empty() {
        "unnamed".into()
    } else {
        legal
    }
}

pub(super) fn data_url(media_type: &str, data: &str) -> String {
    format!("data:{media_type};base64,{data}")
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// OpenAI counts cached tokens inside the input, and a frame counts them apart.
pub(super) fn openai_usage(usage: &Value, input: &str, output: &str) -> crate::frame::Usage {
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
pub(super) fn parse<'a, T: Deserialize<'a>>(data: &'a [u8]) -> Result<T, ModelError> {
    let unreadable = |error: &dyn core::fmt::Display| {
        ModelError::broken(format!("the server sent an unreadable event ({error})"))
    };
    // Checking the text once is faster than serde's checking each string in it.
    serde_json::from_str(core::str::from_utf8(data).map_err(|error| unreadable(&error))?)
        .map_err(|error| unreadable(&error))
}
