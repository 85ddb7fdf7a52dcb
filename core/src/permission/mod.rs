//! The permission gate: a pure function from a call, the rules and some resolved paths to a verdict
//! with its reason.

mod command;
mod gate;
mod line;
mod policy;
mod reachable;
pub(crate) mod rule;
mod session;
mod shell;
#[cfg(test)]
mod tests;
mod verdict;

pub(crate) use gate::{Gate, RealPaths};
pub(crate) use line::ShellLine;
pub(crate) use policy::{Mode, Policy};
pub(crate) use session::{PermissionUpdate, Permissions};
pub(crate) use verdict::{Access, Use, Verdict};
