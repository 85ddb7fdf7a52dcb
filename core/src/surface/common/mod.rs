//! What the surfaces share. They use these modules, and never each other.

pub mod claude_compat;
pub mod client;
pub mod console;
pub mod interactive;
pub mod prompt;
pub mod stdin;
pub mod view;
