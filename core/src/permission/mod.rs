//! The permission gate: a pure function from a call, the rules and some resolved paths to a verdict
//! with its reason.

mod command;
mod line;
pub(crate) mod rule;
mod session;
mod shell;
#[cfg(test)]
mod tests;

pub(crate) use line::Placed;
pub(crate) use session::{PermissionUpdate, Permissions};

use crate::frame::Error;
use crate::io::Sandbox;
use crate::prelude::*;
use crate::util::path;
use rule::{PathPattern, Rule, Scope};

/// Edits here could widen what later commands may do, so no mode covers them.
const PROTECTED: [&str; 3] = [".git", ".bingo", ".mcp.json"];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Mode {
    #[default]
    Default,
    AcceptEdits,
    Plan,
    DontAsk,
    Bypass,
}

impl Mode {
    const NAMES: [(&str, Mode); 6] = [
        ("default", Mode::Default),
        ("acceptEdits", Mode::AcceptEdits),
        ("plan", Mode::Plan),
        ("dontAsk", Mode::DontAsk),
        ("bypassPermissions", Mode::Bypass),
        ("manual", Mode::Default),
    ];

    pub(crate) fn parse(name: &str) -> Result<Mode, Error> {
        let unknown = || {
            Error::invalid(format!(
                "there is no permission mode {name}: choose default, acceptEdits, plan, dontAsk or bypassPermissions"
            ))
        };
        Mode::NAMES
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, mode)| *mode)
            .ok_or_else(unknown)
    }

    pub(crate) fn name(self) -> &'static str {
        Mode::NAMES
            .iter()
            .find(|(_, mode)| *mode == self)
            .map_or("default", |(name, _)| name)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Policy {
    pub mode: Mode,
    /// Whether the session may switch to `bypassPermissions` later.
    pub may_bypass: bool,
    pub allow: Vec<Rule>,
    pub ask: Vec<Rule>,
    pub deny: Vec<Rule>,
    /// The session's directory, and the other working directories, with their symlinks followed.
    pub cwd: String,
    pub directories: Vec<String>,
    /// Where background commands leave their output. It may be read.
    pub scratch: Option<String>,
    pub home: Option<String>,
    /// Whether the OS confines shell commands.
    pub sandboxed: bool,
    /// Whether a confined command may use the network.
    pub has_network: bool,
}

/// What a call would touch.
pub(crate) enum Access {
    /// Nothing outside the session. The value is what a rule may name in parentheses.
    Free(Option<String>),
    Path(String, Use),
    Shell(Placed),
    /// An MCP tool, with the other names that a rule may know it by.
    External(Vec<String>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Use {
    Read,
    Write,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    Allow,
    /// `rule` would allow the same call from now on. A question that a rule demands has none.
    Ask {
        reason: String,
        rule: Option<String>,
    },
    Deny {
        reason: String,
    },
}

/// Where each path really leads.
pub(crate) type RealPaths = BTreeMap<String, String>;

impl Verdict {
    fn denied_by(rule: &str) -> Verdict {
        Verdict::Deny {
            reason: format!("the rule {rule} denies it"),
        }
    }

    fn asked_by(rule: &str) -> Verdict {
        Verdict::Ask {
            reason: format!("the rule {rule} asks first"),
            rule: None,
        }
    }
}

impl Use {
    fn tools(self) -> &'static [&'static str] {
        match self {
            Use::Read => &["Read", "Glob", "Grep"],
            Use::Write => &["Edit", "Write"],
        }
    }

    /// What may not be read may not be written.
    fn is_restricted_by(self, rule: &Rule) -> bool {
        rule.names(Use::Read.tools()) || rule.names(self.tools())
    }

    /// What may be written may be read.
    fn is_allowed_by(self, rule: &Rule) -> bool {
        rule.names(Use::Write.tools()) || rule.names(self.tools())
    }
}

fn path_rules(rules: &[Rule]) -> impl Iterator<Item = (&Rule, &PathPattern)> {
    rules.iter().filter_map(|rule| {
        if let Scope::Path(pattern) = &rule.scope {
            Some((rule, pattern))
        } else {
            None
        }
    })
}

fn whole_tool<'a>(rules: &'a [Rule], names: &[&str]) -> Option<&'a Rule> {
    rules
        .iter()
        .find(|rule| matches!(rule.scope, Scope::Everything) && rule.names(names))
}

