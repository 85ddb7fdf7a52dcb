//! Claude Code's stream-json lines, as a lossy projection of frames.

use super::partial::Partial;
use super::result::claude_usage;
use crate::config::{Format, Run};
use crate::frame::{Body, Event, Frame, Item, KernelConfig, Part, SessionState, Status, Usage};
use crate::permission::rule::canonical_name;
use crate::prelude::*;
use crate::surface::Console;
use crate::tool;
use crate::util::text::clip;

/// The Python SDK gives up on a line of 1 MiB. A byte of text may take six as JSON.
const TEXT_BYTES: usize = 96 << 10;
const IMAGE_BYTES: usize = 384 << 10;

pub(super) struct Envelope {
    /// The id that the host gave each prompt, by its intent.
    pub prompt_ids: BTreeMap<String, String>,
    /// The session's key, or else its id.
    name: String,
    root: String,
    cwd: String,
    config: KernelConfig,
    speakers: BTreeMap<String, Speaker>,
    /// The id of each running `Agent` call, by its session and item.
    agent_calls: BTreeMap<(String, String), String>,
    /// Whether the turn has had its `system/init`.
    has_sent_init: bool,
    /// The prompt, until there is an `init` for its echo to follow.
    prompt: Option<Item>,
    result_only: bool,
    pub partial_messages: bool,
    replays_prompts: bool,
    random: fastrand::Rng,
}

/// The session, or one of its subagents.
#[derive(Default)]
struct Speaker {
    parent_call: Option<String>,
    model: String,
    message_id: Option<String>,
    /// The reply's blocks wait for its usage.
    blocks: Vec<Value>,
    partial: Partial,
}

impl Envelope {
    pub(super) fn new(run: &Run, random: fastrand::Rng) -> Envelope {
        Envelope {
            prompt_ids: BTreeMap::new(),
            name: run.key.clone().or(run.resume.clone()).unwrap_or_default(),
            root: String::new(),
            cwd: String::new(),
            config: KernelConfig::default(),
            speakers: BTreeMap::new(),
            agent_calls: BTreeMap::new(),
            has_sent_init: false,
            prompt: None,
            result_only: run.format != Format::StreamJson,
            partial_messages: run.partial_messages,
            replays_prompts: run.replay_user_messages,
            random,
        }
    }

    pub(super) fn opened(
        &mut self,
        SessionState {
            summary, config, ..
        }: SessionState,
    ) {
        (self.name, self.root, self.cwd, self.config) = (
            summary.key.unwrap_or(summary.id.clone()),
            summary.id,
            summary.cwd,
            config.kernel,
        );
        self.config.mcp_servers = None;
    }

    fn write(&mut self, console: &mut Console, mut line: Value) {
        if self.result_only && line["type"] != "result" {
            return;
        }
        if line["uuid"].is_null() {
            line["uuid"] = uuid::Builder::from_random_bytes(self.random.u128(..).to_le_bytes())
                .into_uuid()
                .to_string()
                .into();
        }
        line["session_id"] = self.name.as_str().into();
        console.json(&line);
    }

    pub(super) fn result(&mut self, console: &mut Console, line: Value) {
        self.has_sent_init = false;
        self.write(console, line);
    }

    /// Follows every frame, and writes lines for those that are part of this run's turn.
    pub(super) fn show(&mut self, console: &mut Console, frame: &Frame, is_in_turn: bool) {
        let is_root = frame.session == self.root;
        let (session, mut speaker) = self
            .speakers
            .remove_entry(&frame.session)
            .unwrap_or_else(|| (frame.session.clone(), Speaker::default()));
        let mut is_ready = matches!(frame.event, Event::TurnCompleted { .. });
        match &frame.event {
            Event::SessionUpdated { summary } => {
                let call = summary
                    .parent
                    .clone()
                    .and_then(|parent| Some((parent.session, parent.item?)));
                (speaker.parent_call, speaker.model) = (
                    call.and_then(|call| self.agent_calls.remove(&call)),
                    summary.model.clone().unwrap_or_default(),
                );
            }
            Event::SessionClosed { .. } => return,
            Event::ConfigChanged { config } => {
                speaker.model = config.kernel.model.clone().unwrap_or(speaker.model);
                is_ready = config.kernel.mcp_servers.is_some();
                if is_root {
                    self.config.merge(config.kernel.clone());
                }
            }
            Event::ItemUpdated { item } => {
                if let Body::ToolCall { call_id, name, .. } = &item.body
                    && canonical_name(name) == tool::AGENT.name
                {
                    self.agent_calls
                        .insert((session.clone(), item.id.clone()), call_id.clone());
                }
            }
            Event::ItemStarted { item } | Event::ItemCompleted { item }
                if is_root && !self.has_sent_init && matches!(item.body, Body::User { .. }) =>
            {
                self.prompt = Some((**item).clone());
            }
            _ => {}
        }
        if is_in_turn && is_root && is_ready && !core::mem::replace(&mut self.has_sent_init, true) {
            self.send_init(console, &speaker.model);
        }
        if is_in_turn && self.has_sent_init {
            speaker
                .lines(frame, self.partial_messages)
                .into_iter()
                .for_each(|line| self.write(console, line));
        }
        self.speakers.insert(session, speaker);
    }

    fn send_init(&mut self, console: &mut Console, model: &str) {
        let mut init = json!({
            "type": "system",
            "subtype": "init",
            "cwd": self.cwd,
            "model": model,
            "slash_commands": [],
            "claude_code_version": crate::VERSION,
        });
        let config = &self.config;
        config.tools.iter().for_each(|tools| {
            init["tools"] = tools.iter().map(|tool| tool.name.as_str()).collect()
        });
        config.mcp_servers.iter().for_each(|servers| {
            init["mcp_servers"] = servers
                .iter()
                .map(|(name, status)| json!({"name": name, "status": status}))
                .collect()
        });
        config
            .permission_mode
            .iter()
            .for_each(|mode| init["permissionMode"] = mode.as_str().into());
        self.write(console, init);
        if let Some(Item {
            body: Body::User { parts, .. },
            intent,
            ..
        }) = self.prompt.take()
        {
            let uuid = intent.and_then(|intent| self.prompt_ids.remove(&intent));
            if self.replays_prompts {
                let message = json!({"role": "user", "content": content(&parts)});
                self.write(
                    console,
                    json!({
                        "type": "user",
                        "message": message,
                        "parent_tool_use_id": null,
                        "isReplay": true,
                        "uuid": uuid,
                    }),
                );
            }
        }
    }
}

impl Speaker {
    fn lines(&mut self, frame: &Frame, partial_messages: bool) -> Vec<Value> {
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
fn content(parts: &[Part]) -> Value {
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
