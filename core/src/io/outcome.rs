//! How an operation ends.

use core::fmt;

use super::{Time, base64_text};
use crate::prelude::*;

/// What closes an operation.
pub type Outcome = Result<Returned, Failure>;

/// What an operation gave back. [`Op`](super::Op) says which gives which.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Returned {
    Nothing,
    Flag(bool),
    Text(String),
    Bytes(#[serde(with = "base64_text")] Vec<u8>),
    Chunk(Chunk),
    /// A JSON value, and a hash of the bytes that it came from.
    Document {
        value: Value,
        digest: String,
    },
    Resolved(Vec<Resolved>),
    Entries(Vec<Entry>),
    Hits(Vec<Hit>),
}

impl Returned {
    pub(crate) fn json(value: Value) -> Returned {
        Returned::Document {
            value,
            digest: String::new(),
        }
    }
}

/// Part of a file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Chunk {
    #[serde(with = "base64_text")]
    pub bytes: Vec<u8>,
    /// The size of the whole file.
    pub size: u64,
    /// Any text that changes when the file does.
    pub stamp: String,
    /// Set if the chunk is the start of an image.
    pub image: Option<Image>,
}

/// What an image's header says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    pub width: usize,
    pub height: usize,
}

/// Where a path really leads, and what is there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resolved {
    pub path: String,
    pub kind: FileKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileKind {
    Missing,
    File,
    Directory,
    Other,
}

/// A file in a listing, by its absolute path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub path: String,
    pub modified: Time,
}

/// A line that a search found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    pub path: String,
    pub line: u64,
    pub text: String,
    /// False for a line of context.
    pub matched: bool,
}

/// Why an operation did not succeed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum FailureKind {
    Cancelled,
    Unsupported,
    NotFound,
    Locked,
    Changed,
    /// What was asked cannot work, however often it is tried: a bad URL, certificate, pattern or
    /// document.
    Invalid,
    /// No connection could be made.
    Unreachable,
    /// The other end of a pipe has gone.
    Closed,
    Other,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl fmt::Display) -> Failure {
        Failure {
            kind,
            message: message.to_string(),
        }
    }

    pub fn cancelled() -> Failure {
        Failure::new(FailureKind::Cancelled, "cancelled")
    }

    pub fn unsupported() -> Failure {
        Failure::new(FailureKind::Unsupported, "this runtime cannot do that")
    }

    /// For an operation that was closed with the wrong kind of [`Returned`].
    pub(crate) fn of(outcome: Outcome) -> Failure {
        outcome.err().unwrap_or_else(|| {
            Failure::new(
                FailureKind::Other,
                "the runtime gave the wrong kind of answer",
            )
        })
    }

    pub(crate) fn is_absence(&self) -> bool {
        matches!(self.kind, FailureKind::NotFound | FailureKind::Unsupported)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}
