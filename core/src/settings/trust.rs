//! Keeps a cloned repository from running programs or widening permissions through its settings.
//!
//! `bingo trust` records a digest of the project's files in the user's data directory. While that
//! record is missing or differs, the project may set only the [`keys`] that need no trust.

use super::layers::Setting;
use super::sources::Cx;
use super::{Layers, keys};
use crate::config::Environment;
use crate::journal::Store;
use crate::lookup::{Results, Suspend};
use crate::prelude::*;
use crate::util::hash::fingerprint;

/// Enough for a record, which is a digest and the project's path.
const RECORD_BYTES: u64 = 4096;

/// A hash over the names and contents of a project's files. Users have it on disk, so a change in
/// how it is made would undo their trust.
#[derive(Default)]
pub(super) struct ProjectDigest {
    /// A line for each file.
    listing: String,
}

impl ProjectDigest {
    pub(super) fn add(&mut self, name: &str, file_digest: &str) {
        self.listing += &format!("{name} {file_digest}\n");
    }

    /// `None` if no file was added.
    pub(super) fn finish(self) -> Option<String> {
        if self.listing.is_empty() {
            return None;
        }
        Some(fingerprint(&self.listing, 64))
    }
}

/// Removes the settings that a project may not make yet, and lists them in one notice.
pub(super) fn hold_back_untrusted(cx: &Cx, layers: &mut Layers) -> Result<(), Suspend> {
    let Cx {
        options, workspace, ..
    } = cx;
    // Whoever names a project's files in `--setting-sources` has asked for them.
    let is_trusted_by_flag = options.trust_project || options.setting_sources.is_some();
    if is_trusted_by_flag || !layers.settings.iter().any(needs_trust) {
        return Ok(());
    }
    let recorded = recorded_digest(cx.results, cx.environment, &workspace.project)?;
    if recorded == layers.project_digest.as_deref() {
        return Ok(());
    }
    let mut held = BTreeSet::new();
    for setting in layers.settings.extract_if(.., |it| needs_trust(it)) {
        // Trust would not bring back a server that `--strict-mcp-config` leaves out.
        if !(options.strict_mcp_config && setting.is_mcp_server()) {
            held.insert(setting.key.join("."));
        }
    }
    if held.is_empty() {
        return Ok(());
    }
    let why = match recorded {
        Some(_) => "has changed its settings since it was trusted",
        None => "is not trusted",
    };
    let text = format!(
        "{} {why}, so these are passed over: {}. Read them, then run `bingo trust` or pass \
         --trust-project",
        workspace.project,
        Vec::from_iter(held).join(", ")
    );
    layers.notices.push(("UNTRUSTED_PROJECT", text));
    Ok(())
}

fn needs_trust(setting: &Setting) -> bool {
    setting.is_from_project && keys::find(&setting.key).is_none_or(|spec| spec.needs_trust)
}

/// The digest that the project had when it was trusted. An unreadable record counts as none.
fn recorded_digest<'a>(
    results: &'a Results,
    environment: &Environment,
    project: &str,
) -> Result<Option<&'a str>, Suspend> {
    let Some(directory) = environment.data_directory() else {
        return Ok(None);
    };
    let record = results.text(&Store(directory).trust(project), RECORD_BYTES)?;
    Ok(record.ok().and_then(|text| text.lines().next()))
}
