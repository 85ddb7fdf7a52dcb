//! A skill or a command: a prompt in a file, which the model may load and the user may type.

use super::front_matter;
use super::reader::Candidate;
use super::{Gated, Origin, Reader, markdown};
use crate::permission::rule::{Base, Rule};
use crate::permission::{Access, Facts, Gate, Policy, Verdict};
use crate::prelude::*;
use crate::util::path;
use crate::util::text::{head, with_variables};

/// How much of a description the model is told.
const DESCRIPTION_CHARS: usize = 1536;

#[derive(Clone)]
pub(crate) struct Skill {
    /// From its path, as in `git:sync`.
    pub name: String,
    /// The name in its front matter, if that is another.
    pub alias: Option<String>,
    pub description: String,
    /// What a user should type after the name.
    pub argument_hint: String,
    pub file: String,
    /// The real path of a skill's own folder, which may be read. A command has none.
    pub folder: Option<String>,
    pub is_for_model: bool,
    pub is_for_user: bool,
    /// The rules that hold from its use until the turn ends. `allow` is empty without trust.
    pub allow: Vec<Rule>,
    pub deny: Vec<Rule>,
    /// What is passed over, each with its reason, to be said when it is used.
    pub(super) remarks: Vec<String>,
    pub(super) body: String,
    pub(super) origin: Origin,
    /// The names by which the body knows its arguments.
    pub(super) argument_names: Vec<String>,
    /// The folders that the body may name, by their variables.
    pub(super) variables: Vec<(&'static str, String)>,
    /// Whether the commands in its body may run.
    pub(super) is_trusted: bool,
}

impl Skill {
    /// An error costs the whole skill, so it is only for what could lose a restriction.
    pub(super) fn parse(
        reader: &Reader,
        tools: &[&str],
        name: &str,
        candidate: &Candidate,
        text: &str,
    ) -> Result<Skill, String> {
        let (mut fields, body) = front_matter::split(text)?;
        let Candidate { file, origin, .. } = candidate;
        let mut variables = reader.layout.variables(origin);
        variables.push(("CLAUDE_SKILL_DIR", path::parent(&file.path).into()));
        let base = Base {
            directory: &variables[0].1,
            home: reader.policy.home.as_deref(),
            tools,
        };
        let rule = |text: &String| Rule::parse(&with_variables(text, &variables), base);

        let mut remarks = Vec::new();
        let mut allow = Vec::new();
        for parsed in fields.words("allowed-tools")?.iter().flatten().map(rule) {
            match parsed {
                Ok(rule) => allow.push(rule),
                Err(error) => remarks.push(format!("allowed-tools ({})", error.message)),
            }
        }
        let denied = fields.words("disallowed-tools")?.unwrap_or_default();
        let deny: Result<_, _> = denied.iter().map(rule).collect();
        let heading = body.lines().map(|line| line.trim_start_matches('#').trim());
        let heading = || heading.clone().find(|it| !it.is_empty()).map(String::from);
        let mut description = fields
            .text("description")
            .or_else(heading)
            .unwrap_or_default();
        description.extend(fields.text("when_to_use").map(|when| format!(" {when}")));
        let told = description
            .chars()
            .take(DESCRIPTION_CHARS)
            .map(char::len_utf8)
            .sum();
        let is_in_folder = |path: &str| path::file_name(path) == "SKILL.md";
        let folder = if is_in_folder(&file.real) {
            &file.real
        } else {
            &file.path
        };
        Ok(Skill {
            name: name.into(),
            alias: fields.text("name").filter(|_| is_in_folder(&file.path)),
            description: head(&description, told).into(),
            argument_hint: fields.text("argument-hint").unwrap_or_default(),
            file: file.path.clone(),
            folder: is_in_folder(&file.path).then(|| path::parent(folder).into()),
            is_for_model: fields.flag("disable-model-invocation")? != Some(true),
            is_for_user: fields.flag("user-invocable")? != Some(false),
            allow,
            deny: deny.map_err(|error| format!("disallowed-tools: {}", error.message))?,
            argument_names: fields.words("arguments")?.unwrap_or_default(),
            remarks: remarks.into_iter().chain(fields.passed_over()).collect(),
            body: without_trailing_spaces(body.trim()),
            origin: origin.clone(),
            variables,
            is_trusted: true,
        })
    }

    /// Whether the model may have it, under each of its names, with no question.
    pub(super) fn may_be_loaded(&self, policy: &Policy) -> bool {
        let facts = &Facts::default();
        let is_free = |name: &String| {
            let access = Access::Free(Some(name.clone()));
            Gate { policy, facts }.decide("Skill", &access) == Verdict::Allow
        };
        self.is_for_model && self.alias.iter().chain([&self.name]).all(is_free)
    }

    /// What it would grant and run.
    pub(super) fn gated(&self) -> Vec<Gated> {
        let rules = self
            .allow
            .iter()
            .map(|it| format!("allowed-tools {}", it.text));
        let commands = markdown::commands(&self.body).into_iter();
        let all = rules.chain(commands.map(|(_, command)| format!("!`{command}`")));
        let gated = |what| Gated::new(&self.origin, format!("{}: {what}", self.file));
        all.map(gated).collect()
    }

    /// Takes that away. `advice` says why.
    pub(super) fn distrust(&mut self, advice: &str) {
        let mut held = Vec::new();
        held.extend((!self.allow.is_empty()).then_some("allowed-tools"));
        held.extend(
            markdown::commands(&self.body)
                .first()
                .map(|_| "its !`commands`"),
        );
        if !held.is_empty() {
            self.remarks.push(format!("{} ({advice})", held.join(", ")));
        }
        self.allow.clear();
        self.is_trusted = false;
    }

    /// What the user is told when it is used, if anything.
    pub(crate) fn notice(&self) -> Option<String> {
        passed_over(&self.file, &self.remarks)
    }
}

/// One line for all that is passed over in a file.
pub(super) fn passed_over(file: &str, remarks: &[String]) -> Option<String> {
    (!remarks.is_empty()).then(|| format!("{file}: passed over: {}", remarks.join("; ")))
}

/// They would end a trust, or a command's continued line, where nobody can see a change.
fn without_trailing_spaces(text: &str) -> String {
    let lines: Vec<&str> = text.lines().map(str::trim_end).collect();
    lines.join("\n")
}
