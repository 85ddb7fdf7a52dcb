//! From flags and layers of settings files to the [`Profile`] that a session runs with.
//!
//! There are three steps:
//!
//! 1. [`Workspace::find`] finds the project around the working directory.
//! 2. [`Layers::gather`] reads the files of [`sources`] and the flags, checks each value against
//!    [`keys`], and leaves out what [`trust`] does not let a project set. [`foreign`] adds what
//!    was written for Claude Code or Codex.
//! 3. [`Profile::build`] turns those values into what the kernel uses, with the help of
//!    [`choice`], [`policy`], [`sandbox`], [`hooks`], [`flags`] and [`limits`].
//!
//! Each is a [lookup](crate::lookup): it stops at the first file that it has not seen, and is run
//! again from its start once the runtime has read that. So the order of the code is also the order
//! of the effects, and decides which of two mistakes the user is told about.

mod choice;
mod document;
mod flags;
mod foreign;
mod hooks;
mod keys;
mod layers;
mod limits;
mod misplaced;
mod policy;
mod profile;
mod sandbox;
mod servers;
mod sources;
mod trust;
mod workspace;

pub(crate) use flags::schema;
pub(crate) use foreign::Foreign;
pub(crate) use layers::Layers;
pub(crate) use limits::Limits;
pub(crate) use profile::{EFFORTS, Profile};
pub(crate) use servers::ServerSettings;
pub(crate) use workspace::{Workspace, agent_homes};

use crate::prelude::*;

/// Something that the user should know and that does not stop the run: its code, then its text.
type Notice = (&'static str, String);
