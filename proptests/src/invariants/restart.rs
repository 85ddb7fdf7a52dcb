//! The checks across a restart.

use std::collections::{BTreeMap, BTreeSet};

use bingo_core::frame::{Frame, SessionState};

use crate::model::random::marks;
use crate::{Fault, Run};

fn prompts(state: &SessionState) -> Vec<&String> {
    state
        .items
        .iter()
        .filter_map(|item| item.intent.as_ref())
        .chain(state.queue.iter().map(|entry| &entry.intent))
        .collect()
}

/// What must survive from one run to the next.
pub(crate) fn check_restart(first: &Run, next: &Run) {
    assert!(
        !next.stderr.contains("code=STORAGE") && !next.stderr.contains("code=SESSION_"),
        "the session does not reopen: {}",
        next.stderr
    );
    let (before, after) = (&first.state, &next.state);
    let all = prompts(after);
    assert_eq!(
        all.len(),
        all.iter().collect::<BTreeSet<_>>().len(),
        "an intent was carried out twice"
    );
    assert!(
        prompts(before).iter().all(|prompt| all.contains(prompt)),
        "a prompt was lost"
    );
    let finished = before
        .items
        .iter()
        .filter(|item| item.completed_at.is_some());
    assert!(
        finished.into_iter().all(|item| after.items.contains(item)),
        "a finished item was lost or changed"
    );
    let earlier: BTreeSet<&str> = first
        .spawned
        .iter()
        .flat_map(|command| marks(command))
        .collect();
    assert!(
        !next
            .spawned
            .iter()
            .flat_map(|command| marks(command))
            .any(|mark| earlier.contains(mark)),
        "a command ran again after a restart"
    );
    if first.fault != Some(Fault::PowerCut) {
        let used: BTreeMap<(&String, u64), &Frame> = first
            .shown
            .iter()
            .map(|frame| ((&frame.session, frame.seq), frame))
            .collect();
        let reused = next.frames().iter().find(|frame| {
            used.get(&(&frame.session, frame.seq))
                .is_some_and(|old| old != frame)
        });
        assert!(reused.is_none(), "a seq was used twice: {reused:?}");
    }
}
