//! A client's own copy of a session's history, such as a transcript that travels between machines.
//!
//! The kernel does not know its format. As the session opens, the client's function compares the
//! two, and says what the journal must drop and take in for them to agree.

use crate::config::{Environment, Run};
use crate::frame::{Item, SessionState};
use crate::lookup::{Results, Suspend};
use crate::prelude::*;

/// The key of an item's `meta` that says that it came from a copy.
pub(crate) const IMPORTED: &str = "imported";

/// The client's function, with the flags that it goes by.
#[derive(Clone)]
pub(crate) struct CopyReader {
    pub run: Run,
    pub compare: fn(&Results, &Run, Stored) -> Result<Comparison, Suspend>,
}

/// The session that is being opened.
#[derive(Clone, Copy)]
pub(crate) struct Stored<'a> {
    pub environment: &'a Environment,
    /// What its journal has, under the id and the key that it is getting.
    pub state: &'a SessionState,
    /// The real path of the directory that it will work in.
    pub cwd: &'a str,
}

/// What a [`CopyReader`] has found.
#[derive(Default)]
pub(crate) struct Comparison {
    /// How many of the journal's items stay, unless all do.
    pub kept: Option<usize>,
    /// They follow those. Each gets a new id, and those of one reply share a round.
    pub added: Vec<Item>,
    /// For the user.
    pub warnings: Vec<String>,
    pub place: Option<CopyPlace>,
}

/// Where a copy is kept. Hooks are told that, in place of the journal's path.
#[derive(Clone)]
pub(crate) struct CopyPlace {
    pub path: String,
    /// That of a subagent, from `path` and its id.
    pub of_subagent: fn(&str, &str) -> String,
    /// What the client needs to go on writing it.
    pub note: Value,
}
