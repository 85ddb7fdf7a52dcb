//! The events that can have hooks, and the few ways in which running them differs.
//!
//! To add an event, give it a variant and a row in [`EVENTS`], and start its hooks in the kernel
//! where it happens. The kernel also decides what a hook's block means there.

use Exit2::{Blocks, Ignored, Warns};

use crate::prelude::*;

/// A moment at which the kernel runs hooks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum HookEvent {
    /// Before a run's first turn in a session, and after each compaction.
    SessionStart,
    /// Before the model sees a prompt. A block fails the turn.
    UserPromptSubmit,
    /// Before the permission rules judge a call. A block denies it.
    PreToolUse,
    /// Before a question about a call, which it may answer.
    PermissionRequest,
    /// After a call that succeeded. A block only adds its reason to the result.
    PostToolUse,
    /// Likewise, after one that ran and failed.
    PostToolUseFailure,
    /// Before a subagent's first request.
    SubagentStart,
    /// When a subagent has finished. A block sends it back to work.
    SubagentStop,
    /// Before a summary is asked for. A block leaves the conversation as it is.
    PreCompact,
    PostCompact,
    /// When the model has finished. A block sends it back to work.
    Stop,
    /// When the provider has failed the turn.
    StopFailure,
    /// When a session that has had a turn closes.
    SessionEnd,
}

/// One row of [`EVENTS`].
pub(super) struct EventSpec {
    pub event: HookEvent,
    /// Claude Code's name for it: the key under `hooks`, and a hook's `hook_event_name`.
    pub name: &'static str,
    pub exit_2: Exit2,
    /// Whether a hook that times out, cannot be run or makes no sense counts as a block. A broken
    /// guard must let nothing through. Otherwise the user is told, and things go on.
    pub is_guard: bool,
    /// Whether a command's output goes to the model when it is not a JSON answer.
    pub stdout_is_context: bool,
    /// Takes the place of the usual default.
    pub timeout_ms: Option<u64>,
}

/// What it means when a command exits with 2.
#[derive(Clone, Copy)]
pub(super) enum Exit2 {
    Blocks,
    Warns,
    Ignored,
}

/// Every event that fires.
#[rustfmt::skip]
const EVENTS: &[EventSpec] = &[
    EventSpec { stdout_is_context: true, ..row(HookEvent::SessionStart, "SessionStart", Warns) },
    EventSpec {
        stdout_is_context: true,
        ..row(HookEvent::UserPromptSubmit, "UserPromptSubmit", Blocks)
    },
    EventSpec { is_guard: true, ..row(HookEvent::PreToolUse, "PreToolUse", Blocks) },
    row(HookEvent::PermissionRequest, "PermissionRequest", Ignored),
    row(HookEvent::PostToolUse, "PostToolUse", Blocks),
    row(HookEvent::PostToolUseFailure, "PostToolUseFailure", Blocks),
    row(HookEvent::SubagentStart, "SubagentStart", Warns),
    row(HookEvent::SubagentStop, "SubagentStop", Blocks),
    row(HookEvent::PreCompact, "PreCompact", Blocks),
    row(HookEvent::PostCompact, "PostCompact", Warns),
    row(HookEvent::Stop, "Stop", Blocks),
    row(HookEvent::StopFailure, "StopFailure", Ignored),
    // Somebody is waiting for the process to end.
    EventSpec { timeout_ms: Some(1500), ..row(HookEvent::SessionEnd, "SessionEnd", Warns) },
];

/// Claude Code's other events. Hosts and shared files name them, so they are no mistake.
const NEVER_FIRED: &str = "Notification Setup Interrupt PostToolBatch UserPromptExpansion \
    PreSkillShellCommand PermissionDenied PreModelSwitch PostModelSwitch TeammateIdle TaskCreated \
    TaskCompleted Elicitation ElicitationResult ConfigChange WorktreeCreate WorktreeRemove \
    InstructionsLoaded CwdChanged FileChanged DirectoryAdded MessageDisplay";

/// Those among them whose hooks could block something that bingo does.
pub(super) const WOULD_RESTRICT: [&str; 4] = [
    "PreModelSwitch",
    "PostToolBatch",
    "UserPromptExpansion",
    "PreSkillShellCommand",
];

const fn row(event: HookEvent, name: &'static str, exit_2: Exit2) -> EventSpec {
    EventSpec {
        event,
        name,
        exit_2,
        is_guard: false,
        stdout_is_context: false,
        timeout_ms: None,
    }
}

impl EventSpec {
    /// `None` for an event that never fires here. An unknown one is an error, so that nobody relies
    /// on a misspelt hook.
    pub(super) fn named(name: &str) -> Result<Option<&'static EventSpec>, String> {
        let spec = EVENTS.iter().find(|spec| spec.name == name);
        if spec.is_some() || NEVER_FIRED.split(' ').any(|known| known == name) {
            return Ok(spec);
        }
        let names: Vec<&str> = EVENTS.iter().map(|spec| spec.name).collect();
        Err(format!(
            "bingo has no {name} hook; it has {}",
            names.join(", ")
        ))
    }
}
