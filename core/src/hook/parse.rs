//! Reads the hooks of one event out of the settings. What is wrong with one costs only that one,
//! and the caller decides whether it also stops the run.

use super::event::{EventSpec, WOULD_RESTRICT};
use super::matcher::Matcher;
use super::{Action, Hook};
use crate::permission::rule::{Base, Rule};
use crate::prelude::*;

/// What the file or the flag that gives some hooks says of them all.
pub(crate) struct Source<'a> {
    /// Two sources may give the same hook, which then runs once.
    pub name: &'a str,
    /// Where they run, if not in the session's directory.
    pub directory: Option<&'a str>,
    /// The folders that they may name, by their variables.
    pub variables: Vec<(&'static str, String)>,
    pub timeout_ms: u64,
    /// For the rule in an `if`.
    pub base: Base<'a>,
    /// Only a host has callbacks.
    pub may_call_back: bool,
}

#[derive(Default)]
pub(crate) struct Parsed {
    pub hooks: Vec<Hook>,
    /// Why some are left out.
    pub mistakes: Vec<String>,
    /// What else is passed over.
    pub remarks: Vec<String>,
}

/// Hooks that share a matcher, as the settings write them.
#[derive(Deserialize)]
struct Group {
    matcher: Option<String>,
    hooks: Vec<Value>,
}

/// One hook of a [`Group`].
#[derive(Deserialize)]
struct Entry {
    #[serde(flatten)]
    action: Action,
    /// In seconds. Zero or less means the default.
    timeout: Option<f64>,
    #[serde(rename = "if")]
    condition: Option<String>,
    #[serde(rename = "async")]
    is_async: Option<bool>,
}

/// The keys of an [`Entry`], and two that are only labels.
const ENTRY_KEYS: [&str; 9] = [
    "type",
    "command",
    "args",
    "id",
    "timeout",
    "if",
    "async",
    "statusMessage",
    "description",
];

/// Reads one entry of `hooks` in the settings: an event's name, and its list of groups.
pub(crate) fn parse(event: &str, groups: &[Value], source: &Source) -> Parsed {
    let mut parsed = Parsed::default();
    match EventSpec::named(event) {
        Ok(Some(spec)) => {
            for group in groups {
                if let Err(why) = parsed.add_group(spec, group, source) {
                    parsed.mistakes.push(why);
                }
            }
        }
        Ok(None) => {
            let mut entries = groups
                .iter()
                .filter_map(|it| it["hooks"].as_array())
                .flatten();
            // A host registers for whatever it might show, and has no file to mend.
            if WOULD_RESTRICT.contains(&event) || entries.any(|entry| entry["type"] != "callback") {
                parsed.remarks.push("bingo never fires that event".into());
            }
        }
        Err(why) => parsed.mistakes.push(why),
    }
    parsed
}

impl Parsed {
    fn add_group(
        &mut self,
        spec: &'static EventSpec,
        group: &Value,
        source: &Source,
    ) -> Result<(), String> {
        let group = Group::deserialize(group).map_err(|error| error.to_string())?;
        let matcher = Matcher::new(group.matcher.as_deref().unwrap_or_default())?;
        for written in &group.hooks {
            let entry = match read_entry(written, source) {
                Ok(entry) => entry,
                Err(why) => {
                    self.mistakes.push(why);
                    continue;
                }
            };
            let keys = written.as_object().into_iter().flat_map(|it| it.keys());
            let unknown = keys.filter(|key| !ENTRY_KEYS.contains(&key.as_str()));
            self.remarks
                .extend(unknown.map(|key| format!("only its {key}: bingo has no use for it")));
            let condition = entry
                .condition
                .map(|it| Rule::parse(&it, source.base))
                .transpose();
            if let Err(error) = &condition {
                let why = format!(
                    "only its `if`, so it runs for every call: {}",
                    error.message
                );
                self.remarks.push(why);
            }
            let millis = entry
                .timeout
                .filter(|&it| it > 0.0)
                .map(|it| (it * 1000.0) as u64);
            self.hooks.push(Hook {
                spec,
                matcher: matcher.clone(),
                condition: condition.unwrap_or_default(),
                action: entry.action,
                timeout_ms: millis.or(spec.timeout_ms).unwrap_or(source.timeout_ms),
                is_async: entry.is_async == Some(true),
                source: source.name.into(),
                directory: source.directory.map(String::from),
                stand_in: None,
                variables: source.variables.clone(),
            });
        }
        Ok(())
    }
}

fn read_entry(written: &Value, source: &Source) -> Result<Entry, String> {
    match written["type"].as_str() {
        Some("callback") if source.may_call_back => {}
        Some("command") | None => {}
        Some(other) => return Err(format!("bingo runs no hook of the type {other}")),
    }
    Entry::deserialize(written).map_err(|error| error.to_string())
}
