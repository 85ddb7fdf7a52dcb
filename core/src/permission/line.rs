//! The decision on a shell line: it is allowed only if every command in it is.
//!
//! [`ShellLine::decide`] goes through these in order, and the first that applies is the verdict:
//!
//! 1. A deny rule, or else an ask rule, covers a command that the line might run or a path that it
//!    names.
//! 2. The line could hide a command that such a rule covers. It is asked, in every mode.
//! 3. The line is allowed as a whole: by the sandbox, the mode, `Bash`, or a rule that spells it
//!    out.
//! 4. It has syntax that the splitter does not follow. It is asked.
//! 5. A redirect or a command is neither free nor allowed by a rule. It is asked.
//!
//! Otherwise it runs. A relative path means nothing without its directory, so the line's `cd`s are
//! followed too.

use super::command::{ReadOnly, as_read_only, evaluates, is_listed, unwrapped};
use super::reachable::Reachable;
use super::rule::{Rule, command_rules, exact_command};
use super::shell::{self, Command, Line, Redirect, Word};
use super::{Gate, Mode, Policy, Use, Verdict};
use crate::prelude::*;
use crate::util::path;
use crate::util::text::head;

/// Each `cd` that may fail doubles the directories to check. Past this many, they count as unknown.
const DIRECTORY_LIMIT: usize = 16;
/// Redirecting to these opens no file that the command did not have.
const STREAMS: [&str; 4] = ["/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"];
/// What can change the shell's own directory, or run a builtin that does.
const MOVES_THE_SHELL: &str = "cd pushd popd source . eval builtin command time";
/// Linux opens no path of this many bytes, so such a word names no file.
const PATH_MAX: usize = 4096;
/// How much of a command or a path a reason quotes.
const QUOTED_BYTES: usize = 200;

/// A split line, with the directories that each command might run in.
pub(crate) struct ShellLine {
    /// As the model wrote it, for the rules that spell out a whole line.
    text: String,
    line: Line,
    /// One list for each of the line's commands. It is empty where they cannot be known.
    directories: Vec<Vec<String>>,
}

/// A word of the line that might be a file, made absolute.
struct NamedPath {
    path: String,
    how: Use,
}

impl ShellLine {
    /// Splits a line that will start in `cwd`.
    pub(crate) fn new(text: &str, cwd: &str) -> ShellLine {
        let line = shell::split(text);
        ShellLine {
            text: text.into(),
            directories: directories(&line.commands, cwd),
            line,
        }
    }

    /// Whether a git command in the line may run without anyone having allowed git.
    pub(crate) fn has_read_only_git(&self) -> bool {
        self.commands()
            .any(|placed| placed.as_read_only().is_some_and(|read| read.is_git))
    }

    /// The paths that [`ShellLine::decide`] will look up. One that is left out is not permitted.
    pub(super) fn paths(&self, policy: &Policy) -> Vec<String> {
        let named = self.named_paths(policy);
        let mut paths: Vec<String> = named.into_iter().map(|named| named.path).collect();
        for placed in self.commands() {
            paths.extend_from_slice(placed.from);
            if let Some(target) = cd_target(placed.command) {
                paths.extend(destinations(placed.from, target));
            }
            if let Some(read) = placed.as_read_only() {
                for word in read.paths {
                    paths.extend(placed.meanings(word));
                }
            }
            for redirect in &placed.command.redirects {
                paths.extend(placed.meanings(&redirect.target.text));
            }
        }
        paths.retain(|path| !STREAMS.contains(&path.as_str()));
        paths
    }

    /// The steps are those at the top of this module.
    pub(super) fn decide(&self, gate: &Gate) -> Verdict {
        let policy = gate.policy;
        let reachable = Reachable::of(&self.line);
        let named = self.named_paths(policy);
        if let Some(rule) = self.restricting(gate, &policy.deny, &reachable, &named) {
            return Verdict::denied_by(rule);
        }
        if let Some(rule) = self.restricting(gate, &policy.ask, &reachable, &named) {
            return Verdict::asked_by(rule);
        }
        if let Some(reason) = reason_it_cannot_be_checked(policy, &reachable) {
            return Verdict::Ask { reason, rule: None };
        }
        if self.is_allowed_whole(policy) {
            return Verdict::Allow;
        }
        match self.reason_to_ask(gate) {
            // The offer is for this line alone. Any wider rule would be a guess at what was meant.
            Some(reason) => Verdict::Ask {
                reason,
                rule: Some(exact_command(&self.text)),
            },
            None => Verdict::Allow,
        }
    }

