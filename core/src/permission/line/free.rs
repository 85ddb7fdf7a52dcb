//! Allows a line part by part: each command by a rule or because it is free, and each redirect as
//! the read or write that it is.
//!
//! This reads narrowly. Whatever cannot be worked out is a reason to ask.

use super::change::Changes;
use super::footprint::Footprint;
use super::{Placed, ShellLine, every, is_allowed_by_rule, is_to_stream, repository};
use crate::io::FileKind;
use crate::permission::program::{
    Action, FileUse, Git, Stored, is_harmless_assignment, takes_any_number, unwrapped,
};
use crate::permission::shell::{Command, Expander, Expansion, Redirect, Word};
use crate::permission::{Gate, Use};
use crate::prelude::*;
use crate::util::path;
use crate::util::text::head;

/// How much of a command or a path a reason quotes.
const QUOTED_BYTES: usize = 200;
/// The most paths that are judged for one line.
const PATH_LIMIT: usize = 20_000;

/// A command without its redirects, or one of those.
struct Part<'a> {
    /// The place of its command in the line.
    index: usize,
    command: &'a Command,
    redirect: Option<&'a Redirect>,
    /// `None` if what it would do is not known.
    footprint: Option<Footprint>,
}

/// What the parts of one line are judged against.
struct Review<'a> {
    line: &'a ShellLine,
    gate: &'a Gate<'a>,
    changes: &'a Changes<'a>,
    repository: repository::Context<'a>,
}

/// The first thing that keeps the line from being allowed.
pub(super) fn reason_to_ask(line: &ShellLine, gate: &Gate) -> Option<String> {
    if let Some(unsupported) = line.line.unsupported {
        let what = unsupported.what;
        return Some(format!("the line has {what}, which no rule can vouch for"));
    }
    let parts = parts(line, gate);
    let files: Vec<(usize, &FileUse)> = parts.iter().flat_map(Part::files).collect();
    let Some(changes) = Changes::of(gate, &files).filter(|_| files.len() <= PATH_LIMIT) else {
        return Some("the line names too many files to check".into());
    };
    let review = Review {
        line,
        gate,
        changes: &changes,
        repository: repository::Context {
            gate,
            changes: &changes,
            has_only_known_commands: repository::has_only_known_commands(line),
        },
    };
    // Every part is judged, so that the facts which they lack are all looked up at once.
    let reasons = parts.iter().filter_map(|part| review.objection(part));
    reasons.reduce(|first, _| first)
}

fn parts<'a>(line: &'a ShellLine, gate: &Gate) -> Vec<Part<'a>> {
    let mut expander = Expander::new(gate.facts, gate.policy.home.as_deref());
    let mut parts = Vec::new();
    for (index, placed) in line.commands().enumerate() {
        let Placed { command, from } = placed;
        let mut add = |redirect, footprint| {
            parts.push(Part {
                index,
                command,
                redirect,
                footprint,
            });
        };
        for redirect in &command.redirects {
            if !is_to_stream(redirect, &line.line) {
                let footprint = Footprint::of_redirect(redirect, from, &mut expander);
                add(Some(redirect), footprint);
            }
        }
        add(None, Footprint::of_command(placed, &mut expander));
    }
    parts
}

impl Part<'_> {
    fn files(&self) -> impl Iterator<Item = (usize, &FileUse)> {
        let files = self.footprint.iter().flat_map(|known| &known.files);
        files.map(|file| (self.index, file))
    }
}

