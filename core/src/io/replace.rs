//! Changing several files as one.

use super::{Expected, base64_text};
use crate::prelude::*;

/// Either every change is made, or the files are left as they were.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Replacements {
    /// Each is to a file of its own.
    pub changes: Vec<FileChange>,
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
    /// The path by which the model deleted or moved it, if it did. That must not be a symlink itself,
    /// since the model may have meant the link and not its target.
    pub removed_as: Option<String>,
}

/// What a file is to hold. Its directory is made if need be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NewContents {
    /// All of it.
    #[serde(with = "base64_text")]
    pub bytes: Vec<u8>,
    /// The file whose permissions it takes, if it has been moved from there.
    pub mode_from: Option<String>,
}
