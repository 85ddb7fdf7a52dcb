use super::{Splitter, Word, is_name};
use crate::prelude::*;

impl Splitter<'_> {
    pub(super) fn word(&mut self) -> Option<Word> {
        let (start, mut word) = (
            self.rest,
            Word {
                text: String::new(),
                literal: true,
            },
        );
        if self.rest.starts_with('#') {
            return None;
        }
        loop {
            let at = self.rest;
            if self.eat("<(") || self.eat(">(") {
                self.nested_list();
                self.expanded(&mut word, at);
                continue;
            }
            if self
                .rest
                .starts_with([' ', '\t', '\n', ';', '&', '|', '(', ')', '<', '>'])
            {
                break;
            }
            match self.take() {
                None => break,
                Some('\\') if self.eat("\n") => {}
                Some('\\') => word.text.push(self.take().unwrap_or('\\')),
                Some('\'') => match self.until('\'') {
                    Some(text) => word.text.push_str(text),
                    None => self.found.unsupported("a quote that is not closed", true),
                },
                Some('"') => self.quoted(&mut word, Some('"')),
                Some('`') => self.backquoted(&mut word, at),
                Some('$') if self.eat("'") => {
                    while let Some(c) = self.take().filter(|&c| c != '\'') {
                        (c == '\\').then(|| self.take());
                    }
                    self.expanded(&mut word, at);
                }
                Some('$') if self.rest.starts_with('"') => word.literal = false,
                Some('$') => self.dollar(&mut word, at),
                Some(c) => {
                    let is_tilde =
                        c == '~' && (word.text.is_empty() || word.text.ends_with(['=', ':']));
                    let is_brace = c == '}'
                        && word.text.contains('{')
                        && (word.text.contains(',') || word.text.contains(".."));
                    word.literal &= !(matches!(c, '*' | '?' | '[') || is_tilde || is_brace);
                    word.text.push(c);
                }
            }
        }
        (self.rest.len() < start.len()).then_some(word)
    }

    /// Adds what was read since `at` to the word, as an expansion.
    fn expanded(&self, word: &mut Word, at: &str) {
        word.text.push_str(&at[..at.len() - self.rest.len()]);
        word.literal = false;
    }

    /// Reads the inside of double quotes, or the body of a here-document.
    pub(super) fn quoted(&mut self, word: &mut Word, end: Option<char>) {
        loop {
            let at = self.rest;
            match self.take() {
                c if c == end => return,
                None => return self.found.unsupported("a quote that is not closed", true),
                Some('\\') if self.eat("\n") => {}
                Some('\\') if self.rest.starts_with(['$', '`', '"', '\\']) => {
                    word.text.extend(self.take())
                }
                Some('`') => self.backquoted(word, at),
                Some('$') => self.dollar(word, at),
                Some(c) => word.text.push(c),
            }
        }
    }

    fn backquoted(&mut self, word: &mut Word, at: &str) {
        match self.until('`') {
            Some(inside) => {
                if inside.contains('\\') {
                    self.found
                        .unsupported("a backslash inside backquotes", true);
                }
                self.within(inside, |inner| inner.list(false));
            }
            None => self
                .found
                .unsupported("a backquote that is not closed", true),
        }
        self.expanded(word, at);
    }

    fn dollar(&mut self, word: &mut Word, at: &str) {
        let braced = self.rest.strip_prefix('{').map(|inside| {
            let end = inside
                .find(['}', '$', '`', '\'', '"', '\\', '[', '!', '@', '(', '\n'])
                .unwrap_or(inside.len());
            inside[end..]
                .strip_prefix('}')
                .map(|rest| (&inside[..end], rest))
        });
        match braced {
            Some(Some((inside, rest))) => {
                self.rest = rest;
                // An offset such as `${a:b}` is arithmetic, which can run what a variable holds.
                let has_offset = inside
                    .match_indices(':')
                    .any(|(colon, _)| !inside[colon + 1..].starts_with(['-', '=', '+', '?']));
                if !is_name(inside) {
                    self.found.unsupported(
                        "a parameter expansion",
                        has_offset || inside.starts_with([' ', '\t', '|']),
                    );
                }
            }
            Some(None) => self.found.unsupported("a parameter expansion", true),
            None if self.rest.starts_with("((") || self.rest.starts_with('[') => {
                self.found.unsupported("arithmetic", true)
            }
            None if self.rest.starts_with("\\\n") => self
                .found
                .unsupported("an expansion broken over two lines", true),
            None if self.eat("(") => self.nested_list(),
            None if self.eat("$")
                || self
                    .rest
                    .starts_with(|c: char| c.is_ascii_alphanumeric() || "_@*#?!-".contains(c)) => {}
            None => return word.text.push('$'),
        }
        self.expanded(word, at);
    }
}
