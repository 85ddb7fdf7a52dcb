//! The common things that a program does with its operands. Each row of the table names one.

use super::options::Parsed;
use super::{Action, FileUse};
use crate::permission::shell::Argument;
use crate::prelude::*;

/// The same action on each operand.
pub(super) fn each(operands: &[&Argument], action: &Action) -> Vec<FileUse> {
    let used = |operand: &&Argument| FileUse::operand(operand, action.clone());
    operands.iter().map(used).collect()
}

/// Likewise, or with no operand on the directory that the command runs in.
pub(super) fn each_or_here(operands: &[&Argument], action: Action) -> Vec<FileUse> {
    if operands.is_empty() {
        return vec![FileUse::implied(".", action)];
    }
    each(operands, &action)
}

pub(super) fn none(_: &Parsed) -> Option<Vec<FileUse>> {
    Some(Vec::new())
}

pub(super) fn list(parsed: &Parsed) -> Option<Vec<FileUse>> {
    Some(each_or_here(&parsed.operands, Action::List))
}

pub(super) fn read(parsed: &Parsed) -> Option<Vec<FileUse>> {
    Some(each(&parsed.operands, &Action::Read))
}

/// To `tail`, `+1f` is an old way to write `-f`.
pub(super) fn tail(parsed: &Parsed) -> Option<Vec<FileUse>> {
    read(parsed).filter(|files| !files.iter().any(|file| file.path.starts_with('+')))
}

/// `uniq` and `xxd` write their second operand, and to `xxd` any word after the first is that.
pub(super) fn read_one(parsed: &Parsed) -> Option<Vec<FileUse>> {
    read(parsed).filter(|files| files.len() <= 1 && !parsed.is_mixed)
}

pub(super) fn compare(parsed: &Parsed) -> Option<Vec<FileUse>> {
    Some(each(&parsed.operands, &Action::Compare))
}

/// The operands of a search. The first is the pattern, unless an option gives that.
pub(super) fn after_pattern<'p, 'a>(parsed: &'p Parsed<'a>) -> Option<&'p [&'a Argument]> {
    let has_pattern = parsed.has("-e -f --regexp --file");
    parsed.operands.get(usize::from(!has_pattern)..)
}

pub(super) fn grep(parsed: &Parsed) -> Option<Vec<FileUse>> {
    let files = after_pattern(parsed)?;
    if parsed.has("-r --recursive") {
        return Some(each_or_here(files, Action::Search));
    }
    Some(each(files, &Action::Read))
}

pub(super) fn ripgrep(parsed: &Parsed) -> Option<Vec<FileUse>> {
    if parsed.has("--files") {
        return list(parsed);
    }
    let files = after_pattern(parsed)?;
    // With `-f -` the pipe holds the patterns, and the directory is searched after all.
    if parsed.reads_pipe && parsed.paths.is_empty() {
        return Some(each(files, &Action::Search));
    }
    Some(each_or_here(files, Action::Search))
}

pub(super) fn write(parsed: &Parsed) -> Option<Vec<FileUse>> {
    Some(each(&parsed.operands, &Action::Write))
}

/// `mkdir -p a/../b` makes `a` too, and that is not where the path leads.
pub(super) fn make_directories(parsed: &Parsed) -> Option<Vec<FileUse>> {
    let turns_back = |path: &&str| {
        let mut parts = path
            .split('/')
            .skip_while(|part| matches!(*part, "." | ".."));
        parts.any(|part| part == "..")
    };
    write(parsed).filter(|_| !parsed.texts().iter().any(turns_back))
}

pub(super) fn remove(parsed: &Parsed) -> Option<Vec<FileUse>> {
    let recursive = parsed.has("-r -R --recursive");
    Some(each(&parsed.operands, &Action::Remove { recursive }))
}

pub(super) fn copy(parsed: &Parsed) -> Option<Vec<FileUse>> {
    let (sources, target) = sources_and_target(parsed)?;
    let recursive = parsed.has("-r -R -a --recursive --archive");
    Some(each(sources, &Action::Copy { target, recursive }))
}

pub(super) fn rename(parsed: &Parsed) -> Option<Vec<FileUse>> {
    let (sources, target) = sources_and_target(parsed)?;
    Some(each(sources, &Action::Move { target }))
}

fn sources_and_target<'p, 'a>(parsed: &'p Parsed<'a>) -> Option<(&'p [&'a Argument], String)> {
    match parsed.values("-t --target-directory").as_slice() {
        [] => {
            let (target, sources) = parsed.operands.split_last()?;
            Some((sources, target.text.clone()))
        }
        [target] => Some((&parsed.operands, (*target).into())),
        _ => None,
    }
}
