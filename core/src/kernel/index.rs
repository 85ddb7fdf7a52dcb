//! What a session looks up often, kept beside its state so that a round never scans the transcript.

use crate::frame::{Ack, Body, Event, Frame, Item, SessionState, TOLD_TASK, TaskEnd};
use crate::prelude::*;
use crate::tool;

/// A running session keeps it up as it goes, and a reopened one builds it from its journal.
#[derive(Default)]
pub(super) struct Index {
    /// The outcome of each intent, to give again if the intent is sent again.
    pub acks: BTreeMap<String, Ack>,
    /// The ids that calls have had. An API refuses a conversation that has one twice.
    pub call_ids: BTreeSet<String>,
    /// Each file's stamp when the model last saw it, by its path.
    pub stamps: BTreeMap<String, String>,
    /// The receipts for the versions of files that are in the session's record of changes.
    pub stored: BTreeSet<String>,
    /// The instruction files that calls have brought since the last compaction, by their real
    /// paths.
    pub instructions: BTreeSet<String>,
    /// The ends of background tasks that the model has not been told.
    pub untold: Vec<TaskEnd>,
    /// That of the last `queueChanged`.
    pub queue_revision: u64,
    /// Whether the journal ends between a prompt and the start of its turn.
    pub owes_a_turn: bool,
}

impl Index {
    /// Takes a stored frame. An intent counts as carried out from its first effect, even if the
    /// process died before the `intentAck`.
    pub(super) fn observe(&mut self, frame: &Frame, is_in_turn: bool) {
        match &frame.event {
            Event::TurnStarted { turn, .. } => {
                self.owes_a_turn = false;
                if let Some(intent) = &frame.cause {
                    self.assume_ack(intent, Ack::TurnStarted { turn: turn.clone() });
                }
            }
            Event::Compacted(_) | Event::HistoryCut(_) => self.instructions.clear(),
            Event::TaskEnded(end) => self.observe_end(end),
            Event::IntentAck { intent, outcome } => {
                self.acks.insert(intent.clone(), outcome.clone());
            }
            Event::QueueChanged { revision, entries } => {
                self.queue_revision = *revision;
                for entry in entries {
                    let position = entry.position;
                    self.assume_ack(&entry.intent, Ack::Queued { position });
                }
            }
            Event::ItemStarted { item } | Event::ItemCompleted { item } => {
                if let Some(intent) = &item.intent
                    && let Some(turn) = item.turn.clone()
                {
                    self.assume_ack(intent, Ack::TurnStarted { turn });
                    self.owes_a_turn = !is_in_turn;
                }
                self.observe_item(item);
            }
            _ => {}
        }
    }

    pub(super) fn observe_end(&mut self, end: &TaskEnd) {
        self.untold.extend(end.task.background.then(|| end.clone()));
    }

    /// Notes a call's id, the file that it read or wrote, and what an item told the model.
    pub(super) fn observe_item(&mut self, item: &Item) {
        self.untold.retain(|it| item.meta[TOLD_TASK] != it.task.id);
        if let Body::ToolCall { call_id, .. } = &item.body {
            self.call_ids.insert(call_id.clone());
        }
        let given = item.meta["instructions"].as_array().into_iter().flatten();
        self.instructions
            .extend(given.filter_map(Value::as_str).map(String::from));
        for file in tool::files_in(&item.meta) {
            self.stored
                .extend(file["stored"].as_str().map(String::from));
            if let Some((path, stamp)) = file["path"].as_str().zip(file["stamp"].as_str()) {
                self.stamps.insert(path.into(), stamp.into());
            }
        }
    }

    fn assume_ack(&mut self, intent: &str, outcome: Ack) {
        self.acks.entry(intent.into()).or_insert(outcome);
    }
}

/// The items that have not been completed. Only the latest round can have any.
pub(super) fn open_items(state: &SessionState) -> Vec<Item> {
    let Some(last) = state.items.last() else {
        return Vec::new();
    };
    let is_earlier = |item: &Item| item.turn != last.turn || item.round != last.round;
    let start = state.items.iter().rposition(is_earlier);
    let round = &state.items[start.map_or(0, |at| at + 1)..];
    let open = round.iter().filter(|item| item.status.is_open());
    open.cloned().collect()
}
