//! The primitives that a runtime performs.

use super::{Id, Stream, base64_text};
use crate::prelude::*;

/// One primitive. Each says which [`Returned`](super::Returned) closes it, if that is not
/// `Nothing`.
///
/// A runtime closes one that it lacks with [`Failure::unsupported`](super::Failure::unsupported).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Op {
    /// Write all of these bytes to bingo's own stdout or stderr.
    Write(Stream, #[serde(with = "base64_text")] Vec<u8>),
    /// Read some of stdin: `Bytes`, empty at its end.
    ReadStdin,
    /// `Flag`: whether stdin is a socket, or a pipe whose write end an ancestor process holds.
    InspectStdin,
    /// Let a person edit one line: `Text`; `Nothing` on Ctrl-D; a `Cancelled` failure on Ctrl-C.
    ///
    /// With `remember` the line joins the editor's history, which is kept in the `history` file if
    /// there is one.
    ReadLine {
        prompt: String,
        remember: bool,
        history: Option<String>,
    },
    /// Send a request. Reports the head, then one piece of the body for each
    /// [`Effect::More`](super::Effect::More).
    Http(Http),
    /// Start a child in a process group of its own. Reports its output and its exit, and closes
    /// once the group is empty.
    Spawn(Spawn),
    /// Write to a child's stdin, after any earlier `Feed`, and close it if this is the last.
    Feed {
        child: Id,
        #[serde(with = "base64_text")]
        bytes: Vec<u8>,
        last: bool,
    },
    /// Follow the symlinks and `..` in absolute paths, which need not exist: `Resolved`, in order.
    Resolve(Vec<String>),
    /// Read up to `limit` bytes of a regular file: `Chunk`.
    Read {
        path: String,
        offset: u64,
        limit: u64,
    },
    /// Read a text file of at most `limit` bytes, in the encoding that its byte-order mark names:
    /// `Text`.
    ReadText { path: String, limit: u64 },
    /// Decode JSON as people write it: `Document`.
    ///
    /// A string at one of the `withhold` paths (keys joined by `/`, with `*` for any key) may be a
    /// secret. The runtime keeps it, and puts in its place a [`Text::Template`] that stands for it.
    Decode {
        source: Source,
        withhold: Vec<String>,
    },
    /// Give a file new contents, all or nothing, making its directory if need be: `Text`, the new
    /// stamp.
    Replace {
        path: String,
        #[serde(with = "base64_text")]
        bytes: Vec<u8>,
        expected: Expected,
    },
    /// Replace one of bingo's own small files. It is private to the user, and need not survive a
    /// power cut.
    Save {
        path: String,
        #[serde(with = "base64_text")]
        bytes: Vec<u8>,
    },
    /// Delete a file.
    Remove(String),
    /// List the regular files in a directory: `Entries`.
    List(String),
    /// List the regular files under `root` that no ignore file excludes, following no symlink:
    /// `Entries`.
    Walk {
        root: String,
        globs: Vec<String>,
        file_type: Option<String>,
        limit: usize,
    },
    /// Search files with a regular expression: `Hits`.
    Search(Search),
    /// Open a private file for appending, under a lock that dies with the process. Fails with
    /// `Locked` if it is held.
    Lock { path: String, create: bool },
    /// Add to a locked file, and with `sync` wait until all of it is on the disk.
    Append {
        path: String,
        #[serde(with = "base64_text")]
        bytes: Vec<u8>,
        sync: bool,
    },
    /// Shorten a locked file.
    Truncate { path: String, length: u64 },
    /// Close a locked file.
    Unlock(String),
    /// Compile a JSON Schema, and check each value against it. Fails with `Invalid` and what is
    /// wrong.
    Validate { schema: Value, values: Vec<Value> },
    /// Make a private directory that is removed when the run ends: `Text`, its path.
    MakeScratch,
    /// Fail unless the OS can enforce this sandbox.
    CheckSandbox(Sandbox),
}

/// Text for a URL, a header, an argument or a variable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Text {
    /// Used as it is.
    Plain(String),
    /// The runtime expands `${NAME}` and `${NAME:-default}`. This is how a key is sent without the
    /// core seeing it.
    Template(String),
}

impl Text {
    /// The text, with nothing expanded.
    pub fn as_str(&self) -> &str {
        let (Text::Plain(text) | Text::Template(text)) = self;
        text
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Text {
        Text::Plain(text.into())
    }
}

/// An HTTP request. The runtime masks, in a server's error text, whatever it expanded in the
/// headers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Http {
    pub method: String,
    pub url: Text,
    pub headers: Vec<(String, Text)>,
    #[serde(with = "base64_text")]
    pub body: Vec<u8>,
}

/// A child process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spawn {
    /// The program, then its arguments.
    pub argv: Vec<Text>,
    pub cwd: String,
    /// Variables that it does not inherit.
    pub unset: Vec<String>,
    /// Variables that it gets, whether or not they are in `unset`.
    pub env: Vec<(String, Text)>,
    /// With this, stdin takes [`Op::Feed`] and stderr is reported apart. Without, stdin is empty
    /// and all output is `Out`.
    pub piped: bool,
    pub sandbox: Option<Sandbox>,
}

/// What a confined child may do, besides reading.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sandbox {
    pub writable: Vec<String>,
    pub network: bool,
}

/// Where a JSON document is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Source {
    /// A regular file, looked for because of where it is.
    Found(String),
    /// A file that the user named, which may be a pipe.
    Named(String),
    /// The document itself.
    Inline(String),
}

/// What a file must be for [`Op::Replace`] to go ahead. Otherwise it fails with `Changed`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Expected {
    Absent,
    /// The stamp of a [`Chunk`](super::Chunk).
    Stamp(String),
}

/// A search of the files' contents. Binary files are passed over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Search {
    pub files: Vec<String>,
    pub pattern: String,
    pub ignore_case: bool,
    pub multiline: bool,
    /// Report each match alone, not its line.
    pub only_matching: bool,
    /// Lines of context before and after a match.
    pub context: (usize, usize),
    /// Report one hit for each file that matches, with the number of matches as its `line`.
    pub count_only: bool,
    /// Stop after this many hits.
    pub limit: usize,
    /// Cut each hit's text after this many bytes.
    pub width: usize,
}
