//! The tools. Each turns a model's input into what it would touch and a job of primitive steps.

mod agent;
mod ask;
pub(crate) mod background;
mod bash;
mod edit;
mod glob;
mod grep;
pub(crate) mod image;
mod job;
pub(crate) mod mcp;
mod read;
mod rewrite;
pub(crate) mod structured;
mod task_stop;
mod write;

pub(crate) use agent::{AGENT, AgentDefinition};
pub(crate) use ask::ASK;
pub(crate) use job::{Cx, Finished, INTERRUPTED, Job, Plan, Step};
pub(crate) use rewrite::FILE_LIMIT;

use crate::frame::{ToolOutput, ToolSpec};
use crate::permission::Policy;
use crate::prelude::*;

pub(crate) struct Tool {
    pub name: &'static str,
    description: &'static str,
    /// The input's JSON Schema.
    schema: fn() -> Value,
    /// Whether calls of it may run beside each other.
    pub parallel: bool,
    pub plan: fn(&Value, &Policy) -> Result<Plan, String>,
}

pub(crate) static BUILTINS: &[&Tool] = &[
    &read::READ,
    &edit::EDIT,
    &write::WRITE,
    &glob::GLOB,
    &grep::GREP,
    &bash::BASH,
    &task_stop::TASK_STOP,
    &AGENT,
    &ASK,
];

/// The names of the built-in tools, for the rules' parser.
pub(crate) fn names() -> Vec<&'static str> {
    BUILTINS.iter().map(|tool| tool.name).collect()
}

pub(crate) fn builtin(name: &str) -> Option<&'static Tool> {
    BUILTINS.iter().copied().find(|tool| tool.name == name)
}

impl Tool {
    pub(crate) fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: self.name.into(),
            description: self.description.into(),
            input_schema: (self.schema)(),
        }
    }
}

/// A call on one line, for a person.
pub(crate) fn summary(name: &str, input: &Value) -> String {
    describe(name, input, 160)
}

pub(crate) fn describe(name: &str, input: &Value, bytes: usize) -> String {
    let main = ["command", "file_path", "pattern", "description", "task_id"]
        .into_iter()
        .find_map(|key| input[key].as_str());
    let main = main
        .filter(|_| builtin(name).is_some())
        .map_or_else(|| input.to_string(), String::from);
    crate::util::text::one_line(&format!(
        "{name}({})",
        crate::util::text::head(&main, bytes)
    ))
}

/// An input as hosts and hooks expect it, so that they can check where a file is by how its path
/// starts.
pub(crate) fn with_absolute_path(name: &str, input: &Value, cwd: &str) -> Value {
    let mut input = input.clone();
    if let Some(Value::String(path)) = input
        .get_mut("file_path")
        .filter(|_| builtin(name).is_some())
        && !path.starts_with('~')
    {
        *path = crate::util::path::join(cwd, path.trim_start_matches("./"));
    }
    input
}

/// A result in the shape that Claude Code's hooks are given.
pub(crate) fn response(name: &str, output: &ToolOutput) -> Value {
    let text = crate::frame::Part::join(&output.parts);
    match name {
        "Bash" => json!({"stdout": text, "stderr": "", "interrupted": false}),
        _ if name.starts_with("mcp__") => json!([{"type": "text", "text": text}]),
        _ => json!({"content": text}),
    }
}

fn input<T: serde::de::DeserializeOwned>(value: &Value) -> Result<T, String> {
    T::deserialize(crate::util::text::with_whole_numbers(value.clone()))
        .map_err(|error| format!("The input is wrong: {error}."))
}

fn locate(policy: &Policy, path: &str) -> Result<String, String> {
    if path.is_empty() || path.len() > 4096 || path.contains('\0') {
        return Err("The path must have 1 to 4096 bytes, and no NUL.".into());
    }
    Ok(crate::util::path::absolute(
        &policy.cwd,
        policy.home.as_deref(),
        path,
    ))
}

fn object(required: &[&str], properties: Value) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}
