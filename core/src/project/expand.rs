//! A skill's body as one use of it needs it: with the arguments put in, the files that it mentions
//! read, and its commands picked out for the caller to run.
//!
//! The body is cut up first and filled in afterwards, in one pass. So nothing in an argument, a
//! file or a command's output is ever taken for a placeholder, a mention or a command.

use alloc::borrow::Cow;

use super::reader::{Candidate, FoundBy, file};
use super::{Library, Reader, Skill, markdown};
use crate::frame::Error;
use crate::lookup::Suspend;
use crate::prelude::*;
use crate::util::path;
use crate::util::text::with_variables;

/// The most that a body may grow to.
const BYTE_LIMIT: usize = 32 << 20;
/// How many commands one body may run.
const COMMAND_LIMIT: usize = 100;

/// A part of what the model is to be given.
pub(crate) enum Piece {
    Text(String),
    /// A line of bash, which stands for its output.
    Command(String),
}

/// What the placeholders of one use stand for.
struct Values<'a> {
    skill: &'a Skill,
    all: &'a str,
    words: Vec<String>,
    session: &'a str,
    /// Whether any of the arguments has been put in.
    is_used: bool,
    /// What is left of [`BYTE_LIMIT`].
    bytes_left: usize,
}

impl Skill {
    /// `arguments` are all that follows its name.
    pub(crate) fn expand(
        &self,
        reader: &mut Reader,
        arguments: &str,
        session: &str,
    ) -> Result<VecDeque<Piece>, Suspend> {
        let all = arguments.trim();
        // An open quote, as in `don't`, is no reason to fail. Nor does `#12` start a comment.
        let plain = || all.split_whitespace().map(String::from).collect();
        let hidden = shlex::split(&all.replace('#', "\u{1f}"));
        let words = hidden.map(|words| words.iter().map(|it| it.replace('\u{1f}', "#")).collect());
        let mut values = Values {
            skill: self,
            all,
            words: words.unwrap_or_else(plain),
            session,
            is_used: false,
            bytes_left: BYTE_LIMIT,
        };
        let mut pieces = VecDeque::from([Piece::Text(self.heading())]);
        let mut from = 0;
        let commands = markdown::commands(&self.body);
        if self.is_trusted && commands.len() > COMMAND_LIMIT {
            return Err(self.error(&format!("it has over {COMMAND_LIMIT} commands")));
        }
        for (span, command) in commands {
            pieces.push_back(Piece::Text(values.fill(&self.body[from..span.start])?));
            pieces.push_back(match self.is_trusted {
                true => Piece::Command(values.fill_command(command)?),
                false => Piece::Text(self.body[span.clone()].into()),
            });
            from = span.end;
        }
        let mut last = values.fill(&self.body[from..])?;
        if !values.is_used && !all.is_empty() {
            last += &format!("\n\nARGUMENTS: {all}");
        }
        last += &self.attachments(reader, &mut values)?;
        pieces.push_back(Piece::Text(last));
        Ok(pieces)
    }

    /// The body with nothing run or read, for an agent's prompt.
    pub(super) fn as_prose(&self) -> String {
        self.heading() + &with_variables(&self.body, &self.variables)
    }

    /// A skill names its other files from its folder.
    fn heading(&self) -> String {
        match self.folder {
            Some(_) => with_variables(
                "The files of this skill are in ${CLAUDE_SKILL_DIR}.\n\n",
                &self.variables,
            ),
            None => String::new(),
        }
    }

    /// Each file that it mentions, in a tag that names it.
    fn attachments(&self, reader: &mut Reader, values: &mut Values) -> Result<String, Suspend> {
        let mut mentions = Vec::new();
        for mention in markdown::mentions(&self.body) {
            values.is_used = false;
            let text = values.fill(mention)?;
            let way = match values.is_used {
                true if text == values.all || values.words.contains(&text) => FoundBy::Argument,
                true => FoundBy::Composed,
                false => FoundBy::Mentioned,
            };
            mentions.push((self, way, text));
        }
        let mut attached = String::new();
        for (candidate, text) in read_mentioned(reader, &mentions)? {
            let (name, text) = (candidate.file.path, text.trim_end());
            attached += &format!("\n\n<file path=\"{name}\">\n{text}\n</file>");
        }
        Ok(attached)
    }

    fn error(&self, why: &str) -> Suspend {
        Error::invalid(format!("{}: {why}", self.file)).into()
    }
}

