//! A scripted reply as each API streams it, in server-sent events.

use bingo_core::script::Reply;
use serde_json::{Value, json};

use super::{Api, Ending, Request};

/// The usage that every reply reports, so that a test can count on the sum.
const INPUT_TOKENS: u64 = 100;
const OUTPUT_TOKENS: u64 = 20;

/// A reply, and the rest of what its stream says.
struct Stream<'a> {
    reply: &'a Reply,
    ending: Ending,
    input_tokens: u64,
    /// Goes into the ids of the calls.
    serial: usize,
}

/// All that an API might send for a reply. The [`Ending`] chooses what follows the content.
struct Events {
    content: Vec<Value>,
    /// The stop reason and the usage.
    stop: Vec<Value>,
    error: Value,
}

pub(super) fn render(request: &Request, reply: &Reply, ending: Ending, serial: usize) -> String {
    let input_tokens = match ending {
        Ending::Large(tokens) => tokens,
        _ => INPUT_TOKENS,
    };
    let stream = Stream {
        reply,
        ending,
        input_tokens,
        serial,
    };
    let events = match request.api {
        Api::Anthropic => stream.anthropic(&request.signature()),
        Api::Chat => stream.chat(),
        Api::Responses => stream.responses(),
    };
    let mut sent = events.content;
    match ending {
        Ending::Cut | Ending::Stall | Ending::KeepAlive(_) => {}
        Ending::Error => sent.push(events.error),
        _ => sent.extend(events.stop),
    }
    sent.iter().map(encode).collect()
}

/// Chat Completions' events have no type. They get CRLF, so that both line endings are tested.
fn encode(event: &Value) -> String {
    match event["type"].as_str() {
        Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
        None => format!("data: {}\r\n\r\n", unquoted(event)),
    }
}

/// A string as it is, and anything else as JSON. This is how `[DONE]` and broken input are sent.
fn unquoted(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        _ => value.to_string(),
    }
}

/// Text goes in two deltas, so that bingo has to join them.
fn halves(text: &str) -> impl Iterator<Item = &str> {
    let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
    [first, second].into_iter().filter(|half| !half.is_empty())
}

/// A content block of the Messages API.
struct Block {
    start: Value,
    deltas: Vec<Value>,
}

impl Block {
    /// `text` is sent in `field`, in deltas of type `kind`.
    fn new(start: Value, kind: &str, field: &str, text: &str) -> Block {
        let deltas = halves(text).map(|half| json!({"type": kind, field: half}));
        Block {
            start,
            deltas: deltas.collect(),
        }
    }
}

/// An output item of the Responses API.
struct OutputItem {
    /// As it is when it is done.
    whole: Value,
    /// The middle of its deltas' type, `response.KIND.delta`.
    kind: &'static str,
    /// What the deltas add up to.
    text: String,
}

impl OutputItem {
    fn events(&self, index: usize) -> Vec<Value> {
        let item = &self.whole;
        let start = json!({
            "type": item["type"],
            "id": item["id"],
            "call_id": item["call_id"],
            "name": item["name"],
        });
        let mut events = vec![
            json!({"type": "response.output_item.added", "output_index": index, "item": start}),
        ];
        for half in halves(&self.text) {
            events.push(json!({
                "type": format!("response.{}.delta", self.kind),
                "item_id": item["id"],
                "output_index": index,
                "delta": half,
            }));
        }
        events.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": item}),
        );
        events
    }
}

