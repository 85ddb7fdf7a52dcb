//! `Bash`: runs a shell line, and waits for it or leaves it in the background.
//!
//! Each call is a new shell, so no directory or variable carries over. That is what lets the gate
//! judge a line by itself.

mod reserved;
mod shell;

use super::mend::squashed;
use super::output::Output;
use super::{
    Cx, DESCRIPTION_BYTES, Finished, INTERRUPTED, Job, Plan, Step, Tool, USUAL, input, object,
    patch,
};
use crate::frame::{Preview, ToolOutput};
use crate::io::{Failure, Id, Op, Outcome, Returned};
use crate::permission::{Access, Policy, ShellLine};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::util::text::head;
use reserved::Reserved;

/// The schema tells the model this figure and the next. Neither holds in the background.
const DEFAULT_TIMEOUT_MS: u64 = 120_000;
const LONGEST_TIMEOUT_MS: u64 = 600_000;
/// How much output the model gets: half from its start, and half from its end.
pub(super) const OUTPUT_BYTES: usize = 30_000;
/// How much of a longer output is kept in a file.
const FILE_BYTES: usize = 10 << 20;
/// What the model is told of a command that printed nothing.
pub(super) const NO_OUTPUT: &str = "(no output)";
/// About the longest argument that Linux takes.
const COMMAND_BYTES: usize = 131_000;

pub(crate) static BASH: Tool = Tool {
    name: "Bash",
    description: "Runs a bash command, and returns its stdout and stderr together; long output \
        loses its middle. Each call is a new shell in the working directory, so no cd, variable or \
        function carries over. It has no stdin, so use non-interactive flags. Use Read, Edit, Glob \
        and Grep for files: they need no approval where a command may. For a server, set \
        run_in_background: you get an id for TaskStop, and a file to Read its output from.",
    schema: || {
        object(
            &["command"],
            json!({
                "command": {"type": "string"},
                "timeout": {
                    "type": "integer",
                    "description": "Milliseconds; default 120000, at most 600000",
                },
                "description": {"type": "string", "description": "What it does, in a few words"},
                "run_in_background": {"type": "boolean"},
            }),
        )
    },
    summary_field: Some("command"),
    detail: Some(detail),
    plan,
    ..USUAL
};

fn plan(value: &Value, policy: &Policy) -> Result<Plan, String> {
    let input: Input = input(value)?;
    let command = &input.command;
    check_directory(value, policy)?;
    if let Some(patch) = patch::plan_command(command, policy) {
        return patch;
    }
    if command.trim().is_empty() || command.len() > COMMAND_BYTES || command.contains('\0') {
        return Err(format!(
            "The command must have 1 to {COMMAND_BYTES} bytes, and no NUL. Write a longer one to \
             a file."
        ));
    }
    let line = ShellLine::new(command, &policy.cwd);
    let mut notes = Vec::new();
    if line.ends_in_cd() {
        let cwd = &policy.cwd;
        notes.push(format!(
            "[A cd does not carry over: every command starts in {cwd}]"
        ));
    }
    let job = Bash {
        input,
        output: Output::new(OUTPUT_BYTES, FILE_BYTES),
        file: None,
        stage: Stage::Preparing,
        reserved: Reserved::default(),
        notes,
    };
    Plan::new(Access::Shell(line), job)
}

/// Other agents' shells take a directory. To pass it over would run the command in the wrong place.
fn check_directory(input: &Value, policy: &Policy) -> Result<(), String> {
    const FIELDS: [&str; 6] = [
        "workdir",
        "cwd",
        "workingdir",
        "workingdirectory",
        "dir",
        "directory",
    ];
    let is_here = |value: &Value| match value.as_str() {
        Some(directory) => ["", ".", "./", &policy.cwd].contains(&directory),
        None => value.is_null(),
    };
    let mut fields = input.as_object().into_iter().flatten();
    match fields.find(|(name, value)| FIELDS.contains(&squashed(name).as_str()) && !is_here(value))
    {
        Some((name, _)) => Err(format!(
            "Bash has no {name}, so the command was not run. Start it with `cd DIRECTORY &&`."
        )),
        None => Ok(()),
    }
}

/// The two streams are one pipe, so all of the text counts as stdout.
fn detail(_input: &Value, text: &str, _meta: &Value) -> Value {
    json!({"stdout": text, "stderr": "", "interrupted": false})
}

