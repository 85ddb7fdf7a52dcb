//! OpenAI's Chat Completions API, as compatible servers really speak it. Requests are written here,
//! and [`decoder`] reads the replies.

mod decoder;
mod prose;

use super::common::{data_url, legal_name};
use crate::frame::ToolSpec;
use crate::model::conversation::{Content, ReplyBlock, Round, text_of};
use crate::model::{Api, Request};
use crate::prelude::*;
use decoder::StreamDecoder;

pub(crate) static API: Api = Api {
    name: "openai-chat",
    path: "/chat/completions",
    headers: &[],
    list: "messages",
    fields,
    encode_tool,
    encode,
    decoder: || Box::new(StreamDecoder::default()),
    search_tool: None,
};

/// Google's stand-in for the signature of a call that it did not make.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

fn fields(request: &Request) -> Value {
    let mut fields =
        json!({"model": request.model, "stream": true, "stream_options": {"include_usage": true}});
    if !request.system.trim().is_empty() {
        fields["messages"] = json!([{"role": "system", "content": request.system}]);
    }
    if let Some(max_tokens) = request.max_tokens {
        // OpenAI has renamed this field, and not every compatible server has followed.
        let key = if request.official {
            "max_completion_tokens"
        } else {
            "max_tokens"
        };
        fields[key] = max_tokens.into();
    }
    if let Some(effort) = request.effort {
        fields["reasoning_effort"] = effort.into();
    }
    // Through OpenRouter, Claude caches nothing unless it is asked to.
    if request.is_continued
        && request
            .model
            .trim_start_matches('~')
            .starts_with("anthropic/claude-")
    {
        fields["cache_control"] = json!({"type": "ephemeral"});
    }
    fields
}

fn encode_tool(tool: &ToolSpec) -> Value {
    let function = json!({
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.input_schema,
    });
    json!({"type": "function", "function": function})
}

/// A round is an assistant message, a tool message for each call, and perhaps a user message.
fn encode(round: &Round, _cached: bool, messages: &mut Vec<Value>) {
    if !round.reply.is_empty() {
        messages.push(encode_reply(round));
    }
    let mut user_content: Vec<Content> = Vec::new();
    for result in &round.results {
        let mut text = text_of(&result.content);
        // A tool's message holds only text, so its images follow as the user's.
        if result.content.iter().any(Content::is_image) {
            text.push_str("[The image is in the next message.]");
            user_content.extend(result.content.iter().filter(|content| content.is_image()));
        }
        messages.push(json!({"role": "tool", "tool_call_id": result.id, "content": text}));
    }
    user_content.extend(&round.user_content);
    // A plain string is the one form of content that every server takes.
    if user_content.iter().any(Content::is_image) {
        let content: Value = user_content.iter().map(encode_content).collect();
        messages.push(json!({"role": "user", "content": content}));
    } else if !user_content.is_empty() {
        messages.push(json!({"role": "user", "content": text_of(&user_content)}));
    }
}

fn encode_content(content: &Content) -> Value {
    match content {
        Content::Text(_) | Content::Document(_) => {
            json!({"type": "text", "text": text_of(&[*content])})
        }
        Content::Image { media_type, data } => {
            json!({"type": "image_url", "image_url": {"url": data_url(media_type, data)}})
        }
    }
}

/// A reply as one message. What the server sent with it goes back in the field that it came in, and
/// to no other model.
fn encode_reply(round: &Round) -> Value {
    let mut message = json!({"role": "assistant"});
    let mut content = String::new();
    let mut calls = Vec::new();
    for block in &round.reply {
        match block {
            ReplyBlock::Text { text, .. } => content.push_str(text),
            ReplyBlock::Reasoning { meta, .. } if meta["api"] != API.name => {}
            ReplyBlock::Reasoning { text, meta } if meta["closing"].is_string() => {
                content.extend(prose::with_tags(text, meta));
            }
            ReplyBlock::Reasoning { .. } if round.is_foreign && !round.demands.reasoning => {}
            ReplyBlock::Reasoning { meta, .. } if meta["details"].is_array() => {
                message["reasoning_details"] = meta["details"].clone();
            }
            ReplyBlock::Reasoning { text, meta } => {
                let field = meta["field"].as_str().unwrap_or("reasoning_content");
                message[field] = (*text).into();
            }
            ReplyBlock::Call {
                id,
                name,
                input,
                meta,
            } => {
                let function = json!({"name": legal_name(name), "arguments": input.to_string()});
                let mut call = json!({"id": id, "type": "function", "function": function});
                let own = |field| {
                    meta.get(field)
                        .filter(|it| !it.is_null() && !round.is_foreign)
                };
                if let Some(extra) = own("extra_content") {
                    call["extra_content"] = extra.clone();
                }
                if let Some(empty) = own("reasoning_content") {
                    message["reasoning_content"] = empty.clone();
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
    if let Some(first) = calls.first_mut() {
        if round.demands.signatures && first["extra_content"].is_null() {
            first["extra_content"] = json!({"google": {"thought_signature": NO_SIGNATURE}});
        }
        if round.demands.reasoning && message["reasoning_content"].is_null() {
            message["reasoning_content"] = " ".into();
        }
        message["tool_calls"] = calls.into();
    }
    message
}
