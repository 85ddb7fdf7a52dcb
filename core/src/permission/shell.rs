//! Splits a line of bash into the simple commands that it would run.
//!
//! The splitter vouches only for what it reads fully. For anything else it still gathers the
//! commands that it can see, for the deny rules, and records a [`Doubt`].

use crate::prelude::*;

const DEPTH_LIMIT: usize = 32;
const KEYWORDS: [&str; 13] = [
    "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "!", "{", "}", "coproc",
];

#[derive(Debug, Default)]
pub(super) struct Line {
    pub commands: Vec<Command>,
    pub doubt: Option<Doubt>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Doubt {
    pub what: &'static str,
    /// Whether there may be commands that are not in the list.
    pub hides_commands: bool,
}

#[derive(Debug, Default)]
pub(super) struct Command {
    pub words: Vec<Word>,
    pub redirects: Vec<Redirect>,
    /// Whether it runs only if the command before it in the list succeeded, and in the same shell
    /// as that one.
    pub follows_success: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Word {
    /// Without its quotes. An expansion stays as it was written.
    pub text: String,
    /// Whether the program gets exactly this text.
    pub literal: bool,
}

#[derive(Debug)]
pub(super) struct Redirect {
    pub target: Word,
    pub writes: bool,
}

pub(super) fn split(line: &str) -> Line {
    let mut found = Line::default();
    Splitter {
        rest: line,
        found: &mut found,
        depth: 0,
        documents: Vec::new(),
    }
    .list(false);
    if line.contains(|c: char| c.is_control() && c != '\n' && c != '\t') {
        found.doubt("a control character", false);
    }
    found
}

impl Line {
    fn doubt(&mut self, what: &'static str, hides_commands: bool) {
        if self
            .doubt
            .is_none_or(|doubt| hides_commands && !doubt.hides_commands)
        {
            self.doubt = Some(Doubt {
                what,
                hides_commands,
            });
        }
    }
}

/// A here-document whose body starts after the next newline.
struct Document {
    delimiter: String,
    expands: bool,
    strips_tabs: bool,
}

struct Splitter<'a> {
    rest: &'a str,
    found: &'a mut Line,
    depth: usize,
    documents: Vec<Document>,
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn is_assignment(source: &str) -> bool {
    source
        .split_once('=')
        .is_some_and(|(name, _)| is_name(name.split(['+', '[']).next().unwrap_or(name)))
}

impl<'a> Splitter<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest
            .strip_prefix(token)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn take(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    /// Takes the text before the next `end`, and that too.
    fn until(&mut self, end: char) -> Option<&'a str> {
        let (before, after) = self
            .rest
            .split_once(end)
            .map_or((None, ""), |(before, after)| (Some(before), after));
        self.rest = after;
        before
    }

    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
    }

    /// Reads commands up to the end, or with `nested` up to a closing parenthesis.
    fn list(&mut self, nested: bool) {
        // `plain` holds while the commands since the last `;` were joined by `&&` alone.
        let (mut plain, mut previous, mut after_and) = (true, None, false);
        loop {
            self.skip_blanks();
            let before = self.found.commands.len();
            if self.eat("#") {
                self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
            } else if self.eat("\n") {
                self.document_bodies();
                plain |= previous.is_some() && !after_and;
                previous = previous.filter(|_| after_and);
            } else if self.eat("&&") {
                after_and = true;
            } else if self.eat("||") || self.eat("|&") || self.eat("|") {
                (plain, previous, after_and) = (false, None, false);
            } else if self.eat(";") || !self.rest.starts_with("&>") && self.eat("&") {
                (plain, previous, after_and) = (true, None, false);
            } else if self.eat(")") {
                if nested {
                    return;
                }
                self.found.doubt("a parenthesis that closes nothing", true);
            } else if self.eat("(") {
                if self.rest.starts_with('(') || previous.is_some() && !after_and {
                    self.found.doubt("arithmetic, an array or a function", true);
                }
                self.nested_list();
                (plain, previous, after_and) = (false, None, false);
            } else if self.rest.is_empty() {
                if nested {
                    self.found.doubt("a parenthesis that is not closed", true);
                }
                return;
            } else {
                let mut command = self.command();
                command.follows_success = plain
                    && after_and
                    && previous == Some(self.found.commands.len())
                    && before == self.found.commands.len();
                self.found.commands.push(command);
                (previous, after_and) = (Some(self.found.commands.len()), false);
            }
        }
    }

    fn deeper(&mut self, read: impl FnOnce(&mut Self)) {
        if self.depth == DEPTH_LIMIT {
            self.rest = "";
            return self.found.doubt("nesting over 32 levels", true);
        }
        self.depth += 1;
        read(self);
        self.depth -= 1;
    }

    fn nested_list(&mut self) {
        let outer = core::mem::take(&mut self.documents);
        let before = self.rest;
        self.deeper(|inner| inner.list(true));
        if !self.documents.is_empty()
            || !outer.is_empty() && before[..before.len() - self.rest.len()].contains('\n')
        {
            self.found
                .doubt("a here-document that crosses a parenthesis", true);
        }
        self.documents = outer;
    }

