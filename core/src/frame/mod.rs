//! The one event model. A [`Frame`] is all that a session tells the world, and [`SessionState`] is
//! a fold of them.
//!
//! Fields and variants may be added. Reading an event or a body that this version lacks gives
//! `Unknown`.

/// Declares types of the wire format: camelCase keys, and a place in the JSON Schema that a test
/// generates.
macro_rules! wire {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(rename_all = "camelCase")]
        #[non_exhaustive]
        $item
    )*};
}

mod error;
mod final_answer;
mod interaction;
mod item;
mod state;

pub use error::{Code, Error};
pub(crate) use final_answer::{CONTINUE, FinalAnswer, TYPED_ANSWER};
pub use interaction::{Answer, Answerer, Choice, Interaction, Preview, Question, Withdrawal};
pub use item::{Body, Item, Level, Origin, Part, Status, ToolOutput};
pub use state::{
    Compacted, KernelConfig, LastTurn, OpenTurn, SessionConfig, SessionRules, SessionState,
    ToolSpec,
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

    #[derive(Default)]
    pub struct Summary {
        pub id: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub key: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub title: Option<String>,
        pub cwd: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub parent: Option<Parent>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub provider: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub model: Option<String>,
        pub created_at: Time,
        pub updated_at: Time,
        pub usage: Usage,
        pub busy: bool,
    }

    /// The session, and the call in it, that started a subagent.
    pub struct Parent {
        pub session: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub item: Option<String>,
    }

    /// Input tokens leave out those read from or written to a cache. Output tokens include
    /// reasoning.
    #[derive(Copy, Default)]
    pub struct Usage {
        pub input_tokens: u64,
        pub output_tokens: u64,
        pub cache_read_tokens: u64,
        pub cache_write_tokens: u64,
        pub reasoning_tokens: u64,
    }

    /// The conversation's size in tokens, the model's window, and the size at which it is
    /// compacted.
    #[derive(Copy)]
    pub struct Context {
        pub used: u64,
        pub window: u64,
        pub trigger: u64,
    }

    #[serde(tag = "kind")]
    pub enum TurnStatus {
        Completed,
        Failed { error: Error },
        Interrupted { reason: InterruptReason },
    }

    #[derive(Copy)]
    pub enum InterruptReason {
        UserCancel,
        Shutdown,
    }

    #[derive(Copy)]
    pub enum TurnOrigin {
        Submit,
        Queue,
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

impl Usage {
    pub(crate) fn add(&mut self, more: Usage) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cache_read_tokens = self
            .cache_read_tokens
            .saturating_add(more.cache_read_tokens);
        self.cache_write_tokens = self
            .cache_write_tokens
            .saturating_add(more.cache_write_tokens);
        self.reasoning_tokens = self.reasoning_tokens.saturating_add(more.reasoning_tokens);
    }

    pub(crate) fn total(&self) -> u64 {
        [
            self.output_tokens,
            self.cache_read_tokens,
            self.cache_write_tokens,
        ]
        .into_iter()
        .fold(self.input_tokens, u64::saturating_add)
    }
}
