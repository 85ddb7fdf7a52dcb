//! Sorts a command's arguments into options, their values and operands, as its program would.
//!
//! A row lists its options with spaces between them. The letters of short options may share a dash.
//!
//! | entry | means |
//! |---|---|
//! | `-ab`, `--all` | takes no value |
//! | `-nc=`, `--lines=` | takes a value that is no path |
//! | `-f@`, `--file@` | takes a file to read |
//! | `-U?`, `--color?` | may have a value, in the same word |
//! | `--arg==`, `--rawfile=@` | takes two |
//! | `-#` | a number, as in `head -20` |
//!
//! A long option must be written out. Most programs take any start of one, which is not followed.

use super::is_listed;
use crate::permission::shell::Argument;
use crate::prelude::*;

/// How a program reads its options.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    /// As `getopt_long`: anywhere before a `--`, in clusters, with values attached or apart.
    Gnu,
    /// Likewise, but in more than one pass, so a value must not look like an option.
    Git,
    /// A parser of the program's own, where only options that take no value are safe in a cluster.
    Separate,
    /// In no common way. Every argument is given as an operand.
    None,
}

/// A command's arguments, sorted.
#[derive(Default)]
pub(super) struct Parsed<'a> {
    /// Each with its dashes, and its last value.
    options: Vec<(String, Option<&'a str>)>,
    /// The values that are files to read.
    pub paths: Vec<&'a str>,
    pub operands: Vec<&'a Argument>,
    /// How many of the operands come before a `--`, if there is one.
    pub before_dashes: Option<usize>,
    /// Whether an option comes after an operand.
    pub is_mixed: bool,
    /// Whether the command's stdin is a pipe.
    pub reads_pipe: bool,
}

/// Reads options, and takes their values from the arguments that are left.
struct Parser<'a> {
    syntax: Syntax,
    known: &'static str,
    rest: core::slice::Iter<'a, Argument>,
    parsed: Parsed<'a>,
}

impl<'a> Parsed<'a> {
    /// `None` if an option is not among the `known`, or lacks its value.
    pub(super) fn new(
        syntax: Syntax,
        known: &'static str,
        arguments: &'a [Argument],
    ) -> Option<Parsed<'a>> {
        let mut parser = Parser {
            syntax,
            known,
            rest: arguments.iter(),
            parsed: Parsed::default(),
        };
        while let Some(argument) = parser.rest.next() {
            let (text, parsed) = (argument.text.as_str(), &mut parser.parsed);
            let has_ended = syntax == Syntax::None || parsed.before_dashes.is_some();
            if has_ended || text == "-" || !text.starts_with('-') {
                parsed.operands.push(argument);
                continue;
            }
            parsed.is_mixed |= !parsed.operands.is_empty();
            if text == "--" {
                parsed.before_dashes = Some(parsed.operands.len());
            } else if text.starts_with("--") {
                parser.long(text)?;
            } else if !(is_number(&text[1..]) && is_listed(known, "-#")) {
                parser.cluster(&text[1..])?;
            }
        }
        Some(parser.parsed)
    }

    /// Whether any of these options was given.
    pub(super) fn has(&self, names: &str) -> bool {
        self.options.iter().any(|(name, _)| is_listed(names, name))
    }

    /// The values that these options were given, in order.
    pub(super) fn values(&self, names: &str) -> Vec<&'a str> {
        let chosen = self.options.iter().filter(|it| is_listed(names, &it.0));
        chosen.filter_map(|(_, value)| *value).collect()
    }

    /// The operands, for a program to which they are only text.
    pub(super) fn texts(&self) -> Vec<&'a str> {
        self.operands.iter().map(|it| it.text.as_str()).collect()
    }
}

impl<'a> Parser<'a> {
    fn long(&mut self, word: &'a str) -> Option<()> {
        let (name, attached) = match word.split_once('=') {
            Some(_) if self.syntax == Syntax::Separate => return None,
            Some((name, value)) => (name, Some(value)),
            None => (word, None),
        };
        let (_, takes) = self.entries().find(|(known, _)| *known == name)?;
        self.add(name.into(), takes, attached)
    }

    fn cluster(&mut self, letters: &'a str) -> Option<()> {
        for (at, letter) in letters.char_indices() {
            let has_letter = |known: &str| !known.starts_with("--") && known[1..].contains(letter);
            let mut entries = self.entries().filter(|(known, _)| *known != "-#");
            let (_, takes) = entries.find(|(known, _)| has_letter(known))?;
            let name = format!("-{letter}");
            if takes.is_empty() {
                self.add(name, takes, None)?;
                continue;
            }
            let attached = Some(&letters[at + 1..]).filter(|rest| !rest.is_empty());
            if self.syntax == Syntax::Separate && (at > 0 || attached.is_some()) {
                return None;
            }
            return self.add(name, takes, attached);
        }
        Some(())
    }

    /// Each entry of the row: the options, and the marks after them.
    fn entries(&self) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
        let entries = self.known.split_ascii_whitespace();
        entries.map(|entry| entry.split_at(entry.find(['=', '@', '?']).unwrap_or(entry.len())))
    }

    fn add(&mut self, name: String, takes: &str, mut attached: Option<&'a str>) -> Option<()> {
        let mut last = None;
        for mark in takes.chars() {
            last = match attached.take() {
                None if mark != '?' => Some(self.next_value()?),
                attached => attached,
            };
            if mark == '@' {
                // Programs differ on whether `-f=x` names `x` or `=x`.
                let path = last.filter(|path| !path.starts_with('='))?;
                self.parsed.paths.push(path);
            }
        }
        self.parsed.options.push((name, last));
        attached.is_none().then_some(())
    }

    fn next_value(&mut self) -> Option<&'a str> {
        let value = self.rest.next()?.text.as_str();
        (self.syntax == Syntax::Gnu || !value.starts_with('-')).then_some(value)
    }
}

fn is_number(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}