    fn commands(&self) -> impl Iterator<Item = PlacedCommand<'_>> {
        let pairs = self.line.commands.iter().zip(&self.directories);
        pairs.map(|(command, from)| PlacedCommand { command, from })
    }

    /// Every word that might name a file, for the rules that restrict paths.
    ///
    /// What a program does with an argument is not known, so each counts as read. Only what is
    /// spelled out is caught: `cat .env` is, and `cat .e*` is not.
    fn named_paths(&self, policy: &Policy) -> Vec<NamedPath> {
        let mut named = Vec::new();
        if !policy.restricts_paths() {
            return named;
        }
        for PlacedCommand { command, from } in self.commands() {
            // For a restriction, a guess at the directory is better than no check.
            let from = match from {
                [] => core::slice::from_ref(&policy.cwd),
                known => known,
            };
            let arguments = command.words.iter().skip(1).map(|word| (word, Use::Read));
            let targets = command.redirects.iter().map(|to| (&to.target, use_of(to)));
            for (word, how) in arguments.chain(targets) {
                if word.text.is_empty() || word.text.len() >= PATH_MAX {
                    continue;
                }
                // In `--file=.env`, the path is the value.
                let text = match word.text.split_once('=') {
                    Some((option, value)) if option.starts_with("--") => value,
                    _ => &word.text,
                };
                for directory in from {
                    let path = path::absolute(directory, policy.home.as_deref(), text);
                    named.push(NamedPath { path, how });
                }
            }
        }
        named
    }

    /// One of these deny or ask rules that covers the line, a command in it, or a path in it.
    fn restricting<'r>(
        &self,
        gate: &Gate,
        rules: &'r [Rule],
        reachable: &Reachable,
        named: &[NamedPath],
    ) -> Option<&'r Rule> {
        for (rule, pattern) in command_rules(rules) {
            let mut commands = reachable.commands.iter();
            if pattern.is_exactly(&self.text) || commands.any(|words| pattern.surely_matches(words))
            {
                return Some(rule);
            }
        }
        named
            .iter()
            .find_map(|named| gate.restricting(rules, &named.path, named.how))
    }

    /// Whether the line may run whatever is in it.
    fn is_allowed_whole(&self, policy: &Policy) -> bool {
        // A confined command can still write in the working directories, which plan mode forbids.
        let is_confined = policy.sandboxed && policy.mode != Mode::Plan;
        is_confined
            || policy.allows_whole(&["Bash"])
            || command_rules(&policy.allow).any(|(_, pattern)| pattern.is_exactly(&self.text))
    }

    /// The first thing that keeps the line from being allowed command by command.
    fn reason_to_ask(&self, gate: &Gate) -> Option<String> {
        if let Some(unsupported) = self.line.unsupported {
            let what = unsupported.what;
            return Some(format!("the line has {what}, which no rule can vouch for"));
        }
        self.commands()
            .find_map(|placed| placed.reason_to_ask(gate))
    }
}

/// Why a line that no restriction matches might still run what one covers, as `$X y` might.
fn reason_it_cannot_be_checked(policy: &Policy, reachable: &Reachable) -> Option<String> {
    for (rule, pattern) in command_rules(&policy.deny).chain(command_rules(&policy.ask)) {
        let mut commands = reachable.commands.iter();
        let what = match reachable.incomplete {
            Some(what) => what,
            None if commands.any(|words| pattern.could_match(words)) => "an expansion",
            None => continue,
        };
        return Some(format!(
            "the line has {what}, so it cannot be checked against {}",
            rule.text
        ));
    }
    None
}

/// A command, with where it might run. It is allowed only if it would be in each of those places.
struct PlacedCommand<'a> {
    command: &'a Command,
    /// Empty if they cannot be known, and then no path of the command's is permitted.
    from: &'a [String],
}

