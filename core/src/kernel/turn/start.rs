//! What comes before a turn's first request: the MCP servers, the project's instructions, and the
//! hooks that judge the prompt.

use super::compaction::{Cause, Plan};
use super::request::{self, Attempt};
use super::{Next, Progress, instructions, prefix};
use crate::frame::{Body, Code, KernelConfig, Part, Status};
use crate::hook::{self, Decision, HookEvent, HookOutcome};
use crate::kernel::context::Cx;
use crate::kernel::index::open_items;
use crate::lookup::Lookup;
use crate::prelude::*;

/// A turn that was asked only to compact goes straight to its one request.
pub(super) fn compaction(cx: &mut Cx, progress: &Progress) -> Next {
    cx.log.round = 0;
    match Plan::new(cx, &request::model(cx, progress), Cause::Asked) {
        Some(plan) => Next::Send(Attempt::summary(plan)),
        None => Next::fail(Code::InvalidInput, "there is nothing to compact yet"),
    }
}

/// A server that is down costs its own tools, and the turn only if it is `required`.
pub(super) fn after_connecting(cx: &mut Cx) -> Next {
    let Some(why) = cx.tree.servers.failure(None) else {
        return Next::LoadInstructions;
    };
    cx.log.configure(KernelConfig {
        mcp_servers: Some(cx.tree.servers.statuses()),
        ..KernelConfig::default()
    });
    Next::fail(Code::ToolFailed, format!("{why}, and it is required"))
}

/// Gives `None` while a file is being read. The files are read at each turn, since they may change.
pub(super) fn load_instructions(
    cx: &mut Cx,
    progress: &Progress,
    lookup: &mut Lookup,
) -> Option<Next> {
    let tree = &*cx.tree;
    let loaded = lookup.run(cx.scheduler, |results| {
        instructions::load(results, &tree.profile, tree.permissions.policy())
    })?;
    Some(match loaded {
        Ok(instructions) => {
            prefix::update(cx, &request::model(cx, progress), instructions);
            Next::CheckPrompt
        }
        Err(error) => error.into(),
    })
}

/// The session leaves a prompt open when it has hooks to pass, so that the model never sees one
/// that they refuse.
pub(super) fn prompt_hooks(cx: &mut Cx) -> Option<Box<hook::Run>> {
    let text = match open_items(&cx.log.state).pop()?.body {
        Body::User { parts, .. } => Part::join(&parts),
        _ => String::new(),
    };
    let fields = |_: &_| json!({"prompt": text});
    cx.start_hooks(HookEvent::UserPromptSubmit, None, fields)
}

pub(super) fn after_prompt_hooks(cx: &mut Cx, outcome: HookOutcome) -> Next {
    if let Decision::Block(reason) | Decision::EndTurn(reason) = outcome.decision {
        let message = format!("a hook refused the prompt: {reason}");
        return Next::fail(Code::PermissionDenied, message);
    }
    for prompt in open_items(&cx.log.state) {
        cx.log.complete(prompt, Status::Completed);
    }
    for context in outcome.context {
        cx.log.tell_model("HOOK", context);
    }
    Next::NewRound
}
