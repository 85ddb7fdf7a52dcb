//! The prompts that wait for their turn. The queue is part of the session's state, so it is
//! changed only by a frame, and survives the process.

use super::index::Index;
use super::log::Log;
use super::message::{Priority, Submission};
use crate::frame::{Error, Event, Part, QueueEntry};
use crate::prelude::*;
use crate::util::text::{head, one_line};

const LIMIT: usize = 256;
const PREVIEW_BYTES: usize = 80;

/// Adds a prompt behind all that have its priority or a higher one, and gives its position.
pub(super) fn push(
    log: &mut Log,
    index: &mut Index,
    intent: &str,
    prompt: Submission,
) -> Result<usize, Error> {
    if log.state.queue.len() >= LIMIT {
        let why = format!("{LIMIT} prompts are waiting already");
        return Err(Error::invalid(why));
    }
    let mut entries = log.state.queue.clone();
    let at = entries.partition_point(|entry| priority(entry) >= prompt.priority);
    let entry = QueueEntry {
        intent: intent.into(),
        position: at + 1,
        preview: one_line(&head(&Part::join(&prompt.parts), PREVIEW_BYTES)),
        steerable: prompt.priority == Priority::Next,
        urgent: prompt.priority == Priority::Now,
        origin: prompt.origin,
        parts: prompt.parts,
        meta: prompt.meta,
    };
    entries.insert(at, entry);
    replace(log, index, entries);
    Ok(at + 1)
}

fn priority(entry: &QueueEntry) -> Priority {
    match (entry.urgent, entry.steerable) {
        (true, _) => Priority::Now,
        (_, true) => Priority::Next,
        _ => Priority::Later,
    }
}

/// Takes a prompt out if it is there, once that is in the history.
pub(super) fn remove(log: &mut Log, index: &mut Index, intent: &str) {
    let others = log.state.queue.iter().filter(|it| it.intent != intent);
    let others = Vec::from_iter(others.cloned());
    if others.len() < log.state.queue.len() {
        replace(log, index, others);
    }
}

/// Drops every prompt, and gives their intents.
pub(super) fn clear(log: &mut Log, index: &mut Index) -> Vec<String> {
    let intents = Vec::from_iter(log.state.queue.iter().map(|it| it.intent.clone()));
    if !intents.is_empty() {
        replace(log, index, Vec::new());
    }
    intents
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
