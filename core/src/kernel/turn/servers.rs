//! What the model gets of the MCP servers: their tools, and words about them.
//!
//! A changed list of tools empties the prompt cache and voids thinking signatures. So where a list
//! may change, or is long, the model is offered `ToolSearch` and `CallMcpTool`. The list then stays
//! as it is, and what it lacks is [named](super::unlisted) in the conversation.

use super::toolset::{earlier, earlier_spec};
use crate::frame::ToolSpec;
use crate::kernel::context::Cx;
use crate::mcp::{ListedServer, ListedTool};
use crate::prelude::*;
use crate::tool::mcp::{CALL, LIST_RESOURCES, READ_RESOURCE, SEARCH, TOOLS, is_tool_name};
use crate::util::json::to_json;

/// Past this many bytes of definitions in all, none is sent.
const DEFINITION_BYTES: usize = 32 << 10;

/// The servers' tools that are offered, and then the built-in ones that serve them.
pub(super) fn tools(cx: &Cx) -> Vec<ToolSpec> {
    let had = |name: &str| earlier_spec(cx, name).is_some();
    let may_search = !cx.policy().restricts_whole(&[SEARCH.name, CALL.name]);
    if earlier(cx).is_some() && !had(CALL.name) {
        // A session that has every tool in its list gains no other while that would stay the same.
        let mut all = own_tools(cx, false, false);
        let before = earlier(cx).unwrap_or_default().iter();
        let is_same = before.clone().filter(|it| is_tool_name(&it.name)).eq(&all);
        if is_same
            && cx
                .reach()
                .servers()
                .all(|it| !it.is_ready() || is_known(cx, it))
        {
            all.extend(
                before
                    .filter(|it| TOOLS.iter().any(|tool| tool.name == it.name))
                    .cloned(),
            );
            return all;
        }
    }
    let defers = may_search && is_long(cx);
    let chosen = &cx.tree.profile.tool_flags.chosen;
    let is_chosen = |name: &str| {
        chosen
            .as_ref()
            .is_none_or(|it| it.iter().any(|it| it == name))
    };
    let may_change =
        is_chosen(SEARCH.name) && cx.reach().servers().any(ListedServer::may_change_tools);
    let has_resources = cx.reach().servers().any(ListedServer::has_resources);
    let mut tools = own_tools(cx, defers, may_search && had(CALL.name));
    for tool in TOOLS {
        let is_wanted = match [LIST_RESOURCES.name, READ_RESOURCE.name].contains(&tool.name) {
            true => is_chosen(tool.name) && (has_resources || had(tool.name)),
            false => may_search && (defers || may_change || had(tool.name)),
        };
        if is_wanted {
            tools.push(
                earlier_spec(cx, tool.name)
                    .cloned()
                    .unwrap_or_else(|| tool.spec()),
            );
        }
    }
    tools
}

fn is_long(cx: &Cx) -> bool {
    let mut bytes = 0;
    let mut counted = cx.reach().tools().filter(|it| !it.server.always_loads());
    counted.any(|tool| {
        bytes += to_json(tool.spec()).len();
        bytes > DEFINITION_BYTES
    })
}

/// Whether the list was settled with this server in it, and no client has replaced it since.
fn is_known(cx: &Cx, server: ListedServer) -> bool {
    let statuses = cx.log.state.config.kernel.mcp_servers.as_ref();
    let was_connected = statuses
        .and_then(|it| it.get(server.name()))
        .is_some_and(|it| it == "connected");
    let prefix = server.prefix();
    let has_tools = || {
        earlier(cx)
            .unwrap_or_default()
            .iter()
            .any(|it| it.name.starts_with(&prefix))
    };
    !server.is_disabled()
        && !cx.tree.servers.renewed.contains(server.name())
        && (was_connected || has_tools())
}

/// By name, so that the order does not depend on which server answered first. With `keeps_known`,
/// the servers that the list has been settled with keep their part of it.
fn own_tools(cx: &Cx, defers: bool, keeps_known: bool) -> Vec<ToolSpec> {
    let servers = &cx.tree.servers;
    let (kept, fresh): (Vec<_>, Vec<_>) = servers
        .listed()
        .partition(|it| keeps_known && is_known(cx, *it));
    let kept = Vec::from_iter(kept.into_iter().map(ListedServer::prefix));
    let sent = fresh.into_iter().filter(|it| !defers || it.always_loads());
    let current = sent
        .flat_map(|it| cx.reach().tools_of(it))
        .map(ListedTool::spec);
    // So does a server that is down for this run. The gate refuses a tool that has been denied
    // since.
    let stays = |tool: &&ToolSpec| {
        let is_denied_since = || !defers && servers.tool(&tool.name).is_some();
        is_tool_name(&tool.name)
            && (!servers.has_listed_for(&tool.name)
                || kept.iter().any(|it| tool.name.starts_with(it))
                || is_denied_since())
    };
    let before = earlier(cx).unwrap_or_default().iter().filter(stays);
    let mut tools = Vec::from_iter(current.chain(before).cloned());
    tools.sort_by(|one, other| one.name.cmp(&other.name));
    tools.dedup_by(|one, other| one.name == other.name);
    tools
}

/// What the servers say of how to use them. An agent that has none of a server's tools is spared.
pub(super) fn instructions(cx: &Cx) -> String {
    let reach = cx.reach();
    let matters =
        |it: &ListedServer| reach.agents.is_empty() || reach.tools_of(*it).next().is_some();
    let servers = reach
        .servers()
        .filter(|it| !it.instructions().is_empty())
        .filter(matters);
    let each = servers.map(|it| {
        format!(
            "The MCP server {} says of itself:\n{}",
            it.name(),
            it.instructions()
        )
    });
    Vec::from_iter(each).join("\n\n")
}
