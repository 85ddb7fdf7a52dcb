//! Every command that a line might run, for the rules that restrict.
//!
//! Whoever denies `rm` means `sudo rm`, `/bin/rm` and `sh -c 'rm x'` too. This module looks behind
//! wrappers and into scripts, and errs towards finding too much, which can only cause a refusal or
//! a question. Nothing is ever allowed because of what it finds. It knows only the programs that
//! are listed here: `python -c` can run `rm` unseen.

use super::program::is_listed;
use super::shell::{self, Coverage, Line, Word};
use crate::prelude::*;
use crate::util::path::file_name;

/// Programs that run the script after `-c`, or else a file or their stdin.
const SHELLS: &str = "sh bash dash zsh ksh su";
/// Other programs that take a script after `-c`.
const SCRIPT_RUNNERS: &str = "flock script";
/// Programs that run some of their arguments as a command.
const WRAPPERS: &str = "builtin busybox chroot chrt command doas env exec find flock ionice nice \
    nohup nsenter prlimit setarch parallel setsid stdbuf strace sudo taskset time timeout unshare \
    watch xargs";
/// Bounds the work on a line, which grows with the square of a wrapped command's length.
const WORD_LIMIT: usize = 1 << 16;
/// How many scripts deep, each inside the last, the search goes.
const DEPTH_LIMIT: u32 = 8;

/// The commands that the deny and ask rules are matched against.
#[derive(Default)]
pub(super) struct Reachable {
    /// One command may be here in several spellings.
    pub commands: Vec<Vec<Word>>,
    /// The code that the line gives to other shells, for the paths in it.
    pub scripts: Vec<Line>,
    /// Why there may be more. It completes "the line has ...".
    pub incomplete: Option<&'static str>,
    /// Counts towards [`WORD_LIMIT`].
    words_seen: usize,
}

impl Reachable {
    pub(super) fn of(line: &Line) -> Reachable {
        let mut reachable = Reachable::default();
        reachable.add_line(line, 0);
        reachable
    }

    fn add_line(&mut self, line: &Line, depth: u32) {
        if let Some(unsupported) = line.unsupported
            && unsupported.coverage == Coverage::Partial
        {
            self.incomplete.get_or_insert(unsupported.what);
        }
        for command in &line.commands {
            let words = &command.words;
            let Some(program) = words.first() else {
                continue;
            };
            // Each wrapper has options of its own. To need to know none, try every word as the
            // start of the command.
            let is_wrapper = is_listed(WRAPPERS, file_name(&program.text));
            let starts = if is_wrapper { words.len() } else { 1 };
            for start in 0..starts {
                self.words_seen += words.len() - start;
                if self.words_seen > WORD_LIMIT || depth > DEPTH_LIMIT {
                    self.incomplete = Some("too many words");
                    return;
                }
                if !is_find_pattern(words, start) {
                    self.add_spellings(&words[start..]);
                    self.add_scripts(&words[start..], depth);
                }
            }
        }
    }

    /// Adds a command as it is written, and as a rule is likely to spell it: without the program's
    /// directory, and without git's own options.
    fn add_spellings(&mut self, words: &[Word]) {
        let program = file_name(&words[0].text);
        let mut plain = words.to_vec();
        if words[0].is_literal() && program != words[0].text {
            self.commands.push(words.to_vec());
            plain[0].text = program.into();
        }
        if program == "git" {
            self.commands.push(without_git_options(&plain));
        }
        self.commands.push(plain);
    }

    /// Adds the commands of any shell code that a command is given.
    fn add_scripts(&mut self, words: &[Word], depth: u32) {
        let arguments = &words[1..];
        match shell_code(file_name(&words[0].text), arguments) {
            ShellCode::None => {}
            ShellCode::Streamed => {
                self.incomplete = Some("a shell that reads its commands from elsewhere");
            }
            ShellCode::Inline(scripts) => {
                // `xargs` and `find` put their input in the place of `{}`.
                let is_filled_in = scripts.iter().any(|script| script.starts_with("{}"));
                if is_filled_in || arguments.iter().any(|word| !word.is_literal()) {
                    self.incomplete = Some("code that is put together as it runs");
                }
                for script in &scripts {
                    let line = shell::split(script);
                    self.add_line(&line, depth + 1);
                    self.scripts.push(line);
                }
            }
        }
    }
}

