//! stdin as the lines of a protocol, read no faster than they are used.
//!
//! A read starts only when the surface asks for a line and none is left, so a client that floods
//! stdin fills its own pipe and not bingo's memory.

use encoding_rs::{Decoder, UTF_8};

use crate::io::{Failure, Id, Op, Returned};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::surface::Cx;
use crate::util::lines::{Line, Lines};

/// The lines that have been read, and the read that is getting more.
#[derive(Default)]
pub(crate) struct StdinLines {
    lines: Lines,
    state: State,
    /// Without one, the bytes are taken as they are.
    decoder: Option<Decoder>,
    ended_mid_line: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    /// There may be more, but nobody has asked for it.
    #[default]
    Idle,
    Reading(Id),
    /// stdin ended or failed, or the surface closed it.
    Ended,
}

impl StdinLines {
    /// For lines that people may have saved in a file, in whatever their editor chose: UTF-8, or
    /// UTF-16 with a byte-order mark.
    pub(crate) fn lenient() -> StdinLines {
        StdinLines {
            decoder: Some(UTF_8.new_decoder()),
            ..StdinLines::default()
        }
    }

    /// The next line, if one is here. A client that is far behind with its reading gets none
    /// served, since each would add to the backlog.
    pub(crate) fn next(&mut self, cx: &mut Cx) -> Option<Line> {
        if cx.console.is_far_behind() {
            return None;
        }
        if self.lines.is_empty() && self.state == State::Idle {
            self.state = State::Reading(cx.scheduler.start(Op::ReadStdin));
        }
        self.lines.pop()
    }

    /// Takes the end of a read. Gives the failure if stdin could not be read, which ends it too.
    pub(crate) fn wake(&mut self, id: Id, wake: Wake) -> Option<Failure> {
        if self.state != State::Reading(id) {
            return None;
        }
        match wake {
            Wake::Done(Ok(Returned::Bytes(bytes))) => self.push(&bytes),
            Wake::Done(outcome) => {
                self.push(&[]);
                return Some(Failure::of(outcome));
            }
            _ => {}
        }
        None
    }

    /// Takes what a read gave. No bytes are the end of stdin.
    fn push(&mut self, bytes: &[u8]) {
        let is_end = bytes.is_empty();
        if let Some(decoder) = &mut self.decoder {
            let room = decoder.max_utf8_buffer_length(bytes.len());
            let mut text = String::with_capacity(room.unwrap_or_default());
            // With room for the worst case, it takes all the bytes.
            let _ = decoder.decode_to_string(bytes, &mut text, is_end);
            self.lines.push(text.as_bytes());
        } else {
            self.lines.push(bytes);
        }
        if is_end {
            self.lines.end_line();
            // A read starts only when no line is left, so one that is here now had no newline.
            self.ended_mid_line = !self.lines.is_empty();
            self.state = State::Ended;
        } else {
            self.state = State::Idle;
        }
    }

    /// Reads no more. The lines that are already here are still given.
    pub(crate) fn close(&mut self, cx: &mut Cx) {
        if let State::Reading(read) = self.state {
            cx.scheduler.abandon(read);
        }
        self.state = State::Ended;
    }

    /// Whether the line that was given last had no newline, because stdin ended.
    pub(crate) fn ended_mid_line(&self) -> bool {
        self.ended_mid_line
    }

    /// Whether the last line has been given.
    pub(crate) fn is_spent(&self) -> bool {
        self.state == State::Ended && self.lines.is_empty()
    }
}
