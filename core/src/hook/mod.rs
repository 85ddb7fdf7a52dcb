//! Hooks, with Claude Code's JSON in and out. A command and a host's callback differ only in how
//! they are reached.

mod event;
mod run;

use regex_automata::nfa::thompson::pikevm::PikeVM;

use crate::prelude::*;
pub(crate) use event::HookEvent;
pub(crate) use run::{Decision, HookOutcome, Run};

const DEFAULT_TIMEOUT_SECONDS: f64 = 60.0;

#[derive(Clone)]
pub(crate) struct Hook {
    event: HookEvent,
    matcher: Option<PikeVM>,
    action: Action,
    timeout_ms: u64,
}

#[derive(Clone, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Action {
    Command { command: String },
    Callback { id: String },
}

#[derive(Deserialize)]
struct Group {
    matcher: Option<String>,
    hooks: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(flatten)]
    action: Action,
    timeout: Option<f64>,
}

/// Reads one entry of `hooks` in the settings.
pub(crate) fn parse(event: &str, groups: &Value) -> Result<Vec<Hook>, String> {
    let lacking = |_| {
        format!(
            "bingo has no {event} hook; it has PreToolUse, PostToolUse, UserPromptSubmit and Stop"
        )
    };
    let event = HookEvent::deserialize(Value::from(event)).map_err(lacking)?;
    let mut hooks = Vec::new();
    for Group {
        matcher,
        hooks: entries,
    } in Vec::deserialize(groups).map_err(|error| error.to_string())?
    {
        // A list of names matches exactly those, and anything else is a regular expression.
        let matcher = matcher
            .filter(|matcher| !matches!(matcher.trim(), "" | "*"))
            .map(|matcher| {
                let is_list = matcher
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "_-|, ".contains(c));
                let pattern = if is_list {
                    format!("^({})$", matcher.replace(',', "|").replace(' ', ""))
                } else {
                    matcher.clone()
                };
                PikeVM::new(&pattern)
                    .map_err(|_| format!("the matcher {matcher} is not a regular expression"))
            });
        let matcher = matcher.transpose()?;
        hooks.extend(entries.into_iter().map(|Entry { action, timeout }| {
            let timeout_ms = (timeout
                .filter(|&seconds| seconds > 0.0)
                .unwrap_or(DEFAULT_TIMEOUT_SECONDS)
                * 1000.0) as u64;
            Hook {
                event,
                matcher: matcher.clone(),
                action,
                timeout_ms,
            }
        }));
    }
    Ok(hooks)
}

impl Hook {
    pub(crate) fn applies(&self, event: HookEvent, tool: Option<&str>) -> bool {
        let matches =
            |(matcher, tool): (&PikeVM, &str)| matcher.is_match(&mut matcher.create_cache(), tool);
        self.event == event && self.matcher.as_ref().zip(tool).is_none_or(matches)
    }
}
