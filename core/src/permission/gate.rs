use super::policy::{path_rules, whole_tool};
use super::rule::{self, PathPattern, Rule, Scope};
use super::{Access, Mode, Policy, Use, Verdict};
use crate::prelude::*;
use crate::util::path;

/// Edits here could widen what later commands may do, so no mode covers them.
const PROTECTED: [&str; 3] = [".git", ".bingo", ".mcp.json"];

/// Where each path really leads.
pub(crate) type RealPaths = BTreeMap<String, String>;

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
    pub(super) fn restricting<'r>(
        &self,
        rules: &'r [Rule],
        path: &str,
        how: Use,
    ) -> Option<&'r Rule> {
        let forms = [&*path::normalize(path), self.real(path)];
        let applies = |(rule, pattern): &(&Rule, &PathPattern)| {
            how.is_restricted_by(rule)
                && forms
                    .iter()
                    .any(|form| pattern.restricts(self.real(&pattern.anchor), form))
        };
        path_rules(rules).find(applies).map(|(rule, _)| rule)
    }

    pub(super) fn allows_whole(&self, names: &[&str]) -> bool {
        self.policy.mode == Mode::Bypass || whole_tool(&self.policy.allow, names).is_some()
    }

    fn below_working_directory(&self, path: &str) -> Option<&str> {
        let real = self.real.get(path)?;
        self.policy
            .directories
            .iter()
            .chain([&self.policy.cwd])
            .filter_map(|directory| path::below(directory, real))
            .max_by_key(|rest| rest.len())
    }

    pub(super) fn is_inside(&self, path: &str) -> bool {
        self.below_working_directory(path).is_some()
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
            (Use::Write, Mode::AcceptEdits) => {
                self.below_working_directory(path).is_some_and(|rest| {
                    !rest.split('/').any(|part| {
                        PROTECTED
                            .iter()
                            .any(|protected| part.eq_ignore_ascii_case(protected))
                    })
                })
            }
            (Use::Write, _) => false,
        };
        let by_tool = if how == Use::Read { "Read" } else { "Edit" };
        by_mode
            || self.allows_whole(&[by_tool])
            || path_rules(&self.policy.allow)
                .any(|(rule, pattern)| how.is_allowed_by(rule) && pattern.matches(real))
    }
}
