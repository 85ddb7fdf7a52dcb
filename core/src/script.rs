//! Scripted replies, for the `script` provider and for tests. Only the model is replaced: tools,
//! permissions and output are real.
//!
//! A script file is a JSON list of [`Reply`]. Each request takes the next, and a turn fails if
//! there is none left.

use crate::prelude::*;

/// What a scripted model says in one round. A file may leave out any field.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Reply {
    /// Reasoning, which comes first. Empty means none.
    pub thinking: String,
    /// The answer, or narration before the calls. Empty means none.
    pub text: String,
    /// The tools to run. With any, the turn goes on to the next reply.
    pub calls: Vec<Call>,
}

/// One tool call in a [`Reply`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Call {
    /// The tool, such as `Bash`.
    pub name: String,
    /// Its arguments, which are checked as a real model's would be.
    pub input: Value,
}

impl Reply {
    /// A reply with this text and no calls.
    pub fn say(text: impl Into<String>) -> Reply {
        Reply {
            text: text.into(),
            ..Reply::default()
        }
    }

    /// Adds a call after any that the reply has.
    pub fn call(mut self, name: impl Into<String>, input: Value) -> Reply {
        self.calls.push(Call {
            name: name.into(),
            input,
        });
        self
    }
}
