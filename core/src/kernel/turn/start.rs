//! How a turn begins: with its MCP servers, or for one that only compacts, with that.

use super::compaction::{Cause, Plan};
use super::hooks::Moment;
use super::{Next, Progress, request};
use crate::frame::{Code, KernelConfig};
use crate::kernel::context::Cx;
use crate::prelude::*;

/// A turn that was asked only to compact goes straight to its one request.
pub(super) fn compaction(cx: &mut Cx, progress: &Progress, instructions: String) -> Next {
    match Plan::new(cx, &request::model(cx, progress), Cause::Asked) {
        Some(mut plan) => {
            plan.instructions = instructions;
            Next::Hooks(Moment::BeforeSummary(plan))
        }
        None => Next::fail(Code::InvalidInput, "there is nothing to compact yet"),
    }
}

/// A server that is down costs its own tools, and the turn only if it is `required`.
pub(super) fn after_connecting(cx: &mut Cx) -> Next {
    if let Err(unknown) = &cx.tree.profile.agent {
        return unknown.clone().into();
    }
    let Some(why) = cx.tree.servers.failure(None) else {
        return Next::Hooks(Moment::Start);
    };
    cx.log.configure(KernelConfig {
        mcp_servers: Some(cx.tree.servers.statuses()),
        ..KernelConfig::default()
    });
    Next::fail(Code::ToolFailed, format!("{why}, and it is required"))
}
