//! stdin as the lines of a protocol, read no faster than they are used.

use crate::io::{Failure, Id, Op, Returned};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::surface::Cx;
use crate::util::lines::{Line, Lines};

#[derive(Default)]
pub(crate) struct StdinLines {
    lines: Lines,
    state: State,
    /// Without one, the bytes are taken as they are.
    decoder: Option<encoding_rs::Decoder>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Idle,
    Reading(Id),
    Ended,
}

impl StdinLines {
    /// For lines that people may have saved in a file, in whatever their editor chose.
    pub(crate) fn lenient() -> StdinLines {
        StdinLines {
            decoder: Some(encoding_rs::UTF_8.new_decoder()),
            ..StdinLines::default()
        }
    }

    pub(crate) fn next(&mut self, cx: &mut Cx) -> Option<Line> {
        if cx.console.is_far_behind() {
            return None;
        }
        if self.lines.is_empty() && self.state == State::Idle {
            self.state = State::Reading(cx.scheduler.start(Op::ReadStdin));
        }
        self.lines.pop()
    }

    /// Gives the failure, if stdin could not be read. That ends it too.
    pub(crate) fn wake(&mut self, id: Id, wake: Wake) -> Option<Failure> {
        let (Wake::Done(outcome), true) = (wake, self.state == State::Reading(id)) else {
            return None;
        };
        let (bytes, failure) = match outcome {
            Ok(Returned::Bytes(bytes)) => (bytes, None),
            outcome => (Vec::new(), Some(Failure::of(outcome))),
        };
        match &mut self.decoder {
            None => self.lines.push(&bytes),
            Some(decoder) => {
                let mut text = String::with_capacity(
                    decoder
                        .max_utf8_buffer_length(bytes.len())
                        .unwrap_or_default(),
                );
                let _ = decoder.decode_to_string(&bytes, &mut text, bytes.is_empty());
                self.lines.push(text.as_bytes());
            }
        }
        self.state = if bytes.is_empty() {
            State::Ended
        } else {
            State::Idle
        };
        if bytes.is_empty() {
            self.lines.end_line();
        }
        failure
    }

    /// Reads no more. The lines that are already here are still given.
    pub(crate) fn close(&mut self, cx: &mut Cx) {
        if let State::Reading(id) = core::mem::replace(&mut self.state, State::Ended) {
            cx.scheduler.abandon(id);
        }
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.state == State::Ended && self.lines.is_empty()
    }
}
