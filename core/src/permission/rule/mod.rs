//! Claude Code's rule syntax: `Tool`, `Bash(git status:*)`, `Read(./x/**)`, `mcp__server`.

mod command;
mod path;

pub(super) use command::{CommandPattern, exact_command};
pub(super) use path::{PathPattern, exact_path};

use crate::frame::Error;
use crate::prelude::*;

const RULE_LIMIT: usize = 64 << 10;

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub text: String,
    pub tool: String,
    pub scope: Scope,
}

#[derive(Clone, Debug)]
pub(crate) enum Scope {
    Everything,
    Command(CommandPattern),
    Path(PathPattern),
    /// One value of another tool's, such as an agent's name.
    Name(String),
}

/// What the names in a rule are read against.
#[derive(Clone, Copy)]
pub(crate) struct Base<'a> {
    pub directory: &'a str,
    pub home: Option<&'a str>,
    /// The built-in tools, so that a misspelt one is refused and does not silently match nothing.
    pub tools: &'a [&'a str],
}

/// Claude Code knows two of the tools by other names too.
pub(crate) fn canonical_name(name: &str) -> &str {
    match name {
        "Task" => "Agent",
        "KillShell" => "TaskStop",
        name => name,
    }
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
    pub(crate) fn parse(text: &str, base: Base) -> Result<Rule, Error> {
        let text = text.trim();
        let wrong = |why: &str| {
            Error::invalid(format!(
                "cannot read the rule {}: {why}",
                crate::util::text::head(text, 200)
            ))
        };
        let (tool, content) = match text.split_once('(') {
            Some((tool, rest)) => (
                tool,
                Some(
                    rest.strip_suffix(')')
                        .ok_or_else(|| wrong("it does not end with )"))?
                        .trim(),
                ),
            ),
            None => (text, None),
        };
        if text.len() > RULE_LIMIT {
            return Err(wrong("it is over 64 KiB"));
        }
        if tool.is_empty()
            || !tool
                .chars()
                .all(|c| c.is_alphanumeric() || "_-.*:".contains(c))
        {
            return Err(wrong(
                "it must be a tool's name, alone or as in Bash(git status:*) and Read(./src/**)",
            ));
        }
        let tool = canonical_name(tool);
        if let Some(meant) = base
            .tools
            .iter()
            .find(|known| **known != tool && known.eq_ignore_ascii_case(tool))
        {
            return Err(wrong(&format!("the tool is spelled {meant}")));
        }
        let scope = match (tool, content) {
            (_, None) | ("Bash", Some("*")) => Scope::Everything,
            (_, Some(content)) if runs_into_another(content, base.tools) => {
                return Err(wrong("give each rule a string of its own"));
            }
            (_, Some("" | ":*")) => {
                return Err(wrong(
                    "it has nothing to match; leave the parentheses out to mean the whole tool",
                ));
            }
            ("Bash", Some(content)) => Scope::Command(CommandPattern::new(content)),
            ("Read" | "Glob" | "Grep" | "Edit" | "Write", Some(content)) => {
                Scope::Path(PathPattern::new(content, base).map_err(wrong)?)
            }
            (_, Some("*")) => Scope::Everything,
            (_, Some(_)) if tool.starts_with("mcp__") => {
                return Err(wrong("a rule for an MCP tool takes no parentheses"));
            }
            (_, Some(content)) => Scope::Name(content.into()),
        };
        Ok(Rule {
            text: text.into(),
            tool: tool.into(),
            scope,
        })
    }

    /// Whether the rule is about a tool that goes by any of these names.
    pub(crate) fn names(&self, names: &[&str]) -> bool {
        let pieces: Vec<String> = self.tool.split('*').map(String::from).collect();
        names.iter().any(|name| matches_pieces(&pieces, name))
    }
}

/// Whether what stands between a rule's outer parentheses is the end of one rule and the start of
/// the next.
fn runs_into_another(content: &str, tools: &[&str]) -> bool {
    let next = content
        .split_once(')')
        .filter(|(first, _)| !first.contains('('))
        .and_then(|(_, rest)| rest.split_once('('));
    next.is_some_and(|(name, _)| tools.contains(&name.trim_start_matches([',', ' '])))
}

/// Whether a text is these pieces in order, with anything between them.
fn matches_pieces(pieces: &[String], text: &str) -> bool {
    let [first, middle @ .., last] = pieces else {
        return pieces.first().is_some_and(|only| only == text);
    };
    let between = text
        .strip_prefix(first.as_str())
        .and_then(|rest| rest.strip_suffix(last.as_str()));
    between
        .and_then(|text| {
            middle
                .iter()
                .try_fold(text, |rest, piece| Some(rest.split_once(piece.as_str())?.1))
        })
        .is_some()
}
