//! From flags and layers of settings files to the [`Profile`] that a session runs with.

mod layers;
mod limits;
mod profile;

pub(crate) use layers::{Layers, Workspace};
pub(crate) use limits::Limits;
pub(crate) use profile::Profile;
