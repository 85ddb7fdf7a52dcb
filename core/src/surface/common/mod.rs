//! What the surfaces share. They use these modules, and never each other.

pub mod alias;
pub mod console;
pub mod person;
pub mod prompt;
pub mod seat;
pub mod stdin;
pub mod view;
