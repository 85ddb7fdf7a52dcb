//! The decision on one call. Shell lines have a module of their own, [`line`](super::line), which
//! comes back here for each path that a line uses.

use super::rule::{Rule, Scope, exact_path, path_rules, whole_tool};
use super::{Access, Mode, Policy, Use, Verdict};
use crate::prelude::*;
use crate::util::path;

/// Git's hooks, bingo's settings and the list of MCP servers name programs to run. An edit there
/// could widen what later calls may do, so `acceptEdits` does not cover it.
const PROTECTED: [&str; 3] = [".git", ".bingo", ".mcp.json"];

/// Where each of [`Policy::paths`] really leads, once its symlinks and `..` are followed.
pub(crate) type RealPaths = BTreeMap<String, String>;

/// A policy, with the paths that one call needs resolved.
pub(crate) struct Gate<'a> {
    pub policy: &'a Policy,
    /// A path that is missing here is not covered by a working directory or an allowed path.
    pub real: &'a RealPaths,
}

impl Gate<'_> {
    /// Judges a call of `tool`: deny, then ask, then allow.
    pub(crate) fn decide(&self, tool: &str, access: &Access) -> Verdict {
        let mut names = vec![tool];
        if let Access::External(aliases) = access {
            names.extend(aliases.iter().map(String::as_str));
        }
        // A restriction on reading or editing would mean little if the tool beside it could do the
        // same. Glob is not here, because it shows only names.
        let mut restricted_as = names.clone();
        match tool {
            "Grep" => restricted_as.push("Read"),
            "Write" => restricted_as.push("Edit"),
            _ => {}
        }
        if let Some(rule) = whole_tool(&self.policy.deny, &restricted_as) {
            return Verdict::denied_by(rule);
        }
        let verdict = match access {
            Access::Free(value) => self.decide_free(tool, value.as_deref()),
            Access::Path(path, how) => self.decide_path(tool, path, *how),
            Access::Shell(line) => line.decide(self),
            Access::External(_) if self.policy.allows_whole(&names) => Verdict::Allow,
            Access::External(_) => Verdict::Ask {
                reason: format!("no rule allows {tool}"),
                rule: Some(tool.into()),
            },
        };
        // This comes last so that it cannot soften a narrower deny rule into a question.
        if !matches!(verdict, Verdict::Deny { .. })
            && let Some(rule) = whole_tool(&self.policy.ask, &restricted_as)
        {
            return Verdict::asked_by(rule);
        }
        verdict
    }

    fn decide_free(&self, tool: &str, value: Option<&str>) -> Verdict {
        let covers = |rule: &&Rule| {
            rule.names(&[tool])
                && matches!(&rule.scope, Scope::Name(name) if Some(name.as_str()) == value)
        };
        if let Some(rule) = self.policy.deny.iter().find(covers) {
            return Verdict::denied_by(rule);
        }
        if let Some(rule) = self.policy.ask.iter().find(covers) {
            return Verdict::asked_by(rule);
        }
        Verdict::Allow
    }

    fn decide_path(&self, tool: &str, path: &str, how: Use) -> Verdict {
        if let Some(rule) = self.restricting(&self.policy.deny, path, how) {
            return Verdict::denied_by(rule);
        }
        if let Some(rule) = self.restricting(&self.policy.ask, path, how) {
            return Verdict::asked_by(rule);
        }
        if self.policy.mode == Mode::Plan && how == Use::Write {
            return Verdict::Ask {
                reason: "plan mode changes no files".into(),
                rule: None,
            };
        }
        if self.permits(path, how) || self.policy.allows_whole(&[tool]) {
            return Verdict::Allow;
        }
        // The question names the real path, so that a symlink cannot mislead whoever answers.
        let real = self.real(path);
        let reason = match how {
            Use::Read => format!("{real} is outside the working directories"),
            Use::Write => format!("no rule allows editing {real}"),
        };
        Verdict::Ask {
            reason,
            rule: Some(exact_path(how.main_tool(), real)),
        }
    }

    /// Where a path leads, or the path itself if it was not resolved.
    pub(crate) fn real<'p>(&'p self, path: &'p str) -> &'p str {
        self.real.get(path).map_or(path, String::as_str)
    }

    /// Whether a search that may look in `root` must leave out a file that it came across there.
    pub(crate) fn conceals(&self, root: &str, found: &str) -> bool {
        if !self.policy.restricts_paths() {
            return false;
        }
        let is_denied = |path| {
            self.restricting(&self.policy.deny, path, Use::Read)
                .is_some()
        };
        let is_asked = |path| {
            self.restricting(&self.policy.ask, path, Use::Read)
                .is_some()
        };
        // Nobody is asked about each file. But if the root itself needed approval, it has had it.
        is_denied(found) || (is_asked(found) && !is_asked(root))
    }

    /// The first of these deny or ask rules that covers a use of a path.
    ///
    /// It holds for the path as it was written and for where it leads. So a symlink to a denied
    /// file is denied, and so is a denied name that is itself a symlink.
    pub(super) fn restricting<'r>(
        &self,
        rules: &'r [Rule],
        path: &str,
        how: Use,
    ) -> Option<&'r Rule> {
        let written = path::normalize(path);
        let real = self.real(path);
        for (rule, pattern) in path_rules(rules) {
            let covers = |path| pattern.restricts(self.real(&pattern.anchor), path);
            if how.is_restricted_by(rule) && (covers(&written) || covers(real)) {
                return Some(rule);
            }
        }
        None
    }

    /// Whether the mode or an allow rule lets a path be used. Only where it leads counts, so one
    /// that was not resolved is refused. Restrictions on paths are the caller's to check.
    pub(crate) fn permits(&self, path: &str, how: Use) -> bool {
        let Some(real) = self.real.get(path) else {
            return false;
        };
        let policy = self.policy;
        // This is checked here so that it holds for a shell's `>` too.
        if how == Use::Write && (policy.mode == Mode::Plan || policy.restricts_whole("Edit")) {
            return false;
        }
        self.needs_no_rule(real, how)
            || policy.allows_whole(&[how.main_tool()])
            || path_rules(&policy.allow)
                .any(|(rule, pattern)| how.is_allowed_by(rule) && pattern.matches(real))
    }

    /// Whether a path was resolved, and leads into a working directory.
    pub(super) fn is_inside(&self, path: &str) -> bool {
        self.real
            .get(path)
            .is_some_and(|real| self.below_working_directory(real).is_some())
    }

    /// Whether a real path may be used just because of where it is.
    fn needs_no_rule(&self, real: &str, how: Use) -> bool {
        let inside = self.below_working_directory(real);
        match how {
            Use::Read => {
                let scratch = self.policy.scratch.as_deref();
                inside.is_some()
                    || scratch.is_some_and(|scratch| path::below(scratch, real).is_some())
            }
            Use::Write => {
                self.policy.mode == Mode::AcceptEdits
                    && inside.is_some_and(|relative| !is_protected(relative))
            }
        }
    }

    /// A real path, relative to the outermost working directory that holds it. From an inner one,
    /// a protected name between the two would go unseen.
    fn below_working_directory<'p>(&self, real: &'p str) -> Option<&'p str> {
        self.policy
            .working_directories()
            .filter_map(|directory| path::below(directory, real))
            .max_by_key(|relative| relative.len())
    }
}

/// Case is ignored, because some file systems ignore it.
fn is_protected(relative: &str) -> bool {
    relative
        .split('/')
        .any(|part| PROTECTED.iter().any(|name| part.eq_ignore_ascii_case(name)))
}
