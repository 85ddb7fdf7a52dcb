use super::command::is_listed;
use super::shell::{self, Line, Word};
use crate::prelude::*;

const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "su"];
const WRAPPERS: &str = "builtin busybox chroot chrt command doas env exec find flock ionice nice nohup nsenter \
    prlimit setarch parallel setsid stdbuf strace sudo taskset time timeout unshare watch xargs";
const FROM_ELSEWHERE: &str = "a shell that reads its commands from elsewhere";

/// Such as `-euo`, whose value is the next word.
fn is_shell_option(word: &Word) -> bool {
    word.text.starts_with('-') && !word.text.starts_with("--") && word.text.ends_with(['o', 'O'])
}

/// Every command that a line might run, for the rules that restrict: behind wrappers, and inside
/// `sh -c` and `eval`.
#[derive(Default)]
pub(super) struct Reachable {
    pub commands: Vec<Vec<Word>>,
    /// Why there may be more.
    pub incomplete: Option<&'static str>,
}

impl Reachable {
    /// Bounds the work on a line with very many wrappers.
    const LIMIT: usize = 1 << 16;

    pub(super) fn of(line: &Line) -> Reachable {
        let mut reachable = Reachable::default();
        reachable.add_line(line, 0, &mut 0);
        reachable
    }

    fn add_line(&mut self, line: &Line, depth: u32, words_seen: &mut usize) {
        self.incomplete = self.incomplete.or(line
            .unsupported
            .filter(|unsupported| unsupported.hides_commands)
            .map(|unsupported| unsupported.what));
        for words in line
            .commands
            .iter()
            .map(|command| &command.words)
            .filter(|words| !words.is_empty())
        {
            let is_wrapped = is_listed(WRAPPERS, crate::util::path::file_name(&words[0].text));
            for start in 0..if is_wrapped { words.len() } else { 1 } {
                *words_seen += words.len() - start;
                if *words_seen > Reachable::LIMIT || depth > 8 {
                    return self.incomplete = Some("too many words");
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
                return self.incomplete = Some(FROM_ELSEWHERE);
            }
            _ if program == "trap"
                || (is_listed("flock script", program) || SHELLS.contains(&program))
                    && has_option('c') =>
            {
                operands().map(|word| word.text.clone()).collect()
            }
            _ if SHELLS.contains(&program)
                && (has_option('s')
                    || operands().all(|word| !word.literal || is_a_stream(word))) =>
            {
                return self.incomplete = Some(FROM_ELSEWHERE);
            }
            _ => return,
        };
        if arguments.iter().any(|word| !word.literal)
            || scripts.iter().any(|script| script.starts_with("{}"))
        {
            self.incomplete = Some("code that is put together as it runs");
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
        let takes_value = is_listed("-C -c --git-dir --work-tree --namespace", &option.text);
        rest = rest.get(1 + usize::from(takes_value)..).unwrap_or_default();
    }
    [&words[..1], rest].concat()
}
