//! Brings the words of a command line into the one form that argh reads: `--flag value … -- words`.

use argh::{ArgsInfo, FlagInfoKind};

use crate::flags::Flags;
use crate::foreign::{FOREIGN, Foreign};

const SHORT: [(char, &str); 5] = [
    ('p', "--print"),
    ('c', "--continue"),
    ('r', "--resume"),
    ('h', "--help"),
    ('V', "--version"),
];
const ALIASES: [(&str, &str); 2] = [
    ("--allowedTools", "--allowed-tools"),
    ("--disallowedTools", "--disallowed-tools"),
];

#[derive(Default)]
pub(crate) struct Words {
    /// Each flag, with its value if it takes one.
    pub flags: Vec<(String, Option<String>)>,
    pub positional: Vec<String>,
    pub notices: Vec<String>,
    pub wants_help: bool,
    /// Reading goes on after a mistake, so that it can be reported in the output format that was
    /// asked for.
    pub mistake: Option<String>,
}

/// Whether a word after a list of tools is one more of them, and not the prompt.
fn is_rule(word: &str) -> bool {
    let name = word
        .split_once('(')
        .filter(|_| word.ends_with(')'))
        .map_or(word, |(name, _)| name);
    let tools = [
        "Read",
        "Edit",
        "Write",
        "Glob",
        "Grep",
        "Bash",
        "Agent",
        "Task",
        "TaskStop",
        "AskUserQuestion",
        "WebFetch",
        "WebSearch",
    ];
    tools.contains(&name) || name.starts_with("mcp__") && !name.contains(' ')
}

impl Words {
    pub(crate) fn read(arguments: &[String], as_claude: bool) -> Words {
        let (mut words, mut rest) = (Words::default(), arguments.iter().peekable());
        while let Some(word) = rest.next() {
            let (name, attached) = word
                .split_once('=')
                .map_or((word.as_str(), None), |(name, value)| {
                    (name, Some(value.to_owned()))
                });
            if word == "--" {
                words.positional.extend(rest.by_ref().cloned());
            } else if !word.starts_with('-') || word == "-" || name.contains(char::is_whitespace) {
                words.positional.push(word.clone());
            } else if word.starts_with("--") {
                let name = ALIASES
                    .iter()
                    .find(|(alias, _)| *alias == name)
                    .map_or(name, |(_, long)| long);
                words.add(name, attached, &mut rest);
                while let Some(rule) = rest.next_if(|word| name.ends_with("tools") && is_rule(word))
                {
                    words
                        .flags
                        .last_mut()
                        .and_then(|(_, list)| list.as_mut())
                        .into_iter()
                        .for_each(|list| *list += &format!(",{rule}"));
                }
            } else {
                for letter in word.chars().skip(1) {
                    let letter = if letter == 'v' && as_claude {
                        'V'
                    } else {
                        letter
                    };
                    words.add(
                        SHORT
                            .iter()
                            .find(|(short, _)| *short == letter)
                            .map_or(word, |(_, long)| long),
                        None,
                        &mut rest,
                    );
                }
            }
        }
        words
    }

    fn add<'a>(
        &mut self,
        name: &str,
        attached: Option<String>,
        rest: &mut impl Iterator<Item = &'a String>,
    ) {
        if name == "--dangerously-skip-permissions" && attached.is_none() {
            self.flags
                .push(("--allow-dangerously-skip-permissions".into(), None));
            return self
                .flags
                .push(("--permission-mode".into(), Some("bypassPermissions".into())));
        }
        if name == "--help" {
            return self.wants_help = true;
        }
        let foreign = FOREIGN.iter().find(|(flag, ..)| *flag == name);
        let own = Flags::get_args_info()
            .flags
            .iter()
            .find(|flag| flag.long == name)
            .map(|flag| flag.kind != FlagInfoKind::Switch);
        let value = match (
            own.or(foreign.map(|(_, takes_value, _)| *takes_value)),
            attached,
        ) {
            (None, _) if name == "--dangerously-skip-permissions" => {
                Err(format!("{name} takes no value"))
            }
            (None, _) => Err(format!(
                "there is no flag {name}; see --help, or put -- before a prompt that starts with a dash"
            )),
            (Some(false), None) => Ok(None),
            (Some(false), Some(_)) => Err(format!("{name} takes no value")),
            (Some(true), attached) => attached
                .or_else(|| rest.next().cloned())
                .map(Some)
                .ok_or(format!("{name} needs a value")),
        };
        match (value, foreign.map(|(.., treatment)| treatment)) {
            (Err(mistake), _) => _ = self.mistake.get_or_insert(mistake),
            (Ok(_), Some(Foreign::Refused(why))) => {
                _ = self
                    .mistake
                    .get_or_insert(format!("{name} is not supported: {why}"))
            }
            (Ok(_), Some(Foreign::Hint)) => self
                .notices
                .push(format!("{name} is only a hint, and bingo passes over it")),
            (Ok(_), Some(Foreign::Satisfied)) => {}
            (Ok(value), None) => self.flags.push((name.into(), value)),
        }
    }

    pub(crate) fn for_argh(&self) -> Vec<&str> {
        let flags = self
            .flags
            .iter()
            .flat_map(|(name, value)| [Some(name), value.as_ref()])
            .flatten();
        flags
            .map(String::as_str)
            .chain(["--"])
            .chain(self.positional.iter().map(String::as_str))
            .collect()
    }
}
