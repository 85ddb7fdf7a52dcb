//! Follows a line's `cd`s, to learn where each of its commands runs.

use crate::permission::program::is_listed;
use crate::permission::shell::{Argument, Command, Expander};
use crate::prelude::*;
use crate::util::path;

/// Each `cd` that may fail doubles the directories to check. Past this many, they count as unknown.
const DIRECTORY_LIMIT: usize = 16;
/// What can change the shell's own directory, or run a builtin that does.
const MOVES_THE_SHELL: &str = "cd pushd popd source . eval builtin command";

/// For each command, every directory that it might run in, or none if they cannot be known.
///
/// A `cd` can fail, be skipped, or happen in a subshell. So in `cd a; ls ..`, `ls` runs in `a` or
/// where the line started. Only in `cd a && ls ..` is it sure to run in `a`.
pub(super) fn of_each(commands: &[Command], cwd: &str) -> Vec<Vec<String>> {
    // Wherever the shell may have been so far. Once this is empty it stays so.
    let mut anywhere = vec![cwd.to_owned()];
    // Where it may be, given that the last command succeeded.
    let mut here = Vec::new();
    let mut directories = Vec::new();
    for command in commands {
        if !command.keeps_directory || anywhere.is_empty() {
            here.clone_from(&anywhere);
        }
        directories.push(here.clone());
        if let Some(target) = cd_target(command) {
            here = destinations(&here, target);
            anywhere.extend_from_slice(&here);
            anywhere.sort();
            anywhere.dedup();
        } else if moves_the_shell(command) {
            anywhere.clear();
        }
        if anywhere.len() > DIRECTORY_LIMIT {
            anywhere.clear();
        }
    }
    directories
}

/// After the keyword `time`, a builtin still runs in the shell itself.
fn moves_the_shell(command: &Command) -> bool {
    let mut texts = command.words.iter().map(|word| word.text.as_str());
    let program = texts.find(|text| !is_listed("time -p -- !", text) && !text.contains('='));
    program.is_some_and(|program| is_listed(MOVES_THE_SHELL, program))
}

/// The target of a `cd` that can be followed. That of `cd`, `cd -` or `cd $X` cannot.
pub(super) fn cd_target(command: &Command) -> Option<&str> {
    let [cd, target] = command.words.as_slice() else {
        return None;
    };
    let is_plain = target.is_literal() && !target.text.starts_with('-');
    (cd.text == "cd" && is_plain).then_some(&target.text)
}

/// Where `cd target` may lead. Bash takes `..` by its text first, and by the file system if that
/// fails. After a symlink the two differ, so both are listed.
pub(super) fn destinations(from: &[String], target: &str) -> Vec<String> {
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

/// Where these commands are likely to run, for the restrictions, to which a guess is better than no
/// check. Each `cd` is taken both from the last one and from the start.
pub(super) fn guesses<'a>(
    commands: impl Iterator<Item = &'a Command>,
    cwd: &str,
    home: Option<&str>,
    expander: &mut Expander,
) -> Vec<String> {
    let mut guesses = BTreeSet::from([cwd.to_owned()]);
    let mut last = cwd.to_owned();
    for command in commands {
        let Some((program, arguments)) = command.words.split_first() else {
            continue;
        };
        if !is_listed("cd pushd", &program.text) || guesses.len() > DIRECTORY_LIMIT {
            continue;
        }
        let target = match arguments.last() {
            Some(word) => expander.expand(word, &last).and_then(|mut all| all.pop()),
            None => home.map(Argument::written),
        };
        if let Some(target) = target {
            guesses.insert(path::normalize(&path::join(cwd, &target.text)));
            last = path::normalize(&path::join(&last, &target.text));
            guesses.insert(last.clone());
        }
    }
    guesses.into_iter().collect()
}
