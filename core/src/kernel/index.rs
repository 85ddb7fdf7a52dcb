//! What a journal says about a session, and how a turn that died with its process is closed.

use super::log::Log;
use crate::frame::{
    Ack, Body, Code, Error, Event, Frame, Item, SessionState, Status, ToolOutput, TurnOrigin,
    TurnStatus, Withdrawal,
};
use crate::prelude::*;

const UNKNOWN: &str = "bingo was stopped while this call ran, so its outcome is unknown. It has not been run again: \
    check its effects first.";
const NOT_RUN: &str = "This call was not run: bingo was stopped before it began.";

/// Indexes over a session's frames, so that nothing is looked up by scanning them.
#[derive(Default)]
pub(super) struct Index {
    pub acks: BTreeMap<String, Ack>,
    pub call_ids: BTreeSet<String>,
    /// Each file's stamp when the model last saw it.
    pub stamps: BTreeMap<String, String>,
    pub queue_revision: u64,
    /// Whether the journal ends between a prompt and the start of its turn.
    owes_a_turn: bool,
}

impl Index {
    pub(super) fn observe_call(&mut self, item: &Item) {
        if let Body::ToolCall { call_id, .. } = &item.body {
            self.call_ids.insert(call_id.clone());
        }
        if let (Some(path), Some(stamp)) = (
            item.meta["file"]["path"].as_str(),
            item.meta["file"]["stamp"].as_str(),
        ) {
            self.stamps.insert(path.into(), stamp.into());
        }
    }

    /// An intent counts as carried out from its first effect, even if the process died before the
    /// `intentAck`.
    pub(super) fn observe(&mut self, frame: &Frame, is_in_turn: bool) {
        match &frame.event {
            Event::TurnStarted { .. } => self.owes_a_turn = false,
            Event::IntentAck { intent, outcome } => {
                drop(self.acks.insert(intent.clone(), outcome.clone()))
            }
            Event::QueueChanged { revision, entries } => {
                self.queue_revision = *revision;
                for entry in entries {
                    self.acks
                        .entry(entry.intent.clone())
                        .or_insert(Ack::Queued {
                            position: entry.position,
                        });
                }
            }
            Event::ItemStarted { item } | Event::ItemCompleted { item } => {
                if let (Some(intent), Some(turn)) = (&item.intent, &item.turn) {
                    self.acks
                        .entry(intent.clone())
                        .or_insert(Ack::TurnStarted { turn: turn.clone() });
                    self.owes_a_turn = !is_in_turn;
                }
                self.observe_call(item);
            }
            _ => {}
        }
    }
}

/// The items of the latest turn that have not been completed.
pub(super) fn open_items(state: &SessionState) -> Vec<Item> {
    let Some(last) = state.items.last() else {
        return Vec::new();
    };
    let round = state
        .items
        .iter()
        .rev()
        .take_while(|item| item.turn == last.turn && item.round == last.round);
    let mut open: Vec<Item> = round
        .filter(|item| item.status.is_open())
        .cloned()
        .collect();
    open.reverse();
    open
}

/// Finishes, with frames, whatever the journal's last writer left open.
pub(super) fn close_lost_turn(log: &mut Log, index: &mut Index) {
    // A prompt is journaled first, then its leaving the queue, and then the start of its turn.
    if let Some(Item {
        id,
        turn: Some(turn),
        intent,
        ..
    }) = log
        .state
        .items
        .last()
        .filter(|_| index.owes_a_turn)
        .cloned()
    {
        if log
            .state
            .queue
            .first()
            .is_some_and(|entry| Some(&entry.intent) == intent.as_ref())
        {
            let rest = log.state.queue[1..].to_vec();
            super::session::set_queue(log, index, rest);
        }
        log.emit(Event::TurnStarted {
            turn,
            inputs: vec![id],
            origin: TurnOrigin::Submit,
        });
    }
    let Some(turn) = log.state.turn.clone() else {
        return;
    };
    for interaction in log.state.interactions.clone() {
        log.emit(Event::InteractionCancelled {
            id: interaction.id,
            reason: Withdrawal::SessionClosed,
        });
    }
    for mut item in open_items(&log.state) {
        if let Body::ToolCall { output, .. } = &mut item.body {
            *output = Some(ToolOutput::error(if item.status == Status::Running {
                UNKNOWN
            } else {
                NOT_RUN
            }));
        }
        log.complete(item, Status::Interrupted);
    }
    let error = Error::new(
        Code::TurnLost,
        "the process that ran this turn ended before the turn did",
    );
    log.emit(Event::TurnCompleted {
        turn: turn.id,
        status: TurnStatus::Failed { error },
        usage: turn.usage,
    });
}
