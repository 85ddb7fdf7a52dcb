//! Words: their quotes, and the expansions in them.
//!
//! The splitter cannot know what an expansion gives. It keeps the source, marks the word as not
//! [literal](Word::literal), and gathers the commands of any substitution.

use super::list::Until;
use super::{Coverage, Splitter, Word, is_name};
use crate::prelude::*;

/// What ends a word, unless it is quoted.
const METACHARACTERS: [char; 10] = [' ', '\t', '\n', ';', '&', '|', '(', ')', '<', '>'];
/// Inside `${...}`, each of these can hide the closing brace or make bash evaluate a value.
const UNSAFE_IN_BRACES: [char; 10] = ['$', '`', '\'', '"', '\\', '[', '!', '@', '(', '\n'];

impl Word {
    pub(super) fn empty() -> Word {
        Word {
            text: String::new(),
            literal: true,
        }
    }

    /// Adds a character that is outside all quotes, where bash may expand it.
    fn push_unquoted(&mut self, c: char) {
        let text = &self.text;
        let expands = match c {
            '*' | '?' | '[' => true,
            // `~/x`, `a=~/x` and `a=b:~/x`, but not `HEAD~1`.
            '~' => text.is_empty() || text.ends_with(['=', ':']),
            // `{a,b}` and `{1..9}`, but not the `{}` of `find`.
            '}' => text.contains('{') && (text.contains(',') || text.contains("..")),
            _ => false,
        };
        if expands {
            self.literal = false;
        }
        self.text.push(c);
    }
}

impl<'a> Splitter<'a> {
    /// Reads a word. `None` at an operator, a comment or the end.
    pub(super) fn word(&mut self) -> Option<Word> {
        // Only at the start of a word does `#` start a comment.
        if self.rest.starts_with('#') {
            return None;
        }
        let start = self.rest;
        let mut word = Word::empty();
        loop {
            let at = self.rest;
            if self.eat("<(") || self.eat(">(") {
                self.nested_list();
                self.expanded(&mut word, at);
                continue;
            }
            if self.rest.starts_with(METACHARACTERS) {
                break;
            }
            match self.take() {
                None => break,
                Some('\\') if self.eat("\n") => {}
                Some('\\') => word.text.push(self.take().unwrap_or('\\')),
                Some('\'') => match self.until('\'') {
                    Some(text) => word.text.push_str(text),
                    None => self.unsupported("a quote that is not closed", Coverage::Partial),
                },
                Some('"') => self.quoted(&mut word, Some('"')),
                Some('`') => self.backquoted(&mut word, at),
                Some('$') if self.eat("'") => self.ansi_quoted(&mut word, at),
                // The locale may translate `$"..."` into any other text.
                Some('$') if self.rest.starts_with('"') => word.literal = false,
                Some('$') => self.dollar(&mut word, at),
                Some(c) => word.push_unquoted(c),
            }
        }
        // `''` is a word, so it is the source that must not be empty.
        (self.rest.len() < start.len()).then_some(word)
    }

    /// Adds what was read since `at` to the word, as an expansion.
    fn expanded(&self, word: &mut Word, at: &str) {
        word.text.push_str(self.since(at));
        word.literal = false;
    }

    /// Reads the inside of double quotes, or with no `end` the body of a here-document.
    /// Substitutions run in both.
    pub(super) fn quoted(&mut self, word: &mut Word, end: Option<char>) {
        loop {
            let at = self.rest;
            match self.take() {
                c if c == end => return,
                None => {
                    self.unsupported("a quote that is not closed", Coverage::Partial);
                    return;
                }
                Some('\\') if self.eat("\n") => {}
                // Before any other character, a backslash stands for itself.
                Some('\\') if self.rest.starts_with(['$', '`', '"', '\\']) => {
                    word.text.extend(self.take());
                }
                Some('`') => self.backquoted(word, at),
                Some('$') => self.dollar(word, at),
                Some(c) => word.text.push(c),
            }
        }
    }

    /// Reads the rest of `$'...'`. Its escapes can spell any text and are not decoded, so it counts
    /// as an expansion.
    fn ansi_quoted(&mut self, word: &mut Word, at: &str) {
        while let Some(c) = self.take()
            && c != '\''
        {
            // Unlike in plain single quotes, `\'` does not end it.
            if c == '\\' {
                self.take();
            }
        }
        self.expanded(word, at);
    }

    /// Reads the rest of a substitution in backquotes.
    fn backquoted(&mut self, word: &mut Word, at: &str) {
        match self.until('`') {
            Some(inside) => {
                // Bash takes away a level of backslashes before it parses the inside, and that is
                // how backquotes nest.
                if inside.contains('\\') {
                    self.unsupported("a backslash inside backquotes", Coverage::Partial);
                }
                self.within(inside, |inner| inner.list(Until::End));
            }
            None => self.unsupported("a backquote that is not closed", Coverage::Partial),
        }
        self.expanded(word, at);
    }

    /// Reads what follows a `$`.
    fn dollar(&mut self, word: &mut Word, at: &str) {
        let starts_parameter = |c: char| c.is_ascii_alphanumeric() || "_@*#?!-".contains(c);
        if let Some(after_brace) = self.rest.strip_prefix('{') {
            self.braced(after_brace);
        } else if self.rest.starts_with("((") || self.rest.starts_with('[') {
            // Arithmetic evaluates what a variable holds, and `a[$(rm x)]` there runs `rm`.
            self.unsupported("arithmetic", Coverage::Partial);
        } else if self.rest.starts_with("\\\n") {
            // Bash joins the lines first, so the next may start with `(`.
            self.unsupported("an expansion broken over two lines", Coverage::Partial);
        } else if self.eat("(") {
            self.nested_list();
        } else if self.eat("$") {
            // `$$` is taken whole, so that its second half starts no expansion.
        } else if self.rest.starts_with(starts_parameter) {
            // The caller reads the name as more of the word.
        } else {
            word.text.push('$');
            return;
        }
        self.expanded(word, at);
    }

    /// Reads `${...}`, of which only a plain `${name}` is supported: `${a:=b}` assigns, for one.
    fn braced(&mut self, after_brace: &'a str) {
        let end = after_brace.find(|c| c == '}' || UNSAFE_IN_BRACES.contains(&c));
        let (inside, rest) = after_brace.split_at(end.unwrap_or(after_brace.len()));
        let Some(rest) = rest.strip_prefix('}') else {
            // Nothing is taken, so the caller reads on inside and finds what substitutions it can.
            self.unsupported("a parameter expansion", Coverage::Partial);
            return;
        };
        self.rest = rest;
        if is_name(inside) {
            return;
        }
        // An offset such as `${a:b}` is arithmetic, which can run what a variable holds.
        let has_offset = inside
            .match_indices(':')
            .any(|(colon, _)| !inside[colon + 1..].starts_with(['-', '=', '+', '?']));
        // Since bash 5.3, `${ a; }` and `${| a; }` run a command.
        let is_substitution = inside.starts_with([' ', '\t', '|']);
        let coverage = if has_offset || is_substitution {
            Coverage::Partial
        } else {
            Coverage::Complete
        };
        self.unsupported("a parameter expansion", coverage);
    }
}
