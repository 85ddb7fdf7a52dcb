//! Anthropic's Messages API.

use super::common::{legal_name, parse};
use alloc::borrow::Cow;

use crate::model::catalog::{DEFAULT_MAX_TOKENS, thinks_adaptively};
use crate::model::conversation::{Content, ReplyBlock, Round, text_of};
use crate::model::{Api, Decoder, Kind, ModelError, Reply, Request, Stop, Thinking};
use crate::prelude::*;
use crate::util::text::{fingerprint, identifier};

pub(crate) static API: Api = Api {
    name: "anthropic",
    path: "/v1/messages",
    headers: &[("anthropic-version", "2023-06-01")],
    list: "messages",
    fields,
    encode,
    decoder: || Box::new(StreamDecoder::default()),
};

const MIN_BUDGET: u64 = 1024;

fn fields(request: &Request) -> Value {
    let mut max_tokens = request.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS);
    let mut fields = json!({"model": request.model, "stream": true});
    if !request.system.trim().is_empty() {
        fields["system"] = json!([{"type": "text", "text": request.system, "cache_control": {"type": "ephemeral"}}]);
    }
    if !request.tools.is_empty() {
        let tools = request.tools.iter();
        fields["tools"] = tools
            .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.input_schema}))
            .collect();
    }
    if let Some(effort) = request.effort {
        fields["output_config"] = json!({"effort": effort});
    }
    match request.thinking {
        Thinking::Budget(budget) if !thinks_adaptively(request.model) => {
            let budget = budget.max(MIN_BUDGET);
            max_tokens = max_tokens.max(budget.saturating_add(MIN_BUDGET));
            fields["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
        }
        Thinking::Adaptive | Thinking::Budget(_) => {
            fields["thinking"] = json!({"type": "adaptive", "display": "summarized"})
        }
        // The models that always think refuse to be told not to, and the others think only when
        // asked.
        Thinking::Disabled | Thinking::Unset => {}
    }
    fields["max_tokens"] = max_tokens.into();
    fields
}

fn encode(round: &Round, cached: bool, messages: &mut Vec<Value>) {
    if !round.said.is_empty() {
        messages.push(json!({"role": "assistant", "content": round.said.iter().filter_map(encode_block).collect::<Value>()}));
    }
    let results = round.results.iter().map(|result| {
        let mut block = json!({"type": "tool_result", "tool_use_id": legal_id(result.id)});
        block["content"] = match result.pieces.as_slice() {
            [Content::Text(text)] => (*text).into(),
            // An error may hold only text.
            pieces if result.is_error => format!("Error: {}", text_of(pieces)).into(),
            pieces => pieces.iter().map(encode_content).collect(),
        };
        if result.is_error {
            block["is_error"] = true.into();
        }
        block
    });
    let mut content: Vec<Value> = results
        .chain(round.user_content.iter().map(encode_content))
        .collect();
    if let (true, Some(last)) = (cached, content.last_mut()) {
        last["cache_control"] = json!({"type": "ephemeral"});
    }
    let mut message = json!({"role": "user"});
    message["content"] = content.into();
    messages.push(message);
}

fn encode_block(said: &ReplyBlock) -> Option<Value> {
    Some(match said {
        ReplyBlock::Text { text, .. } => json!({"type": "text", "text": text}),
        ReplyBlock::Reasoning { meta, .. } if meta["api"] != API.name => return None,
        ReplyBlock::Reasoning { meta, .. } if meta["block"].is_object() => meta["block"].clone(),
        ReplyBlock::Reasoning { text, meta } => {
            json!({"type": "thinking", "thinking": text, "signature": meta["signature"]})
        }
        ReplyBlock::Call {
            id, name, input, ..
        } => {
            json!({"type": "tool_use", "id": legal_id(id), "name": legal_name(name), "input": input})
        }
    })
}

