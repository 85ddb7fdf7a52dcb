//! Stores a waiting prompt once.
//!
//! Each `queueChanged` lists the whole queue, so a journal would grow with the square of its
//! length. An entry that was in the last queue is therefore written with `"parts": []`, which no
//! real prompt has, and is filled in again when it is read.

use serde_json::value::RawValue;

use crate::frame::{Event, Frame, Part, QueueEntry};
use crate::prelude::*;
use crate::util::json::push_json_line;

/// Appends a frame's line. `queue` is the session's before this frame.
pub(crate) fn push_frame(journal: &mut Vec<u8>, frame: &Frame, queue: &[QueueEntry]) {
    if !matches!(frame.event, Event::QueueChanged { .. }) {
        return push_json_line(journal, frame);
    }
    let mut stored = frame.clone();
    if let Event::QueueChanged { entries, .. } = &mut stored.event {
        for entry in entries {
            if queue.iter().any(|earlier| earlier.intent == entry.intent) {
                entry.parts.clear();
            }
        }
    }
    push_json_line(journal, &stored);
}

/// The last queue that was read, by intent.
#[derive(Default)]
pub(super) struct LastQueue<'a>(BTreeMap<String, Prompt<'a>>);

struct Prompt<'a> {
    parts: Vec<Part>,
    /// The same as it was stored, with any part that this release does not know.
    stored: &'a RawValue,
}

impl<'a> LastQueue<'a> {
    /// Fills in the entries that were read from `line`, and gives each one's parts as stored.
    pub(super) fn fill(&mut self, entries: &mut [QueueEntry], line: &'a [u8]) -> Vec<&'a RawValue> {
        let mut last = core::mem::take(&mut self.0);
        let mut all_stored = stored_parts(line).unwrap_or_default();
        all_stored.resize(entries.len(), RawValue::NULL);
        for (entry, stored) in entries.iter_mut().zip(&mut all_stored) {
            let prompt = match last.remove(&entry.intent) {
                Some(earlier) if entry.parts.is_empty() => earlier,
                _ => Prompt {
                    parts: core::mem::take(&mut entry.parts),
                    stored,
                },
            };
            entry.parts.clone_from(&prompt.parts);
            *stored = prompt.stored;
            self.0.insert(entry.intent.clone(), prompt);
        }
        all_stored
    }
}

fn stored_parts(line: &[u8]) -> Option<Vec<&RawValue>> {
    #[derive(Deserialize)]
    struct StoredFrame<'a> {
        #[serde(borrow)]
        event: StoredEvent<'a>,
    }
    #[derive(Deserialize)]
    struct StoredEvent<'a> {
        #[serde(borrow)]
        entries: Vec<StoredEntry<'a>>,
    }
    #[derive(Deserialize)]
    struct StoredEntry<'a> {
        #[serde(borrow)]
        parts: &'a RawValue,
    }
    let frame: StoredFrame = serde_json::from_slice(line).ok()?;
    Some(
        frame
            .event
            .entries
            .iter()
            .map(|entry| entry.parts)
            .collect(),
    )
}
