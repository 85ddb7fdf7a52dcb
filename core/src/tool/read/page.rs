//! A range of a text's lines, taken from pieces of any size. Only the wanted lines are kept, so
//! memory does not grow with the file.

use core::ops::Range;

use crate::prelude::*;
use crate::util::text::{head, lossy};

/// A longer line is cut, so that one minified file cannot fill the context.
const LINE_BYTES: usize = 2000;
/// No line is added to a result that has reached this size.
const OUTPUT_BYTES: usize = 64 << 10;
/// How far into one line Read looks for its end.
const LINE_SEARCH: u64 = 64 << 20;

pub(super) struct Page {
    /// Line numbers, from 1.
    wanted: Range<u64>,
    /// Whether each line is shown after its number.
    pub is_numbered: bool,
    /// The number of the line being read.
    number: u64,
    /// Its start, if it is wanted.
    line: Vec<u8>,
    /// Its length so far in bytes, kept or not.
    length: u64,
    /// The finished lines, each with a newline.
    shown: String,
}

impl Page {
    pub(super) fn new(wanted: Range<u64>) -> Page {
        Page {
            wanted,
            is_numbered: true,
            number: 1,
            line: Vec::new(),
            length: 0,
            shown: String::new(),
        }
    }

    /// Takes the next piece. Gives the result once it is complete.
    pub(super) fn push(&mut self, mut rest: &[u8], is_last: bool) -> Option<String> {
        while !rest.is_empty() {
            if self.number >= self.wanted.end || self.shown.len() >= OUTPUT_BYTES {
                return Some(format!(
                    "{}[The file goes on: use offset {}.]",
                    self.shown, self.number
                ));
            }
            let Some(newline) = memchr::memchr(b'\n', rest) else {
                self.extend_line(rest);
                break;
            };
            self.extend_line(&rest[..newline]);
            self.end_line();
            rest = &rest[newline + 1..];
        }
        if self.length > LINE_SEARCH && self.wanted.contains(&self.number) {
            self.end_line();
            return Some(format!(
                "{}[That line is over 64 MiB long, so Read stops there.]",
                self.shown
            ));
        }
        is_last.then(|| self.end_file())
    }

    fn extend_line(&mut self, piece: &[u8]) {
        self.length += piece.len() as u64;
        if self.wanted.contains(&self.number) {
            // Four bytes more than are shown keep the last character whole, and prove a cut.
            let room = (LINE_BYTES + 4).saturating_sub(self.line.len());
            self.line.extend(piece.iter().take(room));
        }
    }

    /// Gives the result. An empty one would look like a failure, so it says why there is no line.
    fn end_file(&mut self) -> String {
        // The last line need not end with a newline.
        if self.length > 0 {
            self.end_line();
        }
        match self.number - 1 {
            0 => "[The file is empty.]".into(),
            lines if self.shown.is_empty() => format!("[The file has only {lines} lines.]"),
            _ => self.shown.trim_end_matches('\n').into(),
        }
    }

    fn end_line(&mut self) {
        if self.wanted.contains(&self.number) {
            let text = lossy(self.line.strip_suffix(b"\r").unwrap_or(&self.line));
            let note = if text.len() > LINE_BYTES {
                format!(" [cut; the line has {} bytes]", self.length)
            } else {
                String::new()
            };
            if self.is_numbered {
                self.shown += &format!("{}\t", self.number);
            }
            self.shown += &format!("{}{note}\n", head(&text, LINE_BYTES));
        }
        self.line.clear();
        self.number += 1;
        self.length = 0;
    }
}
