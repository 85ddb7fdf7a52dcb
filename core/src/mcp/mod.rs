//! The MCP client: a session's servers, and the tools that they offer.
//!
//! The kernel sees only [`Servers`]. Below it, each [`server`] is a JSON-RPC connection that goes
//! through a [`handshake`] and then takes each [`call`]. Its messages travel over a [`transport`],
//! [`reading`] tells them from its logs, and [`catalog`] turns the tools that it lists into ones
//! that a model can be offered. What it asks of bingo is answered in [`requests`].

mod call;
mod catalog;
mod handshake;
mod http;
mod reading;
mod requests;
pub(crate) mod schema;
mod server;
mod transport;

use crate::frame::ToolSpec;
use crate::io::{Failure, FailureKind, Id};
use crate::prelude::*;
use crate::process::ChildEnv;
use crate::scheduler::{Scheduler, Wake};
use crate::util::text::identifier;
use server::{Server, State};

/// An entry of `mcpServers`.
///
/// The runtime expands `${VAR}` in `command`, `args`, `env`, `url` and `headers`. The values of
/// `env` and `headers` are stand-ins for secrets that it keeps.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct ServerConfig {
    /// The transport. Without it, a `command` means stdio and a `url` means HTTP.
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    args: Vec<String>,
    /// Added to what every child of the session gets.
    env: BTreeMap<String, String>,
    /// Relative to the session's working directory.
    cwd: Option<String>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    /// Milliseconds for start-up, and for each call.
    timeout: Option<u64>,
    /// Whether a turn fails while the server is down. Otherwise it goes on without it.
    required: bool,
    /// It is listed, and is not started unless a host turns it on.
    disabled: bool,
    /// An SDK lists here the tools that it has a `permission_policy` for.
    tools: Value,
    /// For a plugin's server: the folders that it may name, by their variables.
    #[serde(skip)]
    pub variables: Vec<(&'static str, String)>,
}

impl ServerConfig {
    /// The names of the tools whose `permission_policy` is this one.
    pub(crate) fn tools_with(&self, policy: &str) -> impl Iterator<Item = &str> {
        let tools = self.tools.as_array().into_iter().flatten();
        tools
            .filter(move |tool| tool["permission_policy"] == policy)
            .filter_map(|tool| tool["name"].as_str())
    }
}

/// The servers that a session shares with its subagents.
#[derive(Default)]
pub(crate) struct Servers {
    /// By their names in the settings.
    servers: BTreeMap<String, Server>,
    /// Those that a client has turned off.
    pub off: BTreeSet<String>,
    /// The names of those that have been taken out of the settings.
    removed: BTreeSet<String>,
    /// Rises when a client changes the set, so that a running turn can follow.
    pub revision: u64,
}

impl Servers {
    /// Brings the servers in line with `configs`: stops those that are gone or changed, and starts,
    /// side by side, those that are new or changed.
    pub(crate) fn follow(
        &mut self,
        scheduler: &mut Scheduler,
        configs: &BTreeMap<String, ServerConfig>,
        env: &ChildEnv,
    ) {
        let is_stale =
            |name: &String, server: &mut Server| configs.get(name) != Some(&server.config);
        for (name, mut stale) in self.servers.extract_if(.., is_stale) {
            stale.disable(scheduler);
            self.removed.insert(name);
            self.revision += 1;
        }
        for (name, config) in configs {
            if self.servers.contains_key(name) {
                continue;
            }
            let is_distinct = configs
                .keys()
                .all(|other| other == name || identifier(other) != identifier(name));
            let mut server = Server::new(name, config, is_distinct);
            if !config.disabled && !self.off.contains(name) {
                server.connect(scheduler, env);
            }
            self.servers.insert(name.clone(), server);
            self.revision += 1;
        }
    }

    /// Starts again, for a new turn, the children that have exited.
    pub(crate) fn restart(&mut self, scheduler: &mut Scheduler, env: &ChildEnv) {
        for server in self.servers.values_mut() {
            server.restart(scheduler, env);
        }
    }

