//! Brings a command line into the one form that argh reads: `--flag value … -- words`.
//!
//! People and programs also write `--flag=value`, `-pc`, a list of tools as several words, and
//! Claude Code's flags. argh knows none of those, and it stops at the first mistake.

use std::iter::Peekable;
use std::slice;

use argh::{ArgsInfo, FlagInfoKind};

use crate::flags::Flags;
use crate::foreign::{self, Treatment};

const SHORT_FLAGS: &[(char, &str)] = &[
    ('p', "--print"),
    ('c', "--continue"),
    ('r', "--resume"),
    ('h', "--help"),
    ('V', "--version"),
];

/// Claude Code's spellings, each with bingo's.
const ALIASES: &[(&str, &str)] = &[
    ("--allowedTools", "--allowed-tools"),
    ("--disallowedTools", "--disallowed-tools"),
];

/// Short for two other flags: one allows the mode `bypassPermissions`, and one chooses it.
const SKIP_PERMISSIONS: &str = "--dangerously-skip-permissions";

/// The words that are still to be read. A flag takes its value from them.
type Rest<'a> = Peekable<slice::Iter<'a, String>>;

/// One of bingo's own flags, as it was given.
pub(crate) struct Flag {
    /// The long name, dashes included, however it was spelled.
    pub name: String,
    /// `None` for a switch.
    value: Option<String>,
}

/// A command line, sorted into flags and other words.
#[derive(Default)]
pub(crate) struct Words {
    /// In the order given. Each is known, and has a value if it needs one, so argh accepts it.
    pub flags: Vec<Flag>,
    /// The prompt, or the operands of a subcommand.
    positional: Vec<String>,
    /// A line for stderr about each hint that was passed over.
    pub notices: Vec<String>,
    /// `--help` is kept from argh, since bingo prints a help of its own.
    pub wants_help: bool,
    /// The first mistake. Reading goes on after it, so that it can be reported in the output format
    /// that was asked for.
    pub mistake: Option<String>,
}

impl Words {
    /// Reads the words after the program's name and the subcommand. With `as_claude`, `-v` asks for
    /// the version, as it does of Claude Code, and an empty word is no prompt: the TypeScript SDK
    /// writes one after a switch.
    pub(crate) fn read(arguments: &[String], as_claude: bool) -> Words {
        let mut words = Words::default();
        let mut rest = arguments.iter().peekable();
        while let Some(word) = rest.next() {
            let (name, attached) = match word.split_once('=') {
                Some((name, value)) => (name, Some(value)),
                None => (word.as_str(), None),
            };
            // A prompt may start with a dash, as in "- fix this", but no flag has a space in it.
            let is_flag =
                word.starts_with('-') && word != "-" && !name.contains(char::is_whitespace);
            if as_claude && word.is_empty() {
                continue;
            }
            if word == "--" {
                words.positional.extend(rest.by_ref().cloned());
            } else if !is_flag {
                words.positional.push(word.clone());
            } else if word.starts_with("--") {
                words.read_long(name, attached, &mut rest);
            } else {
                words.read_short(word, as_claude, &mut rest);
            }
        }
        words
    }

    /// The same command line, in the form that argh reads.
    pub(crate) fn for_argh(&self) -> Vec<&str> {
        let mut arguments = Vec::new();
        for flag in &self.flags {
            arguments.push(flag.name.as_str());
            if let Some(value) = &flag.value {
                arguments.push(value);
            }
        }
        arguments.push("--");
        arguments.extend(self.positional.iter().map(String::as_str));
        arguments
    }

    /// Reads `--name`, and joins any further rules to a list of tools, as in `--tools Read Edit`.
    fn read_long(&mut self, name: &str, attached: Option<&str>, rest: &mut Rest) {
        let alias = ALIASES.iter().find(|(alias, _)| *alias == name);
        let name = alias.map_or(name, |(_, long)| long);
        self.read_flag(name, attached, rest);
        if !name.ends_with("tools") {
            return;
        }
        while let Some(rule) = rest.next_if(|word| is_rule(word)) {
            if let Some(flag) = self.flags.last_mut()
                && let Some(list) = &mut flag.value
            {
                list.push(',');
                list.push_str(rule);
            }
        }
    }

    /// Reads a word such as `-pc`. An unknown letter is reported by the whole word.
    fn read_short(&mut self, word: &str, as_claude: bool, rest: &mut Rest) {
        for letter in word.chars().skip(1) {
            let letter = match letter {
                'v' if as_claude => 'V',
                _ => letter,
            };
            let known = SHORT_FLAGS.iter().find(|(short, _)| *short == letter);
            self.read_flag(known.map_or(word, |(_, long)| long), None, rest);
        }
    }

    /// Adds a flag, or keeps what is wrong with it if that is the first mistake.
    fn read_flag(&mut self, name: &str, attached: Option<&str>, rest: &mut Rest) {
        if let Err(mistake) = self.try_flag(name, attached, rest) {
            self.mistake.get_or_insert(mistake);
        }
    }

    fn try_flag(
        &mut self,
        name: &str,
        attached: Option<&str>,
        rest: &mut Rest,
    ) -> Result<(), String> {
        if name == "--help" {
            self.wants_help = true;
            return Ok(());
        }
        let value = if takes_value(name)? {
            let value = attached.or_else(|| rest.next().map(String::as_str));
            Some(value.ok_or_else(|| format!("{name} needs a value"))?)
        } else if attached.is_some() {
            return Err(format!("{name} takes no value"));
        } else {
            None
        };
        match foreign::find(name).map(|flag| &flag.treatment) {
            Some(Treatment::Satisfied) => {}
            Some(Treatment::Hint) => {
                let notice = format!("{name} is only a hint, and bingo passes over it");
                self.notices.push(notice);
            }
            Some(Treatment::Refused(why)) => return Err(format!("{name} is not supported: {why}")),
            None if name == SKIP_PERMISSIONS => {
                self.push("--allow-dangerously-skip-permissions", None);
                self.push("--permission-mode", Some("bypassPermissions"));
            }
            None => self.push(name, value),
        }
        Ok(())
    }

    fn push(&mut self, name: &str, value: Option<&str>) {
        self.flags.push(Flag {
            name: name.into(),
            value: value.map(String::from),
        });
    }
}

/// Fails for a flag that is neither bingo's nor Claude Code's.
fn takes_value(name: &str) -> Result<bool, String> {
    let own_flags = Flags::get_args_info().flags;
    if let Some(own) = own_flags.iter().find(|flag| flag.long == name) {
        Ok(own.kind != FlagInfoKind::Switch)
    } else if let Some(foreign) = foreign::find(name) {
        Ok(foreign.takes_value)
    } else if name == SKIP_PERMISSIONS {
        Ok(false)
    } else {
        Err(format!(
            "there is no flag {name}; see --help, or put -- before a prompt that starts with a dash"
        ))
    }
}

/// The names by which [`is_rule`] tells a rule from a prompt.  A test
/// holds it to the tools that the model is offered.
const TOOL_NAMES: &str = "Read Edit Write Glob Grep Bash Agent Task TaskStop AskUserQuestion \
    WebFetch WebSearch TodoWrite NotebookEdit apply_patch ExitPlanMode";

/// Whether a word after a list of tools is one more of them, and not the prompt.
fn is_rule(word: &str) -> bool {
    let name = match word.split_once('(') {
        Some((name, _)) if word.ends_with(')') => name,
        _ => word,
    };
    TOOL_NAMES.split(' ').any(|tool| tool == name)
        || (name.starts_with("mcp__") && !name.contains(' '))
}
