//! Scripted replies, for the `script` provider and for tests. A script file is a JSON list of
//! [`Reply`].

use crate::prelude::*;

/// What a scripted model says in one round.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Reply {
    pub thinking: String,
    pub text: String,
    pub calls: Vec<Call>,
}

/// One tool call in a [`Reply`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Call {
    pub name: String,
    pub input: Value,
}

impl Reply {
    pub fn say(text: impl Into<String>) -> Reply {
        Reply {
            text: text.into(),
            ..Reply::default()
        }
    }

    /// Adds a call.
    pub fn call(mut self, name: impl Into<String>, input: Value) -> Reply {
        self.calls.push(Call {
            name: name.into(),
            input,
        });
        self
    }
}
