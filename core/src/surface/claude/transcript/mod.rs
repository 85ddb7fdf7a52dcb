//! Claude Code's transcripts, which the SDKs' session helpers read and write without the binary.
//!
//! A transcript is a file of JSON lines, in which each entry names its parent. It is a projection
//! of frames, made by the [`Writer`]. The session's own record is still its journal. But a
//! transcript may have been forked, or carried on elsewhere, so as a session opens it is [`read`]
//! and [`compare`](mod@compare)d with that, and what only it has is [`import`]ed.

mod compare;
mod import;
mod read;
mod write;

pub(crate) use compare::compare;
pub(crate) use write::Writer;

use crate::config::Environment;
use crate::journal::id_of;
use crate::prelude::*;
use crate::settings::agent_homes;

/// A folder's name is cut here, and gets a hash.
const NAME_CHARS: usize = 200;

/// Where a transcript goes on. The comparison leaves it for the writer.
#[derive(Default, Serialize, Deserialize)]
struct Position {
    /// The parent of its next entry.
    last: Option<String>,
    /// The first item that it may lack. `None` if it lacks none.
    lacks_from: Option<usize>,
    /// The entries that it has of those items.
    has: BTreeSet<String>,
    has_title: bool,
    /// Whether its last line has no end.
    is_torn: bool,
}

/// The transcript of the session with this id or key. `None` without a home.
fn path(environment: &Environment, cwd: &str, name: &str) -> Option<String> {
    let [claude, ..] = agent_homes(environment);
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    let stem = match name.len() <= NAME_CHARS && name.chars().all(is_plain) {
        true => name.into(),
        false => id_of(name),
    };
    Some(format!("{}/projects/{}/{stem}.jsonl", claude?, folder(cwd)))
}

fn subagent_path(transcript: &str, id: &str) -> String {
    let session = transcript.trim_end_matches(".jsonl");
    format!("{session}/subagents/agent-{id}.jsonl")
}

/// As the SDKs name it, since they put a transcript there to have it resumed.
fn folder(cwd: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '-' };
    let name = String::from_iter(cwd.chars().map(plain));
    if name.len() <= NAME_CHARS {
        return name;
    }
    let step = |hash: i32, c: char| hash.wrapping_mul(31).wrapping_add(c as i32);
    let mut rest = cwd.chars().fold(0, step).unsigned_abs();
    let mut digits = String::new();
    while rest > 0 || digits.is_empty() {
        digits.insert(0, char::from_digit(rest % 36, 36).unwrap_or('0'));
        rest /= 36;
    }
    format!("{}-{digits}", &name[..NAME_CHARS])
}
