//! The stream-json lines of one session: its replies, its tool results and its retries.
//!
//! Claude Code gives each block of a reply an `assistant` line that carries the reply's usage.
//! That is known only at the end, so the blocks are kept until then.

use super::partial::{Finish, Partial};
use super::result::claude_usage;
use crate::frame::{Body, Event, Frame, Item, Part, Status, Usage};
use crate::prelude::*;
use crate::tool;
use crate::util::text::{clip, push_json_line};

/// The Python SDK gives up on a line of 1 MiB. This leaves room for a line's ids.
const LINE_BYTES: usize = 1000 << 10;
/// How much text always fits, though a byte may take six as JSON.
const TEXT_BYTES: usize = 96 << 10;
/// What the images of one line share, as base64.
const IMAGE_BYTES: usize = 384 << 10;
/// Content with more parts is given as one text, since each block adds to the line.
const MAX_BLOCKS: usize = 64;

/// Turns the items of one session, or of one subagent, into `assistant` and `user` lines.
#[derive(Default)]
pub(super) struct SessionEncoder {
    /// The id of the `Agent` call that started a subagent. `None` for the session itself.
    pub parent_call: Option<String>,
    pub model: String,
    pub cwd: String,
    /// Whether its lines are written. They are not for a turn that an earlier run asked for.
    pub is_shown: bool,
    /// Whether its text and its thinking are left out.
    pub hides_prose: bool,
    /// What all the lines of the open reply share. `None` between replies.
    message_id: Option<String>,
    /// The reply's blocks wait for its usage.
    blocks: Vec<Value>,
    partial: Partial,
}

impl SessionEncoder {
    /// The lines that a frame of this session comes to. With `partial_messages`, they include the
    /// stream events.
    pub(super) fn lines(&mut self, frame: &Frame, partial_messages: bool) -> Vec<Value> {
        match &frame.event {
            Event::ItemStarted { item } | Event::ItemCompleted { item }
                if self.hides_prose
                    && matches!(item.body, Body::Assistant { .. } | Body::Reasoning { .. }) =>
            {
                Vec::new()
            }
            Event::ItemDelta {
                item, kind, data, ..
            } if partial_messages => self.stream_lines(self.partial.add(item, *kind, data)),
            Event::ItemStarted { item } => match block(item) {
                Some(block) => self.add_block(frame, item, block, partial_messages),
                None => Vec::new(),
            },
            Event::ItemCompleted { item } => {
                // A call is part of the reply when it starts. What completes is its result.
                if !is_call(item)
                    && let Some(block) = block(item)
                {
                    return self.add_block(frame, item, block, partial_messages);
                }
                let mut lines = self.end_reply(None);
                lines.extend(self.item_lines(item));
                lines
            }
            Event::TurnUsage { usage, .. } => self.end_reply(Some(usage)),
            Event::TurnCompleted { .. } => self.end_reply(None),
            Event::TurnRetrying {
                attempt,
                max,
                delay_ms,
                reason,
                ..
            } => {
                let mut lines = self.end_reply(None);
                lines.push(json!({
                    "type": "system",
                    "subtype": "api_retry",
                    "attempt": attempt,
                    "max_retries": max,
                    "retry_delay_ms": delay_ms,
                    "error": reason,
                }));
                lines
            }
            _ => Vec::new(),
        }
    }

    /// Takes an item of the reply at its start or its end, and gives its stream events.
    fn add_block(
        &mut self,
        frame: &Frame,
        item: &Item,
        block: Value,
        partial_messages: bool,
    ) -> Vec<Value> {
        if self.message_id.is_none() {
            let session = frame.session.get(..8).unwrap_or_default();
            self.message_id = Some(format!("msg_{session}_{}", frame.seq));
        }
        let is_final = match item.status {
            Status::Completed => true,
            Status::Interrupted => block["type"] == "text",
            _ => false,
        };
        if is_call(item) || (is_final && block["text"] != "") {
            self.blocks.push(block);
        }
        if !partial_messages || self.partial.knows(item) {
            return Vec::new();
        }
        // Hosts need numbers here, though the real ones come only with `message_delta`.
        let message = self.message(&[], Some(&Usage::default()));
        let events = self.partial.start(item, message);
        self.stream_lines(events)
    }

    /// Gives the lines of the open reply, if there is one. It has no usage if it was cut short.
    fn end_reply(&mut self, usage: Option<&Usage>) -> Vec<Value> {
        let blocks = core::mem::take(&mut self.blocks);
        let has_calls = blocks.iter().any(|block| block["type"] == "tool_use");
        let mut lines = Vec::new();
        for block in blocks {
            lines.push(json!({
                "type": "assistant",
                "message": self.message(&[block], usage),
                "parent_tool_use_id": self.parent_call,
            }));
        }
        let finish = usage.map(|usage| Finish {
            stop_reason: if has_calls { "tool_use" } else { "end_turn" },
            usage: claude_usage(usage),
        });
        let events = core::mem::take(&mut self.partial).end(finish);
        lines.extend(self.stream_lines(events));
        self.message_id = None;
        lines
    }

