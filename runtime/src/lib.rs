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
//!
//! # How it works
//!
//! One thread runs the [`Machine`](bingo_core::Machine) and every task, on a local executor. Work
//! that may block goes to a pool of threads. Start reading at `driver.rs`, which has the loop and
//! the table from each [`Op`] to the module that performs it.
//!
//! The runtime needs Unix. The sandbox, and the ending of processes that have left their group,
//! need Linux.

#![deny(unsafe_code)]

mod children;
mod clock;
mod descriptors;
mod documents;
mod driver;
mod files;
mod html;
mod http;
mod images;
mod journals;
mod keys;
mod oauth;
mod pool;
mod procfs;
#[cfg_attr(not(target_os = "linux"), path = "sandbox/unsupported.rs")]
mod sandbox;
mod scratch;
mod search;
mod secrets;
mod signals;
mod stdio;
mod sys;
mod tape;
mod tasks;

use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use std::sync::atomic::AtomicBool;

use bingo_core::config::{Config, Environment};
use bingo_core::io::{Failure, FailureKind, Op, Outcome, Returned};
use sha2::{Digest, Sha256};

pub use tape::replay;

/// What [`run_with`] can do besides performing effects. Start from the default, which adds nothing.
#[derive(Default)]
#[non_exhaustive]
pub struct Extras {
    /// Where to record a tape of the run, for [`replay`]. It holds prompts and tool output, so only
    /// its owner may read it. If it cannot be created, the run is refused.
    pub tape: Option<PathBuf>,
    /// Performs [`Op::ReadLine`], on a thread that may block. Without it, that operation closes as
    /// unsupported.
    pub line_editor: Option<fn(Op) -> Outcome>,
    /// Takes the place of `line_editor`, for one that completes words and can be called off.
    pub line_reader: Option<fn(LineRequest) -> Outcome>,
}

/// What [`Extras::line_reader`] is given.
#[non_exhaustive]
pub struct LineRequest<'a> {
    /// An [`Op::ReadLine`].
    pub op: Op,
    /// Those of the [`Op::OfferCompletions`] before it.
    pub completions: Vec<String>,
    /// Set once the line is no longer wanted. A reader that goes on takes a line that was meant for
    /// the next.
    pub is_cancelled: &'a AtomicBool,
}

/// Describes this process for a [`Config`]: its directory, variables, platform and terminals, with
/// a fresh random seed.
///
/// # Errors
///
/// Fails if the current directory cannot be found, or its name is not UTF-8.
pub fn environment() -> io::Result<Environment> {
    let cwd = std::env::current_dir()?
        .into_os_string()
        .into_string()
        .map_err(|_| io::Error::other("its name is not UTF-8"))?;
    let lossy = |text: OsString| text.to_string_lossy().into_owned();
    let variables = std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value)));
    // The standard library keys its hashers from the OS's randomness.
    let seed = RandomState::new().hash_one(std::process::id());
    let mut environment = Environment::new(cwd, seed, variables);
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

/// Sorts an OS error into the kinds that the core tells apart.
fn failure(error: io::Error) -> Failure {
    let kind = match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => FailureKind::NotFound,
        io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset => FailureKind::Closed,
        _ => FailureKind::Other,
    };
    Failure::new(kind, error)
}

/// A failure that no retry can mend.
fn invalid(why: impl std::fmt::Display) -> Failure {
    Failure::new(FailureKind::Invalid, why)
}

/// The outcome of an operation that returns nothing.
fn done(result: io::Result<()>) -> Outcome {
    result.map(|()| Returned::Nothing).map_err(failure)
}

/// A value that came from no file, and so has no digest.
fn document(value: serde_json::Value) -> Returned {
    let digest = String::new();
    Returned::Document { value, digest }
}

fn sha256_hex(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
