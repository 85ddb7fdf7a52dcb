//! The subcommands of git that report on a repository.
//!
//! What a repository's own configuration could make them run is the business of
//! [`line`](crate::permission::line).

use super::operands::{after_pattern, each};
use super::options::{Parsed, Syntax};
use super::table::row;
use super::{Action, Effects, FileUse, Program, Stored, find_row, is_listed};
use crate::permission::shell::Argument;
use crate::prelude::*;
use crate::util::path;

/// How a git command meets its repository.
pub(crate) struct Git {
    /// Where it runs, as `-C` gives it.
    pub directory: String,
    /// Whether it starts another git in each submodule.
    pub enters_submodules: bool,
}

/// The options of `diff`, `log` and their like. `--output` writes a file, and `--ext-diff`,
/// `--textconv` and `--show-signature` run a program.
const HISTORY: &str = "-# -abEFipRsuwWz -MU? -GnS= --abbrev? --abbrev-commit --after= --all \
    --ancestry-path --author= --before= --branches? --cached --check --cherry-pick --color? \
    --color-words? --committer= --compact-summary --count --date= --date-order --decorate? \
    --diff-filter= --dirstat? --exit-code --find-renames? --first-parent --follow --format? \
    --full-history --function-context --graph --grep= --histogram --ignore-all-space \
    --ignore-blank-lines --ignore-space-change --invert-grep --left-right --max-count= \
    --max-parents? --merge-base --merges --minimal --name-only --name-status --no-color \
    --no-decorate --no-ext-diff --no-merges --no-patch --no-prefix --no-renames --no-textconv \
    --numstat --oneline --parents --patch --patience --pretty? --quiet --raw --regexp-ignore-case \
    --relative? --remotes? --reverse --shortstat --since= --skip= --staged --stat? --summary \
    --tags? --topo-order --unified? --until= --word-diff?";
/// Those of them that print lines of files, or tell what the lines hold.
const WITH_LINES: &str = "-p -u -U -W -G -S --check --color-words --function-context --histogram \
    --minimal --patch --patience --unified --word-diff";
/// Those that make `diff` and `show` print no lines.
const WITHOUT_LINES: &str = "-s --name-only --name-status --no-patch --numstat --shortstat --stat";

#[rustfmt::skip]
static SUBCOMMANDS: &[Program] = &[
    row(Syntax::Git, "status", "-bsvz -u? --branch --ignored? --long --no-renames --porcelain? \
        --short --show-stash --untracked-files? --verbose", status),
    row(Syntax::Git, "diff", HISTORY, diff),
    row(Syntax::Git, "show", HISTORY, show),
    row(Syntax::Git, "log rev-list", HISTORY, log),
    row(Syntax::Git, "blame", "-eflnpstw -L= --date= --line-porcelain --porcelain --show-email",
        blame),
    // `-O` runs a program.
    row(Syntax::Git, "grep", "-# -cEFGhHiIlLnopPqvwWz -ABCem= -f@ --break --cached --color? \
        --count --extended-regexp --files-with-matches --fixed-strings --full-name --heading \
        --ignore-case --line-number --name-only --no-color --word-regexp", grep),
    row(Syntax::Git, "ls-files", "-cdimostuz --cached --deleted --directory --error-unmatch \
        --exclude-standard --full-name --ignored --modified --others --stage --unmerged", names),
    row(Syntax::Git, "rev-parse", "-q --abbrev-ref? --git-dir --is-inside-work-tree --quiet \
        --short? --show-prefix --show-toplevel --symbolic-full-name --verify", names),
    row(Syntax::Git, "ls-tree", "-dlrtz --full-name --full-tree --long --name-only", names),
    row(Syntax::Git, "describe", "--abbrev? --all --always --exact-match --long --tags", names),
    row(Syntax::Git, "merge-base", "-a --all --fork-point --is-ancestor", names),
    row(Syntax::Git, "branch", "-arv --all --contains? --list --merged? --no-color --no-merged? \
        --remotes --show-current --sort= --verbose", references),
    row(Syntax::Git, "tag", "-l -n? --contains? --list --merged? --sort=", references),
    row(Syntax::Git, "remote", "-v --verbose", references),
    row(Syntax::Git, "stash", "", stash),
];

