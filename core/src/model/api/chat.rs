//! OpenAI's Chat Completions API, as compatible servers really speak it.

use super::common::{data_url, legal_name, openai_usage, parse};
use crate::model::conversation::{Content, ReplyBlock, Round, text_of};
use crate::model::{Api, Decoder, Kind, ModelError, Reply, Request, Stop};
use crate::prelude::*;

pub(crate) static API: Api = Api {
    name: "openai-chat",
    path: "/chat/completions",
    headers: &[],
    list: "messages",
    fields,
    encode,
    decoder: || Box::new(StreamDecoder::default()),
};

fn fields(request: &Request) -> Value {
    let mut fields =
        json!({"model": request.model, "stream": true, "stream_options": {"include_usage": true}});
    if !request.system.trim().is_empty() {
        fields["messages"] = json!([{"role": "system", "content": request.system}]);
    }
    if !request.tools.is_empty() {
        let functions = request
            .tools
            .iter()
            .map(|tool| json!({"name": tool.name, "description": tool.description, "parameters": tool.input_schema}));
        fields["tools"] = functions
            .map(|function| json!({"type": "function", "function": function}))
            .collect();
    }
    if let Some(max_tokens) = request.max_tokens {
        fields[if request.official {
            "max_completion_tokens"
        } else {
            "max_tokens"
        }] = max_tokens.into();
    }
    if let Some(effort) = request.effort {
        fields["reasoning_effort"] = effort.into();
    }
    fields
}

fn encode(round: &Round, _cached: bool, messages: &mut Vec<Value>) {
    if !round.said.is_empty() {
        messages.push(assistant(&round.said));
    }
    // A tool's message holds only text, so its images follow as the user's.
    let mut user_content = Vec::new();
    for result in &round.results {
        let before = user_content.len();
        user_content.extend(
            result
                .pieces
                .iter()
                .filter(|piece| matches!(piece, Content::Image { .. })),
        );
        let note = if user_content.len() > before {
            "[The image is in the next message.]"
        } else {
            ""
        };
        messages.push(json!({"role": "tool", "tool_call_id": result.id, "content": text_of(&result.pieces) + note}));
    }
    user_content.extend(&round.user_content);
    if user_content
        .iter()
        .any(|piece| matches!(piece, Content::Image { .. }))
    {
        messages.push(
            json!({"role": "user", "content": user_content.iter().map(encode_content).collect::<Value>()}),
        );
    } else if !user_content.is_empty() {
        messages.push(json!({"role": "user", "content": text_of(&user_content)}));
    }
}

fn encode_content(piece: &Content) -> Value {
    match piece {
        Content::Text(text) => json!({"type": "text", "text": text}),
        Content::Image { media_type, data } => {
            json!({"type": "image_url", "image_url": {"url": data_url(media_type, data)}})
        }
    }
}

fn assistant(reply: &[ReplyBlock]) -> Value {
    let (mut message, mut content, mut calls) =
        (json!({"role": "assistant"}), String::new(), Vec::new());
    for said in reply {
        match said {
            ReplyBlock::Text { text, .. } => content.push_str(text),
            ReplyBlock::Reasoning { meta, .. } if meta["api"] != API.name => {}
            ReplyBlock::Reasoning { meta, .. } if meta["details"].is_array() => {
                message["reasoning_details"] = meta["details"].clone()
            }
            ReplyBlock::Reasoning { text, meta } => {
                message[meta["field"].as_str().unwrap_or("reasoning_content")] = (*text).into()
            }
            ReplyBlock::Call {
                id,
                name,
                input,
                meta,
            } => {
                let function = json!({"name": legal_name(name), "arguments": input.to_string()});
                let mut call = json!({"id": id, "type": "function", "function": function});
                if let Some(extra) = meta.get("extra_content") {
                    call["extra_content"] = extra.clone();
                }
                calls.push(call);
            }
        }
    }
    message["content"] = if content.is_empty() {
        Value::Null
    } else {
        content.into()
    };
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    message
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Value,
    error: Value,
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
    content: Value,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<Value>>,
}

#[derive(Default)]
struct StreamDecoder {
    text: Option<usize>,
    reasoning: Option<usize>,
    /// Each call's index in the stream, and its block.
    calls: Vec<(Option<u64>, usize)>,
    refused: bool,
}

impl Decoder for StreamDecoder {
    fn decode(&mut self, data: &[u8], reply: &mut Reply) -> Result<bool, ModelError> {
        if data == b"[DONE]" {
            reply.stop.get_or_insert(if self.refused {
                Stop::Refused
            } else {
                Stop::Finished
            });
            return Ok(true);
        }
        let chunk: Chunk = parse(data)?;
        if !chunk.error.is_null() {
            return Err(ModelError::in_stream(data));
        }
        if chunk.usage.is_object() {
            reply.usage = openai_usage(&chunk.usage, "prompt_tokens", "completion_tokens");
        }
        let Some(choice) = chunk.choices.into_iter().flatten().next() else {
            return Ok(false);
        };
        self.delta(choice.delta.unwrap_or_default(), reply)?;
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
        Ok(false)
    }
}