impl Stream<'_> {
    fn call_id(&self, index: usize) -> String {
        format!("call_{}_{index}", self.serial)
    }

    fn anthropic(&self, signature: &str) -> Events {
        let usage = json!({"input_tokens": self.input_tokens, "output_tokens": 1});
        let mut content = vec![
            json!({"type": "message_start", "message": {"usage": usage}}),
            json!({"type": "ping"}),
        ];
        for (index, Block { start, deltas }) in self.blocks(signature).into_iter().enumerate() {
            content.push(
                json!({"type": "content_block_start", "index": index, "content_block": start}),
            );
            for delta in deltas {
                content
                    .push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
            }
            content.push(json!({"type": "content_block_stop", "index": index}));
        }
        let reason = match self.ending {
            Ending::TokenLimit => "max_tokens",
            Ending::Refusal => "refusal",
            _ if self.reply.calls.is_empty() => "end_turn",
            _ => "tool_use",
        };
        let stop = json!({
            "type": "message_delta",
            "delta": {"stop_reason": reason},
            "usage": {"output_tokens": OUTPUT_TOKENS},
        });
        let error = json!({"type": "overloaded_error", "message": "Overloaded"});
        Events {
            content,
            stop: vec![stop, json!({"type": "message_stop"})],
            error: json!({"type": "error", "error": error}),
        }
    }

    fn blocks(&self, signature: &str) -> Vec<Block> {
        let reply = self.reply;
        let mut blocks = Vec::new();
        if !reply.thinking.is_empty() {
            let start = json!({"type": "thinking", "thinking": ""});
            let mut block = Block::new(start, "thinking_delta", "thinking", &reply.thinking);
            let signed = json!({"type": "signature_delta", "signature": signature});
            block.deltas.push(signed);
            blocks.push(block);
        }
        if !reply.text.is_empty() {
            let start = json!({"type": "text", "text": ""});
            blocks.push(Block::new(start, "text_delta", "text", &reply.text));
        }
        for (index, call) in reply.calls.iter().enumerate() {
            let id = self.call_id(index);
            let start = json!({"type": "tool_use", "id": id, "name": call.name, "input": {}});
            let input = unquoted(&call.input);
            let block = Block::new(start, "input_json_delta", "partial_json", &input);
            blocks.push(block);
        }
        blocks
    }

    fn chat(&self) -> Events {
        let mut deltas = Vec::new();
        for half in halves(&self.reply.thinking) {
            deltas.push(json!({"reasoning_content": half, "content": null}));
        }
        for half in halves(&self.reply.text) {
            deltas.push(json!({"content": half}));
        }
        for (index, call) in self.reply.calls.iter().enumerate() {
            let id = self.call_id(index);
            let function = json!({"name": call.name, "arguments": ""});
            deltas.push(json!({"tool_calls": [{"index": index, "id": id, "function": function}]}));
            for half in halves(&unquoted(&call.input)) {
                let function = json!({"arguments": half});
                deltas.push(json!({"tool_calls": [{"index": index, "function": function}]}));
            }
        }
        let reason = match self.ending {
            Ending::TokenLimit => "length",
            Ending::Refusal => "content_filter",
            _ => "stop",
        };
        let usage = json!({"prompt_tokens": self.input_tokens, "completion_tokens": OUTPUT_TOKENS});
        Events {
            content: deltas
                .into_iter()
                .map(|delta| json!({"choices": [{"delta": delta}]}))
                .collect(),
            stop: vec![
                json!({"choices": [{"delta": {}, "finish_reason": reason}]}),
                json!({"choices": [], "usage": usage}),
                json!("[DONE]"),
            ],
            error: json!({"error": {"message": "Overloaded"}}),
        }
    }

    fn responses(&self) -> Events {
        let mut content = vec![json!({"type": "response.created", "response": {}})];
        for (index, item) in self.output_items().iter().enumerate() {
            content.extend(item.events(index));
        }
        let incomplete_because = match self.ending {
            Ending::TokenLimit => Some("max_output_tokens"),
            Ending::Refusal => Some("content_filter"),
            _ => None,
        };
        let kind = match incomplete_because {
            Some(_) => "response.incomplete",
            None => "response.completed",
        };
        let response = json!({
            "incomplete_details": {"reason": incomplete_because},
            "usage": {"input_tokens": self.input_tokens, "output_tokens": OUTPUT_TOKENS},
        });
        let error = json!({"code": "server_error", "message": "Overloaded"});
        Events {
            content,
            stop: vec![json!({"type": kind, "response": response})],
            error: json!({"type": "response.failed", "response": {"error": error}}),
        }
    }

    fn output_items(&self) -> Vec<OutputItem> {
        let reply = self.reply;
        let mut items = Vec::new();
        if !reply.thinking.is_empty() {
            items.push(OutputItem {
                whole: json!({
                    "type": "reasoning",
                    "id": "rs",
                    "encrypted_content": "sealed",
                    "summary": [{"type": "summary_text", "text": reply.thinking}],
                }),
                kind: "reasoning_summary_text",
                text: reply.thinking.clone(),
            });
        }
        if !reply.text.is_empty() {
            items.push(OutputItem {
                whole: json!({
                    "type": "message",
                    "id": "msg",
                    "phase": "final_answer",
                    "content": [{"type": "output_text", "text": reply.text}],
                }),
                kind: "output_text",
                text: reply.text.clone(),
            });
        }
        for (index, call) in reply.calls.iter().enumerate() {
            let id = self.call_id(index);
            let arguments = unquoted(&call.input);
            items.push(OutputItem {
                whole: json!({
                    "type": "function_call",
                    "id": format!("fc_{id}"),
                    "call_id": id,
                    "name": call.name,
                    "arguments": arguments,
                }),
                kind: "function_call_arguments",
                text: arguments,
            });
        }
        items
    }
}
