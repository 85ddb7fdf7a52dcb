//! The journal's format, and where journals are kept.

mod read;
mod store;

pub(crate) use read::{Tail, read};
pub(crate) use store::{Store, child_id, id_of, not_found, store};

use crate::io::Op;
use crate::prelude::*;
use crate::util::text::push_json_line;

const FORMAT: &str = "bingo-journal";
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u64,
}

pub(crate) fn header() -> Vec<u8> {
    let mut line = Vec::new();
    push_json_line(
        &mut line,
        &Header {
            format: FORMAT.into(),
            version: VERSION,
        },
    );
    line
}

/// The operation that reads all of a journal.
pub(crate) fn read_whole(path: &str) -> Op {
    Op::Read {
        path: path.into(),
        offset: 0,
        limit: u64::MAX,
    }
}
