//! Which tools a session offers to the model.
//!
//! The list is part of every request's prefix, so a reopened session keeps the one that it had,
//! word for word, unless a flag or a server says otherwise.

use super::servers;
use crate::frame::ToolSpec;
use crate::kernel::context::Cx;
use crate::kernel::message::Plans;
use crate::permission::Mode;
use crate::prelude::*;
use crate::tool::{self, AGENT, EXIT_PLAN_MODE, SKILL, Tool, mcp, structured};

/// A subagent at this depth cannot start another.
const DEPTH_LIMIT: u32 = 2;

/// The list for this turn.
pub(super) fn offered(cx: &Cx) -> Vec<ToolSpec> {
    if !cx.role.is_root() {
        let inherited = cx.role.parents_tools.iter();
        return inherited
            .filter(|tool| is_for_subagent(cx, &tool.name))
            .cloned()
            .collect();
    }
    let wanted = tool::BUILTINS.iter().filter(|tool| is_offered(cx, tool));
    let mut tools: Vec<ToolSpec> = wanted.map(|tool| builtin_spec(cx, tool)).collect();
    tools.extend(servers::tools(cx));
    tools.retain(|tool| !is_withheld(cx, &tool.name) && is_for_agent(cx, &tool.name));
    tools.extend(cx.schema().map(structured::spec));
    tools
}

/// The list of the session's last turn, if it has had one.
pub(super) fn earlier<'a>(cx: &'a Cx) -> Option<&'a [ToolSpec]> {
    cx.log.state.config.kernel.tools.as_deref()
}

pub(super) fn earlier_spec<'a>(cx: &'a Cx, name: &str) -> Option<&'a ToolSpec> {
    earlier(cx)?.iter().find(|tool| tool.name == name)
}

fn is_wanted(cx: &Cx, builtin: &str) -> bool {
    let flags = &cx.tree.profile.tool_flags;
    let has_skills = || cx.tree.profile.library.offers_skills(cx.policy());
    if builtin == SKILL.name && earlier_spec(cx, builtin).is_none() && !has_skills() {
        return false;
    }
    if builtin == EXIT_PLAN_MODE.name && earlier_spec(cx, builtin).is_none() {
        let is_chosen = |chosen: &Vec<String>| chosen.iter().any(|name| name == builtin);
        return takes_plans(cx) && flags.chosen.as_ref().is_none_or(is_chosen);
    }
    if let Some(chosen) = &flags.chosen {
        return chosen.iter().any(|name| name == builtin);
    }
    if earlier(cx).is_none() || earlier_spec(cx, builtin).is_some() {
        return true;
    }
    // An allow rule brings back a tool that was denied, but not one that was never chosen.
    let had_all = cx.log.state.config.kernel.chosen_tools.is_none();
    let is_allowed = flags.allowed.iter().any(|name| name == builtin);
    had_all && (is_allowed || cx.cache.withheld_tools.contains(&builtin))
}

/// The built-in tools that only a rule keeps out. A host may take that rule back.
pub(super) fn withheld(cx: &Cx) -> Vec<&'static str> {
    let wanted = tool::BUILTINS.iter().filter(|tool| is_offered(cx, tool));
    let names = wanted.map(|tool| tool.name);
    names.filter(|name| is_withheld(cx, name)).collect()
}

fn takes_plans(cx: &Cx) -> bool {
    match cx.tree.client.approves_plans {
        Plans::Never => false,
        Plans::FromTheStart if earlier(cx).is_none() => true,
        _ => cx.policy().mode == Mode::Plan,
    }
}

/// Another model has none of the prefix in its cache, so the list may follow it.
fn is_offered(cx: &Cx, tool: &Tool) -> bool {
    let (choice, config) = (&cx.tree.profile.choice, &cx.log.state.config.kernel);
    let api = choice.api();
    let earlier_model = config.usual_model.as_deref().or(config.model.as_deref());
    let is_same =
        earlier_model == Some(cx.usual_model()) && config.provider.as_ref() == Some(&choice.name);
    if is_same && earlier(cx).is_some() {
        return is_wanted(cx, tool.name)
            && (earlier_spec(cx, tool.name).is_some() || (tool.suits)(api, cx.usual_model()));
    }
    let was_unsuited = earlier_model.is_some_and(|model| !(tool.suits)(api, model));
    let had_all = config.chosen_tools.is_none() && cx.tree.profile.tool_flags.chosen.is_none();
    (tool.suits)(api, cx.usual_model())
        && (is_wanted(cx, tool.name) || (was_unsuited && had_all && cx.offers("Edit")))
}

fn builtin_spec(cx: &Cx, tool: &Tool) -> ToolSpec {
    // Those of files may change between two runs, so they are listed where news can follow.
    let agents = cx.tree.profile.library.agents.iter();
    let agents: Vec<_> = agents.filter(|(_, agent)| agent.file.is_none()).collect();
    let is_agent = tool.name == AGENT.name;
    if let Some(earlier) = earlier_spec(cx, tool.name).filter(|_| !is_agent || agents.is_empty()) {
        return earlier.clone();
    }
    let mut spec = tool.spec();
    if !is_agent {
        return spec;
    }
    for (name, agent) in agents {
        spec.description += &format!("\n- subagent_type {name}: {}", agent.description);
    }
    if let Some(earlier) = earlier_spec(cx, tool.name) {
        spec.input_schema = earlier.input_schema.clone();
    } else if cx.tree.client.takes_task_turns {
        let about = "Return at once; you are told its answer when it ends";
        spec.input_schema["properties"]["run_in_background"] =
            json!({"type": "boolean", "description": about});
    }
    spec
}

/// A tool that a rule denies outright is not offered. But only a flag takes one out of a session's
/// list: the gate refuses one that the settings have denied since.
fn is_withheld(cx: &Cx, tool: &str) -> bool {
    if !cx.tree.profile.tool_flags.has_denials && earlier_spec(cx, tool).is_some() {
        return false;
    }
    let names = cx.reach().rule_names(tool);
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    cx.policy().hides(&names)
}

fn is_for_subagent(cx: &Cx, tool: &str) -> bool {
    let is_too_deep = tool == AGENT.name && cx.role.depth >= DEPTH_LIMIT;
    ![structured::NAME, EXIT_PLAN_MODE.name].contains(&tool)
        && !is_too_deep
        && is_for_agent(cx, tool)
}

/// Whether the named agents that the session runs as, if any, leave it a tool.
fn is_for_agent(cx: &Cx, tool: &str) -> bool {
    let reach = cx.reach();
    if reach.agents.is_empty() {
        true
    } else if [mcp::SEARCH.name, mcp::CALL.name].contains(&tool) {
        // They are only the way to tools that it has.
        !reach.is_disallowed(&[tool.into()]) && reach.tools().next().is_some()
    } else {
        reach.is_for_agents(&reach.rule_names(tool))
    }
}
