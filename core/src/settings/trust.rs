//! What a project may set.

use super::keys::{HARMLESS, fits};
use super::layers::Setting;
use super::{Layers, Workspace};
use crate::config::Environment;
use crate::journal::Store;
use crate::lookup::{Results, Suspend};
use crate::prelude::*;

impl Layers {
    pub(super) fn hold_back_untrusted(
        &mut self,
        results: &Results,
        environment: &Environment,
        workspace: &Workspace,
        first: usize,
        strict: bool,
    ) -> Result<(), Suspend> {
        let widens =
            |setting: &Setting| !HARMLESS.iter().any(|pattern| fits(pattern, &setting.key));
        if !self.settings[first..].iter().any(widens) {
            return Ok(());
        }
        let record = environment
            .data_directory()
            .map(|directory| Store(directory).trust(&workspace.project));
        let trusted = record
            .map(|path| results.text(&path, 4096))
            .transpose()?
            .and_then(Result::ok)
            .and_then(|text| text.lines().next());
        if trusted != self.project_digest.as_deref() {
            let held = self.settings.extract_if(first.., |setting| widens(setting));
            let keys: BTreeSet<String> = held
                .filter(|setting| !(strict && setting.key[0] == "mcpServers"))
                .map(|setting| setting.key.join("."))
                .collect();
            let why = if trusted.is_some() {
                "has changed its settings since it was trusted"
            } else {
                "is not trusted"
            };
            let keys = keys.into_iter().collect::<Vec<_>>().join(", ");
            let text = format!(
                "{} {why}, so these are passed over: {keys}. Read them, then run `bingo trust` or pass --trust-project",
                workspace.project
            );
            self.notices
                .extend((!keys.is_empty()).then_some(("UNTRUSTED_PROJECT", text)));
        }
        Ok(())
    }
}
