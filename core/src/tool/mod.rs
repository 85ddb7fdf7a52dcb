//! The tools. Each turns a model's input into what it would touch and a job of primitive steps.

mod agent;
mod ask;
pub(crate) mod background;
mod bash;
mod edit;
mod glob;
mod grep;
pub(crate) mod image;
pub(crate) mod mcp;
mod read;
mod rewrite;
pub(crate) mod structured;
mod task_stop;
mod write;

pub(crate) use agent::{AGENT, AgentDefinition};
pub(crate) use ask::ASK;
pub(crate) use rewrite::FILE_LIMIT;

use crate::frame::{Answer, Preview, Question, ToolOutput, ToolSpec};
use crate::io::{Failure, Id, Outcome};
use crate::permission::Permissions;
use crate::permission::{Access, Gate, Policy, RealPaths};
use crate::prelude::*;
use crate::process::ChildEnv;
use crate::scheduler::{Scheduler, Wake};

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

pub(crate) struct Plan {
    pub access: Access,
    pub job: Box<dyn Job>,
}

impl Plan {
    fn new(access: Access, job: impl Job + 'static) -> Result<Plan, String> {
        Ok(Plan {
            access,
            job: Box::new(job),
        })
    }
}

/// What a job works with.
pub(crate) struct Cx<'a> {
    pub scheduler: &'a mut Scheduler,
    pub permissions: &'a mut Permissions,
    pub child_env: &'a ChildEnv,
    pub agents: &'a BTreeMap<String, AgentDefinition>,
    pub background: &'a mut background::Background,
    /// The paths of this call, as the gate judged them.
    pub real: &'a RealPaths,
    /// Each file's stamp when the model last saw it.
    pub stamps: &'a BTreeMap<String, String>,
    /// The call's item.
    pub item: &'a str,
}

impl Cx<'_> {
    fn policy(&self) -> &Policy {
        self.permissions.policy()
    }

    fn gate(&self) -> Gate<'_> {
        Gate {
            policy: self.policy(),
            real: self.real,
        }
    }

    fn real_path(&self, path: &str) -> String {
        self.gate().real(path).into()
    }

    fn start(&mut self, op: crate::io::Op) -> Step {
        Step::Wait(self.scheduler.start(op))
    }
}

pub(crate) enum Step {
    Wait(Id),
    Ask(Question),
    Done(Finished),
}

pub(crate) struct Finished {
    pub output: ToolOutput,
    /// Goes into the item's `meta`.
    pub meta: Value,
}

impl From<ToolOutput> for Finished {
    fn from(output: ToolOutput) -> Finished {
        Finished {
            output,
            meta: Value::Null,
        }
    }
}

impl Finished {
    fn stamped(output: ToolOutput, path: &str, stamp: &str) -> Finished {
        Finished {
            output,
            meta: json!({"file": {"path": path, "stamp": stamp}}),
        }
    }
}

impl Step {
    fn ok(text: impl Into<String>) -> Step {
        Step::Done(ToolOutput::ok(text).into())
    }

    fn error(text: impl Into<String>) -> Step {
        Step::Done(ToolOutput::error(text).into())
    }

    /// For a wake that is not the answer that the job was waiting for.
    fn failed(doing: &str, wake: Wake) -> Step {
        let outcome = if let Wake::Done(outcome) = wake {
            outcome
        } else {
            Ok(crate::io::Returned::Nothing)
        };
        Step::error(format!("Cannot {doing}: {}", Failure::of(outcome)))
    }
}

pub(crate) const INTERRUPTED: &str = "The call was interrupted before it finished.";

/// The steps of one allowed call.
pub(crate) trait Job: Send {
    fn start(&mut self, cx: &mut Cx) -> Step;

    /// Takes news of the id that it waits for.
    fn wake(&mut self, cx: &mut Cx, wake: Wake) -> Step;

    /// Takes the answer to the question that it asked.
    fn answer(&mut self, _answer: Answer) -> Step {
        Step::error("The tool asked nothing.")
    }

    /// Takes output that comes while it is being stopped.
    fn last_output(&mut self, _bytes: &[u8]) {}

    /// Says how things stand after the operation that it waited for was cancelled, and has closed.
    fn stopped(&mut self, _outcome: Outcome) -> Finished {
        ToolOutput::error(INTERRUPTED).into()
    }

    /// What a permission question shows. A call that writes a file is given that file's bytes, if
    /// it exists.
    fn preview(&self, _cwd: &str, _old: Option<&[u8]>) -> Result<Option<Preview>, String> {
        Ok(None)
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