    /// The lines for a completed item that is no part of a reply.
    fn item_lines(&self, item: &Item) -> Vec<Value> {
        let mut lines = Vec::new();
        match &item.body {
            Body::ToolCall {
                call_id,
                name,
                input,
                output: Some(output),
                ..
            } => {
                if item.meta["denied"] == true {
                    lines.push(json!({
                        "type": "system",
                        "subtype": "permission_denied",
                        "tool_name": name,
                        "tool_use_id": call_id,
                        "message": clip(&Part::join(&output.parts), TEXT_BYTES),
                    }));
                }
                let mut line = self.user_line(json!([{
                    "type": "tool_result",
                    "tool_use_id": call_id,
                    "content": content(&output.parts),
                    "is_error": output.is_error,
                }]));
                if let Some(detail) = tool::detail((name, input), output, &item.meta, &self.cwd) {
                    let mut detailed = line.clone();
                    detailed["tool_use_result"] = detail;
                    if fits_a_line(&detailed) {
                        line = detailed;
                    }
                }
                lines.push(line);
            }
            // The host wrote the session's prompts itself, but has not seen a subagent's.
            Body::User { parts, .. } if self.parent_call.is_some() => {
                lines.push(self.user_line(content(parts)));
            }
            Body::Interruption { marker } => {
                lines.push(self.user_line(json!([{"type": "text", "text": marker}])));
            }
            Body::Compaction { before, .. } if self.parent_call.is_none() => {
                let trigger = if item.meta["asked"] == true {
                    "manual"
                } else {
                    "auto"
                };
                lines.push(json!({
                    "type": "system",
                    "subtype": "compact_boundary",
                    "compact_metadata": {"trigger": trigger, "pre_tokens": before},
                }));
            }
            _ => {}
        }
        lines
    }

    /// The open reply as a message of the Messages API, with this content.
    fn message(&self, content: &[Value], usage: Option<&Usage>) -> Value {
        let mut message = json!({
            "id": self.message_id,
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": content,
            "stop_reason": null,
            "stop_sequence": null,
        });
        if let Some(usage) = usage {
            message["usage"] = claude_usage(usage);
        }
        message
    }

    fn stream_lines(&self, events: impl IntoIterator<Item = Value>) -> Vec<Value> {
        let mut lines = Vec::new();
        for event in events {
            lines.push(json!({
                "type": "stream_event",
                "event": event,
                "parent_tool_use_id": self.parent_call,
            }));
        }
        lines
    }

    fn user_line(&self, content: Value) -> Value {
        json!({
            "type": "user",
            "message": {"role": "user", "content": content},
            "parent_tool_use_id": self.parent_call,
        })
    }
}

pub(crate) fn fits_a_line(value: &Value) -> bool {
    let mut line = Vec::new();
    push_json_line(&mut line, value);
    line.len() <= LINE_BYTES
}

fn is_call(item: &Item) -> bool {
    matches!(item.body, Body::ToolCall { .. })
}

/// An item as a content block. `None` if it is not something that a model says.
fn block(item: &Item) -> Option<Value> {
    match &item.body {
        Body::Assistant { text } => Some(json!({"type": "text", "text": text})),
        Body::Reasoning {
            text,
            provider_metadata,
        } => Some(json!({
            "type": "thinking",
            "thinking": text,
            "signature": provider_metadata["signature"].as_str().unwrap_or_default(),
        })),
        Body::ToolCall {
            call_id,
            name,
            input,
            ..
        } => Some(json!({"type": "tool_use", "id": call_id, "name": name, "input": input})),
        _ => None,
    }
}

/// A prompt or a result, clipped to fit a line. It is a plain string unless it has an image.
pub(super) fn content(parts: &[Part]) -> Value {
    let is_text = |part: &&Part| matches!(part, Part::Text { .. });
    let texts = parts.iter().filter(is_text).count();
    let images = parts.len() - texts;
    if images == 0 || parts.len() > MAX_BLOCKS {
        return clip(&Part::join(parts), TEXT_BYTES).into();
    }
    let blocks = parts.iter().map(|part| match part {
        Part::Text { text } => json!({"type": "text", "text": clip(text, TEXT_BYTES / texts)}),
        Part::Unknown => json!({"type": "text", "text": ""}),
        Part::Document(it) => {
            json!({"type": "text", "text": format!("[The document {}]", it.name)})
        }
        Part::Image { data, .. } if data.len() > IMAGE_BYTES / images => {
            json!({"type": "text", "text": "[An image too large for this line]"})
        }
        Part::Image { media_type, data } => json!({
            "type": "image",
            "source": {"type": "base64", "media_type": media_type, "data": data},
        }),
    });
    blocks.collect()
}
