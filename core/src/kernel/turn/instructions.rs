//! Reads the project's instruction files.

use crate::io::FileKind;
use crate::lookup::{Results, Suspend};
use crate::permission::Policy;
use crate::permission::{Access, Gate, Use, Verdict};
use crate::prelude::*;
use crate::settings::Profile;
use crate::util::path;

const INSTRUCTION_BYTES: u64 = 256 << 10;

/// The project's instruction files, and what was wrong with any.
#[derive(Default)]
pub(crate) struct Survey {
    pub instructions: String,
    pub warnings: Vec<String>,
}

pub(crate) fn survey(
    results: &Results,
    profile: &Profile,
    policy: &Policy,
) -> Result<Survey, Suspend> {
    let candidates: Vec<String> = profile
        .instruction_dirs
        .iter()
        .flat_map(|directory| ["AGENTS.md", "CLAUDE.md"].map(|name| path::join(directory, name)))
        .collect();
    let found: Vec<_> = candidates
        .iter()
        .zip(results.resolve(candidates.clone())?)
        .collect();
    let mut survey = Survey::default();
    for (name, file) in found
        .chunks(2)
        .filter_map(|pair| pair.iter().find(|(_, file)| file.kind == FileKind::File))
    {
        // A cloned repository could link its instructions to any file of the user's.
        let real = [((*name).clone(), file.path.clone())].into();
        let is_in_repository = profile
            .instruction_dirs
            .first()
            .is_some_and(|root| path::below(root, &file.path).is_some());
        let text = match (Gate {
            policy,
            real: &real,
        })
        .decide("instructions", &Access::Path((*name).clone(), Use::Read))
        {
            Verdict::Deny { reason } => Err(reason),
            Verdict::Ask { reason, .. } if !is_in_repository => Err(reason),
            _ => results
                .text(&file.path, INSTRUCTION_BYTES)?
                .map_err(|failure| failure.message),
        };
        match text.map(|text| text.replace("\r\n", "\n")) {
            Ok(text) if text.trim().is_empty() => {}
            Ok(text) => {
                survey.instructions += &format!(
                    "\n\n<instructions path=\"{name}\">\n{}\n</instructions>",
                    text.trim()
                )
            }
            Err(why) => survey
                .warnings
                .push(format!("{name} is passed over: {why}")),
        }
    }
    Ok(survey)
}
