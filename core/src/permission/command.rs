//! What the gate must know about particular programs before it allows a command: which only read,
//! which wrappers change nothing, and which builtins do more than their words say.
//!
//! A command is read-only only if every one of its options is listed here. Listing the harmful
//! ones would not do: `git diff --output=x` writes a file, and a later git may add more like it.
//! What a restriction must know is in [`reachable`](super::reachable).

use super::shell::Word;
use crate::prelude::*;

/// The short options of `ls` that only choose what is listed, and how. `-L` is not among them: it
/// follows symlinks, to places that the gate has not judged.
const LS_LETTERS: &str = "aAdFhilnprRsStU";
/// Its long options of that kind.
const LS_OPTIONS: &str =
    "--all --almost-all --color --human-readable --recursive --group-directories-first";

/// The subcommands of git that report on a repository.
const GIT_SUBCOMMANDS: &str = "status diff log show";
/// Their short options that name no file and run no program.
const GIT_LETTERS: &str = "bnpsuvwzMU";
/// Their long options of that kind. Git takes abbreviations too, which are not recognised here.
const GIT_OPTIONS: &str = "--abbrev --abbrev-commit --after --all --author --before --branch \
    --branches --cached --check --color --committer --compact-summary --date --date-order \
    --decorate --diff-filter --exit-code --find-renames --first-parent --follow --format \
    --full-history --graph --grep --histogram --ignore-all-space --ignore-space-change --ignored \
    --left-right --long --max-count --merge-base --merges --minimal --name-only --name-status \
    --no-color --no-decorate --no-ext-diff --no-merges --no-patch --no-renames --numstat \
    --oneline --patch --patience --porcelain --pretty --quiet --raw --relative --remotes \
    --reverse --short --shortstat --show-stash --since --skip --staged --stat --summary --tags \
    --topo-order --unified --until --untracked-files --verbose --word-diff";
/// Those of them that may make `git status` or `git log` print lines of files.
const GIT_CONTENT_OPTIONS: &str =
    "--patch --unified --word-diff --verbose --check --histogram --minimal --patience";

/// Builtins that treat an argument as code or as a variable's name, where a subscript can run a
/// command, or that change what later commands mean.
const EVALUATING: &str = "alias bind compgen complete declare enable export fc getopts hash let \
    local mapfile read readarray readonly set shopt trap typeset unset";
/// The words of `set -euo pipefail` and its like, which only say how errors are treated and whether
/// commands are traced.
const HARMLESS_SET: &str = "-e -u -x -eu -eux -o -eo -euo -euxo pipefail +e";

/// Whether a word is in a list of words with a space between each two.
pub(super) fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// A command that changes nothing. It needs no rule, if what it reads may be read.
#[derive(Default)]
pub(super) struct ReadOnly<'a> {
    /// Words that may be paths, which must be readable. A revision or an option's value is among
    /// them too, which at worst costs a question.
    pub paths: Vec<&'a str>,
    /// Whether it prints what is in files, and not only their names. Which files cannot be told
    /// from its words.
    pub shows_content: bool,
    /// Git obeys a repository's own configuration, so the Bash tool must take more care with it.
    pub is_git: bool,
}

/// Recognises `pwd`, `ls`, and git's `status`, `diff`, `log` and `show`.
///
/// The program must be a bare name, since `./ls` could be anything. Nothing but `--no-pager` may
/// come before git's subcommand, since `-c` and `-C` choose what it runs and where.
pub(super) fn as_read_only(words: &[Word]) -> Option<ReadOnly<'_>> {
    // An expansion could become any option or any path.
    if words.iter().any(|word| !word.literal) {
        return None;
    }
    let words: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
    match words.as_slice() {
        ["pwd"] | ["pwd", "-L" | "-P"] => Some(ReadOnly::default()),
        ["ls", rest @ ..] => read_only_ls(Arguments::split(rest)),
        ["git", "--no-pager", subcommand, rest @ ..] | ["git", subcommand, rest @ ..] => {
            read_only_git(subcommand, Arguments::split(rest))
        }
        _ => None,
    }
}

