//! `Bash`: runs a shell line, and waits for it or leaves it in the background.
//!
//! Each call is a new shell, so no directory or variable carries over. That is what lets the gate
//! judge a line by itself.

mod reserved;

use super::mend::squashed;
use super::{Cx, Finished, INTERRUPTED, Job, Plan, Step, Tool, USUAL, input, object};
use crate::frame::{Preview, ToolOutput};
use crate::io::{Id, Op, Outcome, Returned, Spawn};
use crate::permission::{Access, Policy, ShellLine};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::util::text::Clipped;
use reserved::Reserved;

/// The schema tells the model this figure and the next. Neither holds in the background.
const DEFAULT_TIMEOUT_MS: u64 = 120_000;
const LONGEST_TIMEOUT_MS: u64 = 600_000;
/// How much output the model gets: half from its start, and half from its end.
pub(super) const OUTPUT_BYTES: usize = 30_000;
/// What the model is told of a command that printed nothing.
pub(super) const NO_OUTPUT: &str = "(no output)";
/// Linux takes no longer argument.
const COMMAND_BYTES: usize = 131_000;

pub(crate) static BASH: Tool = Tool {
    name: "Bash",
    description: "Runs a bash command, and returns its stdout and stderr together; long output \
        loses its middle. Each call is a new shell in the working directory, with no stdin, so use \
        non-interactive flags. Use Read, Edit, Glob and Grep for files: they need no approval \
        where a command may. For a server, set run_in_background: you get an id for TaskStop, and \
        a file to Read its output from.",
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
    hook_response,
    plan,
    ..USUAL
};

fn plan(value: &Value, policy: &Policy) -> Result<Plan, String> {
    let input: Input = input(value)?;
    let command = &input.command;
    if command.trim().is_empty() || command.len() > COMMAND_BYTES || command.contains('\0') {
        return Err(format!(
            "The command must have 1 to {COMMAND_BYTES} bytes, and no NUL. Write a longer one to \
             a file."
        ));
    }
    check_directory(value, policy)?;
    let line = ShellLine::new(command, &policy.cwd);
    let job = Bash {
        input,
        output: Clipped::new(OUTPUT_BYTES),
        stage: Stage::Preparing,
        reserved: Reserved::default(),
        notes: Vec::new(),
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
fn hook_response(text: &str) -> Value {
    json!({"stdout": text, "stderr": "", "interrupted": false})
}

#[derive(Deserialize)]
struct Input {
    command: String,
    /// In milliseconds. 0 means the default.
    timeout: Option<u64>,
    run_in_background: Option<bool>,
}

struct Bash {
    input: Input,
    output: Clipped,
    stage: Stage,
    reserved: Reserved,
    /// What the sandbox has to say, a line each.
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

    fn spawn(&self, cx: &Cx) -> Spawn {
        let mut script = String::new();
        if let Some(file) = cx.env_file {
            let file = format!("'{}'", file.replace('\'', r"'\''"));
            script = format!("if [ -r {file} ]; then . {file}; fi; ");
        }
        script += &self.input.command;
        // The `--` keeps a line that starts with `-` from being read as bash's own option.
        let argv = ["bash", "-c", "--", &script];
        let mut spawn = cx.child_env.spawn(argv.map(Into::into).into());
        // The gate has judged each `cd` without it.
        spawn.unset.push("CDPATH".into());
        let line = ShellLine::new(&self.input.command, &cx.policy().cwd);
        for &(name, value) in line.variables(cx.policy()) {
            spawn.env.push((name.into(), value.into()));
        }
        spawn.sandbox = cx.policy().sandbox();
        if let Some(confinement) = &cx.policy().confinement {
            let scratch = cx.policy().places().scratch;
            // These come first, so that the `env` of the settings can name other caches.
            for (name, cache) in confinement.cache_variables(scratch) {
                spawn.env.insert(0, (name.into(), cache.as_str().into()));
            }
            // Unlike its `/tmp`, this is on the disk, and Read can see it.
            spawn.env.push(("TMPDIR".into(), scratch.into()));
        }
        spawn
    }

    /// Ends the call at once, unless the scratch directory has to be made first.
    fn start_in_background(&self, cx: &mut Cx) -> Step {
        let Some(scratch) = &cx.permissions.policy().scratch else {
            return cx.start(Op::MakeScratch);
        };
        let spawn = self.spawn(cx);
        match cx.background.start(cx.scheduler, spawn, scratch) {
            Ok(report) => Step::ok(report),
            Err(why) => Step::error(why),
        }
    }

    fn run(&mut self, cx: &mut Cx) -> Step {
        let spawn = self.spawn(cx);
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
            None => Step::Done(self.result(ending)),
        }
    }

    fn result(&self, ending: Ending) -> Finished {
        match ending {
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
        }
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
        match self.reserved.look() {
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
            (Stage::SettingAside(_), Wake::Done(outcome)) => Step::Done(self.stopped(outcome)),
            (_, wake) => Step::failed("run the command", wake),
        }
    }

    fn last_output(&mut self, bytes: &[u8]) {
        self.output.push(bytes);
    }

    fn stopped(&mut self, outcome: Outcome) -> Finished {
        let Stage::SettingAside(ending) = self.stage else {
            return self.failure(INTERRUPTED);
        };
        self.notes.extend(reserved::report(outcome));
        self.result(ending)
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
