//! Processes that outlast the call that started them. They end with the session.
//!
//! `Bash` starts a task, and `TaskStop` ends one. In between, its output is kept in a file in the
//! scratch directory, which the model reads with `Read`.

use super::output::Output;
use crate::io::{Id, Op, Spawn};
use crate::prelude::*;
use crate::scheduler::{Owner, Scheduler, Wake};

/// How much of a task's output is kept: half from its start, and half from its end.
const FILE_BYTES: usize = 60_000;
/// Keeps a model that is in a loop from starting processes without end.
const RUNNING_LIMIT: usize = 32;
/// How long output waits for more before the file is written.
const GATHER_MS: u64 = 10;

/// The background tasks of a session and its subagents.
pub(crate) struct Background {
    /// Whose name their operations run in, so that their news comes here and not to a call.
    owner: Owner,
    /// By the id that the model knows. One that has ended stays until it is released.
    tasks: BTreeMap<String, Task>,
    /// How many there have been, for the next id.
    started: u32,
}

struct Task {
    /// `None` once its process group is empty.
    child: Option<Id>,
    /// The file that `output` is saved to, whole each time.
    path: String,
    output: Output,
    file: File,
}

/// What is left of a task that has been given up.
pub(super) struct Released {
    /// Its process, if that still runs. Stopping it is the caller's job.
    pub child: Option<Id>,
    /// All that it has printed so far, whether or not that is in the file.
    pub output: Output,
}

/// How a task's file stands to its output.
///
/// Output is gathered for a moment before it is written, so the file does not depend on how the
/// output was cut.
#[derive(Clone, Copy)]
enum File {
    /// It has all of the output.
    Current,
    /// It will be written when this timer rings.
    Gathering(Id),
    /// It is being written. With `is_behind`, more output has come since, and needs another write.
    Writing { op: Id, is_behind: bool },
}

impl Background {
    pub(crate) fn new(owner: Owner) -> Background {
        Background {
            owner,
            tasks: BTreeMap::new(),
            started: 0,
        }
    }

    /// Takes over whatever a finished shell left running.
    pub(crate) fn adopt(&self, scheduler: &mut Scheduler, child: Id) {
        scheduler.hand_over(child, self.owner);
    }

    /// Starts a task. Either way, the text is the call's result.
    pub(crate) fn start(
        &mut self,
        scheduler: &mut Scheduler,
        spawn: Spawn,
        scratch: &str,
    ) -> Result<String, String> {
        let running = self.tasks.values().filter(|task| task.child.is_some());
        if running.count() == RUNNING_LIMIT {
            return Err(format!(
                "{RUNNING_LIMIT} background commands are running. Stop one with TaskStop first."
            ));
        }
        self.started += 1;
        // A resumed session may remember the ids of an earlier run.
        let name = format!("b{}{:04x}", self.started, scheduler.random.u16(..));
        let path = format!("{scratch}/{name}.output");
        let report = format!(
            "Command running in background with ID: {name}. Output is being written to: {path}"
        );
        let mut task = Task {
            child: None,
            path,
            output: Output::new(FILE_BYTES, 0),
            file: File::Current,
        };
        scheduler.acting_as(self.owner, |scheduler| {
            // The model may read the file before there is any output.
            task.save(scheduler);
            task.child = Some(scheduler.start(Op::Spawn(spawn)));
        });
        self.tasks.insert(name, task);
        Ok(report)
    }

    /// Gives up the task with this id, if there is one.
    pub(super) fn release(&mut self, name: &str) -> Option<Released> {
        let Task { child, output, .. } = self.tasks.remove(name)?;
        Some(Released { child, output })
    }

    /// Takes news of a task's child, timer or write. That of an adopted process is dropped.
    pub(crate) fn wake(&mut self, scheduler: &mut Scheduler, id: Id, wake: &Wake) {
        for task in self.tasks.values_mut() {
            match task.file {
                _ if task.child == Some(id) => task.handle_child(scheduler, wake),
                File::Gathering(timer) if timer == id => task.save(scheduler),
                File::Writing { op, is_behind } if op == id => {
                    task.file = if is_behind {
                        File::Gathering(scheduler.timer(GATHER_MS))
                    } else {
                        File::Current
                    };
                }
                _ => {}
            }
        }
    }
}

impl Task {
    fn handle_child(&mut self, scheduler: &mut Scheduler, wake: &Wake) {
        match wake {
            Wake::Output(_, bytes) => self.output.push(bytes),
            Wake::Exited(status) => self
                .output
                .push(format!("\n[exited with code {status}]\n").as_bytes()),
            Wake::Done(Err(failure)) => {
                self.child = None;
                self.output.push(format!("\n[{failure}]\n").as_bytes());
            }
            Wake::Done(Ok(_)) => {
                self.child = None;
                return;
            }
            Wake::Head { .. } | Wake::Alarm => return,
        }
        // The output has grown, so the file must follow.
        self.file = match self.file {
            File::Current => File::Gathering(scheduler.timer(GATHER_MS)),
            File::Writing { op, .. } => File::Writing {
                op,
                is_behind: true,
            },
            gathering @ File::Gathering(_) => gathering,
        };
    }

    fn save(&mut self, scheduler: &mut Scheduler) {
        let op = scheduler.start(Op::Save {
            path: self.path.clone(),
            bytes: self.output.text().into_bytes(),
        });
        self.file = File::Writing {
            op,
            is_behind: false,
        };
    }
}
