//! What the surfaces share. They use these modules, and never each other.

pub(super) mod claude_compat;
pub(super) mod client;
pub(super) mod console;
mod dialog;
pub(super) mod interactive;
pub(super) mod jsonrpc;
pub(super) mod prompt;
pub(super) mod stdin;
pub(super) mod view;
