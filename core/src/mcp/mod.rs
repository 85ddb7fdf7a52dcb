//! The MCP client: a session's servers, and what they offer.
//!
//! The kernel sees only [`Servers`], and what they offer through [`listed`] and [`status`]. Below
//! it, each [`server`] is a JSON-RPC connection.
//!
//! | module | has |
//! |---|---|
//! | [`handshake`], [`call`], [`refresh`] | what bingo asks: the start-up, the kernel's requests, a list that has changed |
//! | [`outbox`], [`oauth`] | those requests until they are answered, and the token that they go with |
//! | [`config`], [`variables`] | its entry in the settings, and what that lacks |
//! | [`requests`], [`forms`] | what the server asks |
//! | [`offer`], [`catalog`], [`schema`] | its tools and prompts, as a model can be offered them |
//! | [`transport`], [`reading`] | how messages travel, and how they are told from its logs |

mod call;
mod catalog;
mod config;
mod forms;
mod handshake;
mod http;
mod listed;
mod oauth;
mod offer;
mod outbox;
mod reading;
mod refresh;
mod remote;
mod requests;
pub(crate) mod schema;
mod server;
mod sse;
mod status;
mod transport;
mod variables;

pub(crate) use catalog::Prompt;
pub(crate) use config::{Places, ServerConfig};
pub(crate) use listed::{ListedServer, ListedTool, rule_names};
pub(crate) use oauth::{Login, Logout, Progress};
pub(crate) use status::ServerStatus;

use crate::frame::{Answer, Form};
use crate::io::{Failure, FailureKind, Id};
use crate::prelude::*;
use crate::process::ChildEnv;
use crate::scheduler::{McpRequest, Owner, Scheduler, Wake};
use crate::util::text::identifier;
use server::{Server, State};
use transport::Incoming;

/// Names a form that waits: its server, and its number there.
pub(crate) type FormId = (String, u64);

/// The servers that a session shares with its subagents.
#[derive(Default)]
pub(crate) struct Servers {
    /// By their names in the settings.
    servers: BTreeMap<String, Server>,
    /// Those that a client has turned off.
    pub off: BTreeSet<String>,
    /// The names of those that have been taken out of the settings.
    removed: BTreeSet<String>,
    /// Those that a client has replaced or reconnected since the model's tools were last settled.
    pub renewed: BTreeSet<String>,
    /// Those that have gone from the settings, and are still saving a token.
    leaving: Vec<Server>,
    /// How often the set has changed, with the revisions of those that have gone.
    changes: u64,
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
            self.changes += stale.offer.revision;
            self.leaving
                .extend(stale.credentials.is_busy().then_some(stale));
            self.renewed.insert(name.clone());
            self.removed.insert(name);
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
            self.changes += 1;
        }
    }

    /// Rises whenever what they offer may have changed, so that a running turn can follow.
    pub(crate) fn revision(&self) -> u64 {
        self.changes
            + self
                .servers
                .values()
                .map(|it| it.offer.revision)
                .sum::<u64>()
    }

    /// Connects again, for a new turn, to those that have gone.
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

    /// After [`Servers::stop`]: whether a token that has been refreshed is still to be saved.
    pub(crate) fn is_saving(&self) -> bool {
        self.servers
            .values()
            .chain(&self.leaving)
            .any(|it| it.credentials.is_busy())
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
        self.renewed.insert(name.into());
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

    /// Whether a list that has changed is about to be known.
    pub(crate) fn are_relisting(&self) -> bool {
        self.servers.values().any(|it| it.refresh.is_awaited())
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

    /// How each stands, for a client that asks.
    pub(crate) fn report(&self) -> Vec<ServerStatus> {
        self.servers.values().map(ServerStatus::of).collect()
    }

    /// Starts a call for the session `from`. The result closes `internal_op`.
    pub(crate) fn call(
        &mut self,
        scheduler: &mut Scheduler,
        env: &ChildEnv,
        (internal_op, from): (Id, Owner),
        request: McpRequest,
    ) {
        let found = match request {
            McpRequest::Tool { name, input } => self.servers.values_mut().find_map(|server| {
                let tool = server.offer.tools.get(&name)?;
                let (headers, params) = (
                    tool.headers(&input),
                    json!({"name": tool.own_name, "arguments": input}),
                );
                Some((server, "tools/call", params, headers))
            }),
            McpRequest::Other {
                server,
                method,
                params,
            } => self
                .servers
                .get_mut(&server)
                .map(|server| (server, method, params, Vec::new())),
        };
        let Some((server, method, params, headers)) = found else {
            let failure = Failure::new(FailureKind::Other, "its server is not connected");
            return scheduler.finish(internal_op, Err(failure));
        };
        server.restart(scheduler, env);
        server.call(scheduler, (internal_op, from), method, params, headers);
    }

    /// The forms that wait, each with the session whose call it belongs to, if it came during one.
    pub(crate) fn forms(&self) -> impl Iterator<Item = (FormId, Option<Owner>, &Form)> {
        self.servers.values().flat_map(|server| {
            let open = server.forms.open.iter();
            open.map(|it| {
                (
                    (server.name.clone(), it.number),
                    server.session_of(it),
                    &it.form,
                )
            })
        })
    }

    /// A form that no longer waits is ignored.
    pub(crate) fn answer_form(
        &mut self,
        scheduler: &mut Scheduler,
        (name, number): &FormId,
        answer: Answer,
    ) {
        if let Some(server) = self.servers.get_mut(name) {
            server.answer_form(scheduler, *number, answer);
        }
    }

    /// Cancels the forms that belong to no call, for when no turn could ask them.
    pub(crate) fn cancel_loose_forms(&mut self, scheduler: &mut Scheduler) {
        let loose = self.forms().filter(|(_, session, _)| session.is_none());
        for id in Vec::from_iter(loose.map(|it| it.0)) {
            self.answer_form(scheduler, &id, Answer::Cancel);
        }
    }

    /// Takes what a server inside the host sends of its own accord.
    pub(crate) fn deliver<'a>(
        &mut self,
        scheduler: &mut Scheduler,
        name: &str,
        message: Value,
        roots: impl Iterator<Item = &'a String>,
    ) -> Result<(), String> {
        let server = self
            .servers
            .get_mut(name)
            .filter(|it| it.config.kind.as_deref() == Some("sdk"));
        let server = server.ok_or_else(|| format!("the host has no MCP server called {name}"))?;
        server.roots = roots.cloned().collect();
        server.handle_incoming(scheduler, Incoming::Message(message));
        Ok(())
    }

    /// Cancels a call. An id that belongs to no call is ignored.
    pub(crate) fn withdraw(&mut self, scheduler: &mut Scheduler, internal_op: Id) {
        for server in self.servers.values_mut() {
            server.cancel_call(scheduler, internal_op, Failure::cancelled().message);
        }
    }

    /// Hands a wake to the server that waits for it, if one does. `roots` are the session's
    /// directories.
    pub(crate) fn wake<'a>(
        &mut self,
        scheduler: &mut Scheduler,
        id: Id,
        wake: Wake,
        roots: impl Iterator<Item = &'a String>,
    ) {
        let mut servers = self.servers.values_mut().chain(&mut self.leaving);
        if let Some(server) = servers.find(|server| server.waits_for(id)) {
            server.roots = roots.cloned().collect();
            server.wake(scheduler, id, wake);
        }
        self.leaving.retain(|it| it.credentials.is_busy());
    }
}