/// Only `-C` and `--no-pager` may come before the subcommand: `-c` can name a program to run.
pub(super) fn effects(mut arguments: &[Argument]) -> Option<Effects> {
    let mut directory = String::from(".");
    let subcommand = loop {
        let (word, rest) = arguments.split_first()?;
        arguments = rest;
        match word.text.as_str() {
            "--no-pager" => {}
            "-C" => {
                let (value, rest) = arguments.split_first()?;
                directory = path::join(&directory, &value.text);
                arguments = rest;
            }
            subcommand => break subcommand,
        }
    };
    let mut files = find_row(SUBCOMMANDS, subcommand)?.files(arguments, false)?;
    files.push(FileUse::implied(".", Action::List));
    for file in &mut files {
        file.path = path::join(&directory, &file.path);
    }
    let git = Some(Git {
        directory,
        enters_submodules: is_listed("status diff grep", subcommand),
    });
    Some(Effects { files, git })
}

/// Any operand may be a path. One that is a revision seems a missing file, which costs nothing.
fn names(parsed: &Parsed) -> Option<Vec<FileUse>> {
    Some(each(&parsed.operands, &Action::List))
}

/// For a command that may print any file, whatever its operands are.
fn anything(parsed: &Parsed) -> Option<Vec<FileUse>> {
    let mut files = names(parsed)?;
    files.push(FileUse::implied(".", Action::Show(Stored::Anything)));
    Some(files)
}

/// `branch NAME` and `tag NAME` make one, unless an option says that NAME chooses what to list.
fn references(parsed: &Parsed) -> Option<Vec<FileUse>> {
    let lists = parsed.has("-l --list --contains --merged --no-merged");
    (lists || parsed.operands.is_empty()).then(Vec::new)
}

/// Every other `stash` changes the files, even a bare one, and even `stash -- list`.
fn stash(parsed: &Parsed) -> Option<Vec<FileUse>> {
    (parsed.texts() == ["list"] && parsed.before_dashes.is_none()).then(Vec::new)
}

fn status(parsed: &Parsed) -> Option<Vec<FileUse>> {
    if parsed.has("-v --verbose") {
        return anything(parsed);
    }
    names(parsed)
}

fn log(parsed: &Parsed) -> Option<Vec<FileUse>> {
    // `%G?`, `%+GG` and their like make git run gpg.
    let checks_signature = |format: &&str| {
        let mut placeholders = format.split('%').skip(1);
        placeholders.any(|rest| rest.trim_start_matches(['+', '-', ' ']).starts_with('G'))
    };
    if parsed
        .values("--format --pretty")
        .iter()
        .any(checks_signature)
    {
        return None;
    }
    if parsed.has(WITH_LINES) {
        return versions(parsed);
    }
    names(parsed)
}

/// A diff of what is not committed yet shows no file that git does not track now.
fn diff(parsed: &Parsed) -> Option<Vec<FileUse>> {
    let (revisions, paths) = split_operands(parsed, parsed.operands.len());
    let is_uncommitted = revisions.iter().all(|word| word.text == "HEAD") && paths.is_empty();
    let mut files = changes(parsed)?;
    for file in &mut files {
        if is_uncommitted && matches!(file.action, Action::Show(_)) {
            file.action = Action::Show(Stored::Current);
        }
    }
    Some(files)
}

fn changes(parsed: &Parsed) -> Option<Vec<FileUse>> {
    let as_log = log(parsed)?;
    if parsed.has(WITHOUT_LINES) {
        return Some(as_log);
    }
    versions(parsed)
}

