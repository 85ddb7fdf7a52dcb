//! Server-sent events, from bytes cut anywhere. Model APIs and MCP's HTTP transport both stream
//! them.
//!
//! An event is some `field: value` lines and then a blank one. Only its `data` is passed on, since
//! each of those protocols repeats the event's kind inside that.

use core::ops::ControlFlow;

use crate::prelude::*;
use crate::util::lines::LINE_LIMIT;
use crate::util::text::{BOM, lossy};

/// How many bytes of stray lines are kept: enough for an error message.
const STRAY_LIMIT: usize = 8192;

/// A parser for one stream.
#[derive(Default)]
pub(crate) struct Events {
    /// The start of a line whose end has not come.
    partial: Vec<u8>,
    /// The `data` lines of the event so far, each with a newline.
    data: Vec<u8>,
    /// Whether the last line ended in CR, so that an LF next is part of the same ending.
    after_cr: bool,
    /// Lines that are no part of any event. A server that answers with JSON or HTML says here what
    /// went wrong.
    pub stray: Vec<u8>,
    keeps_all_stray: bool,
    /// The `id` field of the event so far.
    id: Option<String>,
    /// That of the last whole event, with which a broken stream can be resumed.
    pub last_id: Option<String>,
    /// The last `retry` field, in milliseconds.
    pub retry: Option<u64>,
}

impl Events {
    /// A parser with no limit on `stray`, for a caller that empties it after each push.
    pub(crate) fn keeping_all_stray() -> Events {
        Events {
            keeps_all_stray: true,
            ..Events::default()
        }
    }

    /// Calls `each` with the data of every event that these bytes complete, until it breaks.
    pub(crate) fn push<B>(
        &mut self,
        mut bytes: &[u8],
        each: &mut impl FnMut(&[u8]) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        while let Some(&first) = bytes.first() {
            if core::mem::take(&mut self.after_cr) && first == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) else {
                break;
            };
            self.after_cr = bytes[end] == b'\r';
            // Most lines come whole, and are read where they lie.
            if self.partial.is_empty() {
                self.line(&bytes[..end], each)?;
            } else {
                let mut line = core::mem::take(&mut self.partial);
                line.extend_from_slice(&bytes[..end]);
                self.line(&line, each)?;
            }
            bytes = &bytes[end + 1..];
        }
        self.partial.extend_from_slice(bytes);
        ControlFlow::Continue(())
    }

    /// Ends the stream. Some servers leave out the blank line after their last event.
    pub(crate) fn finish<B>(
        &mut self,
        each: &mut impl FnMut(&[u8]) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        self.push(b"\n\n\n", each)
    }

    /// Whether an unfinished event has passed the limit. The caller must then stop, since nothing
    /// here bounds it.
    pub(crate) fn is_overfull(&self) -> bool {
        self.partial.len() + self.data.len() > LINE_LIMIT
    }

    /// Takes one whole line. A blank one ends an event.
    fn line<B>(
        &mut self,
        line: &[u8],
        each: &mut impl FnMut(&[u8]) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let line = line.strip_prefix(BOM).unwrap_or(line);
        if let Some(data) = line.strip_prefix(b"data:") {
            self.data.extend_from_slice(data);
            self.data.push(b'\n');
        } else if line.is_empty() {
            self.last_id = self.id.take().or(self.last_id.take());
            let data = self.data.trim_ascii();
            let flow = if data.is_empty() {
                ControlFlow::Continue(())
            } else {
                each(data)
            };
            self.data.clear();
            return flow;
        } else if let Some(id) = line.strip_prefix(b"id:") {
            self.id = Some(lossy(id.trim_ascii()));
        } else if let Some(millis) = line.strip_prefix(b"retry:") {
            self.retry = lossy(millis.trim_ascii()).parse().ok();
        } else if !line.starts_with(b"event:") && !line.starts_with(b":") {
            self.stray.extend(line.iter().chain(b"\n"));
            if !self.keeps_all_stray {
                self.stray.truncate(STRAY_LIMIT);
            }
        }
        ControlFlow::Continue(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_ending_and_every_cut_gives_the_same_events() {
        let stream = b"\xef\xbb\xbfdata: a\r\n\r\n: note\rdata:b\rdata:c\r\revent: x\ndata: d";
        for size in 1..stream.len() {
            let mut events = Events::default();
            let mut seen = Vec::new();
            let mut each = |data: &[u8]| {
                seen.push(lossy(data));
                ControlFlow::<()>::Continue(())
            };
            assert!(
                stream
                    .chunks(size)
                    .all(|piece| events.push(piece, &mut each).is_continue())
            );
            assert!(events.finish(&mut each).is_continue());
            assert_eq!(seen, ["a", "b\nc", "d"]);
        }
    }
}
