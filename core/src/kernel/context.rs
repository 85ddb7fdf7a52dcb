//! What a session shares with its subagents: settings, permissions, budgets, servers and background
//! commands.

use crate::config::Options;
use crate::frame::{Code, Error, SessionRules, TurnStatus};
use crate::mcp::Servers;
use crate::model::provider::Provider;
use crate::permission::rule::{Base, Rule};
use crate::permission::{Mode, Policy};
use crate::prelude::*;
use crate::scheduler::{Owner, Scheduler};
use crate::settings::Profile;
use crate::tool::background::Background;

pub struct TreeState {
    pub options: Options,
    /// Its policy includes the session's own mode and rules.
    pub profile: Profile,
    pub servers: Servers,
    pub background: Background,
    /// Tokens used in this run.
    pub spent: u64,
    /// How the whole turn must end, whichever of its sessions found that out.
    pub halt: Option<TurnStatus>,
    pub wants_deltas: bool,
    pub rules: SessionRules,
    /// Whether the mode or the rules have changed since the last `configChanged`.
    pub is_amended: bool,
    /// The policy as the flags and settings give it.
    given: Policy,
    mode: Option<Mode>,
    owner: Owner,
}

/// A change to a session's permissions.
pub enum PermissionUpdate {
    Mode(String),
    /// `list` is `allow`, `ask`, `deny` or `directories`.
    Add {
        list: String,
        entries: Vec<String>,
    },
    Remove {
        list: String,
        entries: Vec<String>,
    },
    Clear {
        list: String,
    },
}

impl TreeState {
    pub fn new(
        owner: Owner,
        options: Options,
        profile: Profile,
        rules: SessionRules,
        wants_deltas: bool,
    ) -> TreeState {
        let (given, background) = (profile.policy.clone(), Background::new(owner));
        let mut tree = TreeState {
            options,
            profile,
            servers: Servers::default(),
            background,
            spent: 0,
            halt: None,
            wants_deltas,
            rules,
            is_amended: false,
            given,
            mode: None,
            owner,
        };
        tree.rebuild_policy();
        tree
    }

    pub fn halt_for_denial(&mut self, message: String) {
        self.halt.get_or_insert(TurnStatus::Failed {
            error: Error::new(Code::PermissionDenied, message),
        });
    }

    pub fn connect_servers(&mut self, scheduler: &mut Scheduler) {
        scheduler.acting_as(self.owner, |scheduler| {
            self.servers
                .follow(scheduler, &self.profile.servers, &self.profile.child_env)
        });
    }

    pub fn replace_profile(&mut self, options: Options, mut profile: Profile) -> Result<(), Error> {
        self.permitted_mode(profile.policy.mode.name())?;
        // A script goes on from where it was.
        if matches!(profile.choice.provider, Provider::Scripted(_))
            && profile.choice.model == self.profile.choice.model
        {
            profile.choice.provider = self.profile.choice.provider.clone();
        }
        profile.policy.scratch = profile
            .policy
            .scratch
            .or(self.profile.policy.scratch.take());
        (self.given, self.options, self.profile) = (profile.policy.clone(), options, profile);
        self.rebuild_policy();
        Ok(())
    }

    fn parse(&self, rule: &str) -> Result<Rule, Error> {
        Rule::parse(
            rule,
            Base {
                directory: &self.given.cwd,
                home: self.given.home.as_deref(),
                tools: &crate::tool::names(),
            },
        )
    }

    fn rebuild_policy(&mut self) {
        let mut policy = Policy {
            scratch: self.profile.policy.scratch.take(),
            mode: self.mode.unwrap_or(self.given.mode),
            ..self.given.clone()
        };
        for (rules, texts) in [
            (&mut policy.allow, &self.rules.allow),
            (&mut policy.ask, &self.rules.ask),
            (&mut policy.deny, &self.rules.deny),
        ] {
            rules.extend(texts.iter().filter_map(|text| self.parse(text).ok()));
        }
        policy
            .directories
            .extend(self.rules.directories.iter().map(|directory| {
                crate::util::path::normalize(&crate::util::path::join(&self.given.cwd, directory))
            }));
        self.profile.policy = policy;
    }

    /// Applies all of them, or none.
    pub fn update_permissions(&mut self, updates: Vec<PermissionUpdate>) -> Result<(), Error> {
        let (mut rules, mut mode) = (self.rules.clone(), self.mode);
        for update in updates {
            match update {
                PermissionUpdate::Mode(name) => mode = Some(self.permitted_mode(&name)?),
                PermissionUpdate::Clear { list } => list_of(&mut rules, &list)?.clear(),
                PermissionUpdate::Remove { list, entries } => {
                    list_of(&mut rules, &list)?.retain(|entry| !entries.contains(entry))
                }
                PermissionUpdate::Add { list, entries } => {
                    entries
                        .iter()
                        .filter(|_| list != "directories")
                        .try_for_each(|rule| self.parse(rule).map(drop))?;
                    let list = list_of(&mut rules, &list)?;
                    list.retain(|entry| !entries.contains(entry));
                    list.extend(entries);
                }
            }
        }
        self.is_amended |=
            rules != self.rules || mode.is_some_and(|mode| mode != self.profile.policy.mode);
        (self.rules, self.mode) = (rules, mode);
        self.rebuild_policy();
        Ok(())
    }

    fn permitted_mode(&self, name: &str) -> Result<Mode, Error> {
        match Mode::parse(name)? {
            Mode::Bypass if !self.options.allow_bypass && self.given.mode != Mode::Bypass => {
                Err(Error::new(
                    Code::PermissionDenied,
                    "bypassPermissions needs a run that was started with --allow-dangerously-skip-permissions",
                ))
            }
            mode => Ok(mode),
        }
    }
}

fn list_of<'a>(rules: &'a mut SessionRules, name: &str) -> Result<&'a mut Vec<String>, Error> {
    match name {
        "allow" => Ok(&mut rules.allow),
        "ask" => Ok(&mut rules.ask),
        "deny" => Ok(&mut rules.deny),
        "directories" => Ok(&mut rules.directories),
        other => Err(Error::invalid(format!(
            "a rule's behavior is allow, ask or deny, not {other}"
        ))),
    }
}
