//! `task_started` and `task_notification`. The Python SDK keeps stdin open until each of the first
//! has had the second, so that comes even if the session is lost.

use crate::frame::{Event, Task, TaskEnd, TaskKind, TaskStatus};
use crate::prelude::*;

/// The tasks that the host has been told of, and that have not ended.
#[derive(Default)]
pub(super) struct Tasks(Vec<Task>);

impl Tasks {
    pub(super) fn has_subagents(&self) -> bool {
        self.0.iter().any(|task| task.kind == TaskKind::Agent)
    }

    /// The lines for an event of the root session.
    pub(super) fn lines(&mut self, event: &Event) -> Vec<Value> {
        match event {
            Event::TaskStarted(task) => {
                self.0.push((**task).clone());
                vec![started(task)]
            }
            // That of an earlier run is left out.
            Event::TaskEnded(end) => {
                let known = self.0.extract_if(.., |task| task.id == end.task.id);
                known.map(|_| notification(end)).collect()
            }
            Event::SessionClosed { .. } => {
                let open = self.0.drain(..);
                open.map(|task| notification(&task.cut_off())).collect()
            }
            _ => Vec::new(),
        }
    }
}

fn started(task: &Task) -> Value {
    json!({
        "type": "system",
        "subtype": "task_started",
        "task_id": task.id,
        "tool_use_id": task.call_id,
        "description": task.description,
        "task_type": if task.kind == TaskKind::Agent { "local_agent" } else { "local_bash" },
    })
}

fn notification(end: &TaskEnd) -> Value {
    let status = match end.status {
        TaskStatus::Unknown => TaskStatus::Failed,
        known => known,
    };
    json!({
        "type": "system",
        "subtype": "task_notification",
        "task_id": end.task.id,
        "tool_use_id": end.task.call_id,
        "status": status,
        "summary": end.summary,
        "output_file": end.task.file.as_deref().unwrap_or_default(),
    })
}
