//! Splits a stream into lines, in bounded memory, for the protocols that put one JSON message on
//! each.

use crate::prelude::*;
use crate::util::text::BOM;

/// The longest line of any protocol that bingo reads, in bytes.
pub(crate) const LINE_LIMIT: usize = 32 << 20;
/// How much of each end of an overlong line is kept, to find out what it was.
const SAMPLE: usize = 4096;

/// A line, without its newline.
#[derive(Debug, PartialEq)]
pub(crate) enum Line {
    Whole(Vec<u8>),
    /// The first and last bytes of a line over the limit.
    TooLong(Vec<u8>),
}

/// Takes bytes cut anywhere, and gives each line that is not blank, without a byte-order mark or
/// the space around it.
#[derive(Default)]
pub(crate) struct Lines {
    /// What is kept of the line that has not ended.
    partial: Vec<u8>,
    /// That line's true length, which is more than `partial`'s once it is over the limit.
    length: usize,
    ready: VecDeque<Line>,
}

impl Lines {
    pub(crate) fn push(&mut self, mut bytes: &[u8]) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            self.extend(&bytes[..end]);
            self.end_line();
            bytes = &bytes[end + 1..];
        }
        self.extend(bytes);
    }

    /// Adds to the current line. Past the limit, only its two ends are kept.
    fn extend(&mut self, bytes: &[u8]) {
        self.length += bytes.len();
        self.partial.extend_from_slice(bytes);
        if self.length > LINE_LIMIT {
            self.partial.drain(SAMPLE..self.partial.len() - SAMPLE);
            self.partial.shrink_to(2 * SAMPLE);
        }
    }

    /// Ends the current line. A caller does this at the end of the stream, whose last line needs no
    /// newline.
    pub(crate) fn end_line(&mut self) {
        let mut line = core::mem::take(&mut self.partial);
        if core::mem::take(&mut self.length) > LINE_LIMIT {
            self.ready.push_back(Line::TooLong(line));
            return;
        }
        line.truncate(line.trim_ascii_end().len());
        let text = line.strip_prefix(BOM).unwrap_or(&line).trim_ascii_start();
        line.drain(..line.len() - text.len());
        if !line.is_empty() {
            self.ready.push_back(Line::Whole(line));
        }
    }

    pub(crate) fn pop(&mut self) -> Option<Line> {
        self.ready.pop_front()
    }

    /// Whether no whole line is waiting. Part of one may be.
    pub(crate) fn is_empty(&self) -> bool {
        self.ready.is_empty()
    }
}
