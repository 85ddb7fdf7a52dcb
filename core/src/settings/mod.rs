//! From flags and layers of settings files to the [`Profile`] that a session runs with.

mod layers;
mod limits;
mod profile;

pub use layers::{Layers, Workspace};
pub use limits::Limits;
pub use profile::Profile;
