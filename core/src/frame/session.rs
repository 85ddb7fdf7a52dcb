//! Sessions.

use super::Usage;
use crate::io::Time;
use crate::prelude::*;

wire! {
    #[derive(Default)]
    pub struct Summary {
        pub id: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub key: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub title: Option<String>,
        pub cwd: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub parent: Option<Parent>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub provider: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub model: Option<String>,
        pub created_at: Time,
        pub updated_at: Time,
        pub usage: Usage,
        pub busy: bool,
    }

    /// The session, and the call in it, that started a subagent.
    pub struct Parent {
        pub session: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub item: Option<String>,
    }

    #[derive(Default)]
    pub struct SessionConfig {
        pub kernel: KernelConfig,
    }

    #[derive(Default)]
    pub struct KernelConfig {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub provider: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub model: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub system: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub tools: Option<Vec<ToolSpec>>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub permission_mode: Option<String>,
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
        /// Hashes of what the model has been told (`prompt`, `environment`, `instructions`), to
        /// tell news from repeats.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub told: Option<BTreeMap<String, String>>,
        /// Reasoning in this many items at the start is not sent to the model.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub reasoning_from: Option<usize>,
        /// Images in this many items at the start are not sent to the model.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub images_from: Option<usize>,
    }

    pub struct ToolSpec {
        pub name: String,
        pub description: String,
        pub input_schema: Value,
    }

    /// Permission rules and working directories that were added during the session.
    #[derive(Default)]
    pub struct SessionRules {
        pub allow: Vec<String>,
        pub ask: Vec<String>,
        pub deny: Vec<String>,
        pub directories: Vec<String>,
    }
}

impl KernelConfig {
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
        self.images_from = change.images_from.or(self.images_from);
    }
}
