//! The flags that have no key in the settings.

use super::document;
use crate::config::{Environment, Options};
use crate::frame::Error;
use crate::io::Op;
use crate::lookup::{Results, Suspend};
use crate::model::Thinking;
use crate::permission::rule::{canonical_name, split_list};
use crate::prelude::*;
use crate::tool::AgentDefinition;
use crate::util::path;

const PROMPT_FILE_BYTES: u64 = 4 << 20;

/// What the flags say about tools. A reopened session keeps its list of tools whatever the settings
/// say, for the sake of the prompt cache, so only these can change it.
pub(crate) struct ToolFlags {
    /// The built-in tools that `--tools` chose.
    pub chosen: Option<Vec<String>>,
    /// The tools that `--allowed-tools` has a rule for.
    pub allowed: Vec<String>,
    /// Whether `--disallowed-tools` was given.
    pub has_denials: bool,
}

impl ToolFlags {
    pub(super) fn new(options: &Options, notices: &mut Vec<(&'static str, String)>) -> ToolFlags {
        let rules = options
            .allowed_tools
            .iter()
            .flat_map(|list| split_list(list));
        ToolFlags {
            chosen: tools(options, notices),
            allowed: rules
                .filter_map(|rule| rule.split('(').next())
                .map(String::from)
                .collect(),
            has_denials: !options.disallowed_tools.is_empty(),
        }
    }
}

fn tools(options: &Options, notices: &mut Vec<(&'static str, String)>) -> Option<Vec<String>> {
    let mut chosen = Vec::new();
    for name in split_list(options.tools.as_deref()?)
        .into_iter()
        .map(canonical_name)
    {
        match crate::tool::builtin(name) {
            Some(tool) => chosen.push(tool.name.into()),
            None if name == "default" => {
                chosen.extend(crate::tool::BUILTINS.iter().map(|tool| tool.name.into()))
            }
            None if name.starts_with("mcp__") => {}
            None => notices.push((
                "UNKNOWN_TOOL",
                format!("--tools: bingo has no {name} tool, so it is passed over"),
            )),
        }
    }
    Some(chosen)
}

pub(super) fn thinking(options: &Options) -> Result<Thinking, Error> {
    match (options.thinking.as_deref(), options.max_thinking_tokens) {
        (Some("disabled"), _) | (None, Some(0)) => Ok(Thinking::Disabled),
        (None | Some("enabled"), Some(budget)) => Ok(Thinking::Budget(budget)),
        (Some("adaptive" | "enabled"), _) => Ok(Thinking::Adaptive),
        (None, None) => Ok(Thinking::Unset),
        (Some(other), _) => Err(Error::invalid(format!(
            "--thinking takes adaptive or disabled, not {other}"
        ))),
    }
}

pub(super) fn system_prompt(
    results: &Results,
    environment: &Environment,
    options: &Options,
) -> Result<Option<String>, Suspend> {
    let (None, Some(file)) = (&options.system_prompt, &options.system_prompt_file) else {
        return Ok(options.system_prompt.clone());
    };
    let text = results.text(
        &path::absolute(&environment.cwd, environment.home(), file),
        PROMPT_FILE_BYTES,
    )?;
    Ok(Some(
        text.map_err(|failure| Error::invalid(format!("{file}: {failure}")))?
            .into(),
    ))
}

pub(super) fn schema(
    results: &Results,
    environment: &Environment,
    given: &str,
) -> Result<Value, Suspend> {
    let (name, schema) = document::named(results, environment, "--json-schema", given)?;
    let refuse = |why: &dyn core::fmt::Display| {
        Error::invalid(format!("{name} is not a usable JSON Schema: {why}"))
    };
    if !schema.is_object() || !crate::util::text::is_shallow(&schema) {
        return Err(refuse(&"it must be an object of at most 64 levels").into());
    }
    results
        .ask(Op::Validate {
            schema: schema.clone(),
            values: Vec::new(),
        })?
        .as_ref()
        .map_err(|failure| refuse(failure))?;
    Ok(schema)
}

pub(super) fn agents(
    results: &Results,
    environment: &Environment,
    given: &str,
) -> Result<BTreeMap<String, AgentDefinition>, Suspend> {
    let (name, agents) = document::named(results, environment, "--agents", given)?;
    let agents = BTreeMap::<String, AgentDefinition>::deserialize(agents)
        .map_err(|error| Error::invalid(format!("{name}: {error}")))?;
    // A subagent shares its parent's gate, so a narrower one of its own cannot be kept.
    for (id, agent) in &agents {
        let scoped = agent
            .tools
            .iter()
            .chain(&agent.disallowed_tools)
            .flatten()
            .find(|rule| rule.contains('('));
        let narrower = agent
            .permission_mode
            .as_ref()
            .filter(|mode| matches!(mode.as_str(), "plan" | "dontAsk"));
        if let Some(limit) = scoped.or(narrower) {
            return Err(Error::invalid(format!(
                "{name}: {id} cannot have {limit} of its own; name whole tools instead"
            ))
            .into());
        }
    }
    Ok(agents)
}
