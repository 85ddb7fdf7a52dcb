//! The private directories in which sessions keep what need not outlast them.

use std::collections::HashMap;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use bingo_core::io::{Failure, FailureKind, Outcome, Returned};
use tempfile::{Builder, TempDir};

use crate::failure;

/// The directories that exist, by the path that the core knows. Dropping one deletes it.
#[derive(Default)]
pub(crate) struct Scratches(HashMap<String, TempDir>);

impl Scratches {
    /// The path is given with no symlink in it, since the rules compare it with resolved paths.
    pub(crate) fn make(&mut self) -> Outcome {
        let directory = Builder::new()
            .prefix("bingo-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .map_err(failure)?;
        let path = directory.path().canonicalize().map_err(failure)?;
        let path = path.to_string_lossy().into_owned();
        self.0.insert(path.clone(), directory);
        Ok(Returned::Text(path))
    }

    /// Gives one up for removal. No path but one from [`Scratches::make`] can be removed this way.
    pub(crate) fn take(&mut self, path: &str) -> Result<TempDir, Failure> {
        let unknown = || Failure::new(FailureKind::NotFound, "it is not a scratch directory");
        self.0.remove(path).ok_or_else(unknown)
    }

    pub(crate) fn remove_all(&mut self) {
        self.0.clear();
    }
}
