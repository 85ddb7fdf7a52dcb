//! Which tools a session offers to the model.

use crate::frame::ToolSpec;
use crate::kernel::context::Cx;
use crate::permission::rule::{Base, Rule};
use crate::prelude::*;
use crate::tool::{self, AGENT, structured};

/// A subagent at this depth cannot start another.
const DEPTH_LIMIT: u32 = 2;

pub(super) fn own_tools(cx: &Cx) -> Vec<ToolSpec> {
    let (profile, servers) = (&cx.tree.profile, &cx.tree.servers);
    let earlier = cx.log.state.config.kernel.tools.as_deref();
    let as_before = |name: &str| earlier?.iter().find(|tool| tool.name == name).cloned();
    // An allow rule brings back a tool that was denied, but not one that was never chosen.
    let has_all = cx.log.state.config.kernel.chosen_tools.is_none();
    let is_allowed_by_flag =
        |name: &str| has_all && profile.tool_flags.allowed.iter().any(|tool| tool == name);
    let is_wanted = |name: &str| match (&profile.tool_flags.chosen, earlier) {
        (Some(chosen), _) => chosen.iter().any(|chosen| chosen == name),
        (None, Some(_)) => as_before(name).is_some() || is_allowed_by_flag(name),
        (None, None) => true,
    };
    let builtins = tool::BUILTINS
        .iter()
        .filter(|tool| is_wanted(tool.name))
        .map(|tool| {
            if tool.name != AGENT.name || profile.agents.is_empty() {
                return as_before(tool.name).unwrap_or_else(|| tool.spec());
            }
            let mut spec = tool.spec();
            spec.description.extend(
                profile.agents.iter().map(|(name, agent)| {
                    format!("\n- subagent_type {name}: {}", agent.description)
                }),
            );
            spec
        });
    // A server that is down for this run keeps its tools in the list, so that the prefix holds.
    let absent = earlier
        .into_iter()
        .flatten()
        .filter(|tool| tool.name.starts_with("mcp__") && !servers.speaks_for(&tool.name));
    let mut external: Vec<ToolSpec> = servers.specs().chain(absent).cloned().collect();
    external.sort_by(|one, other| one.name.cmp(&other.name));
    external.dedup_by(|one, other| one.name == other.name);
    let mut tools: Vec<ToolSpec> = builtins.chain(external).collect();
    // Only a flag takes a tool out of a session's list. The gate refuses one that the settings have
    // denied since.
    let stays = |name: &str| !profile.tool_flags.has_denials && as_before(name).is_some();
    let is_hidden = |name: &str| {
        cx.tree.permissions.policy().hides(
            &names_of(cx, name)
                .iter()
                .map(String::as_str)
                .collect::<Vec<_>>(),
        )
    };
    tools.retain(|tool| !is_hidden(&tool.name) || stays(&tool.name));
    tools.extend(cx.schema().map(structured::spec));
    tools
}

fn names_of(cx: &Cx, tool: &str) -> Vec<String> {
    cx.tree
        .servers
        .aliases(tool)
        .into_iter()
        .flatten()
        .chain([tool.into()])
        .collect()
}

pub(super) fn subagent_tools(cx: &Cx) -> Vec<ToolSpec> {
    let agent = cx.role.agent.as_ref();
    let is_listed = |list: &Vec<String>, tool: &str| {
        let mut rules = list.iter().filter_map(|rule| {
            Rule::parse(
                rule,
                Base {
                    directory: "/",
                    home: None,
                    tools: &crate::tool::names(),
                },
            )
            .ok()
        });
        rules.any(|rule| names_of(cx, tool).iter().any(|name| rule.names(&[name])))
    };
    let is_offered = |tool: &&ToolSpec| {
        tool.name != structured::NAME
            && (tool.name != AGENT.name || cx.role.depth < DEPTH_LIMIT)
            && agent
                .and_then(|agent| agent.tools.as_ref())
                .is_none_or(|list| is_listed(list, &tool.name))
            && !agent
                .and_then(|agent| agent.disallowed_tools.as_ref())
                .is_some_and(|list| is_listed(list, &tool.name))
    };
    cx.role
        .parents_tools
        .iter()
        .filter(is_offered)
        .cloned()
        .collect()
}