/// A command's arguments, sorted as `ls` and git sort them.
struct Arguments<'a> {
    /// The words that start with `-`, up to a `--`.
    options: Vec<&'a str>,
    /// All others.
    operands: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    fn split(words: &[&'a str]) -> Arguments<'a> {
        let end = words.iter().position(|word| *word == "--");
        let end = end.unwrap_or(words.len());
        let (options, mut operands): (Vec<&str>, Vec<&str>) =
            words[..end].iter().partition(|word| word.starts_with('-'));
        operands.extend(words.iter().skip(end + 1));
        Arguments { options, operands }
    }
}

fn read_only_ls(arguments: Arguments<'_>) -> Option<ReadOnly<'_>> {
    let is_harmless = |option: &&str| match long_option(option) {
        Some((name, _)) => is_listed(LS_OPTIONS, name),
        None => has_only_letters(option, LS_LETTERS),
    };
    if !arguments.options.iter().all(is_harmless) {
        return None;
    }
    Some(ReadOnly {
        paths: arguments.operands,
        shows_content: false,
        is_git: false,
    })
}

fn read_only_git<'a>(subcommand: &str, arguments: Arguments<'a>) -> Option<ReadOnly<'a>> {
    let is_harmless = |option: &&str| match long_option(option) {
        // `%G` in a format makes git run gpg.
        Some((name, value)) => is_listed(GIT_OPTIONS, name) && !value.contains("%G"),
        None => has_only_letters(option, GIT_LETTERS) || matches!(*option, "-uall" | "-uno"),
    };
    if !is_listed(GIT_SUBCOMMANDS, subcommand) || !arguments.options.iter().all(is_harmless) {
        return None;
    }
    let asks_for_content = |option: &&str| match long_option(option) {
        Some((name, _)) => is_listed(GIT_CONTENT_OPTIONS, name),
        // To `log`, `-u` means a patch. To `status` it means untracked files.
        None => option.contains(['p', 'v', 'U']) || (option.contains('u') && subcommand == "log"),
    };
    let shows_content =
        matches!(subcommand, "diff" | "show") || arguments.options.iter().any(asks_for_content);
    Some(ReadOnly {
        paths: arguments.operands,
        shows_content,
        is_git: true,
    })
}

/// The name and the value of `--name` or `--name=value`. `None` for a short option.
fn long_option(option: &str) -> Option<(&str, &str)> {
    if !option.starts_with("--") {
        return None;
    }
    Some(option.split_once('=').unwrap_or((option, "")))
}

/// Whether a cluster such as `-la` or `-n5` has nothing but these letters, and digits.
fn has_only_letters(option: &str, letters: &str) -> bool {
    option[1..]
        .chars()
        .all(|c| c.is_ascii_digit() || letters.contains(c))
}

/// The command without the wrappers that change nothing about what it may do, so that a rule for
/// `make` covers `timeout 60 make`. A wrapper's options are not skipped: they stay in front, where
/// they keep such a rule from matching.
pub(super) fn unwrapped(mut words: &[Word]) -> &[Word] {
    loop {
        let inner = match words {
            [wrapper, limit, rest @ ..] if wrapper.text == "timeout" && is_duration(limit) => rest,
            [wrapper, rest @ ..] if matches!(&*wrapper.text, "nohup" | "nice") => rest,
            _ => return words,
        };
        if inner.is_empty() {
            return words;
        }
        words = inner;
    }
}

/// Such as `5`, `0.5s` or `2m`.
fn is_duration(word: &Word) -> bool {
    let number = word.text.trim_end_matches(['s', 'm', 'h']);
    word.literal && number.parse::<f32>().is_ok_and(|number| number >= 0.0)
}

/// Whether a builtin would do more than its words say, so that no pattern may allow it. Whoever
/// allows `printf` does not mean `printf -v PATH x`.
pub(super) fn evaluates(words: &[Word]) -> bool {
    let Some((program, arguments)) = words.split_first() else {
        return false;
    };
    // `printf -v`, `test -v` and `wait -p` take a variable's name, and an expansion could be one
    // of those options.
    let names_a_variable = |word: &Word| {
        !word.literal || (word.text.starts_with('-') && word.text.contains(['v', 'p']))
    };
    match &*program.text {
        "printf" => arguments.first().is_some_and(names_a_variable),
        "test" | "[" | "wait" => arguments.iter().any(names_a_variable),
        "set" => !arguments
            .iter()
            .all(|word| is_listed(HARMLESS_SET, &word.text)),
        name => is_listed(EVALUATING, name),
    }
}
