//! What a session is, and how it is set up.

use super::Usage;
use crate::io::Time;
use crate::prelude::*;

wire! {
    /// What a list of sessions shows about each.
    #[derive(Default)]
    pub struct Summary {
        /// A UUID. For a session with a key, it is derived from the key.
        pub id: String,
        /// The name that the user or the client chose, by which it can be opened again.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub key: Option<String>,
        /// A label from the client that created it, or a subagent's description of its task.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub title: Option<String>,
        /// The directory that it worked in when it was last opened.
        pub cwd: String,
        /// Set only for a subagent.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub parent: Option<Parent>,
        /// The name of the provider that it last used, as `--provider` takes it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub provider: Option<String>,
        /// The id of the model that it last used.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub model: Option<String>,
        /// When it was first opened.
        pub created_at: Time,
        /// The time of its latest journaled frame.
        pub updated_at: Time,
        /// The sum over the turns that have ended.
        pub usage: Usage,
        /// Whether a turn has started and not ended.
        pub busy: bool,
    }

    /// The session, and the call in it, that started a subagent.
    pub struct Parent {
        /// The id of the parent session.
        pub session: String,
        /// The id of the tool call's item there.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub item: Option<String>,
    }

    /// How a session is set up, by the part of bingo that each setting belongs to.
    #[derive(Default)]
    pub struct SessionConfig {
        /// What shapes its requests and its permissions.
        pub kernel: KernelConfig,
    }

    /// What a session must remember to go on as it began. In a change, a key that is left out keeps
    /// its value.
    #[derive(Default)]
    pub struct KernelConfig {
        /// The provider's name, as `--provider` takes it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub provider: Option<String>,
        /// The id of the model that requests go to.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub model: Option<String>,
        /// The whole system prompt. It is kept byte for byte, since prompt caches depend on that.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub system: Option<String>,
        /// The tools that the model is offered, kept as the system prompt is.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub tools: Option<Vec<ToolSpec>>,
        /// The mode in force, as `--permission-mode` takes it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub permission_mode: Option<String>,
        /// All that have been added so far. They apply again when the session is reopened.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub session_rules: Option<SessionRules>,
        /// Each MCP server's status by its name. It is given once a turn, just before the first
        /// request.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub mcp_servers: Option<BTreeMap<String, String>>,
        /// The built-in tools that were chosen when the session was opened, with commas between
        /// them.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub chosen_tools: Option<String>,
        /// What a JSON-RPC client asked to have added to the system prompt.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub system_extra: Option<String>,
        /// What the model has been told on each topic, to tell news from repeats. Its keys and
        /// values are opaque.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub told: Option<BTreeMap<String, String>>,
        /// Reasoning in this many items at the start is not sent to the model.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub reasoning_from: Option<usize>,
        /// This many items at the start were written by another model, so what only that one can
        /// read, such as a call's signature, is not sent.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub model_from: Option<usize>,
        /// Images in this many items at the start are not sent to the model.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub images_from: Option<usize>,
        /// The model that the session returns to after a fallback model's turn. It is given from
        /// the first fallback on, and equals `model` while none is serving.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub usual_model: Option<String>,
        /// The commands, skills, agents and plugins that its last turn had. Absent if it never had
        /// any.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub available: Option<Available>,
    }

    /// What a session's files and flags define, by name.
    #[derive(Default)]
    pub struct Available {
        /// What a prompt may start with after a slash, skills included.
        pub commands: Vec<String>,
        /// Those that have a folder of their own.
        pub skills: Vec<String>,
        /// The named subagents.
        pub agents: Vec<String>,
        /// The folder of each plugin.
        pub plugins: BTreeMap<String, String>,
        /// The `outputStyle` that its settings name, though bingo applies none.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub output_style: Option<String>,
    }

    /// A tool, as the model is told of it.
    pub struct ToolSpec {
        /// What the model calls it by.
        pub name: String,
        /// Tells the model what it does and when to use it.
        pub description: String,
        /// The JSON Schema of a call's input.
        pub input_schema: Value,
    }

    /// Permission rules and working directories that were added during the session.
    #[derive(Default)]
    pub struct SessionRules {
        /// Rules, such as `Bash(git *)`, for calls that run without a question.
        pub allow: Vec<String>,
        /// Rules for calls that need a question.
        pub ask: Vec<String>,
        /// Rules for calls that are refused, whatever else allows them.
        pub deny: Vec<String>,
        /// Working directories beyond those that the session was opened with.
        pub directories: Vec<String>,
    }
}

impl Summary {
    /// Takes the provider and the model of a `configChanged`, where it names them.
    pub(crate) fn follow(&mut self, provider: Option<&str>, model: Option<&str>) {
        if let Some(provider) = provider {
            self.provider = Some(provider.into());
        }
        if let Some(model) = model {
            self.model = Some(model.into());
        }
    }
}

impl KernelConfig {
    /// Takes each value that `change` has, and keeps the rest.
    pub(crate) fn merge(&mut self, change: KernelConfig) {
        self.provider = change.provider.or(self.provider.take());
        self.model = change.model.or(self.model.take());
        self.system = change.system.or(self.system.take());
        self.tools = change.tools.or(self.tools.take());
        self.permission_mode = change.permission_mode.or(self.permission_mode.take());
        self.session_rules = change.session_rules.or(self.session_rules.take());
        self.mcp_servers = change.mcp_servers.or(self.mcp_servers.take());
        self.chosen_tools = change.chosen_tools.or(self.chosen_tools.take());
        self.system_extra = change.system_extra.or(self.system_extra.take());
        self.told = change.told.or(self.told.take());
        self.reasoning_from = change.reasoning_from.or(self.reasoning_from);
        self.model_from = change.model_from.or(self.model_from);
        self.images_from = change.images_from.or(self.images_from);
        self.usual_model = change.usual_model.or(self.usual_model.take());
        self.available = change.available.or(self.available.take());
    }
}
