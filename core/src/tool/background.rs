//! Processes that outlast the call that started them. They end with the session.
//!
//! `Bash` starts a task, and `TaskStop` ends one. In between, its output is kept in a file in the
//! scratch directory, which the model reads with `Read`.

use super::output::Output;
use crate::frame::{Event, Task, TaskEnd, TaskKind, TaskStatus};
use crate::io::{Failure, Id, Op, Returned, Spawn};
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
    /// By the id that the model knows. One that has ended stays until `TaskStop` takes its output.
    commands: BTreeMap<String, Command>,
    /// Their starts and ends, until the kernel takes them.
    pub events: Vec<Event>,
    /// How many there have been, for the next id.
    started: u32,
}

struct Command {
    task: Task,
    life: Life,
    /// The `TaskStop` operations that wait for its processes to go.
    stoppers: Vec<Id>,
    /// `None` once its process group is empty.
    child: Option<Id>,
    /// The file that `output` is saved to, whole each time.
    path: String,
    output: Output,
    file: File,
}

enum Life {
    Running,
    /// It has been cancelled, and ends when its process group is empty.
    Stopping,
    /// Its end is reported once the file has all the output.
    Over(TaskStatus, String),
    Reported,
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
            commands: BTreeMap::new(),
            events: Vec::new(),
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
        (call_id, description): (&str, &str),
    ) -> Result<String, String> {
        let running = self.commands.values().filter(|it| it.child.is_some());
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
        let task = Task {
            id: name.clone(),
            kind: TaskKind::Command,
            description: description.into(),
            call_id: call_id.into(),
            background: true,
            file: Some(path.clone()),
        };
        self.events.push(Event::TaskStarted(Box::new(task.clone())));
        let mut command = Command {
            task,
            life: Life::Running,
            stoppers: Vec::new(),
            child: None,
            path,
            output: Output::new(FILE_BYTES, 0),
            file: File::Current,
        };
        scheduler.acting_as(self.owner, |scheduler| {
            // The model may read the file before there is any output.
            command.save(scheduler);
            command.child = Some(scheduler.start(Op::Spawn(spawn)));
        });
        self.commands.insert(name, command);
        Ok(report)
    }

    /// Ends the processes of the command with this id, and says whether there is one. `stopper` is
    /// closed with its output once they have gone.
    pub(crate) fn stop(
        &mut self,
        scheduler: &mut Scheduler,
        id: &str,
        stopper: Option<Id>,
    ) -> bool {
        let Some(command) = self.commands.get_mut(id) else {
            return false;
        };
        if matches!(command.life, Life::Running) {
            command.life = Life::Stopping;
        }
        if let Some(child) = command.child {
            scheduler.cancel(child);
        }
        command.stoppers.extend(stopper);
        self.report(scheduler);
        true
    }

    /// For a session that closes. It need not wait for their processes, since the run does.
    pub(crate) fn cut_off(&mut self, scheduler: &mut Scheduler) {
        for command in self.commands.values_mut() {
            if let Some(child) = command.child.take() {
                scheduler.abandon(child);
            }
            if matches!(command.life, Life::Running | Life::Stopping) {
                let end = command.task.clone().cut_off();
                command.life = Life::Over(end.status, end.summary);
            }
            command.file = File::Current;
        }
        self.report(scheduler);
    }

    /// Takes news of a command's child, timer or write. That of an adopted process is dropped.
    pub(crate) fn wake(&mut self, scheduler: &mut Scheduler, id: Id, wake: &Wake) {
        for command in self.commands.values_mut() {
            match command.file {
                _ if command.child == Some(id) => command.handle_child(scheduler, wake),
                File::Gathering(timer) if timer == id => command.save(scheduler),
                File::Writing { op, is_behind } if op == id => {
                    command.file = if is_behind {
                        File::Gathering(scheduler.timer(GATHER_MS))
                    } else {
                        File::Current
                    };
                }
                _ => {}
            }
        }
        self.report(scheduler);
    }

    /// Reports the ends that are due, and then answers those who waited for them.
    fn report(&mut self, scheduler: &mut Scheduler) {
        for command in self.commands.values_mut() {
            if let (Life::Over(status, summary), File::Current) = (&command.life, command.file) {
                self.events.push(Event::TaskEnded(Box::new(TaskEnd {
                    task: command.task.clone(),
                    status: *status,
                    summary: summary.clone(),
                })));
                command.life = Life::Reported;
            }
        }
        let is_taken = |_: &String, it: &mut Command| {
            matches!(it.life, Life::Reported) && it.child.is_none() && !it.stoppers.is_empty()
        };
        for (_, command) in self.commands.extract_if(.., is_taken) {
            for stopper in command.stoppers {
                scheduler.finish(stopper, Ok(Returned::Text(command.output.text())));
            }
        }
    }
}

impl Command {
    fn handle_child(&mut self, scheduler: &mut Scheduler, wake: &Wake) {
        if matches!(wake, Wake::Done(_)) {
            self.child = None;
        }
        match (wake, &self.life) {
            (Wake::Output(_, bytes), _) => self.output.push(bytes),
            (Wake::Exited(code), Life::Running) => {
                let status = match code {
                    0 => TaskStatus::Completed,
                    _ => TaskStatus::Failed,
                };
                self.end(status, &format!("exited with code {code}"));
            }
            (Wake::Done(outcome), Life::Running) => {
                let why = Failure::of(outcome.clone()).to_string();
                self.end(TaskStatus::Failed, &why);
            }
            (Wake::Done(_), Life::Stopping) => {
                self.life = Life::Over(TaskStatus::Stopped, "It was stopped.".into());
                return;
            }
            _ => return,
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

    fn end(&mut self, status: TaskStatus, how: &str) {
        self.output.push(format!("\n[{how}]\n").as_bytes());
        self.life = Life::Over(status, format!("The command ended: {how}."));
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
