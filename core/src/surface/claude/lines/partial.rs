//! `--include-partial-messages`: the Messages API's stream events, made from frames, so that any
//! provider has them.
//!
//! A reply is `message_start`; then for each block `content_block_start`, its deltas and
//! `content_block_stop`; then `message_delta` and `message_stop`.

use crate::frame::{Body, DeltaKind, Item};
use crate::prelude::*;

/// The events of one reply.
#[derive(Default)]
pub(super) struct Partial {
    /// The id of the item of each block so far. The last is still open.
    blocks: Vec<String>,
}

/// How a whole reply ended.
pub(super) struct Finish {
    pub stop_reason: &'static str,
    pub usage: Value,
}

impl Partial {
    /// Whether the item's block has been started.
    pub(super) fn knows(&self, item: &Item) -> bool {
        self.blocks.contains(&item.id)
    }

    /// Starts an item's block, with what it holds so far. `message` is the reply's head, for its
    /// first event.
    pub(super) fn start(&mut self, item: &Item, message: Value) -> Vec<Value> {
        let (block, first_delta) = match &item.body {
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
            } => (
                json!({"type": "tool_use", "id": call_id, "name": name, "input": {}}),
                Some(json!({"type": "input_json_delta", "partial_json": input.to_string()})),
            ),
            _ => return Vec::new(),
        };
        let index = self.blocks.len();
        let before = self
            .stop_block()
            .unwrap_or_else(|| json!({"type": "message_start", "message": message}));
        let start = json!({"type": "content_block_start", "index": index, "content_block": block});
        let mut events = vec![before, start];
        if let Some(delta) = first_delta {
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        self.blocks.push(item.id.clone());
        events
    }

    /// The event for more of an item's text. `None` if the item is no block of this reply.
    pub(super) fn add(&self, item: &str, kind: DeltaKind, data: &str) -> Option<Value> {
        let index = self.blocks.iter().rposition(|block| block == item)?;
        let delta = delta(kind, data)?;
        Some(json!({"type": "content_block_delta", "index": index, "delta": delta}))
    }

    /// The event that closes the open block, if there is one.
    fn stop_block(&self) -> Option<Value> {
        let index = self.blocks.len().checked_sub(1)?;
        Some(json!({"type": "content_block_stop", "index": index}))
    }

    /// Closes the reply. One that was broken or interrupted has no `finish`.
    pub(super) fn end(self, finish: Option<Finish>) -> Vec<Value> {
        let Some(stop_block) = self.stop_block() else {
            return Vec::new();
        };
        let mut events = vec![stop_block];
        if let Some(finish) = finish {
            events.push(json!({
                "type": "message_delta",
                "delta": {"stop_reason": finish.stop_reason, "stop_sequence": null},
                "usage": finish.usage,
            }));
        }
        events.push(json!({"type": "message_stop"}));
        events
    }
}

/// `None` if there is no text to add.
fn delta(kind: DeltaKind, data: &str) -> Option<Value> {
    if data.is_empty() {
        return None;
    }
    Some(match kind {
        DeltaKind::Reasoning => json!({"type": "thinking_delta", "thinking": data}),
        DeltaKind::Text | DeltaKind::Tail => json!({"type": "text_delta", "text": data}),
        DeltaKind::Unknown => return None,
    })
}