/// Whether a word is like the `*.rs` of `find . -name *.rs`. Taken for a program it could be any,
/// and every such search would be asked. Only the word after `-exec` or `-execdir` is taken so.
fn is_find_pattern(words: &[Word], at: usize) -> bool {
    at > 0
        && words[0].text == "find"
        && !words[at].is_literal()
        && !words[at - 1].text.starts_with("-exec")
}

/// `git -C x push` is still `git push`.
fn without_git_options(words: &[Word]) -> Vec<Word> {
    let mut rest = &words[1..];
    while let Some(option) = rest.first()
        && option.text.starts_with('-')
    {
        let takes_value = is_listed("-C -c --git-dir --work-tree --namespace", &option.text);
        let length = if takes_value { 2 } else { 1 };
        rest = rest.get(length..).unwrap_or_default();
    }
    [&words[..1], rest].concat()
}

/// The shell code that a command runs.
enum ShellCode {
    /// It runs none, or a named file. That is a program like any other, and is not looked into.
    None,
    /// Arguments that may each be a script, as in `sh -c 'rm x'`.
    Inline(Vec<String>),
    /// It comes from a pipe or an expansion, as in `a | sh`, and cannot be seen.
    Streamed,
}

fn shell_code(program: &str, arguments: &[Word]) -> ShellCode {
    // This takes `--rcfile` for `-c` too, and then more words are searched than need be.
    let has_option = |letter: char| {
        let holds_it = |word: &Word| word.text.starts_with('-') && word.text.contains(letter);
        arguments.iter().any(holds_it)
    };
    let has_split_option = || {
        arguments
            .iter()
            .any(|word| word.text.starts_with("--split"))
    };
    let operand_texts = || operands(arguments).map(|word| word.text.clone()).collect();
    // After `--`, a script may look like an option.
    let all_texts = || arguments.iter().map(|word| word.text.clone()).collect();
    let is_shell = is_listed(SHELLS, program);
    match program {
        // These join their arguments into one script.
        "eval" | "watch" => {
            let texts: [Vec<String>; 2] = [operand_texts(), all_texts()];
            ShellCode::Inline(texts.iter().map(|texts| texts.join(" ")).collect())
        }
        // `env -S 'rm x'` splits one argument into a command.
        "env" if has_option('S') || has_split_option() => {
            ShellCode::Inline(arguments.iter().map(without_split_option).collect())
        }
        "source" | "." if operands(arguments).next().is_some_and(is_stream) => ShellCode::Streamed,
        "trap" => ShellCode::Inline(all_texts()),
        _ if (is_shell || is_listed(SCRIPT_RUNNERS, program)) && has_option('c') => {
            ShellCode::Inline(all_texts())
        }
        // With `-s`, or with no file to run, a shell reads its stdin.
        _ if is_shell && (has_option('s') || !operands(arguments).any(is_named_file)) => {
            ShellCode::Streamed
        }
        _ => ShellCode::None,
    }
}

/// The arguments that are neither an option nor the `pipefail` of `-o pipefail`.
fn operands(arguments: &[Word]) -> impl Iterator<Item = &Word> {
    let is_operand = |at: &usize| {
        let is_value = *at > 0 && is_shell_option(&arguments[at - 1]);
        !arguments[*at].text.starts_with('-') && !is_value
    };
    (0..arguments.len())
        .filter(is_operand)
        .map(|at| &arguments[at])
}

/// Such as `-euo`, whose value is the next word.
fn is_shell_option(word: &Word) -> bool {
    word.text.starts_with('-') && !word.text.starts_with("--") && word.text.ends_with(['o', 'O'])
}

/// Such as `/dev/stdin` or `<(a)`, which hold what another command prints.
fn is_stream(word: &Word) -> bool {
    word.text.starts_with("/dev/") || word.text.starts_with("<(")
}

fn is_named_file(word: &Word) -> bool {
    word.is_literal() && !is_stream(word)
}

/// The script in an argument of `env`, which may be attached to its option.
fn without_split_option(word: &Word) -> String {
    let text = &word.text;
    let attached = text
        .strip_prefix("--split-string=")
        .or(text.strip_prefix("-S"));
    attached.unwrap_or(text).into()
}
