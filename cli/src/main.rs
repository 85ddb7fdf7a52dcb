//! The `bingo` binary: reads the command line, and hands the process to the runtime.

mod command;
mod flags;
mod foreign;
mod options;
mod terminal;
mod values;
mod words;

use std::process::ExitCode;

use bingo_core::config::{Command, Config, Environment};
use bingo_runtime::Extras;
use command::Invocation;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args_os()
        .map(|argument| argument.to_string_lossy().into())
        .collect();
    let environment = bingo_runtime::environment();
    let mut config = Config::new(
        Command::Serve,
        environment
            .as_ref()
            .map_or_else(|_| Environment::default(), Clone::clone),
    );
    let mut extras = Extras::default();
    match command::read(&arguments, &mut config) {
        Invocation::Replay(tape) => return bingo_runtime::replay(tape.as_ref()).into(),
        Invocation::Run { tape } => extras.tape = tape.map(Into::into),
    }
    if let (Err(error), false) = (environment, matches!(config.command, Command::Print(_))) {
        let run = if let Command::Run(run) = config.command {
            run
        } else {
            Default::default()
        };
        config.command = Command::Refuse {
            message: format!("cannot use the current directory: {error}"),
            run,
        };
    }
    extras.line_editor = Some(terminal::read_line);
    let code = bingo_runtime::run_with(config, extras);
    terminal::restore();
    code.into()
}

/// Before `main`, Rust points a closed stdout at `/dev/null`, where an answer would vanish as a
/// success. This runs earlier still, and fills the gap with a descriptor that refuses every write.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static KEEP_STDOUT_CLOSED: extern "C" fn() = {
    extern "C" fn keep() {
        // SAFETY: these calls take plain numbers and a static string, and no other thread exists
        // yet.
        unsafe {
            if libc::fcntl(libc::STDOUT_FILENO, libc::F_GETFD) == -1 {
                libc::dup2(
                    libc::open(c"/dev/null".as_ptr(), libc::O_RDONLY),
                    libc::STDOUT_FILENO,
                );
            }
        }
    }
    keep
};
