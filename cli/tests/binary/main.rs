//! Black-box tests of the binary, each in a scratch home with a cleared environment and a model on
//! loopback.
//!
//! These are for what the simulator cannot show: real files, processes, signals, sockets and
//! terminals. A test makes a `Workbench`, scripts its model, and runs `bingo` as a user would.

#![allow(
    clippy::unwrap_used,
    reason = "a test's helpers fail as its assertions do"
)]

mod changes;
mod differential;
mod edits;
mod flags;
mod git;
mod interop;
mod later_release;
mod media;
mod network;
mod print;
mod process;
mod project;
mod providers;
mod replay;
mod rpc;
#[cfg(target_os = "linux")]
mod sandbox;
mod server;
mod sessions;
mod settings;
mod shell;
mod sign_in;
mod splitter;
mod terminal;
mod tools;
mod traces;
mod workbench;
