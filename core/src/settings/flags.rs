//! Reads and checks the flags that have no key in the settings, and so go straight into the
//! [`Profile`](super::Profile).

use core::fmt::Display;

use super::Notice;
use super::document::{self, Given};
use crate::config::{Environment, Options};
use crate::frame::Error;
use crate::io::Op;
use crate::lookup::{Results, Suspend};
use crate::model::Thinking;
use crate::permission::rule::{canonical_name, split_list};
use crate::prelude::*;
use crate::project::AgentDefinition;
use crate::tool;
use crate::util::json::is_storable;
use crate::util::path;

/// The largest `--system-prompt-file`.
const PROMPT_FILE_BYTES: u64 = 4 << 20;

/// What the flags say about tools. A reopened session keeps its list of tools whatever the settings
/// say, for the sake of the prompt cache, so only these can change it.
pub(crate) struct ToolFlags {
    /// The built-in tools that `--tools` chose, or `None` without that flag.
    pub chosen: Option<Vec<String>>,
    /// The tools that `--allowed-tools` has a rule for.
    pub allowed: Vec<String>,
    /// Whether `--disallowed-tools` was given.
    pub has_denials: bool,
}

impl ToolFlags {
    pub(super) fn new(options: &Options, notices: &mut Vec<Notice>) -> ToolFlags {
        let chosen = options.tools.as_deref();
        let allowed = options
            .allowed_tools
            .iter()
            .flat_map(|list| split_list(list))
            .filter_map(|rule| rule.split('(').next());
        ToolFlags {
            chosen: chosen.map(|list| builtin_tools(list, notices)),
            allowed: allowed.map(String::from).collect(),
            has_denials: !options.disallowed_tools.is_empty(),
        }
    }
}

/// The built-in tools that a list names. `default` stands for them all.
fn builtin_tools(list: &str, notices: &mut Vec<Notice>) -> Vec<String> {
    let mut chosen = Vec::new();
    for name in split_list(list).into_iter().map(canonical_name) {
        match tool::builtin(name) {
            Some(tool) => chosen.push(tool.name.into()),
            None if name == "default" => {
                chosen.extend(tool::names().into_iter().map(String::from));
            }
            // The flag does not narrow a server's tools, but naming one is no mistake.
            None if name.starts_with("mcp__") => {}
            None => {
                let text = format!("--tools: bingo has no {name} tool, so it is passed over");
                notices.push(("UNKNOWN_TOOL", text));
            }
        }
    }
    chosen
}

/// Combines `--thinking` with `--max-thinking-tokens`.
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

/// `--system-prompt`, or else the text of `--system-prompt-file`.
pub(super) fn system_prompt(
    results: &Results,
    environment: &Environment,
    options: &Options,
) -> Result<Option<String>, Suspend> {
    if let Some(prompt) = &options.system_prompt {
        return Ok(Some(prompt.clone()));
    }
    let Some(file) = &options.system_prompt_file else {
        return Ok(None);
    };
    let path = path::absolute(&environment.cwd, environment.home(), file);
    match results.text(&path, PROMPT_FILE_BYTES)? {
        Ok(text) => Ok(Some(text.into())),
        Err(failure) => Err(Error::invalid(format!("{file}: {failure}")).into()),
    }
}

/// `--json-schema`. The runtime compiles it here, so that a bad one fails before a model is paid.
pub(crate) fn schema(
    results: &Results,
    environment: &Environment,
    options: &Options,
) -> Result<Option<Value>, Suspend> {
    let Some(argument) = &options.json_schema else {
        return Ok(None);
    };
    let Given { name, value } = document::given(results, environment, "--json-schema", argument)?;
    let refuse =
        |why: &dyn Display| Error::invalid(format!("{name} is not a usable JSON Schema: {why}"));
    if !value.is_object() || !is_storable(&value) {
        return Err(refuse(&"it must be an object of at most 64 levels").into());
    }
    let validate_nothing = Op::Validate {
        schema: value.clone(),
        values: Vec::new(),
    };
    match results.ask(validate_nothing)? {
        Ok(_) => Ok(Some(value)),
        Err(failure) => Err(refuse(failure).into()),
    }
}

/// The kinds of subagent that `--agents` defines, by name.
pub(super) fn agents(
    results: &Results,
    environment: &Environment,
    options: &Options,
) -> Result<BTreeMap<String, AgentDefinition>, Suspend> {
    let Some(argument) = &options.agents else {
        return Ok(BTreeMap::new());
    };
    let Given { name, value } = document::given(results, environment, "--agents", argument)?;
    let agents = BTreeMap::<String, AgentDefinition>::deserialize(value)
        .map_err(|error| Error::invalid(format!("{name}: {error}")))?;
    for (id, agent) in &agents {
        if let Some(limit) = unenforceable_limit(agent) {
            let why = format!("{id} cannot have {limit} of its own; name whole tools instead");
            return Err(Error::invalid(format!("{name}: {why}")).into());
        }
    }
    Ok(agents)
}

/// A subagent shares its parent's permissions, so it cannot be held to a rule for part of a tool,
/// or to a stricter mode. Gives the first that it asks for.
fn unenforceable_limit(agent: &AgentDefinition) -> Option<&String> {
    let mut rules = agent.tools.iter().chain(&agent.disallowed_tools).flatten();
    let partial_rule = rules.find(|rule| rule.contains('('));
    let mode = agent.permission_mode.as_ref();
    let stricter_mode = mode.filter(|mode| matches!(mode.as_str(), "plan" | "dontAsk"));
    partial_rule.or(stricter_mode)
}
