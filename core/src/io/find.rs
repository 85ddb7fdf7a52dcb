//! Listing and searching files, with an account of what was passed over.

use super::{Entry, Failure, Hit};
use crate::prelude::*;

/// Lists the regular files under a directory, following no symlink and leaving out `.git`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Find {
    /// The directory to descend from. If it is a file, that file is the listing.
    pub root: String,
    /// Keep only the files that these choose, as ripgrep's `--glob` does. With none, keep all.
    pub globs: Vec<String>,
    /// Keep only the files of one of ripgrep's types, such as `rust`.
    pub file_type: Option<String>,
    /// Whether to list what an ignore file excludes too.
    pub with_ignored: bool,
    /// Stop after this many files, counting those that are skipped.
    pub limit: usize,
    /// Stop after looking at this many names, whether or not they are kept.
    pub most_names: Option<usize>,
}

/// What a [`Find`] or a [`Search`](super::Search) came to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Found {
    /// The files of a `Find`.
    pub files: Vec<Entry>,
    /// The hits of a `Search`, file by file and line by line.
    pub hits: Vec<Hit>,
    /// The files and directories that could not be read to their end, each with the cause.
    pub unreadable: Vec<(String, Failure)>,
    /// The files that a `Search` left at their first NUL byte.
    pub binary: Vec<String>,
    /// Whether a `Find` stopped at one of its limits.
    pub is_partial: bool,
}
