//! `find`: where it starts, and an expression that only tests and prints.

use super::operands::each_or_here;
use super::options::Parsed;
use super::{Action, FileUse, is_listed};
use crate::prelude::*;

/// The operators, tests and actions that stand alone. `-delete` and `-follow` are not among them.
const ALONE: &str = "( ) ! -a -and -o -or -not -depth -empty -executable -false -ls -mount -print \
    -print0 -prune -quit -readable -true -writable -xdev";
/// Those that take one word, which is no path.
const WITH_VALUE: &str = "-amin -atime -cmin -ctime -group -iname -ipath -iregex -links -lname \
    -maxdepth -mindepth -mmin -mtime -name -newermt -path -perm -printf -regex -regextype -size \
    -type -user -wholename";

pub(super) fn operands(parsed: &Parsed) -> Option<Vec<FileUse>> {
    let starts_expression = |word: &&str| word.starts_with('-') || is_listed("( !", word);
    let words = parsed.texts();
    let roots = words
        .iter()
        .position(starts_expression)
        .unwrap_or(words.len());
    let mut files = each_or_here(&parsed.operands[..roots], Action::List);
    let mut expression = words[roots..].iter();
    while let Some(word) = expression.next() {
        if *word == "-newer" {
            files.push(FileUse::implied(expression.next()?, Action::List));
        } else if is_listed(WITH_VALUE, word) {
            expression.next()?;
        } else if !is_listed(ALONE, word) {
            return None;
        }
    }
    Some(files)
}
