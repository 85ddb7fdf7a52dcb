//! What bingo knows about particular programs: which only look, and which run other programs.

use super::shell::Word;
use crate::prelude::*;

/// Builtins that treat an argument as code or as a variable's name, where a subscript can run a
/// command.
const EVALUATING: &str = "alias bind compgen complete declare enable export fc getopts hash let local mapfile read \
    readarray readonly set shopt trap typeset unset";
const GIT_OPTIONS: &str = "--abbrev --abbrev-commit --after --all --author --before --branch --branches --cached \
    --check --color --committer --compact-summary --date --date-order --decorate --diff-filter --exit-code \
    --find-renames --first-parent --follow --format --full-history --graph --grep --histogram --ignore-all-space \
    --ignore-space-change --ignored --left-right --long --max-count --merge-base --merges --minimal --name-only \
    --name-status --no-color --no-decorate --no-ext-diff --no-merges --no-patch --no-renames --numstat --oneline \
    --patch --patience --porcelain --pretty --quiet --raw --relative --remotes --reverse --short --shortstat \
    --show-stash --since --skip --staged --stat --summary --tags --topo-order --unified --until --untracked-files \
    --verbose --word-diff";
const GIT_CONTENT_OPTIONS: &str =
    "--patch --unified --word-diff --verbose --check --histogram --minimal --patience";

pub(super) fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// A command that changes nothing.
pub(super) struct ReadOnly<'a> {
    /// Words that may be paths, which must be readable.
    pub paths: Vec<&'a str>,
    pub shows_content: bool,
    pub is_git: bool,
}

pub(super) fn as_read_only(words: &[Word]) -> Option<ReadOnly<'_>> {
    let words: Vec<&str> = words
        .iter()
        .map(|word| word.literal.then_some(word.text.as_str()))
        .collect::<Option<_>>()?;
    let (is_git, arguments) = match words.as_slice() {
        ["pwd"] | ["pwd", "-L" | "-P"] => (false, &[][..]),
        ["ls", rest @ ..] => (false, rest),
        [
            "git",
            "--no-pager",
            "status" | "diff" | "log" | "show",
            rest @ ..,
        ]
        | ["git", "status" | "diff" | "log" | "show", rest @ ..] => (true, rest),
        _ => return None,
    };
    let subcommand = words[words.len() - arguments.len() - 1];
    let end = arguments
        .iter()
        .position(|word| *word == "--")
        .unwrap_or(arguments.len());
    let (options, mut paths): (Vec<&str>, Vec<&str>) = arguments[..end]
        .iter()
        .partition(|word| word.starts_with('-'));
    paths.extend(arguments.iter().skip(end + 1));
    let mut shows_content = matches!(subcommand, "diff" | "show");
    for option in options {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        let letters = |known: &str| {
            option[1..]
                .chars()
                .all(|c| c.is_ascii_digit() || known.contains(c))
        };
        let harmless = match (is_git, option.starts_with("--")) {
            (false, false) => letters("aAdFhilnprRsStU"),
            (false, true) => is_listed(
                "--all --almost-all --color --human-readable --recursive --group-directories-first",
                name,
            ),
            (true, false) => letters("bnpsuvwzMU") || matches!(option, "-uall" | "-uno"),
            // `%G` makes git run gpg.
            (true, true) => is_listed(GIT_OPTIONS, name) && !value.contains("%G"),
        };
        if !harmless {
            return None;
        }
        let is_patch =
            option.contains(['p', 'v', 'U']) || option.contains('u') && subcommand == "log";
        shows_content |= is_git
            && if option.starts_with("--") {
                is_listed(GIT_CONTENT_OPTIONS, name)
            } else {
                is_patch
            };
    }
    Some(ReadOnly {
        paths,
        shows_content,
        is_git,
    })
}

/// The command without the wrappers that change nothing about what it may do.
pub(super) fn unwrapped(mut words: &[Word]) -> &[Word] {
    let is_duration = |word: &Word| {
        word.literal
            && word
                .text
                .trim_end_matches(['s', 'm', 'h'])
                .parse::<f32>()
                .is_ok_and(|seconds| seconds >= 0.0)
    };
    loop {
        words = match words {
            [wrapper, limit, rest @ ..]
                if wrapper.text == "timeout" && is_duration(limit) && !rest.is_empty() =>
            {
                rest
            }
            [wrapper, rest @ ..]
                if matches!(&*wrapper.text, "nohup" | "nice") && !rest.is_empty() =>
            {
                rest
            }
            _ => return words,
        };
    }
}

/// Whether a builtin would do more than its words say.
pub(super) fn evaluates(words: &[Word]) -> bool {
    let Some((program, arguments)) = words.split_first() else {
        return false;
    };
    let names_a_variable =
        |word: &Word| !word.literal || word.text.starts_with('-') && word.text.contains(['v', 'p']);
    match &*program.text {
        "printf" => arguments.first().is_some_and(names_a_variable),
        "test" | "[" | "wait" => arguments.iter().any(names_a_variable),
        "set" => !arguments.iter().all(|word| {
            is_listed(
                "-e -u -x -eu -eux -o -eo -euo -euxo pipefail +e",
                &word.text,
            )
        }),
        name => is_listed(EVALUATING, name),
    }
}
