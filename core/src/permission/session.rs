//! The permissions of a running session: the policy that it was given, and what its user has
//! changed since.

use super::rule::{Base, Rule};
use super::{Mode, Policy};
use crate::frame::{Code, Error, KernelConfig, SessionRules};
use crate::prelude::*;
use crate::scheduler::Owner;
use crate::util::path;

/// Keeps a session's own mode and rules apart from the settings', so that either can change
/// without losing the other.
pub(crate) struct Permissions {
    /// The policy as the flags and settings give it.
    given: Policy,
    /// The mode that the user switched to, which beats the given one.
    mode: Option<Mode>,
    /// Whether a mode has been chosen since the last plan was proposed.
    is_mode_fresh: bool,
    /// Kept as text, because that is how they are journaled.
    rules: SessionRules,
    /// The rules of the skills that are in use, until their sessions' turns end.
    loans: Vec<TemporaryRules>,
    /// The four above, merged. The gate reads only this.
    policy: Policy,
    /// The same in plan mode, once a subagent has asked for that.
    planning: Option<Policy>,
    /// The names of the built-in tools, for parsing rules.
    tools: Vec<&'static str>,
    /// Whether the mode or the rules have changed since [`Permissions::take_change`].
    is_changed: bool,
}

/// A skill's rules, which last for its session's turn.
struct TemporaryRules {
    session: Owner,
    allow: Vec<Rule>,
    deny: Vec<Rule>,
}

/// A change that a user or a host makes to a session's permissions.
///
/// A `list` is `allow`, `ask`, `deny` or `directories`.
pub(crate) enum PermissionUpdate {
    /// Switches to the mode with this name.
    Mode(String),
    /// Appends to a list. An entry that is there already moves to the end.
    Add { list: String, entries: Vec<String> },
    /// Takes entries out of a list. Those that the settings give stay.
    Remove { list: String, entries: Vec<String> },
    /// Takes out all that the session has added to a list.
    Clear { list: String },
}

impl Permissions {
    /// `rules` are those that a reopened session had added in its earlier runs.
    pub(crate) fn new(given: Policy, rules: SessionRules, tools: Vec<&'static str>) -> Permissions {
        let mut permissions = Permissions {
            policy: given.clone(),
            given,
            mode: None,
            is_mode_fresh: false,
            rules,
            loans: Vec::new(),
            planning: None,
            tools,
            is_changed: false,
        };
        permissions.merge();
        permissions
    }

    /// The mode that the user has switched to, and the rules that they have added.
    pub(crate) fn changes(&self) -> (Option<Mode>, SessionRules) {
        (self.mode, self.rules.clone())
    }

    /// Takes over the [changes](Permissions::changes) of another session of this run.
    pub(crate) fn inherit(&mut self, mode: Option<Mode>, rules: SessionRules) {
        self.is_changed |= rules != self.rules;
        self.mode = mode;
        self.rules = rules;
        self.merge();
    }

    /// The policy that is in force.
    pub(crate) fn policy(&self) -> &Policy {
        &self.policy
    }

    /// The policy for one session of the tree. For one that `is_planning`, call
    /// [`Permissions::prepare_planning`] first.
    pub(crate) fn policy_for(&self, is_planning: bool) -> &Policy {
        self.planning
            .as_ref()
            .filter(|_| is_planning)
            .unwrap_or(&self.policy)
    }

    pub(crate) fn prepare_planning(&mut self) {
        self.planning = Some(Policy {
            mode: Mode::Plan,
            ..self.policy.clone()
        });
    }

    /// Adds rules that are not journaled, until [`Permissions::end_turn`] for the same session.
    pub(crate) fn lend(&mut self, session: Owner, allow: Vec<Rule>, deny: Vec<Rule>) {
        self.loans.push(TemporaryRules {
            session,
            allow,
            deny,
        });
        self.merge();
    }

    pub(crate) fn end_turn(&mut self, session: Owner) {
        if self.loans.iter().any(|loan| loan.session == session) {
            self.loans.retain(|loan| loan.session != session);
            self.merge();
        }
    }

