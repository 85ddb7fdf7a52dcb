//! Reads a stream of Chat Completions.
//!
//! A stream is a series of chunks, each with a delta to the one message, and then `[DONE]`. Servers
//! differ in where they put reasoning and in how they number tool calls, so the decoder takes any
//! field as optional, and works out for itself where a call begins.

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::API;
use super::prose::Prose;
use crate::model::api::common::{openai_usage, parse};
use crate::model::{Block, Decoder, Flow, Kind, ModelError, Reply, Stop, Usd};
use crate::prelude::*;

/// One event. Any field may be missing or null.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Chunk<'a> {
    /// Only the first is read, since only one reply is asked for.
    choices: Option<Vec<Choice>>,
    usage: Value,
    error: Value,
    #[serde(borrow)]
    system_fingerprint: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice {
    delta: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta {
    /// A string, or a list of parts that each have a `text`.
    content: Value,
    refusal: Option<String>,
    /// Reasoning is no part of OpenAI's API. Servers put it here or in `reasoning`.
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    /// Reasoning in a form that goes back to the server, perhaps signed or encrypted.
    reasoning_details: Option<Vec<Value>>,
    /// Each is read as a [`CallDelta`].
    tool_calls: Option<Vec<Value>>,
}

/// A chunk names no block, so all of a reply's prose makes one, and all of its reasoning another.
#[derive(Default)]
pub(super) struct StreamDecoder {
    prose: Prose,
    /// The index of the block for the reasoning that comes in a field of its own.
    reasoning: Option<usize>,
    calls: Vec<OpenCall>,
    /// Whether a delta held a refusal, which the finish reason need not repeat.
    refused: bool,
    /// Whether one had an empty `reasoning_content`.
    has_empty_reasoning: bool,
}

/// A call that has begun.
struct OpenCall {
    /// The number that the server gave it, if it gave one.
    index: Option<u64>,
    /// Where it is in the reply.
    block: usize,
}

impl Decoder for StreamDecoder {
    fn decode(&mut self, data: &[u8], reply: &mut Reply) -> Result<Flow, ModelError> {
        if data == b"[DONE]" {
            // Some servers never give a finish reason.
            let stop = if self.refused {
                Stop::Refused
            } else {
                Stop::Finished
            };
            reply.stop.get_or_insert(stop);
            self.prose.flush(reply)?;
            return Ok(Flow::Done);
        }
        let chunk: Chunk = parse(data)?;
        if !chunk.error.is_null() {
            return Err(ModelError::in_stream(data));
        }
        reply.is_ollamas |= chunk
            .system_fingerprint
            .is_some_and(|it| it.get() == "\"fp_ollama\"");
        if chunk.usage.is_object() {
            reply.usage = openai_usage(&chunk.usage, "prompt_tokens", "completion_tokens");
            reply.cost = Usd::reported(&chunk.usage).or(reply.cost);
        }
        let Some(choice) = chunk.choices.into_iter().flatten().next() else {
            return Ok(Flow::Continue);
        };
        self.add_delta(choice.delta.unwrap_or_default(), reply)?;
        reply.stop = match choice.finish_reason.as_deref() {
            None | Some("") => reply.stop,
            Some("error" | "abort" | "insufficient_system_resource") => {
                return Err(ModelError::broken(
                    "the server gave up in the middle of the reply",
                ));
            }
            Some(reason) if self.refused || reason == "content_filter" => Some(Stop::Refused),
            Some("length" | "max_tokens") => Some(Stop::Cut),
            Some("model_length") => Some(Stop::WindowFull),
            Some(_) => reply.stop.or(Some(Stop::Finished)),
        };
        if reply.stop.is_some() {
            self.prose.flush(reply)?;
        }
        // The usage may come in a chunk of its own, after the finish reason.
        Ok(Flow::Continue)
    }

    fn finish(&mut self, reply: &mut Reply) {
        reply.may_leak_calls = true;
        self.prose.finish(reply);
    }
}

impl StreamDecoder {
    fn add_delta(&mut self, delta: Delta, reply: &mut Reply) -> Result<(), ModelError> {
        self.has_empty_reasoning |= delta.reasoning_content.as_deref() == Some("");
        // A server may send the same reasoning in both fields, so only one is taken.
        for (field, text) in [
            ("reasoning_content", &delta.reasoning_content),
            ("reasoning", &delta.reasoning),
        ] {
            if let Some(text) = text
                && !text.is_empty()
            {
                let block = self.reasoning_block(field, reply)?;
                reply.append(block, text);
                break;
            }
        }
        for detail in delta.reasoning_details.into_iter().flatten() {
            let block = self.reasoning_block("reasoning", reply)?;
            add_detail(&mut reply.blocks[block].meta["details"], detail);
            reply.additions += 1;
        }
        match &delta.content {
            Value::String(text) => self.prose.push(text, reply)?,
            Value::Array(parts) => {
                for text in parts.iter().filter_map(|part| part["text"].as_str()) {
                    self.prose.push(text, reply)?;
                }
            }
            _ => {}
        }
        if let Some(refusal) = &delta.refusal {
            self.refused |= !refusal.is_empty();
            self.prose.push(refusal, reply)?;
        }
        for call in delta.tool_calls.iter().flatten() {
            self.prose.flush(reply)?;
            self.add_to_call(&CallDelta::read(call), reply)?;
        }
        // DeepSeek wants even an empty one back. It is no block to show, so the first call keeps
        // it.
        if self.has_empty_reasoning
            && let Some(first) = self.calls.first()
        {
            let meta = &mut reply.blocks[first.block].meta;
            meta["reasoning_content"] = self.reasoning.is_none().then_some("").into();
        }
        Ok(())
    }

    /// The block of reasoning. If that is new, it remembers the `field` to go back in.
    fn reasoning_block(&mut self, field: &str, reply: &mut Reply) -> Result<usize, ModelError> {
        let block = match self.reasoning {
            Some(block) => block,
            None => reply.open(Kind::Reasoning, json!({"api": API.name, "field": field}))?,
        };
        self.reasoning = Some(block);
        Ok(block)
    }

    /// Adds a piece to the call that it continues, or else to a new one.
    fn add_to_call(&mut self, delta: &CallDelta, reply: &mut Reply) -> Result<(), ModelError> {
        let at = match self.likeliest_call(delta, reply) {
            Some(at) if delta.continues(&reply.blocks[at]) => at,
            _ if delta.is_anonymous() && delta.arguments.is_empty() => return Ok(()),
            _ => {
                let call = Kind::Call {
                    id: String::new(),
                    name: String::new(),
                };
                let block = reply.open(call, Value::Null)?;
                self.calls.push(OpenCall {
                    index: delta.index,
                    block,
                });
                block
            }
        };
        let block = &mut reply.blocks[at];
        if let Kind::Call { id, name } = &mut block.kind {
            if id.is_empty() {
                id.push_str(delta.id);
            }
            if name.is_empty() {
                name.push_str(delta.name);
            }
        }
        if !delta.extra_content.is_null() {
            block.meta["extra_content"] = delta.extra_content.clone();
        }
        reply.append(at, &delta.arguments);
        Ok(())
    }

    /// The block that a piece would belong to if it begins no call.
    ///
    /// Among the calls at its index, that is the one with its id, or else the latest. If there are
    /// none, a piece with no id and no name can only go on with the latest call of all.
    fn likeliest_call(&self, delta: &CallDelta, reply: &Reply) -> Option<usize> {
        let at_index = |call: &&OpenCall| delta.index.is_none() || call.index == delta.index;
        let has_its_id = |call: &&OpenCall| match &reply.blocks[call.block].kind {
            Kind::Call { id, .. } => !id.is_empty() && id == delta.id,
            _ => false,
        };
        let candidates = || self.calls.iter().rev().filter(at_index);
        match candidates()
            .find(has_its_id)
            .or_else(|| candidates().next())
        {
            Some(call) => Some(call.block),
            None if delta.is_anonymous() => self.calls.last().map(|call| call.block),
            None => None,
        }
    }
}

/// One piece of a tool call. A text that the server left out is empty.
///
/// Indexes may be missing or repeated, and ids missing or new on each piece. A name is what begins
/// a call.
struct CallDelta<'a> {
    index: Option<u64>,
    id: &'a str,
    name: &'a str,
    /// More of the arguments' JSON text.
    arguments: String,
    /// State that the server wants back with the call, or null.
    extra_content: &'a Value,
}

