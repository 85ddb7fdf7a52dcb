//! What each level of the kernel lends to the level below it.
//!
//! The kernel lends a [`KernelCx`] to a tree, a tree lends its [`TreeState`] to a session, and a
//! session lends a [`Cx`] to its turn and that turn's calls. So nothing holds a reference to its
//! owner, and no level imports the one above it.

use super::budget::Budget;
use super::index::Index;
use super::log::Log;
use super::message::{Output, Ticket};
use crate::config::Environment;
use crate::frame::{Code, Error, InterruptReason, Level, ToolSpec, TurnStatus};
use crate::hook::{self, HookEvent, HookOutcome};
use crate::io::Id;
use crate::mcp::Servers;
use crate::model::catalog::{DEFAULT_WINDOW, known_window};
use crate::model::conversation::Encoder;
use crate::model::provider::Provider;
use crate::permission::{Permissions, Policy};
use crate::prelude::*;
use crate::scheduler::{Owner, Scheduler, Wake};
use crate::settings::{Limits, Profile};
use crate::tool::AgentDefinition;
use crate::tool::background::Background;

/// What a tree of sessions needs from the kernel.
pub(super) struct KernelCx<'a> {
    pub scheduler: &'a mut Scheduler,
    pub environment: &'a Environment,
    /// The tree of each open session, by the session's id. A tree enters its subagents here.
    pub tree_of: &'a mut BTreeMap<String, Ticket>,
    /// What the surface is told next.
    pub outputs: &'a mut VecDeque<Output>,
}

/// What a session shares with its subagents. A subagent has no settings, rules or budget of its
/// own, so it can never do more than its parent.
pub(super) struct TreeState {
    /// Read-only, until a reconfiguration replaces it whole.
    pub profile: Profile,
    pub permissions: Permissions,
    pub budget: Budget,
    pub abort: Abort,
    pub servers: Servers,
    pub background: Background,
    /// Whether anybody reads a reply as it comes. If not, no frame is made for each piece of it.
    pub wants_deltas: bool,
    /// The tree itself. Servers belong to it, since they outlive the turn that starts them.
    owner: Owner,
}

impl TreeState {
    pub(super) fn new(
        owner: Owner,
        profile: Profile,
        permissions: Permissions,
        wants_deltas: bool,
    ) -> TreeState {
        TreeState {
            profile,
            permissions,
            budget: Budget::default(),
            abort: Abort::default(),
            servers: Servers::default(),
            background: Background::new(owner),
            wants_deltas,
            owner,
        }
    }

    /// Starts the profile's MCP servers that have not been started, and stops any that it lacks.
    pub(super) fn connect_servers(&mut self, scheduler: &mut Scheduler) {
        scheduler.acting_as(self.owner, |scheduler| {
            self.servers
                .follow(scheduler, &self.profile.servers, &self.profile.child_env);
        });
    }

    /// Gets the MCP servers ready for a turn: those that have exited get another chance too.
    pub(super) fn prepare_servers(&mut self, scheduler: &mut Scheduler) {
        self.connect_servers(scheduler);
        scheduler.acting_as(self.owner, |scheduler| {
            self.servers.restart(scheduler, &self.profile.child_env);
        });
    }

