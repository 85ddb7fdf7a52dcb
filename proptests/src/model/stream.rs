//! A scripted reply as each API streams it.

use bingo_core::script::Reply;
use serde_json::{Value, json};

use super::{Api, Ending, Request};

const INPUT_TOKENS: u64 = 100;
const OUTPUT_TOKENS: u64 = 20;

fn halves(text: &str) -> impl Iterator<Item = &str> {
    <[&str; 2]>::from(text.split_at(text.floor_char_boundary(text.len() / 2)))
        .into_iter()
        .filter(|half| !half.is_empty())
}

/// A call's input that is a string is sent as it is, so that it can be broken JSON.
fn arguments(input: &Value) -> String {
    input
        .as_str()
        .map_or_else(|| input.to_string(), String::from)
}

pub(super) fn render(request: &Request, reply: &Reply, ending: Ending, serial: usize) -> String {
    let tokens = if let Ending::Large(tokens) = ending {
        tokens
    } else {
        INPUT_TOKENS
    };
    let ids = (0..).map(|index| format!("call_{serial}_{index}"));
    let (mut events, last, error) = match request.api {
        Api::Anthropic => anthropic(reply, ending, tokens, ids, &request.signature()),
        Api::Chat => chat(reply, ending, tokens, ids),
        Api::Responses => responses(reply, ending, tokens, ids),
    };
    match ending {
        Ending::Cut | Ending::Stall => {}
        Ending::Error => events.push(error),
        _ => events.extend(last),
    }
    let line = |event: &Value| match event["type"].as_str() {
        Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
        None => format!("data: {}\r\n\r\n", arguments(event)),
    };
    events.iter().map(line).collect()
}

/// The events of the content, those of a whole ending, and an error event.
type Events = (Vec<Value>, Vec<Value>, Value);

fn anthropic(
    reply: &Reply,
    ending: Ending,
    tokens: u64,
    ids: impl Iterator<Item = String>,
    signature: &str,
) -> Events {
    let mut blocks: Vec<(Value, Vec<Value>)> = Vec::new();
    if !reply.thinking.is_empty() {
        let deltas =
            halves(&reply.thinking).map(|half| json!({"type": "thinking_delta", "thinking": half}));
        blocks.push((
            json!({"type": "thinking", "thinking": ""}),
            deltas
                .chain([json!({"type": "signature_delta", "signature": signature})])
                .collect(),
        ));
    }
    if !reply.text.is_empty() {
        blocks.push((
            json!({"type": "text", "text": ""}),
            halves(&reply.text)
                .map(|half| json!({"type": "text_delta", "text": half}))
                .collect(),
        ));
    }
    for (call, id) in reply.calls.iter().zip(ids) {
        let deltas = halves(&arguments(&call.input))
            .map(|half| json!({"type": "input_json_delta", "partial_json": half}))
            .collect();
        blocks.push((
            json!({"type": "tool_use", "id": id, "name": call.name, "input": {}}),
            deltas,
        ));
    }
    let mut events = vec![
        json!({"type": "message_start", "message": {"usage": {"input_tokens": tokens, "output_tokens": 1}}}),
        json!({"type": "ping"}),
    ];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            deltas.into_iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let reason = match ending {
        Ending::TokenLimit => "max_tokens",
        Ending::Refusal => "refusal",
        _ if reply.calls.is_empty() => "end_turn",
        _ => "tool_use",
    };
    let stop = json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": OUTPUT_TOKENS}});
    (
        events,
        vec![stop, json!({"type": "message_stop"})],
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
    )
}

fn chat(reply: &Reply, ending: Ending, tokens: u64, ids: impl Iterator<Item = String>) -> Events {
    let mut deltas: Vec<Value> = halves(&reply.thinking)
        .map(|half| json!({"reasoning_content": half, "content": null}))
        .collect();
    deltas.extend(halves(&reply.text).map(|half| json!({"content": half})));
    for (index, (call, id)) in reply.calls.iter().zip(ids).enumerate() {
        deltas.push(
            json!({"tool_calls": [{"index": index, "id": id, "function": {"name": call.name, "arguments": ""}}]}),
        );
        deltas.extend(halves(&arguments(&call.input)).map(
            |half| json!({"tool_calls": [{"index": index, "function": {"arguments": half}}]}),
        ));
    }
    let reason = match ending {
        Ending::TokenLimit => "length",
        Ending::Refusal => "content_filter",
        _ => "stop",
    };
    let usage = json!({"choices": [], "usage": {"prompt_tokens": tokens, "completion_tokens": OUTPUT_TOKENS}});
    let last = vec![
        json!({"choices": [{"delta": {}, "finish_reason": reason}]}),
        usage,
        json!("[DONE]"),
    ];
    (
        deltas
            .into_iter()
            .map(|delta| json!({"choices": [{"delta": delta}]}))
            .collect(),
        last,
        json!({"error": {"message": "Overloaded"}}),
    )
}

fn responses(
    reply: &Reply,
    ending: Ending,
    tokens: u64,
    ids: impl Iterator<Item = String>,
) -> Events {
    let mut items = Vec::new();
    if !reply.thinking.is_empty() {
        let item = json!({
            "type": "reasoning",
            "id": "rs",
            "encrypted_content": "sealed",
            "summary": [{"type": "summary_text", "text": reply.thinking}],
        });
        items.push((item, "reasoning_summary_text", reply.thinking.clone()));
    }
    if !reply.text.is_empty() {
        let item = json!({
            "type": "message",
            "id": "msg",
            "phase": "final_answer",
            "content": [{"type": "output_text", "text": reply.text}],
        });
        items.push((item, "output_text", reply.text.clone()));
    }
    for (call, id) in reply.calls.iter().zip(ids) {
        let item = json!({
            "type": "function_call",
            "id": format!("fc_{id}"),
            "call_id": id,
            "name": call.name,
            "arguments": arguments(&call.input),
        });
        items.push((item, "function_call_arguments", arguments(&call.input)));
    }
    let mut events = vec![json!({"type": "response.created", "response": {}})];
    for (index, (item, kind, text)) in items.into_iter().enumerate() {
        let start = json!({"type": item["type"], "id": item["id"], "call_id": item["call_id"], "name": item["name"]});
        events.push(
            json!({"type": "response.output_item.added", "output_index": index, "item": start}),
        );
        events.extend(halves(&text).map(|half| {
            json!({
                "type": format!("response.{kind}.delta"),
                "item_id": item["id"],
                "output_index": index,
                "delta": half,
            })
        }));
        events.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": item}),
        );
    }
    let (kind, reason) = match ending {
        Ending::TokenLimit => ("response.incomplete", Some("max_output_tokens")),
        Ending::Refusal => ("response.incomplete", Some("content_filter")),
        _ => ("response.completed", None),
    };
    let response = json!({
        "incomplete_details": {"reason": reason},
        "usage": {"input_tokens": tokens, "output_tokens": OUTPUT_TOKENS},
    });
    let error = json!({"type": "response.failed", "response": {"error": {"code": "server_error", "message": "Overloaded"}}});
    (
        events,
        vec![json!({"type": kind, "response": response})],
        error,
    )
}
