//! What a session shares with its subagents: settings, permissions, budgets, servers and background
//! commands.

use crate::frame::{Code, Error, TurnStatus};
use crate::mcp::Servers;
use crate::model::provider::Provider;
use crate::permission::Permissions;
use crate::permission::Policy;
use crate::prelude::*;
use crate::scheduler::{Owner, Scheduler};
use crate::settings::Profile;
use crate::tool::background::Background;

pub(super) struct TreeState {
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
    pub(super) fn new(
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

    pub(super) fn halt_for_denial(&mut self, message: String) {
        self.halt.get_or_insert(TurnStatus::Failed {
            error: Error::new(Code::PermissionDenied, message),
        });
    }

    pub(super) fn connect_servers(&mut self, scheduler: &mut Scheduler) {
        scheduler.acting_as(self.owner, |scheduler| {
            self.servers
                .follow(scheduler, &self.profile.servers, &self.profile.child_env)
        });
    }

    pub(super) fn replace_profile(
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
