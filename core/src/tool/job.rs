//! How a call runs: a [`Job`] is a small state machine, which the kernel drives.
//!
//! Each time it is driven, a job gives a [`Step`]: wait for an operation, ask a question, or
//! finish. So "edit a file" is a read, a splice in the core, and a write, and a runtime needs to
//! know no tool.

use super::background::Background;
use super::mcp::Reach;
use super::{Backups, Notices, Server};
use crate::frame::{Answer, Preview, Question, ToolOutput};
use crate::hook::{Caller, FileEdit, Hook};
use crate::io::{Failure, Id, Op, Outcome, Returned};
use crate::mcp::Servers;
use crate::model::Reply;
use crate::permission::{Access, Facts, Gate, Permissions, Policy};
use crate::prelude::*;
use crate::process::ChildEnv;
use crate::project::{AgentDefinition, Layout, Library};
use crate::scheduler::{Scheduler, Wake};

/// A call whose input has been checked, and which has done nothing yet.
pub(crate) struct Plan {
    /// What the gate judges. The job must touch nothing beyond it.
    pub access: Access,
    /// Started only if the call is allowed.
    pub job: Box<dyn Job>,
}

impl Plan {
    /// Never fails. It gives a `Result` so that it can be the last line of a tool's `plan`.
    pub(super) fn new(access: Access, job: impl Job + 'static) -> Result<Plan, String> {
        Ok(Plan {
            access,
            job: Box::new(job),
        })
    }
}

/// What the kernel lends a job for one step.
pub(crate) struct Cx<'a> {
    /// Operations that are started here belong to the call.
    pub scheduler: &'a mut Scheduler,
    /// Mutable so that a job can record a scratch directory that it had made, or a skill's rules.
    pub permissions: &'a mut Permissions,
    /// The directory and the variables that a child process gets.
    pub child_env: &'a ChildEnv,
    /// Whether the session is in plan mode, whatever the mode of its tree is.
    pub is_planning: bool,
    /// Whether the session has the Bash tool.
    pub has_shell: bool,
    /// A file of shell code that `SessionStart` hooks may have written, to run before each command.
    pub env_file: Option<&'a str>,
    /// The skills, and the named subagents that `Agent` may start.
    pub library: &'a Library,
    pub layout: &'a Layout,
    pub servers: &'a Servers,
    /// See [`Reach::agents`].
    pub agents: &'a [AgentDefinition],
    pub notices: &'a mut Notices,
    /// For a job that makes calls of its own.
    pub hooks: &'a [Hook],
    pub caller: Caller<'a>,
    /// Takes over the processes that outlast a call.
    pub background: &'a mut Background,
    pub backups: &'a mut Backups,
    /// `None` if the model is a script.
    pub server: Option<Server<'a>>,
    /// What the gate judged this call by.
    pub facts: &'a Facts,
    /// Each file's stamp when the model last saw it.
    pub stamps: &'a BTreeMap<String, String>,
    /// The id of the call's item in the transcript.
    pub item: &'a str,
    /// The model's id for the call. It is empty for a prompt's job.
    pub call_id: &'a str,
}

impl Cx<'_> {
    pub(super) fn policy(&self) -> &Policy {
        self.permissions.policy_for(self.is_planning)
    }

    pub(super) fn reach(&self) -> Reach<'_> {
        Reach {
            servers: self.servers,
            policy: self.policy(),
            agents: self.agents,
        }
    }

    /// For a job that comes across more files than the one that the gate judged.
    pub(super) fn gate(&self) -> Gate<'_> {
        Gate {
            policy: self.policy(),
            facts: self.facts,
        }
    }

    /// Where a path led when the gate judged it. A job uses this and not the path as it was
    /// written, so pointing that symlink elsewhere after the verdict does not redirect the call.
    pub(super) fn real_path(&self, path: &str) -> String {
        self.gate().real(path).into()
    }

    /// Starts an operation, and waits for it.
    pub(super) fn start(&mut self, op: Op) -> Step {
        Step::Wait(self.scheduler.start(op))
    }
}

/// What a job needs next.
pub(crate) enum Step {
    /// News of this operation, through [`Job::wake`]. An interrupt cancels it.
    Wait(Id),
    /// A person's or a host's answer, through [`Job::answer`].
    Ask(Question),
    /// Nothing: the call starts again with this input, from its hooks and the gate.
    Redo(Value),
    /// Nothing: the job is dropped.
    Done(Finished),
}

/// How a call ended, well or not.
pub(crate) struct Finished {
    /// What the model is told.
    pub output: ToolOutput,
    /// Goes into the item's `meta`, which is journaled and not sent to the model.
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
    /// A result that took a reply of the model's, whose tokens and cost the kernel then counts.
    pub(super) fn paid(output: ToolOutput, reply: &Reply) -> Finished {
        let mut meta = json!({"usage": reply.usage});
        if let Some(cost) = reply.cost {
            meta["reportedCost"] = cost.dollars().into();
        }
        Finished { output, meta }
    }

    /// A result after which the model knows a file as it was at `stamp`. It comes back to later
    /// calls in [`Cx::stamps`], in a resumed session too.
    pub(super) fn stamped(output: ToolOutput, path: &str, stamp: &str) -> Finished {
        Finished {
            output,
            meta: json!({"file": {"path": path, "stamp": stamp}}),
        }
    }
}

/// The files that a call read or changed, by its `meta`. Each has a `path`, and a `stamp` if the
/// model knows it as it then was.
pub(crate) fn files_in(meta: &Value) -> impl Iterator<Item = &Value> {
    let several = meta["files"].as_array().into_iter().flatten();
    meta.get("file").into_iter().chain(several)
}

impl Step {
    pub(super) fn ok(text: impl Into<String>) -> Step {
        Step::Done(ToolOutput::ok(text).into())
    }

    pub(super) fn error(text: impl Into<String>) -> Step {
        Step::Done(ToolOutput::error(text).into())
    }

    /// For a wake that is not the answer that the job was waiting for. `doing` completes "Cannot".
    pub(super) fn failed(doing: &str, wake: Wake) -> Step {
        let outcome = match wake {
            Wake::Done(outcome) => outcome,
            _ => Ok(Returned::Nothing),
        };
        Step::error(format!("Cannot {doing}: {}", Failure::of(outcome)))
    }
}

/// The result of a call that was stopped. The APIs demand a result for every call.
pub(crate) const INTERRUPTED: &str = "The call was interrupted before it finished.";

/// The steps of one allowed call.
pub(crate) trait Job: Send {
    /// Called once, when the call has been allowed and its start is in the journal.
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
    /// That may have succeeded all the same.
    fn stopped(&mut self, _outcome: Outcome) -> Finished {
        ToolOutput::error(INTERRUPTED).into()
    }

    /// What must still be done after it was stopped. Nobody waits for that.
    fn clean_up(&mut self, _cx: &Cx) -> Option<Op> {
        None
    }

    /// What a permission question shows. A call that writes a file is given that file's bytes, if
    /// it exists. An error says why the call could not work, which may spare the question.
    fn preview(&self, _cwd: &str, _old: Option<&[u8]>) -> Result<Option<Preview>, String> {
        Ok(None)
    }

    /// What it would do to each file, for the hooks that match `Edit` or `Write`.
    fn edits(&self) -> Vec<FileEdit> {
        Vec::new()
    }
}
