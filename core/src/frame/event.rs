//! Frames and events.

use super::{
    Answer, Answerer, Compacted, Context, Error, Interaction, Item, Level, Origin, Part,
    SessionConfig, Summary, TurnOrigin, TurnStatus, Usage, Withdrawal,
};
use crate::io::Time;
use crate::prelude::*;

wire! {
    /// One thing that happened in a session.
    pub struct Frame {
        /// Rises within a session, and is never used twice.
        pub seq: u64,
        pub ts: Time,
        pub session: String,
        /// The intent that led to it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub cause: Option<String>,
        pub event: Event,
    }

    #[serde(tag = "type", rename_all_fields = "camelCase")]
    pub enum Event {
        /// The first frame of a session, and of a run that reopens one.
        #[non_exhaustive]
        SessionUpdated { summary: Box<Summary> },
        #[non_exhaustive]
        SessionClosed { reason: CloseReason },
        #[non_exhaustive]
        TurnStarted { turn: String, inputs: Vec<String>, origin: TurnOrigin },
        /// A request is being made again. The `dropped` items came from the broken reply, and no
        /// longer exist.
        #[non_exhaustive]
        TurnRetrying { turn: String, attempt: u32, max: u32, delay_ms: u64, dropped: Vec<String>, reason: String },
        /// One model round is over.
        #[non_exhaustive]
        TurnUsage { turn: String, usage: Usage, context: Context },
        /// Comes exactly once a turn. The usage includes summaries and subagents.
        #[non_exhaustive]
        TurnCompleted { turn: String, status: TurnStatus, usage: Usage },
        #[non_exhaustive]
        ItemStarted { item: Box<Item> },
        #[non_exhaustive]
        ItemUpdated { item: Box<Item> },
        /// Overrules the deltas before it.
        #[non_exhaustive]
        ItemCompleted { item: Box<Item> },
        /// Live only. `n` counts the item's deltas from 0.
        #[non_exhaustive]
        ItemDelta { item: String, n: u64, kind: DeltaKind, data: String },
        #[non_exhaustive]
        QueueChanged { revision: u64, entries: Vec<QueueEntry> },
        #[non_exhaustive]
        InteractionOpened { interaction: Box<Interaction> },
        #[non_exhaustive]
        InteractionResolved { id: String, answer: Answer, by: Answerer },
        #[non_exhaustive]
        InteractionCancelled { id: String, reason: Withdrawal },
        #[non_exhaustive]
        IntentAck { intent: String, outcome: Ack },
        Compacted(Compacted),
        /// Each key that is given replaces the last value of that key.
        #[non_exhaustive]
        ConfigChanged { config: Box<SessionConfig> },
        /// Live only.
        #[non_exhaustive]
        Notice { level: Level, code: String, text: String },
        #[serde(other)]
        #[cfg_attr(test, schemars(skip))]
        Unknown,
    }

    #[serde(tag = "kind")]
    pub enum CloseReason {
        Client,
        Shutdown,
        Deleted,
        Error { message: String },
    }

    /// `tail` replaces what came before; the others append.
    #[derive(Copy)]
    pub enum DeltaKind {
        Text,
        Reasoning,
        Tail,
    }

    /// A prompt that waits for its turn. Positions start at 1.
    pub struct QueueEntry {
        pub intent: String,
        pub position: usize,
        pub preview: String,
        /// Whether it may join the running turn. bingo never merges prompts, so this is false.
        pub steerable: bool,
        pub origin: Origin,
        pub parts: Vec<Part>,
    }

    /// What became of an intent.
    #[serde(tag = "kind")]
    pub enum Ack {
        TurnStarted { turn: String },
        Queued { position: usize },
        Applied { result: Value },
        Rejected { error: Error },
    }
}

impl Event {
    /// Whether the event goes into the journal.
    pub fn is_durable(&self) -> bool {
        !matches!(self, Event::ItemDelta { .. } | Event::Notice { .. })
    }

    /// The item, if the event carries one whole.
    pub(crate) fn item(&self) -> Option<&Item> {
        match self {
            Event::ItemStarted { item }
            | Event::ItemUpdated { item }
            | Event::ItemCompleted { item } => Some(item),
            _ => None,
        }
    }
}
