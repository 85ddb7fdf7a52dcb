//! Keeps a free git command from running a program that its repository names.
//!
//! A clone does not carry `.git/config` or hooks, but an archive, a CI cache or a nested checkout
//! does, and `git status` obeys them. What a variable can turn off is turned off. For the rest git
//! is asked what its configuration holds, and a repository that names a program costs a question.
//! The user's own configuration is trusted.

use super::change::Changes;
use super::directory::cd_target;
use super::footprint::as_written;
use super::{Placed, ShellLine, is_allowed_by_rule};
use crate::io::FileKind;
use crate::permission::facts::Printed;
use crate::permission::program::{Git, is_listed, unwrapped};
use crate::permission::shell::Word;
use crate::permission::{Gate, Mode, Policy, Use};
use crate::prelude::*;
use crate::util::path;
use crate::util::text::head;

type Variable = (&'static str, &'static str);

/// No configuration from files in a checkout, and no file system monitor. They cost no other git
/// command anything that it needs.
const MILD: Variable = (
    "GIT_CONFIG_PARAMETERS",
    "'safe.bareRepository=explicit' 'core.fsmonitor=false'",
);
/// A partial clone fetches what it lacks, by means that its configuration chooses. The second is
/// for a git that is too old for the first.
const NO_FETCH: [Variable; 2] = [("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "none")];
/// These reach every git below the shell, so they are only for a line in which none could commit.
const STRICT: [Variable; 3] = [
    (
        MILD.0,
        "'safe.bareRepository=explicit' 'core.fsmonitor=false' 'core.hooksPath=/dev/null'",
    ),
    NO_FETCH[0],
    NO_FETCH[1],
];
/// For the git commands that the gate itself has run.
pub(crate) const PROBE_VARIABLES: [Variable; 3] = [MILD, NO_FETCH[0], NO_FETCH[1]];

const CONFIGURATION: &str = "config --list --show-scope --includes -z";
const INDEX: &str = "ls-files --stage -z :/";
const TRACKED: &str = "ls-files --with-tree=HEAD --full-name -z :/";
const LAYOUT: &str =
    "rev-parse --show-toplevel --git-dir --git-common-dir --git-path hooks/post-index-change";

/// The keys that name a program, as a start and an end. What lies between is the repository's
/// choice, which is why no variable can override them.
const PROGRAM_KEYS: [(&str, &str); 9] = [
    ("diff.", ".external"),
    ("diff.", ".command"),
    ("diff.", ".textconv"),
    ("filter.", ".clean"),
    ("filter.", ".smudge"),
    ("filter.", ".process"),
    ("gpg.", ".program"),
    ("lfs.extension.", ""),
    ("lfs.customtransfer.", ""),
];
/// The keys that name a file whose lines git may quote.
const FILE_KEYS: &str = "blame.ignorerevsfile core.attributesfile mailmap.file";
/// The most submodules that are looked into for one command.
const SUBMODULE_LIMIT: usize = 256;

/// What a line must run with, if a git command in it is free.
pub(super) fn variables(line: &ShellLine, policy: &Policy) -> &'static [Variable] {
    // An unknown git is left alone, unless an expansion could make it one that only looks.
    let may_be_free = |placed: &Placed| {
        let words = unwrapped(&placed.command.words);
        words.first().is_some_and(|program| program.text == "git")
            && (as_written(*placed).is_some() || !words.iter().all(Word::is_literal))
    };
    let mut gits = line.commands().filter(may_be_free).peekable();
    if policy.mode == Mode::Bypass || gits.peek().is_none() {
        return &[];
    }
    let needs_no_rule = !line.is_allowed_whole(policy)
        && gits.any(|placed| !is_allowed_by_rule(placed.command, policy));
    if needs_no_rule && has_only_known_commands(line) {
        &STRICT
    } else {
        &[MILD]
    }
}

/// Whether every command is one of the table's, so that none can start a git that changes anything.
pub(super) fn has_only_known_commands(line: &ShellLine) -> bool {
    let is_known = |placed: Placed| {
        placed.command.words.is_empty()
            || cd_target(placed.command).is_some()
            || as_written(placed).is_some()
    };
    line.line.unsupported.is_none() && line.commands().all(is_known)
}

/// The line that a git command stands in.
pub(super) struct Context<'a> {
    pub gate: &'a Gate<'a>,
    pub changes: &'a Changes<'a>,
    /// If so, it runs with [`STRICT`].
    pub has_only_known_commands: bool,
}

