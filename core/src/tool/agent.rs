//! `Agent`: hands a task to a child session.

use super::{Cx, Finished, Job, Plan, Step, Tool, input, object};
use crate::frame::ToolOutput;
use crate::io::Returned;
use crate::permission::Access;
use crate::prelude::*;
use crate::scheduler::{InternalOp, Wake};

const GENERAL: &str = "general-purpose";
const REPORT_BYTES: usize = 64 << 10;

pub(crate) static AGENT: Tool = Tool {
    name: "Agent",
    description: "Gives a task to a subagent with the same tools and a fresh context, and returns its final answer. \
        Use it for a wide search or a separate piece of work whose details you do not need. It sees only the prompt, \
        so say all that it must know and what to report. Several in one reply run side by side.",
    schema: || {
        object(
            &["description", "prompt"],
            json!({
                "description": {"type": "string", "description": "The task in a few words"},
                "prompt": {"type": "string"},
                "subagent_type": {"type": "string", "description": "Default general-purpose"},
            }),
        )
    },
    parallel: true,
    plan: |value, _| {
        let agent: Agent = input(value)?;
        if agent.prompt.trim().is_empty() {
            return Err("The prompt is blank.".into());
        }
        Plan::new(Access::Free(Some(agent.kind().into())), agent)
    },
};

/// A named subagent.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AgentDefinition {
    #[serde(default)]
    pub description: String,
    pub prompt: String,
    pub tools: Option<Vec<String>>,
    pub disallowed_tools: Option<Vec<String>>,
    pub model: Option<String>,
    pub max_turns: Option<u32>,
    pub permission_mode: Option<String>,
}

#[derive(Deserialize)]
struct Agent {
    #[serde(default)]
    description: String,
    prompt: String,
    subagent_type: Option<String>,
}

impl Agent {
    fn kind(&self) -> &str {
        self.subagent_type
            .as_deref()
            .filter(|name| !name.is_empty())
            .unwrap_or(GENERAL)
    }
}

impl Job for Agent {
    fn start(&mut self, cx: &mut Cx) -> Step {
        let agents = cx.agents;
        let agent = agents.contains_key(self.kind()).then(|| self.kind().into());
        if agent.is_none() && self.kind() != GENERAL {
            let known: Vec<&str> = agents.keys().map(String::as_str).chain([GENERAL]).collect();
            return Step::error(format!(
                "There is no subagent_type {}. Choose one of: {}.",
                self.kind(),
                known.join(", ")
            ));
        }
        let (title, prompt) = (self.description.clone(), self.prompt.clone());
        Step::Wait(cx.scheduler.send(InternalOp::Agent {
            item: cx.item.into(),
            title,
            prompt,
            agent,
        }))
    }

    fn wake(&mut self, _cx: &mut Cx, wake: Wake) -> Step {
        match wake {
            Wake::Done(Ok(Returned::Text(answer))) => {
                Step::ok(crate::util::text::clip(&answer, REPORT_BYTES))
            }
            Wake::Done(Err(failure)) => Step::Done(Finished::from(ToolOutput::error(format!(
                "The subagent failed: {failure}"
            )))),
            wake => Step::failed("run a subagent", wake),
        }
    }
}
