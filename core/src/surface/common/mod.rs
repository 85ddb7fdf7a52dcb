//! The parts that surfaces are built from. Surfaces use these modules, and never each other.
//!
//! - Input: [`prompt`] reads one prompt, and [`stdin`] the lines of a protocol.
//! - Output: [`console`] buffers stdout and stderr, and [`view`] shows frames in each format.
//! - [`client`] drives one session, and [`interactive`] keeps a person informed while it works.
//! - [`dialog`] and [`form`] put questions to that person.
//! - [`recall`] shows a job that has completed, with no session.
//! - [`jsonrpc`] frames JSON-RPC.

pub(super) mod client;
pub(super) mod console;
mod dialog;
mod form;
pub(super) mod interactive;
pub(super) mod jsonrpc;
pub(super) mod prompt;
pub(super) mod recall;
pub(super) mod stdin;
pub(super) mod view;
