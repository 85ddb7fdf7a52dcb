//! From flags and layers of settings files to the [`Profile`] that a session runs with.

mod choice;
mod document;
mod flags;
mod keys;
mod layers;
mod limits;
mod policy;
mod profile;
mod sources;
mod trust;
mod workspace;

pub(crate) use layers::Layers;
pub(crate) use limits::Limits;
pub(crate) use profile::Profile;
pub(crate) use workspace::Workspace;
