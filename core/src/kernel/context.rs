//! What a session shares with its subagents: settings, permissions, budgets, servers and background
//! commands.

use crate::config::Environment;
use crate::frame::{Code, Error, TurnStatus};
use crate::frame::{Level, ToolSpec};
use crate::hook::{self, HookEvent, HookOutcome};
use crate::io::Id;
use crate::kernel::index::Index;
use crate::kernel::log::Log;
use crate::kernel::message::{Output, Ticket};
use crate::mcp::Servers;
use crate::model::catalog::{DEFAULT_WINDOW, known_window};
use crate::model::conversation::Encoder;
use crate::model::provider::Provider;
use crate::permission::Permissions;
use crate::permission::Policy;
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::scheduler::{Owner, Scheduler};
use crate::settings::Profile;
use crate::tool::AgentDefinition;
use crate::tool::background::Background;

pub(crate) struct TreeState {
    pub profile: Profile,
    pub permissions: Permissions,
    pub servers: Servers,
    pub background: Background,
    /// Tokens used in this run.
    pub spent: u64,
    /// How the whole turn must end, whichever of its sessions found that out.
    pub halt: Option<TurnStatus>,
    pub wants_deltas: bool,
    owner: Owner,
}

impl TreeState {
    pub(crate) fn new(
        owner: Owner,

        profile: Profile,
        permissions: Permissions,
        wants_deltas: bool,
    ) -> TreeState {
        TreeState {
            profile,
            permissions,
            servers: Servers::default(),
            background: Background::new(owner),
            spent: 0,
            halt: None,
            wants_deltas,
            owner,
        }
    }

    pub(crate) fn halt_for_denial(&mut self, message: String) {
        self.halt.get_or_insert(TurnStatus::Failed {
            error: Error::new(Code::PermissionDenied, message),
        });
    }

    pub(crate) fn connect_servers(&mut self, scheduler: &mut Scheduler) {
        scheduler.acting_as(self.owner, |scheduler| {
            self.servers
                .follow(scheduler, &self.profile.servers, &self.profile.child_env)
        });
    }

    pub(crate) fn replace_profile(
        &mut self,
        mut profile: Profile,
        policy: Policy,
    ) -> Result<(), Error> {
        self.permissions.rebase(policy)?;
        // A script goes on from where it was.
        if matches!(profile.choice.provider, Provider::Scripted(_))
            && profile.choice.model == self.profile.choice.model
        {
            profile.choice.provider = self.profile.choice.provider.clone();
        }

        self.profile = profile;
        Ok(())
    }
}

/// What a family needs from the kernel.
pub(crate) struct KernelCx<'a> {
    pub scheduler: &'a mut Scheduler,
    pub environment: &'a Environment,
    pub tree_of: &'a mut BTreeMap<String, Ticket>,
    pub outputs: &'a mut VecDeque<Output>,
}

#[derive(Default)]
pub(crate) struct Role {
    /// How many sessions are above it.
    pub depth: u32,
    pub agent: Option<AgentDefinition>,
    /// A subagent has at most the tools of its parent.
    pub parents_tools: Vec<ToolSpec>,
    /// For a subagent: the errand that waits for it, and the member that sent that.
    pub internal_op: Option<(Id, u64)>,
}

/// What a turn works with.
pub(crate) struct Cx<'a> {
    pub scheduler: &'a mut Scheduler,
    pub log: &'a mut Log,
    pub cache: &'a mut SessionCache,
    pub role: &'a Role,
    pub tree: &'a mut TreeState,
}

/// What a session carries from turn to turn besides its state. None of it is needed to resume.
pub(crate) struct SessionCache {
    pub index: Index,
    pub encoder: Encoder,
    /// A model, and the window that its errors have reported.
    pub reported_window: Option<(String, u64)>,
    /// Set once the server has said that the output limit must fit in the window too.
    pub window_holds_output: bool,
    /// Set while compacting has not brought the conversation under its trigger.
    pub compaction_is_futile: bool,
}

impl SessionCache {
    pub(crate) fn new(index: Index) -> SessionCache {
        SessionCache {
            index,
            encoder: Encoder::default(),
            reported_window: None,
            window_holds_output: false,
            compaction_is_futile: false,
        }
    }

    pub(crate) fn window(&self, profile: &Profile, model: &str) -> u64 {
        let reported = self
            .reported_window
            .as_ref()
            .filter(|(of, _)| of == model)
            .map(|(_, window)| *window);
        reported
            .into_iter()
            .chain(profile.window)
            .min()
            .or(known_window(model))
            .unwrap_or(DEFAULT_WINDOW)
    }
}

impl Cx<'_> {
    /// Starts the hooks at a point, if there are any. `fields` gives the input that is particular
    /// to it.
    pub(crate) fn hooks(
        &mut self,
        event: HookEvent,
        tool: Option<&str>,
        fields: impl FnOnce(&Log) -> Value,
    ) -> Option<Box<hook::Run>> {
        let (log, profile) = (&*self.log, &self.tree.profile);
        let policy = self.tree.permissions.policy();
        hook::Run::start(
            self.scheduler,
            &profile.hooks,
            &profile.child_env,
            event,
            tool,
            || {
                let mut input = fields(log);
                input["session_id"] = log.state.summary.key.as_deref().unwrap_or(log.id()).into();
                input["transcript_path"] = log.path().unwrap_or_default().into();
                if log.state.summary.parent.is_some() {
                    input["agent_id"] = log.id().into();
                }
                input["cwd"] = policy.cwd.as_str().into();
                input["permission_mode"] = policy.mode.name().into();
                input
            },
        )
    }

    pub(crate) fn hear_hooks(&mut self, run: &mut hook::Run, wake: Wake) -> Option<HookOutcome> {
        let mut outcome = run.wake(self.scheduler, &self.tree.profile.child_env, wake)?;
        outcome
            .warnings
            .drain(..)
            .for_each(|warning| self.log.notice(Level::Warn, "HOOK", warning));
        Some(outcome)
    }

    /// The schema of the typed answer that this session owes.
    pub(crate) fn schema(&self) -> Option<&Value> {
        self.tree
            .profile
            .schema
            .as_ref()
            .filter(|_| self.role.depth == 0)
    }
}
