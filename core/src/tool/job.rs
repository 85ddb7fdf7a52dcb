use super::{AgentDefinition, background};
use crate::frame::{Answer, Preview, Question, ToolOutput};
use crate::io::{Failure, Id, Outcome};
use crate::permission::{Access, Gate, Permissions, Policy, RealPaths};
use crate::prelude::*;
use crate::process::ChildEnv;
use crate::scheduler::{Scheduler, Wake};

pub(crate) struct Plan {
    pub access: Access,
    pub job: Box<dyn Job>,
}

impl Plan {
    pub(super) fn new(access: Access, job: impl Job + 'static) -> Result<Plan, String> {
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
    pub(super) fn policy(&self) -> &Policy {
        self.permissions.policy()
    }

    pub(super) fn gate(&self) -> Gate<'_> {
        Gate {
            policy: self.policy(),
            real: self.real,
        }
    }

    pub(super) fn real_path(&self, path: &str) -> String {
        self.gate().real(path).into()
    }

    pub(super) fn start(&mut self, op: crate::io::Op) -> Step {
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
    pub(super) fn stamped(output: ToolOutput, path: &str, stamp: &str) -> Finished {
        Finished {
            output,
            meta: json!({"file": {"path": path, "stamp": stamp}}),
        }
    }
}

impl Step {
    pub(super) fn ok(text: impl Into<String>) -> Step {
        Step::Done(ToolOutput::ok(text).into())
    }

    pub(super) fn error(text: impl Into<String>) -> Step {
        Step::Done(ToolOutput::error(text).into())
    }

    /// For a wake that is not the answer that the job was waiting for.
    pub(super) fn failed(doing: &str, wake: Wake) -> Step {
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
