//! The vocabulary between the [`Machine`](crate::Machine) and a runtime: effects go out, inputs
//! come in.

mod op;
mod outcome;
mod time;

pub use op::{Expected, Http, Op, Sandbox, Search, Source, Spawn, Text};
pub use outcome::{
    Chunk, Entry, Failure, FailureKind, FileKind, Hit, Image, Outcome, Resolved, Returned,
};
pub use time::Time;

use crate::prelude::*;

/// Names one operation, from its [`Effect::Start`] to its [`Report::Done`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Id(pub u64);

/// Something that the machine wants done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Effect {
    /// Begin an operation, and close it with exactly one [`Report::Done`].
    Start(Id, Op),
    /// Deliver the next piece of an HTTP response.
    More(Id),
    /// End an operation early. A child's process group gets SIGTERM. The operation still closes.
    Cancel(Id),
    /// Send SIGKILL to a child's process group.
    Kill(Id),
    /// The run is over, with this exit code.
    Exit(u8),
}

/// Something that happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Input {
    /// News of an operation. News of an unknown one is dropped.
    Report(Id, Report),
    /// The process was asked to stop.
    Signal(Signal),
    /// Only time has passed.
    Tick,
}

/// News of one operation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Report {
    /// An HTTP response began. Header names are in lower case.
    Head {
        status: u16,
        headers: Vec<(String, String)>,
    },
    /// A piece of an HTTP body (on [`Stream::Out`]) or of a child's output, cut anywhere.
    Output(Stream, #[serde(with = "base64_text")] Vec<u8>),
    /// A child ended, and all that it wrote has been reported. Death by a signal is 128 plus its
    /// number.
    Exited(i32),
    /// The operation is over.
    Done(Outcome),
}

/// Standard output or standard error, of bingo or of a child.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    Out,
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
mod base64_text {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use crate::prelude::*;

    pub(super) fn serialize<S: serde::Serializer>(
        bytes: &[u8],
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub(super) fn deserialize<'de, D: serde::Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD
            .decode(String::deserialize(deserializer)?)
            .map_err(serde::de::Error::custom)
    }
}