#[derive(Deserialize)]
struct Input {
    command: String,
    /// In milliseconds. 0 means the default.
    timeout: Option<u64>,
    run_in_background: Option<bool>,
    /// Only a label, so one of another type is no mistake.
    #[serde(default)]
    description: Value,
}

struct Bash {
    input: Input,
    output: Output,
    /// Where the output is kept, if it was clipped.
    file: Option<String>,
    stage: Stage,
    reserved: Reserved,
    /// What goes under the output, a line each.
    notes: Vec<String>,
}

/// How far the command has come. The id is its child's.
#[derive(Clone, Copy)]
enum Stage {
    /// Not spawned yet. A background command waits here for somewhere to leave its output.
    Preparing,
    /// Finding out which of the [`reserved`] paths are missing.
    Looking,
    /// Until the shell exits, or the timeout's alarm rings.
    Running(Id),
    /// Cancelled. The call ends only when the process group has gone.
    TimedOut(Id),
    /// Over, and renaming the reserved paths that it made.
    SettingAside(Ending),
    /// Over, and waiting for somewhere to keep its long output.
    MakingScratch(Ending),
    /// Over, and writing that output.
    Saving(Ending),
}

#[derive(Clone, Copy)]
enum Ending {
    Exited(i32),
    TimedOut,
}

impl Bash {
    fn timeout_ms(&self) -> u64 {
        match self.input.timeout {
            None | Some(0) => DEFAULT_TIMEOUT_MS,
            Some(millis) => millis.min(LONGEST_TIMEOUT_MS),
        }
    }

    /// Ends the call at once, unless the scratch directory has to be made first.
    fn start_in_background(&self, cx: &mut Cx) -> Step {
        let Some(scratch) = &cx.permissions.policy().scratch else {
            return cx.start(Op::MakeScratch);
        };
        let spawn = shell::spawn(cx, &self.input.command);
        let about = self.input.description.as_str();
        let about = head(about.unwrap_or(&self.input.command), DESCRIPTION_BYTES);
        match cx
            .background
            .start(cx.scheduler, spawn, scratch, (cx.call_id, &about))
        {
            Ok(report) => Step::ok(report),
            Err(why) => Step::error(why),
        }
    }

    fn run(&mut self, cx: &mut Cx) -> Step {
        let spawn = shell::spawn(cx, &self.input.command);
        let child = cx.scheduler.start(Op::Spawn(spawn));
        cx.scheduler.alarm(child, self.timeout_ms());
        self.stage = Stage::Running(child);
        Step::Wait(child)
    }

    fn end(&mut self, cx: &mut Cx, ending: Ending) -> Step {
        if let Some(confinement) = &cx.policy().confinement {
            self.notes.extend(confinement.hint(&self.output.text()));
        }
        match self.reserved.set_aside(cx.item) {
            Some(op) => {
                self.stage = Stage::SettingAside(ending);
                cx.start(op)
            }
            None => self.keep_output(cx, ending),
        }
    }

    /// Ends the call, once output that was clipped is in a file.
    fn keep_output(&mut self, cx: &mut Cx, ending: Ending) -> Step {
        if self.output.length() <= OUTPUT_BYTES {
            return Step::Done(self.result(ending));
        }
        let Some(scratch) = &cx.permissions.policy().scratch else {
            self.stage = Stage::MakingScratch(ending);
            return cx.start(Op::MakeScratch);
        };
        let path = format!("{scratch}/c{:08x}.output", cx.scheduler.random.u32(..));
        self.file = Some(path.clone());
        self.stage = Stage::Saving(ending);
        let bytes = self.output.take_whole();
        cx.start(Op::Save { path, bytes })
    }

    fn note_saving(&mut self, outcome: Outcome) {
        let part = match self.output.length() {
            ..=FILE_BYTES => "All of the output is",
            _ => "The first 10 MiB of the output are",
        };
        self.notes.push(match (outcome, &self.file) {
            (Ok(_), Some(file)) => format!("[{part} in {file} for Read or Grep]"),
            (outcome, _) => format!("[The rest was not kept: {}]", Failure::of(outcome)),
        });
    }

