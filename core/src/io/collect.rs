//! Finding many small files in one operation, and reading them in another. The core decides between
//! the two which may be read, so a denied file's text never reaches it.

use crate::prelude::*;

/// Finds regular files by their place, following symlinks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Collect {
    /// Each gets a [`Collected`], in the same order.
    pub wanted: Vec<Wanted>,
    /// For each, stop after looking at this many names.
    pub limit: usize,
}

/// One place to look. If it is missing or of another kind, it has no files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Wanted {
    /// Absolute.
    pub path: String,
    /// Which files there are meant.
    pub shape: Shape,
}

/// Which files at a path are wanted. A runtime fails the operation if it does not know one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Shape {
    /// The path itself.
    File,
    /// The file of this name in each directory in it.
    InEachFolder(String),
    /// The files at any depth whose names end in this. No directory is entered twice.
    EndingIn(String),
}

/// What was found in one place.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Collected {
    /// In the order of their paths.
    pub files: Vec<Located>,
    /// Whether there may be more: past the limit, unreadable, or with a name that is not UTF-8.
    pub is_partial: bool,
}

/// A regular file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Located {
    /// It starts with the path that was asked for.
    pub path: String,
    /// Where that leads, with no symlink or `..` in it.
    pub real: String,
}

/// Reads several files, each as [`Op::ReadText`](super::Op::ReadText) does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReadTexts {
    /// Files that a [`Collect`] has found.
    pub paths: Vec<String>,
    /// A file of more bytes than this fails.
    pub limit: u64,
    /// So does one that would bring them all to more than this.
    pub total: u64,
}
