//! The decision on one call. Shell lines have a module of their own, [`line`](super::line), which
//! comes back here for each path that a line uses.

use super::protected::has_protected_name;
use super::rule::{PathPattern, Rule, exact_path, path_rules, whole_tool};
use super::{Access, Facts, Mode, PATCH_TOOL, Policy, Use, Verdict};
use crate::io::FileKind;
use crate::prelude::*;
use crate::util::path;

/// How often a name may be matched with a rule, for the names below one directory.
const MATCH_LIMIT: usize = 2_000_000;

/// A policy, with what has been found out for one call.
pub(crate) struct Gate<'a> {
    pub policy: &'a Policy,
    pub facts: &'a Facts,
}

impl Gate<'_> {
    /// Judges a call of `tool`: deny, then ask, then allow.
    pub(crate) fn decide(&self, tool: &str, access: &Access) -> Verdict {
        let mut names = vec![tool];
        if let Access::External(aliases) | Access::Resources(aliases) = access {
            names.extend(aliases.iter().map(String::as_str));
        }
        // A restriction on reading or editing would mean little if the tool beside it could do the
        // same. Glob is not here, because it shows only names.
        let mut restricted_as = names.clone();
        restricted_as.extend(match access {
            Access::Path(_, Use::Read) if tool == "Grep" => &["Read"][..],
            Access::Path(_, Use::Write) => &["Edit"],
            Access::Patch { creates: false, .. } => &["Edit", PATCH_TOOL],
            Access::Patch { creates: true, .. } => &["Edit", PATCH_TOOL, "Write"],
            _ => &[],
        });
        if let Some(rule) = whole_tool(&self.policy.deny, &restricted_as) {
            return Verdict::denied_by(rule);
        }
        let verdict = match access {
            Access::Free(value) => self.decide_free(tool, value.as_deref()),
            Access::Path(path, how) => self.decide_path(tool, path, *how),
            Access::Patch { paths, .. } => {
                let each = paths
                    .iter()
                    .map(|it| self.decide_path(PATCH_TOOL, it, Use::Write));
                each.fold(Verdict::Allow, Verdict::and)
            }
            Access::Web(host) => self.decide_web(tool, host.as_deref()),
            Access::Plan => Verdict::Ask {
                reason: "a plan needs the user's approval".into(),
                rule: None,
            },
            Access::Shell(line) => line.decide(self),
            Access::Resources(_) => Verdict::Allow,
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

    /// Whether a rule would stop a call if it were the only restriction. This is a hook's `if`.
    pub(crate) fn would_restrict(&self, rule: &Rule, tool: &str, access: &Access) -> bool {
        let policy = &Policy {
            mode: Mode::Bypass,
            deny: vec![rule.clone()],
            cwd: self.policy.cwd.clone(),
            home: self.policy.home.clone(),
            ..Policy::default()
        };
        Gate { policy, ..*self }.decide(tool, access) != Verdict::Allow
    }

    fn decide_free(&self, tool: &str, value: Option<&str>) -> Verdict {
        let covers =
            |rule: &&Rule| rule.names(&[tool]) && value.is_some_and(|it| rule.covers_value(it));
        if let Some(rule) = self.policy.deny.iter().find(covers) {
            return Verdict::denied_by(rule);
        }
        if let Some(rule) = self.policy.ask.iter().find(covers) {
            return Verdict::asked_by(rule);
        }
        Verdict::Allow
    }

    fn decide_web(&self, tool: &str, host: Option<&str>) -> Verdict {
        let policy = self.policy;
        // A search has nothing that parentheses could narrow.
        let restricts = |rule: &&Rule| {
            rule.names(&[tool])
                && host.map_or(rule.content().is_some(), |it| rule.restricts_host(it))
        };
        if let Some(rule) = policy.deny.iter().find(restricts) {
            return Verdict::denied_by(rule);
        }
        if let Some(rule) = policy.ask.iter().find(restricts) {
            return Verdict::asked_by(rule);
        }
        // Whoever shuts commands off from the network does not mean the mode to open it.
        let is_cut_off = policy
            .confinement
            .as_ref()
            .is_some_and(|it| !it.has_network);
        let allows =
            |rule: &Rule| rule.names(&[tool]) && host.is_some_and(|it| rule.allows_host(it));
        if (policy.mode == Mode::Bypass && !is_cut_off)
            || whole_tool(&policy.allow, &[tool]).is_some()
            || policy.allow.iter().any(allows)
        {
            return Verdict::Allow;
        }
        let rule = host.map_or(tool.into(), |host| format!("{tool}(domain:{host})"));
        Verdict::Ask {
            reason: format!("no rule allows {rule}"),
            rule: Some(rule),
        }
    }

    fn decide_path(&self, tool: &str, path: &str, how: Use) -> Verdict {
        if self.policy.holds_tokens(self.real(path)) {
            return Verdict::Deny {
                reason: "that is where MCP servers' tokens are kept".into(),
            };
        }
        if how == Use::Write && self.policy.is_read_only() {
            return Verdict::Deny {
                reason: "the sandbox is read-only".into(),
            };
        }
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
        let is_its_own = |(rule, pattern): (&Rule, &PathPattern)| {
            rule.tool == tool
                && self
                    .facts
                    .real(path)
                    .is_some_and(|real| pattern.matches(real))
        };
        if self.permits(path, how)
            || self.policy.allows_whole(&[tool])
            || path_rules(&self.policy.allow).any(is_its_own)
        {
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
        self.facts.real(path).unwrap_or(path)
    }

    /// Whether Read could show a file without a question, so that an error may quote it.
    pub(crate) fn may_read(&self, path: &str) -> bool {
        self.decide("Read", &Access::Path(path.into(), Use::Read)) == Verdict::Allow
    }

    /// Whether the model may be told of a file that it has not asked for. `written` is the path as
    /// the model would spell it.
    pub(crate) fn may_name(&self, written: &str, real: &str) -> bool {
        let is_hidden =
            |path| self.policy.restricts_paths() && self.restricts_name(path, Use::Read);
        let is_open = self.is_readable(real) || self.is_allowed(real, Use::Read);
        is_open && !is_hidden(written) && !is_hidden(real)
    }

    /// Whether a search that may look in `root` must leave out a file that it came across there.
    pub(crate) fn conceals(&self, root: &str, found: &str) -> bool {
        if self.policy.holds_tokens(found) {
            return true;
        }
        if !self.policy.restricts_paths() {
            return false;
        }
        let is_denied = |path| {
            self.restricting_name(&self.policy.deny, path, Use::Read)
                .is_some()
        };
        let is_asked = |path| {
            self.restricting_name(&self.policy.ask, path, Use::Read)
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
        let real = self.real(path);
        self.restricting_name(rules, &path::normalize(path), how)
            .or_else(|| self.restricting_name(rules, real, how))
    }

    /// Likewise, for a normalized path whose symlinks need not be followed.
    fn restricting_name<'r>(&self, rules: &'r [Rule], path: &str, how: Use) -> Option<&'r Rule> {
        let (rule, _) = path_rules(rules).find(|(rule, pattern)| {
            // A rule may name a directory through a symlink, and a call by its real name.
            let anchor = self.real(&pattern.anchor);
            pattern.restricts(anchor, path) && how.is_restricted_by(rule)
        })?;
        Some(rule)
    }

    /// Whether any deny or ask rule covers a use of a path, by its name alone.
    pub(super) fn restricts_name(&self, path: &str, how: Use) -> bool {
        let path = path::normalize(path);
        let restricts = |rules| self.restricting_name(rules, &path, how).is_some();
        restricts(&self.policy.deny) || restricts(&self.policy.ask)
    }

    /// Whether these names are few enough to be held against every restriction.
    pub(super) fn can_check(&self, names: &[String]) -> bool {
        names.len() * self.policy.restricted_paths().count() <= MATCH_LIMIT
    }

    /// Whether no file below a path is one that the model must not read unasked.
    pub(super) fn hides_nothing_below(&self, root: &str) -> bool {
        if !self.policy.hides_files() {
            return true;
        }
        match self.facts.kind(root) {
            Some(FileKind::Directory) => {}
            kind => return kind.is_some(),
        }
        let Some(tree) = self.facts.tree(self.real(root)) else {
            return false;
        };
        let written = path::normalize(root);
        let mut roots = vec![self.real(root), &written];
        roots.dedup();
        let is_hidden = |name: &String| {
            let mut paths = roots.iter().map(|root| path::join(root, name));
            paths.any(|path| self.restricts_name(&path, Use::Read))
        };
        self.can_check(&tree.names) && !tree.names.iter().any(is_hidden)
    }

    /// Whether the mode or an allow rule lets a path be used. Only where it leads counts, so one
    /// that was not resolved is refused. Restrictions on paths are the caller's to check.
    pub(crate) fn permits(&self, path: &str, how: Use) -> bool {
        let Some(real) = self.facts.real(path) else {
            return false;
        };
        let policy = self.policy;
        // This is checked here so that it holds for a shell's `>` too.
        if how == Use::Write && (policy.mode == Mode::Plan || policy.restricts_whole(&["Edit"])) {
            return false;
        }
        let needs_no_rule = match how {
            Use::Read => self.is_readable(real),
            // A link such as `.bashrc` is obeyed whatever the name of its target is.
            Use::Write => self.is_editable(real) && !self.is_protected(&path::normalize(path)),
        };
        needs_no_rule || self.is_allowed(real, how)
    }

    /// Whether an allow rule, or a mode that allows everything, covers a use of a real path.
    fn is_allowed(&self, real: &str, how: Use) -> bool {
        self.policy.allows_whole(&[how.main_tool()])
            || path_rules(&self.policy.allow)
                .any(|(rule, pattern)| how.is_allowed_by(rule) && pattern.matches(real))
    }

    /// Whether a path was resolved, and leads into a working directory.
    pub(super) fn is_inside(&self, path: &str) -> bool {
        self.facts
            .real(path)
            .is_some_and(|real| self.below_working_directory(real).is_some())
    }

    /// Whether `acceptEdits` lets a command change what is at a real path.
    pub(super) fn accepts_edit(&self, real: &str) -> bool {
        self.is_editable(real)
            && !self.policy.restricts_whole(&["Edit"])
            && !self.policy.restricts_whole(&["Write"])
            && !self.restricts_name(real, Use::Write)
    }

    /// Whether a normalized path is one that `acceptEdits` does not cover, wherever it leads.
    pub(super) fn is_protected(&self, path: &str) -> bool {
        let holds_it = |protected: &String| {
            let spellings = [protected.as_str(), self.real(protected)];
            spellings.iter().any(|it| path::below(it, path).is_some())
        };
        self.below_working_directory(path)
            .is_some_and(has_protected_name)
            || self.policy.protected.iter().any(holds_it)
    }

    /// Whether a real path may be read just because of where it is.
    fn is_readable(&self, real: &str) -> bool {
        let mut folders = self.policy.scratch.iter().chain(&self.policy.skill_folders);
        self.below_working_directory(real).is_some()
            || folders.any(|folder| path::below(folder, real).is_some())
    }

    /// Whether a real path may be written just because of where it is.
    fn is_editable(&self, real: &str) -> bool {
        self.policy.mode == Mode::AcceptEdits
            && self.below_working_directory(real).is_some()
            && !self.is_protected(real)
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
