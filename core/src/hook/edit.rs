//! Lets a hook that is written for `Edit` or `Write` guard every tool that changes files.
//!
//! Such a hook reads `tool_name` and `tool_input.file_path`, and would let anything else pass. So
//! it runs once for each file, and is told of the call that would have done the same.

use super::{Hook, Occasion, conditions_met};
use crate::permission::{Access, Gate, Use};
use crate::prelude::*;

/// The tools that such hooks are written for.
pub(crate) const EDITORS: [&str; 2] = ["Edit", "Write"];

/// What a call does to one file.
pub(crate) struct FileEdit {
    pub path: String,
    /// `None` stands for the whole file.
    pub old: Option<String>,
    pub new: String,
    /// Set if the file is no longer at its path afterwards.
    pub removal: Option<Removal>,
    /// The conditions of hooks that it meets.
    met: Vec<String>,
}

pub(crate) enum Removal {
    Deleted,
    MovedTo(String),
}

/// What a hook is told in place of the real call.
#[derive(Clone)]
pub(super) struct StandIn {
    pub tool: &'static str,
    pub input: Value,
    /// Which of the call's edits it is, and how many those are.
    pub index: usize,
    pub count: usize,
}

impl FileEdit {
    pub(crate) fn new(path: &str, old: Option<String>, new: String) -> FileEdit {
        FileEdit {
            path: crate::util::path::normalize(path),
            old,
            new,
            removal: None,
            met: Vec::new(),
        }
    }

    /// The same edit to another file.
    pub(crate) fn at(&self, path: &str) -> FileEdit {
        FileEdit::new(path, self.old.clone(), self.new.clone())
    }

    pub(crate) fn match_conditions(&mut self, hooks: &[Hook], gate: &Gate) {
        let access = Access::Path(self.path.clone(), Use::Write);
        // A restriction on either tool holds for this one.
        self.met = conditions_met(hooks, gate, "Write", &access);
    }

    /// The tool that a hook would take it for, if any.
    pub(super) fn tool_for(&self, hook: &Hook, occasion: Occasion) -> Option<&'static str> {
        let mut tools = EDITORS;
        if self.old.is_none() {
            tools.reverse();
        }
        tools.into_iter().find(|tool| {
            hook.applies_directly(Occasion {
                subject: Some(tool),
                met: &self.met,
                ..occasion
            })
        })
    }

    pub(super) fn input(&self, tool: &str) -> Value {
        let old = self.old.as_deref().unwrap_or_default();
        match tool {
            "Write" => json!({"file_path": self.path, "content": self.new}),
            _ => json!({"file_path": self.path, "old_string": old, "new_string": self.new}),
        }
    }
}
