//! The decision on a shell line: it is allowed only if every command in it is.
//!
//! [`ShellLine::decide`] goes through these in order, and the first that applies is the verdict:
//!
//! 1. A deny rule, or else an ask rule, covers a command that the line might run or a path that it
//!    names.
//! 2. The line could hide something that such a rule covers. It is asked, in every mode.
//! 3. The line is allowed as a whole: by the sandbox, the mode, `Bash`, or a rule that spells it
//!    out. In plan mode only a sandbox in which nothing changes counts, and no allow rule does.
//! 4. A redirect or a command is neither free nor allowed by a rule, or the line has syntax that
//!    the splitter does not follow. It is asked.
//!
//! Otherwise it runs.
//!
//! | module | job |
//! |---|---|
//! | [`directory`] | follows the `cd`s, since a relative path means nothing without them |
//! | [`footprint`] | the files that one command or redirect would use |
//! | [`restricted`] | steps 1 and 2 |
//! | [`free`] | step 4 |
//! | [`change`] | for step 4: commands that change files, and what that does to the rest of a line |
//! | [`repository`] | for step 4: what a repository could make git run |

mod change;
mod directory;
mod footprint;
mod free;
mod repository;
mod restricted;

pub(crate) use repository::PROBE_VARIABLES;

use super::program::{evaluates, is_harmless_assignment, unwrapped};
use super::rule::{command_rules, exact_command};
use super::shell::{self, Command, Line, Redirect};
use super::{Gate, Mode, Policy, Verdict};
use crate::prelude::*;

/// These name no file that the command did not have open already.
const STREAMS: [&str; 4] = ["/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"];

/// A split line, with the directories that each command might run in.
pub(crate) struct ShellLine {
    /// As the model wrote it, for the rules that spell out a whole line.
    text: String,
    line: Line,
    /// One list for each of the line's commands. It is empty where they cannot be known.
    directories: Vec<Vec<String>>,
}

/// A command, with where it might run. It is allowed only if it would be in each of those places.
#[derive(Clone, Copy)]
struct Placed<'a> {
    command: &'a Command,
    /// Empty if they cannot be known, and then no path of the command's is permitted.
    from: &'a [String],
}

impl ShellLine {
    /// Splits a line that will start in `cwd`.
    pub(crate) fn new(text: &str, cwd: &str) -> ShellLine {
        let line = shell::split(text);
        ShellLine {
            text: text.into(),
            directories: directory::of_each(&line.commands, cwd),
            line,
        }
    }

    /// The variables that the line must run with, because [`ShellLine::decide`] counts on them.
    pub(crate) fn variables(&self, policy: &Policy) -> &'static [(&'static str, &'static str)] {
        repository::variables(self, policy)
    }

    /// Whether its last command is a `cd`, which does nothing in a shell that then exits.
    pub(crate) fn ends_in_cd(&self) -> bool {
        let program = self.line.commands.last().and_then(|it| it.words.first());
        program.is_some_and(|it| it.text == "cd" || it.text == "pushd")
    }

    /// The steps are those at the top of this module.
    pub(super) fn decide(&self, gate: &Gate) -> Verdict {
        if let Some(verdict) = restricted::verdict(self, gate) {
            return verdict;
        }
        if self.is_allowed_whole(gate.policy) {
            return Verdict::Allow;
        }
        match free::reason_to_ask(self, gate) {
            None => Verdict::Allow,
            Some(reason) if gate.policy.mode == Mode::Plan => Verdict::Ask {
                reason: format!("plan mode runs only what looks at the project, and {reason}"),
                rule: None,
            },
            // The offer is for this line alone. Any wider rule would be a guess at what was meant.
            Some(reason) => Verdict::Ask {
                reason,
                rule: Some(exact_command(&self.text)),
            },
        }
    }

    fn commands(&self) -> impl Iterator<Item = Placed<'_>> {
        let pairs = self.line.commands.iter().zip(&self.directories);
        pairs.map(|(command, from)| Placed { command, from })
    }

    /// Whether the line may run whatever is in it.
    fn is_allowed_whole(&self, policy: &Policy) -> bool {
        let is_spelled_out =
            || command_rules(&policy.allow).any(|(_, pattern)| pattern.is_exactly(&self.text));
        let confinement = policy.confinement.as_ref();
        if policy.mode == Mode::Plan {
            return confinement.is_some_and(|it| it.is_read_only && !it.has_network);
        }
        confinement.is_some() || policy.allows_whole(&["Bash"]) || is_spelled_out()
    }
}

/// Whether an allow rule matches a command, with its harmless wrappers or without.
fn is_allowed_by_rule(command: &Command, policy: &Policy) -> bool {
    let matches =
        |words| command_rules(&policy.allow).any(|(_, pattern)| pattern.surely_matches(words));
    let inner = unwrapped(&command.words);
    policy.mode != Mode::Plan
        && command.assignments.iter().all(is_harmless_assignment)
        && !evaluates(inner)
        && (matches(&command.words) || matches(inner))
}

/// Whether a redirect of this line is to or from one of [`STREAMS`], and so changes no file.
fn is_to_stream(redirect: &Redirect, line: &Line) -> bool {
    match redirect.target.text.as_str() {
        "/dev/null" => true,
        name if !redirect.writes => STREAMS.contains(&name),
        // Bash opens these anew, so `1<file >/dev/stdout` would write a file that was only read.
        "/dev/stdout" | "/dev/stderr" => !line.reads_file,
        _ => false,
    }
}

/// As [`Iterator::all`], but it makes every check, so that the facts which they lack are all looked
/// up at once.
fn every(checks: impl Iterator<Item = bool>) -> bool {
    checks.filter(|passed| !passed).count() == 0
}
