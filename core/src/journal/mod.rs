//! The journal: a session as it is stored.
//!
//! It is a file of JSON lines. The first names the format and its version, and each other is a
//! durable [`Frame`](crate::frame::Frame). It is only ever appended to, so a crash can spoil
//! nothing but its last line. [`read()`] reads one, and [`Store`] says where they are.

pub(crate) mod changes;
pub(crate) mod history;
mod job;
mod line;
mod object;
mod queue;
mod read;
mod store;

pub(crate) use job::{Attempts, Job, Prompts};
pub(crate) use line::{Line, push_completion};
pub(crate) use queue::push_frame;
pub(crate) use read::{Tail, read};
pub(crate) use store::{Store, child_id, id_of, not_found, store};

use crate::frame::{Code, Error};
use crate::io::{Failure, Op, Returned};
use crate::lookup::{Results, Suspend};
use crate::prelude::*;
use crate::util::json::push_json_line;

const FORMAT: &str = "bingo-journal";
/// New facts are new events and optional fields, so this stays as it is.
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u64,
}

/// The first line of a new journal.
pub(crate) fn header() -> Vec<u8> {
    let header = Header {
        format: FORMAT.into(),
        version: VERSION,
    };
    let mut line = Vec::new();
    push_json_line(&mut line, &header);
    line
}

/// The `seq` at which a turn or an item got its id, which is a letter and that number.
pub(crate) fn seq_of(id: &str) -> u64 {
    id.get(1..).and_then(|it| it.parse().ok()).unwrap_or(0)
}

/// The operation that reads all of a journal.
pub(crate) fn read_whole(path: &str) -> Op {
    Op::Read {
        path: path.into(),
        offset: 0,
        limit: u64::MAX,
    }
}

/// All of a journal, or of another file of the store. `None` if there is none.
pub(crate) fn contents<'a>(results: &'a Results, path: &str) -> Result<Option<&'a [u8]>, Suspend> {
    match results.ask(read_whole(path))? {
        Ok(Returned::Chunk(chunk)) => Ok(Some(&chunk.bytes)),
        Err(failure) if failure.is_absence() => Ok(None),
        outcome => {
            let message = format!("cannot read {path}: {}", Failure::of(outcome.clone()));
            Err(Error::new(Code::Storage, message).into())
        }
    }
}
