//! `Agent`: hands a task to a child session.
//!
//! The kernel runs that session; this job only asks for it, and waits for its last answer. Starting
//! one needs no permission, because each of its calls passes the same gate as its parent's.

use super::{Cx, Job, Plan, Step, Tool, USUAL, input, object};
use crate::io::Returned;
use crate::permission::{Access, Policy};
use crate::prelude::*;
use crate::project::built_in::{GENERAL, with_built_in};
use crate::scheduler::{Delegation, InternalOp, Wake};

pub(crate) static AGENT: Tool = Tool {
    name: "Agent",
    description: "Gives a task to a subagent with the same tools and a fresh context, and returns \
        its final answer. Use it for a wide search or a separate piece of work whose details you \
        do not need. It sees only the prompt, so say all that it must know and what to report. \
        Several in one reply run side by side.",
    schema: || {
        object(
            &["description", "prompt"],
            json!({
                "description": {"type": "string", "description": "The task in a few words"},
                "prompt": {"type": "string"},
                "subagent_type": {
                    "type": "string",
                    "description": "Default general-purpose; Explore only reads",
                },
            }),
        )
    },
    unlisted: &[("run_in_background", "boolean")],
    parallel: true,
    summary_field: Some("description"),
    plan,
    ..USUAL
};

fn plan(value: &Value, _policy: &Policy) -> Result<Plan, String> {
    let agent: Agent = input(value)?;
    if agent.prompt.trim().is_empty() {
        return Err("The prompt is blank.".into());
    }
    Plan::new(Access::Free(Some(agent.kind().into())), agent)
}

#[derive(Deserialize)]
struct Agent {
    /// The child session's title.
    #[serde(default)]
    description: String,
    prompt: String,
    subagent_type: Option<String>,
    run_in_background: Option<bool>,
}

impl Agent {
    /// The name that a definition and an `Agent(name)` rule know it by.
    fn kind(&self) -> &str {
        match self.subagent_type.as_deref() {
            None | Some("") => GENERAL,
            Some(name) => name,
        }
    }
}

impl Job for Agent {
    fn start(&mut self, cx: &mut Cx) -> Step {
        let kind = self.kind();
        let known = with_built_in(cx.library.agents.keys());
        if !known.contains(&kind) {
            return Step::error(format!(
                "There is no subagent_type {kind}. Choose one of: {}.",
                known.join(", ")
            ));
        }
        Step::Wait(cx.scheduler.send(InternalOp::Agent(Delegation {
            item: cx.item.into(),
            call_id: cx.call_id.into(),
            title: self.description.clone(),
            prompt: self.prompt.clone(),
            agent: kind.into(),
            in_background: self.run_in_background == Some(true),
        })))
    }

    fn wake(&mut self, _cx: &mut Cx, wake: Wake) -> Step {
        match wake {
            Wake::Done(Ok(Returned::Text(answer))) => Step::ok(answer),
            Wake::Done(Err(failure)) => Step::error(format!("The subagent failed: {failure}")),
            wake => Step::failed("run a subagent", wake),
        }
    }
}
