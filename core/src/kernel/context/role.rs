//! What a session is to its tree: the root, or a subagent with the limits of those above it.

use crate::frame::ToolSpec;
use crate::io::Id;
use crate::prelude::*;
use crate::project::AgentDefinition;

/// Where a session stands in its tree. The default is the root's.
#[derive(Default)]
pub(crate) struct Role {
    /// How many sessions are above it.
    pub depth: u32,
    /// The number of the session whose turn its own is part of: the root, or a background subagent.
    pub branch: u64,
    /// The named agent that it runs as, which may narrow its tools and change its prompt.
    pub agent: Option<AgentDefinition>,
    /// That one, after those of the sessions above it.
    pub agents: Vec<AgentDefinition>,
    /// For a subagent, the `subagent_type` that it was started as.
    pub kind: String,
    /// Whether it, or a subagent above it, is defined to be in plan mode.
    pub is_planning: bool,
    /// Likewise for `dontAsk`. One that is planning does not ask either, so it cannot edit.
    pub never_asks: bool,
    /// A subagent has at most the tools of its parent.
    pub parents_tools: Vec<ToolSpec>,
    /// Who waits for a subagent's answer. The root has nobody.
    pub caller: Option<Caller>,
    /// The `TaskStop` operations that wait for a subagent's end.
    pub stoppers: Vec<Id>,
}

/// The `Agent` call that started a subagent.
#[derive(Clone, Copy)]
pub(crate) struct Caller {
    /// The internal operation that the subagent's answer closes. One in the background has none.
    pub op: Option<Id>,
    /// The number, within the tree, of the session that made the call.
    pub session: u64,
}

impl Role {
    /// Takes an agent's definition, with the limits of `above`, which is its parent's role.
    pub(crate) fn run_as(&mut self, agent: Option<AgentDefinition>, above: &Role) {
        let mode = agent.as_ref().and_then(|it| it.permission_mode.as_deref());
        self.is_planning = above.is_planning || mode == Some("plan");
        self.never_asks = above.never_asks || matches!(mode, Some("plan" | "dontAsk"));
        self.agents = above.agents.iter().chain(&agent).cloned().collect();
        self.agent = agent;
    }

    /// Whether this is the session that the user talks to, and not a subagent.
    pub(crate) fn is_root(&self) -> bool {
        self.depth == 0
    }

    /// Whether its turn ends by itself, and not with a call that waits for it.
    pub(crate) fn is_independent(&self) -> bool {
        self.caller.is_none_or(|caller| caller.op.is_none())
    }
}
