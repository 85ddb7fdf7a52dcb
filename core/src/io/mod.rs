//! The vocabulary between the [`Machine`](crate::Machine) and a runtime: effects go out, inputs
//! come in.
//!
//! An [`Effect::Start`] gives an [`Op`] an [`Id`]. The runtime performs it, sends any number of
//! [`Report`]s under that id, and closes it with one [`Report::Done`] that holds its [`Outcome`].
//! The [crate's doc](crate) has the whole contract.
//!
//! Operations are primitives, so a runtime need not know what a turn or a rule is. Everything here
//! is plain data with serde, so a run can be recorded and played again.

mod collect;
mod convert;
mod find;
mod key;
mod oauth;
mod op;
mod outcome;
mod replace;
mod sandbox;
mod scan;
mod time;

pub use collect::{Collect, Collected, Located, ReadTexts, Shape, Wanted};
pub use convert::{Html, Scale};
pub use find::{Find, Found};
pub use key::{KeyCommand, KeyFile, SignedHttp};
pub use oauth::{
    Assertion, Expansion, HeldLock, JsonRequest, Launch, Listener, Redirect, SecretFile,
};
pub use op::{Expected, Http, Op, Scratch, Search, Source, Spawn, Templates, Text};
pub use outcome::{
    Chunk, Entry, Failure, FailureKind, FileKind, Hit, Image, Outcome, Resolved, Returned,
};
pub use replace::{Addition, FileChange, Modes, NewContents, Replacements};
pub use sandbox::{Isolation, Mount, MountKind, Sandbox, SetAside};
pub use scan::{Listing, Scan};
pub use time::Time;

use crate::prelude::*;

/// Names one operation, from its [`Effect::Start`] to its [`Report::Done`]. The machine chooses it,
/// and a runtime only hands it back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[expect(
    clippy::exhaustive_structs,
    reason = "an id is one number, and never grows"
)]
pub struct Id(pub u64);

/// Something that the machine wants done. A runtime takes each from
/// [`Machine::poll_effect`](crate::Machine::poll_effect).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(clippy::exhaustive_enums, reason = "a new effect is an `Op`")]
pub enum Effect {
    /// Begin an operation, and close it with exactly one [`Report::Done`].
    Start(Id, Op),
    /// Deliver the next piece of an HTTP response. Until it asks, the machine is not ready for one.
    More(Id),
    /// End an operation early. A child's process group gets SIGTERM. The operation still closes.
    Cancel(Id),
    /// Send SIGKILL to a child's process group.
    Kill(Id),
    /// The run is over, with this exit code.
    Exit(u8),
}

/// Something that happened, for [`Machine::handle`](crate::Machine::handle).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Input {
    /// News of an operation. News of an unknown one is dropped.
    Report(Id, Report),
    /// The process was asked to stop.
    Signal(Signal),
    /// Only time has passed. A runtime sends this when the [deadline](crate::Machine::deadline)
    /// comes.
    Tick,
}

/// News of one operation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Report {
    /// An HTTP response began. This comes before any of its body, whatever the status.
    Head {
        /// The status code. One that is not 2xx is the machine's to judge, and is no [`Failure`].
        status: u16,
        /// Names, in lower case, and their values.
        headers: Vec<(String, String)>,
    },
    /// A piece of an HTTP body (on [`Stream::Out`]) or of a child's output, cut anywhere.
    Output(Stream, #[serde(with = "base64_text")] Vec<u8>),
    /// A child ended, and all that it wrote has been reported. Death by a signal is 128 plus its
    /// number.
    Exited(i32),
    /// The operation is over. This comes exactly once, and last.
    Done(Outcome),
}

/// Standard output or standard error, of bingo or of a child.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(clippy::exhaustive_enums, reason = "a process has two output streams")]
pub enum Stream {
    /// Standard output. An HTTP body comes on it too.
    Out,
    /// Standard error.
    Err,
}

/// A request to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Signal {
    /// SIGINT.
    Interrupt,
    /// SIGTERM or SIGHUP.
    Terminate,
}

/// Bytes as base64 text, since serde's default is a list of numbers.
pub(crate) mod base64_text {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use crate::prelude::*;

    pub(crate) fn serialize<S: serde::Serializer>(
        bytes: &[u8],
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub(crate) fn deserialize<'de, D: serde::Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD
            .decode(String::deserialize(deserializer)?)
            .map_err(serde::de::Error::custom)
    }
}
