//! The checks on what the journals hold.

use std::collections::BTreeSet;

use bingo_core::frame::{Body, Event, Status};

use super::is_complete;
use crate::model::random::BROKEN;
use crate::{Fault, Run};

/// Every turn, item and question is closed exactly once.
pub(super) fn check(run: &Run) {
    for frames in run.journals.values() {
        let (mut open, mut closed) = (BTreeSet::new(), BTreeSet::new());
        assert!(
            frames.is_sorted_by(|one, next| one.seq < next.seq),
            "seq does not rise"
        );
        for frame in frames {
            let (opens, closes): (Option<&String>, &[String]) = match &frame.event {
                Event::TurnStarted { turn, .. } => (Some(turn), &[]),
                Event::ItemStarted { item, .. } => (Some(&item.id), &[]),
                Event::InteractionOpened { interaction, .. } => (Some(&interaction.id), &[]),
                Event::TurnRetrying { dropped, .. } => (None, dropped),
                Event::ItemCompleted { item, .. } => {
                    assert!(
                        !matches!(item.body, Body::ToolCall { output: None, .. }),
                        "a call ended with no result"
                    );
                    let is_broken =
                        matches!(&item.body, Body::Assistant { text, .. } if text.contains(BROKEN));
                    assert!(
                        !is_broken || item.status == Status::Interrupted,
                        "part of a broken reply was kept"
                    );
                    (
                        Some(&item.id).filter(|id| !open.contains(*id)),
                        std::slice::from_ref(&item.id),
                    )
                }
                Event::TurnCompleted { turn: id, .. }
                | Event::InteractionResolved { id, .. }
                | Event::InteractionCancelled { id, .. } => (None, std::slice::from_ref(id)),
                _ => continue,
            };
            assert!(
                opens.is_none_or(|id| open.insert(id.clone())),
                "{opens:?} is opened twice"
            );
            assert!(
                closes
                    .iter()
                    .all(|id| open.remove(id) && closed.insert(id.clone())),
                "{closes:?} is closed twice, or was never opened"
            );
            assert!(
                !matches!(frame.event, Event::TurnCompleted { .. }) || open.is_empty(),
                "a turn ended with {open:?} open"
            );
        }
    }
    if is_complete(run) && run.fault.is_none() {
        let state = &run.state;
        assert!(
            state.seq == 0 || state.closed && state.turn.is_none() || run.code == Some(1),
            "the session was left open"
        );
        assert!(run.disk.locks.is_empty(), "a journal was left locked");
    }
    if !matches!(run.fault, Some(Fault::PowerCut | Fault::JournalFails)) {
        let journaled: BTreeSet<(&String, u64)> = run
            .journals
            .values()
            .flatten()
            .map(|frame| (&frame.session, frame.seq))
            .collect();
        let unwritten = run
            .shown
            .iter()
            .filter(|frame| {
                !run.disk
                    .removed
                    .iter()
                    .any(|path| path.contains(&frame.session))
            })
            .find(|frame| {
                frame.event.is_durable() && !journaled.contains(&(&frame.session, frame.seq))
            });
        assert!(
            unwritten.is_none() || journaled.is_empty(),
            "a frame was shown before it was written: {unwritten:?}"
        );
    }
}
