//! What bingo knows about particular programs: which only look, and which run other programs.

use super::shell::{self, Line, Word};
use crate::prelude::*;

const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "su"];
const WRAPPERS: &str = "builtin busybox chroot chrt command doas env exec find flock ionice nice nohup nsenter \
    prlimit setarch parallel setsid stdbuf strace sudo taskset time timeout unshare watch xargs";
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

const FROM_ELSEWHERE: &str = "a shell that reads its commands from elsewhere";

/// Such as `-euo`, whose value is the next word.
fn is_shell_option(word: &Word) -> bool {
    word.text.starts_with('-') && !word.text.starts_with("--") && word.text.ends_with(['o', 'O'])
}

fn among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// A command that changes nothing.
pub(super) struct Look<'a> {
    /// Words that may be paths, which must be readable.
    pub paths: Vec<&'a str>,
    pub shows_content: bool,
    pub is_git: bool,
}

pub(super) fn as_look(words: &[Word]) -> Option<Look<'_>> {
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
            (false, true) => among(
                "--all --almost-all --color --human-readable --recursive --group-directories-first",
                name,
            ),
            (true, false) => letters("bnpsuvwzMU") || matches!(option, "-uall" | "-uno"),
            // `%G` makes git run gpg.
            (true, true) => among(GIT_OPTIONS, name) && !value.contains("%G"),
        };
        if !harmless {
            return None;
        }
        let is_patch =
            option.contains(['p', 'v', 'U']) || option.contains('u') && subcommand == "log";
        shows_content |= is_git
            && if option.starts_with("--") {
                among(GIT_CONTENT_OPTIONS, name)
            } else {
                is_patch
            };
    }
    Some(Look {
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
            among(
                "-e -u -x -eu -eux -o -eo -euo -euxo pipefail +e",
                &word.text,
            )
        }),
        name => among(EVALUATING, name),
    }
}

/// Every command that a line might run, for the rules that restrict: behind wrappers, and inside
/// `sh -c` and `eval`.
#[derive(Default)]
pub(super) struct Exposed {
    pub commands: Vec<Vec<Word>>,
    /// Why there may be more.
    pub blind_spot: Option<&'static str>,
}

impl Exposed {
    /// Bounds the work on a line with very many wrappers.
    const LIMIT: usize = 1 << 16;

    pub(super) fn of(line: &Line) -> Exposed {
        let mut exposed = Exposed::default();
        exposed.add_line(line, 0, &mut 0);
        exposed
    }

    fn add_line(&mut self, line: &Line, depth: u32, words_seen: &mut usize) {
        self.blind_spot = self.blind_spot.or(line
            .doubt
            .filter(|doubt| doubt.hides_commands)
            .map(|doubt| doubt.what));
        for words in line
            .commands
            .iter()
            .map(|command| &command.words)
            .filter(|words| !words.is_empty())
        {
            let is_wrapped = among(WRAPPERS, crate::util::path::file_name(&words[0].text));
            for start in 0..if is_wrapped { words.len() } else { 1 } {
                *words_seen += words.len() - start;
                if *words_seen > Exposed::LIMIT || depth > 8 {
                    return self.blind_spot = Some("too many words");
                }
                // A `find` pattern is not a program, and an option's value is not one either.
                let is_pattern = start > 0
                    && words[0].text == "find"
                    && !words[start - 1].text.starts_with("-exec");
                if words[start].literal || !is_pattern {
                    self.add_command(&words[start..], depth, words_seen);
                }
            }
        }
    }

    fn add_command(&mut self, words: &[Word], depth: u32, words_seen: &mut usize) {
        let (program, arguments) = (crate::util::path::file_name(&words[0].text), &words[1..]);
        let mut plain = words.to_vec();
        if words[0].literal && program != words[0].text {
            self.commands.push(plain.clone());
            plain[0].text = program.into();
        }
        if program == "git" {
            self.commands.push(without_git_options(&plain));
        }
        self.commands.push(plain);
        let has_option = |letter: char| {
            arguments
                .iter()
                .any(|word| word.text.starts_with('-') && word.text.contains(letter))
        };
        let is_operand = |at: &usize| {
            !arguments[*at].text.starts_with('-')
                && (*at == 0 || !is_shell_option(&arguments[at - 1]))
        };
        let operands = || {
            (0..arguments.len())
                .filter(is_operand)
                .map(|at| &arguments[at])
        };
        let is_a_stream =
            |word: &Word| word.text.starts_with("/dev/") || word.text.starts_with("<(");
        let scripts: Vec<String> = match program {
            "eval" | "watch" => vec![
                operands()
                    .map(|word| word.text.as_str())
                    .collect::<Vec<_>>()
                    .join(" "),
            ],
            "env"
                if has_option('S')
                    || arguments
                        .iter()
                        .any(|word| word.text.starts_with("--split")) =>
            {
                let attached = |text: &str| {
                    text.strip_prefix("--split-string=")
                        .or(text.strip_prefix("-S"))
                        .unwrap_or(text)
                        .into()
                };
                arguments.iter().map(|word| attached(&word.text)).collect()
            }
            "source" | "." if operands().take(1).any(is_a_stream) => {
                return self.blind_spot = Some(FROM_ELSEWHERE);
            }
            _ if program == "trap"
                || (among("flock script", program) || SHELLS.contains(&program))
                    && has_option('c') =>
            {
                operands().map(|word| word.text.clone()).collect()
            }
            _ if SHELLS.contains(&program)
                && (has_option('s')
                    || operands().all(|word| !word.literal || is_a_stream(word))) =>
            {
                return self.blind_spot = Some(FROM_ELSEWHERE);
            }
            _ => return,
        };
        if arguments.iter().any(|word| !word.literal)
            || scripts.iter().any(|script| script.starts_with("{}"))
        {
            self.blind_spot = Some("code that is put together as it runs");
        }
        scripts
            .iter()
            .for_each(|script| self.add_line(&shell::split(script), depth + 1, words_seen));
    }
}

/// `git -C x push` is still `git push`.
fn without_git_options(words: &[Word]) -> Vec<Word> {
    let mut rest = &words[1..];
    while let Some(option) = rest.first().filter(|word| word.text.starts_with('-')) {
        let takes_value = among("-C -c --git-dir --work-tree --namespace", &option.text);
        rest = rest.get(1 + usize::from(takes_value)..).unwrap_or_default();
    }
    [&words[..1], rest].concat()
}