impl Policy {
    fn restricted_paths(&self) -> impl Iterator<Item = (&Rule, &PathPattern)> {
        path_rules(&self.deny).chain(path_rules(&self.ask))
    }

    fn restricts_whole(&self, tool: &str) -> bool {
        whole_tool(&self.deny, &[tool])
            .or(whole_tool(&self.ask, &[tool]))
            .is_some()
    }

    fn hides_files(&self) -> bool {
        self.restricts_whole("Read")
            || self
                .restricted_paths()
                .any(|(rule, _)| Use::Read.is_restricted_by(rule))
    }

    /// A tool that is denied outright is not offered to the model.
    pub(crate) fn hides(&self, names: &[&str]) -> bool {
        whole_tool(&self.deny, names).is_some()
    }

    /// The paths that must be resolved before [`Gate::decide`].
    pub(crate) fn paths(&self, access: &Access) -> Vec<String> {
        let mut paths = match access {
            Access::Path(path, _) => vec![path.clone()],
            Access::Shell(_)
                if self.restricted_paths().next().is_none() && self.trusts_the_shell() =>
            {
                return Vec::new();
            }
            Access::Shell(line) => line.paths(&Gate {
                policy: self,
                real: &RealPaths::new(),
            }),
            Access::Free(_) | Access::External(_) => return Vec::new(),
        };
        paths.extend(
            self.restricted_paths()
                .map(|(_, pattern)| pattern.anchor.clone()),
        );
        paths.sort();
        paths.dedup();
        paths
    }

    /// What a shell command is confined to, if it is confined.
    pub(crate) fn sandbox(&self) -> Option<Sandbox> {
        let writable = self
            .directories
            .iter()
            .chain([&self.cwd])
            .chain(&self.scratch)
            .cloned()
            .chain(["/dev/null".into()]);
        self.sandboxed.then(|| Sandbox {
            writable: writable.collect(),
            network: self.has_network,
        })
    }

    fn trusts_the_shell(&self) -> bool {
        self.mode == Mode::Bypass || whole_tool(&self.allow, &["Bash"]).is_some()
    }
}

/// A policy, with the paths that one call needs resolved.
pub(crate) struct Gate<'a> {
    pub policy: &'a Policy,
    pub real: &'a RealPaths,
}

