//! The tools that the model can call, one file each.
//!
//! A tool does no I/O. It turns the model's input into a [`Plan`]: what the call would touch, for
//! the permission gate, and a [`Job`] that the kernel steps through once the call is allowed.
//!
//! # Adding a tool
//!
//! 1. Write a file with a `static` [`Tool`]. Its `plan` checks the input, and gives the call's
//!    [`Access`](crate::permission::Access) and its job. [`glob`] is a short one to copy, and a
//!    tool that changes a file needs only a [`rewrite::Change`].
//! 2. Declare the module below, and add a row to [`BUILTINS`].
//!
//! The gate judges a new tool by its `Access`, so the rules about paths and commands hold for it
//! from the start: `Edit(./x/**)` covers any tool that writes a path. In a rule that names the new
//! tool itself, what stands in parentheses is compared with the value of `Access::Free`.
//!
//! Two kinds of tool have no row, because their schemas are known only at run time: those of
//! [`mcp`] servers, and the [`structured`] answer.

mod agent;
mod ask;
pub(crate) mod background;
mod bash;
mod edit;
mod exit_plan;
mod glob;
mod grep;
pub(crate) mod image;
mod inspect;
mod job;
mod listing;
pub(crate) mod mcp;
pub(crate) mod mend;
mod nearest;
mod neighbours;
mod notebook;
mod notices;
mod output;
mod patch;
mod read;
mod rewrite;
mod skill;
pub(crate) mod structured;
mod task_stop;
pub(crate) mod todo;
mod web_fetch;
mod web_search;
mod write;

pub(crate) use agent::AGENT;
pub(crate) use ask::ASK;
pub(crate) use bash::BASH;
pub(crate) use exit_plan::EXIT_PLAN_MODE;
pub(crate) use inspect::{Inspection, Inspector};
pub(crate) use job::{Cx, Finished, INTERRUPTED, Job, Plan, Step, files_in};
pub(crate) use notices::Notices;
pub(crate) use rewrite::{Backups, FILE_LIMIT, changed_lines};
pub(crate) use skill::{Expansion, SKILL};
pub(crate) use web_search::Server;

use serde::de::DeserializeOwned;

use crate::frame::{Part, ToolOutput, ToolSpec};
use crate::model::Api;
use crate::permission::Policy;
use crate::prelude::*;
use crate::util::json::with_whole_numbers;
use crate::util::path;
use crate::util::text::{head, one_line};

/// How much of a task's description is kept.
pub(crate) const DESCRIPTION_BYTES: usize = 500;

/// The built-in tools, in the order in which the model is offered them.
pub(crate) static BUILTINS: &[&Tool] = &[
    &read::READ,
    &edit::EDIT,
    &write::WRITE,
    &patch::APPLY_PATCH,
    &notebook::NOTEBOOK_EDIT,
    &glob::GLOB,
    &grep::GREP,
    &BASH,
    &task_stop::TASK_STOP,
    &web_fetch::WEB_FETCH,
    &web_search::WEB_SEARCH,
    &AGENT,
    &ASK,
    &todo::TODO_WRITE,
    &SKILL,
    &EXIT_PLAN_MODE,
];

/// All that the rest of bingo knows about a built-in tool.
pub(crate) struct Tool {
    /// Claude Code's, as are the input's fields, so that its rules and hooks carry over.
    pub name: &'static str,
    /// For the model. It is sent with every request, so each word costs tokens.
    description: &'static str,
    /// The input's JSON Schema. It guides the model and the [`mend`]ing of its calls, and is not
    /// enforced: `plan` does the checking.
    schema: fn() -> Value,
    /// The fields that it takes besides, with their types. Models know them without being told.
    unlisted: &'static [(&'static str, &'static str)],
    /// Whether calls of it may run beside each other. If not, they keep the model's order.
    pub parallel: bool,
    /// Whether a call changes nothing, so that one which failed before it would fail after it too.
    pub only_looks: bool,
    /// Whether a session that starts on this API and model is offered it.
    pub suits: fn(&Api, model: &str) -> bool,
    /// The input's field that sums a call up for a person. With `None`, the whole input is shown.
    summary_field: Option<&'static str>,
    /// The input's field that hosts and hooks expect to be an absolute path.
    path_field: Option<&'static str>,
    /// Gives a result that is no error the structure that hosts and hooks expect of this tool.
    detail: Option<Detail>,
    /// Checks an input, and plans the call. An error is the call's result, so it should tell the
    /// model what to change. It may run more than once for a call, since a hook or an approval can
    /// replace the input.
    pub plan: fn(&Value, &Policy) -> Result<Plan, String>,
}