impl Review<'_> {
    /// A rule for a command does not cover its redirects, or `echo` could write any file.
    fn objection(&self, part: &Part) -> Option<String> {
        match part.redirect {
            Some(redirect) => self.objection_to_redirect(part, redirect),
            None => self.objection_to_command(part),
        }
    }

    fn objection_to_redirect(&self, part: &Part, redirect: &Redirect) -> Option<String> {
        let (how, verb) = if redirect.writes {
            (Use::Write, "writing")
        } else {
            (Use::Read, "reading")
        };
        let may_use = |file: &FileUse| {
            // Bash opens a connection for these, which a rule about files does not mean to allow.
            let is_socket = ["/dev/tcp/", "/dev/udp/"]
                .iter()
                .any(|it| file.path.starts_with(it));
            let is_hidden = how == Use::Read && self.gate.policy.restricts_whole(&["Read"]);
            // A program that is given one as its input may search it.
            let is_directory = self.gate.facts.kind(&file.path) == Some(FileKind::Directory);
            self.gate.permits(&file.path, how) && !is_socket && !is_hidden && !is_directory
        };
        let target = &redirect.target;
        if is_certain(target) && self.passes(part, may_use) {
            return None;
        }
        let target = head(&target.text, QUOTED_BYTES);
        Some(format!("no rule allows {verb} {target}"))
    }

    fn objection_to_command(&self, part: &Part) -> Option<String> {
        let command = part.command;
        // With no program, a variable would outlast the command, and change how bash reads on.
        let is_harmless = |word| is_harmless_assignment(word) && !command.words.is_empty();
        if let Some(word) = command.assignments.iter().find(|word| !is_harmless(word)) {
            let shown = head(&word.text, QUOTED_BYTES);
            return Some(format!(
                "the line sets `{shown}`, which no rule can vouch for"
            ));
        }
        // Such an input may hold a secret from the environment, which `cat` would print.
        let is_fed_a_variable = command.has_inline_input && self.line.line.expands_input;
        if command.words.is_empty() {
            return is_fed_a_variable.then(|| "the line has an input with an expansion".into());
        }
        if is_allowed_by_rule(command, self.gate.policy) {
            return None;
        }
        let gits = part.footprint.as_ref().map_or(&[][..], |known| &known.gits);
        let is_free = |file: &FileUse| self.is_free(file, gits);
        if is_fed_a_variable || !has_certain_words(command) || !self.passes(part, is_free) {
            let texts: Vec<&str> = command.words.iter().map(|it| it.text.as_str()).collect();
            let shown = texts.join(" ");
            let shown = head(&shown, QUOTED_BYTES);
            let may_show_hidden = |(_, file): (usize, &FileUse)| {
                matches!(file.action, Action::Search | Action::Show(_))
                    && self.gate.permits(&file.path, Use::Read)
                    && !is_free(file)
            };
            return Some(if part.files().any(may_show_hidden) {
                format!("`{shown}` could show a restricted file unless it names the files to show")
            } else {
                format!("no rule allows `{shown}`")
            });
        }
        let objections = gits.iter().filter_map(|git| self.repository.objection(git));
        objections.reduce(|first, _| first)
    }

    /// Whether each file of a part passes a test, and will be the same file when the part runs.
    fn passes(&self, part: &Part, test: impl Fn(&FileUse) -> bool) -> bool {
        let Some(Footprint {
            files, searches, ..
        }) = &part.footprint
        else {
            return false;
        };
        let files = files.iter();
        let files = files.map(|file| test(file) && !self.changes.redirect(file));
        let searches = searches.iter().map(|search| {
            self.gate.permits(&search.directory, Use::Read)
                && !self.changes.alter(search, part.index)
        });
        every(files.chain(searches))
    }

    /// Whether a program may do this without a rule. The restrictions on the path itself have been
    /// checked, and those on what is below it have not.
    fn is_free(&self, file: &FileUse, gits: &[Git]) -> bool {
        let (gate, path) = (self.gate, file.path.as_str());
        let may_show = || gate.permits(path, Use::Read) && !gate.policy.restricts_whole(&["Read"]);
        match &file.action {
            // Being readable is not enough: an allowed `make` would run another project's Makefile.
            Action::Enter => gate.is_inside(path),
            Action::List => gate.permits(path, Use::Read),
            Action::Read => may_show(),
            Action::Compare => may_show() && gate.facts.kind(path) != Some(FileKind::Directory),
            Action::Search => may_show() && gate.hides_nothing_below(path),
            Action::Show(stored) => may_show() && self.hides_nothing_stored(path, *stored, gits),
            Action::Write | Action::Remove { .. } | Action::Copy { .. } | Action::Move { .. } => {
                self.changes.accepts(file)
            }
        }
    }

    /// A directory's history may hold files that are gone, so looking at what is there now will not
    /// do for it.
    fn hides_nothing_stored(&self, path: &str, stored: Stored, gits: &[Git]) -> bool {
        let gate = self.gate;
        if !gate.policy.hides_files() {
            return true;
        }
        let kind = gate.facts.kind(path);
        match stored {
            Stored::Anything => false,
            Stored::Current => every(
                gits.iter()
                    .map(|git| self.repository.tracks_nothing_hidden(git)),
            ),
            Stored::Revision => matches!(kind, Some(FileKind::Missing | FileKind::File)),
            Stored::Versions => kind == Some(FileKind::File),
            Stored::Tracked => kind != Some(FileKind::Missing) && gate.hides_nothing_below(path),
            // The top is where git runs, or any directory above.
            Stored::FromTop => gits.iter().all(|git| {
                let Some(name) = path::below(&git.directory, path) else {
                    return true;
                };
                let mut tops = path::ancestors(gate.real(&git.directory));
                !tops.any(|top| gate.restricts_name(&path::join(top, name), Use::Read))
            }),
        }
    }
}

/// Whether it is sure what a word becomes. `$HOME` is only a guess: the settings may change it.
fn is_certain(word: &Word) -> bool {
    matches!(word.expansion, Expansion::None | Expansion::Names)
}

fn has_certain_words(command: &Command) -> bool {
    let words = unwrapped(&command.words);
    let takes_status = words.first().is_some_and(|it| takes_any_number(&it.text));
    let is_known = |word| is_certain(word) || (takes_status && word.expansion == Expansion::Status);
    words.iter().all(is_known)
}
