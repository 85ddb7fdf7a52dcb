//! Claude Code's rule syntax: `Tool`, `Bash(git status:*)`, `Read(./x/**)`, `mcp__server`.
//!
//! A [`Rule`] does not know whether it allows or restricts: that is the list of the
//! [`Policy`](super::Policy) that it is in. So each pattern has a narrow way to match and a wide
//! one, and the gate chooses.
//!
//! A rule that looks like a mistake is an error. A deny rule that silently matched nothing would
//! leave its author believing in a protection that is not there.

mod command;
mod domain;
mod path;

pub(super) use command::{CommandPattern, exact_command};
pub(crate) use domain::host_of;
pub(super) use path::{PathPattern, exact_path};

use super::verdict::OTHER_EDITORS;
use crate::frame::Error;
use crate::prelude::*;
use crate::util::text::head;

/// In bytes. It bounds the work of matching.
const RULE_LIMIT: usize = 64 << 10;

/// A tool's name, and which of that tool's calls are meant.
#[derive(Clone, Debug)]
pub(crate) struct Rule {
    /// As it was written, for the reason of a verdict.
    pub text: String,
    /// The canonical name, in which `*` stands for anything.
    pub tool: String,
    /// What stood in the parentheses.
    pub scope: Scope,
}

/// Which calls of a tool a rule covers.
#[derive(Clone, Debug)]
pub(crate) enum Scope {
    /// All of them: `Bash`, or `Bash(*)`.
    Everything,
    /// Those that run certain commands: `Bash(git add:*)`.
    Command(CommandPattern),
    /// Those that use certain files: `Edit(./src/**)`.
    Path(PathPattern),
    /// Those with one value, compared exactly: `Agent(reviewer)`.
    Name(String),
}

/// What the names in a rule are read against.
#[derive(Clone, Copy)]
pub(crate) struct Base<'a> {
    /// Where `./x` and `/x` start.
    pub directory: &'a str,
    /// Where `~/x` starts. With `None`, such a rule is an error.
    pub home: Option<&'a str>,
    /// The built-in tools, so that a misspelt one is refused and does not silently match nothing.
    pub tools: &'a [&'a str],
}

/// Claude Code knows two of the tools by other names too.
const OTHER_NAMES: [(&str, &str); 2] = [("Agent", "Task"), ("TaskStop", "KillShell")];

pub(crate) fn canonical_name(name: &str) -> &str {
    let found = OTHER_NAMES.iter().find(|(_, other)| *other == name);
    found.map_or(name, |(canonical, _)| canonical)
}

pub(crate) fn other_name(canonical: &str) -> Option<&'static str> {
    let found = OTHER_NAMES.iter().find(|(name, _)| *name == canonical);
    found.map(|(_, other)| *other)
}

/// Splits the value of a flag at the commas and spaces outside parentheses.
pub(crate) fn split_list(list: &str) -> Vec<&str> {
    let mut depth = 0usize;
    let is_gap = |c: char| {
        match c {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && (c == ',' || c.is_whitespace())
    };
    list.split(is_gap).filter(|rule| !rule.is_empty()).collect()
}

impl Rule {
    /// Reads one rule. The error quotes it, and says what is wrong.
    pub(crate) fn parse(text: &str, base: Base) -> Result<Rule, Error> {
        let text = text.trim();
        Rule::parse_trimmed(text, base).map_err(|why| {
            Error::invalid(format!("cannot read the rule {}: {why}", head(text, 200)))
        })
    }

    fn parse_trimmed(text: &str, base: Base) -> Result<Rule, String> {
        let (tool, content) = match text.split_once('(') {
            Some((tool, rest)) => {
                let content = rest.strip_suffix(')').ok_or("it does not end with )")?;
                (tool, Some(content.trim()))
            }
            None => (text, None),
        };
        if text.len() > RULE_LIMIT {
            return Err("it is over 64 KiB".into());
        }
        let tool = parse_tool(tool, base.tools)?;
        let scope = match content {
            Some(content) => Scope::parse(tool, content, base)?,
            None => Scope::Everything,
        };
        Ok(Rule {
            text: text.into(),
            tool: tool.into(),
            scope,
        })
    }

    /// Whether its parentheses hold this value. A skill may be named as a command would be, as in
    /// `Skill(review *)`, and all of a plugin's as `Skill(kit:*)`.
    pub(super) fn covers_value(&self, value: &str) -> bool {
        let Scope::Name(name) = &self.scope else {
            return false;
        };
        if self.tool != "Skill" {
            return name == value;
        }
        let name = name.trim_start_matches('/').trim_end_matches(" *");
        let pieces: Vec<String> = name.split('*').map(String::from).collect();
        name.strip_suffix(":*") == Some(value) || matches_pieces(&pieces, value)
    }

    /// Whether the rule is about a tool that goes by any of these names.
    pub(crate) fn names(&self, names: &[&str]) -> bool {
        let pieces: Vec<String> = self.tool.split('*').map(String::from).collect();
        names.iter().any(|name| matches_pieces(&pieces, name))
    }
}

/// Gives the canonical name. An unknown one passes, since it may be an MCP server's or that of a
/// tool that only Claude Code has.
fn parse_tool<'a>(name: &'a str, builtins: &[&str]) -> Result<&'a str, String> {
    let is_name_char = |c: char| c.is_alphanumeric() || "_-.*:".contains(c);
    if name.is_empty() || !name.chars().all(is_name_char) {
        let why = "it must be a tool's name, alone or as in Bash(git status:*) and Read(./src/**)";
        return Err(why.into());
    }
    let name = canonical_name(name);
    let differs_in_case = |known: &&&str| **known != name && known.eq_ignore_ascii_case(name);
    if let Some(meant) = builtins.iter().find(differs_in_case) {
        return Err(format!("the tool is spelled {meant}"));
    }
    Ok(name)
}

