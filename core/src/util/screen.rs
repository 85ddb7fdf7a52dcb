//! Turns what a program prints for a terminal into the text that would be left on the screen.
//!
//! Escape sequences are dropped, and a line that is redrawn after a CR is its last frame. A
//! cursor's other moves are not followed.

use anstyle_parse::state::{State, state_change};

use crate::prelude::*;
use crate::util::text::lossy;

const ESCAPE: u8 = 0x1b;
/// A longer frame is no progress bar, and is not held back.
const FRAME_BYTES: usize = 64 << 10;

/// Cleans a stream, however it is cut. Bytes that are not UTF-8 pass.
#[derive(Debug, Default)]
pub(crate) struct Screen {
    /// How far into an escape sequence the stream is.
    state: State,
    /// What has come since the last CR or LF.
    frame: Vec<u8>,
    /// The line's last frame before that one that was not blank.
    earlier: Vec<u8>,
}

impl Screen {
    /// Gives the lines that these bytes finish.
    pub(crate) fn push(&mut self, mut bytes: &[u8]) -> Vec<u8> {
        let mut out = Vec::with_capacity(bytes.len());
        while let Some((&byte, rest)) = bytes.split_first() {
            if self.is_in_sequence(byte) {
                bytes = rest;
                continue;
            }
            // Most output is whole lines with nothing to clean.
            if self.frame.is_empty() && self.earlier.is_empty() {
                let plain = memchr::memchr2(ESCAPE, b'\r', bytes).unwrap_or(bytes.len());
                if let Some(last) = memchr::memrchr(b'\n', &bytes[..plain]) {
                    out.extend_from_slice(&bytes[..=last]);
                    bytes = &bytes[last + 1..];
                    continue;
                }
            }
            let room = &bytes[..bytes.len().min(FRAME_BYTES - self.frame.len())];
            let plain = memchr::memchr3(ESCAPE, b'\r', b'\n', room).unwrap_or(room.len());
            self.frame.extend_from_slice(&bytes[..plain]);
            bytes = &bytes[plain.max(1)..];
            match byte {
                b'\r' if self.shows_frame() => self.earlier = core::mem::take(&mut self.frame),
                b'\r' => self.frame.clear(),
                b'\n' => {
                    self.end_line(&mut out);
                    out.push(b'\n');
                }
                _ if self.frame.len() == FRAME_BYTES => self.end_line(&mut out),
                _ => {}
            }
        }
        out
    }

    /// The line that has not ended.
    pub(crate) fn last_line(&self) -> &[u8] {
        if self.shows_frame() {
            &self.frame
        } else {
            &self.earlier
        }
    }

    /// A program clears its line with a frame of spaces.
    fn shows_frame(&self) -> bool {
        self.earlier.is_empty() || !self.frame.trim_ascii().is_empty()
    }

    fn end_line(&mut self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.last_line());
        self.frame.clear();
        self.earlier.clear();
    }

    /// Takes a byte if it is part of an escape sequence.
    fn is_in_sequence(&mut self, byte: u8) -> bool {
        // A sequence that never ends must not swallow the rest of the output.
        if byte == b'\n' || (!byte.is_ascii() && self.state != State::OscString) {
            self.state = State::Ground;
        }
        if self.state == State::Ground && byte != ESCAPE {
            return false;
        }
        match state_change(self.state, byte).0 {
            State::Anywhere => {}
            next => self.state = next,
        }
        true
    }
}

/// The same for a whole text.
pub(crate) fn clean(text: &str) -> String {
    let mut screen = Screen::default();
    let lines = screen.push(text.as_bytes());
    lossy(&[&lines, screen.last_line()].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_left_on_the_screen_does_not_depend_on_the_cuts() {
        for (printed, left) in [
            ("\x1b[1;31mé\x1b[0m\t\x1b(Ba\r\n\r\n", "é\ta\n\n"),
            ("\x1b]8;;file:///✜\x1b\\a\x1b]0;t\x07b", "ab"),
            ("1%\r\x1b[K99%\r   \r\r\n  \n5\r6\r", "99%\n  \n6"),
            ("\x1b]never ends\nkept\x1bé", "\nkepté"),
        ] {
            for size in 1..=printed.len() {
                let mut screen = Screen::default();
                let pieces = printed.as_bytes().chunks(size);
                let mut out = Vec::from_iter(pieces.flat_map(|it| screen.push(it)));
                out.extend(screen.last_line());
                assert_eq!(lossy(&out), left);
            }
        }
    }

    #[test]
    fn a_line_with_no_end_is_not_held() {
        let mut screen = Screen::default();
        let out = screen.push(&vec![b'a'; 2 * FRAME_BYTES + 1]);
        assert_eq!((out.len(), screen.last_line().len()), (2 * FRAME_BYTES, 1));
    }
}
