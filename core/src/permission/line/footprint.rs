//! What one command or redirect would touch, with its words expanded and its paths made absolute.

use super::directory::{cd_target, destinations};
use super::{Placed, STREAMS};
use crate::permission::program::{self, Action, FileUse, Git, unwrapped};
use crate::permission::shell::{Argument, Expander, Redirect, Search, Word};
use crate::prelude::*;
use crate::util::path;

/// The most files and searched directories that one footprint may have.
const PATH_LIMIT: usize = 10_000;

/// All that it would do in any of the directories that it might run in.
#[derive(Default)]
pub(super) struct Footprint {
    pub files: Vec<FileUse>,
    pub gits: Vec<Git>,
    /// Where its globs looked.
    pub searches: Vec<Search>,
}

impl Footprint {
    /// `None` unless the command is in the table, and all of its words can be worked out.
    pub(super) fn of_command(placed: Placed, expander: &mut Expander) -> Option<Footprint> {
        let mut footprint = Footprint::default();
        if let Some(target) = cd_target(placed.command) {
            for directory in destinations(placed.from, target) {
                footprint
                    .files
                    .push(FileUse::implied(&directory, Action::Enter));
            }
            return (!placed.from.is_empty()).then_some(footprint);
        }
        let words = unwrapped(&placed.command.words);
        if !program::is_known(&words.first()?.text) {
            return None;
        }
        // A filter does the same wherever it runs.
        if placed.from.is_empty() {
            let effects = as_written(placed).filter(|_| words.iter().all(Word::is_literal))?;
            return effects.files.is_empty().then_some(footprint);
        }
        expander.searches.clear();
        let expanded = placed
            .from
            .iter()
            .map(|from| arguments(words, from, expander));
        let expanded: Vec<_> = expanded.collect();
        for (directory, arguments) in placed.from.iter().zip(expanded) {
            let effects = program::effects(&arguments?, placed.command.reads_pipe)?;
            footprint.add(directory, effects.files);
            footprint.gits.extend(effects.git.map(|git| Git {
                directory: path::join(directory, &git.directory),
                ..git
            }));
        }
        footprint.with_searches(expander)
    }

    /// `None` if the file cannot be known.
    pub(super) fn of_redirect(
        redirect: &Redirect,
        from: &[String],
        expander: &mut Expander,
    ) -> Option<Footprint> {
        let action = if redirect.writes {
            Action::Write
        } else {
            Action::Read
        };
        let mut footprint = Footprint::default();
        expander.searches.clear();
        for directory in from {
            let targets = expander.expand(&redirect.target, directory)?;
            let used = |target: &Argument| FileUse::implied(&target.text, action.clone());
            footprint.add(directory, targets.iter().map(used).collect());
        }
        footprint
            .with_searches(expander)
            .filter(|_| !from.is_empty())
    }

    fn add(&mut self, directory: &str, files: Vec<FileUse>) {
        for mut file in files {
            let is_stream = match file.action {
                Action::Read => STREAMS.contains(&file.path.as_str()),
                // With `< .`, `/dev/stdin` is a directory.
                Action::Compare | Action::Search => file.path == "/dev/null",
                _ => false,
            };
            if is_stream {
                continue;
            }
            file.path = path::join(directory, &file.path);
            if let Action::Copy { target, .. } | Action::Move { target } = &mut file.action {
                *target = path::join(directory, target);
            }
            self.files.push(file);
        }
    }

    fn with_searches(mut self, expander: &mut Expander) -> Option<Footprint> {
        self.searches = core::mem::take(&mut expander.searches);
        (self.files.len() + self.searches.len() <= PATH_LIMIT).then_some(self)
    }
}

/// What a command would do if its words stood for themselves. It needs no file system.
pub(super) fn as_written(placed: Placed) -> Option<program::Effects> {
    let words = unwrapped(&placed.command.words).iter();
    let arguments: Vec<_> = words.map(|word| Argument::written(&word.text)).collect();
    program::effects(&arguments, placed.command.reads_pipe)
}

fn arguments(words: &[Word], directory: &str, expander: &mut Expander) -> Option<Vec<Argument>> {
    // Every word is tried, so that the facts which they lack are all looked up at once.
    let each: Vec<_> = words
        .iter()
        .map(|word| expander.expand(word, directory))
        .collect();
    let each: Vec<Vec<Argument>> = each.into_iter().collect::<Option<_>>()?;
    Some(each.into_iter().flatten().collect())
}
