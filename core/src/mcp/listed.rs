//! What the servers offer, as the kernel and the tools read it.

use super::Servers;
use super::catalog::{Prompt, Tool};
use super::offer::List;
use super::server::{Server, State};
use crate::frame::ToolSpec;
use crate::prelude::*;
use crate::util::text::identifier;

#[derive(Clone, Copy)]
pub(crate) struct ListedServer<'a>(&'a Server);

#[derive(Clone, Copy)]
pub(crate) struct ListedTool<'a> {
    pub server: ListedServer<'a>,
    tool: &'a Tool,
}

impl Servers {
    /// By name.
    pub(crate) fn listed(&self) -> impl Iterator<Item = ListedServer<'_>> {
        self.servers.values().map(ListedServer)
    }

    /// By the name that the model knows.
    pub(crate) fn tool(&self, name: &str) -> Option<ListedTool<'_>> {
        self.listed().find_map(|server| {
            Some(ListedTool {
                server,
                tool: server.0.offer.tools.get(name)?,
            })
        })
    }

    /// Whether the servers' lists have the last word on a tool that the session was offered before:
    /// its server is ready, was turned off or is gone. The tools of one that is merely down stay on
    /// offer, which keeps the prompt cache.
    pub(crate) fn has_listed_for(&self, tool: &str) -> bool {
        let is_final = |it: &&Server| matches!(it.state, State::Ready | State::Disabled);
        let names = self.servers.values().filter(is_final).map(|it| &it.name);
        names
            .chain(&self.removed)
            .any(|name| tool.starts_with(&prefix(name)))
    }
}

/// The names by which a rule may know all of a server: `mcp__wiki`, and what `mcp__wiki__*`
/// matches.
pub(crate) fn rule_names(server: &str) -> Vec<String> {
    let names = [server.into(), identifier(server)];
    names
        .iter()
        .flat_map(|it| [format!("mcp__{it}"), format!("mcp__{it}__")])
        .collect()
}

fn prefix(server: &str) -> String {
    format!("mcp__{}__", identifier(server))
}

impl<'a> ListedServer<'a> {
    pub(crate) fn name(self) -> &'a str {
        &self.0.name
    }

    /// What the names of its tools and prompts start with.
    pub(crate) fn prefix(self) -> String {
        prefix(self.name())
    }

    pub(crate) fn rule_names(self) -> Vec<String> {
        rule_names(self.name())
    }

    pub(crate) fn is_ready(self) -> bool {
        matches!(self.0.state, State::Ready)
    }

    pub(crate) fn is_disabled(self) -> bool {
        matches!(self.0.state, State::Disabled)
    }

    /// Why it is down, as a message that names it.
    pub(crate) fn failure(self) -> Option<String> {
        self.0.failure()
    }

    pub(crate) fn instructions(self) -> &'a str {
        &self.0.offer.instructions
    }

    pub(crate) fn has_resources(self) -> bool {
        self.0.offer.has_resources()
    }

    pub(crate) fn may_change_tools(self) -> bool {
        self.0.offer.may_change(List::Tools)
    }

    pub(crate) fn always_loads(self) -> bool {
        self.0.config.always_load
    }

    pub(crate) fn tools(self) -> impl Iterator<Item = ListedTool<'a>> {
        self.0
            .offer
            .tools
            .iter()
            .map(move |tool| ListedTool { server: self, tool })
    }

    pub(crate) fn prompts(self) -> &'a [Prompt] {
        &self.0.offer.prompts
    }
}

impl<'a> ListedTool<'a> {
    /// As a model is offered it.
    pub(crate) fn spec(self) -> &'a ToolSpec {
        self.tool.spec()
    }

    pub(crate) fn name(self) -> &'a str {
        &self.tool.name
    }

    pub(crate) fn description(self) -> &'a str {
        &self.tool.description
    }

    /// The other names by which a rule may know it.
    pub(crate) fn aliases(self) -> Vec<String> {
        self.tool.aliases(self.server.name())
    }
}