impl Gate<'_> {
    /// Deny, then ask, then allow.
    pub(crate) fn decide(&self, tool: &str, access: &Access) -> Verdict {
        let aliases = if let Access::External(aliases) = access {
            aliases.as_slice()
        } else {
            &[]
        };
        let names: Vec<&str> = aliases.iter().map(String::as_str).chain([tool]).collect();
        // A restriction on reading or editing would mean little if the tool beside it could do the
        // same.
        let wider = [("Grep", "Read"), ("Write", "Edit")]
            .into_iter()
            .filter(|(own, _)| *own == tool);
        let restricted: Vec<&str> = wider
            .map(|(_, wider)| wider)
            .chain(names.iter().copied())
            .collect();
        if let Some(rule) = whole_tool(&self.policy.deny, &restricted) {
            return Verdict::denied_by(&rule.text);
        }
        let verdict = match access {
            Access::Free(value) => self.decide_free(tool, value.as_deref()),
            Access::Path(path, how) => self.decide_path(tool, path, *how),
            Access::Shell(line) => line.decide(self),
            Access::External(_) if self.allows_whole(&names) => Verdict::Allow,
            Access::External(_) => Verdict::Ask {
                reason: format!("no rule allows {tool}"),
                rule: Some(tool.into()),
            },
        };
        match (verdict, whole_tool(&self.policy.ask, &restricted)) {
            (Verdict::Allow | Verdict::Ask { .. }, Some(rule)) => Verdict::asked_by(&rule.text),
            (verdict, _) => verdict,
        }
    }

    fn decide_free(&self, tool: &str, value: Option<&str>) -> Verdict {
        let is_for_it = |rule: &&Rule| {
            rule.names(&[tool])
                && matches!(&rule.scope, Scope::Name(name) if Some(name.as_str()) == value)
        };
        let denied = self
            .policy
            .deny
            .iter()
            .find(is_for_it)
            .map(|rule| Verdict::denied_by(&rule.text));
        denied
            .or_else(|| {
                self.policy
                    .ask
                    .iter()
                    .find(is_for_it)
                    .map(|rule| Verdict::asked_by(&rule.text))
            })
            .unwrap_or(Verdict::Allow)
    }

    fn decide_path(&self, tool: &str, path: &str, how: Use) -> Verdict {
        if let Some(rule) = self.restricting(&self.policy.deny, path, how) {
            return Verdict::denied_by(&rule.text);
        }
        if let Some(rule) = self.restricting(&self.policy.ask, path, how) {
            return Verdict::asked_by(&rule.text);
        }
        let real = self.real(path);
        let is_planning = self.policy.mode == Mode::Plan && how == Use::Write;
        if self.permits(path, how) || !is_planning && self.allows_whole(&[tool]) {
            return Verdict::Allow;
        }
        let (reason, rule_tool) = match how {
            _ if is_planning => {
                return Verdict::Ask {
                    reason: "plan mode changes no files".into(),
                    rule: None,
                };
            }
            Use::Read => (format!("{real} is outside the working directories"), "Read"),
            Use::Write => (format!("no rule allows editing {real}"), "Edit"),
        };
        Verdict::Ask {
            reason,
            rule: Some(rule::exact_path(rule_tool, real)),
        }
    }

    pub(crate) fn real<'p>(&'p self, path: &'p str) -> &'p str {
        self.real.get(path).map_or(path, String::as_str)
    }

    /// Whether a search that may look in `root` must leave out a file that it came across there.
    pub(crate) fn conceals(&self, root: &str, found: &str) -> bool {
        let hides = |rules| self.restricting(rules, found, Use::Read).is_some();
        self.policy.restricted_paths().next().is_some()
            && (hides(&self.policy.deny)
                || hides(&self.policy.ask)
                    && self
                        .restricting(&self.policy.ask, root, Use::Read)
                        .is_none())
    }

    /// A restriction holds for a path as it was written and for where it leads.
    fn restricting<'r>(&self, rules: &'r [Rule], path: &str, how: Use) -> Option<&'r Rule> {
        let forms = [&*path::normalize(path), self.real(path)];
        let applies = |(rule, pattern): &(&Rule, &PathPattern)| {
            how.is_restricted_by(rule)
                && forms
                    .iter()
                    .any(|form| pattern.restricts(self.real(&pattern.anchor), form))
        };
        path_rules(rules).find(applies).map(|(rule, _)| rule)
    }

    fn allows_whole(&self, names: &[&str]) -> bool {
        self.policy.mode == Mode::Bypass || whole_tool(&self.policy.allow, names).is_some()
    }

    fn working_part(&self, path: &str) -> Option<&str> {
        let real = self.real.get(path)?;
        self.policy
            .directories
            .iter()
            .chain([&self.policy.cwd])
            .filter_map(|directory| path::below(directory, real))
            .max_by_key(|rest| rest.len())
    }

    fn is_inside(&self, path: &str) -> bool {
        self.working_part(path).is_some()
    }

    /// Whether the mode or a rule lets a path be used. One that was not resolved is not.
    pub(crate) fn permits(&self, path: &str, how: Use) -> bool {
        let Some(real) = self.real.get(path) else {
            return false;
        };
        let by_mode = match (how, self.policy.mode) {
            (Use::Write, mode) if mode == Mode::Plan || self.policy.restricts_whole("Edit") => {
                return false;
            }
            (Use::Read, _) => {
                self.is_inside(path)
                    || self
                        .policy
                        .scratch
                        .iter()
                        .any(|scratch| path::below(scratch, real).is_some())
            }
            (Use::Write, Mode::AcceptEdits) => self.working_part(path).is_some_and(|rest| {
                !rest.split('/').any(|part| {
                    PROTECTED
                        .iter()
                        .any(|protected| part.eq_ignore_ascii_case(protected))
                })
            }),
            (Use::Write, _) => false,
        };
        let by_tool = if how == Use::Read { "Read" } else { "Edit" };
        by_mode
            || self.allows_whole(&[by_tool])
            || path_rules(&self.policy.allow)
                .any(|(rule, pattern)| how.is_allowed_by(rule) && pattern.matches(real))
    }
}
