//! The one event model. A [`Frame`] is all that a session tells the world, and [`SessionState`] is
//! a fold of them.
//!
//! The same frames are the journal, `--output-format json`, and the `event` notifications of
//! `bingo serve`. Every other output is drawn from them.
//!
//! - A *session* is one conversation, which may outlive many runs of the process.
//! - A *turn* is the work on one prompt. It is made of *rounds*: a reply of the model, and the
//!   tool calls in it.
//! - An [`Item`] is an entry of the transcript, such as a prompt, an answer or a tool call.
//! - An [`Interaction`] is a question that a tool call waits on.
//! - A [`Task`] is a subagent or a background command.
//! - An *intent* is a client's request to submit, interrupt or answer. The client makes up its
//!   id, and learns the outcome from an [`Event::IntentAck`].
//!
//! In JSON, keys are camelCase, times are RFC 3339, and ids are opaque strings. Fields and variants
//! may be added. So every enum here ends in `Unknown`, which is what a variant of a later version
//! is read as. It is no part of the schema.

/// Declares types of the wire format: camelCase keys, and a place in the JSON Schema that a test
/// generates. Their doc comments are the schema's descriptions, so they use the names on the wire.
macro_rules! wire {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[cfg_attr(test, schemars(transform = crate::frame::schema::list_names))]
        #[serde(rename_all = "camelCase")]
        #[non_exhaustive]
        $item
    )*};
}

mod error;
mod event;
mod final_answer;
mod interaction;
mod item;
#[cfg(test)]
mod schema;
mod session;
mod state;
mod task;
mod turn;

pub use error::{Code, Error};
pub use event::{Ack, CloseReason, DeltaKind, Event, Frame, HistoryCut, JobProgress, QueueEntry};
pub(crate) use final_answer::{CONTINUE, FinalAnswer, REPEATED, TYPED_ANSWER, is_commentary};
pub use interaction::{
    Answer, Answerer, Choice, FilledForm, Form, Interaction, Preview, Question, Withdrawal,
};
pub use item::{Body, Document, Item, Level, Origin, Part, Status, ToolOutput};
pub(crate) use item::{STDIN_START, WRITTEN};
pub use session::{
    Available, KernelConfig, Parent, SessionConfig, SessionRules, Summary, ToolSpec,
};
pub use state::{Compacted, LastTurn, OpenTurn, SessionState};
pub(crate) use task::TOLD_TASK;
pub use task::{Task, TaskEnd, TaskKind, TaskStatus};
pub use turn::{Context, InterruptReason, ModelUsage, TurnOrigin, TurnStatus, Usage};
