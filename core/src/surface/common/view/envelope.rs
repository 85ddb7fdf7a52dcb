//! Claude Code's stream-json lines, as a lossy projection of frames.

use super::speaker::{Speaker, content};
use crate::config::{Format, Run};
use crate::frame::{Body, Event, Frame, Item, KernelConfig, SessionState};
use crate::permission::rule::canonical_name;
use crate::prelude::*;
use crate::surface::Console;
use crate::tool;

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
