//! The one way by which a tool changes files: read them, work out the new bytes, and replace them
//! if they are still the same.
//!
//! A tool gives only a [`Change`], or several [`Action`]s. In return the rules and the hooks for
//! `Edit` hold for it, it can change UTF-16, and its changes happen together or not at all.
//!
//! Two checks keep a call from undoing someone else's work. The runtime replaces a file only if it
//! has the stamp that was read. And a change that [overwrites](Change::overwrites) is refused if
//! the file has changed since the model last saw it.
//!
//! [`job`] has the steps, [`files`] what the actions make of the files, and [`backup`] what is
//! kept.

mod backup;
mod diff;
mod files;
mod job;
mod utf16;

pub(crate) use backup::Backups;
pub(crate) use diff::changed_lines;

use super::{Plan, locate};
use crate::permission::{Access, Policy, Use};
use crate::prelude::*;
use job::Rewrite;

/// The largest file that is changed, in bytes. All of it is held in memory.
pub(crate) const FILE_LIMIT: u64 = 64 << 20;

/// What a tool does to a file's bytes. It is pure, so a permission question can preview it.
pub(super) trait Change: Send {
    /// Whether it replaces what the model has not seen, if the file changed since it was read.
    fn overwrites(&self) -> bool;

    /// `old` is `None` if there is no such file. UTF-16 comes as UTF-8, with its byte-order mark.
    fn apply(&self, old: Option<&[u8]>) -> Result<Changed, Miss>;

    /// The text that goes and the text that comes, for hooks. `None` stands for the whole file.
    fn texts(&self) -> (Option<String>, String);
}

/// What a [`Change`] made of a file.
pub(super) struct Changed {
    /// All of the new file.
    pub bytes: Vec<u8>,
    /// What to tell the model once it is written, after the file's path.
    pub report: String,
}

/// Why a [`Change`] cannot be made.
#[derive(Debug, PartialEq)]
pub(super) struct Miss {
    /// Goes to the model, after the file's path.
    pub why: String,
    /// Follows that if the model may read the file, since it quotes from it.
    pub excerpt: String,
}

impl<T: Into<String>> From<T> for Miss {
    fn from(why: T) -> Miss {
        Miss {
            why: why.into(),
            excerpt: String::new(),
        }
    }
}

/// One thing that a call does to the file at an absolute path.
pub(super) enum Action {
    Change(String, Box<dyn Change>),
    /// To a path where there is nothing.
    Move(String, String),
    Delete(String),
}

impl Action {
    fn paths(&self) -> Vec<&String> {
        match self {
            Action::Change(path, _) | Action::Delete(path) => vec![path],
            Action::Move(from, to) => vec![from, to],
        }
    }
}

/// Plans a call that applies `change` to the file that the model calls `file_path`.
pub(super) fn plan(
    policy: &Policy,
    file_path: &str,
    change: impl Change + 'static,
) -> Result<Plan, String> {
    let path = locate(policy, file_path)?;
    let job = Rewrite::new(vec![Action::Change(path.clone(), Box::new(change))], false);
    Plan::new(Access::Path(path, Use::Write), job)
}

/// Plans a call that takes these actions in order, if `directory` exists.
pub(super) fn plan_all(actions: Vec<Action>, directory: Option<String>) -> Result<Plan, String> {
    let creates = actions.iter().any(|action| match action {
        Action::Change(_, change) => change.overwrites(),
        Action::Move(..) => true,
        Action::Delete(_) => false,
    });
    let paths = actions.iter().flat_map(Action::paths).cloned().collect();
    let mut job = Rewrite::new(actions, true);
    job.directory = directory;
    Plan::new(Access::Patch { paths, creates }, job)
}

/// What the structured results of `Edit` and `Write` share. `input` has an absolute path.
pub(super) fn detail(input: &Value, meta: &Value) -> Value {
    let hunks = meta["file"].get("patch").cloned();
    json!({"filePath": input["file_path"], "structuredPatch": hunks.unwrap_or(json!([]))})
}

/// Writes `text`, giving the bare LF of its `n`th line, from 0, a CR if `wants_cr(n)`.
pub(super) fn push_with_endings(out: &mut Vec<u8>, text: &str, wants_cr: impl Fn(usize) -> bool) {
    for (n, line) in text.split_inclusive('\n').enumerate() {
        match line.strip_suffix('\n') {
            Some(bare) if !bare.ends_with('\r') && wants_cr(n) => {
                out.extend_from_slice(bare.as_bytes());
                out.extend_from_slice(b"\r\n");
            }
            _ => out.extend_from_slice(line.as_bytes()),
        }
    }
}
