//! `TaskStop`: ends a background command.

use super::bash::OUTPUT_BYTES;
use super::{Cx, Job, Plan, Step, Tool, input, object};
use crate::io::Id;
use crate::permission::Access;
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::util::text::{Clipped, clip};

pub(super) static TASK_STOP: Tool = Tool {
    name: "TaskStop",
    description: "Stops a background command, and returns its output.",
    schema: || object(&["task_id"], json!({"task_id": {"type": "string"}})),
    parallel: false,
    plan: |value, _| {
        let Input { task_id } = input(value)?;
        Plan::new(
            Access::Free(None),
            TaskStop {
                name: task_id,
                child: None,
                output: Clipped::new(0),
            },
        )
    },
};

#[derive(Deserialize)]
struct Input {
    #[serde(alias = "shell_id")]
    task_id: String,
}

struct TaskStop {
    name: String,
    child: Option<Id>,
    output: Clipped,
}

impl TaskStop {
    fn step(&self) -> Step {
        let report = || {
            format!(
                "Task {} has stopped. Its output:\n{}",
                self.name,
                clip(&self.output.text(), OUTPUT_BYTES)
            )
        };
        self.child.map_or_else(|| Step::ok(report()), Step::Wait)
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
        (self.child, self.output) = task;
        if let Some(child) = self.child {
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
