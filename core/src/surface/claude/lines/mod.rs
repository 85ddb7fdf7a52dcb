//! Claude Code's stream-json lines, as a lossy projection of frames.
//!
//! A turn is one `system/init`, the lines of its [`SessionEncoder`]s, and one `result`. This file
//! opens and closes the turn, and puts the ids on every line.

mod content;
mod encoder;
mod partial;
mod result;
mod tasks;

pub(super) use content::SizeLimit;
pub(super) use encoder::SessionEncoder;
pub(crate) use result::Tally;

use super::command::COMMANDS;
use super::{compat, uuids};
use crate::VERSION;
use crate::config::{Format, Options, Run};
use crate::frame::{Body, Event, Frame, Item, KernelConfig, SessionState, TurnOrigin, TurnStatus};
use crate::permission::rule::canonical_name;
use crate::prelude::*;
use crate::project::built_in::with_built_in;
use crate::surface::Console;
use crate::tool;
use result::Spending;
use tasks::Tasks;

/// What a host put on a prompt, to know its echo and its result by. It is kept in the `meta` of the
/// prompt's item.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Label {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uuid: Option<String>,
    /// Who it says the prompt is from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Value>,
}

/// Writes the lines of one session and its subagents.
pub(crate) struct Envelope {
    /// For the next result.
    pub label: Label,
    /// Every line's `session_id`: the session's key, or else its id.
    name: String,
    /// The session's id. Frames with another are a subagent's.
    root: String,
    cwd: String,
    /// The session's configuration so far, which `init` reports.
    config: KernelConfig,
    /// By session.
    encoders: BTreeMap<String, SessionEncoder>,
    /// The encoder for the subagent of each running `Agent` call, by the call's session and item,
    /// until that subagent appears.
    agent_calls: BTreeMap<(String, String), SessionEncoder>,
    tasks: Tasks,
    /// See [`compat::has_all_lines`].
    has_all_lines: bool,
    /// See [`compat::takes_commands`].
    takes_commands: bool,
    /// Whether the text and the thinking of a subagent in the foreground are shown.
    pub forwards_subagent_text: bool,
    /// Whether the turn has had its `system/init`. No encoder's line comes before that.
    has_sent_init: bool,
    /// The prompt, until there is an `init` for its echo to follow.
    prompt: Option<Item>,
    /// The id of the latest prompt's item. One that stays open for a while comes in two frames.
    last_prompt: String,
    /// Whether all lines but the `result` are dropped, as in Claude Code's `json` format.
    result_only: bool,
    /// `--include-partial-messages`.
    pub partial_messages: bool,
    /// `--replay-user-messages`.
    replays_prompts: bool,
    spending: Spending,
    /// Makes each line's `uuid`.
    random: fastrand::Rng,
}

impl Envelope {
    pub(crate) fn new(run: &Run, options: &Options, random: fastrand::Rng) -> Envelope {
        Envelope {
            label: Label::default(),
            // A run whose session never opens still writes a `result`.
            name: run.key.clone().or(run.resume.clone()).unwrap_or_default(),
            root: String::new(),
            cwd: String::new(),
            config: KernelConfig::default(),
            encoders: BTreeMap::new(),
            agent_calls: BTreeMap::new(),
            tasks: Tasks::default(),
            takes_commands: compat::takes_commands(run, options),
            has_all_lines: compat::has_all_lines(run),
            forwards_subagent_text: !compat::has_all_lines(run),
            has_sent_init: false,
            prompt: None,
            last_prompt: String::new(),
            result_only: run.format != Format::StreamJson,
            partial_messages: run.partial_messages,
            replays_prompts: run.replay_user_messages,
            spending: Spending::default(),
            random,
        }
    }

