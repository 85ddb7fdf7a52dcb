//! `--include-partial-messages`: the Messages API's stream events, made from frames, so that any
//! provider has them.

use crate::frame::{Body, DeltaKind, Item};
use crate::prelude::*;

/// The events of one reply.
#[derive(Default)]
pub(super) struct Partial {
    /// The item of each block so far. The last is still open.
    blocks: Vec<String>,
}

impl Partial {
    pub(super) fn knows(&self, item: &Item) -> bool {
        self.blocks.contains(&item.id)
    }

    /// `message` is the reply's head, for its first event.
    pub(super) fn start(&mut self, item: &Item, message: impl FnOnce() -> Value) -> Vec<Value> {
        let index = self.blocks.len();
        let (block, first) = match &item.body {
            Body::Assistant { text } => (
                json!({"type": "text", "text": ""}),
                delta(DeltaKind::Text, text),
            ),
            Body::Reasoning { text, .. } => (
                json!({"type": "thinking", "thinking": "", "signature": ""}),
                delta(DeltaKind::Reasoning, text),
            ),
            Body::ToolCall {
                call_id,
                name,
                input,
                ..
            } => {
                let arguments =
                    json!({"type": "input_json_delta", "partial_json": input.to_string()});
                (
                    json!({"type": "tool_use", "id": call_id, "name": name, "input": {}}),
                    Some(arguments),
                )
            }
            _ => return Vec::new(),
        };
        let before = self
            .stop_block()
            .unwrap_or_else(|| json!({"type": "message_start", "message": message()}));
        self.blocks.push(item.id.clone());
        let first = first
            .map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta}));
        [
            before,
            json!({"type": "content_block_start", "index": index, "content_block": block}),
        ]
        .into_iter()
        .chain(first)
        .collect()
    }

    pub(super) fn add(&self, item: &str, kind: DeltaKind, data: &str) -> Option<Value> {
        let index = self.blocks.iter().rposition(|block| block == item)?;
        Some(json!({"type": "content_block_delta", "index": index, "delta": delta(kind, data)?}))
    }

    fn stop_block(&self) -> Option<Value> {
        self.blocks
            .len()
            .checked_sub(1)
            .map(|index| json!({"type": "content_block_stop", "index": index}))
    }

    /// Closes the reply. One that was broken or interrupted has no stop reason and no usage.
    pub(super) fn end(self, stop: Option<(&str, Value)>) -> Vec<Value> {
        let Some(last) = self.stop_block() else {
            return Vec::new();
        };
        let stop = stop.map(|(reason, usage)| {
            json!({
                "type": "message_delta",
                "delta": {"stop_reason": reason, "stop_sequence": null},
                "usage": usage,
            })
        });
        [last]
            .into_iter()
            .chain(stop)
            .chain([json!({"type": "message_stop"})])
            .collect()
    }
}

fn delta(kind: DeltaKind, data: &str) -> Option<Value> {
    match kind {
        _ if data.is_empty() => None,
        DeltaKind::Reasoning => Some(json!({"type": "thinking_delta", "thinking": data})),
        DeltaKind::Text | DeltaKind::Tail => Some(json!({"type": "text_delta", "text": data})),
    }
}
