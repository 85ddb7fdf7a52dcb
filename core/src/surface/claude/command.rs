//! The commands of Claude Code's own that a host may send as a prompt.

use crate::frame::Part;
use crate::prelude::*;

pub(super) enum Command {
    /// Goes on in a new session.
    Clear,
    /// Summarises the conversation, with these instructions.
    Compact(String),
}

/// One row of [`COMMANDS`].
pub(super) struct CommandSpec {
    pub name: &'static str,
    pub description: &'static str,
    pub argument_hint: &'static str,
    with_argument: fn(&str) -> Command,
}

pub(super) const COMMANDS: [CommandSpec; 2] = [
    CommandSpec {
        name: "clear",
        description: "Start a new session",
        argument_hint: "",
        with_argument: |_| Command::Clear,
    },
    CommandSpec {
        name: "compact",
        description: "Summarise the conversation so far",
        argument_hint: "[instructions]",
        with_argument: |instructions| Command::Compact(instructions.into()),
    },
];

/// The command that a prompt is, if it is nothing else.
pub(super) fn parse(parts: &[Part]) -> Option<Command> {
    let [Part::Text { text }] = parts else {
        return None;
    };
    let typed = text.trim().strip_prefix('/')?;
    let (name, argument) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
    let spec = COMMANDS.iter().find(|spec| spec.name == name)?;
    Some((spec.with_argument)(argument.trim()))
}