    /// Reads another text, such as the inside of backquotes, one level down.
    fn within(&mut self, text: &str, read: impl FnOnce(&mut Splitter)) {
        Splitter {
            rest: text,
            found: self.found,
            depth: self.depth,
            documents: Vec::new(),
        }
        .deeper(|inner| read(inner));
    }

    fn command(&mut self) -> Command {
        let mut command = Command::default();
        loop {
            self.skip_blanks();
            if self.redirect(&mut command) {
                continue;
            }
            let start = self.rest;
            let Some(word) = self.word() else {
                return command;
            };
            let source = start[..start.len() - self.rest.len()].replace("\\\n", "");
            match &*source {
                _ if source.starts_with('{') && self.rest.starts_with(['<', '>']) => {
                    self.found.doubt("a named descriptor", false)
                }
                _ if !command.words.is_empty() => command.words.push(word),
                keyword if KEYWORDS.contains(&keyword) => {
                    self.found.doubt("a control structure", keyword == "coproc")
                }
                "case" | "select" | "function" => self.found.doubt("a control structure", true),
                source if is_assignment(source) => self.found.doubt(
                    "an assignment",
                    source
                        .split('=')
                        .next()
                        .is_some_and(|name| name.contains('[')),
                ),
                source => {
                    if matches!(source, "for" | "[[") {
                        self.found.doubt("a control structure", false);
                    }
                    command.words.push(Word {
                        literal: word.literal || matches!(source, "[" | "[["),
                        ..word
                    });
                }
            }
        }
    }

    fn redirect(&mut self, command: &mut Command) -> bool {
        let after_number = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let numbered = after_number.len() < self.rest.len();
        let operators = [
            "<<<", "<<-", "<<", "<>", "<&", "<(", "<", ">>", ">&", ">|", ">(", ">", "&>>", "&>",
        ];
        let operator = operators
            .into_iter()
            .find(|operator| after_number.starts_with(operator));
        let Some(operator) = operator
            .filter(|operator| !(operator.ends_with('(') || numbered && operator.starts_with('&')))
        else {
            return false;
        };
        self.rest = &after_number[operator.len()..];
        if self.rest.starts_with("\\\n") {
            self.found.doubt("an operator broken over two lines", true);
        }
        self.skip_blanks();
        let start = self.rest;
        let Some(target) = self.word() else {
            self.found.doubt("a redirect with no target", true);
            return true;
        };
        let source = &start[..start.len() - self.rest.len()];
        let is_stream = !source.is_empty()
            && (source == "-" || source.bytes().all(|byte| byte.is_ascii_digit()));
        match operator {
            "<<<" => {}
            "<<" | "<<-" => {
                if !target.literal || source.contains('\n') {
                    self.found.doubt("an unusual here-document", true);
                }
                let expands = !source.contains(['\'', '"', '\\']);
                self.documents.push(Document {
                    delimiter: target.text,
                    expands,
                    strips_tabs: operator == "<<-",
                });
            }
            "<&" | ">&" if is_stream => {}
            // bash expands the word after these twice.
            "<&" | ">&"
                if source.starts_with('-')
                    || !source
                        .chars()
                        .all(|c| c.is_alphanumeric() || "/._-".contains(c)) =>
            {
                self.found.doubt("an unusual redirect", true);
            }
            _ => command.redirects.push(Redirect {
                target,
                writes: !matches!(operator, "<" | "<&"),
            }),
        }
        true
    }

    fn document_bodies(&mut self) {
        for document in core::mem::take(&mut self.documents) {
            let (start, mut length) = (self.rest, 0);
            while !self.rest.is_empty() {
                let (line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
                self.rest = rest;
                let line = if document.strips_tabs {
                    line.trim_start_matches('\t')
                } else {
                    line
                };
                if line == document.delimiter {
                    break;
                }
                // Inside `$(`, bash also ends the body at a line that starts with the delimiter and
                // closes the parenthesis.
                if document.expands && line.ends_with('\\')
                    || self.depth > 0 && line.starts_with(&document.delimiter)
                {
                    self.found.doubt("an unusual here-document", true);
                }
                length = start.len() - rest.len();
            }
            if document.expands {
                self.within(&start[..length], |body| {
                    body.quoted(
                        &mut Word {
                            text: String::new(),
                            literal: true,
                        },
                        None,
                    )
                });
            }
        }
    }

    fn word(&mut self) -> Option<Word> {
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
                    None => self.found.doubt("a quote that is not closed", true),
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
    fn quoted(&mut self, word: &mut Word, end: Option<char>) {
        loop {
            let at = self.rest;
            match self.take() {
                c if c == end => return,
                None => return self.found.doubt("a quote that is not closed", true),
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
                    self.found.doubt("a backslash inside backquotes", true);
                }
                self.within(inside, |inner| inner.list(false));
            }
            None => self.found.doubt("a backquote that is not closed", true),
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
                    self.found.doubt(
                        "a parameter expansion",
                        has_offset || inside.starts_with([' ', '\t', '|']),
                    );
                }
            }
            Some(None) => self.found.doubt("a parameter expansion", true),
            None if self.rest.starts_with("((") || self.rest.starts_with('[') => {
                self.found.doubt("arithmetic", true)
            }
            None if self.rest.starts_with("\\\n") => {
                self.found.doubt("an expansion broken over two lines", true)
            }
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
