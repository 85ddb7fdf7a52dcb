//! Which of a turn's items are its answer: what `--print` writes, and what a subagent returns.

use super::{Body, Item, Status};
use crate::prelude::*;

/// The code of the notice that asks the model to go on with a reply that was cut.
pub(crate) const CONTINUE: &str = "CONTINUE";
/// The key of `meta` that marks an answer as a copy of an earlier attempt's. The model has it
/// already.
pub(crate) const REPEATED: &str = "repeated";
/// The key of a call's `meta` that holds a valid typed answer.
pub(crate) const TYPED_ANSWER: &str = "structuredOutput";

/// The text of the last reply, joined to any that it continues. Narration before a tool call is not
/// part of it, nor what the model marks as commentary.
#[derive(Default)]
pub(crate) struct FinalAnswer {
    /// Empty if the turn's last reply called a tool.
    pub text: String,
    /// The latest valid typed answer, under `--json-schema`.
    pub value: Option<Value>,
    /// The round whose text would be added, and not start afresh.
    round: u32,
}

/// Whether the Responses API has marked a message as said along the way. `meta` is its block's.
pub(crate) fn is_commentary(meta: &Value) -> bool {
    meta["phase"] == "commentary"
}

impl FinalAnswer {
    /// The answer of the last turn in a transcript.
    pub(crate) fn of_turn(items: &[Item]) -> FinalAnswer {
        let turn = items.last().map(|item| &item.turn);
        let start = items
            .iter()
            .rposition(|item| Some(&item.turn) != turn)
            .map_or(0, |at| at + 1);
        let mut answer = FinalAnswer::default();
        for item in &items[start..] {
            answer.observe(item);
        }
        answer
    }

    /// Takes in a turn's next finished item.
    pub(crate) fn observe(&mut self, item: &Item) {
        match &item.body {
            Body::Assistant { .. } if is_commentary(&item.meta["provider"]) => {}
            Body::Assistant { text } if item.status == Status::Completed => {
                if self.round != item.round {
                    self.text.clear();
                }
                self.round = item.round;
                self.text.push_str(text);
                if let Some(value) = item.meta.get(TYPED_ANSWER) {
                    self.value = Some(value.clone());
                }
            }
            Body::Notice { code, .. } if code == CONTINUE => {
                if self.round != item.round {
                    self.text.clear();
                }
                self.round = item.round + 1;
            }
            Body::ToolCall { .. } => {
                self.text.clear();
                if let Some(value) = item.meta.get(TYPED_ANSWER) {
                    self.value = Some(value.clone());
                }
            }
            _ => {}
        }
    }

    /// A typed answer as JSON, or else the text.
    pub(crate) fn into_text(self) -> String {
        match self.value {
            Some(value) => value.to_string(),
            None => self.text,
        }
    }
}
