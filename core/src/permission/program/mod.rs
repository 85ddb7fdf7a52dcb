//! What the gate knows about particular programs: which files a command would use, and how.
//!
//! A command is understood only if its program is in [`table`] and every one of its options is
//! listed there. Listing the harmful ones would not do: `sort --o x` writes a file, and a later
//! release may add more like it.
//!
//! # Adding a program
//!
//! Add a row to the table: its name, its harmless options as [`options`] describes, and one of the
//! functions in [`operands`], which says what it does with the other words. The differential test
//! in `cli/tests/binary/differential/` holds the rows against the real programs.

mod find;
mod git;
mod operands;
mod options;
mod sed;
mod table;
mod text;
mod wrapper;

pub(super) use git::Git;
pub(super) use wrapper::{evaluates, is_harmless_assignment, unwrapped};

use super::Use;
use super::shell::Argument;
use crate::prelude::*;
use options::{Parsed, Syntax};

/// A row of the table.
struct Program {
    /// With a space between each two, where several share the row.
    names: &'static str,
    syntax: Syntax,
    /// Those that run no program, write no file and follow no symlink below an operand.
    options: &'static str,
    /// What it does with its operands. `None` if that is more than can be told.
    operands: fn(&Parsed) -> Option<Vec<FileUse>>,
}

/// All that a command would do, besides printing.
pub(super) struct Effects {
    pub files: Vec<FileUse>,
    /// Git also obeys the configuration of the repository that it runs in.
    pub git: Option<Git>,
}

/// A path that a command is given, and what it does there.
pub(super) struct FileUse {
    /// As the program gets it, so it may be relative.
    pub path: String,
    pub action: Action,
    /// Whether it is an operand that a glob found.
    is_match: bool,
}

/// What a program does with a path.
#[derive(Clone, PartialEq)]
pub(super) enum Action {
    /// The shell goes there.
    Enter,
    /// Tells of it, or of the names below it.
    List,
    /// Prints what is in it.
    Read,
    /// The same, and in a directory it would follow links.
    Compare,
    /// Prints what is in it, or in any file below it.
    Search,
    /// Git prints something that it has stored. Where no file is hidden, that is as `List`.
    Show(Stored),
    /// Makes it, or changes what is in it.
    Write,
    /// Deletes it, and with `recursive` all that is below it.
    Remove { recursive: bool },
    /// Copies it to `target`, or into that if it is a directory.
    Copy { target: String, recursive: bool },
    /// Likewise, and all that is below it goes too.
    Move { target: String },
}

/// What git prints of a path.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stored {
    /// Any file that the repository has ever had.
    Anything,
    /// Any file that is in the index or in the last commit.
    Current,
    /// Nothing, if it is a revision. But it may be a path.
    Revision,
    /// Its versions, and if it is no regular file, those of whatever it has matched.
    Versions,
    /// What is below it now, if it exists. If not, it may be a revision.
    Tracked,
    /// One version, by a path that starts at the top of the repository.
    FromTop,
}

impl Action {
    /// Which rules are about the path itself.
    pub(super) fn as_use(&self) -> Use {
        match self {
            Action::Write | Action::Remove { .. } | Action::Move { .. } => Use::Write,
            _ => Use::Read,
        }
    }

    /// Whether it makes, changes or removes any file.
    pub(super) fn is_change(&self) -> bool {
        self.as_use() == Use::Write || self.target().is_some()
    }

    /// Whether the path is gone afterwards.
    pub(super) fn takes_away(&self) -> bool {
        matches!(self, Action::Remove { .. } | Action::Move { .. })
    }

    /// Whether what is below the path is changed or copied with it.
    pub(super) fn is_recursive(&self) -> bool {
        match self {
            Action::Remove { recursive } | Action::Copy { recursive, .. } => *recursive,
            action => matches!(action, Action::Move { .. }),
        }
    }

    /// Where the path is copied or moved to.
    pub(super) fn target(&self) -> Option<&str> {
        match self {
            Action::Copy { target, .. } | Action::Move { target } => Some(target),
            _ => None,
        }
    }
}

impl FileUse {
    fn operand(operand: &Argument, action: Action) -> FileUse {
        FileUse {
            path: operand.text.clone(),
            action,
            is_match: operand.is_match,
        }
    }

    /// For a path that is no operand, or only part of one.
    pub(super) fn implied(path: &str, action: Action) -> FileUse {
        FileUse {
            path: path.into(),
            action,
            is_match: false,
        }
    }
}

/// Whether a word is in a list of words with spaces between them.
pub(super) fn is_listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// Whether a program could be understood, so that its words are worth expanding.
pub(super) fn is_known(name: &str) -> bool {
    name == "git" || find_row(table::PROGRAMS, name).is_some()
}

/// Whether a program takes a number for nothing more, wherever it stands.
pub(super) fn takes_any_number(name: &str) -> bool {
    is_listed("echo printf test [", name)
}

/// What a command would do, if it is understood. `command` starts with the program, which must be
/// a bare name, since `./ls` could be anything.
pub(super) fn effects(command: &[Argument], reads_pipe: bool) -> Option<Effects> {
    let (program, arguments) = command.split_first()?;
    let effects = match program.text.as_str() {
        "git" => git::effects(arguments)?,
        name => Effects {
            files: find_row(table::PROGRAMS, name)?.files(arguments, reads_pipe)?,
            git: None,
        },
    };
    // A file may be named like an option or a script, and which match comes first is not known. So
    // each must have been taken for one of a list of files. To `echo` they are all alike.
    let matches = command.iter().filter(|word| word.is_match).count();
    let as_files = effects.files.iter().filter(|file| file.is_match).count();
    (matches == as_files || program.text == "echo").then_some(effects)
}

fn find_row(rows: &'static [Program], name: &str) -> Option<&'static Program> {
    rows.iter().find(|row| is_listed(row.names, name))
}

impl Program {
    fn files(&self, arguments: &[Argument], reads_pipe: bool) -> Option<Vec<FileUse>> {
        let mut parsed = Parsed::new(self.syntax, self.options, arguments)?;
        parsed.reads_pipe = reads_pipe;
        let mut files = (self.operands)(&parsed)?;
        let values = parsed.paths.iter();
        files.extend(values.map(|path| FileUse::implied(path, Action::Read)));
        Some(files)
    }
}
