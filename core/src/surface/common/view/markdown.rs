//! An answer's Markdown on a terminal, as it comes: headings, lists, quotes, code, emphasis and
//! tables.
//!
//! A parser of whole documents would hold a paragraph back until it ends. This holds back only a
//! table, and a mark whose meaning depends on what follows. One that is never closed is shown as it
//! is. Links stay as they were written, and so does everything when colour is off.

use alloc::borrow::Cow;

use unicode_width::UnicodeWidthStr;

use super::table::{self, Cell};
use crate::io::Stream;
use crate::prelude::*;
use crate::surface::common::console::{Console, Style};
use crate::util::text::printable;

/// A mark that is not settled within this many bytes is only text.
const HELD_BYTES: usize = 512;
/// The rows of a table past these are only text.
const HELD_ROWS: usize = 200;

#[derive(Default)]
pub(super) struct Markdown {
    held: String,
    /// The last character of this line that has been taken.
    before: Option<char>,
    /// What opened the block of code that the line is in.
    fence: Option<String>,
    /// Whether the line is a rule, or is indented as code is.
    is_verbatim: bool,
    /// The lines just before, if they may be a table. They have not been shown.
    rows: Vec<String>,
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

    fn paint(&self, console: &Console) -> String {
        let text = printable(&self.shown.replace("\r\n", "\n"));
        match self.style {
            Some(style) => console.paint(style, &text),
            None => text,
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
        self.show_rows(console);
        *self = Markdown::default();
    }

    fn show(&mut self, console: &mut Console, is_last: bool) {
        let held = core::mem::take(&mut self.held);
        let mut rest = held.as_str();
        while !rest.is_empty() {
            let near = &rest[..rest.floor_char_boundary(HELD_BYTES)];
            let line = near.split('\n').next().unwrap_or(near);
            let is_settled = is_last || line.len() < rest.len();
            if self.may_be_row(line) {
                match rest[line.len()..].strip_prefix('\n') {
                    None if !is_settled => break,
                    None if line.len() < rest.len() => {}
                    after => {
                        self.rows.push(line.trim_end().into());
                        rest = after.unwrap_or_default();
                        continue;
                    }
                }
            }
            self.show_rows(console);
            let piece = match line.strip_suffix('\r').unwrap_or(line) {
                "" if line.len() < near.len() => Some(Piece::plain(&near[..=line.len()])),
                "" => is_settled.then(|| Piece::plain(line)),
                line => self.piece(line, is_settled),
            };
            let Some(piece) = piece else { break };
            console.write(Stream::Out, &piece.paint(console));
            self.before = rest[..piece.length]
                .chars()
                .next_back()
                .filter(|&it| it != '\n');
            rest = &rest[piece.length..];
        }
        self.held = rest.into();
    }

    fn may_be_row(&self, line: &str) -> bool {
        let is_line_of_prose = self.before.is_none() && self.fence.is_none();
        is_line_of_prose && line.starts_with('|') && self.rows.len() < HELD_ROWS
    }

    fn show_rows(&mut self, console: &mut Console) {
        let rows = core::mem::take(&mut self.rows);
        if table::is_table(&rows) {
            let lines = table::draw(&rows, |text| render_inline(console, text));
            return console.write(Stream::Out, &lines);
        }
        for row in rows {
            console.write(Stream::Out, &(render_inline(console, &row).text + "\n"));
        }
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
        // Such as in `2 * 3`, `a*b` and `src/**/*.rs`. Chinese has no space before a mark.
        let may_open = self
            .before
            .is_none_or(|it| it.is_whitespace() || "([\"'".contains(it) || !it.is_ascii());
        if sign == '*' && !rest.is_empty() && (!may_open || rest.starts_with([' ', '.', '/'])) {
            return Some(Piece::plain(mark));
        }
        // A longer run of the sign is another mark, and one at the end may yet grow.
        let closes = |&(at, _): &(usize, &str)| {
            let (inside, after) = (&rest[..at], rest[at + mark.len()..].chars().next());
            let is_whole = !inside.ends_with(sign) && after.map_or(is_settled, |it| it != sign);
            // Such as in `char *p, *q` and `f(*args)`.
            let starts_word = after.is_some_and(|it| it.is_ascii_alphanumeric() || it == '_');
            is_whole && (sign == '`' || !(starts_word || inside.ends_with([' ', '/'])))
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

/// Styles the code and the emphasis in a text that is whole, and within one line.
fn render_inline(console: &Console, mut text: &str) -> Cell {
    let (mut markdown, mut cell) = (Markdown::default(), Cell::default());
    while !text.is_empty()
        && let Some(piece) = markdown.inline(text, true)
    {
        cell.text += &piece.paint(console);
        cell.width += printable(&piece.shown).width();
        markdown.before = text[..piece.length].chars().next_back();
        text = &text[piece.length..];
    }
    cell
}