/// One value of git's configuration.
struct Entry<'a> {
    /// Whether the repository set it, and not the user.
    is_local: bool,
    key: &'a str,
    value: &'a str,
}

/// Why a repository costs a question. It completes "the git repository at ...".
type Objection = String;

const UNREADABLE: &str = "cannot be checked for programs that it names";

impl<'a> Context<'a> {
    /// Why a git command may not run unasked, although it only looks.
    pub(super) fn objection(&self, git: &Git) -> Option<String> {
        let mut pending = vec![git.directory.clone()];
        let mut first = None;
        for _ in 0..=SUBMODULE_LIMIT {
            let Some(directory) = pending.pop() else {
                return first;
            };
            // The others go on, so that the facts which they lack are all looked up at once.
            match self.check(&directory, git.enters_submodules) {
                Ok(submodules) => pending.extend(submodules),
                Err(why) => {
                    let directory = path::normalize(&directory);
                    first.get_or_insert(format!("the git repository at {directory} {why}"));
                }
            }
        }
        Some("the git repository has too many submodules to check".into())
    }

    /// Whether no file in the index or in the last commit is restricted, nor will be.
    pub(super) fn tracks_nothing_hidden(&self, git: &Git) -> bool {
        let gate = self.gate;
        let printed = [LAYOUT, TRACKED].map(|it| gate.facts.git(&git.directory, it));
        let [Some(Printed::Text(layout)), Some(Printed::Text(tracked))] = printed else {
            return false;
        };
        let top = layout.lines().next().unwrap_or_default();
        let paths = tracked.split_terminator('\0');
        let paths: Vec<String> = paths.map(|name| path::join(top, name)).collect();
        let is_hidden = |path: &String| gate.restricts_name(path, Use::Read);
        self.has_only_known_commands && gate.can_check(&paths) && !paths.iter().any(is_hidden)
    }

    /// Checks one repository, and gives the submodules that git would go on to.
    fn check(&self, directory: &str, enters_submodules: bool) -> Result<Vec<String>, Objection> {
        let facts = self.gate.facts;
        if facts.kind(directory).ok_or(UNREADABLE)? != FileKind::Directory {
            // Git will not get there, unless the line makes the directory.
            let stays_so = self.has_only_known_commands && self.changes.is_empty();
            return if stays_so {
                Ok(Vec::new())
            } else {
                Err("is not there yet".into())
            };
        }
        let directory = self.gate.real(directory);
        let Some(Printed::Text(listed)) = facts.git(directory, CONFIGURATION) else {
            return Err(UNREADABLE.into());
        };
        let entries = entries(listed);
        let local = || entries.iter().filter(|entry| entry.is_local);
        if let Some(entry) = local().find(|entry| self.is_hazard(entry, &entries)) {
            let key = head(entry.key, 100);
            return Err(format!("sets {key}, which could make git run a program"));
        }
        // Outside a repository git refuses, and so it will for the command itself.
        let ask_git = |arguments| match facts.git(directory, arguments) {
            Some(Printed::Text(text)) => Ok(text.as_str()),
            Some(Printed::Refused) if local().next().is_none() => Ok(""),
            _ => Err(Objection::from(UNREADABLE)),
        };
        let moves_its_tree = local().any(|entry| entry.key == "core.worktree");
        let named = local().filter(|entry| is_listed(FILE_KEYS, entry.key));
        let files: Vec<&str> = named.map(|entry| entry.value).collect();
        let is_plain = self.has_only_known_commands && self.changes.is_empty();
        if moves_its_tree || !files.is_empty() || !is_plain {
            self.check_layout(directory, ask_git(LAYOUT)?, &files)?;
        }
        if enters_submodules || entries.iter().any(|entry| entry.key == "diff.submodule") {
            return self.submodules(directory, ask_git(INDEX)?);
        }
        Ok(Vec::new())
    }

