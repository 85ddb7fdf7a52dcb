//! Anthropic's Messages API.
//!
//! A stream is `message_start`; a `content_block_start` and deltas for each block; `message_delta`,
//! with the stop reason; and `message_stop`. Thinking is signed, and must go back unchanged. The
//! prompt cache is used only up to the blocks that a request marks.

use super::common::{legal_name, parse};
use super::template::Template;
use alloc::borrow::Cow;

use crate::frame::{ToolSpec, Usage};
use crate::model::catalog;
use crate::model::conversation::{CallResult, Content, ReplyBlock, Round, text_of};
use crate::model::{
    Api, Decoder, Domains, Flow, Kind, ModelError, Reply, Request, Stop, Thinking, Usd,
};
use crate::prelude::*;
use crate::util::hash::fingerprint;
use crate::util::text::identifier;

pub(crate) static API: Api = Api {
    name: "anthropic",
    path: "/v1/messages",
    headers: &[("anthropic-version", "2023-06-01")],
    list: "messages",
    fields,
    encode_tool,
    encode,
    decoder: || Box::new(StreamDecoder::default()),
    search_tool: Some(search_tool),
};

/// Vertex wants the model in the path, and the version in the body.
pub(crate) static ON_VERTEX: Api = Api {
    path: "/publishers/anthropic/models/{model}:streamRawPredict",
    headers: &[],
    fields: |request| {
        let mut fields = fields(request);
        if let Some(fields) = fields.as_object_mut() {
            fields.shift_remove("model");
        }
        fields["anthropic_version"] = "vertex-2023-10-16".into();
        fields
    },
    ..API
};

/// The smallest thinking budget that the API takes, in tokens.
const MIN_BUDGET: u64 = 1024;

fn fields(request: &Request) -> Value {
    let mut max_tokens = request.max_tokens.unwrap_or(request.output_limit);
    let mut fields = json!({"model": request.model, "stream": true});
    if !request.system.trim().is_empty() {
        fields["system"] = json!([{
            "type": "text",
            "text": request.system,
            "cache_control": {"type": "ephemeral"},
        }]);
    }
    if let Some(effort) = request.effort {
        fields["output_config"] = json!({"effort": effort});
    }
    let spec = catalog::find(request.model);
    match request.thinking {
        Thinking::Budget(mut budget) if spec.takes_budget => {
            // A limit that is only guessed does not overrule the user.
            if spec.is_known() || request.output_limit < spec.output {
                budget = budget.min(request.output_limit.saturating_sub(MIN_BUDGET));
            }
            let budget = budget.max(MIN_BUDGET);
            // Thinking counts against the output limit, so room is left for an answer.
            max_tokens = max_tokens.max(budget.saturating_add(MIN_BUDGET));
            fields["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
        }
        Thinking::Adaptive | Thinking::Budget(_) => {
            fields["thinking"] = json!({"type": "adaptive", "display": "summarized"});
        }
        // The models that always think refuse to be told not to, and the others think only when
        // asked.
        Thinking::Disabled | Thinking::Unset => {}
    }
    fields["max_tokens"] = max_tokens.into();
    fields
}

fn encode_tool(tool: &ToolSpec) -> Value {
    json!({"name": tool.name, "description": tool.description, "input_schema": tool.input_schema})
}

fn search_tool(domains: &Domains) -> Result<Value, &'static str> {
    let mut tool = json!({"type": "web_search_20250305", "name": "web_search", "max_uses": 8});
    match (domains.allowed.as_slice(), domains.blocked.as_slice()) {
        ([], []) => {}
        (allowed, []) => tool["allowed_domains"] = allowed.into(),
        ([], blocked) => tool["blocked_domains"] = blocked.into(),
        _ => return Err("it takes allowed_domains or blocked_domains, and not both"),
    }
    Ok(tool)
}

