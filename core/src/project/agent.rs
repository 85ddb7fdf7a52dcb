//! A named subagent. It shares its parent's permissions, so a definition can only narrow them.

use super::front_matter::{self, FrontMatter};
use super::reader::Candidate;
use super::skill::passed_over;
use super::{Reader, Skill};
use crate::permission::rule::{Base, Rule, Scope};
use crate::prelude::*;
use crate::util::text::{head, with_variables};

/// How much of a description the parent is told. Real ones have a few kilobytes of examples.
const DESCRIPTION_BYTES: usize = 4096;

/// As `--agents`, a host or a file defines it.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AgentDefinition {
    /// Told to the parent, so that it knows when to choose this one.
    #[serde(default)]
    pub description: String,
    /// Its standing instructions. The task comes from the call.
    pub prompt: String,
    /// Which of its parent's tools it gets. `None` means all.
    pub tools: Option<Vec<String>>,
    /// Tools that it does not get, even if `tools` lists them.
    pub disallowed_tools: Option<Vec<String>>,
    /// `None` means its parent's.
    pub model: Option<String>,
    /// Bounds its rounds with the model, as `--max-turns` does.
    pub max_turns: Option<u32>,
    /// Only `plan` and `dontAsk` count, since they narrow.
    pub permission_mode: Option<String>,
    /// The file that defines it, if one does.
    #[serde(skip)]
    pub file: Option<String>,
    /// What is passed over there, each with its reason, to be said when it is used.
    #[serde(skip)]
    pub remarks: Vec<String>,
}

/// A file's name for its agent, and the agent, unless it has a mistake.
type Named = (String, Result<AgentDefinition, String>);

impl AgentDefinition {
    /// `None` for a file that is not meant as an agent, such as a README.
    pub(super) fn parse<'s>(
        reader: &Reader,
        tools: &[&str],
        skill: impl Fn(&str) -> Option<&'s Skill>,
        candidate: &Candidate,
        text: &str,
    ) -> Result<Option<Named>, String> {
        let (mut fields, body) = front_matter::split(text)?;
        let path = &candidate.file.path;
        if fields.is_empty() && path.to_ascii_lowercase().ends_with("/readme.md") {
            return Ok(None);
        }
        let name = fields.text("name").ok_or("it has no name")?;
        let agent = AgentDefinition::read(reader, tools, skill, candidate, (fields, body));
        Ok(Some((name, agent)))
    }

    fn read<'s>(
        reader: &Reader,
        tools: &[&str],
        skill: impl Fn(&str) -> Option<&'s Skill>,
        candidate: &Candidate,
        (mut fields, body): (FrontMatter, &str),
    ) -> Result<AgentDefinition, String> {
        let description = fields.text("description").ok_or("it has no description")?;
        let max_turns = fields.text("maxTurns").map(|it| it.parse()).transpose();
        let mut agent = AgentDefinition {
            description: head(&description, DESCRIPTION_BYTES).into(),
            prompt: with_variables(body.trim(), &reader.layout.variables(&candidate.origin)),
            model: fields.text("model"),
            max_turns: max_turns.map_err(|_| "maxTurns must be a whole number")?,
            file: Some(candidate.file.path.clone()),
            ..AgentDefinition::default()
        };
        agent.read_tools(&mut fields, tools)?;
        agent.read_mode(&mut fields)?;
        for name in fields.words("skills")?.unwrap_or_default() {
            match skill(&name).filter(|it| it.may_be_loaded(reader.policy)) {
                Some(skill) => agent.preload(skill),
                None => agent.remark(&format!("skills: {name}"), "it may load no such skill"),
            }
        }
        agent.remarks.extend(fields.passed_over());
        Ok(agent)
    }

    /// The skill holds for all that the agent does, and so does what it denies.
    fn preload(&mut self, skill: &Skill) {
        self.prompt += &format!("\n\n{}", skill.as_prose());
        for rule in &skill.deny {
            self.deny(rule);
        }
    }

    fn deny(&mut self, rule: &Rule) {
        if !matches!(rule.scope, Scope::Everything) {
            let what = format!("the parentheses of disallowedTools: {}", rule.text);
            self.remark(&what, "the whole tool is left out");
        }
        self.disallowed_tools
            .get_or_insert_default()
            .push(rule.text.clone());
    }

    /// The lists choose whole tools. So part of one is not given, and to deny part denies it all.
    fn read_tools(&mut self, fields: &mut FrontMatter, tools: &[&str]) -> Result<(), String> {
        let base = Base {
            directory: "/",
            home: Some("/"),
            tools,
        };
        let is_whole = |text: &str| match Rule::parse(text, base) {
            Ok(rule) => Ok(matches!(rule.scope, Scope::Everything)),
            Err(error) => Err(error.message),
        };
        // The second is a skill's word, and its author means the same.
        let listed = fields.words("tools")?.or(fields.words("allowed-tools")?);
        self.tools = listed.map(|mut listed| {
            for text in listed.extract_if(.., |text| is_whole(text) != Ok(true)) {
                let why = "an agent gets only whole tools, so that one is left out";
                let why = is_whole(&text).err().unwrap_or(why.into());
                self.remark(&format!("tools: {text}"), &why);
            }
            listed
        });
        for text in fields.words("disallowedTools")?.unwrap_or_default() {
            let rule = Rule::parse(&text, base);
            self.deny(&rule.map_err(|error| format!("disallowedTools: {}", error.message))?);
        }
        Ok(())
    }

    fn read_mode(&mut self, fields: &mut FrontMatter) -> Result<(), String> {
        let mode = fields.words("permissionMode")?.unwrap_or_default().concat();
        let mut narrower = ["plan", "dontAsk"].into_iter();
        self.permission_mode = narrower
            .find(|it| it.eq_ignore_ascii_case(&mode))
            .map(Into::into);
        if self.permission_mode.is_none() && !mode.is_empty() {
            let why = "an agent has its parent's mode, unless it asks for plan or dontAsk";
            self.remark(&format!("permissionMode: {mode}"), why);
        }
        Ok(())
    }

    fn remark(&mut self, what: &str, why: &str) {
        self.remarks.push(format!("{what} ({why})"));
    }

    /// What the user is told when it is used, if anything.
    pub(crate) fn notice(&self) -> Option<String> {
        passed_over(self.file.as_ref()?, &self.remarks)
    }
}
