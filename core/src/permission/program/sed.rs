//! `sed`, whose script is a language that can read files (`r`), write them (`w`) and run commands
//! (`e`). It is understood if every command in it only selects, changes or prints lines.

use super::operands::each;
use super::options::Parsed;
use super::{Action, FileUse};
use crate::prelude::*;

/// The commands that take no argument.
const PLAIN_COMMANDS: &str = "=dDgGhHnNpPqQx";
/// The flags of `s`, besides a number.
const FLAGS: &str = "giImMp";

pub(super) fn operands(parsed: &Parsed) -> Option<Vec<FileUse>> {
    let mut scripts = parsed.values("-e --expression");
    let mut files = parsed.operands.as_slice();
    if scripts.is_empty() {
        let (script, rest) = files.split_first()?;
        scripts.push(&script.text);
        files = rest;
    }
    for script in scripts {
        Script { rest: script }.read()?;
    }
    if !parsed.has("-i --in-place") {
        return Some(each(files, &Action::Read));
    }
    // The suffix names a backup, which may lie in another directory.
    let has_suffix = !parsed.values("-i --in-place").is_empty();
    (!has_suffix).then(|| each(files, &Action::Write))
}

/// A cursor in a script. Each method gives `None` at what it does not know to be harmless.
struct Script<'a> {
    rest: &'a str,
}

impl Script<'_> {
    fn read(&mut self) -> Option<()> {
        loop {
            self.skip(|c| " \t\n;}".contains(c));
            if self.rest.is_empty() {
                return Some(());
            }
            self.address()?;
            if self.eat(",") {
                self.address()?;
            }
            self.skip(|c| " \t!".contains(c));
            match self.take()? {
                '{' => continue,
                's' => self.substitution()?,
                command if PLAIN_COMMANDS.contains(command) => {}
                _ => return None,
            }
            // Flags may follow a blank, so `s/a/b/ p` does not end at it.
            self.skip(|c| " \t".contains(c));
            if !self.rest.is_empty() && !self.rest.starts_with([';', '\n', '}']) {
                return None;
            }
        }
    }

    /// `3`, `$`, `+2`, `1~2`, `/re/` or nothing.
    fn address(&mut self) -> Option<()> {
        self.skip(|c| c == ' ');
        if self.eat("/") {
            self.regex('/')?;
            self.eat("I");
        } else if !self.eat("$") {
            self.skip(|c| c.is_ascii_digit() || "+~".contains(c));
        }
        Some(())
    }

    fn substitution(&mut self) -> Option<()> {
        let is_usable = |c: &char| c.is_ascii_graphic() && !"\\[]".contains(*c);
        let delimiter = self.take().filter(is_usable)?;
        self.regex(delimiter)?;
        loop {
            match self.take()? {
                '\\' => drop(self.take()?),
                c if c == delimiter => break,
                _ => {}
            }
        }
        self.skip(|c| c.is_ascii_digit() || FLAGS.contains(c));
        Some(())
    }

    fn regex(&mut self, delimiter: char) -> Option<()> {
        loop {
            match self.take()? {
                '\\' => drop(self.take()?),
                '[' => self.bracket()?,
                c if c == delimiter => return Some(()),
                _ => {}
            }
        }
    }

    /// Inside `[...]` a delimiter ends nothing, and a backslash escapes nothing.
    fn bracket(&mut self) -> Option<()> {
        self.eat("^");
        self.eat("]");
        loop {
            match self.take()? {
                ']' => return Some(()),
                '[' if self.eat(":") => {
                    self.skip(|c| c.is_ascii_lowercase());
                    self.eat(":]").then_some(())?;
                }
                '[' if self.rest.starts_with(['.', '=', '[']) => return None,
                _ => {}
            }
        }
    }

    /// Takes a character of a command. Only between commands may there be a newline.
    fn take(&mut self) -> Option<char> {
        let c = self.rest.chars().next().filter(|c| *c != '\n')?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, token: &str) -> bool {
        let rest = self.rest.strip_prefix(token);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn skip(&mut self, is_skipped: impl Fn(char) -> bool) {
        self.rest = self.rest.trim_start_matches(is_skipped);
    }
}
