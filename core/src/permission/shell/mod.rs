//! Splits a line of bash into the simple commands that it would run, substitutions included.
//!
//! This is not a parser for all of bash. It follows lists, pipes, subshells, quotes, redirects,
//! here-documents, substitutions and plain variables, which is what a rule can be checked against.
//! Anything else it records as [`Unsupported`], and then no pattern allows the line. It still reads
//! on, and gathers the commands that it can see for the deny rules.
//!
//! The danger is a line that the splitter and bash read differently: text that is a quoted argument
//! here and a command there. So wherever bash's reading is subtle, the splitter does not imitate
//! it, and reports [`Coverage::Partial`].
//!
//! It is one recursive descent over a [`Splitter`]: [`list`] reads operators and commands,
//! [`redirect`] redirects and here-documents, and [`word`] quotes and expansions. Afterwards,
//! [`expand`] works out the words that [`brace`]s and a [`glob`] stand for.

mod brace;
mod expand;
mod glob;
mod list;
mod redirect;
mod word;

pub(super) use expand::{Argument, Expander, Search};

use crate::prelude::*;
use list::Until;
use redirect::HereDocument;

/// Bounds the recursion, so that no line can overflow the stack.
const DEPTH_LIMIT: usize = 32;

/// What the splitter found in a line.
#[derive(Debug, Default)]
pub(super) struct Line {
    /// In the order in which they end, so a substitution comes before the command that holds it.
    pub commands: Vec<Command>,
    /// `None` if the commands say all that the line does.
    pub unsupported: Option<Unsupported>,
    /// Whether a redirect opens a file for reading alone.
    pub reads_file: bool,
    /// Whether a here-document or a here-string has an expansion that could give any text.
    pub expands_input: bool,
}

/// Syntax whose effect the splitter does not follow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Unsupported {
    /// Completes "the line has ...", in the reason for a question.
    pub what: &'static str,
    pub coverage: Coverage,
}

/// Whether the commands that were found, in spite of unsupported syntax, are all that there are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Coverage {
    /// They are, as in `if a; then b; fi`. The deny rules can be checked.
    Complete,
    /// Bash may run others. Under any rule that restricts a command, the line must be asked.
    Partial,
}

/// A simple command: a program, its arguments and its redirects.
#[derive(Debug, Default)]
pub(super) struct Command {
    /// The `NAME=value` words before the program.
    pub assignments: Vec<Word>,
    /// The program first, without the keywords and assignments before it. Empty in `> file`.
    pub words: Vec<Word>,
    /// Only those that open a file.
    pub redirects: Vec<Redirect>,
    /// Whether it is sure to run where the command before it left the shell, had that succeeded.
    /// Only then is a `cd` before it sure to have taken effect.
    pub keeps_directory: bool,
    /// Whether its stdin is surely the output of the command before it.
    pub reads_pipe: bool,
    /// Whether it is given a here-document or a here-string.
    pub has_inline_input: bool,
}

/// A program's name, an argument, or the target of a redirect.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Word {
    /// Without its quotes. An expansion stays as it was written.
    pub text: String,
    /// What bash does to it before the program gets it.
    pub expansion: Expansion,
    /// The text in a form that keeps what [`Expander`] needs. A backslash comes before each
    /// character that was quoted, and [`HOME`] and [`PWD`] stand for those directories.
    pattern: String,
}

/// In a word's pattern, the home directory.
const HOME: &str = "$H";
/// In a word's pattern, the directory that the command runs in.
const PWD: &str = "$P";

/// How much can be known of what a word will become.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Expansion {
    /// The program gets exactly its text.
    None,
    /// It has `$?`, which is only a number.
    Status,
    /// It has a glob, braces or `~`, which can be worked out.
    Names,
    /// It has `$HOME` or `$PWD` too. Those can be guessed, which is enough to deny and too little
    /// to allow.
    Directory,
    /// It may become any text, in any number of words.
    Unknown,
}

/// A file that the shell opens for a command.
#[derive(Debug)]
pub(super) struct Redirect {
    pub target: Word,
    /// False only if the file is opened for reading alone.
    pub writes: bool,
}

/// Never fails: what is malformed is [`Unsupported`].
pub(super) fn split(text: &str) -> Line {
    let mut line = Line::default();
    let mut splitter = Splitter {
        rest: text,
        found: &mut line,
        depth: 0,
        here_documents: Vec::new(),
    };
    splitter.list(Until::End);
    // Such a line may not be what it looks like on a screen, and patterns use two of these as
    // markers.
    if text.contains(|c: char| c.is_control() && c != '\n' && c != '\t') {
        splitter.unsupported("a control character", Coverage::Complete);
    }
    line
}

/// A cursor in a text, and where to put what is found there.
struct Splitter<'a> {
    /// What is still to be read.
    rest: &'a str,
    /// Shared with the splitters of nested texts, so that all commands end up in one list.
    found: &'a mut Line,
    /// How many parentheses, backquotes and here-documents the cursor is in.
    depth: usize,
    /// Those that were opened since the last newline, whose bodies start after the next.
    here_documents: Vec<HereDocument>,
}

/// Whether a text can be a variable's name.
pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl<'a> Splitter<'a> {
    /// Records syntax that is not followed. The first is kept, unless a later one is worse.
    fn unsupported(&mut self, what: &'static str, coverage: Coverage) {
        let replaces = self.found.unsupported.is_none_or(|earlier| {
            earlier.coverage == Coverage::Complete && coverage == Coverage::Partial
        });
        if replaces {
            self.found.unsupported = Some(Unsupported { what, coverage });
        }
    }

    /// Takes `token` if it comes next, and says whether it did.
    fn eat(&mut self, token: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(token) else {
            return false;
        };
        self.rest = rest;
        true
    }

    fn take(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    /// Takes the text before the next `end`, and that too. If there is none, it takes all that is
    /// left, and gives `None`.
    fn until(&mut self, end: char) -> Option<&'a str> {
        let Some((before, after)) = self.rest.split_once(end) else {
            self.rest = "";
            return None;
        };
        self.rest = after;
        Some(before)
    }

    /// The source that was taken since `rest` was `start`.
    fn since<'s>(&self, start: &'s str) -> &'s str {
        &start[..start.len() - self.rest.len()]
    }

    /// A backslash before a newline joins two lines, so between words it is a blank too.
    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
    }

    /// Runs `read` one level down. At the limit it gives up on the rest of the text.
    fn deeper(&mut self, read: impl FnOnce(&mut Self)) {
        if self.depth == DEPTH_LIMIT {
            self.rest = "";
            self.unsupported("nesting over 32 levels", Coverage::Partial);
            return;
        }
        self.depth += 1;
        read(self);
        self.depth -= 1;
    }

    /// Reads another text, such as the inside of backquotes, one level down.
    fn within(&mut self, text: &str, read: impl FnOnce(&mut Splitter)) {
        let mut inner = Splitter {
            rest: text,
            found: self.found,
            depth: self.depth,
            here_documents: Vec::new(),
        };
        inner.deeper(|inner| read(inner));
    }
}
