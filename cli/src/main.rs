//! The `bingo` binary: reads the command line, and hands the process to the runtime.
//!
//! A command line goes through three steps. [`words`] brings it into the one form that argh reads,
//! argh parses that into [`flags::Flags`], and [`command`] makes the core's [`Config`] of those.
//! Even the help and a mistake become a [`Command`], so the core prints them, in the output format
//! that was asked for.

mod claude;
mod command;
#[cfg(target_os = "linux")]
mod conceal;
mod flags;
mod foreign;
mod options;
mod suspend;
mod terminal;
mod values;
mod words;

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io::{self, Write};
use std::panic::PanicHookInfo;
use std::process::ExitCode;

use bingo_core::config::{Command, Config, Environment, Run};
use bingo_core::frame::{Code, Error};
use bingo_runtime::Extras;
use command::Invocation;

fn main() -> ExitCode {
    // SAFETY: nothing has started a thread or read a variable yet.
    #[cfg(target_os = "linux")]
    unsafe {
        conceal::environment();
    }
    std::panic::set_hook(Box::new(exit_with_error));
    let arguments: Vec<String> = std::env::args_os()
        .map(|argument| argument.to_string_lossy().into())
        .collect();
    let (environment, cwd_error) = match bingo_runtime::environment() {
        Ok(environment) => (environment, None),
        Err(error) => (Environment::default(), Some(error)),
    };
    // `command::read` replaces this command.
    let mut config = Config::new(Command::Serve, environment);
    let mut extras = Extras::default();
    match command::read(&arguments, &mut config) {
        Invocation::Replay(tape) => return bingo_runtime::replay(tape.as_ref()).into(),
        Invocation::Run { tape } => extras.tape = tape.map(Into::into),
    }
    if let Some(error) = cwd_error {
        config.command = without_cwd(config.command, &error);
    }
    extras.line_reader = Some(terminal::read_line);
    let code = bingo_runtime::run_with(config, extras);
    terminal::restore();
    code.into()
}

/// Ends the run as any other failure does, whichever thread panics. The libraries that wait for I/O
/// panic when they cannot get a thread or a descriptor. The runtime's watchdog ends the children.
fn exit_with_error(panic: &PanicHookInfo) {
    let mut message = panic.payload_as_str().unwrap_or("a bug").to_owned();
    if let Some(location) = panic.location() {
        message += &format!(" (at {location})");
    }
    terminal::restore();
    // The lock is held to the end, so that a panic that follows from this one adds no line.
    let mut stderr = io::stderr().lock();
    let _ = writeln!(stderr, "{}", Error::new(Code::Internal, message));
    let backtrace = Backtrace::capture();
    if backtrace.status() == BacktraceStatus::Captured {
        let _ = writeln!(stderr, "{backtrace}");
    }
    // SAFETY: it takes a plain number. `exit` would run the C libraries' clean-up under the threads
    // that still use them.
    unsafe { libc::_exit(1) }
}

/// With no current directory, every command is refused but one that only prints, such as the help.
fn without_cwd(command: Command, error: &io::Error) -> Command {
    let run = match command {
        Command::Print(_) => return command,
        Command::Run(run) => run,
        _ => Run::default(),
    };
    let message = format!("cannot use the current directory: {error}");
    Command::Refuse { message, run }
}

/// Before `main`, Rust points a closed stdout at `/dev/null`, where an answer would vanish as a
/// success. This runs earlier still, and fills the gap with a descriptor that refuses every write.
#[cfg(target_os = "linux")]
#[used]
// SAFETY: the loader calls each entry of `.init_array` as a C function, which this is. It needs
// nothing that Rust sets up before `main`.
#[unsafe(link_section = ".init_array")]
static KEEP_STDOUT_CLOSED: extern "C" fn() = keep_stdout_closed;

#[cfg(target_os = "linux")]
extern "C" fn keep_stdout_closed() {
    // SAFETY: these calls take plain numbers and a static string, and no other thread exists yet.
    unsafe {
        let is_closed = libc::fcntl(libc::STDOUT_FILENO, libc::F_GETFD) == -1;
        if is_closed {
            let read_only = libc::open(c"/dev/null".as_ptr(), libc::O_RDONLY);
            libc::dup2(read_only, libc::STDOUT_FILENO);
        }
    }
}
