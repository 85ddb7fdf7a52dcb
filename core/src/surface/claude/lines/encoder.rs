//! The stream-json lines of one session: its replies, its tool results and its retries.
//!
//! Claude Code gives each block of a reply an `assistant` line that carries the reply's usage.
//! That is known only at the end, so the blocks are kept until then.

use super::content::{SizeLimit, TEXT_BYTES, fits_a_line};
use super::partial::{Finish, Partial};
use super::result::claude_usage;
use crate::frame::{Body, Event, Item, Part, Status, Summary, Usage};
use crate::journal::seq_of;
use crate::kernel::is_news;
use crate::prelude::*;
use crate::surface::claude::uuids;
use crate::tool;
use crate::util::text::clip;

/// Turns the items of one session, or of one subagent, into `assistant` and `user` lines.
#[derive(Default)]
pub(crate) struct SessionEncoder {
    /// The id of the `Agent` call that started a subagent. `None` for the session itself.
    pub parent_call: Option<String>,
    /// The id of its session.
    pub session: String,
    pub model: String,
    pub cwd: String,
    /// Whether its lines are written. They are not for a turn that an earlier run asked for.
    pub is_shown: bool,
    /// Whether its text and its thinking are left out.
    pub hides_prose: bool,
    /// Whether the lines are for a transcript, which is all that the model is sent and no more.
    pub is_transcript: bool,
    pub size_limit: SizeLimit,
    /// What all the lines of the open reply share. `None` between replies.
    message_id: Option<String>,
    /// The reply's blocks wait for its usage, each with its `uuid`.
    blocks: Vec<(String, Value)>,
    partial: Partial,
}

impl SessionEncoder {
    /// Takes what its lines say of their session.
    pub(crate) fn follow(&mut self, summary: &Summary) {
        self.model = summary.model.clone().unwrap_or_default();
        self.cwd = summary.cwd.clone();
        self.session = summary.id.clone();
    }

    /// The lines that an event of this session comes to. With `partial_messages`, they include the
    /// stream events.
    pub(crate) fn lines(&mut self, event: &Event, partial_messages: bool) -> Vec<Value> {
        match event {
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
                Some(block) => self.add_block(item, block, partial_messages),
                None => Vec::new(),
            },
            Event::ItemCompleted { item } => {
                // A call is part of the reply when it starts. What completes is its result.
                if !is_call(item)
                    && let Some(block) = block(item)
                {
                    return self.add_block(item, block, partial_messages);
                }
                let mut lines = self.end_reply(None);
                lines.extend(self.item_lines(item));
                lines
            }
            Event::TurnUsage { usage, .. } => self.end_reply(Some(usage)),
            Event::TurnCompleted { .. } => self.end_reply(None),
            Event::TurnRetrying { dropped, .. } if self.is_transcript => {
                if !dropped.is_empty() {
                    self.blocks.clear();
                }
                self.end_reply(None)
            }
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

    /// As [`uuids`] take it.
    fn subagent(&self) -> &str {
        self.parent_call.as_ref().map_or("", |_| &self.session)
    }

    /// Takes an item of the reply at its start or its end, and gives its stream events.
    fn add_block(&mut self, item: &Item, block: Value, partial_messages: bool) -> Vec<Value> {
        if self.message_id.is_none() {
            let session = self.session.get(..8).unwrap_or_default();
            self.message_id = Some(format!("msg_{session}_{}", seq_of(&item.id)));
        }
        let is_final = match item.status {
            Status::Completed => true,
            Status::Interrupted => block["type"] == "text",
            _ => false,
        };
        if is_call(item) || (is_final && block["text"] != "") {
            self.blocks
                .push((uuids::of_item(self.subagent(), item), block));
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
    pub(crate) fn end_reply(&mut self, usage: Option<&Usage>) -> Vec<Value> {
        let blocks = core::mem::take(&mut self.blocks);
        let has_calls = blocks.iter().any(|(_, block)| block["type"] == "tool_use");
        let mut lines = Vec::new();
        for (uuid, block) in blocks {
            lines.push(json!({
                "type": "assistant",
                "uuid": uuid,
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
        let said = |content| self.user_line(uuids::of_item(self.subagent(), item), content);
        match &item.body {
            Body::ToolCall { .. } => self.result_lines(item, &mut lines),
            // A hook has refused it.
            Body::User { .. } if self.is_transcript && item.status != Status::Completed => {}
            // The host wrote the session's prompts itself, but has not seen a subagent's.
            Body::User { parts, .. } if self.is_transcript || self.parent_call.is_some() => {
                lines.push(said(self.size_limit.content(parts)));
            }
            Body::Interruption { marker } => {
                lines.push(said(json!([{"type": "text", "text": marker}])));
            }
            Body::Notice { code, text, .. } if self.is_transcript && !is_news(code) => {
                let mut line = said(self.size_limit.content(&[Part::text(text)]));
                line["isMeta"] = true.into();
                lines.push(line);
            }
            Body::Compaction { before, .. }
                if self.parent_call.is_none() && !self.is_transcript =>
            {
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

    fn result_lines(&self, call: &Item, lines: &mut Vec<Value>) {
        let Body::ToolCall {
            call_id,
            name,
            input,
            output: Some(output),
            ..
        } = &call.body
        else {
            return;
        };
        let result = json!([{
            "type": "tool_result",
            "tool_use_id": call_id,
            "content": self.size_limit.content(&output.parts),
            "is_error": output.is_error,
        }]);
        let mut line = self.user_line(uuids::of_result(self.subagent(), call), result);
        if self.is_transcript {
            return lines.push(line);
        }
        if call.meta["denied"] == true {
            lines.push(json!({
                "type": "system",
                "subtype": "permission_denied",
                "tool_name": name,
                "tool_use_id": call_id,
                "message": clip(&Part::join(&output.parts), TEXT_BYTES),
            }));
        }
        if let Some(detail) = tool::detail((name, input), output, &call.meta, &self.cwd) {
            let mut detailed = line.clone();
            detailed["tool_use_result"] = detail;
            if fits_a_line(&detailed) {
                line = detailed;
            }
        }
        lines.push(line);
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

    fn user_line(&self, uuid: String, content: Value) -> Value {
        json!({
            "type": "user",
            "uuid": uuid,
            "message": {"role": "user", "content": content},
            "parent_tool_use_id": self.parent_call,
        })
    }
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
