//! How an operation ends: with what it gave back, or with why it failed.

use core::fmt;

use super::{Collected, Found, Listing, SetAside, Time, base64_text};
use crate::prelude::*;

/// What closes an operation.
pub type Outcome = Result<Returned, Failure>;

/// What an operation gave back. [`Op`](super::Op) says which gives which.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Returned {
    /// Success, for an operation that has no more to say.
    Nothing,
    /// A yes or a no.
    Flag(bool),
    /// A typed line, a file's text, a stamp or a path.
    Text(String),
    /// Some of stdin, cut anywhere. Empty means its end.
    Bytes(#[serde(with = "base64_text")] Vec<u8>),
    /// What was read of a file.
    Chunk(Chunk),
    /// Decoded JSON.
    Document {
        /// The document, with its secrets withheld. It is null if the text holds no value.
        value: Value,
        /// A hash of the bytes that it came from. Trust in a project's settings lasts while this
        /// stays the same.
        digest: String,
    },
    /// One for each path that was asked about, in the same order.
    Resolved(Vec<Resolved>),
    /// The files of a listing.
    Entries(Vec<Entry>),
    /// What a search found, file by file and line by line.
    Hits(Vec<Hit>),
    /// One for each root of a [`Scan`](super::Scan), in the same order.
    Scanned(Vec<Listing>),
    /// Files or hits, and what was passed over on the way to them.
    Found(Found),
    /// The paths that were renamed.
    SetAside(SetAside),
    /// One for each place of a [`Collect`](super::Collect), in the same order.
    Collected(Vec<Collected>),
    /// For each file of a [`ReadTexts`](super::ReadTexts), its text or why it has none.
    Texts(Vec<Result<String, Failure>>),
}

impl Returned {
    /// A value that came from no file, and so has no digest.
    pub(crate) fn json(value: Value) -> Returned {
        Returned::Document {
            value,
            digest: String::new(),
        }
    }
}

/// Part of a file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[expect(
    clippy::exhaustive_structs,
    reason = "more detail comes from a new `Op`"
)]
pub struct Chunk {
    /// The bytes from the offset on, up to the limit.
    #[serde(with = "base64_text")]
    pub bytes: Vec<u8>,
    /// The size of the whole file, in bytes.
    pub size: u64,
    /// Any text that changes when the file does. The core only compares it, and hands it back in
    /// [`Expected::Stamp`](super::Expected::Stamp).
    pub stamp: String,
    /// Set if the chunk is the start of a PNG, JPEG, GIF or WebP image.
    pub image: Option<Image>,
}

/// What an image's header says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(
    clippy::exhaustive_structs,
    reason = "more detail comes from a new `Op`"
)]
pub struct Image {
    /// Such as `image/png`, judged by the contents and not the file's name.
    pub media_type: String,
    /// In pixels.
    pub width: usize,
    /// In pixels.
    pub height: usize,
}

/// Where a path really leads, and what is there. Permission rules are checked against this, so that
/// a symlink cannot get round them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(
    clippy::exhaustive_structs,
    reason = "more detail comes from a new `Op`"
)]
pub struct Resolved {
    /// Absolute, with no symlink, `.` or `..` left in it.
    pub path: String,
    /// What is there.
    pub kind: FileKind,
}

/// What a resolved path names. It is never a symlink, since those have been followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(clippy::exhaustive_enums, reason = "more detail comes from a new `Op`")]
pub enum FileKind {
    /// Nothing, or nothing that bingo may look at.
    Missing,
    /// A regular file.
    File,
    /// A directory, whether or not it can be listed.
    Directory,
    /// A FIFO, a socket or a device.
    Other,
}

/// A regular file in a listing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(
    clippy::exhaustive_structs,
    reason = "more detail comes from a new `Op`"
)]
pub struct Entry {
    /// Its absolute path, not only its name.
    pub path: String,
    /// When its contents last changed, so that the newest can be put first.
    pub modified: Time,
}

/// A line that a search found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(
    clippy::exhaustive_structs,
    reason = "more detail comes from a new `Op`"
)]
pub struct Hit {
    /// The file, as [`Search::files`](super::Search::files) gave it.
    pub path: String,
    /// Its number, from 1. With [`count_only`](super::Search::count_only), the number of matches
    /// instead.
    pub line: u64,
    /// The line or the match, without its line ending, and cut to the search's width.
    pub text: String,
    /// False for a line of context.
    pub matched: bool,
}

/// Why an operation did not succeed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(clippy::exhaustive_structs, reason = "it grows by a `FailureKind`")]
pub struct Failure {
    /// What the core acts on.
    pub kind: FailureKind,
    /// What the user or the model may be shown, so it must hold no secret.
    pub message: String,
}

/// The failures that the core tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum FailureKind {
    /// It ended early, after [`Effect::Cancel`](super::Effect::Cancel) or a Ctrl-C in the line
    /// editor.
    Cancelled,
    /// The runtime lacks this operation.
    Unsupported,
    /// The file, directory or program does not exist.
    NotFound,
    /// Another process holds the lock.
    Locked,
    /// The file is not what [`Expected`](super::Expected) said, and was left as it is.
    Changed,
    /// What was asked cannot work, however often it is tried: a bad URL, certificate, pattern or
    /// document.
    Invalid,
    /// No connection could be made.
    Unreachable,
    /// The other end of a pipe has gone.
    Closed,
    /// Anything else, such as a full disk or a connection that broke.
    Other,
}

impl Failure {
    /// A failure whose message is the text of any value, such as an OS error.
    pub fn new(kind: FailureKind, message: impl fmt::Display) -> Failure {
        Failure {
            kind,
            message: message.to_string(),
        }
    }

    /// Closes an operation that [`Effect::Cancel`](super::Effect::Cancel) ended early.
    pub fn cancelled() -> Failure {
        Failure::new(FailureKind::Cancelled, "cancelled")
    }

    /// Closes an operation that the runtime lacks, so that the run does not wait for it for ever.
    pub fn unsupported() -> Failure {
        Failure::new(FailureKind::Unsupported, "this runtime cannot do that")
    }

    /// The failure in an outcome that is not the expected one. A success here was closed with the
    /// wrong kind of [`Returned`].
    pub(crate) fn of(outcome: Outcome) -> Failure {
        match outcome {
            Err(failure) => failure,
            Ok(_) => Failure::new(
                FailureKind::Other,
                "the runtime gave the wrong kind of answer",
            ),
        }
    }

    /// Whether there is no such file to be had: none exists, or the runtime cannot look.
    pub(crate) fn is_absence(&self) -> bool {
        matches!(self.kind, FailureKind::NotFound | FailureKind::Unsupported)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}