type Detail = fn(input: &Value, text: &str, meta: &Value) -> Value;

/// What a tool's row starts from.
const USUAL: Tool = Tool {
    name: "",
    description: "",
    schema: || Value::Null,
    unlisted: &[],
    parallel: false,
    only_looks: false,
    suits: |_, _| true,
    summary_field: None,
    path_field: None,
    detail: None,
    plan: |_, _| Err(String::new()),
};

impl Tool {
    /// The tool as the model is offered it.
    pub(crate) fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: self.name.into(),
            description: self.description.into(),
            input_schema: (self.schema)(),
        }
    }
}

fn all() -> impl Iterator<Item = &'static Tool> {
    BUILTINS.iter().chain(&mcp::TOOLS).copied()
}

/// The names of the built-in tools, for the rules' parser.
pub(crate) fn names() -> Vec<&'static str> {
    all().map(|tool| tool.name).collect()
}

/// Looks a tool up by its exact name. Aliases, such as `Task`, are the caller's to resolve.
pub(crate) fn builtin(name: &str) -> Option<&'static Tool> {
    all().find(|tool| tool.name == name)
}

/// A call on one short line, for a person: `Bash(cargo test)`.
pub(crate) fn summary(name: &str, input: &Value) -> String {
    describe(name, input, 160)
}

/// A call on one line, with at most `bytes` of its input. The input may be malformed, and what it
/// holds cannot move a terminal's cursor.
pub(crate) fn describe(name: &str, input: &Value, bytes: usize) -> String {
    let field = builtin(name).and_then(|tool| tool.summary_field);
    let text = match field.and_then(|field| input[field].as_str()) {
        Some(text) => text.into(),
        None => input.to_string(),
    };
    one_line(&format!("{name}({})", head(&text, bytes)))
}

/// An input as hosts and hooks expect it, so that they can check where a file is by how its path
/// starts. A path that starts with `~` is left as it is.
pub(crate) fn with_absolute_path(name: &str, input: &Value, cwd: &str) -> Value {
    let mut input = input.clone();
    if let Some(field) = builtin(name).and_then(|tool| tool.path_field)
        && let Some(Value::String(file)) = input.get_mut(field)
        && !file.starts_with('~')
    {
        *file = path::join(cwd, file.trim_start_matches("./"));
    }
    input
}

/// The structured result of a call that succeeded, if its tool has one.
pub(crate) fn detail(
    (name, input): (&str, &Value),
    output: &ToolOutput,
    meta: &Value,
    cwd: &str,
) -> Option<Value> {
    let detail = builtin(name)?.detail.filter(|_| !output.is_error)?;
    let input = with_absolute_path(name, input, cwd);
    Some(detail(&input, &Part::join(&output.parts), meta))
}

/// What Claude Code's hooks are given for a result that has no [`detail`].
pub(crate) fn response(name: &str, output: &ToolOutput) -> Value {
    let text = Part::join(&output.parts);
    if mcp::is_tool_name(name) {
        mcp::hook_response(&text)
    } else {
        json!({"content": text})
    }
}

/// Reads a tool's input. Unknown fields are ignored, since models send some that only Claude Code
/// has.
fn input<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(with_whole_numbers(value.clone()))
        .map_err(|error| format!("The input is wrong: {}.", head(&error.to_string(), 1000)))
}

/// Makes a path from the model absolute. Its `..` and symlinks stay, for the runtime to follow.
fn locate(policy: &Policy, file: &str) -> Result<String, String> {
    if file.is_empty() || file.len() > 4096 || file.contains('\0') {
        return Err("The path must have 1 to 4096 bytes, and no NUL.".into());
    }
    Ok(path::absolute(&policy.cwd, policy.home.as_deref(), file))
}

/// Where a search starts: at the path that the model gave, or else in the session's directory.
fn locate_root(policy: &Policy, root: Option<&str>) -> Result<String, String> {
    match root {
        None | Some("") => locate(policy, "."),
        Some(root) => locate(policy, root),
    }
}

/// The JSON Schema of an object.
fn object(required: &[&str], properties: Value) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}
