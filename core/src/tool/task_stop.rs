//! `TaskStop`: ends a background command, and gives its output.
//!
//! It takes the id of one of this run's [background](super::background) tasks, and never a process
//! id, so it needs no permission.

use super::bash::OUTPUT_BYTES;
use super::output::Output;
use super::{Cx, Job, Plan, Step, Tool, USUAL, input, object};
use crate::io::Id;
use crate::permission::{Access, Policy};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::util::text::clip;

pub(super) static TASK_STOP: Tool = Tool {
    name: "TaskStop",
    description: "Stops a background command, and returns its output.",
    schema: || object(&["task_id"], json!({"task_id": {"type": "string"}})),
    summary_field: Some("task_id"),
    plan,
    ..USUAL
};

fn plan(value: &Value, _policy: &Policy) -> Result<Plan, String> {
    let Input { task_id } = input(value)?;
    let job = TaskStop {
        name: task_id,
        child: None,
        output: Output::new(0, 0),
    };
    Plan::new(Access::Free(None), job)
}

#[derive(Deserialize)]
struct Input {
    /// `shell_id` is what the field is called in `KillShell`, the tool's other name.
    #[serde(alias = "shell_id")]
    task_id: String,
}

struct TaskStop {
    /// The task's id.
    name: String,
    /// The task's process, while it is being stopped.
    child: Option<Id>,
    /// Taken over from the task when the job starts.
    output: Output,
}

impl TaskStop {
    /// Waits until the process has gone, so that its last output is in the result.
    fn step(&self) -> Step {
        match self.child {
            Some(child) => Step::Wait(child),
            None => Step::ok(format!(
                "Task {} has stopped. Its output:\n{}",
                self.name,
                clip(&self.output.text(), OUTPUT_BYTES)
            )),
        }
    }
}

impl Job for TaskStop {
    fn start(&mut self, cx: &mut Cx) -> Step {
        let Some(task) = cx.background.release(&self.name) else {
            return Step::error(format!(
                "There is no background command with the id {} in this run.",
                self.name
            ));
        };
        self.child = task.child;
        self.output = task.output;
        if let Some(child) = self.child {
            // From here on, its news comes to this call.
            cx.scheduler.hand_over(child, cx.scheduler.owner);
            cx.scheduler.cancel(child);
        }
        self.step()
    }

    fn wake(&mut self, _cx: &mut Cx, wake: Wake) -> Step {
        match wake {
            Wake::Output(_, bytes) => self.output.push(&bytes),
            Wake::Done(_) => self.child = None,
            _ => {}
        }
        self.step()
    }
}
