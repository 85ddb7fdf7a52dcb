//! Runs [`bingo_core`] on smol: performs its effects, and feeds back what happens. Nothing is
//! decided here.
//!
//! ```no_run
//! use bingo_core::config::{Command, Config, Run};
//!
//! let mut run = Run::default();
//! run.prompt = Some("summarise the changes in src/".into());
//! let code = bingo_runtime::run(Config::new(Command::Run(run), bingo_runtime::environment()?));
//! std::process::exit(code.into());
//! # Ok::<(), std::io::Error>(())
//! ```

mod children;
mod descriptors;
mod documents;
mod driver;
mod files;
mod http;
mod journals;
mod procfs;
mod sandbox;
mod search;
mod secrets;
mod signals;
mod stdio;
mod tape;

use std::hash::{BuildHasher, RandomState};
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use bingo_core::config::{Config, Environment};
use bingo_core::io::{Failure, FailureKind, Op, Outcome};

pub use tape::replay;

/// What [`run_with`] can do besides performing effects.
#[derive(Default)]
#[non_exhaustive]
pub struct Extras {
    /// Where to record a tape of the run.
    pub tape: Option<PathBuf>,
    /// Performs [`Op::ReadLine`], on a thread that may block.
    pub line_editor: Option<fn(Op) -> Outcome>,
}

/// The facts of this process.
pub fn environment() -> io::Result<Environment> {
    let cwd = std::env::current_dir()?
        .into_os_string()
        .into_string()
        .map_err(|_| io::Error::other("its name is not UTF-8"))?;
    let variables = std::env::vars_os().map(|(name, value)| {
        (
            name.to_string_lossy().into(),
            value.to_string_lossy().into(),
        )
    });
    let mut environment = Environment::new(
        cwd,
        RandomState::new().hash_one(std::process::id()),
        variables,
    );
    environment.platform = format!("{} {}", std::env::consts::OS, std::env::consts::ARCH);
    environment.terminal.stdin = io::stdin().is_terminal();
    environment.terminal.stdout = io::stdout().is_terminal();
    environment.terminal.stderr = io::stderr().is_terminal();
    Ok(environment)
}

/// Runs to the end, and gives the exit code.
///
/// It takes over the process: the standard streams, SIGINT, SIGTERM, SIGHUP, and the reaping of
/// children. Call it once, and exit when it returns.
pub fn run(config: Config) -> u8 {
    run_with(config, Extras::default())
}

/// Like [`run`], with a tape or a line editor.
pub fn run_with(config: Config, extras: Extras) -> u8 {
    driver::run(config, extras)
}

fn failure(error: io::Error) -> Failure {
    let kind = match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => FailureKind::NotFound,
        io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset => FailureKind::Closed,
        _ => FailureKind::Other,
    };
    Failure::new(kind, error)
}

fn invalid(why: impl std::fmt::Display) -> Failure {
    Failure::new(FailureKind::Invalid, why)
}
