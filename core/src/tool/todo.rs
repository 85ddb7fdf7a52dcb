//! `TodoWrite`: the model's own list of what is left to do.
//!
//! The list is kept in the call's `meta`, so it is journaled, and a compaction can carry it over.

use super::{Cx, Finished, Job, Plan, Step, Tool, USUAL, input, object};
use crate::frame::{Item, ToolOutput};
use crate::permission::Access;
use crate::prelude::*;
use crate::scheduler::Wake;

/// It outlives every compaction, so it must stay small.
const LIST_BYTES: usize = 32 << 10;

pub(super) static TODO_WRITE: Tool = Tool {
    name: "TodoWrite",
    description: "Replaces your todo list. Keep one for work of many steps.",
    schema: || {
        let todo = object(
            &["content", "status"],
            json!({
                "content": {"type": "string"},
                "status": {"type": "string", "enum": ["pending", "in_progress", "completed"]},
                "activeForm": {"type": "string"},
            }),
        );
        object(
            &["todos"],
            json!({"todos": {"type": "array", "items": todo}}),
        )
    },
    plan: |value, _| {
        let list: List = input(value)?;
        if list
            .todos
            .iter()
            .map(|it| it.content.len() + 16)
            .sum::<usize>()
            > LIST_BYTES
        {
            return Err("The list is over the limit of 32 KiB.".into());
        }
        Plan::new(Access::Free(None), list)
    },
    ..USUAL
};

#[derive(Serialize, Deserialize)]
struct List {
    todos: Vec<Todo>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Todo {
    content: String,
    status: Status,
    /// What a host shows while it is in progress.
    #[serde(skip_serializing_if = "Option::is_none")]
    active_form: Option<String>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Pending,
    InProgress,
    Completed,
}

impl Job for List {
    fn start(&mut self, _cx: &mut Cx) -> Step {
        let done = self
            .todos
            .iter()
            .filter(|it| it.status == Status::Completed);
        let report = format!(
            "The list is saved: {} of {} done.",
            done.count(),
            self.todos.len()
        );
        Step::Done(Finished {
            output: ToolOutput::ok(report),
            meta: json!(self),
        })
    }

    fn wake(&mut self, _cx: &mut Cx, wake: Wake) -> Step {
        Step::failed("save the list", wake)
    }
}

/// The list that a call has set, one line an entry, if it has set one.
pub(crate) fn list_in(item: &Item) -> Option<String> {
    let line = |todo: &Value| {
        let text = |key| todo[key].as_str().unwrap_or_default();
        format!("- [{}] {}\n", text("status"), text("content"))
    };
    Some(item.meta["todos"].as_array()?.iter().map(line).collect())
}
