//! A frame as it was stored.
//!
//! A later release may have written events, variants and fields that this one has no type for. So
//! whatever passes a stored frame on starts from its line, and changes only what it means to.

use serde_json::value::{RawValue, to_raw_value};

use super::object::Object;
use crate::frame::{Body, Event, Frame};
use crate::prelude::*;
use crate::util::json::push_json_line;

/// One line of a journal, and the frame that was read from it.
///
/// A line that serde reads as a frame need not be a JSON object of valid UTF-8. bingo never writes
/// such a one, so it is passed on as the frame alone.
pub(crate) struct Line<'a> {
    pub frame: Frame,
    /// With its line ending.
    pub bytes: &'a [u8],
    /// For a `queueChanged`, the `parts` of each entry, from whichever line [stores](super::queue)
    /// them.
    pub(super) prompts: Vec<&'a RawValue>,
}

impl Line<'_> {
    /// The frame for a client: as it was stored, with every waiting prompt whole.
    pub(crate) fn shown(&self) -> Box<RawValue> {
        let raw = if self.prompts.is_empty() {
            serde_json::from_slice(self.bytes)
        } else {
            self.with_prompts()
        };
        raw.or_else(|_| to_raw_value(&self.frame))
            .unwrap_or_default()
    }

    fn with_prompts(&self) -> serde_json::Result<Box<RawValue>> {
        let mut frame: Object = serde_json::from_slice(self.bytes)?;
        frame.edit(&["event"], |event| {
            if let Some(mut entries) = event.get::<Vec<Object>>("entries") {
                for (entry, parts) in entries.iter_mut().zip(&self.prompts) {
                    entry.set("parts", parts);
                }
                event.set("entries", &entries);
            }
        });
        to_raw_value(&frame)
    }

    /// Makes this a frame of the session `id`, and appends its line to that session's journal. A
    /// key names one session only, and the copy of a subagent is nobody's child.
    pub(crate) fn copy_into(&mut self, id: &str, journal: &mut Vec<u8>) {
        let mut stored = serde_json::from_slice::<Object>(self.bytes).ok();
        let mut edit = |path: &[&str], change: &dyn Fn(&mut Object)| {
            if let Some(stored) = &mut stored {
                stored.edit(path, change);
            }
        };
        self.frame.session = id.into();
        edit(&[], &|frame| frame.set("session", &id));
        match &mut self.frame.event {
            Event::SessionUpdated { summary } if summary.id != id => {
                summary.id = id.into();
                summary.key = None;
                summary.parent = None;
                edit(&["event", "summary"], &|summary| {
                    summary.set("id", &id);
                    summary.remove("key");
                    summary.remove("parent");
                });
            }
            Event::InteractionOpened { interaction } => {
                interaction.session = id.into();
                edit(&["event", "interaction"], &|it| it.set("session", &id));
            }
            _ => {}
        }
        match stored {
            Some(stored) => push_json_line(journal, &stored),
            None => push_json_line(journal, &self.frame),
        }
    }
}

/// Appends a frame that completes an item which another run left open. The item is written as it
/// stood in that run's line `opened`, but for how it ended.
pub(crate) fn push_completion(journal: &mut Vec<u8>, frame: &Frame, opened: &[u8]) {
    match completion(frame, opened) {
        Some(line) => push_json_line(journal, &line),
        None => push_json_line(journal, frame),
    }
}

fn completion(frame: &Frame, opened: &[u8]) -> Option<Object> {
    let item = frame.event.item()?;
    let opened: Object = serde_json::from_slice(opened).ok()?;
    let mut stored: Object = opened.get::<Object>("event")?.get("item")?;
    stored.set("status", &item.status);
    stored.set("completedAt", &item.completed_at);
    if let Body::ToolCall { output, .. } = &item.body {
        stored.edit(&["body"], |body| body.set("output", output));
    }
    let mut line: Object = serde_json::from_str(to_raw_value(frame).ok()?.get()).ok()?;
    line.edit(&["event"], |event| event.set("item", &stored));
    Some(line)
}
