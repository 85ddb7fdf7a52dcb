//! The primitives that a runtime performs. None of them decides anything: editing a file, say, is
//! an [`Op::Read`] and an [`Op::Replace`], with the change worked out by the core in between.

use super::{
    Addition, Assertion, Collect, Expansion, Find, HeldLock, Html, Id, JsonRequest, KeyCommand,
    KeyFile, Launch, Listener, Modes, ReadTexts, Redirect, Replacements, Sandbox, Scale, Scan,
    SecretFile, SetAside, SignedHttp, Stream, base64_text,
};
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
    /// `Flag`: whether stdin is a socket, or a pipe whose write end an ancestor process holds. Then
    /// a caller has probably just left it open, and no input will come.
    InspectStdin,
    /// Let a person edit one line: `Text`; `Nothing` on Ctrl-D; a `Cancelled` failure on Ctrl-C.
    ReadLine {
        /// What to show before the cursor.
        prompt: String,
        /// Whether the line joins the editor's history.
        remember: bool,
        /// The file that keeps the history between runs, if there is one.
        history: Option<String>,
    },
    /// Have Tab complete these words at the start of the next `ReadLine`. It may close as
    /// unsupported.
    OfferCompletions(Vec<String>),
    /// Discard what has been typed at the terminal and not read. It may close as unsupported.
    DropTypeahead,
    /// Send a request. Reports the head, then one piece of the body for each
    /// [`Effect::More`](super::Effect::More).
    Http(Http),
    /// Start a child in a process group of its own. Reports its output and its exit, and closes
    /// once the group is empty.
    Spawn(Spawn),
    /// Write to a child's stdin, after any earlier `Feed`.
    Feed {
        /// The [`Op::Spawn`] that started it, with [`Spawn::piped`].
        child: Id,
        /// What to write. The operation closes once all of it is written.
        #[serde(with = "base64_text")]
        bytes: Vec<u8>,
        /// Whether to close the child's stdin afterwards.
        last: bool,
    },
    /// Follow the symlinks and `..` in absolute paths, which need not exist: `Resolved`, in order.
    Resolve(Vec<String>),
    /// Read part of a regular file: `Chunk`. Anything else fails, since opening a FIFO or a device
    /// could block.
    Read {
        /// The file to read.
        path: String,
        /// Where to start, in bytes.
        offset: u64,
        /// How many bytes to read. Fewer come only at the file's end.
        limit: u64,
    },
    /// Read a whole text file, in UTF-8 or the encoding that its byte-order mark names: `Text`.
    ReadText {
        /// A regular file.
        path: String,
        /// A file of more bytes than this fails with `Invalid`.
        limit: u64,
    },
    /// Decode JSON as people write it, with comments and trailing commas: `Document`.
    Decode {
        /// Where the text is.
        source: Source,
        /// Paths in the document (keys joined by `/`, with `*` for any key) where a string may be a
        /// secret. The runtime keeps such a string, and puts in its place the text of a
        /// [`Text::Template`] that stands for it.
        withhold: Vec<String>,
    },
    /// Give a file new contents, all or nothing, making its directory if need be: `Text`, the new
    /// stamp.
    Replace {
        /// The file, which keeps its permissions if it exists.
        path: String,
        /// All of its new contents.
        #[serde(with = "base64_text")]
        bytes: Vec<u8>,
        /// Guards against overwriting a change that the model has not seen.
        expected: Expected,
    },
    /// Replace one of bingo's own small files. It is private to the user, and need not survive a
    /// power cut.
    Save {
        /// The file. Its directory is made if need be.
        path: String,
        /// All of its new contents.
        #[serde(with = "base64_text")]
        bytes: Vec<u8>,
    },
    /// Delete a file.
    Remove(String),
    /// List the regular files in a directory: `Entries`.
    List(String),
    /// List the regular files under `root` that no ignore file excludes, following no symlink:
    /// `Entries`. It is asked only of a runtime that lacks [`Op::Find`].
    Walk {
        /// The directory to descend from. If it is a file, that file is the listing.
        root: String,
        /// Keep only the files that these choose, as ripgrep's `--glob` does. With none, keep all.
        globs: Vec<String>,
        /// Keep only the files of one of ripgrep's types, such as `rust`.
        file_type: Option<String>,
        /// Stop after this many files.
        limit: usize,
    },
    /// Search files with a regular expression: `Hits`, or `Found` if [`Search::lists_skipped`].
    Search(Search),
    /// Open a private file for appending, under a lock that dies with the process. Fails with
    /// `Locked` if it is held.
    Lock {
        /// The file. `Append`, `Truncate` and `Unlock` name it by this same text.
        path: String,
        /// Whether to make the file and its directory if they are missing, and not fail with
        /// `NotFound`.
        create: bool,
    },
    /// Add to a locked file, after any earlier `Append`.
    Append {
        /// As it was given to [`Op::Lock`].
        path: String,
        /// What to add, which may be nothing.
        #[serde(with = "base64_text")]
        bytes: Vec<u8>,
        /// Whether to wait until the whole file is on the disk.
        sync: bool,
    },
    /// Shorten a locked file, to cut off a line that a crash left torn.
    Truncate {
        /// As it was given to [`Op::Lock`].
        path: String,
        /// How many bytes to keep.
        length: u64,
    },
    /// Close a locked file, so that another process can lock it.
    Unlock(String),
    /// Compile a JSON Schema, and check each value against it. Fails with `Invalid` and what is
    /// wrong.
    Validate {
        /// It may not refer to a file or a URL.
        schema: Value,
        /// With none, only the schema itself is checked.
        values: Vec<Value>,
    },
    /// Make a private directory that is removed when the run ends: `Text`, its path.
    MakeScratch,
    /// Fail unless the OS can enforce this sandbox.
    CheckSandbox(Sandbox),
    /// List all that is in some directories: `Scanned`.
    Scan(Scan),
    /// Remove a scratch directory and all in it before the run ends. The children that have been
    /// cancelled may still write there, so it waits for them. Any other path fails with `NotFound`.
    RemoveScratch(Scratch),
    /// List files, and say what could not be read: `Found`.
    Find(Find),
    /// Set up a sandbox's [`Isolation`](super::Isolation), and fail unless the OS can enforce all
    /// of the sandbox. After a failure the core tries [`Op::CheckSandbox`], with no isolation.
    Isolate(Sandbox),
    /// Rename those of some paths that exist: `SetAside`, with only those.
    SetAside(SetAside),
    /// Find files in several places: `Collected`.
    Collect(Collect),
    /// Read several text files: `Texts`.
    ReadTexts(ReadTexts),
    /// Run a program that prints a key: `Document`, with no digest.
    RunKeyCommand(KeyCommand),
    /// Read keys from a file: `Document`, with no digest.
    ReadKeyFile(KeyFile),
    /// Sign a request, and then do as for [`Op::Http`].
    SignedHttp(Box<SignedHttp>),
    /// Write and delete several files, all or nothing: `Texts`, with the new stamp of each, or
    /// `NotFound` for one that is deleted.
    ReplaceAll(Replacements),
    /// Make an image smaller: `Chunk`, which is all of the copy and has no stamp.
    ScaleImage(Scale),
    /// Turn HTML into plain text, with its links and without its scripts and styles: `Text`.
    ConvertHtml(Html),
    /// Add to a file that only this run writes.
    Add(Addition),
    /// `Document`, with no digest: a list of each path's permission bits, or null where nothing is.
    Modes(Modes),
    /// Fill in variables: `Document`.
    Expand(Expansion),
    /// `Document`, with no digest.
    ReadSecrets(SecretFile),
    /// Replace the file whole, and wait until it is on the disk.
    SaveSecrets(SecretFile),
    /// Wait for a lock, and hold it.
    HoldLock(HeldLock),
    /// `Document`, with no digest.
    FetchJson(Box<JsonRequest>),
    /// `Text`: a placeholder for the signed token.
    Sign(Assertion),
    /// Draw what an authorization must make unguessable. `Document`, with no digest: a `state`, a
    /// placeholder for a PKCE `verifier`, and its S256 `challenge`.
    MakeVerifier,
    /// Start to listen. `Document`, with no digest: the port.
    Listen(Listener),
    /// `Document`, with no digest.
    AwaitRedirect(Redirect),
    /// It closes once the program has started.
    Launch(Launch),
    /// `Document`, with no digest: a list of the variables that the templates name with no default,
    /// and that are not set.
    FindUnset(Templates),
}

