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
mod event;
mod final_answer;
mod interaction;
mod item;
mod session;
mod state;
mod turn;

pub use error::{Code, Error};
pub use event::{Ack, CloseReason, DeltaKind, Event, Frame, QueueEntry};
pub(crate) use final_answer::{CONTINUE, FinalAnswer, TYPED_ANSWER};
pub use interaction::{Answer, Answerer, Choice, Interaction, Preview, Question, Withdrawal};
pub use item::{Body, Item, Level, Origin, Part, Status, ToolOutput};
pub use session::{KernelConfig, Parent, SessionConfig, SessionRules, Summary, ToolSpec};
pub use state::{Compacted, LastTurn, OpenTurn, SessionState};
pub use turn::{Context, InterruptReason, TurnOrigin, TurnStatus, Usage};
