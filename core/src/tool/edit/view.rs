//! A file as an edit searches it, with the way back to the file's own offsets.

use crate::prelude::*;
use crate::util::text::plain_mark;

/// What a view takes as the same.
#[derive(Clone, Copy, Default)]
pub(super) struct Folding {
    /// CRLF and LF.
    pub endings: bool,
    /// Typographic quotes, dashes and spaces, and their plain forms.
    pub marks: bool,
}

pub(super) struct View {
    pub text: Vec<u8>,
    /// For each byte of `text` that stands for several: its offset, and how many bytes have been
    /// lost up to and with it.
    lost: Vec<(usize, usize)>,
}

impl View {
    pub(super) fn new(file: &[u8], folding: Folding) -> View {
        let mut text = Vec::with_capacity(file.len());
        let mut lost = Vec::new();
        let mut copied = 0;
        // The marks start with these two bytes.
        for at in memchr::memchr3_iter(b'\r', 0xc2, 0xe2, file) {
            let folded = match &file[at..] {
                [b'\r', b'\n', ..] if folding.endings => Some((b'\n', 2)),
                rest if folding.marks => plain_mark(rest),
                _ => None,
            };
            if let Some((plain, length)) = folded {
                text.extend_from_slice(&file[copied..at]);
                copied = at + length;
                lost.push((text.len(), copied - text.len() - 1));
                text.push(plain);
            }
        }
        text.extend_from_slice(&file[copied..]);
        View { text, lost }
    }

    /// An offset at a folded byte maps to the start of what it stands for, so no span parts that.
    pub(super) fn in_file(&self, at: usize) -> usize {
        let before = self.lost.partition_point(|&(folded, _)| folded < at);
        at + self.lost[..before].last().map_or(0, |&(_, lost)| lost)
    }
}