/// As `diff`, but it prints a file's stored text whatever the options say.
fn show(parsed: &Parsed) -> Option<Vec<FileUse>> {
    let as_diff = changes(parsed)?;
    let (revisions, _) = split_operands(parsed, parsed.operands.len());
    if revisions.iter().all(|word| is_commit(&word.text)) {
        return Some(as_diff);
    }
    let mut files = names(parsed)?;
    for operand in &parsed.operands {
        match operand.text.split_once(':') {
            Some((revision, path)) if is_commit(revision) && is_plain_path(path) => {
                files.push(FileUse::implied(path, Action::Show(Stored::FromTop)));
            }
            other => {
                files.push(FileUse::implied(".", Action::Show(Stored::Anything)));
                // So that a rule for the path denies it, even if the command is allowed.
                files.extend(other.map(|(_, path)| FileUse::implied(path, Action::List)));
            }
        }
    }
    Some(files)
}

/// The file may come before the revision, too.
fn blame(parsed: &Parsed) -> Option<Vec<FileUse>> {
    Some(each(&parsed.operands, &Action::Read))
}

fn grep(parsed: &Parsed) -> Option<Vec<FileUse>> {
    let operands = after_pattern(parsed)?;
    let patterns = parsed.operands.len() - operands.len();
    let has_revisions = parsed.before_dashes.is_some_and(|count| count > patterns);
    let has_magic = |word: &&Argument| word.text.contains(':');
    let mut files = Vec::new();
    if has_revisions || parsed.has("--cached") || operands.iter().any(has_magic) {
        files.push(FileUse::implied(".", Action::Show(Stored::Anything)));
    } else if operands.is_empty() {
        files.push(FileUse::implied(".", Action::Search));
    }
    for operand in operands {
        match operand.text.split_once(WILDCARDS) {
            Some((_, rest)) if rest.contains("..") => return None,
            Some((start, _)) => {
                let directory = start
                    .rsplit_once('/')
                    .map_or(".", |(directory, _)| directory);
                files.push(FileUse::implied(&format!("{directory}/"), Action::Search));
            }
            None => files.push(FileUse::operand(operand, Action::Show(Stored::Tracked))),
        }
    }
    Some(files)
}

/// For a command that prints lines of the files that its paths choose, or of all if it has none.
fn versions(parsed: &Parsed) -> Option<Vec<FileUse>> {
    let (revisions, paths) = split_operands(parsed, parsed.operands.len().saturating_sub(1));
    let is_limited = !paths.is_empty()
        && !parsed.has("--follow")
        && paths.iter().all(|word| is_plain_path(&word.text))
        && revisions.iter().all(|word| is_commit(&word.text));
    if !is_limited {
        return anything(parsed);
    }
    let mut files = each(revisions, &Action::Show(Stored::Revision));
    files.extend(each(paths, &Action::Show(Stored::Versions)));
    Some(files)
}

/// The operands before a `--` and those after it. With none, `otherwise` of them come first.
fn split_operands<'p, 'a>(
    parsed: &'p Parsed<'a>,
    otherwise: usize,
) -> (&'p [&'a Argument], &'p [&'a Argument]) {
    parsed
        .operands
        .split_at(parsed.before_dashes.unwrap_or(otherwise))
}

/// Git matches these in a path by itself.
const WILDCARDS: [char; 4] = ['*', '?', '[', '\\'];

fn is_plain_path(text: &str) -> bool {
    !text.contains(WILDCARDS) && !text.contains(':')
}

/// Whether a revision is like `main..HEAD~2`. A hash, or a name with a colon, may be a file's.
fn is_commit(text: &str) -> bool {
    let is_hash = |name: &str| name.len() >= 4 && name.chars().all(|c| c.is_ascii_hexdigit());
    is_plain_path(text)
        && !text.contains('{')
        && !text
            .split(['.', '^', '~', '-'])
            .any(|name| is_hash(name) || name.strip_prefix('g').is_some_and(is_hash))
}
