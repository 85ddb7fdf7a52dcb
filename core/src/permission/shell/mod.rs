//! Splits a line of bash into the simple commands that it would run.
//!
//! The splitter vouches only for what it reads fully. For anything else it still gathers the
//! commands that it can see, for the deny rules, and records a [`Unsupported`].

mod list;
mod redirect;
mod word;

use crate::prelude::*;
use redirect::HereDocument;

const DEPTH_LIMIT: usize = 32;

#[derive(Debug, Default)]
pub(super) struct Line {
    pub commands: Vec<Command>,
    pub unsupported: Option<Unsupported>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Unsupported {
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
        here_documents: Vec::new(),
    }
    .list(false);
    if line.contains(|c: char| c.is_control() && c != '\n' && c != '\t') {
        found.unsupported("a control character", false);
    }
    found
}

impl Line {
    fn unsupported(&mut self, what: &'static str, hides_commands: bool) {
        if self
            .unsupported
            .is_none_or(|unsupported| hides_commands && !unsupported.hides_commands)
        {
            self.unsupported = Some(Unsupported {
                what,
                hides_commands,
            });
        }
    }
}

struct Splitter<'a> {
    rest: &'a str,
    found: &'a mut Line,
    depth: usize,
    here_documents: Vec<HereDocument>,
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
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

    fn deeper(&mut self, read: impl FnOnce(&mut Self)) {
        if self.depth == DEPTH_LIMIT {
            self.rest = "";
            return self.found.unsupported("nesting over 32 levels", true);
        }
        self.depth += 1;
        read(self);
        self.depth -= 1;
    }

    /// Reads another text, such as the inside of backquotes, one level down.
    fn within(&mut self, text: &str, read: impl FnOnce(&mut Splitter)) {
        Splitter {
            rest: text,
            found: self.found,
            depth: self.depth,
            here_documents: Vec::new(),
        }
        .deeper(|inner| read(inner));
    }
}
