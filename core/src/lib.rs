//! The core of bingo, a coding agent: everything that decides, as a pure function of the bytes that
//! came in.
//!
//! The core does no I/O, reads no clock, draws no random number and holds no key. A runtime drives
//! it in one loop: perform every [`Effect`](io::Effect), wait for something to happen or for the
//! [deadline](Machine::deadline), and hand that over as an [`Input`](io::Input).
//!
//! # The contract
//!
//! - Drain [`Machine::poll_effect`] after every input.
//! - Close every [`Effect::Start`](io::Effect::Start) with exactly one
//!   [`Report::Done`](io::Report::Done): its result, `Cancelled` or `Unsupported`. The machine
//!   exits only when all have closed, so no child outlives it.
//! - Bytes may be cut anywhere, and operations may finish in any order. No input panics.
//! - After an HTTP head or piece, wait for [`Effect::More`](io::Effect::More). That is the
//!   back-pressure.
//! - Time never goes back.
//!
//! This runtime has nothing but a stdout and a canned server, and runs a whole turn:
//!
//! ```
//! use bingo_core::config::{Command, Config, Environment, Run};
//! use bingo_core::io::{Effect, Failure, Input, Op, Report, Returned, Stream, Time};
//! use bingo_core::Machine;
//! use std::collections::VecDeque;
//!
//! let mut run = Run::default();
//! run.prompt = Some("ping".into());
//! let variables = [("OPENAI_BASE_URL".to_owned(), "http://model.test/v1".to_owned())];
//! let mut config = Config::new(Command::Run(run), Environment::new("/", 7, variables));
//! config.options.no_session_persistence = true;
//!
//! let reply = "data: {\"choices\":[{\"delta\":{\"content\":\"pong\"}}]}\n\ndata: [DONE]\n\n";
//! let (mut machine, mut inputs, mut stdout) = (Machine::new(config), VecDeque::new(), Vec::new());
//! let code = 'run: loop {
//!     while let Some(effect) = machine.poll_effect() {
//!         let (id, reports) = match effect {
//!             Effect::Exit(code) => break 'run code,
//!             Effect::Start(id, Op::Write(Stream::Out, bytes)) => {
//!                 stdout.extend(bytes);
//!                 (id, vec![Report::Done(Ok(Returned::Nothing))])
//!             }
//!             Effect::Start(id, Op::Http(_)) => {
//!                 let head = Report::Head { status: 200, headers: Vec::new() };
//!                 let body = Report::Output(Stream::Out, reply.into());
//!                 (id, vec![head, body, Report::Done(Ok(Returned::Nothing))])
//!             }
//!             Effect::Start(id, _) => (id, vec![Report::Done(Err(Failure::unsupported()))]),
//!             Effect::More(_) | Effect::Cancel(_) | Effect::Kill(_) => continue,
//!         };
//!         inputs.extend(reports.into_iter().map(|report| Input::Report(id, report)));
//!     }
//!     machine.handle(Time(0), inputs.pop_front().unwrap_or(Input::Tick));
//! };
//! assert_eq!((code, &stdout[..]), (0, &b"pong\n"[..]));
//! ```
//!
//! # Reading the source
//!
//! Bytes come in through a `surface`, which turns them into intents for the `kernel`. The kernel
//! runs sessions and tells of them in [frames](frame), which the surface turns into bytes again.
//! Start with `machine.rs`, which joins the two, and then `kernel/turn/mod.rs`, where a turn's next
//! state is chosen. The exit code is decided in `surface/exit.rs`.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(test)]
extern crate std;

pub mod config;
pub mod frame;
pub mod io;
pub mod script;
pub mod tape;

mod hook;
mod journal;
mod kernel;
mod lookup;
mod machine;
mod mcp;
mod model;
mod otel;
mod permission;
mod prelude;
mod process;
mod project;
mod sandbox;
mod scheduler;
mod settings;
mod surface;
mod tool;
mod trace;
mod util;

pub use machine::Machine;

/// The JSON Schema of `bingo serve --stdio` and of frames.
pub const RPC_SCHEMA: &str = include_str!("../schema/rpc.json");

/// What bingo calls itself to hosts and servers, and on a tape.
const VERSION: &str = env!("CARGO_PKG_VERSION");
