//! Changing several files as one, and keeping what they were.

use super::{Expected, base64_text};
use crate::prelude::*;

/// Either every change is made, or the files are left as they were.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Replacements {
    /// Each is to a file of its own.
    pub changes: Vec<FileChange>,
    /// Directories to remove afterwards, in order, if they are empty.
    pub prune: Vec<String>,
}

/// What becomes of one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileChange {
    /// With no symlink in it.
    pub path: String,
    /// What must be there now.
    pub expected: Expected,
    /// `None` deletes it.
    pub contents: Option<NewContents>,
    /// The path by which the model deleted or moved it, if it did. That must not be a symlink
    /// itself, since the model may have meant the link and not its target.
    pub removed_as: Option<String>,
}

/// What a file is to hold. Its directory is made if need be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NewContents {
    /// All of it.
    #[serde(with = "base64_text")]
    pub bytes: Vec<u8>,
    /// Its permission bits, if not those that it has or that a new file gets.
    pub mode: Option<u32>,
}

/// Bytes for the end of one of bingo's own files, which takes no lock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Addition {
    /// It is private to the user, and is made with its directory if need be.
    pub path: String,
    /// They go in one write.
    #[serde(with = "base64_text")]
    pub bytes: Vec<u8>,
    /// Whether to wait until they are on the disk.
    pub sync: bool,
}

/// Paths whose permissions are wanted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Modes {
    /// Absolute. Symlinks are followed.
    pub paths: Vec<String>,
}
