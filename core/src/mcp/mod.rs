//! The MCP client: a session's servers, and the tools that they offer.

mod call;
mod catalog;
mod handshake;
mod http;
mod server;
mod transport;

use crate::frame::ToolSpec;
use crate::io::{Failure, FailureKind, Id};
use crate::prelude::*;
use crate::process::ChildEnv;
use crate::scheduler::{Scheduler, Wake};
use catalog::Tool;
use server::{Server, State};

/// An entry of `mcpServers`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct ServerConfig {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    cwd: Option<String>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    /// Milliseconds for start-up, and for each call.
    timeout: Option<u64>,
    required: bool,
    disabled: bool,
    /// An SDK lists here the tools that it has a `permission_policy` for.
    tools: Value,
}

impl ServerConfig {
    pub(crate) fn tools_with(&self, policy: &str) -> impl Iterator<Item = &str> {
        let tools = self.tools.as_array().into_iter().flatten();
        tools
            .filter(move |tool| tool["permission_policy"] == policy)
            .filter_map(|tool| tool["name"].as_str())
    }
}

#[derive(Default)]
pub(crate) struct Servers {
    servers: BTreeMap<String, Server>,
    /// For the user. The session passes them on as notices.
    pub warnings: Vec<String>,
}

impl Servers {
    /// Starts, side by side, the servers that are new in `configs`, and stops those that have
    /// left it.
    pub(crate) fn follow(
        &mut self,
        scheduler: &mut Scheduler,
        configs: &BTreeMap<String, ServerConfig>,
        env: &ChildEnv,
    ) {
        for (_, mut gone) in self
            .servers
            .extract_if(.., |name, server| configs.get(name) != Some(&server.config))
        {
            gone.stop(scheduler, State::Disabled);
        }
        for (name, config) in configs {
            if !self.servers.contains_key(name) {
                // Two names that look alike to an API must still give different tools.
                let alike = |other: &&String| {
                    crate::util::text::identifier(other) == crate::util::text::identifier(name)
                };
                let is_distinct = configs.keys().filter(alike).count() == 1;
                let mut server = Server::new(name, config, is_distinct);
                if !config.disabled {
                    server.connect(scheduler, env);
                }
                self.warnings.append(&mut server.warnings);
                self.servers.insert(name.clone(), server);
            }
        }
    }

    pub(crate) fn stop(&mut self, scheduler: &mut Scheduler) {
        self.servers
            .values_mut()
            .for_each(|server| server.stop(scheduler, State::Disabled));
    }

    /// Connects one server afresh, or with `enabled` false disconnects it.
    pub(crate) fn switch(
        &mut self,
        scheduler: &mut Scheduler,
        env: &ChildEnv,
        name: &str,
        enabled: bool,
    ) -> Result<(), String> {
        let server = self
            .servers
            .get_mut(name)
            .ok_or_else(|| format!("there is no MCP server called {name}"))?;
        server.stop(scheduler, State::Disabled);
        if enabled {
            server.connect(scheduler, env);
        }
        Ok(())
    }

    pub(crate) fn are_settled(&self) -> bool {
        !self
            .servers
            .values()
            .any(|server| matches!(server.state, State::Starting { .. }))
    }

    /// Why a server is down, if it is: the named one, or else any that is `required`.
    pub(crate) fn failure(&self, name: Option<&str>) -> Option<String> {
        let mut chosen = self
            .servers
            .values()
            .filter(|server| name.map_or(server.config.required, |name| name == server.name));
        chosen.find_map(Server::failure)
    }

    pub(crate) fn statuses(&self) -> BTreeMap<String, String> {
        self.servers
            .iter()
            .map(|(name, server)| (name.clone(), server.state.name().into()))
            .collect()
    }

    /// The answer to a host's `mcp_status`.
    pub(crate) fn report(&self) -> Value {
        self.servers.values().map(Server::report).collect()
    }

    pub(crate) fn specs(&self) -> impl Iterator<Item = &ToolSpec> {
        self.servers
            .values()
            .flat_map(|server| &server.tools)
            .map(|tool| &tool.spec)
    }

    /// Whether a tool of an earlier run belongs to a server that now says for itself what it
    /// offers.
    pub(crate) fn speaks_for(&self, tool: &str) -> bool {
        let mut heard = self
            .servers
            .values()
            .filter(|server| matches!(server.state, State::Ready | State::Disabled));
        heard.any(|server| {
            tool.starts_with(&format!(
                "mcp__{}__",
                crate::util::text::identifier(&server.name)
            ))
        })
    }

    /// The other names by which a rule may know a tool.
    pub(crate) fn aliases(&self, tool: &str) -> Option<Vec<String>> {
        self.servers
            .values()
            .find_map(|server| Some(server.tool(tool)?.aliases(&server.name)))
    }

    pub(crate) fn call(
        &mut self,
        scheduler: &mut Scheduler,
        internal_op: Id,
        tool: &str,
        input: Value,
    ) {
        match self
            .servers
            .values_mut()
            .find(|server| server.tool(tool).is_some())
        {
            Some(server) => server.call(scheduler, internal_op, tool, input),
            None => scheduler.finish(
                internal_op,
                Err(Failure::new(
                    FailureKind::Other,
                    "its server is not connected",
                )),
            ),
        }
    }

    pub(crate) fn withdraw(&mut self, scheduler: &mut Scheduler, internal_op: Id) {
        self.servers
            .values_mut()
            .for_each(|server| server.withdraw(scheduler, internal_op, Failure::cancelled()));
    }

    pub(crate) fn wake(&mut self, scheduler: &mut Scheduler, id: Id, wake: Wake) {
        if let Some(server) = self
            .servers
            .values_mut()
            .find(|server| server.waits_for(id))
        {
            server.wake(scheduler, id, wake);
            self.warnings.append(&mut server.warnings);
        }
    }
}

impl Server {
    fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.spec.name == name)
    }
}
