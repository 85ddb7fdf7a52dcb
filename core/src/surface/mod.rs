//! Surfaces turn bytes into intents and frames into bytes, and say how the run ended. [`exit`]
//! makes that the exit code.
//!
//! The surfaces are `print`, `host`, `rpc`, `terminal` and `admin`. They share the other modules
//! here, and never use each other.

mod admin;
mod common;
pub(crate) mod exit;
mod host;
mod print;
mod rpc;
mod terminal;

pub(crate) use common::console::Console;

use common::claude_compat;
use exit::Ending;

use crate::config::{Command, Environment, Format, Options, Run};
use crate::frame::Error;
use crate::io::{Failure, Id, Signal};
use crate::kernel::{Kernel, Output};
use crate::prelude::*;
use crate::scheduler::{Scheduler, Wake};

/// What a surface works with.
pub(crate) struct Cx<'a> {
    pub scheduler: &'a mut Scheduler,
    pub kernel: &'a mut Kernel,
    pub console: &'a mut Console,
}

pub(crate) trait Surface: Send {
    fn start(&mut self, cx: &mut Cx);

    /// Takes news of one of its own ids.
    fn wake(&mut self, cx: &mut Cx, id: Id, wake: Wake);

    fn handle_output(&mut self, cx: &mut Cx, output: Output);

    /// Takes one step of its own when nothing else is left to do, and says whether there was one.
    fn step(&mut self, cx: &mut Cx) -> bool;

    /// Takes a signal, or with `None` the failure of stdout, and says whether the run is ending.
    fn stop(&mut self, cx: &mut Cx, signal: Option<Signal>) -> bool;

    /// Set once it has said its last.
    fn ending(&self) -> Option<Ending>;

    /// Sends a control request to the host program, or with `None` withdraws one.
    fn ask_host(&mut self, cx: &mut Cx, internal_op: Id, _request: Option<Value>) {
        cx.scheduler.finish(
            internal_op,
            Err(Failure::new(
                crate::io::FailureKind::Unsupported,
                "there is no host program to ask",
            )),
        );
    }

    /// Whether this failure of stdout is just a way of saying goodbye.
    fn is_normal_disconnect(&self, _failure: &Failure) -> bool {
        false
    }
}

pub(crate) fn choose(
    command: Command,
    options: Options,
    environment: &Environment,
) -> Box<dyn Surface> {
    let is_attended = environment.terminal.stdin && environment.terminal.stdout;
    match command {
        Command::Run(mut run) => {
            claude_compat::adjust(&mut run);
            match check(&run) {
                Err(error) => Box::new(print::Print::refusing(run, error)),
                Ok(()) if run.hosted => Box::new(host::Host::new(run, options)),
                Ok(()) if is_attended && !run.print && run.format == Format::Text => {
                    Box::new(terminal::Terminal::new(run, options))
                }
                Ok(()) => Box::new(print::Print::new(run, options)),
            }
        }
        Command::Refuse { message, run } => {
            Box::new(print::Print::refusing(run, Error::invalid(message)))
        }
        Command::Serve => Box::new(rpc::Server::new(options)),
        command => Box::new(admin::Admin::new(command, options)),
    }
}

fn check(run: &Run) -> Result<(), Error> {
    let reopens = run.resume.is_some() || run.latest;
    Err(Error::invalid(match run {
        Run {
            hosted: true,
            print: false,
            ..
        } => "--input-format stream-json is a headless protocol: it needs --print",
        Run {
            host_answers: true,
            hosted: false,
            ..
        } => {
            "--permission-prompt-tool needs --input-format stream-json: there is no other way for an answer to arrive"
        }
        Run {
            resume: Some(_),
            latest: true,
            ..
        } => "--resume and --continue each choose a session: give one",
        Run {
            key: Some(_),
            fork: false,
            ..
        } if reopens => {
            "--session-id goes with --resume or --continue only to name the copy that --fork-session makes"
        }
        Run {
            key: None,
            fork: true,
            ..
        } if !reopens => "--fork-session needs a session to copy: add --resume or --continue",
        _ if [&run.key, &run.resume]
            .into_iter()
            .flatten()
            .any(String::is_empty) =>
        {
            "a session's id or key cannot be empty"
        }
        _ => return Ok(()),
    }))
}
