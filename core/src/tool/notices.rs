//! What a session and its subagents have to tell the user, each thing once.

use crate::prelude::*;

#[derive(Default)]
pub(crate) struct Notices {
    said: BTreeSet<String>,
    /// Each with its code.
    pending: Vec<(&'static str, String)>,
}

impl Notices {
    /// Does nothing if the same text has been said.
    pub(crate) fn say(&mut self, code: &'static str, text: String) {
        if self.said.insert(text.clone()) {
            self.pending.push((code, text));
        }
    }

    pub(crate) fn take(&mut self) -> Vec<(&'static str, String)> {
        core::mem::take(&mut self.pending)
    }
}
