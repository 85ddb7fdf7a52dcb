//! The checks on what the journals hold: all that opens is closed, and is written before it is
//! shown.

use std::collections::BTreeSet;

use bingo_core::frame::{Body, Event, Frame, Item, Status};

use super::is_complete;
use crate::model::random::BROKEN;
use crate::{Fault, Plan, Run};

pub(super) fn check(plan: &Plan, run: &Run) {
    for frames in run.journals.values() {
        check_journal(frames);
    }
    if is_complete(run) && run.fault.is_none() {
        check_clean_end(plan, run);
    }
    // These two faults lose what bingo did set out to write.
    if !matches!(run.fault, Some(Fault::PowerCut | Fault::JournalFails)) {
        check_write_ahead(run);
    }
}

/// The ids of one journal's turns, items and questions.
#[derive(Default)]
struct Ids<'a> {
    open: BTreeSet<&'a str>,
    closed: BTreeSet<&'a str>,
}

impl<'a> Ids<'a> {
    fn open(&mut self, id: &'a str) {
        let is_new = self.open.insert(id);
        assert!(is_new, "{id} is opened twice");
    }

    fn close(&mut self, id: &'a str) {
        let was_open = self.open.remove(id);
        let is_first = self.closed.insert(id);
        assert!(
            was_open && is_first,
            "{id} is closed twice, or was never opened"
        );
    }
}

/// Every turn, item, question and task is closed exactly once. A task does not outlive its session,
/// nor any other its turn.
fn check_journal(frames: &[Frame]) {
    assert!(
        frames.is_sorted_by(|one, next| one.seq < next.seq),
        "seq does not rise"
    );
    let (mut ids, mut tasks) = (Ids::default(), Ids::default());
    for frame in frames {
        match &frame.event {
            Event::TurnStarted { turn, .. } => ids.open(turn),
            Event::ItemStarted { item, .. } => ids.open(&item.id),
            Event::InteractionOpened { interaction, .. } => ids.open(&interaction.id),
            Event::TaskStarted(task) => tasks.open(&task.id),
            Event::TaskEnded(end) => tasks.close(&end.task.id),
            Event::SessionClosed { .. } => {
                assert!(tasks.open.is_empty(), "a task outlived its session");
            }
            Event::TurnRetrying { dropped, .. } => {
                for id in dropped {
                    ids.close(id);
                }
            }
            Event::ItemCompleted { item, .. } => {
                check_completed(item);
                // An item may be complete from its first frame.
                ids.open.insert(&item.id);
                ids.close(&item.id);
            }
            Event::InteractionResolved { id, .. } | Event::InteractionCancelled { id, .. } => {
                ids.close(id);
            }
            Event::TurnCompleted { turn, .. } => {
                ids.close(turn);
                assert!(ids.open.is_empty(), "a turn ended with {:?} open", ids.open);
            }
            _ => {}
        }
    }
}

fn check_completed(item: &Item) {
    assert!(
        !matches!(item.body, Body::ToolCall { output: None, .. }),
        "a call ended with no result"
    );
    let is_broken = matches!(&item.body, Body::Assistant { text, .. } if text.contains(BROKEN));
    // A transcript does not say that an answer was cut short.
    assert!(
        !is_broken || item.status == Status::Interrupted || item.meta["imported"] == true,
        "part of a broken reply was kept"
    );
}

/// A run that met no fault closes its session, unless it failed, and lets go of its journals.
fn check_clean_end(plan: &Plan, run: &Run) {
    let never_opened = run.state.seq == 0;
    let is_closed = run.state.closed && run.state.turn.is_none();
    // A completed job is shown from its journal, which stays as an earlier kill left it.
    let was_recalled = plan.run.job.is_some() && run.requests.is_empty();
    assert!(
        never_opened || is_closed || was_recalled || run.code == Some(1),
        "the session was left open"
    );
    assert!(run.disk.locks.is_empty(), "a journal was left locked");
}

/// Every durable frame on stdout is in a journal, unless the run keeps none or deleted that one.
fn check_write_ahead(run: &Run) {
    let journaled: BTreeSet<(&String, u64)> = run
        .journals
        .values()
        .flatten()
        .map(|frame| (&frame.session, frame.seq))
        .collect();
    if journaled.is_empty() {
        return;
    }
    let removed = &run.disk.removed;
    for frame in &run.shown {
        let was_deleted = removed.iter().any(|path| path.contains(&frame.session));
        if frame.event.is_durable() && !was_deleted {
            assert!(
                journaled.contains(&(&frame.session, frame.seq)),
                "a frame was shown before it was written: {frame:?}"
            );
        }
    }
}
