//! Tasks: work that a call starts, and that has a life of its own. Each has exactly one end.

use crate::prelude::*;

wire! {
    /// A subagent or a background command. Its events are in the root session, whoever started it.
    pub struct Task {
        /// What it is stopped by. A subagent's is that of its session.
        pub id: String,
        /// What runs.
        pub kind: TaskKind,
        /// What it is for, in the model's words.
        pub description: String,
        /// The `callId` of the call that started it.
        pub call_id: String,
        /// Whether that call returned at once. The model is then told of the end.
        pub background: bool,
        /// A command's output, or a subagent's journal if it has one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub file: Option<String>,
    }

    /// What a task is.
    #[derive(Copy)]
    pub enum TaskKind {
        /// A subagent.
        Agent,
        /// A shell command.
        Command,
        /// A kind that this version does not know.
        #[serde(other)]
        #[cfg_attr(test, schemars(skip))]
        Unknown,
    }

    /// The end of a task.
    pub struct TaskEnd {
        /// As it was started.
        pub task: Task,
        /// How it ended.
        pub status: TaskStatus,
        /// A subagent's answer, or else a sentence on what happened.
        pub summary: String,
    }

    /// How a task ended.
    #[derive(Copy)]
    pub enum TaskStatus {
        /// A subagent answered, or a command exited with 0.
        Completed,
        /// It ended by itself in any other way.
        Failed,
        /// It was told to stop, or its session closed.
        Stopped,
        /// A status that this version does not know. The task has ended all the same.
        #[serde(other)]
        #[cfg_attr(test, schemars(skip))]
        Unknown,
    }
}

/// The key of an item's `meta` that names a task whose end the item tells the model.
pub(crate) const TOLD_TASK: &str = "task";

impl Task {
    /// Its end, for a session that closes or has lost its process.
    pub(crate) fn cut_off(self) -> TaskEnd {
        TaskEnd {
            task: self,
            status: TaskStatus::Stopped,
            summary: "It was stopped when the run ended.".into(),
        }
    }
}
