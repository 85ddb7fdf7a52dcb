//! Words: their quotes, and the expansions in them.
//!
//! The splitter does not work out what an expansion gives. It keeps the source, notes the kind of
//! [`Expansion`], and gathers the commands of any substitution.

use super::list::Until;
use super::{Coverage, Expansion, HOME, PWD, Splitter, Word, is_name};
use crate::prelude::*;

/// What ends a word, unless it is quoted.
const METACHARACTERS: [char; 10] = [' ', '\t', '\n', ';', '&', '|', '(', ')', '<', '>'];
/// Inside `${...}`, each of these can hide the closing brace or make bash evaluate a value.
const UNSAFE_IN_BRACES: [char; 10] = ['$', '`', '\'', '"', '\\', '[', '!', '@', '(', '\n'];

impl Word {
    pub(super) fn empty() -> Word {
        Word {
            text: String::new(),
            expansion: Expansion::None,
            pattern: String::new(),
        }
    }

    /// Whether the program gets exactly this text.
    pub(crate) fn is_literal(&self) -> bool {
        self.expansion == Expansion::None
    }

    /// Whether it has a range such as `{Z..a}`, which gives a backquote and a backslash too.
    fn has_mixed_range(&self) -> bool {
        self.pattern.as_bytes().windows(5).any(|bytes| {
            matches!(bytes, [b'{', b'A'..=b'Z', b'.', b'.', b'a'..=b'z'])
                || matches!(bytes, [b'{', b'a'..=b'z', b'.', b'.', b'A'..=b'Z'])
        })
    }

    fn add_expansion(&mut self, added: Expansion) {
        use Expansion::{Directory, Names};
        self.expansion = match (self.expansion, added) {
            (Expansion::None, _) => added,
            (earlier, _) if earlier == added => added,
            (Names, Directory) | (Directory, Names) => Directory,
            _ => Expansion::Unknown,
        };
    }

    fn push_quoted(&mut self, c: char) {
        self.text.push(c);
        // No quoting keeps a slash from ending a name.
        if c != '/' {
            self.pattern.push('\\');
        }
        self.pattern.push(c);
    }

    /// Adds a character that is outside all quotes, where bash may expand it.
    fn push_unquoted(&mut self, c: char) {
        let text = &self.text;
        match c {
            '*' | '?' | '[' => self.add_expansion(Expansion::Names),
            '~' if text.is_empty() => self.add_expansion(Expansion::Names),
            // `a=~/x` and `a=b:~/x`, but not `HEAD~1`.
            '~' if text.ends_with(['=', ':']) => self.add_expansion(Expansion::Unknown),
            // `{a,b}` and `{1..9}`, but not the `{}` of `find`.
            '}' if text.contains('{') && (text.contains(',') || text.contains("..")) => {
                self.add_expansion(Expansion::Names);
            }
            _ => {}
        }
        self.text.push(c);
        self.pattern.push(c);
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
        if self.eat_home() {
            word.push_unquoted('~');
            word.pattern = HOME.into();
        }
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
                Some('\\') => word.push_quoted(self.take().unwrap_or('\\')),
                Some('\'') => self.single_quoted(&mut word),
                Some('"') => self.quoted(&mut word, Some('"')),
                Some('`') => self.backquoted(&mut word, at),
                Some('$') if self.eat("'") => self.ansi_quoted(&mut word, at),
                // The locale may translate `$"..."` into any other text.
                Some('$') if self.rest.starts_with('"') => word.add_expansion(Expansion::Unknown),
                // Braces are expanded first, so `{$,}A` is `$A`.
                Some('$') if self.rest.starts_with([',', '}']) && word.text.contains('{') => {
                    self.braces_make_syntax(&mut word);
                }
                Some('$') => self.dollar(&mut word, at),
                Some(c) => word.push_unquoted(c),
            }
        }
        if word.has_mixed_range() {
            self.braces_make_syntax(&mut word);
        }
        // `''` is a word, so it is the source that must not be empty.
        (self.rest.len() < start.len()).then_some(word)
    }

    fn braces_make_syntax(&mut self, word: &mut Word) {
        word.add_expansion(Expansion::Unknown);
        self.unsupported("braces that may make an expansion", Coverage::Partial);
    }

    /// Takes a `~` that stands for the home directory, as that of `~user` does not.
    fn eat_home(&mut self) -> bool {
        let ends_name = |rest: &str| {
            rest.is_empty() || rest.starts_with('/') || rest.starts_with(METACHARACTERS)
        };
        self.rest.strip_prefix('~').is_some_and(ends_name) && self.eat("~")
    }

    /// Adds what was read since `at` to the word, as an expansion.
    fn expanded(&self, word: &mut Word, at: &str) {
        let source = self.since(at);
        let (expansion, pattern) = match source {
            "$?" => (Expansion::Status, "0"),
            "$HOME" | "${HOME}" => (Expansion::Directory, HOME),
            "$PWD" | "${PWD}" | "$(pwd)" => (Expansion::Directory, PWD),
            _ => (Expansion::Unknown, ""),
        };
        word.text.push_str(source);
        word.pattern.push_str(pattern);
        word.add_expansion(expansion);
    }

    fn single_quoted(&mut self, word: &mut Word) {
        let Some(text) = self.until('\'') else {
            return self.unsupported("a quote that is not closed", Coverage::Partial);
        };
        for c in text.chars() {
            word.push_quoted(c);
        }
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
                    word.push_quoted(self.take().unwrap_or('\\'));
                }
                Some('`') => self.backquoted(word, at),
                Some('$') => self.dollar(word, at),
                Some(c) => word.push_quoted(c),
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
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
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
        } else if self.rest.starts_with(['$', '@', '*', '#', '?', '!', '-']) {
            // Taken here, so that the second half of `$$` starts no expansion.
            self.take();
        } else if self.rest.starts_with(is_in_name) {
            self.rest = self.rest.trim_start_matches(is_in_name);
        } else {
            word.push_quoted('$');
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
