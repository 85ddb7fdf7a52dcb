//! Reads the project's instruction files: `AGENTS.md`, or else `CLAUDE.md`, in each directory from
//! the repository's root down to the session's.

use crate::io::{FileKind, Resolved};
use crate::lookup::{Results, Suspend};
use crate::permission::{Access, Facts, Gate, Policy, Use, Verdict};
use crate::prelude::*;
use crate::settings::Profile;
use crate::util::path;

/// In order of preference.
const NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// A larger file is passed over, with a warning.
const FILE_BYTES: u64 = 256 << 10;

/// What was found.
#[derive(Default)]
pub(super) struct Instructions {
    /// Each file in a tag that names it, outermost first.
    files: String,
    /// For the user: the files that were passed over, and why.
    pub warnings: Vec<String>,
}

impl Instructions {
    /// As the model is told them. It is empty if there are none.
    pub(super) fn text(&self) -> String {
        if self.files.is_empty() {
            return String::new();
        }
        format!(
            "The project's instructions follow. Obey them; the later of two that differ wins.{}",
            self.files
        )
    }

    fn add(&mut self, name: &str, text: &str) {
        let text = text.replace("\r\n", "\n");
        let text = text.trim();
        if !text.is_empty() {
            self.files += &format!("\n\n<instructions path=\"{name}\">\n{text}\n</instructions>");
        }
    }
}

pub(super) fn load(
    results: &Results,
    profile: &Profile,
    policy: &Policy,
) -> Result<Instructions, Suspend> {
    let directories = profile.instruction_dirs.iter();
    let names: Vec<String> = directories
        .flat_map(|directory| NAMES.map(|name| path::join(directory, name)))
        .collect();
    let found: Vec<_> = names.iter().zip(results.resolve(names.clone())?).collect();

    let mut instructions = Instructions::default();
    for choices in found.chunks(NAMES.len()) {
        let Some((name, file)) = choices.iter().find(|(_, file)| file.kind == FileKind::File)
        else {
            continue;
        };
        let text = match refusal(profile, policy, name, file) {
            Some(reason) => Err(reason),
            None => results
                .text(&file.path, FILE_BYTES)?
                .map_err(|failure| failure.message),
        };
        match text {
            Ok(text) => instructions.add(name, text),
            Err(why) => {
                let warning = format!("{name} is passed over: {why}");
                instructions.warnings.push(warning);
            }
        }
    }
    Ok(instructions)
}

/// Why a file may not be read. A cloned repository could link its instructions to any file of the
/// user's, so one that leads out of it must pass the gate.
fn refusal(profile: &Profile, policy: &Policy, name: &str, file: &Resolved) -> Option<String> {
    let root = profile.instruction_dirs.first();
    let is_in_repository = root.is_some_and(|root| path::below(root, &file.path).is_some());
    let facts = &mut Facts::default();
    facts.insert(name, file.clone());
    let access = Access::Path(name.into(), Use::Read);
    match (Gate { policy, facts }).decide("instructions", &access) {
        Verdict::Deny { reason } => Some(reason),
        Verdict::Ask { reason, .. } if !is_in_repository => Some(reason),
        Verdict::Ask { .. } | Verdict::Allow => None,
    }
}
