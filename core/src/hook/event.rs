//! The events that can have hooks, and the few ways in which running them differs.
//!
//! To add an event, give it a variant and a row in [`EVENTS`], and start its hooks in the kernel
//! where it happens. The kernel also decides what a hook's block means there.

use crate::prelude::*;

/// A moment in a turn at which the kernel runs hooks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum HookEvent {
    /// Before the permission rules judge a call. A block denies it.
    PreToolUse,
    /// After a call that succeeded. A block only adds its reason to the result.
    PostToolUse,
    /// Before the model sees a prompt. A block fails the turn.
    UserPromptSubmit,
    /// When the model has finished. A block sends it back to work.
    Stop,
}

/// One row of [`EVENTS`].
pub(super) struct EventSpec {
    pub event: HookEvent,
    /// Claude Code's name for it: the key under `hooks`, and a hook's `hook_event_name`.
    pub name: &'static str,
    pub unanswered: Unanswered,
    /// Whether a command's output goes to the model when it is not a JSON answer.
    pub stdout_is_context: bool,
}

/// What follows when a hook times out, cannot be run, or gives an answer that makes no sense.
#[derive(Clone, Copy)]
pub(super) enum Unanswered {
    /// The hook is a guard, and a broken guard must let nothing through.
    Block,
    /// The user is told, and the turn goes on.
    Warn,
}

/// Every event that the settings may name.
pub(super) const EVENTS: &[EventSpec] = &[
    EventSpec {
        event: HookEvent::PreToolUse,
        name: "PreToolUse",
        unanswered: Unanswered::Block,
        stdout_is_context: false,
    },
    EventSpec {
        event: HookEvent::PostToolUse,
        name: "PostToolUse",
        unanswered: Unanswered::Warn,
        stdout_is_context: false,
    },
    EventSpec {
        event: HookEvent::UserPromptSubmit,
        name: "UserPromptSubmit",
        unanswered: Unanswered::Warn,
        stdout_is_context: true,
    },
    EventSpec {
        event: HookEvent::Stop,
        name: "Stop",
        unanswered: Unanswered::Warn,
        stdout_is_context: false,
    },
];

impl EventSpec {
    /// An unknown event is an error, so that nobody relies on a hook that would never run.
    pub(super) fn named(name: &str) -> Result<&'static EventSpec, String> {
        let spec = EVENTS.iter().find(|spec| spec.name == name);
        spec.ok_or_else(|| format!("bingo has no {name} hook; it has {}", all_names()))
    }
}

/// The events as a phrase: "A, B and C".
fn all_names() -> String {
    let mut names: Vec<&str> = EVENTS.iter().map(|spec| spec.name).collect();
    let last = names.pop().unwrap_or_default();
    format!("{} and {last}", names.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_event_is_refused_with_the_list_of_known_ones() {
        assert_eq!(
            EventSpec::named("Lunch").err().unwrap(),
            "bingo has no Lunch hook; it has PreToolUse, PostToolUse, UserPromptSubmit and Stop"
        );
    }
}
