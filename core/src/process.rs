//! What every child process starts with, be it a command, a hook or an MCP server.

use crate::io::{Spawn, Text};
use crate::prelude::*;

/// The directory and the variables that a session gives its children.
pub(crate) struct ChildEnv {
    /// The session's working directory.
    pub cwd: String,
    /// The `env` of the settings.
    pub set: Vec<(String, Text)>,
    /// The variables that hold providers' keys, which no child may inherit.
    pub unset: Vec<String>,
}

impl ChildEnv {
    /// A child with this program and arguments. The caller adds what is particular to it.
    pub(crate) fn spawn(&self, argv: Vec<Text>) -> Spawn {
        Spawn {
            argv,
            cwd: self.cwd.clone(),
            unset: self.unset.clone(),
            env: self.set.clone(),
            ..Spawn::default()
        }
    }
}
