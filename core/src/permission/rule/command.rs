use super::matches_pieces;
use crate::permission::shell::{self, Word};
use crate::prelude::*;

/// Stands for a space inside one word, so that `'git status'` is not `git status`.
const INNER_SPACE: char = '\u{1f}';

#[derive(Clone, Debug)]
pub(crate) struct CommandPattern {
    source: String,
    /// What stands between the wildcards.
    pieces: Vec<String>,
}

/// The rule for exactly this line.
pub(crate) fn exact_command(line: &str) -> String {
    format!("Bash({})", line.trim().replace('*', "\\*"))
}

fn render(words: &[Word]) -> String {
    words
        .iter()
        .map(|word| word.text.replace(' ', INNER_SPACE.encode_utf8(&mut [0; 4])))
        .collect::<Vec<_>>()
        .join(" ")
}

impl CommandPattern {
    pub(super) fn new(source: &str) -> CommandPattern {
        const STAR: &str = "\u{1e}";
        let spaced = source
            .strip_suffix(":*")
            .map_or_else(|| source.into(), |prefix| format!("{prefix} *"));
        // A rule that was copied from a web page may have no-break spaces.
        let spaced = spaced.replace("\\*", STAR).replace('\u{a0}', " ");
        let line = shell::split(&spaced);
        let text = match line.commands.as_slice() {
            [command] if line.unsupported.is_none() && command.redirects.is_empty() => {
                render(&command.words)
            }
            _ => spaced,
        };
        CommandPattern {
            source: source.into(),
            pieces: text
                .split('*')
                .map(|piece| piece.replace(STAR, "*"))
                .collect(),
        }
    }

    pub(crate) fn is_exactly(&self, line: &str) -> bool {
        self.source == line.trim().replace('*', "\\*")
    }

    /// Whether the words match, whatever their expansions turn out to be.
    pub(crate) fn surely_matches(&self, words: &[Word]) -> bool {
        // `git add *` covers a bare `git add` too.
        let text = render(words);
        let matches = matches_pieces(&self.pieces, &text)
            || self.is_open_ended() && matches_pieces(&self.pieces, &(text + " "));
        matches
            && !words
                .first()
                .is_some_and(|program| !program.literal && self.pieces.len() > 1)
    }

    fn is_open_ended(&self) -> bool {
        matches!(self.pieces.as_slice(), [.., before, last] if last.is_empty() && before.ends_with(' '))
    }

    /// Whether some expansion of the words could match.
    pub(crate) fn could_match(&self, words: &[Word]) -> bool {
        let Some(known) = words.iter().position(|word| !word.literal) else {
            return false;
        };
        let start = if known == 0 {
            String::new()
        } else {
            render(&words[..known]) + " "
        };
        self.pieces.first().is_some_and(|first| {
            first.starts_with(&start) || self.pieces.len() > 1 && start.starts_with(first.as_str())
        })
    }
}
