//! Claude Code's rule syntax: `Tool`, `Bash(git status:*)`, `Read(./x/**)`, `mcp__server`.

use super::shell::{self, Word};
use crate::frame::Error;
use crate::prelude::*;
use crate::util::path;

const RULE_LIMIT: usize = 64 << 10;
/// Stands for a space inside one word, so that `'git status'` is not `git status`.
const INNER_SPACE: char = '\u{1f}';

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

#[derive(Clone, Debug)]
pub(crate) struct CommandPattern {
    source: String,
    /// What stands between the wildcards.
    pieces: Vec<String>,
}

/// The rule for exactly this line.
pub(crate) fn exact_command(line: &str) -> String {
    format!("Bash({})", line.trim().replace('*', "\\*"))
}

/// The rule for exactly this path.
pub(crate) fn exact_path(tool: &str, path: &str) -> String {
    let escaped: String = path
        .chars()
        .flat_map(|c| {
            "*?[]{}!\\"
                .contains(c)
                .then_some('\\')
                .into_iter()
                .chain([c])
        })
        .collect();
    format!("{tool}(/{escaped})")
}

fn render(words: &[Word]) -> String {
    words
        .iter()
        .map(|word| word.text.replace(' ', INNER_SPACE.encode_utf8(&mut [0; 4])))
        .collect::<Vec<_>>()
        .join(" ")
}

impl CommandPattern {
    fn new(source: &str) -> CommandPattern {
        const STAR: &str = "\u{1e}";
        let spaced = source
            .strip_suffix(":*")
            .map_or_else(|| source.into(), |prefix| format!("{prefix} *"));
        // A rule that was copied from a web page may have no-break spaces.
        let spaced = spaced.replace("\\*", STAR).replace('\u{a0}', " ");
        let line = shell::split(&spaced);
        let text = match line.commands.as_slice() {
            [command] if line.doubt.is_none() && command.redirects.is_empty() => {
                render(&command.words)
            }
            _ => spaced,
        };
        CommandPattern {
            source: source.into(),
            pieces: text
                .split('*')
                .map(|piece| piece.replace(STAR, "*"))
                .collect(),
        }
    }

    pub(crate) fn is_exactly(&self, line: &str) -> bool {
        self.source == line.trim().replace('*', "\\*")
    }

    /// Whether the words match, whatever their expansions turn out to be.
    pub(crate) fn surely_matches(&self, words: &[Word]) -> bool {
        // `git add *` covers a bare `git add` too.
        let text = render(words);
        let matches = matches_pieces(&self.pieces, &text)
            || self.is_open_ended() && matches_pieces(&self.pieces, &(text + " "));
        matches
            && !words
                .first()
                .is_some_and(|program| !program.literal && self.pieces.len() > 1)
    }

    fn is_open_ended(&self) -> bool {
        matches!(self.pieces.as_slice(), [.., before, last] if last.is_empty() && before.ends_with(' '))
    }

    /// Whether some expansion of the words could match.
    pub(crate) fn could_match(&self, words: &[Word]) -> bool {
        let Some(known) = words.iter().position(|word| !word.literal) else {
            return false;
        };
        let start = if known == 0 {
            String::new()
        } else {
            render(&words[..known]) + " "
        };
        self.pieces.first().is_some_and(|first| {
            first.starts_with(&start) || self.pieces.len() > 1 && start.starts_with(first.as_str())
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct PathPattern {
    /// The directory that the pattern starts in, taken literally.
    pub anchor: String,
    glob: String,
    /// For a rule that restricts: a directory, and a glob that holds at any depth under it.
    floating: Option<(String, String)>,
}

impl PathPattern {
    fn new(content: &str, base: Base) -> Result<PathPattern, &'static str> {
        if [('[', ']'), ('{', '}')]
            .iter()
            .any(|&(open, close)| unescaped(content, open) != unescaped(content, close))
        {
            return Err("a bracket or a brace is not closed");
        }
        let (directory, rest, is_relative) = match content {
            _ if content.starts_with("//") => ("/", &content[2..], false),
            _ if content == "~" || content.starts_with("~/") => {
                (base.home.ok_or("HOME is not set")?, &content[1..], false)
            }
            _ => (base.directory, content, !content.starts_with('/')),
        };
        let parts: Vec<&str> = rest
            .split('/')
            .filter(|part| !matches!(*part, "" | "."))
            .collect();
        let is_bare_name = is_relative
            && !content.trim_end_matches('/').contains('/')
            && !matches!(parts.as_slice(), [] | [".."]);
        if is_bare_name {
            let glob = format!("**/{}", parts.concat());
            return Ok(PathPattern {
                anchor: directory.into(),
                floating: Some(("/".into(), glob.clone())),
                glob,
            });
        }
        let literal = parts
            .iter()
            .take_while(|part| !part.contains(['*', '?', '[', '{', '\\']))
            .count();
        let floating = match content.strip_prefix('/') {
            _ if parts.contains(&"..") => None,
            // One slash means the project, but whoever denies /etc/** means the root.
            Some(_) if !content.starts_with("//") => Some(("/".into(), parts.join("/"))),
            _ => is_relative.then(|| (directory.into(), format!("**/{}", parts.join("/")))),
        };
        let anchor = path::normalize(&path::join(directory, &parts[..literal].join("/")));
        Ok(PathPattern {
            anchor,
            glob: parts[literal..].join("/"),
            floating,
        })
    }

    pub(crate) fn matches(&self, path: &str) -> bool {
        covers(&self.anchor, &self.glob, path)
    }

    /// The wider reading that a deny or an ask rule gets. `real_anchor` is the anchor with its
    /// symlinks followed.
    pub(crate) fn restricts(&self, real_anchor: &str, path: &str) -> bool {
        self.matches(path)
            || covers(real_anchor, &self.glob, path)
            || self
                .floating
                .iter()
                .any(|(under, glob)| covers(under, glob, path))
    }
}

fn unescaped(text: &str, wanted: char) -> usize {
    text.matches(wanted).count() - text.matches(&format!("\\{wanted}")).count()
}

/// A glob covers what it matches, and everything below that.
fn covers(anchor: &str, glob: &str, path: &str) -> bool {
    let Some(rest) = path::below(anchor, path) else {
        return false;
    };
    let glob = glob.strip_suffix("/**").unwrap_or(glob);
    // The slash in front keeps a leading `!` from negating the glob.
    let (pattern, rest) = (format!("/{glob}"), format!("/{rest}"));
    matches!(glob, "" | "**")
        || path::ancestors(&rest)
            .take_while(|above| *above != "/")
            .any(|above| glob_matcher::glob_match(&pattern, above))
}