    /// Why some stored rules are not in force, as those of a later release may not be.
    pub(crate) fn unreadable_rules(&self) -> impl Iterator<Item = Error> {
        let SessionRules {
            allow, ask, deny, ..
        } = &self.rules;
        let rules = allow.iter().chain(ask).chain(deny);
        rules.filter_map(|rule| self.parse(rule).err())
    }

    /// Puts the session's changes on top of other settings.
    pub(crate) fn rebase(&mut self, given: Policy) -> Result<(), Error> {
        self.check_mode(given.mode)?;
        if given.scratch.is_some() {
            self.policy.scratch.clone_from(&given.scratch);
        }
        self.given = given;
        self.merge();
        Ok(())
    }

    /// Lets the session read a scratch directory that was made on demand, unless it has one.
    pub(crate) fn set_scratch(&mut self, directory: String) {
        self.policy.scratch.get_or_insert(directory);
        self.merge();
    }

    /// Applies all of the updates, or none.
    pub(crate) fn apply(&mut self, updates: Vec<PermissionUpdate>) -> Result<(), Error> {
        let mut rules = self.rules.clone();
        let mut chosen = None;
        for update in updates {
            match update {
                PermissionUpdate::Mode(name) => {
                    let wanted = Mode::parse(&name)?;
                    self.check_mode(wanted)?;
                    chosen = Some(wanted);
                }
                PermissionUpdate::Clear { list } => list_of(&mut rules, &list)?.clear(),
                PermissionUpdate::Remove { list, entries } => {
                    list_of(&mut rules, &list)?.retain(|entry| !entries.contains(entry));
                }
                PermissionUpdate::Add { list, entries } => {
                    if list != "directories" {
                        for rule in &entries {
                            self.parse(rule)?;
                        }
                    }
                    let list = list_of(&mut rules, &list)?;
                    list.retain(|entry| !entries.contains(entry));
                    list.extend(entries);
                }
            }
        }
        self.is_changed |= rules != self.rules;
        self.rules = rules;
        self.is_mode_fresh |= chosen.is_some();
        self.mode = chosen.or(self.mode);
        self.merge();
        Ok(())
    }

    /// Call it when the user is asked about a plan.
    pub(crate) fn propose_plan(&mut self) {
        self.is_mode_fresh = false;
    }

    /// Leaves plan mode for `default`, unless the approval has chosen a mode.
    pub(crate) fn approve_plan(&mut self) {
        if self.policy.mode == Mode::Plan && !self.is_mode_fresh {
            self.mode = Some(Mode::Default);
            self.merge();
        }
    }

    pub(crate) fn has_change(&self) -> bool {
        self.is_changed
    }

    /// What to journal, if the mode or the rules have changed since this was last asked.
    pub(crate) fn take_change(&mut self) -> Option<KernelConfig> {
        core::mem::take(&mut self.is_changed).then(|| KernelConfig {
            permission_mode: Some(self.policy.mode.name().into()),
            session_rules: Some(self.rules.clone()),
            ..KernelConfig::default()
        })
    }

    /// Whoever started the run decides whether the gate can ever be switched off.
    fn check_mode(&self, mode: Mode) -> Result<(), Error> {
        if mode == Mode::Bypass && !self.given.may_bypass && self.given.mode != Mode::Bypass {
            let message = "bypassPermissions needs a run that was started with \
                --allow-dangerously-skip-permissions";
            return Err(Error::new(Code::PermissionDenied, message));
        }
        Ok(())
    }

    fn parse(&self, rule: &str) -> Result<Rule, Error> {
        let base = Base {
            directory: &self.given.cwd,
            home: self.given.home.as_deref(),
            tools: &self.tools,
        };
        Rule::parse(rule, base)
    }

    fn merge(&mut self) {
        let mut policy = Policy {
            scratch: self.policy.scratch.take(),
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
        for directory in &self.rules.directories {
            let directory = path::join(&self.given.cwd, directory);
            policy.directories.push(path::normalize(&directory));
        }
        for loan in &self.loans {
            policy.allow.extend_from_slice(&loan.allow);
            policy.deny.extend_from_slice(&loan.deny);
        }
        self.is_changed |= policy.mode != self.policy.mode;
        self.policy = policy;
        if self.planning.is_some() {
            self.prepare_planning();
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
