//! Reads a journal, and tells a torn end from damage.

use super::{FORMAT, Header, VERSION};
use crate::frame::{Body, Code, Error, Event, Frame};
use crate::prelude::*;
use crate::util::text::BOM;

/// What must be done to a journal's end before anything is appended.
#[derive(Debug, PartialEq)]
pub(crate) enum Tail {
    Whole,
    /// The last frame is whole, but for its newline.
    Unterminated,
    /// Only this many bytes are good.
    Torn(usize),
}

/// Calls `each` with every frame, in order.
pub(crate) fn read(path: &str, bytes: &[u8], mut each: impl FnMut(Frame)) -> Result<Tail, Error> {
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
