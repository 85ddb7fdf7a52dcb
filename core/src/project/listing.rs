//! Tells the model which skills and agents there are: their names and descriptions, never a body.

use super::{Library, Skill};
use crate::permission::{Access, Facts, Gate, Policy, Verdict};
use crate::prelude::*;
use crate::util::text::head;

/// About how long one list may be. Descriptions give way, and names never do.
const LIST_BYTES: usize = 32 << 10;
/// A description that is cut shorter than this says nothing.
const LEAST_BYTES: usize = 20;

impl Library {
    /// Whether the model may load any.
    pub(crate) fn offers_skills(&self, policy: &Policy) -> bool {
        self.skills.values().any(|skill| is_offered(skill, policy))
    }

    /// Without `has_tool` the model is given each one's file to read. It is empty if there are
    /// none.
    pub(crate) fn list_skills(&self, policy: &Policy, has_tool: bool) -> String {
        let mut entries = Vec::new();
        for (name, skill) in &self.skills {
            if is_offered(skill, policy) {
                let name = match has_tool {
                    true => name.clone(),
                    false => format!("{name} ({})", skill.file),
                };
                entries.push((name, skill.description.as_str()));
            }
        }
        let how = if has_tool {
            "load it with Skill"
        } else {
            "read its file"
        };
        list(
            &format!("Skills. When one fits the task, {how} first:"),
            &entries,
        )
    }

    /// Those that files define. The others are in the tool's own description.
    pub(crate) fn list_agents(&self, policy: &Policy) -> String {
        let mut entries = Vec::new();
        for (name, agent) in &self.agents {
            if agent.file.is_some() && !is_denied(policy, "Agent", name) {
                entries.push((name.clone(), agent.description.as_str()));
            }
        }
        list("More values for the subagent_type of Agent:", &entries)
    }
}

fn is_offered(skill: &Skill, policy: &Policy) -> bool {
    let mut names = skill.alias.iter().chain([&skill.name]);
    skill.is_for_model && !names.any(|name| is_denied(policy, "Skill", name))
}

fn is_denied(policy: &Policy, tool: &str, name: &str) -> bool {
    let facts = &Facts::default();
    let verdict = Gate { policy, facts }.decide(tool, &Access::Free(Some(name.into())));
    matches!(verdict, Verdict::Deny { .. })
}

fn list(heading: &str, entries: &[(String, &str)]) -> String {
    if entries.is_empty() {
        return String::new();
    }
    let names: usize = entries.iter().map(|(name, _)| name.len() + 5).sum();
    let lengths = entries.iter().map(|(_, description)| description.len());
    let share = fair_share(lengths.collect(), LIST_BYTES.saturating_sub(names));
    let mut text = String::from(heading);
    for (name, description) in entries {
        text += &format!("\n- {name}");
        if share >= LEAST_BYTES {
            text += ": ";
            text += &head(description, share).replace('\n', " ");
        }
    }
    text
}

/// The greatest length to cut them to, so that together they fit. The short ones stay whole.
fn fair_share(mut lengths: Vec<usize>, mut room: usize) -> usize {
    lengths.sort_unstable();
    for (at, length) in lengths.iter().enumerate() {
        let share = room / (lengths.len() - at);
        if *length > share {
            return share;
        }
        room -= length;
    }
    usize::MAX
}