    /// Takes new settings. If they are refused, the old ones stay.
    pub(super) fn reconfigure(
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

/// A demand that the whole turn end, whichever of its sessions or calls found that out.
///
/// Every turn in the tree looks here before it takes a step, and the root's clears it at its end.
#[derive(Default)]
pub(super) struct Abort(Option<TurnStatus>);

impl Abort {
    /// Fails the turn because something was not permitted, unless it is ending already.
    pub(super) fn deny(&mut self, message: String) {
        let error = Error::new(Code::PermissionDenied, message);
        self.0.get_or_insert(TurnStatus::Failed { error });
    }

    /// Ends the turn at the user's wish, which beats the denial that came with that wish.
    pub(super) fn interrupt(&mut self) {
        let reason = InterruptReason::UserCancel;
        self.0 = Some(TurnStatus::Interrupted { reason });
    }

    /// How the turn must end, if it must.
    pub(super) fn status(&self) -> Option<&TurnStatus> {
        self.0.as_ref()
    }

    pub(super) fn clear(&mut self) {
        self.0 = None;
    }
}

/// Where a session stands in its tree. The default is the root's.
#[derive(Default)]
pub(super) struct Role {
    /// How many sessions are above it.
    pub depth: u32,
    /// The named agent that it runs as, which may narrow its tools and change its prompt.
    pub agent: Option<AgentDefinition>,
    /// A subagent has at most the tools of its parent.
    pub parents_tools: Vec<ToolSpec>,
    /// Who waits for a subagent's answer. The root has nobody.
    pub caller: Option<Caller>,
}

/// The `Agent` call that started a subagent.
#[derive(Clone, Copy)]
pub(super) struct Caller {
    /// The internal operation that the subagent's answer closes.
    pub op: Id,
    /// The number, within the tree, of the session that made the call.
    pub session: u64,
}

impl Role {
    /// Whether this is the session that the user talks to, and not a subagent.
    pub(super) fn is_root(&self) -> bool {
        self.depth == 0
    }
}

/// What a session carries from turn to turn besides its state. None of it is journaled: a reopened
/// session derives it from the frames, or learns it again.
#[derive(Default)]
pub(super) struct SessionCache {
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
    /// How many tokens a model takes. The server and the settings know better than the catalog.
    pub(super) fn window(&self, profile: &Profile, model: &str) -> u64 {
        let reported = match &self.reported_window {
            Some((reported_for, window)) if reported_for == model => Some(*window),
            _ => None,
        };
        let stated = reported.into_iter().chain(profile.window).min();
        stated.or(known_window(model)).unwrap_or(DEFAULT_WINDOW)
    }
}

/// What a turn and its calls work with.
pub(super) struct Cx<'a> {
    pub scheduler: &'a mut Scheduler,
    pub log: &'a mut Log,
    pub cache: &'a mut SessionCache,
    pub role: &'a Role,
    pub tree: &'a mut TreeState,
}

impl Cx<'_> {
    pub(super) fn policy(&self) -> &Policy {
        self.tree.permissions.policy()
    }

    pub(super) fn limits(&self) -> &Limits {
        &self.tree.profile.limits
    }

    pub(super) fn window(&self, model: &str) -> u64 {
        self.cache.window(&self.tree.profile, model)
    }

    /// The model of a named agent, or else the session's.
    pub(super) fn usual_model(&self) -> &str {
        let agent = self.role.agent.as_ref();
        match agent.and_then(|agent| agent.model.as_deref()) {
            // An SDK's short names stand for no model of this provider in particular.
            None | Some("inherit" | "sonnet" | "opus" | "haiku") => &self.tree.profile.choice.model,
            Some(model) => model,
        }
    }

    /// Every name by which a rule may know a tool.
    pub(super) fn rule_names(&self, tool: &str) -> Vec<String> {
        let mut names = self.tree.servers.aliases(tool).unwrap_or_default();
        names.push(tool.into());
        names
    }

    /// The schema of the typed answer that this session owes. A subagent answers in prose.
    pub(super) fn schema(&self) -> Option<&Value> {
        if self.role.is_root() {
            self.tree.profile.schema.as_ref()
        } else {
            None
        }
    }

    pub(super) fn has_hooks(&self, event: HookEvent, tool: Option<&str>) -> bool {
        let mut hooks = self.tree.profile.hooks.iter();
        hooks.any(|hook| hook.applies(event, tool))
    }

    /// Starts the hooks of an event, if it has any. `fields` gives the input that is particular to
    /// the event, and is called only then.
    pub(super) fn start_hooks(
        &mut self,
        event: HookEvent,
        tool: Option<&str>,
        fields: impl FnOnce(&Log) -> Value,
    ) -> Option<Box<hook::Run>> {
        let log = &*self.log;
        let policy = self.tree.permissions.policy();
        let input = || {
            let summary = &log.state.summary;
            let mut input = fields(log);
            input["session_id"] = summary.key.as_deref().unwrap_or(log.id()).into();
            input["transcript_path"] = log.path().unwrap_or_default().into();
            if summary.parent.is_some() {
                input["agent_id"] = log.id().into();
            }
            input["cwd"] = policy.cwd.as_str().into();
            input["permission_mode"] = policy.mode.name().into();
            input
        };
        let Profile {
            hooks, child_env, ..
        } = &self.tree.profile;
        hook::Run::start(self.scheduler, hooks, child_env, event, tool, input)
    }

    /// Gives what the hooks said once the last has answered, and shows their warnings.
    pub(super) fn wake_hooks(&mut self, run: &mut hook::Run, wake: Wake) -> Option<HookOutcome> {
        let mut outcome = run.wake(self.scheduler, &self.tree.profile.child_env, wake)?;
        for warning in outcome.warnings.drain(..) {
            self.log.notice(Level::Warn, "HOOK", warning);
        }
        Some(outcome)
    }
}