impl StreamDecoder {
    fn delta(&mut self, delta: Delta, reply: &mut Reply) -> Result<(), ModelError> {
        let fields = [
            ("reasoning_content", delta.reasoning_content),
            ("reasoning", delta.reasoning),
        ];
        if let Some((field, text)) = fields
            .into_iter()
            .find_map(|(field, text)| Some((field, text.filter(|text| !text.is_empty())?)))
        {
            let block = self.reasoning_block(field, reply)?;
            reply.append(block, &text);
        }
        for detail in delta.reasoning_details.into_iter().flatten() {
            let block = self.reasoning_block("reasoning", reply)?;
            add_detail(&mut reply.blocks[block].meta["details"], detail);
        }
        let refusal = delta.refusal.unwrap_or_default();
        self.refused |= !refusal.is_empty();
        let listed = delta
            .content
            .as_array()
            .into_iter()
            .flatten()
            .map(|part| &part["text"]);
        for text in listed
            .chain([&delta.content])
            .filter_map(Value::as_str)
            .chain([&*refusal])
            .filter(|text| !text.is_empty())
        {
            let block = self
                .text
                .map_or_else(|| reply.open(Kind::Text, Value::Null), Ok)?;
            reply.append(*self.text.insert(block), text);
        }
        delta
            .tool_calls
            .iter()
            .flatten()
            .try_for_each(|call| self.call(call, reply))
    }

    fn reasoning_block(&mut self, field: &str, reply: &mut Reply) -> Result<usize, ModelError> {
        let block = self.reasoning.map_or_else(
            || reply.open(Kind::Reasoning, json!({"api": API.name, "field": field})),
            Ok,
        )?;
        Ok(*self.reasoning.insert(block))
    }

    fn call(&mut self, piece: &Value, reply: &mut Reply) -> Result<(), ModelError> {
        let (index, function) = (piece["index"].as_u64(), &piece["function"]);
        let (new_id, new_name) = (
            piece["id"].as_str().unwrap_or_default(),
            function["name"].as_str().unwrap_or_default(),
        );
        let arguments = match &function["arguments"] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            whole => whole.to_string(),
        };
        // Indexes may be missing or repeated, and ids missing or new on each piece. A name is what
        // begins a call.
        let mut candidates = self
            .calls
            .iter()
            .rev()
            .filter(|(at, _)| index.is_none() || *at == index)
            .map(|(_, block)| *block);
        let same_id = |block: &usize| {
            matches!(
                &reply.blocks[*block].kind,
                Kind::Call { id, .. } if !id.is_empty() && id == new_id
            )
        };
        let latest = candidates
            .clone()
            .find(same_id)
            .or_else(|| candidates.next());
        let latest = latest.or_else(|| {
            self.calls
                .last()
                .filter(|_| new_name.is_empty() && new_id.is_empty())
                .map(|(_, block)| *block)
        });
        let continued = latest.filter(|&block| {
            let Kind::Call { id, name } = &reply.blocks[block].kind else {
                return false;
            };
            let is_whole =
                || serde_json::from_str::<serde::de::IgnoredAny>(&reply.blocks[block].text).is_ok();
            let same_call = name == new_name
                && (new_id.is_empty() || new_id == id)
                && (arguments.is_empty() && new_id == id && !id.is_empty() || !is_whole());
            new_name.is_empty() || name.is_empty() || same_call
        });
        let block = match continued {
            Some(block) => block,
            None if new_id.is_empty() && new_name.is_empty() && arguments.is_empty() => {
                return Ok(());
            }
            None => {
                self.calls.push((
                    index,
                    reply.open(
                        Kind::Call {
                            id: String::new(),
                            name: String::new(),
                        },
                        Value::Null,
                    )?,
                ));
                reply.blocks.len() - 1
            }
        };
        if let Kind::Call { id, name } = &mut reply.blocks[block].kind {
            [(id, new_id), (name, new_name)]
                .into_iter()
                .filter(|(old, _)| old.is_empty())
                .for_each(|(old, new)| old.push_str(new));
        }
        if let Some(extra) = piece.get("extra_content").filter(|extra| !extra.is_null()) {
            reply.blocks[block].meta = json!({"extra_content": extra});
        }
        reply.append(block, &arguments);
        Ok(())
    }
}

/// OpenRouter streams one detail in many pieces, and wants it back whole.
fn add_detail(details: &mut Value, detail: Value) {
    let Value::Array(list) = details else {
        return *details = json!([detail]);
    };
    let key = ["text", "summary"]
        .into_iter()
        .find(|key| detail["type"] == format!("reasoning.{key}"));
    let last = list
        .last_mut()
        .filter(|last| last["type"] == detail["type"] && last["index"] == detail["index"]);
    let (Some(key), Some(Value::Object(last)), Some(fields)) = (key, last, detail.as_object())
    else {
        return list.push(detail);
    };
    for (name, value) in fields
        .iter()
        .filter(|(_, value)| !value.is_null() && **value != "")
    {
        match (last.get_mut(name), value) {
            (Some(Value::String(text)), Value::String(more)) if name == key => text.push_str(more),
            _ => drop(last.insert(name.clone(), value.clone())),
        }
    }
}