    /// Takes the state in which the session opened, perhaps in place of one that was cleared.
    pub(crate) fn opened(&mut self, console: &mut Console, snapshot: SessionState) {
        let summary = snapshot.summary;
        if !self.root.is_empty() {
            let line = json!({"type": "conversation_reset", "new_conversation_id": summary.id});
            self.write(console, line);
        }
        // A turn that is shown from the journal has no `sessionUpdated` before it.
        self.encoders
            .entry(summary.id.clone())
            .or_default()
            .follow(&summary);
        self.last_prompt.clear();
        self.name = summary.key.unwrap_or(summary.id.clone());
        self.root = summary.id;
        self.cwd = summary.cwd;
        self.config = snapshot.config.kernel;
        // Those were the servers of an earlier run.
        self.config.mcp_servers = None;
    }

    pub(crate) fn has_subagents(&self) -> bool {
        self.tasks.has_subagents()
    }

    /// Writes a line with the session's id, and with a `uuid` unless it has one.
    pub(crate) fn write(&mut self, console: &mut Console, mut line: Value) {
        if self.result_only && line["type"] != "result" {
            return;
        }
        if line["uuid"].is_null() {
            let bytes = self.random.u128(..).to_le_bytes();
            let uuid = uuid::Builder::from_random_bytes(bytes).into_uuid();
            line["uuid"] = uuid.to_string().into();
        }
        line["session_id"] = self.name.as_str().into();
        console.json(&line);
    }

    /// Ends the turn with its `result` line.
    pub(crate) fn result(&mut self, console: &mut Console, turn: Tally, status: &TurnStatus) {
        self.has_sent_init = false;
        let label = core::mem::take(&mut self.label);
        let mut line = turn.into_result(status, &self.spending);
        if let Some(uuid) = label.uuid {
            line["user_message_uuid"] = uuid.into();
        }
        if let Some(origin) = label.origin {
            line["origin"] = origin;
        }
        self.write(console, line);
    }

    /// Follows every frame, and writes lines for those that are part of this run's turn.
    pub(crate) fn show(&mut self, console: &mut Console, frame: &Frame, is_in_turn: bool) {
        // The encoder is out of the map while it is used, and a closed session's stays out.
        let (session, mut encoder) = self
            .encoders
            .remove_entry(&frame.session)
            .unwrap_or_else(|| (frame.session.clone(), SessionEncoder::default()));
        let is_root = session == self.root;
        if is_root && self.has_all_lines {
            let lines = self.tasks.lines(&frame.event);
            for line in lines.into_iter().chain(self.mode_line(&frame.event)) {
                self.write(console, line);
            }
        }
        if matches!(frame.event, Event::SessionClosed { .. }) {
            return;
        }
        if is_root {
            encoder.is_shown = is_in_turn && self.has_sent_init;
        }
        self.observe(frame, &mut encoder, is_root);
        if is_root {
            self.spending.observe(&frame.event);
        }
        if is_in_turn && is_root && !self.has_sent_init && is_time_for_init(&frame.event) {
            self.has_sent_init = true;
            encoder.is_shown = true;
            self.send_init(console, &encoder.model);
        }
        if encoder.is_shown && is_root {
            self.echo_prompt(console);
        }
        if encoder.is_shown {
            for line in encoder.lines(&frame.event, self.partial_messages) {
                self.write(console, line);
            }
        }
        self.encoders.insert(session, encoder);
    }

    /// For an event that changes the permission mode.
    fn mode_line(&self, event: &Event) -> Option<Value> {
        let Event::ConfigChanged { config } = event else {
            return None;
        };
        let mode = config.kernel.permission_mode.as_ref()?;
        (self.config.permission_mode.as_ref()? != mode).then(|| {
            json!({"type": "system", "subtype": "status", "status": null, "permissionMode": mode})
        })
    }