impl CallDelta<'_> {
    fn read(call: &Value) -> CallDelta<'_> {
        let function = &call["function"];
        CallDelta {
            index: call["index"].as_u64(),
            id: call["id"].as_str().unwrap_or_default(),
            name: function["name"].as_str().unwrap_or_default(),
            arguments: match &function["arguments"] {
                Value::Null => String::new(),
                Value::String(text) => text.clone(),
                whole => whole.to_string(),
            },
            extra_content: &call["extra_content"],
        }
    }

    fn is_anonymous(&self) -> bool {
        self.id.is_empty() && self.name.is_empty()
    }

    /// Whether this is more of the call in `block`, and not the start of another.
    fn continues(&self, block: &Block) -> bool {
        let Kind::Call { id, name } = &block.kind else {
            return false;
        };
        if self.name.is_empty() || name.is_empty() {
            return true;
        }
        let has_other_id = !self.id.is_empty() && self.id != id;
        if self.name != name || has_other_id {
            return false;
        }
        // Either the server repeats the name on each piece, or the model calls one tool twice. It
        // is the same call if the piece only repeats its id, or if its arguments are unfinished.
        let only_repeats = !self.id.is_empty() && self.arguments.is_empty();
        only_repeats || serde_json::from_str::<IgnoredAny>(&block.text).is_err()
    }
}

/// Adds to a list of `reasoning_details`. OpenRouter streams one detail in many pieces, and wants
/// it back whole.
fn add_detail(details: &mut Value, detail: Value) {
    let Value::Array(list) = details else {
        *details = json!([detail]);
        return;
    };
    let streamed_key = match detail["type"].as_str() {
        Some("reasoning.text") => Some("text"),
        Some("reasoning.summary") => Some("summary"),
        _ => None,
    };
    if let Some(key) = streamed_key
        && let Some(last) = list.last_mut()
        && last["type"] == detail["type"]
        && last["index"] == detail["index"]
    {
        merge_detail(last, &detail, key);
    } else {
        list.push(detail);
    }
}

/// Appends the piece's text at `streamed_key`. Any other value that it has replaces the old one.
fn merge_detail(whole: &mut Value, piece: &Value, streamed_key: &str) {
    for (key, value) in piece.as_object().into_iter().flatten() {
        if value.is_null() || *value == "" {
            continue;
        }
        match (whole.get_mut(key), value) {
            (Some(Value::String(text)), Value::String(more)) if key == streamed_key => {
                text.push_str(more);
            }
            _ => whole[key] = value.clone(),
        }
    }
}