impl Library {
    /// Reads the files that its skills mention, for `bingo trust` to see which lie outside.
    pub(crate) fn read_mentions(&self, reader: &mut Reader) -> Result<(), Suspend> {
        let mut mentions = Vec::new();
        for skill in self.skills.values() {
            for mention in markdown::mentions(&skill.body) {
                mentions.push((
                    skill,
                    FoundBy::Mentioned,
                    with_variables(mention, &skill.variables),
                ));
            }
        }
        read_mentioned(reader, &mentions).map(drop)
    }
}

/// A mention starts from the session's directory.
fn read_mentioned<'a>(
    reader: &mut Reader<'a>,
    mentions: &[(&Skill, FoundBy, String)],
) -> Result<Vec<(Candidate, Cow<'a, str>)>, Suspend> {
    let (cwd, home) = (&reader.policy.cwd, reader.policy.home.as_deref());
    let wanted = mentions
        .iter()
        .map(|(.., text)| file(path::absolute(cwd, home, text)));
    let located = reader.locate(wanted.collect())?;
    let mut seen = BTreeSet::new();
    let mut candidates = Vec::new();
    for ((skill, way, _), files) in mentions.iter().zip(located) {
        for file in files {
            if seen.insert((&skill.origin, file.real.clone())) {
                candidates.push(Candidate {
                    file,
                    origin: skill.origin.clone(),
                    way: *way,
                    name: skill.name.clone(),
                });
            }
        }
    }
    reader.read(candidates)
}

impl Values<'_> {
    /// A folder's name must not become part of a command's syntax.
    fn fill_command(&mut self, command: &str) -> Result<String, Suspend> {
        let is_syntax = |c: char| c.is_control() || "$`\\\"';&|<>".contains(c);
        for (name, folder) in &self.skill.variables {
            if command.contains(&format!("${{{name}}}")) && folder.contains(is_syntax) {
                return Err(self
                    .skill
                    .error(&format!("{folder} cannot be put in a command")));
            }
        }
        self.fill(command)
    }

    fn fill(&mut self, mut text: &str) -> Result<String, Suspend> {
        let mut filled = String::new();
        while let Some((before, after)) = text.split_once('$') {
            let is_escaped = before.ends_with('\\') && self.is_argument(leading_name(after));
            filled += &before[..before.len() - usize::from(is_escaped)];
            let found = self.placeholder(after).filter(|_| !is_escaped);
            let (value, rest) = found.unwrap_or(("$", after));
            filled += value;
            let too_long = || self.skill.error("with its arguments it is over 32 MiB");
            self.bytes_left = self
                .bytes_left
                .checked_sub(value.len())
                .ok_or_else(too_long)?;
            self.is_used |= rest.len() < after.len() && !after.starts_with('{');
            text = rest;
        }
        Ok(filled + text)
    }

    fn is_argument(&self, name: &str) -> bool {
        let is_named = self.skill.argument_names.iter().any(|it| it == name);
        is_named || name == "ARGUMENTS" || name.parse::<usize>().is_ok()
    }

    /// The value of the placeholder that the text after a `$` starts with, and the rest of that.
    fn placeholder<'t>(&self, text: &'t str) -> Option<(&str, &'t str)> {
        if let Some(inside) = text.strip_prefix('{') {
            let name = leading_name(inside);
            let mut variables = self.skill.variables.iter();
            let value = match name {
                "CLAUDE_SESSION_ID" => self.session,
                _ => &variables.find(|(known, _)| *known == name)?.1,
            };
            return Some((value, inside[name.len()..].strip_prefix('}')?));
        }
        let word = |index: &str| Some(self.words.get(index.parse::<usize>().ok()?)?.as_str());
        let (name, rest) = text.split_at(leading_name(text).len());
        if let Some(at) = self.skill.argument_names.iter().position(|it| it == name) {
            return Some((self.words.get(at).map_or("", String::as_str), rest));
        }
        if name != "ARGUMENTS" {
            return Some((word(name)?, rest));
        }
        let index = rest.strip_prefix('[').map_or("", leading_name);
        match rest
            .get(index.len() + 1..)
            .and_then(|it| it.strip_prefix(']'))
        {
            Some(rest) if index.parse::<usize>().is_ok() => Some((word(index)?, rest)),
            _ => Some((self.all, rest)),
        }
    }
}

fn leading_name(text: &str) -> &str {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    &text[..text.len() - text.trim_start_matches(is_in_name).len()]
}
