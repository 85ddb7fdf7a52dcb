//! Reads a journal, and tells a torn end from damage.
//!
//! A crash can cut the last line short, and that line is dropped: nobody was shown its frame.
//! Anything else that is wrong is damage. It is reported with its line, and never repaired, since a
//! guess could lose part of a session.

use super::queue::LastQueue;
use super::{FORMAT, Header, Line, VERSION};
use crate::frame::{Body, Code, Error, Event, Frame};
use crate::prelude::*;
use crate::util::text::BOM;

/// Above this, the numbers that later frames need could overflow.
const SEQ_LIMIT: u64 = u64::MAX / 2;

/// What must be done to a journal's end before anything is appended.
#[derive(Debug, PartialEq)]
pub(crate) enum Tail {
    Whole,
    /// The last frame is whole, but for its newline.
    Unterminated,
    /// Only this many bytes are good.
    Torn(usize),
}

/// Why a line cannot be used.
enum Fault {
    /// It is not JSON, as a write that was cut short leaves it.
    Torn(String),
    Damaged(String),
    /// The header has this version.
    Newer(u64),
}

/// Calls `each` with every frame's line, in order. `path` is only for the errors.
pub(crate) fn read<'a>(
    path: &str,
    bytes: &'a [u8],
    mut each: impl FnMut(Line<'a>),
) -> Result<Tail, Error> {
    let mut reader = Reader::default();
    let mut start = 0;
    for number in 1.. {
        let rest = &bytes[start..];
        let line = memchr::memchr(b'\n', rest).map_or(rest, |end| &rest[..=end]);
        let result = match number {
            _ if line.is_empty() => break,
            1 => check_header(line),
            _ if line.trim_ascii().is_empty() => Ok(()),
            _ => reader.frame(line).map(&mut each),
        };
        match result {
            Ok(()) => start += line.len(),
            Err(Fault::Torn(_)) if line.len() == rest.len() => return Ok(Tail::Torn(start)),
            Err(Fault::Torn(why) | Fault::Damaged(why)) => return Err(damaged(path, number, &why)),
            Err(Fault::Newer(version)) => return Err(newer(path, version)),
        }
    }
    match bytes.last() {
        None | Some(b'\n') => Ok(Tail::Whole),
        Some(_) => Ok(Tail::Unterminated),
    }
}

fn check_header(line: &[u8]) -> Result<(), Fault> {
    let why = "this is not a journal's header";
    match serde_json::from_slice::<Header>(line.strip_prefix(BOM).unwrap_or(line)) {
        Ok(header) if header.format == FORMAT && header.version == VERSION => Ok(()),
        Ok(header) if header.format == FORMAT => Err(Fault::Newer(header.version)),
        // A whole line of something else is somebody's file, and must not be written over.
        _ if line.ends_with(b"\n") || is_json(line) => Err(Fault::Damaged(why.into())),
        _ => Err(Fault::Torn(why.into())),
    }
}

/// Checks each frame against those before it.
#[derive(Default)]
struct Reader<'a> {
    last_seq: u64,
    calls: Calls,
    queue: LastQueue<'a>,
}

impl<'a> Reader<'a> {
    fn frame(&mut self, line: &'a [u8]) -> Result<Line<'a>, Fault> {
        let mut frame: Frame = match serde_json::from_slice(line) {
            Ok(frame) => frame,
            Err(error) if is_json(line) => return Err(Fault::Damaged(without_position(&error))),
            Err(error) => return Err(Fault::Torn(without_position(&error))),
        };
        if frame.seq <= self.last_seq || frame.seq >= SEQ_LIMIT {
            return Err(Fault::Damaged("its seq is out of order".into()));
        }
        if let Err(why) = self.calls.check(&frame.event) {
            return Err(Fault::Damaged(why.into()));
        }
        self.last_seq = frame.seq;
        let prompts = match &mut frame.event {
            Event::QueueChanged { entries, .. } => self.queue.fill(entries, line),
            _ => Vec::new(),
        };
        Ok(Line {
            frame,
            bytes: line,
            prompts,
        })
    }
}

/// bingo writes no call that an API would refuse. One that got in would fail every later turn, far
/// from its cause, so it is caught here.
#[derive(Default)]
struct Calls {
    /// The turn and round of the latest item. An item of an earlier one cannot change, so it would
    /// be added again.
    round: (Option<String>, u32),
    /// How often that has changed.
    rounds: u64,
    /// For each call id, the count of rounds and the item that had it.
    holders: BTreeMap<String, (u64, String)>,
}

impl Calls {
    fn check(&mut self, event: &Event) -> Result<(), &'static str> {
        let Some(item) = event.item() else {
            return Ok(());
        };
        if item.turn != self.round.0 || item.round != self.round.1 {
            self.round = (item.turn.clone(), item.round);
            self.rounds += 1;
        }
        let Body::ToolCall { call_id, input, .. } = &item.body else {
            return Ok(());
        };
        let holder = (self.rounds, item.id.clone());
        let earlier = self.holders.insert(call_id.clone(), holder.clone());
        if call_id.is_empty() || earlier.is_some_and(|earlier| earlier != holder) {
            return Err("its call has no id of its own");
        }
        if !input.is_object() {
            return Err("its call's input is not an object");
        }
        Ok(())
    }
}

fn is_json(line: &[u8]) -> bool {
    serde_json::from_slice::<serde::de::IgnoredAny>(line).is_ok()
}

/// serde counts lines within the one line that it was given, which would mislead.
fn without_position(error: &serde_json::Error) -> String {
    let message = error.to_string();
    match message.rsplit_once(" at line ") {
        Some((what, _)) => what.into(),
        None => message,
    }
}

fn damaged(path: &str, line: usize, why: &str) -> Error {
    let advice = "The file is left as it is: restore it, or remove that line and those after it";
    let message = format!("{path} is damaged at line {line}: {why}. {advice}");
    Error::new(Code::Storage, message)
}

fn newer(path: &str, version: u64) -> Error {
    let message = format!(
        "{path} has format version {version} at line 1, and this bingo reads version {VERSION}: \
        use a newer bingo"
    );
    Error::new(Code::Storage, message)
}
