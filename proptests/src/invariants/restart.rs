//! The checks across a restart: nothing that the first run journaled is lost, and nothing that it
//! did is done again.

use std::collections::{BTreeMap, BTreeSet};

use bingo_core::frame::{Event, Frame, SessionState};

use crate::model::random::marks;
use crate::{Fault, Run};

/// `next` ran on the disk that `first` left.
pub(crate) fn check_restart(first: &Run, next: &Run) {
    assert!(
        !next.stderr.contains("code=STORAGE") && !next.stderr.contains("code=SESSION_"),
        "the session does not reopen: {}",
        next.stderr
    );
    // A power cut takes from the journal alone. A transcript that goes further then takes its
    // place.
    let is_cut = |frame: &Frame| matches!(frame.event, Event::HistoryCut(_));
    if next.frames().iter().any(is_cut) {
        assert_eq!(
            first.fault,
            Some(Fault::PowerCut),
            "the history was cut, though nothing went on elsewhere"
        );
    } else {
        check_state_is_kept(&first.state, &next.state);
    }
    super::transcript::check_agrees(first, next);
    assert!(
        command_marks(first).is_disjoint(&command_marks(next)),
        "a command ran again after a restart"
    );
    assert!(
        next.requests
            .first()
            .is_none_or(|request| request.json["model"] != "spare"),
        "the fallback model outlived its turn"
    );
    // A power cut can take back frames that a client has seen.
    if first.fault != Some(Fault::PowerCut) {
        check_seq_is_not_reused(first, next);
    }
}

fn check_state_is_kept(before: &SessionState, after: &SessionState) {
    let all = intents(after);
    let distinct: BTreeSet<&String> = all.iter().copied().collect();
    assert_eq!(all.len(), distinct.len(), "an intent was carried out twice");
    assert!(
        intents(before).iter().all(|intent| all.contains(intent)),
        "a prompt was lost"
    );
    for item in &before.items {
        assert!(
            item.completed_at.is_none() || after.items.contains(item),
            "a finished item was lost or changed"
        );
    }
}

/// A client that reconnects must not be given another frame under a `seq` that it has seen.
fn check_seq_is_not_reused(first: &Run, next: &Run) {
    let shown: BTreeMap<(&String, u64), &Frame> = first
        .shown
        .iter()
        .map(|frame| ((&frame.session, frame.seq), frame))
        .collect();
    for frame in next.frames() {
        if let Some(&earlier) = shown.get(&(&frame.session, frame.seq)) {
            assert!(earlier == frame, "a seq was used twice: {frame:?}");
        }
    }
}

/// The intents of a session's prompts, both those that were taken up and those that wait.
fn intents(state: &SessionState) -> Vec<&String> {
    let taken = state.items.iter().filter_map(|item| item.intent.as_ref());
    let queued = state.queue.iter().map(|entry| &entry.intent);
    taken.chain(queued).collect()
}

fn command_marks(run: &Run) -> BTreeSet<&str> {
    run.spawned
        .iter()
        .flat_map(|command| marks(command))
        .collect()
}