    /// Keeps what later lines will need from a frame.
    fn observe(&mut self, frame: &Frame, encoder: &mut SessionEncoder, is_root: bool) {
        match &frame.event {
            Event::SessionUpdated { summary } => {
                if let Some(parent) = &summary.parent
                    && let Some(item) = &parent.item
                {
                    let call = (parent.session.clone(), item.clone());
                    *encoder = self.agent_calls.remove(&call).unwrap_or_default();
                }
                encoder.follow(summary);
            }
            Event::ConfigChanged { config } => {
                if let Some(model) = &config.kernel.model {
                    encoder.model = model.clone();
                }
                if is_root {
                    self.config.merge(config.kernel.clone());
                }
            }
            Event::ItemUpdated { item } => {
                if let Body::ToolCall {
                    call_id,
                    name,
                    input,
                    ..
                } = &item.body
                    && canonical_name(name) == tool::AGENT.name
                {
                    let call = (frame.session.clone(), item.id.clone());
                    let is_background = is_root && input["run_in_background"] == true;
                    let mut child = SessionEncoder::default();
                    child.parent_call = Some(call_id.clone());
                    child.is_shown = encoder.is_shown;
                    child.hides_prose = !self.forwards_subagent_text && !is_background;
                    self.agent_calls.insert(call, child);
                }
            }
            Event::TurnStarted {
                origin: TurnOrigin::Task,
                ..
            } => {
                let origin = Some(json!({"kind": "task-notification"}));
                self.label = Label { uuid: None, origin };
            }
            Event::ItemStarted { item } | Event::ItemCompleted { item }
                if is_root
                    && matches!(item.body, Body::User { .. })
                    && item.id != self.last_prompt =>
            {
                if !self.has_sent_init {
                    self.label = Label::deserialize(&item.meta).unwrap_or_default();
                }
                self.last_prompt = item.id.clone();
                self.prompt = Some((**item).clone());
            }
            _ => {}
        }
    }

    fn send_init(&mut self, console: &mut Console, model: &str) {
        let available = self.config.available.clone().unwrap_or_default();
        let built_in = COMMANDS.iter().filter(|_| self.takes_commands);
        let mut commands = BTreeSet::from_iter(built_in.map(|it| it.name));
        commands.extend(available.commands.iter().map(String::as_str));
        let plugin = |(name, path)| json!({"name": name, "path": path});
        let mut init = json!({
            "type": "system",
            "subtype": "init",
            "cwd": self.cwd,
            "model": model,
            "slash_commands": commands,
            "skills": available.skills,
            "agents": with_built_in(&available.agents),
            "plugins": Value::from_iter(available.plugins.iter().map(plugin)),
            "output_style": available.output_style.as_deref().unwrap_or("default"),
            "claude_code_version": VERSION,
        });
        if let Some(tools) = &self.config.tools {
            init["tools"] = tools.iter().map(|tool| tool.name.as_str()).collect();
        }
        if let Some(servers) = &self.config.mcp_servers {
            init["mcp_servers"] = servers
                .iter()
                .map(|(name, status)| json!({"name": name, "status": status}))
                .collect();
        }
        if let Some(mode) = &self.config.permission_mode {
            init["permissionMode"] = mode.as_str().into();
        }
        self.write(console, init);
    }

    /// Forgets the latest prompt, after sending it back if the host asked for that.
    fn echo_prompt(&mut self, console: &mut Console) {
        let Some(prompt) = self.prompt.take() else {
            return;
        };
        if self.replays_prompts
            && let Body::User { parts, .. } = &prompt.body
        {
            let echo = json!({
                "type": "user",
                "message": {"role": "user", "content": SizeLimit::Share.content(parts)},
                "parent_tool_use_id": null,
                "isReplay": true,
                "uuid": uuids::given_to(&prompt),
            });
            self.write(console, echo);
        }
    }
}

/// `init` lists the tools and the MCP servers, so it waits for the frame that gives the servers'
/// statuses. A turn that ends before that still gets one.
fn is_time_for_init(event: &Event) -> bool {
    match event {
        Event::ConfigChanged { config } => config.kernel.mcp_servers.is_some(),
        // A turn that only compacts starts no server.
        Event::ItemCompleted { item } => matches!(item.body, Body::Compaction { .. }),
        Event::TurnCompleted { .. } => true,
        _ => false,
    }
}
