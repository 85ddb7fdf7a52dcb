//! What each level of the kernel lends to the level below it.
//!
//! The kernel lends a [`KernelCx`] to a tree, a tree lends its [`TreeState`] to a session, and a
//! session lends a [`Cx`] to its turn and that turn's calls. So nothing holds a reference to its
//! owner, and no level imports the one above it.

use super::budget::Budget;
use super::copy::CopyPlace;
use super::index::Index;
use super::log::Log;
use super::message::{Client, Legacy, Output, Ticket};
use crate::config::Environment;
use crate::frame::{Body, Code, Error, InterruptReason, Item, Level, ToolSpec, TurnStatus};
use crate::hook::{self, HookEvent, HookOutcome, Occasion};
use crate::io::Id;
use crate::mcp::Servers;
use crate::model::conversation::Encoder;
use crate::model::provider::Provider;
use crate::model::{Api, Demands, catalog};
use crate::permission::{Facts, Permissions, Policy};
use crate::prelude::*;
use crate::project::{AgentDefinition, Instructions};
use crate::scheduler::{Owner, Scheduler, Wake};
use crate::settings::{Limits, Profile};
use crate::tool::background::Background;
use crate::tool::{self, Backups, Inspector, Notices};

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
    /// Stands for what the provider's key program printed. It is null until that has run.
    pub key: Value,
    /// How often it has.
    pub key_runs: u32,
    /// By model.
    pub learned: BTreeMap<String, Learned>,
    /// By [`Role::branch`].
    pub aborts: BTreeMap<u64, Abort>,
    /// The ids of tasks that the tree is to stop.
    pub unwanted_tasks: Vec<String>,
    pub servers: Servers,
    pub background: Background,
    pub backups: Backups,
    pub notices: Notices,
    /// How the session was opened, in the words of `SessionStart`, until those hooks have run.
    pub start_source: Option<&'static str>,
    /// Why it closes, in the words of `SessionEnd`.
    pub end_reason: &'static str,
    /// The file in which those hooks may leave variables for commands, once one has been made.
    pub env_file: Option<String>,
    pub client: Client,
    pub copy: Option<CopyPlace>,
    /// The tree itself. Servers belong to it, since they outlive the turn that starts them.
    owner: Owner,
}

impl TreeState {
    pub(super) fn new(
        owner: Owner,
        profile: Profile,
        permissions: Permissions,
        client: Client,
        start_source: &'static str,
    ) -> TreeState {
        TreeState {
            profile,
            permissions,
            budget: Budget::default(),
            key: Value::Null,
            key_runs: 0,
            learned: BTreeMap::new(),
            aborts: BTreeMap::new(),
            unwanted_tasks: Vec::new(),
            servers: Servers::default(),
            background: Background::new(owner),
            backups: Backups::default(),
            notices: Notices::default(),
            start_source: Some(start_source),
            end_reason: "other",
            env_file: None,
            client,
            copy: None,
            owner,
        }
    }

    /// Takes note that the user is clearing the session.
    pub(super) fn bequeath(&mut self) -> Legacy {
        self.end_reason = "clear";
        let (mode, rules) = self.permissions.changes();
        Legacy {
            mode,
            rules,
            spent: self.budget.spent(),
            servers_off: self.servers.off.clone(),
        }
    }

    pub(super) fn inherit(&mut self, legacy: Legacy) {
        self.permissions.inherit(legacy.mode, legacy.rules);
        self.budget = Budget::after(legacy.spent);
        self.servers.off = legacy.servers_off;
    }

    /// The one that a session's turn answers to.
    pub(super) fn abort(&mut self, role: &Role) -> &mut Abort {
        self.aborts.entry(role.branch).or_default()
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
        if profile.choice.key_program() != self.profile.choice.key_program() {
            self.key = Value::Null;
        }
        if profile.choice.name != self.profile.choice.name {
            self.learned.clear();
        }
        self.profile = profile;
        Ok(())
    }
}

/// How to ask one model, as the catalog and its server's errors have it.
#[derive(Clone)]
pub(super) struct Learned {
    pub api: &'static Api,
    /// The most tokens that it gives in a reply.
    pub output_limit: u64,
    pub demands: Demands,
    /// The tools whose schemas are refused.
    pub refused_tools: Vec<String>,
}

/// A demand that the whole turn end, whichever of its sessions or calls found that out.
///
/// Every turn of a branch looks here before it takes a step, and the root's clears it at its end.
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
    /// The number of the session whose turn its own is part of: the root, or a background subagent.
    pub branch: u64,
    /// The named agent that it runs as, which may narrow its tools and change its prompt.
    pub agent: Option<AgentDefinition>,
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
pub(super) struct Caller {
    /// The internal operation that the subagent's answer closes. One in the background has none.
    pub op: Option<Id>,
    /// The number, within the tree, of the session that made the call.
    pub session: u64,
}

impl Role {
    /// Takes an agent's definition, with the limits of `above`, which is its parent's role.
    pub(super) fn run_as(&mut self, agent: Option<AgentDefinition>, above: &Role) {
        let mode = agent.as_ref().and_then(|it| it.permission_mode.as_deref());
        self.is_planning = above.is_planning || mode == Some("plan");
        self.never_asks = above.never_asks || matches!(mode, Some("plan" | "dontAsk"));
        self.agent = agent;
    }

    /// Whether this is the session that the user talks to, and not a subagent.
    pub(super) fn is_root(&self) -> bool {
        self.depth == 0
    }