impl<'a> PlacedCommand<'a> {
    fn as_read_only(&self) -> Option<ReadOnly<'a>> {
        as_read_only(unwrapped(&self.command.words))
    }

    /// The paths that a word could mean, one for each directory.
    fn meanings(&self, word: &str) -> impl Iterator<Item = String> {
        self.from
            .iter()
            .map(move |directory| path::join(directory, word))
    }

    /// What keeps the command from being allowed.
    fn reason_to_ask(&self, gate: &Gate) -> Option<String> {
        // A rule for a command does not cover its redirects, or `echo` could write any file.
        for redirect in &self.command.redirects {
            if !self.may_redirect(gate, redirect) {
                let verb = if redirect.writes {
                    "writing"
                } else {
                    "reading"
                };
                let target = head(&redirect.target.text, QUOTED_BYTES);
                return Some(format!("no rule allows {verb} {target}"));
            }
        }
        let words = &self.command.words;
        if words.is_empty()
            || self.is_free_read(gate)
            || self.is_free_cd(gate)
            || self.is_allowed_by_rule(gate.policy)
        {
            return None;
        }
        let texts: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
        let shown = texts.join(" ");
        Some(format!("no rule allows `{}`", head(&shown, QUOTED_BYTES)))
    }

    fn may_use(&self, gate: &Gate, word: &str, how: Use) -> bool {
        !self.from.is_empty() && self.meanings(word).all(|path| gate.permits(&path, how))
    }

    fn may_redirect(&self, gate: &Gate, redirect: &Redirect) -> bool {
        let Word { text, literal } = &redirect.target;
        // Bash opens a connection for these, which a rule about files does not mean to allow.
        let is_socket = text.starts_with("/dev/tcp/") || text.starts_with("/dev/udp/");
        if !literal || is_socket {
            return false;
        }
        STREAMS.contains(&text.as_str()) || self.may_use(gate, text, use_of(redirect))
    }

    /// Whether it only reads, in a directory and from paths that may be read.
    fn is_free_read(&self, gate: &Gate) -> bool {
        let Some(read) = self.as_read_only() else {
            return false;
        };
        // `git diff` prints files that its words do not name, and one may be restricted.
        if read.shows_content && gate.policy.hides_files() {
            return false;
        }
        // With no path, a command reads the directory that it runs in.
        !self.from.is_empty()
            && self
                .from
                .iter()
                .all(|directory| gate.permits(directory, Use::Read))
            && read
                .paths
                .iter()
                .all(|word| self.may_use(gate, word, Use::Read))
    }

    /// Whether it is a `cd` that stays in the working directories. Being readable is not enough:
    /// an allowed `make` would run another project's Makefile there.
    fn is_free_cd(&self, gate: &Gate) -> bool {
        let Some(target) = cd_target(self.command) else {
            return false;
        };
        let destinations = destinations(self.from, target);
        !self.from.is_empty() && destinations.iter().all(|to| gate.is_inside(to))
    }

    /// Whether an allow rule matches it, with its harmless wrappers or without.
    fn is_allowed_by_rule(&self, policy: &Policy) -> bool {
        let matches =
            |words| command_rules(&policy.allow).any(|(_, pattern)| pattern.surely_matches(words));
        let words = &self.command.words;
        let inner = unwrapped(words);
        !evaluates(inner) && (matches(words) || matches(inner))
    }
}

fn use_of(redirect: &Redirect) -> Use {
    if redirect.writes {
        Use::Write
    } else {
        Use::Read
    }
}

/// For each command, every directory that it might run in, or none if they cannot be known.
///
/// A `cd` can fail, be skipped, or happen in a subshell. So in `cd a; ls ..`, `ls` runs in `a` or
/// where the line started. Only in `cd a && ls ..` is it sure to run in `a`.
fn directories(commands: &[Command], cwd: &str) -> Vec<Vec<String>> {
    // Wherever the shell may have been so far. Once this is empty it stays so.
    let mut anywhere = vec![cwd.to_owned()];
    // Where it may be, given that the last command succeeded.
    let mut here = Vec::new();
    let mut directories = Vec::new();
    for command in commands {
        if !command.follows_success || anywhere.is_empty() {
            here.clone_from(&anywhere);
        }
        directories.push(here.clone());
        if let Some(target) = cd_target(command) {
            here = destinations(&here, target);
            anywhere.extend_from_slice(&here);
        } else if let Some(program) = command.words.first()
            && is_listed(MOVES_THE_SHELL, &program.text)
        {
            anywhere.clear();
        }
        if anywhere.len() > DIRECTORY_LIMIT {
            anywhere.clear();
        }
    }
    directories
}

/// The target of a `cd` that can be followed. That of `cd`, `cd -` or `cd $X` cannot.
fn cd_target(command: &Command) -> Option<&str> {
    match command.words.as_slice() {
        [cd, target] if cd.text == "cd" && target.literal && !target.text.starts_with('-') => {
            Some(&target.text)
        }
        _ => None,
    }
}

/// Where `cd target` may lead. Bash takes `..` by its text first, and by the file system if that
/// fails. After a symlink the two differ, so both are listed.
fn destinations(from: &[String], target: &str) -> Vec<String> {
    let mut destinations = Vec::new();
    for directory in from {
        let joined = path::join(directory, target);
        destinations.push(path::normalize(&joined));
        if joined.contains("..") {
            destinations.push(joined);
        }
    }
    destinations
}
