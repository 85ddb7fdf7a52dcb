//! The stream-json lines of one session.

use super::partial::Partial;
use super::result::claude_usage;
use crate::frame::{Body, Event, Frame, Item, Part, Status, Usage};
use crate::prelude::*;
use crate::util::text::clip;

/// The Python SDK gives up on a line of 1 MiB. A byte of text may take six as JSON.
const TEXT_BYTES: usize = 96 << 10;
const IMAGE_BYTES: usize = 384 << 10;

/// The session, or one of its subagents.
#[derive(Default)]
pub(super) struct Speaker {
    pub parent_call: Option<String>,
    pub model: String,
    message_id: Option<String>,
    /// The reply's blocks wait for its usage.
    blocks: Vec<Value>,
    partial: Partial,
}

impl Speaker {
    pub(super) fn lines(&mut self, frame: &Frame, partial_messages: bool) -> Vec<Value> {
        let mut lines = Vec::new();
        match &frame.event {
            Event::ItemDelta {
                item, kind, data, ..
            } if partial_messages => lines.extend(
                self.partial
                    .add(item, *kind, data)
                    .map(|event| self.stream(event)),
            ),
            Event::ItemStarted { item } | Event::ItemCompleted { item } => {
                let (is_start, is_call) = (
                    matches!(frame.event, Event::ItemStarted { .. }),
                    matches!(item.body, Body::ToolCall { .. }),
                );
                if let Some(block) = block(item).filter(|_| is_start || !is_call) {
                    self.message_id.get_or_insert_with(|| {
                        format!(
                            "msg_{}_{}",
                            frame.session.get(..8).unwrap_or_default(),
                            frame.seq
                        )
                    });
                    if partial_messages && !self.partial.knows(item) {
                        let head = self.message(&[], None);
                        lines.extend(
                            self.partial
                                .start(item, || head)
                                .into_iter()
                                .map(|event| self.stream(event)),
                        );
                    }
                    let is_kept = item.status == Status::Completed
                        || item.status == Status::Interrupted && block["type"] == "text";
                    if is_call || is_kept && block["text"] != "" {
                        self.blocks.push(block);
                    }
                } else if !is_start {
                    lines = self.end_reply(None);
                    lines.extend(self.item_lines(item));
                }
            }
            Event::TurnUsage { usage, .. } => lines = self.end_reply(Some(usage)),
            Event::TurnCompleted { .. } => lines = self.end_reply(None),
            Event::TurnRetrying {
                attempt,
                max,
                delay_ms,
                reason,
                ..
            } => {
                lines = self.end_reply(None);
                lines.push(json!({
                    "type": "system",
                    "subtype": "api_retry",
                    "attempt": attempt,
                    "max_retries": max,
                    "retry_delay_ms": delay_ms,
                    "error": reason,
                }));
            }
            _ => {}
        }
        lines
    }

    fn message(&self, content: &[Value], usage: Option<&Usage>) -> Value {
        let mut message = json!({
            "id": self.message_id,
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": content,
        });
        (message["stop_reason"], message["stop_sequence"]) = (Value::Null, Value::Null);
        usage
            .into_iter()
            .for_each(|usage| message["usage"] = claude_usage(usage));
        message
    }

    fn stream(&self, event: Value) -> Value {
        json!({"type": "stream_event", "event": event, "parent_tool_use_id": self.parent_call})
    }

    fn user(&self, content: Value) -> Value {
        json!({"type": "user", "message": {"role": "user", "content": content}, "parent_tool_use_id": self.parent_call})
    }

    fn end_reply(&mut self, usage: Option<&Usage>) -> Vec<Value> {
        let blocks = core::mem::take(&mut self.blocks);
        let reason = if blocks.iter().any(|block| block["type"] == "tool_use") {
            "tool_use"
        } else {
            "end_turn"
        };
        let ending = core::mem::take(&mut self.partial)
            .end(usage.map(|usage| (reason, claude_usage(usage))));
        let lines = blocks.into_iter().map(|block| {
            json!({
                "type": "assistant",
                "message": self.message(&[block], usage),
                "parent_tool_use_id": self.parent_call,
            })
        });
        let lines = lines
            .chain(ending.into_iter().map(|event| self.stream(event)))
            .collect();
        self.message_id = None;
        lines
    }

    /// The lines for a completed item that is no part of a reply.
    fn item_lines(&self, item: &Item) -> Vec<Value> {
        match &item.body {
            Body::ToolCall {
                call_id,
                name,
                output: Some(output),
                ..
            } => {
                let result = json!([{
                    "type": "tool_result",
                    "tool_use_id": call_id,
                    "content": content(&output.parts),
                    "is_error": output.is_error,
                }]);
                let denial = (item.meta["denied"] == true).then(|| {
                    let message = clip(&Part::join(&output.parts), TEXT_BYTES).into_owned();
                    json!({
                        "type": "system",
                        "subtype": "permission_denied",
                        "tool_name": name,
                        "tool_use_id": call_id,
                        "message": message,
                    })
                });
                denial.into_iter().chain([self.user(result)]).collect()
            }
            Body::User { parts, .. } if self.parent_call.is_some() => {
                vec![self.user(content(parts))]
            }
            Body::Interruption { marker } => {
                vec![self.user(json!([{"type": "text", "text": marker}]))]
            }
            Body::Compaction { before, .. } if self.parent_call.is_none() => {
                vec![json!({
                    "type": "system",
                    "subtype": "compact_boundary",
                    "compact_metadata": {"trigger": "auto", "pre_tokens": before},
                })]
            }
            _ => Vec::new(),
        }
    }
}

fn block(item: &Item) -> Option<Value> {
    Some(match &item.body {
        Body::Assistant { text } => json!({"type": "text", "text": text}),
        Body::Reasoning {
            text,
            provider_metadata,
        } => {
            json!({
                "type": "thinking",
                "thinking": text,
                "signature": provider_metadata["signature"].as_str().unwrap_or_default(),
            })
        }
        Body::ToolCall {
            call_id,
            name,
            input,
            ..
        } => {
            json!({"type": "tool_use", "id": call_id, "name": name, "input": input})
        }
        _ => return None,
    })
}

/// A prompt or a result, clipped to fit a line.
pub(super) fn content(parts: &[Part]) -> Value {
    let (texts, images): (Vec<&Part>, Vec<&Part>) = parts
        .iter()
        .partition(|part| matches!(part, Part::Text { .. }));
    if images.is_empty() || parts.len() > 64 {
        return clip(&Part::join(parts), TEXT_BYTES).into();
    }
    let blocks = parts.iter().map(|part| match part {
        Part::Text { text } => json!({"type": "text", "text": clip(text, TEXT_BYTES / texts.len())}),
        Part::Image { data, .. } if data.len() > IMAGE_BYTES / images.len() => {
            json!({"type": "text", "text": "[An image too large for this line]"})
        }
        Part::Image { media_type, data } => {
            json!({"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}})
        }
    });
    blocks.collect()
}