    /// Whether its turn ends by itself, and not with a call that waits for it.
    pub(super) fn is_independent(&self) -> bool {
        self.caller.is_none_or(|caller| caller.op.is_none())
    }
}

/// What a session carries from turn to turn besides its state. None of it is journaled: a reopened
/// session derives it from the frames, or learns it again.
#[derive(Default)]
pub(super) struct SessionCache {
    pub index: Index,
    pub encoder: Encoder,
    /// The intents that an earlier run left in the queue. Nobody is shown their turns.
    pub unwatched: BTreeSet<String>,
    /// A model, and the window that its errors have reported.
    pub reported_window: Option<(String, u64)>,
    /// Set once the server has said that the output limit must fit in the window too.
    pub window_holds_output: bool,
    /// Set while compacting has not brought the conversation under its trigger.
    pub compaction_is_futile: bool,
    /// The [`Servers::revision`] that its list of tools follows.
    pub servers_revision: u64,
    /// The built-in tools that a deny rule kept out of the last turn's list.
    pub withheld_tools: Vec<&'static str>,
    /// What the model has been given, and what waits. The first is as at the turn's start.
    pub first_instructions: Instructions,
    pub instructions: Instructions,
}

impl SessionCache {
    /// How many tokens a model takes. The server and the settings know better than the catalog.
    pub(super) fn window(&self, profile: &Profile, model: &str) -> u64 {
        let reported = match &self.reported_window {
            Some((reported_for, window)) if reported_for == model => Some(*window),
            _ => None,
        };
        let stated = reported.into_iter().chain(profile.window).min();
        stated.unwrap_or_else(|| catalog::find(model).window)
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
        self.tree.permissions.policy_for(self.role.is_planning)
    }

    pub(super) fn abort(&mut self) -> &mut Abort {
        self.tree.abort(self.role)
    }

    /// Whether the model is offered a tool.
    pub(super) fn offers(&self, tool: &str) -> bool {
        let mut offered = self.log.state.config.kernel.tools.iter().flatten();
        offered.any(|it| it.name == tool)
    }

    /// What a job is lent. `item` is its call or its prompt.
    pub(super) fn for_tool<'a>(&'a mut self, facts: &'a Facts, item: &'a Item) -> tool::Cx<'a> {
        let has_shell = self.offers(tool::BASH.name);
        let tree = &mut *self.tree;
        let config = &self.log.state.config.kernel;
        let server = tree.profile.choice.endpoint().zip(config.model.as_deref());
        let server = server.map(|(endpoint, model)| {
            let learned = tree.learned.get(model);
            tool::Server {
                endpoint,
                api: learned.map_or(endpoint.api, |it| it.api),
                model,
                output_limit: learned.map_or(u64::MAX, |it| it.output_limit),
                key: &tree.key,
                idle_ms: tree.profile.limits.idle_timeout_ms,
                budget: tree.budget.check(&tree.profile, model),
            }
        });
        tool::Cx {
            server,
            scheduler: self.scheduler,
            permissions: &mut tree.permissions,
            child_env: &tree.profile.child_env,
            is_planning: self.role.is_planning,
            has_shell,
            env_file: tree.env_file.as_deref(),
            library: &tree.profile.library,
            layout: &tree.profile.layout,
            notices: &mut tree.notices,
            hooks: &tree.profile.hooks,
            caller: caller(self.log, self.role, &tree.copy),
            background: &mut tree.background,
            backups: &mut tree.backups,
            facts,
            stamps: &self.cache.index.stamps,
            item: &item.id,
            call_id: match &item.body {
                Body::ToolCall { call_id, .. } => call_id,
                _ => "",
            },
        }
    }

    pub(super) fn inspector(&mut self) -> Inspector<'_> {
        Inspector {
            scheduler: self.scheduler,
            child_env: &self.tree.profile.child_env,
            policy: self.tree.permissions.policy_for(self.role.is_planning),
        }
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
        let own = agent.and_then(|agent| agent.model.as_deref());
        own.unwrap_or(&self.tree.profile.choice.model)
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

    pub(super) fn has_hooks(&self, occasion: Occasion) -> bool {
        self.tree
            .profile
            .hooks
            .iter()
            .any(|it| it.applies(occasion))
    }

    /// Starts the hooks of an event, if it has any to wait for. `fields` gives the input that is
    /// particular to the event, and is called only if there is a hook.
    pub(super) fn start_hooks(
        &mut self,
        occasion: Occasion,
        fields: impl FnOnce(&Log) -> Value,
    ) -> Option<Box<hook::Run>> {
        let mut hooks = hook::choose(&self.tree.profile.hooks, occasion);
        if hooks.is_empty() {
            return None;
        }
        if occasion.event == HookEvent::SessionStart
            && let Some(file) = &self.tree.env_file
        {
            for hook in &mut hooks {
                hook.variables.push(("CLAUDE_ENV_FILE", file.clone()));
            }
        }
        let caller = caller(self.log, self.role, &self.tree.copy);
        let input = caller.describe(self.policy(), fields(self.log));
        hook::Run::start(self.scheduler, hooks, &self.tree.profile.child_env, input)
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

fn caller<'a>(log: &'a Log, role: &'a Role, copy: &'a Option<CopyPlace>) -> hook::Caller<'a> {
    hook::Caller {
        session: log.state.summary.key.as_deref().unwrap_or(log.id()),
        transcript: copy.as_ref().map(|it| it.path.as_str()).or(log.path()),
        agent: (!role.is_root()).then(|| (log.id(), role.kind.as_str())),
    }
}