    fn is_hazard(&self, entry: &Entry, all: &[Entry]) -> bool {
        let Entry { key, value, .. } = *entry;
        let fits = |(start, end): &(&str, &str)| key.starts_with(start) && key.ends_with(end);
        let names_program = (PROGRAM_KEYS.iter().any(fits) && !value.is_empty())
            // A hook that is given in the configuration.
            || (key.starts_with("hook.") && value == "post-index-change")
            // With this, git enters the submodules of old commits too.
            || (key == "diff.submodule" && value == "diff");
        let may_fetch = key.ends_with(".promisor")
            || key.ends_with(".partialclonefilter")
            || key == "extensions.partialclone";
        let includes_file = key.starts_with("include.") || key.starts_with("includeif.");
        // `git lfs install --local` repeats what the user has.
        let is_users_too =
            |other: &Entry| !other.is_local && (other.key, other.value) == (key, value);
        (names_program && !all.iter().any(is_users_too))
            || (may_fetch && !self.has_only_known_commands)
            || (includes_file && !self.changes.is_empty())
    }

    /// `layout` is what [`LAYOUT`] printed, and `files` are the values of [`FILE_KEYS`].
    fn check_layout(&self, directory: &str, layout: &str, files: &[&str]) -> Result<(), Objection> {
        let (gate, facts) = (self.gate, self.gate.facts);
        let paths: Vec<String> = layout.lines().map(|it| path::join(directory, it)).collect();
        let [top, own, common, hook] = paths.as_slice() else {
            return if paths.is_empty() {
                Ok(())
            } else {
                Err(UNREADABLE.into())
            };
        };
        let is_there = |path: &str| facts.kind(path).map(|kind| kind != FileKind::Missing);
        let (has_marker, has_hook) = (is_there(&path::join(top, ".git")), is_there(hook));
        let changed = [own, common, hook].map(|path| self.changes.touch(gate.real(path)));
        let is_own_top = has_marker == Some(true) && path::below(top, directory).is_some();
        let may_quote = |file: &&str| {
            let path = path::join(top, file);
            // Git expands these.
            !file.starts_with(['~', '%', ':'])
                && gate.permits(&path, Use::Read)
                && !gate.restricts_name(gate.real(&path), Use::Read)
        };
        if !is_own_top && !gate.permits(top, Use::Read) {
            Err("has its files outside the working directories".into())
        } else if !files.iter().all(may_quote) {
            Err("is set to read a file that may not be read".into())
        } else if changed.contains(&true) {
            Err("is changed by the same line".into())
        } else if has_hook != Some(false) && !self.has_only_known_commands {
            Err("has a post-index-change hook".into())
        } else {
            Ok(())
        }
    }

    /// The directories of the submodules that are checked out. `index` is what [`INDEX`] printed.
    fn submodules(&self, directory: &str, index: &str) -> Result<Vec<String>, Objection> {
        let links = index
            .split('\0')
            .filter(|entry| entry.starts_with("160000 "));
        let mut found = Vec::new();
        let mut is_known = true;
        for (_, name) in links.filter_map(|entry| entry.split_once('\t')) {
            let submodule = path::join(directory, name);
            let marker = self.gate.facts.kind(&path::join(&submodule, ".git"));
            // A name that is not UTF-8 has been changed, and would seem to be missing.
            is_known &= marker.is_some() && !name.contains(char::REPLACEMENT_CHARACTER);
            if marker.is_some_and(|kind| kind != FileKind::Missing) {
                found.push(submodule);
            }
        }
        if is_known {
            Ok(found)
        } else {
            Err(UNREADABLE.into())
        }
    }
}

/// Reads what [`CONFIGURATION`] printed: a scope, then a key with its value on the next line.
fn entries(listed: &str) -> Vec<Entry<'_>> {
    let mut fields = listed.split('\0');
    let mut entries = Vec::new();
    while let (Some(scope), Some(setting)) = (fields.next(), fields.next()) {
        let (key, value) = setting.split_once('\n').unwrap_or((setting, ""));
        entries.push(Entry {
            is_local: matches!(scope, "local" | "worktree"),
            key,
            value,
        });
    }
    entries
}
