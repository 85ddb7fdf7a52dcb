//! A command's output as the model gets it: cleaned first and then clipped, so that a progress bar
//! cannot push real lines out.

use crate::prelude::*;
use crate::util::screen::Screen;
use crate::util::text::Clipped;

pub(super) struct Output {
    screen: Screen,
    ends: Clipped,
    /// Its start, up to `whole_bytes`, for a file that has what `ends` lacks.
    whole: Vec<u8>,
    whole_bytes: usize,
    /// Of the lines that have ended.
    length: usize,
}

impl Output {
    /// The text has at most about `shown_bytes`.
    pub(super) fn new(shown_bytes: usize, whole_bytes: usize) -> Output {
        Output {
            screen: Screen::default(),
            ends: Clipped::new(shown_bytes),
            whole: Vec::new(),
            whole_bytes,
            length: 0,
        }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        let lines = self.screen.push(bytes);
        self.ends.push(&lines);
        let room = self.whole_bytes - self.whole.len();
        self.whole
            .extend_from_slice(&lines[..lines.len().min(room)]);
        self.length = self.length.saturating_add(lines.len());
    }

    /// In bytes, before any clipping.
    pub(super) fn length(&self) -> usize {
        self.length.saturating_add(self.screen.last_line().len())
    }

    pub(super) fn text(&self) -> String {
        let mut ends = self.ends.clone();
        ends.push(self.screen.last_line());
        ends.text()
    }

    pub(super) fn take_whole(&mut self) -> Vec<u8> {
        let mut whole = core::mem::take(&mut self.whole);
        let room = self.whole_bytes - whole.len();
        whole.extend(self.screen.last_line().iter().take(room));
        whole
    }
}
