//! The kinds of subagent that need no definition. One that is defined takes the place of its
//! namesake.

use super::AgentDefinition;
use crate::prelude::*;

/// The kind that a call gets if it names none. It is its parent with a fresh context.
pub(crate) const GENERAL: &str = "general-purpose";
const EXPLORE: &str = "Explore";

/// Each name, with a description for hosts.
pub(crate) const BUILT_IN: [(&str, &str); 2] = [
    (
        GENERAL,
        "Does a separate piece of work, with its parent's tools",
    ),
    (EXPLORE, "Finds and reads files, and changes nothing"),
];

/// What narrows a built-in kind, if anything does.
pub(super) fn definition(kind: &str) -> Option<AgentDefinition> {
    let prompt = "You search a codebase for another agent, and cannot change it. Read only as much as \
        the question needs. Report what you found, with paths and line numbers.";
    (kind == EXPLORE).then(|| AgentDefinition {
        prompt: prompt.into(),
        tools: Some(["Read", "Glob", "Grep"].map(String::from).into()),
        ..AgentDefinition::default()
    })
}

/// The names of all kinds, each once: the built-in ones, and then those that are defined.
pub(crate) fn with_built_in<'a>(defined: impl IntoIterator<Item = &'a String>) -> Vec<&'a str> {
    let built_in = BUILT_IN.map(|(name, _)| name);
    let others = defined.into_iter().map(String::as_str);
    let others = others.filter(|name| !built_in.contains(name));
    built_in.into_iter().chain(others).collect()
}
