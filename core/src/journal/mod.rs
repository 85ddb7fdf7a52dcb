//! The journal's format, and where journals are kept.

use crate::frame::{Body, Code, Error, Event, Frame};
use crate::prelude::*;
use crate::util::text::{BOM, fingerprint, push_json_line, sha256};

const FORMAT: &str = "bingo-journal";
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u64,
}

pub fn header() -> Vec<u8> {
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

/// What must be done to a journal's end before anything is appended.
#[derive(Debug, PartialEq)]
pub enum Tail {
    Whole,
    /// The last frame is whole, but for its newline.
    Unterminated,
    /// Only this many bytes are good.
    Torn(usize),
}

/// Calls `each` with every frame, in order.
pub fn read(path: &str, bytes: &[u8], mut each: impl FnMut(Frame)) -> Result<Tail, Error> {
    let (mut start, mut number, mut last_seq) = (0, 0, 0);
    let mut calls = Calls::default();
    while start < bytes.len() {
        let end =
            memchr::memchr(b'\n', &bytes[start..]).map_or(bytes.len(), |length| start + length + 1);
        let line = &bytes[start..end];
        number += 1;
        let damaged = |why: &dyn core::fmt::Display| {
            let advice =
                "The file is left as it is: restore it, or remove that line and those after it";
            Error::new(
                Code::Storage,
                format!("{path} is damaged at line {number}: {why}. {advice}"),
            )
        };
        if number == 1 {
            match serde_json::from_slice::<Header>(line.strip_prefix(BOM).unwrap_or(line)) {
                Ok(Header {
                    format,
                    version: VERSION,
                }) if format == FORMAT => {}
                Ok(Header { format, version }) if format == FORMAT => {
                    return Err(newer(path, version));
                }
                _ if !line.ends_with(b"\n") && is_torn(line) => return Ok(Tail::Torn(0)),
                _ => return Err(damaged(&"this is not a journal's header")),
            }
        } else if !line.trim_ascii().is_empty() {
            match serde_json::from_slice::<Frame>(line) {
                Ok(frame) if frame.seq > last_seq && frame.seq < u64::MAX / 2 => {
                    calls.check(&frame.event).map_err(|why| damaged(&why))?;
                    last_seq = frame.seq;
                    each(frame);
                }
                Ok(_) => return Err(damaged(&"its seq is out of order")),
                Err(_) if end == bytes.len() && is_torn(line) => return Ok(Tail::Torn(start)),
                Err(error) => return Err(damaged(&without_position(&error))),
            }
        }
        start = end;
    }
    Ok(if bytes.last().is_none_or(|&last| last == b'\n') {
        Tail::Whole
    } else {
        Tail::Unterminated
    })
}

#[derive(Default)]
struct Calls {
    /// The turn and round of the latest item. An item of an earlier one cannot change, so it would
    /// be added again.
    round: (Option<String>, u32),
    rounds: u64,
    /// For each call id, the count of rounds and the item.
    holders: BTreeMap<String, (u64, String)>,
}

impl Calls {
    /// bingo writes no call that an API would refuse. One that got in would fail every later turn,
    /// far from its cause.
    fn check(&mut self, event: &Event) -> Result<(), &'static str> {
        let Some(item) = event.item() else {
            return Ok(());
        };
        if (&item.turn, item.round) != (&self.round.0, self.round.1) {
            (self.round, self.rounds) = ((item.turn.clone(), item.round), self.rounds + 1);
        }
        let Body::ToolCall { call_id, input, .. } = &item.body else {
            return Ok(());
        };
        let holder = (self.rounds, item.id.clone());
        if call_id.is_empty()
            || self
                .holders
                .insert(call_id.clone(), holder.clone())
                .is_some_and(|old| old != holder)
        {
            return Err("its call has no id of its own");
        }
        if input.is_object() {
            Ok(())
        } else {
            Err("its call's input is not an object")
        }
    }
}

/// A write that was cut short leaves something that is not JSON.
fn is_torn(line: &[u8]) -> bool {
    serde_json::from_slice::<serde::de::IgnoredAny>(line).is_err()
}

/// serde counts lines within the one line that it was given, which would mislead.
fn without_position(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message
        .rsplit_once(" at line ")
        .map_or(message.as_str(), |(what, _)| what)
        .into()
}

fn newer(path: &str, version: u64) -> Error {
    let message = format!(
        "{path} has format version {version} at line 1, and this bingo reads version {VERSION}: use a newer bingo"
    );
    Error::new(Code::Storage, message)
}

/// The id of the session that a name stands for. A key's id is computed from it, so no index can be
/// missing or stale.
pub fn id_of(name: &str) -> String {
    if uuid::Uuid::try_parse(name).is_ok_and(|uuid| uuid.to_string() == name) {
        return name.into();
    }
    let mut bytes = [0; 16];
    bytes.copy_from_slice(&sha256(name.as_bytes())[..16]);
    uuid::Builder::from_custom_bytes(bytes)
        .into_uuid()
        .to_string()
}

/// The directory that holds bingo's data.
#[derive(Clone)]
pub struct Store(pub String);

impl Store {
    pub fn journals(&self) -> String {
        format!("{}/sessions", self.0)
    }

    pub fn journal(&self, id: &str) -> String {
        format!("{}/sessions/{id}.jsonl", self.0)
    }

    /// The id of the journal at a path, if that is one.
    pub fn id_at(path: &str) -> Option<&str> {
        crate::util::path::file_name(path)
            .strip_suffix(".jsonl")
            .filter(|id| id_of(id) == *id)
    }

    /// A file with the id of a directory's latest session. It only saves a search.
    pub fn latest(&self, cwd: &str) -> String {
        format!("{}/latest/{}", self.0, fingerprint(cwd, 32))
    }

    /// A file with the hash of a project's settings, as they were when it was trusted.
    pub fn trust(&self, project: &str) -> String {
        format!("{}/trusted/{}", self.0, fingerprint(project, 32))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_always_names_the_same_session() {
        assert_eq!(id_of("abc"), "ba7816bf-8f01-8fea-8141-40de5dae2223");
        assert_eq!(id_of("ba7816bf-8f01-8fea-8141-40de5dae2223"), id_of("abc"));
    }
}
