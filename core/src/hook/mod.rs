//! Hooks: the user's own code, run at set moments of a turn, with Claude Code's JSON in and out.
//!
//! This file parses them out of the settings, [`event`] lists the moments, and [`run`] runs the
//! hooks of one moment and merges their answers into a [`HookOutcome`] for the kernel to act on.
//! A shell command and a host's callback differ only in how they are reached.

mod event;
mod run;

use regex_automata::nfa::thompson::pikevm::PikeVM;

use crate::prelude::*;
use event::EventSpec;
pub(crate) use event::HookEvent;
pub(crate) use run::{Decision, HookOutcome, Run};

const DEFAULT_TIMEOUT_SECONDS: f64 = 60.0;

/// One hook from the settings, checked and ready to run.
#[derive(Clone)]
pub(crate) struct Hook {
    spec: &'static EventSpec,
    /// Selects tools by name. `None` selects them all.
    matcher: Option<PikeVM>,
    action: Action,
    timeout_ms: u64,
}

/// How a hook is reached.
#[derive(Clone, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Action {
    /// A line for bash, which gets the event on stdin.
    Command { command: String },
    /// A function in the host program, by the id that the host gave it.
    Callback { id: String },
}

/// Hooks that share a matcher, as the settings write them.
#[derive(Deserialize)]
struct Group {
    matcher: Option<String>,
    hooks: Vec<Entry>,
}

/// One hook of a [`Group`].
#[derive(Deserialize)]
struct Entry {
    #[serde(flatten)]
    action: Action,
    /// In seconds. Zero or less means the default.
    timeout: Option<f64>,
}

/// Reads one entry of `hooks` in the settings: an event's name, and its list of groups.
pub(crate) fn parse(event: &str, groups: &Value) -> Result<Vec<Hook>, String> {
    let spec = EventSpec::named(event)?;
    let groups = Vec::<Group>::deserialize(groups).map_err(|error| error.to_string())?;
    let mut hooks = Vec::new();
    for group in groups {
        let matcher = compile_matcher(group.matcher.as_deref().unwrap_or_default())?;
        for entry in group.hooks {
            let seconds = entry.timeout.filter(|&seconds| seconds > 0.0);
            hooks.push(Hook {
                spec,
                matcher: matcher.clone(),
                action: entry.action,
                timeout_ms: (seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS) * 1000.0) as u64,
            });
        }
    }
    Ok(hooks)
}

/// A list of names matches exactly those, so that `Read` does not select `mcp__db__Read`. Anything
/// else is a regular expression, which may match any part of a name.
fn compile_matcher(matcher: &str) -> Result<Option<PikeVM>, String> {
    if matches!(matcher.trim(), "" | "*") {
        return Ok(None);
    }
    let is_list = matcher
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-|, ".contains(c));
    let pattern = if is_list {
        format!("^({})$", matcher.replace(',', "|").replace(' ', ""))
    } else {
        matcher.into()
    };
    match PikeVM::new(&pattern) {
        Ok(regex) => Ok(Some(regex)),
        Err(_) => Err(format!("the matcher {matcher} is not a regular expression")),
    }
}

impl Hook {
    /// `tool` is `None` at an event that concerns no tool, and the matcher is then ignored.
    pub(crate) fn applies(&self, event: HookEvent, tool: Option<&str>) -> bool {
        if self.spec.event != event {
            return false;
        }
        match (&self.matcher, tool) {
            (Some(matcher), Some(tool)) => matcher.is_match(&mut matcher.create_cache(), tool),
            _ => true,
        }
    }
}
