//! The decision on a shell line: it is allowed only if every command in it is.

use super::command::{as_read_only, evaluates, unwrapped};
use super::reachable::Reachable;
use super::rule::{Rule, Scope, exact_command};
use super::shell::{self, Command, Line, Word};
use super::{Gate, Mode, Use, Verdict};
use crate::prelude::*;
use crate::util::path;
use crate::util::text::head;

const DIRECTORY_LIMIT: usize = 16;
const STREAMS: [&str; 4] = ["/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"];

/// A split line, with the directories that each command might run in.
pub(crate) struct ShellLine {
    text: String,
    line: Line,
    /// Empty where they cannot be known.
    directories: Vec<Vec<String>>,
}

fn cd_target(command: &Command) -> Option<&str> {
    match command.words.as_slice() {
        [cd, target] if cd.text == "cd" && target.literal && !target.text.starts_with('-') => {
            Some(&target.text)
        }
        _ => None,
    }
}

/// bash takes `..` by its text first, and by the file system if that fails.
fn destinations(from: &[String], target: &str) -> Vec<String> {
    let joined = from.iter().map(|directory| path::join(directory, target));
    joined
        .flat_map(|joined| {
            [path::normalize(&joined)]
                .into_iter()
                .chain(joined.contains("..").then_some(joined))
        })
        .collect()
}

impl ShellLine {
    pub(crate) fn new(text: &str, cwd: &str) -> ShellLine {
        let line = shell::split(text);
        let (mut anywhere, mut here, mut directories) =
            (vec![cwd.to_owned()], Vec::new(), Vec::new());
        for command in &line.commands {
            if !command.follows_success || anywhere.is_empty() {
                here = anywhere.clone();
            }
            directories.push(here.clone());
            if let Some(target) = cd_target(command) {
                here = destinations(&here, target);
                anywhere.extend(here.clone());
            }
            let moves = |word: &Word| {
                matches!(
                    &*word.text,
                    "cd" | "pushd"
                        | "popd"
                        | "source"
                        | "."
                        | "eval"
                        | "builtin"
                        | "command"
                        | "time"
                )
            };
            if anywhere.len() > DIRECTORY_LIMIT
                || cd_target(command).is_none() && command.words.first().is_some_and(moves)
            {
                anywhere.clear();
            }
        }
        ShellLine {
            text: text.into(),
            line,
            directories,
        }
    }

    fn commands(&self) -> impl Iterator<Item = (&Command, &[String])> {
        self.line
            .commands
            .iter()
            .zip(self.directories.iter().map(Vec::as_slice))
    }

    pub(crate) fn has_read_only_git(&self) -> bool {
        self.line.commands.iter().any(|command| {
            as_read_only(unwrapped(&command.words)).is_some_and(|read_only| read_only.is_git)
        })
    }

    /// The paths that the decision depends on.
    pub(crate) fn paths(&self, gate: &Gate) -> Vec<String> {
        let mut paths: Vec<String> = self
            .named_paths(gate)
            .into_iter()
            .map(|(path, _)| path)
            .collect();
        for (command, from) in self.commands() {
            paths.extend(from.iter().cloned());
            paths.extend(
                cd_target(command)
                    .into_iter()
                    .flat_map(|target| destinations(from, target)),
            );
            let looked_at = as_read_only(unwrapped(&command.words))
                .into_iter()
                .flat_map(|read_only| read_only.paths);
            let redirected = command
                .redirects
                .iter()
                .map(|redirect| redirect.target.text.as_str());
            paths.extend(looked_at.chain(redirected).flat_map(|word| {
                from.iter()
                    .map(move |directory| path::join(directory, word))
            }));
        }
        paths.retain(|path| !STREAMS.contains(&path.as_str()));
        paths
    }

    /// Every word that might name a file, for the rules that restrict paths.
    fn named_paths(&self, gate: &Gate) -> Vec<(String, Use)> {
        let mut named = Vec::new();
        for (command, from) in self
            .commands()
            .filter(|_| gate.policy.restricted_paths().next().is_some())
        {
            let arguments = command.words.iter().skip(1).map(|word| (word, Use::Read));
            let redirects = command
                .redirects
                .iter()
                .map(|to| (&to.target, if to.writes { Use::Write } else { Use::Read }));
            for (word, how) in arguments
                .chain(redirects)
                .filter(|(word, _)| !word.text.is_empty() && word.text.len() < 4096)
            {
                let text = word
                    .text
                    .strip_prefix("--")
                    .and_then(|option| option.split_once('='))
                    .map_or(&*word.text, |(_, value)| value);
                let from = if from.is_empty() {
                    core::slice::from_ref(&gate.policy.cwd)
                } else {
                    from
                };
                named.extend(from.iter().map(|directory| {
                    (
                        path::absolute(directory, gate.policy.home.as_deref(), text),
                        how,
                    )
                }));
            }
        }
        named
    }

