//! Reads a transcript, and finds the chain of entries that is its conversation.

use serde_json::value::RawValue;

use crate::prelude::*;

/// One line. Its message is parsed only if it has to be imported.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Entry<'a> {
    #[serde(rename = "type")]
    pub kind: String,
    pub uuid: Option<String>,
    parent_uuid: Option<String>,
    #[serde(default)]
    pub timestamp: Value,
    is_sidechain: Option<bool>,
    is_meta: Option<bool>,
    is_compact_summary: Option<bool>,
    /// Claude Code shows an error as a reply, and does not send it.
    is_api_error_message: Option<bool>,
    /// On a summary of bingo's: the earlier entries that the model is still sent.
    pub kept_uuids: Option<BTreeSet<String>>,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    /// Where its parent is among the entries.
    #[serde(skip)]
    parent: Option<usize>,
}

#[derive(Default)]
pub(super) struct Transcript<'a> {
    pub entries: Vec<Entry<'a>>,
    /// Where the last entry with each `uuid` is.
    pub places: BTreeMap<String, usize>,
    /// How many lines are no entry, but for one that a crash has torn.
    pub damaged: usize,
    pub is_torn: bool,
}

impl<'a> Transcript<'a> {
    pub(super) fn read(bytes: &'a [u8]) -> Transcript<'a> {
        let mut transcript = Transcript::default();
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            transcript.is_torn = !line.ends_with(b"\n");
            match serde_json::from_slice(line) {
                Ok(entry) => transcript.push(entry),
                Err(_) if transcript.is_torn || line.trim_ascii().is_empty() => {}
                Err(_) => transcript.damaged += 1,
            }
        }
        transcript
    }

    /// A parent comes before its child, so a chain has no loop.
    fn push(&mut self, mut entry: Entry<'a>) {
        let parent = entry.parent_uuid.as_ref();
        entry.parent = parent.and_then(|uuid| self.places.get(uuid)).copied();
        if let Some(uuid) = &entry.uuid {
            self.places.insert(uuid.clone(), self.entries.len());
        }
        self.entries.push(entry);
    }

    /// Where the conversation ends.
    pub(super) fn last_message(&self) -> Option<usize> {
        let is_last = |it: &Entry| it.is_message() && it.is_sidechain != Some(true);
        self.entries.iter().rposition(is_last)
    }

    /// The entries that lead to one, oldest first.
    pub(super) fn chain(&self, last: Option<usize>) -> Vec<&Entry<'a>> {
        let places = core::iter::successors(last, |&at| self.entries[at].parent);
        let mut chain = Vec::from_iter(places.map(|at| &self.entries[at]));
        chain.reverse();
        chain
    }
}

impl Entry<'_> {
    pub(super) fn is_message(&self) -> bool {
        matches!(self.kind.as_str(), "user" | "assistant") && self.uuid.is_some()
    }

    /// Whether it is in the user's role, and the user did not type it.
    pub(super) fn is_meta(&self) -> bool {
        self.is_meta == Some(true) || self.is_compact_summary == Some(true)
    }

    /// Whether it names a parent that the file does not have.
    pub(super) fn is_orphan(&self) -> bool {
        self.parent_uuid.is_some() && self.parent.is_none()
    }

    /// Null if the model is sent none.
    pub(super) fn message(&self) -> Value {
        let is_sent = self.is_message() && self.is_api_error_message != Some(true);
        let raw = self.message.filter(|_| is_sent);
        raw.and_then(|it| serde_json::from_str(it.get()).ok())
            .unwrap_or_default()
    }
}
