//! `Bash`: runs a shell line, and waits for it or leaves it in the background.

use super::{Cx, Finished, INTERRUPTED, Job, Plan, Step, Tool, input, object};
use crate::frame::{Preview, ToolOutput};
use crate::io::{Id, Op, Outcome, Returned, Spawn};
use crate::permission::{Access, Mode, ShellLine};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::util::text::Clipped;

const DEFAULT_TIMEOUT_MS: u64 = 120_000;
const LONGEST_TIMEOUT_MS: u64 = 600_000;
pub(super) const OUTPUT_BYTES: usize = 30_000;
/// Linux takes no longer argument.
const COMMAND_BYTES: usize = 131_000;
/// A repository's own configuration can name programs to run. This keeps git from taking it from
/// files in a checkout.
const SAFE_GIT_CONFIG: &str = "'safe.bareRepository=explicit' 'core.fsmonitor=false'";

pub(super) static BASH: Tool = Tool {
    name: "Bash",
    description: "Runs a bash command, and returns its stdout and stderr together; long output loses its middle. \
        Each call is a new shell in the working directory, with no stdin, so use non-interactive flags. Use Read, \
        Edit, Glob and Grep for files: they need no approval where a command may. For a server, set \
        run_in_background: you get an id for TaskStop, and a file to Read its output from.",
    schema: || {
        object(
            &["command"],
            json!({
                "command": {"type": "string"},
                "timeout": {"type": "integer", "description": "Milliseconds; default 120000, at most 600000"},
                "description": {"type": "string", "description": "What it does, in a few words"},
                "run_in_background": {"type": "boolean"},
            }),
        )
    },
    parallel: false,
    plan: |value, policy| {
        let input: Input = input(value)?;
        if input.command.trim().is_empty()
            || input.command.len() > COMMAND_BYTES
            || input.command.contains('\0')
        {
            return Err(format!(
                "The command must have 1 to {COMMAND_BYTES} bytes, and no NUL. Write a longer one to a file."
            ));
        }
        let line = ShellLine::new(&input.command, &policy.cwd);
        let hardens_git = line.has_read_only_git() && policy.mode != Mode::Bypass;
        Plan::new(
            Access::Shell(line),
            Bash {
                input,
                hardens_git,
                output: Clipped::new(OUTPUT_BYTES),
                stage: Stage::Preparing,
            },
        )
    },
};

#[derive(Deserialize)]
struct Input {
    command: String,
    timeout: Option<u64>,
    run_in_background: Option<bool>,
}

struct Bash {
    input: Input,
    hardens_git: bool,
    output: Clipped,
    stage: Stage,
}

#[derive(Clone, Copy)]
enum Stage {
    /// A background command needs somewhere to leave its output.
    Preparing,
    Running(Id),
    TimedOut(Id),
}

impl Bash {
    fn timeout_ms(&self) -> u64 {
        self.input
            .timeout
            .filter(|&millis| millis > 0)
            .unwrap_or(DEFAULT_TIMEOUT_MS)
            .min(LONGEST_TIMEOUT_MS)
    }

    fn spawn(&self, cx: &Cx) -> Spawn {
        let mut spawn = cx.child_env.spawn(
            ["bash", "-c", "--", &self.input.command]
                .map(Into::into)
                .into(),
        );
        // The gate has judged each `cd` without it.
        spawn.unset.push("CDPATH".into());
        if self.hardens_git {
            spawn
                .env
                .push(("GIT_CONFIG_PARAMETERS".into(), SAFE_GIT_CONFIG.into()));
        }
        spawn.sandbox = cx.policy().sandbox();
        if let (Some(_), Some(scratch)) = (&spawn.sandbox, &cx.policy().scratch) {
            spawn.env.push(("TMPDIR".into(), scratch.as_str().into()));
        }
        spawn
    }

    fn failure(&self, headline: &str) -> ToolOutput {
        ToolOutput::error(format!("{headline}\n{}", self.output.text()).trim_end())
    }
}

impl Job for Bash {
    fn start(&mut self, cx: &mut Cx) -> Step {
        let spawn = self.spawn(cx);
        match (
            self.input.run_in_background,
            &cx.permissions.policy().scratch,
        ) {
            (Some(true), None) => cx.start(Op::MakeScratch),
            (Some(true), Some(scratch)) => cx
                .background
                .start(cx.scheduler, spawn, scratch)
                .map_or_else(Step::error, Step::ok),
            _ => {
                let child = cx.scheduler.start(Op::Spawn(spawn));
                cx.scheduler.alarm(child, self.timeout_ms());
                self.stage = Stage::Running(child);
                Step::Wait(child)
            }
        }
    }

    fn wake(&mut self, cx: &mut Cx, wake: Wake) -> Step {
        match (self.stage, wake) {
            (Stage::Preparing, Wake::Done(Ok(Returned::Text(scratch)))) => {
                cx.permissions.set_scratch(scratch);
                self.start(cx)
            }
            (Stage::Running(child) | Stage::TimedOut(child), Wake::Output(_, bytes)) => {
                self.output.push(&bytes);
                Step::Wait(child)
            }
            (Stage::Running(child), Wake::Exited(status)) => {
                cx.background.adopt(cx.scheduler, child);
                match self.output.text() {
                    _ if status != 0 => {
                        Step::Done(self.failure(&format!("Exit code {status}")).into())
                    }
                    text if text.trim().is_empty() => Step::ok("(no output)"),
                    text => Step::ok(text.trim_end_matches('\n')),
                }
            }
            (Stage::Running(child), Wake::Alarm) => {
                cx.scheduler.cancel(child);
                self.stage = Stage::TimedOut(child);
                Step::Wait(child)
            }
            (Stage::TimedOut(_), Wake::Done(_)) => Step::Done(
                self.failure(&format!(
                    "The command timed out after {} ms, and was stopped.",
                    self.timeout_ms()
                ))
                .into(),
            ),
            (Stage::TimedOut(child), _) => Step::Wait(child),
            (_, wake) => Step::failed("run the command", wake),
        }
    }

    fn last_output(&mut self, bytes: &[u8]) {
        self.output.push(bytes);
    }

    fn stopped(&mut self, _outcome: Outcome) -> Finished {
        self.failure(INTERRUPTED).into()
    }

    fn preview(&self, cwd: &str, _old: Option<&[u8]>) -> Result<Option<Preview>, String> {
        Ok(Some(Preview::Command {
            command: self.input.command.clone(),
            cwd: cwd.into(),
        }))
    }
}
