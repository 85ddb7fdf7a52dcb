//! Puts each write into the session's record of [`changes`](crate::journal::changes), so that it
//! can be shown and undone.

use crate::io::Op;
use crate::journal::changes::{Edit, Entry};
use crate::prelude::*;
use crate::util::hash::fingerprint;

/// What a session and its subagents know of their record.
#[derive(Default)]
pub(crate) struct Backups {
    /// Where it is. A session with no journal keeps none.
    pub path: Option<String>,
    /// The root session's running turn.
    pub turn: String,
    /// The item of the prompt that last steered it, if one has.
    pub prompt: Option<String>,
    /// A [`Backups::receipt`] for some of the versions that it holds.
    pub stored: BTreeSet<String>,
}

impl Backups {
    /// Goes into a call's `meta`, to tell a later run what is stored. A fork has the journal and
    /// not the record, so the receipt is for one record alone.
    pub(super) fn receipt(&self, digest: &str) -> String {
        let record = crate::util::path::file_name(self.path.as_deref().unwrap_or_default());
        fingerprint(&format!("{record} {digest}"), 32)
    }

    pub(super) fn has(&self, digest: &str) -> bool {
        self.stored.contains(&self.receipt(digest))
    }

    /// The operation that must succeed before these edits are made, and the one that follows them.
    pub(crate) fn record(&self, files: Vec<Edit>) -> Option<(Op, Op)> {
        let (path, mark) = (self.path.as_ref()?, files.first()?.mark());
        let (turn, prompt) = (self.turn.clone(), self.prompt.clone());
        Some((
            Entry::Writing {
                turn,
                prompt,
                files,
            }
            .add_to(path),
            Entry::Written(mark).add_to(path),
        ))
    }
}