/// A round is an assistant message, then one user message that starts with the calls' results.
fn encode(round: &Round, cached: bool, messages: &mut Vec<Value>) {
    if !round.reply.is_empty() {
        let content: Value = round.reply.iter().filter_map(encode_block).collect();
        messages.push(json!({"role": "assistant", "content": content}));
    }
    let mut content: Vec<Value> = round.results.iter().map(encode_result).collect();
    content.extend(round.user_content.iter().map(encode_content));
    if cached && let Some(last) = content.last_mut() {
        last["cache_control"] = json!({"type": "ephemeral"});
    }
    // `json!` would copy the content, which may hold whole files.
    let mut message = json!({"role": "user"});
    message["content"] = content.into();
    messages.push(message);
}

/// `None` for reasoning that another API produced.
fn encode_block(block: &ReplyBlock) -> Option<Value> {
    Some(match block {
        ReplyBlock::Text { text, .. } => json!({"type": "text", "text": text}),
        ReplyBlock::Reasoning { meta, .. } if meta["api"] != API.name => return None,
        ReplyBlock::Reasoning { meta, .. } if meta["block"].is_object() => meta["block"].clone(),
        ReplyBlock::Reasoning { text, meta } => {
            json!({"type": "thinking", "thinking": text, "signature": meta["signature"]})
        }
        ReplyBlock::Call {
            id, name, input, ..
        } => json!({
            "type": "tool_use",
            "id": legal_id(id),
            "name": legal_name(name),
            "input": input,
        }),
    })
}

fn encode_result(result: &CallResult) -> Value {
    let mut block = json!({"type": "tool_result", "tool_use_id": legal_id(result.id)});
    block["content"] = match result.content.as_slice() {
        [Content::Text(text)] => (*text).into(),
        // An error may hold only text.
        contents if result.is_error => format!("Error: {}", text_of(contents)).into(),
        contents => contents.iter().map(encode_content).collect(),
    };
    if result.is_error {
        block["is_error"] = true.into();
    }
    block
}