    /// Disconnects them all, and fails the calls that are open.
    pub(crate) fn stop(&mut self, scheduler: &mut Scheduler) {
        for server in self.servers.values_mut() {
            server.disable(scheduler);
        }
    }

    /// Connects one server afresh, or with `enabled` false disconnects it.
    pub(crate) fn switch(
        &mut self,
        scheduler: &mut Scheduler,
        env: &ChildEnv,
        name: &str,
        enabled: bool,
    ) -> Result<(), String> {
        let Some(server) = self.servers.get_mut(name) else {
            return Err(format!("there is no MCP server called {name}"));
        };
        server.disable(scheduler);
        self.revision += 1;
        if enabled {
            server.connect(scheduler, env);
            self.off.remove(name);
        } else {
            self.off.insert(name.into());
        }
        Ok(())
    }

    /// What the servers have had to tell the user since this was last asked.
    pub(crate) fn take_warnings(&mut self) -> Vec<String> {
        let servers = self.servers.values_mut();
        servers
            .flat_map(|server| server.warnings.drain(..))
            .collect()
    }

    /// Whether none is still starting. A turn waits for that, so that its list of tools is whole.
    pub(crate) fn are_settled(&self) -> bool {
        !self
            .servers
            .values()
            .any(|server| matches!(server.state, State::Starting { .. }))
    }

    /// Why a server is down, if it is: the named one, or else any that is `required`.
    pub(crate) fn failure(&self, name: Option<&str>) -> Option<String> {
        match name {
            Some(name) => self.servers.get(name)?.failure(),
            None => self
                .servers
                .values()
                .filter(|server| server.config.required)
                .find_map(Server::failure),
        }
    }

    /// Each server's state in one word, by its name.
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

    /// Every server's tools, as a model is offered them.
    pub(crate) fn specs(&self) -> impl Iterator<Item = &ToolSpec> {
        self.servers
            .values()
            .flat_map(|server| &server.tools)
            .map(|tool| &tool.spec)
    }

    /// Whether [`Servers::specs`] has the last word on a tool that the session was offered before:
    /// its server is ready, was turned off or is gone. The tools of one that is merely down stay on offer,
    /// which keeps the prompt cache.
    pub(crate) fn has_listed_for(&self, tool: &str) -> bool {
        let is_final = |it: &&Server| matches!(it.state, State::Ready | State::Disabled);
        let names = self.servers.values().filter(is_final).map(|it| &it.name);
        let mut names = names.chain(&self.removed);
        names.any(|name| tool.starts_with(&format!("mcp__{}__", identifier(name))))
    }

    /// The other names by which a rule may know a tool, or `None` if no server lists it.
    pub(crate) fn aliases(&self, tool: &str) -> Option<Vec<String>> {
        self.servers
            .values()
            .find_map(|server| Some(server.tool(tool)?.aliases(&server.name)))
    }

    /// Calls a tool by the name that the model knows. The result closes `internal_op`.
    pub(crate) fn call(
        &mut self,
        scheduler: &mut Scheduler,
        env: &ChildEnv,
        internal_op: Id,
        tool: &str,
        input: Value,
    ) {
        let mut servers = self.servers.values_mut();
        match servers.find(|server| server.tool(tool).is_some()) {
            Some(server) => {
                server.restart(scheduler, env);
                server.call(scheduler, internal_op, tool, input);
            }
            None => {
                let failure = Failure::new(FailureKind::Other, "its server is not connected");
                scheduler.finish(internal_op, Err(failure));
            }
        }
    }

    /// Cancels a call. An id that belongs to no call is ignored.
    pub(crate) fn withdraw(&mut self, scheduler: &mut Scheduler, internal_op: Id) {
        for server in self.servers.values_mut() {
            server.cancel_call(scheduler, internal_op, Failure::cancelled().message);
        }
    }

    /// Hands a wake to the server that waits for it, if one does.
    pub(crate) fn wake(&mut self, scheduler: &mut Scheduler, id: Id, wake: Wake) {
        let mut servers = self.servers.values_mut();
        if let Some(server) = servers.find(|server| server.waits_for(id)) {
            server.wake(scheduler, id, wake);
        }
    }
}
