//! An answer's Markdown on a terminal, as it comes: headings, lists, quotes, code and emphasis.
//!
//! A parser of whole documents would hold a paragraph back until it ends. This holds back only a
//! mark whose meaning depends on what follows, and shows one that is never closed as it is. Links
//! and tables stay as they were written, and so does everything when colour is off.

use alloc::borrow::Cow;

use crate::io::Stream;
use crate::prelude::*;
use crate::surface::common::console::{Console, Style};
use crate::util::text::printable;

/// A mark that is not settled within this many bytes is only text.
const HELD_BYTES: usize = 512;

#[derive(Default)]
pub(super) struct Markdown {
    held: String,
    /// The last character of this line that has been taken.
    before: Option<char>,
    /// What opened the block of code that the line is in.
    fence: Option<String>,
    /// Whether the line is a rule, or is indented as code is.
    is_verbatim: bool,
}

/// What the start of the text comes to.
struct Piece<'a> {
    /// How many of its bytes are used up.
    length: usize,
    shown: Cow<'a, str>,
    style: Option<Style>,
}

impl<'a> Piece<'a> {
    fn plain(text: &'a str) -> Piece<'a> {
        Piece::styled(text.len(), text, None)
    }

    fn styled(length: usize, shown: impl Into<Cow<'a, str>>, style: Option<Style>) -> Piece<'a> {
        Piece {
            length,
            shown: shown.into(),
            style,
        }
    }
}

impl Markdown {
    pub(super) fn add(&mut self, console: &mut Console, text: &str) {
        if console.has_colour {
            self.held += text;
            self.show(console, false);
        } else {
            console.print(text);
        }
    }

    /// Shows what is held, at the end of a message.
    pub(super) fn finish(&mut self, console: &mut Console) {
        self.show(console, true);
        *self = Markdown::default();
    }

    fn show(&mut self, console: &mut Console, is_last: bool) {
        let held = core::mem::take(&mut self.held);
        let mut rest = held.as_str();
        while !rest.is_empty() {
            let near = &rest[..rest.floor_char_boundary(HELD_BYTES)];
            let line = near.split('\n').next().unwrap_or(near);
            let is_settled = is_last || line.len() < rest.len();
            let piece = match line.strip_suffix('\r').unwrap_or(line) {
                "" if line.len() < near.len() => Some(Piece::plain(&near[..=line.len()])),
                "" => is_settled.then(|| Piece::plain(line)),
                line => self.piece(line, is_settled),
            };
            let Some(piece) = piece else { break };
            match piece.style {
                Some(style) => {
                    console.write(Stream::Out, &console.paint(style, &printable(&piece.shown)));
                }
                None => console.print(&piece.shown),
            }
            self.before = rest[..piece.length]
                .chars()
                .next_back()
                .filter(|&it| it != '\n');
            rest = &rest[piece.length..];
        }
        self.held = rest.into();
    }

    /// `None` if that depends on more of the line, which cannot be once it `is_settled`.
    fn piece<'a>(&mut self, line: &'a str, is_settled: bool) -> Option<Piece<'a>> {
        if self.before.is_some() {
            return self.inline(line, is_settled);
        }
        let text = line.trim_start_matches(' ');
        let indent = &line[..line.len() - text.len()];
        let needs_line = text.starts_with(['#', '~']) || text.starts_with("``");
        let may_be_rule = text.chars().all(|it| "*- ".contains(it));
        if !is_settled && (needs_line || may_be_rule || ["`", "+", ">"].contains(&text)) {
            return None;
        }
        self.is_verbatim = may_be_rule;
        if self.toggle_fence(text) {
            return Some(Piece::styled(line.len(), line, Some(Style::Dim)));
        }
        let sign = |sign: &str| {
            Some(Piece::styled(
                indent.len() + 2,
                format!("{indent}{sign} "),
                None,
            ))
        };
        match text.split_once(' ').filter(|_| self.has_marks()) {
            Some(("-" | "*" | "+", _)) => sign("•"),
            Some((">", _)) => sign("│"),
            Some((marks, title)) if "######".starts_with(marks) => Some(Piece::styled(
                line.len(),
                title.replace("**", ""),
                Some(Style::Bold),
            )),
            _ => {
                self.is_verbatim |= indent.len() >= 4;
                self.inline(line, is_settled)
            }
        }
    }

    fn has_marks(&self) -> bool {
        self.fence.is_none() && !self.is_verbatim
    }

    /// Says whether the line opens or closes a block of code.
    fn toggle_fence(&mut self, line: &str) -> bool {
        let info = line.trim_start_matches(['`', '~']);
        let marks = &line[..line.len() - info.len()];
        self.fence = match &self.fence {
            None if marks.len() >= 3 && !info.contains('`') => Some(marks.into()),
            Some(fence) if marks.starts_with(fence) && info.trim().is_empty() => None,
            _ => return false,
        };
        true
    }

    fn inline<'a>(&self, text: &'a str, is_settled: bool) -> Option<Piece<'a>> {
        let sign = match text.find(['`', '*']).filter(|_| self.has_marks()) {
            Some(0) if text.starts_with('`') => '`',
            Some(0) => '*',
            at => return Some(Piece::plain(&text[..at.unwrap_or(text.len())])),
        };
        let rest = text.trim_start_matches(sign);
        let mark = &text[..text.len() - rest.len()];
        // Such as in `2 * 3`, `a*b` and `src/**/*.rs`.
        let may_open = self
            .before
            .is_none_or(|it| it.is_whitespace() || "([\"'".contains(it));
        if sign == '*' && !rest.is_empty() && (!may_open || rest.starts_with([' ', '.', '/'])) {
            return Some(Piece::plain(mark));
        }
        // A longer run of the sign is another mark, and one at the end may yet grow.
        let closes = |&(at, _): &(usize, &str)| {
            let (inside, after) = (&rest[..at], rest[at + mark.len()..].chars().next());
            let is_whole = !inside.ends_with(sign) && after.map_or(is_settled, |it| it != sign);
            is_whole && (sign == '`' || !inside.ends_with([' ', '/']))
        };
        let Some((end, _)) = rest.match_indices(mark).find(closes) else {
            return is_settled.then(|| Piece::plain(mark));
        };
        let style = match mark {
            "*" => Style::Italic,
            _ if sign == '*' => Style::Bold,
            _ => Style::Cyan,
        };
        Some(Piece::styled(
            end + 2 * mark.len(),
            &rest[..end],
            Some(style),
        ))
    }
}