impl Op {
    /// The request that it sends, signed or not.
    pub(crate) fn http(&self) -> Option<&Http> {
        match self {
            Op::Http(http) => Some(http),
            Op::SignedHttp(signed) => Some(&signed.http),
            _ => None,
        }
    }
}

/// A directory that [`Op::MakeScratch`] made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scratch {
    /// As that operation returned it.
    pub path: String,
}

/// Text for a URL, a header, an argument or a variable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(
    clippy::exhaustive_enums,
    reason = "a new kind of secret is a `Template`, and signing a new `Op`"
)]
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
    /// In capitals, such as `POST`.
    pub method: String,
    /// The whole URL, with any query.
    pub url: Text,
    /// Names and values. A key is only ever here as a [`Text::Template`].
    pub headers: Vec<(String, Text)>,
    /// A variable with more headers, one `Name: value` a line. They replace those of the same name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub headers_variable: Option<String>,
    /// The same in OpenTelemetry's form: `name=value`, percent-encoded, with commas between.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pairs_variable: Option<String>,
    /// Whether the token in `authorization` is masked in a successful body too.
    #[serde(default, skip_serializing_if = "core::ops::Not::not")]
    pub hides_token: bool,
    /// Sent whole. It is empty for a request that has none.
    #[serde(with = "base64_text")]
    pub body: Vec<u8>,
}