    pub(crate) fn decide(&self, gate: &Gate) -> Verdict {
        let (policy, reachable, named) = (
            gate.policy,
            Reachable::of(&self.line),
            self.named_paths(gate),
        );
        let restricting = |rules: &'_ [Rule]| {
            let by_command = patterns(rules).find(|(_, pattern)| {
                pattern.is_exactly(&self.text)
                    || reachable
                        .commands
                        .iter()
                        .any(|words| pattern.surely_matches(words))
            });
            let by_path = || {
                named
                    .iter()
                    .find_map(|(path, how)| gate.restricting(rules, path, *how))
            };
            by_command
                .map(|(rule, _)| rule)
                .or_else(by_path)
                .map(|rule| rule.text.clone())
        };
        if let Some(rule) = restricting(&policy.deny) {
            return Verdict::denied_by(&rule);
        }
        if let Some(rule) = restricting(&policy.ask) {
            return Verdict::asked_by(&rule);
        }
        for (rule, pattern) in patterns(&policy.deny).chain(patterns(&policy.ask)) {
            let expands = || {
                reachable
                    .commands
                    .iter()
                    .any(|words| pattern.could_match(words))
                    .then_some("an expansion")
            };
            if let Some(what) = reachable.incomplete.or_else(expands) {
                return Verdict::Ask {
                    reason: format!(
                        "the line has {what}, so it cannot be checked against {}",
                        rule.text
                    ),
                    rule: None,
                };
            }
        }
        let is_confined = policy.sandboxed && policy.mode != Mode::Plan;
        if is_confined
            || gate.allows_whole(&["Bash"])
            || patterns(&policy.allow).any(|(_, pattern)| pattern.is_exactly(&self.text))
        {
            return Verdict::Allow;
        }
        let lack = match self.line.unsupported {
            Some(unsupported) => Some(format!(
                "the line has {}, which no rule can vouch for",
                unsupported.what
            )),
            None => self
                .commands()
                .find_map(|(command, from)| reason_to_ask(gate, command, from)),
        };
        lack.map_or(Verdict::Allow, |reason| Verdict::Ask {
            reason,
            rule: Some(exact_command(&self.text)),
        })
    }
}

fn patterns(rules: &[Rule]) -> impl Iterator<Item = (&Rule, &super::rule::CommandPattern)> {
    rules.iter().filter_map(|rule| {
        if let Scope::Command(pattern) = &rule.scope {
            Some((rule, pattern))
        } else {
            None
        }
    })
}

/// What keeps one command from being allowed.
fn reason_to_ask(gate: &Gate, command: &Command, from: &[String]) -> Option<String> {
    let may = |word: &str, how: Use| {
        !from.is_empty()
            && from
                .iter()
                .all(|directory| gate.permits(&path::join(directory, word), how))
    };
    for redirect in &command.redirects {
        let Word { text, literal } = &redirect.target;
        let (how, verb) = if redirect.writes {
            (Use::Write, "writing")
        } else {
            (Use::Read, "reading")
        };
        let is_socket = text.starts_with("/dev/tcp/") || text.starts_with("/dev/udp/");
        if !literal || is_socket || !STREAMS.contains(&text.as_str()) && !may(text, how) {
            return Some(format!("no rule allows {verb} {}", head(text, 200)));
        }
    }
    let words = unwrapped(&command.words);
    let by_rule = |words: &[Word]| {
        patterns(&gate.policy.allow).any(|(_, pattern)| pattern.surely_matches(words))
    };
    let is_free_cd = |target: &str| {
        !from.is_empty()
            && destinations(from, target)
                .iter()
                .all(|to| gate.is_inside(to))
    };
    let is_somewhere_readable = !from.is_empty()
        && from
            .iter()
            .all(|directory| gate.permits(directory, Use::Read));
    let is_free_read = as_read_only(words).is_some_and(|read_only| {
        !(read_only.shows_content && gate.policy.hides_files())
            && is_somewhere_readable
            && read_only.paths.iter().all(|word| may(word, Use::Read))
    });
    let allowed = words.is_empty()
        || is_free_read
        || cd_target(command).is_some_and(is_free_cd)
        || !evaluates(words) && (by_rule(&command.words) || by_rule(words));
    let shown = command
        .words
        .iter()
        .map(|word| word.text.as_str())
        .collect::<Vec<_>>()
        .join(" ");
    (!allowed).then(|| format!("no rule allows `{}`", head(&shown, 200)))
}
