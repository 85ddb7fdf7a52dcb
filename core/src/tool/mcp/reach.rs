//! How much of the servers a session may use. It holds whether or not a tool is in the model's
//! list.

use crate::mcp::{ListedServer, ListedTool, Servers};
use crate::permission::Policy;
use crate::permission::rule::{Base, Rule};
use crate::prelude::*;
use crate::project::AgentDefinition;
use crate::tool;

#[derive(Clone, Copy)]
pub(crate) struct Reach<'a> {
    pub servers: &'a Servers,
    pub policy: &'a Policy,
    /// The named agents that the session, and those above it, run as. Each may narrow its tools.
    pub agents: &'a [AgentDefinition],
}

impl<'a> Reach<'a> {
    /// Every name by which a rule may know a tool.
    pub(crate) fn rule_names(self, tool: &str) -> Vec<String> {
        let mut names = self
            .servers
            .tool(tool)
            .map(ListedTool::aliases)
            .unwrap_or_default();
        names.push(tool.into());
        names
    }

    /// Whether every agent's lists leave it a tool with these names.
    pub(crate) fn is_for_agents(self, names: &[String]) -> bool {
        let lists_it =
            |agent: &AgentDefinition| agent.tools.as_ref().is_none_or(|list| is_in(list, names));
        self.agents.iter().all(lists_it) && !self.is_disallowed(names)
    }

    pub(crate) fn is_disallowed(self, names: &[String]) -> bool {
        let mut lists = self
            .agents
            .iter()
            .filter_map(|it| it.disallowed_tools.as_ref());
        lists.any(|list| is_in(list, names))
    }

    /// The tools of a server that no rule denies, and no agent lacks.
    pub(crate) fn tools_of(self, server: ListedServer<'a>) -> impl Iterator<Item = ListedTool<'a>> {
        let is_unlimited = self.agents.is_empty() && !self.policy.denies_any();
        server.tools().filter(move |tool| {
            is_unlimited || {
                let mut names = tool.aliases();
                names.push(tool.name().into());
                !self.policy.hides(&as_strs(&names)) && self.is_for_agents(&names)
            }
        })
    }

    pub(crate) fn tools(self) -> impl Iterator<Item = ListedTool<'a>> {
        self.servers.listed().flat_map(move |it| self.tools_of(it))
    }

    /// Those that are on, and not denied as a whole.
    pub(crate) fn servers(self) -> impl Iterator<Item = ListedServer<'a>> {
        self.servers.listed().filter(move |server| {
            let names = server.rule_names();
            !server.is_disabled()
                && !self.policy.hides(&as_strs(&names))
                && !self.is_disallowed(&names)
        })
    }
}

pub(super) fn as_strs(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect()
}

/// Whether an entry of an agent's list, which is written as a rule, names a tool.
fn is_in(list: &[String], names: &[String]) -> bool {
    let base = Base {
        directory: "/",
        home: None,
        tools: &tool::names(),
    };
    let names = as_strs(names);
    list.iter()
        .any(|rule| Rule::parse(rule, base).is_ok_and(|rule| rule.names(&names)))
}
