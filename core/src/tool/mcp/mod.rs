//! What the model and the user can do with MCP servers. The connection is [`crate::mcp`]'s.
//!
//! This file has the call of a server's tool. [`search`] finds those that the model is not offered,
//! [`resources`] reads, and [`prompt`] fetches a command. All keep within a session's [`Reach`],
//! and give the model [`content`] of a bounded size.

mod content;
mod prompt;
mod reach;
mod resources;
mod search;

pub(crate) use prompt::Fetch;
pub(crate) use reach::Reach;
pub(crate) use resources::{LIST_RESOURCES, READ_RESOURCE};
pub(crate) use search::{CALL, SEARCH, unwrap_call};

use super::{Cx, Job, Plan, Step, Tool};
use crate::io::Returned;
use crate::mcp::Servers;
use crate::permission::Access;
use crate::prelude::*;
use crate::scheduler::{InternalOp, McpRequest, Wake};

/// The built-in tools that are offered only when a server gives them something to do.
pub(crate) static TOOLS: [&Tool; 4] = [&SEARCH, &CALL, &LIST_RESOURCES, &READ_RESOURCE];

/// Whether a name has the form that servers' tools are given: `mcp__server__tool`.
pub(crate) fn is_tool_name(name: &str) -> bool {
    name.starts_with("mcp__")
}

/// A hook gets a list of content blocks, as a server would send.
pub(super) fn hook_response(text: &str) -> Value {
    json!([{"type": "text", "text": text}])
}

/// `aliases` are the other names that a rule may know the tool by. Checking the input is left to
/// the server.
pub(crate) fn plan(tool: &str, aliases: Vec<String>, input: &Value) -> Result<Plan, String> {
    let job = Call {
        tool: tool.into(),
        input: input.clone(),
    };
    Plan::new(Access::External(aliases), job)
}

struct Call {
    tool: String,
    input: Value,
}

impl Job for Call {
    fn start(&mut self, cx: &mut Cx) -> Step {
        Step::Wait(cx.scheduler.send(InternalOp::Mcp(McpRequest::Tool {
            name: self.tool.clone(),
            input: self.input.take(),
        })))
    }

    fn wake(&mut self, _cx: &mut Cx, wake: Wake) -> Step {
        match wake {
            Wake::Done(Ok(Returned::Document { value, .. })) => {
                Step::Done(content::of_call(&value).into())
            }
            wake => Step::failed(&format!("call {}", self.tool), wake),
        }
    }
}

/// Sends any other request than a tool's call.
fn ask(cx: &mut Cx, server: &str, method: &'static str, params: Value) -> Step {
    let server = server.into();
    Step::Wait(cx.scheduler.send(InternalOp::Mcp(McpRequest::Other {
        server,
        method,
        params,
    })))
}

/// Why a tool that the model was offered cannot be called.
pub(crate) fn why_missing(servers: &Servers, name: &str) -> String {
    match servers.listed().find(|it| name.starts_with(&it.prefix())) {
        Some(server) if server.is_ready() => format!("Its MCP server no longer has {name}."),
        server => {
            let why = server
                .and_then(|it| it.failure())
                .map_or(String::new(), |it| format!(": {it}"));
            format!("The MCP server of {name} is not connected in this run{why}.")
        }
    }
}