fn encode_content(content: &Content) -> Value {
    match content {
        Content::Text(text) => json!({"type": "text", "text": text}),
        Content::Image { media_type, data } => json!({
            "type": "image",
            "source": {"type": "base64", "media_type": media_type, "data": data},
        }),
        Content::Document(it) => json!({
            "type": "document",
            "source": {"type": "base64", "media_type": it.media_type, "data": it.data},
        }),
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

/// Nearly every event is a delta, so only its fields are here, borrowed where they can be. The
/// others are read again, whole.
#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", borrow, default)]
    kind: Cow<'a, str>,
    /// Which block of the stream it is about.
    index: Option<u64>,
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    /// More prose, thinking or arguments. The block's kind says which.
    #[serde(borrow, default, alias = "thinking", alias = "partial_json")]
    text: Cow<'a, str>,
    signature: Option<Box<str>>,
}

#[derive(Default)]
struct StreamDecoder {
    /// The reply's block for each index of the stream.
    blocks: BTreeMap<Option<u64>, usize>,
    /// Inputs that came whole in a start event, by their block. They are used only if no delta
    /// follows.
    inputs: Vec<(usize, String)>,
    /// The form of the last event, if that only added text, and the block that it added to.
    last: Option<(Template, usize)>,
}

impl Decoder for StreamDecoder {
    fn decode(&mut self, data: &[u8], reply: &mut Reply) -> Result<Flow, ModelError> {
        // This is no part of the API, and is not JSON, but a gateway may add it.
        if data == b"[DONE]" {
            return Ok(Flow::Continue);
        }
        if let Some((template, block)) = &self.last
            && let Some(text) = template.text_of(data)
        {
            reply.append(*block, text);
            return Ok(Flow::Continue);
        }
        self.last = None;
        let Event { kind, index, delta } = parse(data)?;
        if kind == "content_block_delta"
            && let Some(delta) = delta
        {
            let template = Template::of(data, &delta.text).filter(|_| delta.signature.is_none());
            self.last = template.zip(self.blocks.get(&index).copied());
            self.extend_block(index, delta, reply)?;
            return Ok(Flow::Continue);
        }
        let event: Value = parse(data)?;
        match &*kind {
            "content_block_start" => self.start_block(index, &event["content_block"], reply)?,
            "message_start" => update_usage(&event["message"]["usage"], &mut reply.usage),
            "message_delta" => self.end_message(&event, reply),
            "message_stop" => return Ok(Flow::Done),
            kind if kind == "error" || !event["error"].is_null() => {
                return Err(ModelError::in_stream(data));
            }
            _ => {}
        }
        Ok(Flow::Continue)
    }
}

impl StreamDecoder {
    fn start_block(
        &mut self,
        index: Option<u64>,
        start: &Value,
        reply: &mut Reply,
    ) -> Result<(), ModelError> {
        let field = |name: &str| start[name].as_str().unwrap_or_default();
        if field("type") == "web_search_tool_result" {
            note_search(&start["content"], reply);
        }
        let block = match field("type") {
            "text" => {
                let block = reply.open(Kind::Text, Value::Null)?;
                reply.append(block, field("text"));
                block
            }
            "thinking" => {
                let meta = json!({"api": API.name, "signature": field("signature")});
                let block = reply.open(Kind::Reasoning, meta)?;
                reply.append(block, field("thinking"));
                block
            }
            "tool_use" => {
                let call = Kind::Call {
                    id: field("id").into(),
                    name: field("name").into(),
                };
                let block = reply.open(call, Value::Null)?;
                if start["input"].is_object() {
                    self.inputs.push((block, start["input"].to_string()));
                }
                block
            }
            // Redacted thinking, or a kind from the future. Either has to go back as it came.
            _ => reply.open(Kind::Reasoning, json!({"api": API.name, "block": start}))?,
        };
        self.blocks.insert(index, block);
        Ok(())
    }

    fn extend_block(
        &self,
        index: Option<u64>,
        delta: Delta,
        reply: &mut Reply,
    ) -> Result<(), ModelError> {
        let Some(&block) = self.blocks.get(&index) else {
            return Err(ModelError::broken(
                "the server added to a block that it had not begun",
            ));
        };
        reply.append(block, &delta.text);
        if let Some(more) = delta.signature
            && let Some(Value::String(signature)) = reply.blocks[block].meta.get_mut("signature")
        {
            signature.push_str(&more);
            reply.additions += u64::from(!more.is_empty());
        }
        Ok(())
    }

    /// Takes the stop reason and the usage, which come after the last block.
    fn end_message(&mut self, event: &Value, reply: &mut Reply) {
        update_usage(&event["usage"], &mut reply.usage);
        reply.cost = Usd::reported(&event["usage"]).or(reply.cost);
        if let Some(reason) = event["delta"]["stop_reason"].as_str() {
            reply.stop = Some(stop(reason));
        }
        for (block, input) in self.inputs.drain(..) {
            if reply.blocks[block].text.is_empty() {
                reply.append(block, &input);
            }
        }
    }
}

/// `content` is a list of pages, or one error.
fn note_search(content: &Value, reply: &mut Reply) {
    let Some(pages) = content.as_array() else {
        reply.searches.error = Some(content["error_code"].as_str().unwrap_or("no reason").into());
        return;
    };
    reply.searches.has_run = true;
    for page in pages {
        reply.searches.add_source(page);
    }
}

/// Each figure is a running total, so it replaces the last, unless it is missing or 0.
fn update_usage(stated: &Value, usage: &mut Usage) {
    for (name, figure) in [
        ("input_tokens", &mut usage.input_tokens),
        ("output_tokens", &mut usage.output_tokens),
        ("cache_read_input_tokens", &mut usage.cache_read_tokens),
        ("cache_creation_input_tokens", &mut usage.cache_write_tokens),
    ] {
        if let Some(total @ 1..) = stated[name].as_u64() {
            *figure = total;
        }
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
