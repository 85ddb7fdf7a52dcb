//! Processes that outlast the call that started them. They end with the session.

use crate::io::{Id, Op, Spawn};
use crate::prelude::*;
use crate::scheduler::{Owner, Scheduler, Wake};
use crate::util::text::Clipped;

const FILE_BYTES: usize = 60_000;
const RUNNING_LIMIT: usize = 32;
const GATHER_MS: u64 = 10;

pub(crate) struct Background {
    owner: Owner,
    tasks: BTreeMap<String, Task>,
    started: u32,
}

struct Task {
    /// Until its process group is empty.
    child: Option<Id>,
    path: String,
    output: Clipped,
    file: File,
}

/// Output is gathered for a moment before it is written, so the file does not depend on how the
/// output was cut.
#[derive(Clone, Copy)]
enum File {
    Current,
    Gathering(Id),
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

    pub(crate) fn start(
        &mut self,
        scheduler: &mut Scheduler,
        spawn: Spawn,
        scratch: &str,
    ) -> Result<String, String> {
        if self
            .tasks
            .values()
            .filter(|task| task.child.is_some())
            .count()
            == RUNNING_LIMIT
        {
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
            output: Clipped::new(FILE_BYTES),
            file: File::Current,
        };
        scheduler.acting_as(self.owner, |scheduler| {
            task.save(scheduler);
            task.child = Some(scheduler.start(Op::Spawn(spawn)));
        });
        self.tasks.insert(name, task);
        Ok(report)
    }

    /// Gives up a task: its process if that still runs, and its output so far.
    pub(crate) fn release(&mut self, name: &str) -> Option<(Option<Id>, Clipped)> {
        self.tasks
            .remove(name)
            .map(|task| (task.child, task.output))
    }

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
            Wake::Done(Ok(_)) => return self.child = None,
            Wake::Head { .. } | Wake::Alarm => return,
        }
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
