//! Listing directories as a shell command would see them, with nothing left out.

use crate::prelude::*;

/// Lists every name in some directories: hidden and ignored ones, directories and symlinks too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scan {
    /// Absolute paths. One that is missing, or is no directory, has no names.
    pub roots: Vec<String>,
    /// Whether to descend into directories. A symlink below a root is never followed.
    pub recursive: bool,
    /// Stop after this many names in all.
    pub limit: usize,
}

/// What is in one root of a [`Scan`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Listing {
    /// Paths relative to the root, in any order.
    pub names: Vec<String>,
    /// Whether any of them is a symlink.
    pub has_links: bool,
    /// Whether there may be more: past the limit, in a directory that cannot be read, or with a
    /// name that is not UTF-8.
    pub is_partial: bool,
}
