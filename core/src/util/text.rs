//! Small jobs on text: clipping it, and making it safe for a line or a terminal.
//!
//! What a model, a file or a command says is not trusted, and may be of any size. Limits here are
//! in bytes, and no cut splits a character.

use alloc::borrow::Cow;

use crate::prelude::*;

/// UTF-8's byte-order mark, which some programs put before their text.
pub(crate) const BOM: &[u8] = b"\xef\xbb\xbf";

/// Bytes as text, with U+FFFD for any that are not UTF-8.
pub(crate) fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// How many bytes two sides have in common at their start, and then at their end.
pub(crate) fn shared_ends(old: &[u8], new: &[u8]) -> (usize, usize) {
    fn equal<T: PartialEq>(one: impl Iterator<Item = T>, other: impl Iterator<Item = T>) -> usize {
        one.zip(other)
            .take_while(|(one, other)| one == other)
            .count()
    }
    // Whole blocks are compared first, which is many times faster than byte by byte.
    const BLOCK: usize = 1024;
    let mut start = BLOCK * equal(old.chunks_exact(BLOCK), new.chunks_exact(BLOCK));
    start += equal(old[start..].iter(), new[start..].iter());
    let (old, new) = (&old[start..], &new[start..]);
    let mut end = BLOCK * equal(old.rchunks_exact(BLOCK), new.rchunks_exact(BLOCK));
    let (old, new) = (&old[..old.len() - end], &new[..new.len() - end]);
    end += equal(old.iter().rev(), new.iter().rev());
    (start, end)
}

/// The start of a text, with an ellipsis if that is not all of it.
pub(crate) fn head(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        text.into()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(bytes)]).into()
    }
}

/// The start and the end of a text, about `bytes` together.
pub(crate) fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let start = text.floor_char_boundary(bytes / 2);
    let end = text.ceil_char_boundary(text.len() - bytes / 2);
    joined_over_gap(&text[..start], (end - start) as u64, &text[end..]).into()
}

fn joined_over_gap(start: &str, gap: u64, end: &str) -> String {
    format!("{start}\n[… {gap} bytes left out …]\n{end}")
}

/// False for the control characters but newline and tab, for Unicode's line separators, and for
/// those that override the direction of text.
pub(crate) fn is_printable(c: char) -> bool {
    matches!(c, '\n' | '\t')
        || !(c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'))
}

/// Spells out whatever could move a terminal's cursor or reorder what it shows. Newlines and tabs
/// stay.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_printable(c) {
            shown.push(c);
        } else {
            shown.extend(c.escape_default());
        }
    }
    shown
}

/// If the bytes start with a typographic quote, dash or space: its plain form, and its length.
pub(crate) fn plain_mark(bytes: &[u8]) -> Option<(u8, usize)> {
    let mark = bytes[..bytes.len().min(3)]
        .utf8_chunks()
        .next()?
        .valid()
        .chars()
        .next()?;
    let plain = match mark {
        '‘' | '’' => b'\'',
        '“' | '”' => b'"',
        '–' | '—' => b'-',
        '\u{a0}' | '\u{202f}' => b' ',
        _ => return None,
    };
    Some((plain, mark.len_utf8()))
}

/// A printable text on one line, with no tabs.
pub(crate) fn one_line(text: &str) -> String {
    let lines: Vec<&str> = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    printable(&lines.join(" ").replace('\t', " "))
}

/// Replaces every character that a model API would refuse in a tool's name or a call's id.
pub(crate) fn identifier(text: &str) -> String {
    text.chars()
        .map(|c| {
            if c.is_ascii_alphanumeric() || c == '-' {
                c
            } else {
                '_'
            }
        })
        .collect()
}

/// A text with each `${NAME}` of these variables replaced.
pub(crate) fn with_variables(text: &str, variables: &[(&str, String)]) -> String {
    let mut text = text.to_owned();
    for (name, value) in variables {
        if !text.contains('$') {
            break;
        }
        text = text.replace(&format!("${{{name}}}"), value);
    }
    text
}

/// A URL without its user, password and query, any of which may be a secret.
pub(crate) fn public_url(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
    let rest = rest.split('?').next().unwrap_or(rest);
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let host = authority.rsplit('@').next().unwrap_or(authority);
    format!("{scheme}://{host}{path}")
}

/// Keeps the head and the tail of a stream of any length, in bounded memory. A command's output
/// usually tells the most at its two ends.
#[derive(Clone, Debug)]
pub(crate) struct Clipped {
    /// The most bytes in each of `head` and `tail`.
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    /// How many bytes have fallen between them.
    dropped: u64,
}

impl Clipped {
    /// Keeps at most `bytes` in all.
    pub(crate) fn new(bytes: usize) -> Clipped {
        Clipped {
            half: bytes / 2,
            head: Vec::new(),
            tail: VecDeque::new(),
            dropped: 0,
        }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        let (first, rest) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend_from_slice(first);
        // Of the rest, no more than a whole tail can be kept.
        let last = &rest[rest.len().saturating_sub(self.half)..];
        let pushed_out = (self.tail.len() + last.len()).saturating_sub(self.half);
        self.tail.drain(..pushed_out);
        self.tail.extend(last);
        self.dropped += (rest.len() - last.len() + pushed_out) as u64;
    }

    /// What was kept, with a note of how much was left out, if any was.
    pub(crate) fn text(&self) -> String {
        let (front, back) = self.tail.as_slices();
        if self.dropped == 0 {
            return lossy(&[&self.head, front, back].concat());
        }
        // A cut may fall inside a character.
        let start = lossy(&self.head);
        let end = lossy(&[front, back].concat());
        joined_over_gap(
            start.trim_end_matches('\u{fffd}'),
            self.dropped,
            end.trim_start_matches('\u{fffd}'),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clipped_stream_is_the_same_however_it_is_cut() {
        let stream = "漢".repeat(100);
        for size in [1, 7, 300] {
            let mut clipped = Clipped::new(20);
            for piece in stream.as_bytes().chunks(size) {
                clipped.push(piece);
            }
            assert_eq!(clipped.text(), "漢漢漢\n[… 280 bytes left out …]\n漢漢漢");
        }
    }

    #[test]
    fn nothing_printable_moves_the_cursor() {
        assert_eq!(
            printable("a\x1b[2J\r\u{9b}\u{202e}b\n\t"),
            "a\\u{1b}[2J\\r\\u{9b}\\u{202e}b\n\t"
        );
    }

    #[test]
    fn one_line_has_no_control_character() {
        assert_eq!(one_line(" a\tb\r\n\n c\0"), "a b c\\u{0}");
    }

    #[test]
    fn a_public_url_has_no_credentials() {
        assert_eq!(
            public_url("https://me:secret@host:8/v1?key=secret"),
            "https://host:8/v1"
        );
    }
}