/// A child process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spawn {
    /// The program, then its arguments.
    pub argv: Vec<Text>,
    /// The directory that it starts in.
    pub cwd: String,
    /// Variables that it does not inherit. A template here stands for each variable that it names.
    pub unset: Vec<String>,
    /// Variables that it gets, whether or not they are in `unset`.
    pub env: Vec<(String, Text)>,
    /// With this, stdin takes [`Op::Feed`] and stderr is reported apart. Without, stdin is empty
    /// and all output is `Out`.
    pub piped: bool,
    /// If this is set and cannot be enforced, the child must not start.
    pub sandbox: Option<Sandbox>,
    /// Variables that its templates may name, besides those of bingo's own environment.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub defined: Vec<(String, String)>,
}

/// Texts whose variables are looked up, and not filled in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Templates {
    /// One that is plain names no variable.
    pub texts: Vec<Text>,
}

/// Where a JSON document is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(
    clippy::exhaustive_enums,
    reason = "another kind of source needs a new `Op`"
)]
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
#[expect(
    clippy::exhaustive_enums,
    reason = "another condition needs a new `Op`"
)]
pub enum Expected {
    /// Nothing is at the path yet.
    Absent,
    /// It still has the stamp that a [`Chunk`](super::Chunk) or an earlier `Replace` gave.
    Stamp(String),
}

/// A search of the files' contents. Binary files are passed over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Search {
    /// What to search, in order. The core has already left out those that the rules deny, and one
    /// that cannot be read has no matches.
    pub files: Vec<String>,
    /// A regular expression in ripgrep's syntax. A bad one fails with `Invalid`.
    pub pattern: String,
    /// Let a letter match in either case.
    pub ignore_case: bool,
    /// Let a match span lines, and `.` match a newline.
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
    /// Asks for `Found`, which names the files that were passed over. `Hits` is still taken.
    #[serde(default)]
    pub lists_skipped: bool,
}
