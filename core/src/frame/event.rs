//! [`Frame`], and the events that it carries.

use super::{
    Answer, Answerer, Compacted, Context, Error, Interaction, Item, Level, ModelUsage, Origin,
    Part, SessionConfig, Summary, Task, TaskEnd, TurnOrigin, TurnStatus, Usage, Withdrawal,
};
use crate::io::Time;
use crate::prelude::*;

wire! {
    /// One thing that happened in a session.
    pub struct Frame {
        /// Rises within a session, and is never used twice. It has gaps in a journal, which lacks
        /// the live events.
        pub seq: u64,
        /// When it happened, by the runtime's clock.
        pub ts: Time,
        /// The id of the session that it belongs to. A subagent's frames have the subagent's own.
        pub session: String,
        /// The intent that led to it, if one did.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub cause: Option<String>,
        /// What happened.
        pub event: Event,
    }

    /// What a frame tells. A reader passes over the events and fields that it does not know.
    #[serde(tag = "type", rename_all_fields = "camelCase")]
    pub enum Event {
        /// The first frame of a session, and of a run that reopens one.
        #[non_exhaustive]
        SessionUpdated {
            /// Replaces any earlier summary.
            summary: Box<Summary>,
        },
        /// The last frame of a session in this run. Unless it was deleted, a stored session can be
        /// opened again.
        #[non_exhaustive]
        SessionClosed {
            /// Who or what closed it.
            reason: CloseReason,
        },
        /// Work on a prompt begins. A session runs one turn at a time.
        #[non_exhaustive]
        TurnStarted {
            /// The new turn's id, which its items and its other events repeat.
            turn: String,
            /// The ids of the items that hold its prompt. Empty for a turn that has none. A turn
            /// that carries an unfinished one on has that one's.
            inputs: Vec<String>,
            /// Whether its prompt had to wait.
            origin: TurnOrigin,
        },
        /// A request to the model failed, and is being made again.
        #[non_exhaustive]
        TurnRetrying {
            /// The id of the running turn.
            turn: String,
            /// Which retry of this request it is, from 1.
            attempt: u32,
            /// How many retries a request is allowed.
            max: u32,
            /// The wait before it is sent, in milliseconds.
            delay_ms: u64,
            /// The ids of the items that came from the broken reply. They no longer exist.
            dropped: Vec<String>,
            /// The failure's message, for a person.
            reason: String,
        },
        /// The model has finished its reply of one round.
        #[non_exhaustive]
        TurnUsage {
            /// The id of the running turn.
            turn: String,
            /// The tokens of this round alone.
            usage: Usage,
            /// How full the model's window is after it.
            context: Context,
        },
        /// Comes exactly once a turn, however that ends.
        #[non_exhaustive]
        TurnCompleted {
            /// The id of the turn that ended.
            turn: String,
            /// How it ended.
            status: TurnStatus,
            /// The sum for the turn, which includes summaries and subagents.
            usage: Usage,
            /// What those tokens cost in US dollars, as far as prices or the provider tell. It is
            /// absent for nothing, and for a subagent, whose cost is in its root's turn.
            #[serde(rename = "costUsd", default, skip_serializing_if = "Option::is_none")]
            cost_usd: Option<serde_json::Number>,
            /// The same by model. A subagent's is in its root's turn here too.
            #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
            models: BTreeMap<String, ModelUsage>,
        },
        /// An item that is not finished joins the transcript.
        #[non_exhaustive]
        ItemStarted {
            /// As it is so far. Deltas may add to its text.
            item: Box<Item>,
        },
        /// An unfinished item changed, as when a tool call starts to run.
        #[non_exhaustive]
        ItemUpdated {
            /// Replaces the item with the same id.
            item: Box<Item>,
        },
        /// An item has its last form, which overrules the deltas before it. It need not have been
        /// started.
        #[non_exhaustive]
        ItemCompleted {
            /// Replaces the item with the same id, or else is appended. Its status says how it
            /// ended.
            item: Box<Item>,
        },
        /// More text for an item that the model is writing. It is live only: no journal holds it.
        #[non_exhaustive]
        ItemDelta {
            /// The id of an item that has been started.
            item: String,
            /// Counts the item's deltas from 0.
            n: u64,
            /// What the text is, and whether it is appended.
            kind: DeltaKind,
            /// The new text.
            data: String,
        },
        /// A prompt joined or left the queue.
        #[non_exhaustive]
        QueueChanged {
            /// Rises by 1 with each change.
            revision: u64,
            /// The whole queue, starting with the prompt that runs next.
            entries: Vec<QueueEntry>,
        },
        /// A tool call waits for an answer.
        #[non_exhaustive]
        InteractionOpened {
            /// The question, which stays open until it is resolved or cancelled.
            interaction: Box<Interaction>,
        },
        /// A question was answered.
        #[non_exhaustive]
        InteractionResolved {
            /// The id of the interaction.
            id: String,
            /// The answer that was accepted.
            answer: Answer,
            /// Who gave it.
            by: Answerer,
        },
        /// A question was withdrawn with no answer, so a client should stop showing it.
        #[non_exhaustive]
        InteractionCancelled {
            /// The id of the interaction.
            id: String,
            /// Why no answer is needed any more.
            reason: Withdrawal,
        },
        /// The outcome of an intent. One that is sent again is acknowledged again, and not carried
        /// out again.
        #[non_exhaustive]
        IntentAck {
            /// The id that the client made up for it.
            intent: String,
            /// What became of it.
            outcome: Ack,
        },
        /// A summary stands for the older items in what the model is sent. The transcript keeps
        /// them all.
        Compacted(Compacted),
        /// Each key that is given replaces the last value of that key.
        #[non_exhaustive]
        ConfigChanged {
            /// Only the keys that are set by this change.
            config: Box<SessionConfig>,
        },
        /// Something for the user to read, which the model is not told. It is live only: no journal
        /// holds it.
        #[non_exhaustive]
        Notice {
            /// How serious it is.
            level: Level,
            /// Its kind, in capitals, for a program to match on.
            code: String,
            /// The message, for a person.
            text: String,
        },
        /// The running turn is an attempt at a job, and the job has got further.
        JobUpdated(JobProgress),
        /// A subagent or a background command begins.
        TaskStarted(Box<Task>),
        /// Comes exactly once a task, before its session closes.
        TaskEnded(Box<TaskEnd>),
        /// The history goes on from an earlier point. This comes only as a session opens.
        HistoryCut(HistoryCut),
        /// An event that this version does not know. The reducer passes over it.
        #[serde(other)]
        #[cfg_attr(test, schemars(skip))]
        Unknown,
    }

    /// Where a session's history was cut. The journal still has the frames of what has gone.
    pub struct HistoryCut {
        /// The id of the first item that no longer exists. Nor does any that followed it.
        pub from: String,
    }

    /// What a later attempt at a job must know, even if this one is killed.
    #[derive(Default)]
    pub struct JobProgress {
        /// The tokens of all its attempts, with their summaries and subagents.
        pub tokens: u64,
        /// What those cost in US dollars, as far as is known. It is absent for nothing.
        #[serde(rename = "costUsd", default, skip_serializing_if = "Option::is_none")]
        pub cost_usd: Option<serde_json::Number>,
        /// Whether the model has given its whole answer, so that only hooks are left.
        pub answered: bool,
    }

    /// Why a session closed.
    #[serde(tag = "kind")]
    pub enum CloseReason {
        /// Whoever opened it is done with it: a client, or the call that started a subagent.
        Client,
        /// The server is stopping, and closes every session.
        Shutdown,
        /// A client asked for it to be deleted, with its journal.
        Deleted,
        /// It cannot go on, because its journal cannot be written.
        Error {
            /// What failed, for a person.
            message: String,
        },
        /// A reason that this version does not know. The session has closed all the same.
        #[serde(other)]
        #[cfg_attr(test, schemars(skip))]
        Unknown,
    }

    /// How a delta changes its item.
    #[derive(Copy)]
    pub enum DeltaKind {
        /// It is appended to an answer.
        Text,
        /// It is appended to reasoning.
        Reasoning,
        /// It replaces the item's text. bingo sends none, though the reducer takes them.
        Tail,
        /// A kind that this version does not know. The reducer passes over it.
        #[serde(other)]
        #[cfg_attr(test, schemars(skip))]
        Unknown,
    }

    /// A prompt that waits for a turn of its own, or to join the running one.
    pub struct QueueEntry {
        /// The intent that submitted it.
        pub intent: String,
        /// Its place in the queue, from 1.
        pub position: usize,
        /// The start of its text on one line, to show in a list.
        pub preview: String,
        /// Whether it joins the running turn after that turn's next tool results.
        pub steerable: bool,
        /// Whether it has ended a turn, so as to run next.
        #[serde(default, skip_serializing_if = "core::ops::Not::not")]
        pub urgent: bool,
        /// Where it was submitted.
        pub origin: Origin,
        /// The whole prompt, so that the queue can outlive the process.
        pub parts: Vec<Part>,
        /// The `meta` of the item that it will become.
        #[serde(default, skip_serializing_if = "Value::is_null")]
        pub meta: Value,
    }

    /// What became of an intent.
    #[serde(tag = "kind")]
    pub enum Ack {
        /// A turn began for it.
        TurnStarted {
            /// The id to wait for in `turnCompleted`.
            turn: String,
        },
        /// The prompt waits behind a running turn.
        Queued {
            /// Its place in the queue when it joined, from 1.
            position: usize,
        },
        /// An answer or an interrupt was carried out.
        Applied {
            /// An object. For an interrupt, `interrupted` says whether there was a turn to stop.
            result: Value,
        },
        /// It was refused, and changed nothing.
        Rejected {
            /// Why.
            error: Error,
        },
        /// An outcome that this version does not know.
        #[serde(other)]
        #[cfg_attr(test, schemars(skip))]
        Unknown,
    }
}

impl Event {
    /// Whether the event goes into the journal. The others reach only those who are listening.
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
