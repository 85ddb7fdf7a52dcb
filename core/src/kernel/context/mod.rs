//! What each level of the kernel lends to the level below it.
//!
//! The kernel lends a [`KernelCx`] to a tree, a tree lends its [`TreeState`] to a session, and a
//! session lends a [`Cx`] to its turn and that turn's calls. So nothing holds a reference to its
//! owner, and no level imports the one above it.

mod role;
mod tree;

pub(super) use role::{Caller, Role};
pub(super) use tree::{Abort, Learned, TreeState};

use super::copy::CopyPlace;
use super::index::Index;
use super::log::Log;
use super::message::{Output, Ticket};
use crate::config::Environment;
use crate::frame::{Body, Item, Level};
use crate::hook::{self, HookEvent, HookOutcome, Occasion};
use crate::model::catalog;
use crate::model::conversation::Encoder;
use crate::permission::{Facts, Policy};
use crate::prelude::*;
use crate::project::Instructions;
use crate::scheduler::{Scheduler, Wake};
use crate::settings::{Limits, Profile};
use crate::tool::mcp::Reach;
use crate::tool::{self, Inspector};

/// What a tree of sessions needs from the kernel.
pub(super) struct KernelCx<'a> {
    pub scheduler: &'a mut Scheduler,
    pub environment: &'a Environment,
    /// The tree of each open session, by the session's id. A tree enters its subagents here.
    pub tree_of: &'a mut BTreeMap<String, Ticket>,
    /// What the surface is told next.
    pub outputs: &'a mut VecDeque<Output>,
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
    /// The servers' revision that its list of tools follows.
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
            servers: &tree.servers,
            agents: &self.role.agents,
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

    pub(super) fn reach(&self) -> Reach<'_> {
        Reach {
            servers: &self.tree.servers,
            policy: self.policy(),
            agents: &self.role.agents,
        }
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
