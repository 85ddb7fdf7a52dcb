//! What the sessions of one tree share.

use super::Role;
use crate::frame::{Answer, Code, Error, InterruptReason, TurnStatus};
use crate::kernel::budget::Budget;
use crate::kernel::copy::CopyPlace;
use crate::kernel::message::{CarriedOver, Client, CommandHelp};
use crate::mcp::{FormId, ListedServer, Servers};
use crate::model::provider::Provider;
use crate::model::{Api, Demands};
use crate::permission::{Permissions, Policy};
use crate::prelude::*;
use crate::scheduler::{Owner, Scheduler};
use crate::settings::Profile;
use crate::tool::background::Background;
use crate::tool::mcp::Reach;
use crate::tool::{Backups, Notices};

/// What a session shares with its subagents. A subagent has no settings, rules or budget of its
/// own, so it can never do more than its parent.
pub(crate) struct TreeState {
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
    pub(crate) fn new(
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
    pub(crate) fn carry_over(&mut self) -> CarriedOver {
        self.end_reason = "clear";
        let (mode, rules) = self.permissions.changes();
        CarriedOver {
            mode,
            rules,
            spent: self.budget.spent(),
            servers_off: self.servers.off.clone(),
        }
    }

    pub(crate) fn inherit(&mut self, carried_over: CarriedOver) {
        self.permissions
            .inherit(carried_over.mode, carried_over.rules);
        self.budget = Budget::after(carried_over.spent);
        self.servers.off = carried_over.servers_off;
    }

    /// The one that a session's turn answers to.
    pub(crate) fn abort(&mut self, role: &Role) -> &mut Abort {
        self.aborts.entry(role.branch).or_default()
    }

    /// Starts the profile's MCP servers that have not been started, and stops any that it lacks.
    pub(crate) fn connect_servers(&mut self, scheduler: &mut Scheduler) {
        scheduler.acting_as(self.owner, |scheduler| {
            self.servers
                .follow(scheduler, &self.profile.servers, &self.profile.child_env);
        });
    }

    /// Gets the MCP servers ready for a turn: those that have exited get another chance too.
    pub(crate) fn prepare_servers(&mut self, scheduler: &mut Scheduler) {
        self.connect_servers(scheduler);
        scheduler.acting_as(self.owner, |scheduler| {
            self.servers.restart(scheduler, &self.profile.child_env);
        });
    }

    /// The skills that the user may type, and the servers' prompts.
    pub(crate) fn commands(&self) -> BTreeMap<String, CommandHelp> {
        let help = |description: &String, argument_hint| CommandHelp {
            description: description.clone(),
            argument_hint,
        };
        let reach = Reach {
            servers: &self.servers,
            policy: self.permissions.policy(),
            agents: &[],
        };
        let servers = reach.servers().filter(|_| self.profile.takes_commands);
        let prompts = servers.flat_map(ListedServer::prompts);
        let prompts =
            prompts.map(|it| (it.name.clone(), help(&it.description, it.argument_hint())));
        let skills = self
            .profile
            .library
            .skills
            .values()
            .filter(|it| it.is_for_user);
        let skills = skills.map(|it| {
            (
                it.name.clone(),
                help(&it.description, it.argument_hint.clone()),
            )
        });
        prompts.chain(skills).collect()
    }

    pub(crate) fn answer_form(&mut self, scheduler: &mut Scheduler, form: &FormId, answer: Answer) {
        scheduler.acting_as(self.owner, |it| self.servers.answer_form(it, form, answer));
    }

    /// Takes new settings. If they are refused, the old ones stay.
    pub(crate) fn reconfigure(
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
pub(crate) struct Learned {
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
pub(crate) struct Abort(Option<TurnStatus>);

impl Abort {
    /// Fails the turn because something was not permitted, unless it is ending already.
    pub(crate) fn deny(&mut self, message: String) {
        let error = Error::new(Code::PermissionDenied, message);
        self.0.get_or_insert(TurnStatus::Failed { error });
    }

    /// Ends the turn at the user's wish, which beats the denial that came with that wish.
    pub(crate) fn interrupt(&mut self) {
        let reason = InterruptReason::UserCancel;
        self.0 = Some(TurnStatus::Interrupted { reason });
    }

    /// How the turn must end, if it must.
    pub(crate) fn status(&self) -> Option<&TurnStatus> {
        self.0.as_ref()
    }

    pub(crate) fn clear(&mut self) {
        self.0 = None;
    }
}
