//! `ExitPlanMode`: puts a plan to the user, and leaves plan mode if they approve.
//!
//! The approval is the gate's question, which no rule, mode or hook can answer in their place.

use super::{Cx, Job, Plan, Step, Tool, USUAL, input, object};
use crate::permission::{Access, Policy};
use crate::prelude::*;
use crate::scheduler::Wake;

pub(crate) static EXIT_PLAN_MODE: Tool = Tool {
    name: "ExitPlanMode",
    description: "Only in plan mode: shows the user your finished plan. If they approve, plan mode \
        ends and you carry the plan out.",
    schema: || {
        object(
            &["plan"],
            json!({"plan": {"type": "string", "description": "Markdown"}}),
        )
    },
    summary_field: Some("plan"),
    plan,
    ..USUAL
};

fn plan(value: &Value, _policy: &Policy) -> Result<Plan, String> {
    let proposal: Proposal = input(value)?;
    if proposal.plan.trim().is_empty() {
        return Err("The plan is blank.".into());
    }
    Plan::new(Access::Plan, proposal)
}

#[derive(Deserialize)]
struct Proposal {
    plan: String,
}

impl Job for Proposal {
    fn start(&mut self, cx: &mut Cx) -> Step {
        cx.permissions.approve_plan();
        let mode = cx.policy().mode.name();
        Step::ok(format!(
            "The user has approved the plan. The permission mode is now {mode}."
        ))
    }

    fn wake(&mut self, _cx: &mut Cx, wake: Wake) -> Step {
        Step::failed("leave plan mode", wake)
    }
}
