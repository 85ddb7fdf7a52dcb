//! The pattern of a `Bash(...)` rule.
//!
//! `*` stands for anything, `\*` for a star, and `git add:*` is another spelling of `git add *`.
//! A pattern's wildcards are matched against one simple command, never against a line: otherwise
//! `git add *` would cover `git add x; rm y`.

use super::matches_pieces;
use crate::permission::shell::{self, Command, Word};
use crate::prelude::*;

/// Stands for a space inside one word, so that `'git status'` is not `git status`. A line cannot
/// use this to pass for another, since the splitter does not support control characters.
const INNER_SPACE: &str = "\u{1f}";
/// Stands for `\*` while a pattern is split, which would otherwise take the backslash away.
const ESCAPED_STAR: &str = "\u{1e}";

/// The commands that a rule covers.
#[derive(Clone, Debug)]
pub(crate) struct CommandPattern {
    /// As it was written, to compare with a whole line.
    source: String,
    /// What stands between the wildcards, in the form that [`render`] gives a command.
    pieces: Vec<String>,
    /// Whether it has an operator or a redirect, as `curl * | sh` does, and so fits no one command.
    spans_commands: bool,
}

/// The rule for exactly this line. Its stars are escaped, so that approving `rm *.o` for a session
/// does not approve `rm -rf / x.o`.
pub(crate) fn exact_command(line: &str) -> String {
    format!("Bash({})", escape(line))
}

fn escape(line: &str) -> String {
    line.trim().replace('*', "\\*")
}

/// A command in the one form that is matched, whatever its quoting and spacing were.
fn render(words: &[Word]) -> String {
    let texts: Vec<String> = words
        .iter()
        .map(|word| word.text.replace(' ', INNER_SPACE))
        .collect();
    texts.join(" ")
}

fn has_only_words(command: &Command) -> bool {
    command.assignments.is_empty() && command.redirects.is_empty()
}

impl CommandPattern {
    pub(super) fn new(source: &str) -> CommandPattern {
        let spaced = match source.strip_suffix(":*") {
            Some(prefix) => format!("{prefix} *"),
            None => source.into(),
        };
        // A rule that was copied from a web page may have no-break spaces.
        let spaced = spaced.replace("\\*", ESCAPED_STAR).replace('\u{a0}', " ");
        // A pattern that is one simple command is read as one, so its quoting does not matter.
        let line = shell::split(&spaced);
        let (text, spans_commands) = match line.commands.as_slice() {
            [command] if line.unsupported.is_none() && has_only_words(command) => {
                (render(&command.words), false)
            }
            _ => (spaced.clone(), spaced.contains(['|', '&', ';', '<', '>'])),
        };
        let pieces = text
            .split('*')
            .map(|piece| piece.replace(ESCAPED_STAR, "*"));
        CommandPattern {
            source: source.into(),
            pieces: pieces.collect(),
            spans_commands,
        }
    }

    /// For a restriction that spans commands: whether it is anywhere in a line, however spaced.
    pub(crate) fn is_within(&self, line: &str) -> bool {
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        let pieces = self.pieces.iter().map(|piece| squeezed(piece));
        let unanchored = [String::new()]
            .into_iter()
            .chain(pieces)
            .chain([String::new()]);
        self.spans_commands && matches_pieces(&Vec::from_iter(unanchored), &squeezed(line))
    }

    /// Whether the pattern spells out this whole line, as [`exact_command`] does.
    pub(crate) fn is_exactly(&self, line: &str) -> bool {
        self.source == escape(line)
    }

    /// Whether the words match, whatever their expansions turn out to be.
    pub(crate) fn surely_matches(&self, words: &[Word]) -> bool {
        // A program that comes from an expansion could be any, however its text fits a wildcard.
        if self.has_wildcard() && words.first().is_some_and(|program| !program.is_literal()) {
            return false;
        }
        let text = render(words);
        if matches_pieces(&self.pieces, &text) {
            return true;
        }
        // `git add *` covers a bare `git add` too.
        self.is_open_ended() && matches_pieces(&self.pieces, &(text + " "))
    }

    /// Whether some expansion of the words could match: `git $X` could be `git push`, and
    /// `git pull $X` could not. It is false for words with no expansion.
    pub(crate) fn could_match(&self, words: &[Word]) -> bool {
        let Some(first_expansion) = words.iter().position(|word| !word.is_literal()) else {
            return false;
        };
        let Some(first_piece) = self.pieces.first() else {
            return false;
        };
        // An expansion can become any number of words, even none, so only what comes before it is
        // known.
        let mut known = render(&words[..first_expansion]);
        if first_expansion > 0 {
            known.push(' ');
        }
        first_piece.starts_with(&known)
            || first_piece == known.trim_end()
            || (self.has_wildcard() && known.starts_with(first_piece.as_str()))
    }

    fn has_wildcard(&self) -> bool {
        self.pieces.len() > 1
    }

    /// Whether it ends with ` *`.
    fn is_open_ended(&self) -> bool {
        match self.pieces.as_slice() {
            [.., before, last] => last.is_empty() && before.ends_with(' '),
            _ => false,
        }
    }
}