    fn result(&self, ending: Ending) -> Finished {
        let mut finished = match ending {
            Ending::Exited(0) => {
                let text = self.text();
                let is_empty = text.trim().is_empty();
                ToolOutput::ok(if is_empty { NO_OUTPUT } else { &text }).into()
            }
            Ending::Exited(status) => self.failure(&format!("Exit code {status}")),
            Ending::TimedOut => {
                let millis = self.timeout_ms();
                self.failure(&format!(
                    "The command timed out after {millis} ms, and was stopped."
                ))
            }
        };
        if let Some(file) = &self.file {
            finished.meta = json!({"outputFile": file});
        }
        finished
    }

    /// An error, with the output so far under it.
    fn failure(&self, headline: &str) -> Finished {
        ToolOutput::error(format!("{headline}\n{}", self.text()).trim_end()).into()
    }

    /// The output, and the notes under it.
    fn text(&self) -> String {
        let output = self.output.text();
        let output = Some(output.trim_end_matches('\n')).filter(|it| !it.is_empty());
        let notes = self.notes.iter().map(String::as_str);
        output
            .into_iter()
            .chain(notes)
            .collect::<Vec<_>>()
            .join("\n")
    }
}

impl Job for Bash {
    fn start(&mut self, cx: &mut Cx) -> Step {
        if self.input.run_in_background == Some(true) {
            return self.start_in_background(cx);
        }
        self.reserved = Reserved::of(cx.policy());
        match self.reserved.resolve_op() {
            Some(op) => {
                self.stage = Stage::Looking;
                cx.start(op)
            }
            None => self.run(cx),
        }
    }

    fn wake(&mut self, cx: &mut Cx, wake: Wake) -> Step {
        match (self.stage, wake) {
            (Stage::Preparing, Wake::Done(Ok(Returned::Text(scratch)))) => {
                cx.permissions.set_scratch(scratch);
                self.start(cx)
            }
            (Stage::Looking, Wake::Done(outcome)) => {
                self.reserved.keep_missing(outcome);
                self.run(cx)
            }
            (Stage::Running(child) | Stage::TimedOut(child), Wake::Output(_, bytes)) => {
                self.output.push(&bytes);
                Step::Wait(child)
            }
            (Stage::Running(child), Wake::Exited(status)) => {
                // To wait for the whole process group would hang on `server &`.
                cx.background.adopt(cx.scheduler, child);
                self.end(cx, Ending::Exited(status))
            }
            (Stage::Running(child), Wake::Alarm) => {
                cx.scheduler.cancel(child);
                self.stage = Stage::TimedOut(child);
                Step::Wait(child)
            }
            (Stage::TimedOut(_), Wake::Done(_)) => self.end(cx, Ending::TimedOut),
            (Stage::TimedOut(child), _) => Step::Wait(child),
            (Stage::SettingAside(ending), Wake::Done(outcome)) => {
                self.notes.extend(reserved::report(outcome));
                self.keep_output(cx, ending)
            }
            (Stage::MakingScratch(ending), Wake::Done(Ok(Returned::Text(scratch)))) => {
                cx.permissions.set_scratch(scratch);
                self.keep_output(cx, ending)
            }
            (Stage::MakingScratch(_) | Stage::Saving(_), Wake::Done(outcome)) => {
                Step::Done(self.stopped(outcome))
            }
            (_, wake) => Step::failed("run the command", wake),
        }
    }

    fn last_output(&mut self, bytes: &[u8]) {
        self.output.push(bytes);
    }

    fn stopped(&mut self, outcome: Outcome) -> Finished {
        match self.stage {
            Stage::SettingAside(ending) => {
                self.notes.extend(reserved::report(outcome));
                self.result(ending)
            }
            Stage::MakingScratch(ending) | Stage::Saving(ending) => {
                self.note_saving(outcome);
                self.result(ending)
            }
            _ => self.failure(INTERRUPTED),
        }
    }

    fn clean_up(&mut self, cx: &Cx) -> Option<Op> {
        let has_run = matches!(self.stage, Stage::Running(_) | Stage::TimedOut(_));
        self.reserved.set_aside(cx.item).filter(|_| has_run)
    }

    fn preview(&self, cwd: &str, _old: Option<&[u8]>) -> Result<Option<Preview>, String> {
        Ok(Some(Preview::Command {
            command: self.input.command.clone(),
            cwd: cwd.into(),
        }))
    }
}
