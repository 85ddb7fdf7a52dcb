//! Surfaces: the ways in which a person or a program talks to bingo.
//!
//! A surface turns bytes into the kernel's requests and intents, and its frames into bytes. Each
//! run has one, which [`choose`] picks from the command line.
//!
//! | surface | serves |
//! |---|---|
//! | [`print`](mod@print) | one prompt and one turn, for pipes and CI |
//! | [`host`] | a program that speaks Claude Code's host protocol |
//! | [`rpc`] | a JSON-RPC client with many sessions |
//! | [`acp`] | an editor that speaks the Agent Client Protocol |
//! | [`terminal`] | a person's conversation |
//! | [`admin`] | the commands that run no turn |
//! | [`mcp`] | those of them that talk to MCP servers |
//!
//! **The exit code is decided in [`exit`].** A surface only reports an [`Ending`].
//!
//! Surfaces share what is in [`common`] and [`claude`], and never use each other.
//! A new one is a module that
//! implements [`Surface`], and an arm in [`choose`].

mod acp;
mod admin;
mod claude;
mod common;
pub(crate) mod exit;
mod mcp;
mod print;
mod rpc;
mod terminal;

pub(crate) use common::console::Console;

use crate::config::{Command, Environment, Format, Options, Run};
use crate::frame::{Error, InterruptReason};
use crate::io::{Failure, FailureKind, Id, Signal};
use crate::kernel::{Kernel, Output};
use crate::prelude::*;
use crate::scheduler::{Scheduler, Wake};
use claude::{compat, host};
use exit::Ending;

/// The other parts of the machine, lent to the surface for one call.
pub(crate) struct Cx<'a> {
    /// What is started here comes back through [`Surface::wake`].
    pub scheduler: &'a mut Scheduler,
    /// What is asked here is answered through [`Surface::handle_output`].
    pub kernel: &'a mut Kernel,
    /// The only way to stdout and stderr.
    pub console: &'a mut Console,
}

/// What the machine asks of a surface.
pub(crate) trait Surface: Send {
    /// Called once, before any input is handled.
    fn start(&mut self, cx: &mut Cx);

    /// Takes news of an operation or a timer that the surface started.
    fn wake(&mut self, cx: &mut Cx, id: Id, wake: Wake);

    /// Takes a frame or a reply from the kernel.
    fn handle_output(&mut self, cx: &mut Cx, output: Output);

    /// Takes one step of its own when nothing else is left to do, and says whether there was one.
    /// What the step caused is delivered before the next call.
    fn step(&mut self, cx: &mut Cx) -> bool;

    /// Takes a reason to end the run early. It is not called once there is an ending.
    fn stop(&mut self, cx: &mut Cx, stop: Stop) -> AfterStop;

    /// How the run ended. `None` until the surface has given the console all its output.
    fn ending(&self) -> Option<Ending>;

    /// Sends a control request to the host program, or with `None` withdraws one. Either way the
    /// surface must finish `internal_op`.
    fn ask_host(&mut self, cx: &mut Cx, internal_op: Id, _request: Option<Value>) {
        let failure = Failure::new(FailureKind::Unsupported, "there is no host program to ask");
        cx.scheduler.finish(internal_op, Err(failure));
    }

    /// Whether this failure of stdout is how a client ordinarily disconnects, and so no error.
    fn is_normal_disconnect(&self, _failure: &Failure) -> bool {
        false
    }
}

/// Why a run is asked to end early.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stop {
    Signal(Signal),
    /// Nothing more can reach the reader.
    StdoutFailed,
}

impl Stop {
    /// What Ctrl-C sends.
    const CTRL_C: Stop = Stop::Signal(Signal::Interrupt);

    /// How a server ends that is stopped so.
    fn server_ending(self) -> Ending {
        match self {
            Stop::Signal(_) => Ending::Interrupted,
            // Unless the client has simply gone, the machine overrules this.
            Stop::StdoutFailed => Ending::Succeeded,
        }
    }

