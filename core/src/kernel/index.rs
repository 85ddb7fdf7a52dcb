//! What a journal says about a session, and how a turn that died with its process is closed.

use crate::frame::{Ack, Body, Event, Frame, Item, SessionState};
use crate::prelude::*;

/// Indexes over a session's frames, so that nothing is looked up by scanning them.
#[derive(Default)]
pub(crate) struct Index {
    pub acks: BTreeMap<String, Ack>,
    pub call_ids: BTreeSet<String>,
    /// Each file's stamp when the model last saw it.
    pub stamps: BTreeMap<String, String>,
    pub queue_revision: u64,
    /// Whether the journal ends between a prompt and the start of its turn.
    pub owes_a_turn: bool,
}

impl Index {
    pub(crate) fn observe_call(&mut self, item: &Item) {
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
    pub(crate) fn observe(&mut self, frame: &Frame, is_in_turn: bool) {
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
pub(crate) fn open_items(state: &SessionState) -> Vec<Item> {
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
