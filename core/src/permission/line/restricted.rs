//! Holds a line against the deny and ask rules, in every mode.
//!
//! This reads widely. It looks into inner shells, guesses at directories, and takes any word of a
//! program that it does not know for a file. What it finds can only cause a refusal or a question.

use super::footprint::Footprint;
use super::{Placed, STREAMS, ShellLine, directory, is_to_stream};
use crate::permission::reachable::Reachable;
use crate::permission::rule::{Rule, command_rules, whole_tool};
use crate::permission::shell::{Command, Expander, Expansion, Line, Word};
use crate::permission::{Gate, Policy, Use, Verdict};
use crate::prelude::*;
use crate::util::path;

/// Linux opens no path of this many bytes, so such a word names no file.
const PATH_MAX: usize = 4096;
/// The most paths that are checked for one line.
const PATH_LIMIT: usize = 1 << 16;

/// `None` if no restriction has anything to say.
pub(super) fn verdict(line: &ShellLine, gate: &Gate) -> Option<Verdict> {
    let policy = gate.policy;
    if policy.deny.is_empty() && policy.ask.is_empty() {
        return None;
    }
    let reachable = Reachable::of(&line.line);
    let named = NamedPaths::of(line, &reachable.scripts, gate);
    let covering = |rules| {
        covering_command(rules, line, &reachable)
            .or_else(|| covering_redirect(rules, &line.line, &reachable.scripts))
            .or_else(|| named.covering(rules))
    };
    if let Some(rule) = covering(&policy.deny) {
        return Some(Verdict::denied_by(rule));
    }
    if let Some(rule) = covering(&policy.ask) {
        return Some(Verdict::asked_by(rule));
    }
    let reason = reason_it_cannot_be_checked(policy, &reachable).or_else(|| {
        let what = named.unchecked?;
        Some(format!(
            "the line has {what}, so it cannot be checked against the rules for paths"
        ))
    })?;
    Some(Verdict::Ask { reason, rule: None })
}

/// One of these rules that covers the line, or a command in it.
fn covering_command<'r>(
    rules: &'r [Rule],
    line: &ShellLine,
    reachable: &Reachable,
) -> Option<&'r Rule> {
    let (rule, _) = command_rules(rules).find(|(_, pattern)| {
        let mut commands = reachable.commands.iter();
        pattern.is_exactly(&line.text)
            || pattern.is_within(&line.text)
            || commands.any(|words| pattern.surely_matches(words))
    })?;
    Some(rule)
}

/// The rule against every edit, if there is one and the line has a redirect to a file.
fn covering_redirect<'r>(rules: &'r [Rule], line: &Line, scripts: &[Line]) -> Option<&'r Rule> {
    let rule = whole_tool(rules, &["Edit"])?;
    let writes_file = |line: &Line| {
        let mut redirects = line.commands.iter().flat_map(|command| &command.redirects);
        redirects.any(|redirect| redirect.writes && !is_to_stream(redirect, line))
    };
    (writes_file(line) || scripts.iter().any(writes_file)).then_some(rule)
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

/// Every path that a line might name, made absolute.
struct NamedPaths<'a> {
    gate: &'a Gate<'a>,
    expander: Expander<'a>,
    paths: BTreeSet<(String, Use)>,
    /// Why there may be more. It completes "the line has ...".
    unchecked: Option<&'static str>,
}

impl<'a> NamedPaths<'a> {
    fn of(line: &ShellLine, scripts: &[Line], gate: &'a Gate<'a>) -> NamedPaths<'a> {
        let Policy { cwd, home, .. } = gate.policy;
        let mut named = NamedPaths {
            gate,
            expander: Expander::new(gate.facts, home.as_deref()),
            paths: BTreeSet::new(),
            unchecked: None,
        };
        if !gate.policy.restricts_paths() {
            return named;
        }
        let inner = || scripts.iter().flat_map(|script| &script.commands);
        let all = || line.line.commands.iter().chain(inner());
        let guesses = directory::guesses(all(), cwd, home.as_deref(), &mut named.expander);
        let passes_text_on = all().any(takes_arguments_from_text);
        let unplaced = inner().map(|command| Placed { command, from: &[] });
        for mut placed in line.commands().chain(unplaced) {
            if placed.from.is_empty() {
                placed.from = &guesses;
            }
            named.add_command(placed, passes_text_on);
        }
        named
    }

    fn covering<'r>(&self, rules: &'r [Rule]) -> Option<&'r Rule> {
        let mut paths = self.paths.iter();
        paths.find_map(|(path, how)| self.gate.restricting(rules, path, *how))
    }

    /// The table knows that `echo .env` names no file. That is of no use if the line
    /// `passes_text_on`, as in `cat $(echo .env)`.
    fn add_command(&mut self, placed: Placed, passes_text_on: bool) {
        let Placed { command, from } = placed;
        let footprint = Footprint::of_command(placed, &mut self.expander);
        for file in footprint.iter().flat_map(|known| &known.files) {
            self.add(file.path.clone(), file.action.as_use());
            if let Some(target) = file.action.target() {
                let name = path::file_name(file.path.trim_end_matches('/'));
                self.add(target.into(), Use::Write);
                self.add(path::join(target, name), Use::Write);
            }
        }
        if footprint.is_none() || passes_text_on {
            for word in command.words.iter().skip(1) {
                self.add_word(word, from, Use::Read);
            }
        }
        for word in &command.assignments {
            self.add_word(word, from, Use::Read);
        }
        for redirect in &command.redirects {
            let how = if redirect.writes {
                Use::Write
            } else {
                Use::Read
            };
            self.add_word(&redirect.target, from, how);
        }
    }

    fn add_word(&mut self, word: &Word, from: &[String], how: Use) {
        let home = self.gate.policy.home.as_deref();
        for directory in from {
            let mut texts = vec![word.text.clone()];
            if matches!(word.expansion, Expansion::Names | Expansion::Directory) {
                match self.expander.expand(word, directory) {
                    Some(all) => texts.extend(all.into_iter().map(|argument| argument.text)),
                    None => self.unchecked = Some("a pattern that cannot be expanded"),
                }
            }
            for text in texts.iter().filter(|text| text.len() < PATH_MAX) {
                // In `--file=.env`, `if=.env` and `HEAD:.env`, the path is the value.
                let value = text.split_once(['=', ':']).map(|(_, value)| value);
                for text in value.into_iter().chain([text.as_str()]) {
                    if !text.is_empty() {
                        self.add(path::absolute(directory, home, text), how);
                    }
                }
            }
        }
    }

    fn add(&mut self, path: String, how: Use) {
        if self.paths.len() == PATH_LIMIT {
            self.unchecked = Some("too many paths");
        } else if !STREAMS.contains(&path.as_str()) {
            if self.gate.facts.real(&path).is_none() {
                self.unchecked = Some("a path that cannot be resolved");
            }
            self.paths.insert((path, how));
        }
    }
}

/// Whether a command may be given, as an argument, what another has printed.
fn takes_arguments_from_text(command: &Command) -> bool {
    let is_filled_in = |word: &Word| {
        word.expansion == Expansion::Unknown
            || matches!(path::file_name(&word.text), "xargs" | "parallel")
    };
    let targets = command.redirects.iter().map(|redirect| &redirect.target);
    command.words.iter().chain(targets).any(is_filled_in)
}