    /// The reason that the journal gives for a turn which this interrupts.
    fn interrupt_reason(self) -> InterruptReason {
        if self == Stop::CTRL_C {
            InterruptReason::UserCancel
        } else {
            InterruptReason::Shutdown
        }
    }
}

/// What a surface made of a [`Stop`].
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AfterStop {
    /// The run is ending, and the machine limits how long that may take.
    Exit,
    /// The run goes on, as a conversation does after Ctrl-C.
    Continue,
}

/// The surface for a command. A refused command line gets one too, so that its error comes in the
/// output format that was asked for.
pub(crate) fn choose(
    command: Command,
    options: Options,
    environment: &Environment,
) -> Box<dyn Surface> {
    match command {
        Command::Run(run) => choose_for_run(run, options, environment),
        Command::Refuse { message, run } => {
            Box::new(print::Print::refusing(run, Error::invalid(message)))
        }
        Command::Acp => Box::new(acp::Agent::new(options)),
        Command::Serve => Box::new(rpc::Server::new(options)),
        Command::ListServers | Command::LogIn(_) | Command::LogOut(_) => {
            Box::new(mcp::Mcp::new(command, options))
        }
        command => Box::new(admin::Admin::new(command, options)),
    }
}

fn choose_for_run(mut run: Run, options: Options, environment: &Environment) -> Box<dyn Surface> {
    compat::adjust(&mut run);
    let is_attended = environment.terminal.stdin && environment.terminal.stdout;
    if run.job.is_some() {
        run.print = true;
        if run.resume.is_none() && run.key.is_none() {
            run.key.clone_from(&run.job);
        }
    }
    let mistake = job_mistake(&run, &options).or(flag_mistake(&run));
    if let Some(mistake) = mistake.or(compat::transcript_mistake(&run, &options)) {
        Box::new(print::Print::refusing(run, Error::invalid(mistake)))
    } else if run.hosted {
        Box::new(host::Host::new(run, options))
    } else if is_attended && !run.print && run.format == Format::Text {
        Box::new(terminal::Terminal::new(run, options))
    } else {
        Box::new(print::Print::new(run, options))
    }
}

/// What is wrong with the flags beside `--job`, if anything: a retry must find the same turn.
fn job_mistake(run: &Run, options: &Options) -> Option<&'static str> {
    let mistake = if run.job.as_ref()?.trim().is_empty() {
        "a job's key cannot be empty"
    } else if run.latest || run.fork {
        "--job needs the same session at each try, so it takes neither --continue nor --fork-session"
    } else if options.no_session_persistence {
        "--job needs the journal that --no-session-persistence would not keep"
    } else if run.hosted {
        "--job names one turn, so it does not go with --input-format stream-json"
    } else {
        return None;
    };
    Some(mistake)
}

/// What is wrong with the flags that choose a surface and a session, if anything.
fn flag_mistake(run: &Run) -> Option<&'static str> {
    let reopens = run.resume.is_some() || run.latest;
    let mistake = if run.hosted && !run.print {
        "--input-format stream-json is a headless protocol: it needs --print"
    } else if run.host_answers && !run.hosted {
        "--permission-prompt-tool needs --input-format stream-json: there is no other way for an \
        answer to arrive"
    } else if run.resume.is_some() && run.latest {
        "--resume and --continue each choose a session: give one"
    } else if run.key.is_some() && reopens && !run.fork {
        "--session-id goes with --resume or --continue only to name the copy that --fork-session \
        makes"
    } else if run.fork && run.key.is_none() && !reopens {
        "--fork-session needs a session to copy: add --resume or --continue"
    } else if run.key.as_deref() == Some("") || run.resume.as_deref() == Some("") {
        "a session's id or key cannot be empty"
    } else {
        return None;
    };
    Some(mistake)
}
