//! The prompts that wait for their turn. The queue is part of the session's state, so it is
//! changed only by a frame, and survives the process.

use crate::frame::{Error, Event, Origin, Part, QueueEntry};
use crate::kernel::index::Index;
use crate::kernel::log::Log;
use crate::prelude::*;
use crate::util::text::{head, one_line};

const LIMIT: usize = 256;
const PREVIEW_BYTES: usize = 80;

/// Adds a prompt at the end, and gives its position.
pub(super) fn push(
    log: &mut Log,
    index: &mut Index,
    intent: &str,
    parts: Vec<Part>,
    origin: Origin,
) -> Result<usize, Error> {
    let position = log.state.queue.len() + 1;
    if position > LIMIT {
        let why = format!("{LIMIT} prompts are waiting already");
        return Err(Error::invalid(why));
    }
    let mut entries = log.state.queue.clone();
    entries.push(QueueEntry {
        intent: intent.into(),
        position,
        preview: one_line(&head(&Part::join(&parts), PREVIEW_BYTES)),
        steerable: false,
        origin,
        parts,
    });
    replace(log, index, entries);
    Ok(position)
}

/// Takes out the first prompt, once that is in the history.
pub(super) fn pop(log: &mut Log, index: &mut Index) {
    let rest = log.state.queue.iter().skip(1).cloned().collect();
    replace(log, index, rest);
}

fn replace(log: &mut Log, index: &mut Index, mut entries: Vec<QueueEntry>) {
    for (at, entry) in entries.iter_mut().enumerate() {
        entry.position = at + 1;
    }
    index.queue_revision += 1;
    log.emit(Event::QueueChanged {
        revision: index.queue_revision,
        entries,
    });
}
