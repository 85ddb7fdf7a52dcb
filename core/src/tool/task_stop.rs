//! `TaskStop`: ends a background command or subagent, and gives a command's output.
//!
//! It takes the id of one of this run's tasks, and never a process id, so it needs no permission.

use super::bash::OUTPUT_BYTES;
use super::{Cx, Finished, Job, Plan, Step, Tool, USUAL, input, object};
use crate::frame::{TOLD_TASK, ToolOutput};
use crate::io::{Outcome, Returned};
use crate::permission::{Access, Policy};
use crate::prelude::*;
use crate::scheduler::{InternalOp, Wake};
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
    Plan::new(Access::Free(None), input::<TaskStop>(value)?)
}

#[derive(Deserialize)]
struct TaskStop {
    /// `shell_id` is what the field is called in `KillShell`, the tool's other name.
    #[serde(alias = "shell_id")]
    task_id: String,
}

impl Job for TaskStop {
    fn start(&mut self, cx: &mut Cx) -> Step {
        let stop = InternalOp::StopTask(self.task_id.clone());
        Step::Wait(cx.scheduler.send(stop))
    }

    fn wake(&mut self, _cx: &mut Cx, wake: Wake) -> Step {
        match wake {
            Wake::Done(outcome) => Step::Done(self.stopped(outcome)),
            wake => Step::failed("stop the task", wake),
        }
    }

    // An interrupt cannot take the stop back, so the operation closes as it would have.
    fn stopped(&mut self, outcome: Outcome) -> Finished {
        let id = &self.task_id;
        let text = match outcome {
            Ok(Returned::Text(output)) => {
                let output = clip(&output, OUTPUT_BYTES);
                format!("Task {id} has stopped. Its output:\n{output}")
            }
            Ok(_) => format!("Task {id} has stopped."),
            Err(_) => {
                let text = format!("There is no background command with the id {id} in this run.");
                return ToolOutput::error(text).into();
            }
        };
        Finished {
            output: ToolOutput::ok(text),
            meta: json!({TOLD_TASK: id}),
        }
    }
}