impl Scope {
    /// Reads what stands between a rule's parentheses, whose syntax depends on the tool.
    fn parse(tool: &str, content: &str, base: Base) -> Result<Scope, &'static str> {
        if runs_into_another(content, base.tools) {
            return Err("give each rule a string of its own");
        }
        match (tool, content) {
            (_, "" | ":*") => {
                Err("it has nothing to match; leave the parentheses out to mean the whole tool")
            }
            // For these `*` is a glob like any other, and starts in a directory.
            _ if ["Read", "Glob", "Grep", "Edit", "Write"].contains(&tool)
                || OTHER_EDITORS.contains(&tool) =>
            {
                PathPattern::new(content, base).map(Scope::Path)
            }
            (_, "*") => Ok(Scope::Everything),
            ("Bash", _) => Ok(Scope::Command(CommandPattern::new(content))),
            _ if tool.starts_with("mcp__") => Err("a rule for an MCP tool takes no parentheses"),
            _ => Ok(Scope::Name(content.into())),
        }
    }
}

/// Whether what stands between a rule's outer parentheses is the end of one rule and the start of
/// the next, as in `Bash(a:*), Bash(b:*)`. Read as one rule, that would match neither.
fn runs_into_another(content: &str, tools: &[&str]) -> bool {
    let Some((first, rest)) = content.split_once(')') else {
        return false;
    };
    let Some((name, _)) = rest.split_once('(') else {
        return false;
    };
    !first.contains('(') && tools.contains(&name.trim_start_matches([',', ' ']))
}

/// Whether a text is these pieces in order, with anything between them.
fn matches_pieces(pieces: &[String], text: &str) -> bool {
    let [first, middle @ .., last] = pieces else {
        return pieces.first().is_some_and(|only| only == text);
    };
    let between = text
        .strip_prefix(first.as_str())
        .and_then(|rest| rest.strip_suffix(last.as_str()));
    let Some(mut rest) = between else {
        return false;
    };
    // The earliest match leaves the most for the later pieces, so nothing need be tried twice.
    for piece in middle {
        match rest.split_once(piece.as_str()) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    true
}

/// The first rule that covers every call of the tool with these names.
pub(super) fn whole_tool<'a>(rules: &'a [Rule], names: &[&str]) -> Option<&'a Rule> {
    rules
        .iter()
        .find(|rule| matches!(rule.scope, Scope::Everything) && rule.names(names))
}

/// The rules that are about files, each with its pattern.
pub(super) fn path_rules(rules: &[Rule]) -> impl Iterator<Item = (&Rule, &PathPattern)> {
    rules.iter().filter_map(|rule| match &rule.scope {
        Scope::Path(pattern) => Some((rule, pattern)),
        _ => None,
    })
}

/// The rules that are about shell commands, each with its pattern.
pub(super) fn command_rules(rules: &[Rule]) -> impl Iterator<Item = (&Rule, &CommandPattern)> {
    rules.iter().filter_map(|rule| match &rule.scope {
        Scope::Command(pattern) => Some((rule, pattern)),
        _ => None,
    })
}
