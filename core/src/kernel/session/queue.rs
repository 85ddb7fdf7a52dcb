//! The prompts that wait for their turn.

use crate::frame::{Event, QueueEntry};
use crate::kernel::index::Index;
use crate::kernel::log::Log;
use crate::prelude::*;

pub(crate) fn set_queue(log: &mut Log, index: &mut Index, mut entries: Vec<QueueEntry>) {
    (1..)
        .zip(&mut entries)
        .for_each(|(position, entry)| entry.position = position);
    index.queue_revision += 1;
    log.emit(Event::QueueChanged {
        revision: index.queue_revision,
        entries,
    });
}
