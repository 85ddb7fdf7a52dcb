//! Programs whose arguments are a small language, in which a few words do more than print.

use super::operands::each;
use super::options::Parsed;
use super::{Action, FileUse, is_listed};
use crate::prelude::*;

/// The words of `set -euo pipefail` and its like, which only say how errors are treated and whether
/// commands are traced.
pub(super) const HARMLESS_SET: &str = "-e -u -x -eu -ex -eux -o -eo -euo -euxo pipefail +e +x";
/// In a `jq` filter, these show the environment or read files.
const JQ_WORDS: [&str; 5] = ["env", "ENV", "import", "include", "modulemeta"];

/// A bare `set` would print every variable.
pub(super) fn set(parsed: &Parsed) -> Option<Vec<FileUse>> {
    let words = parsed.texts();
    let is_harmless = !words.is_empty() && words.iter().all(|word| is_listed(HARMLESS_SET, word));
    is_harmless.then(Vec::new)
}

/// `printf -v` sets a variable, as does `%n`.
pub(super) fn printf(parsed: &Parsed) -> Option<Vec<FileUse>> {
    let format = match *parsed.texts() {
        ["--", format, ..] => format,
        [format, ..] if !format.starts_with('-') => format,
        _ => return None,
    };
    (!has_count_conversion(format)).then(Vec::new)
}

/// Whether a format of `printf` may have a `%n`.
pub(super) fn has_count_conversion(format: &str) -> bool {
    let is_modifier = |c: char| !c.is_ascii_alphabetic() && c != '\\' || "hjlLtz".contains(c);
    let mut conversions = format.split('%').skip(1);
    conversions.any(|rest| rest.trim_start_matches(is_modifier).starts_with('n'))
}

pub(super) fn test(parsed: &Parsed) -> Option<Vec<FileUse>> {
    condition(&parsed.texts())
}

/// `[ ... ]`
pub(super) fn bracket(parsed: &Parsed) -> Option<Vec<FileUse>> {
    condition(parsed.texts().strip_suffix(&["]"])?)
}

/// One test. `-v` is not among them: it evaluates a subscript, which can run a command.
fn condition(words: &[&str]) -> Option<Vec<FileUse>> {
    match *words.strip_prefix(&["!"]).unwrap_or(words) {
        [_] | ["-n" | "-z", _] => Some(Vec::new()),
        [operator, path] if is_listed("-d -e -f -h -L -r -s -w -x", operator) => {
            Some(vec![FileUse::implied(path, Action::List)])
        }
        [_, operator, _] if is_listed("= == != -eq -ne -lt -le -gt -ge", operator) => {
            Some(Vec::new())
        }
        _ => None,
    }
}

/// A filter, and then files.
pub(super) fn jq(parsed: &Parsed) -> Option<Vec<FileUse>> {
    let Some((filter, files)) = parsed.operands.split_first() else {
        return Some(Vec::new());
    };
    let filter = filter.text.as_str();
    let is_in_name = |c: char| c.is_ascii_alphabetic() || c == '_';
    // Strings are searched too, since they can hold code. But `.env` is a field.
    let is_used = |(at, word): (usize, &str)| {
        let (before, after) = (&filter[..at], &filter[at + word.len()..]);
        let is_field = before.ends_with('.') && !before.ends_with("..");
        !is_field && !before.ends_with(is_in_name) && !after.starts_with(is_in_name)
    };
    let has_word = |word: &&str| filter.match_indices(word).any(is_used);
    (!JQ_WORDS.iter().any(has_word)).then(|| each(files, &Action::Read))
}