fn encode_content(piece: &Content) -> Value {
    match piece {
        Content::Text(text) => json!({"type": "text", "text": text}),
        Content::Image { media_type, data } => {
            json!({"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}})
        }
    }
}

/// Another provider's ids may hold characters that this API refuses.
fn legal_id(id: &str) -> String {
    if identifier(id) == id {
        id.into()
    } else {
        format!("call_{}", fingerprint(id, 24))
    }
}

/// Nearly every event is a delta, so only its fields are here. The others are read again, whole.
#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", borrow, default)]
    kind: Cow<'a, str>,
    index: Option<u64>,
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow, default, alias = "thinking", alias = "partial_json")]
    text: Cow<'a, str>,
    signature: Option<Box<str>>,
}

#[derive(Default)]
struct StreamDecoder {
    /// The reply's block for each index of the stream.
    blocks: BTreeMap<Option<u64>, usize>,
    /// Inputs that came whole in a start event. Deltas overrule them.
    inputs: Vec<(usize, String)>,
}

impl Decoder for StreamDecoder {
    fn decode(&mut self, data: &[u8], reply: &mut Reply) -> Result<bool, ModelError> {
        if data == b"[DONE]" {
            return Ok(false);
        }
        let Event { kind, index, delta } = parse(data)?;
        if let ("content_block_delta", Some(delta)) = (&*kind, delta) {
            let block = *self.blocks.get(&index).ok_or_else(|| {
                ModelError::broken("the server added to a block that it had not begun")
            })?;
            reply.append(block, &delta.text);
            if let Some(more) = delta.signature
                && let Some(Value::String(signature)) =
                    reply.blocks[block].meta.get_mut("signature")
            {
                signature.push_str(&more);
            }
            return Ok(false);
        }
        let event: Value = parse(data)?;
        match &*kind {
            "content_block_start" => {
                let block = self.start(&event["content_block"], reply)?;
                self.blocks.insert(index, block);
            }
            "message_start" => update_usage(&event["message"]["usage"], reply),
            "message_delta" => {
                update_usage(&event["usage"], reply);
                reply.stop = event["delta"]["stop_reason"]
                    .as_str()
                    .map(stop)
                    .or(reply.stop);
                for (block, input) in self.inputs.drain(..) {
                    if reply.blocks[block].text.is_empty() {
                        reply.append(block, &input);
                    }
                }
            }
            "message_stop" => return Ok(true),
            kind if kind == "error" || !event["error"].is_null() => {
                return Err(ModelError::in_stream(data));
            }
            _ => {}
        }
        Ok(false)
    }
}

impl StreamDecoder {
    fn start(&mut self, block: &Value, reply: &mut Reply) -> Result<usize, ModelError> {
        let field = |name: &str| block[name].as_str().unwrap_or_default();
        let (kind, meta, text) = match field("type") {
            "text" => (Kind::Text, Value::Null, field("text")),
            "thinking" => (
                Kind::Reasoning,
                json!({"api": API.name, "signature": field("signature")}),
                field("thinking"),
            ),
            "tool_use" => (
                Kind::Call {
                    id: field("id").into(),
                    name: field("name").into(),
                },
                Value::Null,
                "",
            ),
            // Redacted thinking, or a kind from the future. Either has to go back as it came.
            _ => (
                Kind::Reasoning,
                json!({"api": API.name, "block": block}),
                "",
            ),
        };
        let index = reply.open(kind, meta)?;
        reply.append(index, text);
        if field("type") == "tool_use" && block["input"].is_object() {
            self.inputs.push((index, block["input"].to_string()));
        }
        Ok(index)
    }
}

/// Each figure is a running total.
fn update_usage(usage: &Value, reply: &mut Reply) {
    let known = &mut reply.usage;
    for (name, figure) in [
        ("input_tokens", &mut known.input_tokens),
        ("output_tokens", &mut known.output_tokens),
        ("cache_read_input_tokens", &mut known.cache_read_tokens),
        ("cache_creation_input_tokens", &mut known.cache_write_tokens),
    ] {
        *figure = usage[name]
            .as_u64()
            .filter(|&stated| stated > 0)
            .unwrap_or(*figure);
    }
}

fn stop(reason: &str) -> Stop {
    match reason {
        "max_tokens" | "pause_turn" => Stop::Cut,
        "model_context_window_exceeded" => Stop::WindowFull,
        "refusal" => Stop::Refused,
        _ => Stop::Finished,
    }
}
