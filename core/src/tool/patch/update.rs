//! Places the hunks of one file. They have no line numbers, so each goes to the first place after
//! the one before it where its old lines stand in a row.

use core::cell::OnceCell;

use memchr::memmem;

use crate::prelude::*;
use crate::tool::nearest;
use crate::tool::rewrite::{Change, Changed, Miss};
use crate::util::text::{BOM, head, plain_mark};

/// The forms in which two lines may be equal, strictest first.
const FORMS: [Form; 4] = [
    |line, out| out.extend_from_slice(line),
    |line, out| out.extend_from_slice(line.trim_ascii_end()),
    |line, out| out.extend_from_slice(line.trim_ascii()),
    with_plain_marks,
];

/// Adds a line to a text, in some form.
type Form = fn(&[u8], &mut Vec<u8>);

pub(super) struct Update {
    pub hunks: Vec<Hunk>,
}

#[derive(Default)]
pub(super) struct Hunk {
    /// Lines to find first, each after the last.
    pub anchors: Vec<String>,
    pub lines: Vec<Line>,
    /// Whether its old lines must be the file's last.
    pub is_at_end: bool,
}

pub(super) enum Line {
    Kept(String),
    Removed(String),
    Added(String),
}

impl Line {
    fn before(&self) -> Option<&str> {
        match self {
            Line::Kept(text) | Line::Removed(text) => Some(text),
            Line::Added(_) => None,
        }
    }

    fn after(&self) -> Option<&str> {
        match self {
            Line::Kept(text) | Line::Added(text) => Some(text),
            Line::Removed(_) => None,
        }
    }
}

impl Change for Update {
    fn overwrites(&self) -> bool {
        false
    }

    fn texts(&self) -> (Option<String>, String) {
        let lines = || self.hunks.iter().flat_map(|hunk| &hunk.lines);
        let old = Vec::from_iter(lines().filter_map(Line::before));
        let new = Vec::from_iter(lines().filter_map(Line::after));
        (Some(old.join("\n")), new.join("\n"))
    }

    fn apply(&self, old: Option<&[u8]>) -> Result<Changed, Miss> {
        let whole = old.ok_or("there is no such file.")?;
        let text = whole.strip_prefix(BOM).unwrap_or(whole);
        let file = File::new(text);
        let mut placed = Vec::new();
        let mut from = 0;
        for hunk in &self.hunks {
            placed.push(file.place(hunk, &mut from)?);
        }
        // Those that only add go to the end, wherever they stood in the patch.
        placed.sort_by_key(|(at, _)| *at);
        let mut bytes = whole[..whole.len() - text.len()].to_vec();
        file.write(&placed, &mut bytes);
        let report = "updated.".into();
        Ok(Changed { bytes, report })
    }
}

struct File<'a> {
    text: &'a [u8],
    /// Where each line starts, and then where the text ends.
    starts: Vec<usize>,
    /// The lines in each of [`FORMS`], made when they are first needed.
    joined: [OnceCell<Joined>; FORMS.len()],
}

/// Lines in one form, with a newline before and after each, so that a search for bytes finds a row
/// of them in linear time.
struct Joined {
    text: Vec<u8>,
    newlines: Vec<usize>,
}

impl Joined {
    fn new<'a>(lines: impl Iterator<Item = &'a [u8]>, form: usize) -> Joined {
        let (mut text, mut newlines) = (vec![b'\n'], vec![0]);
        for line in lines {
            FORMS[form](line, &mut text);
            newlines.push(text.len());
            text.push(b'\n');
        }
        Joined { text, newlines }
    }
}

impl<'a> File<'a> {
    fn new(text: &'a [u8]) -> File<'a> {
        let mut starts = vec![0];
        starts.extend(memchr::memchr_iter(b'\n', text).map(|at| at + 1));
        starts.extend((starts.last() != Some(&text.len())).then_some(text.len()));
        let joined = Default::default();
        File {
            text,
            starts,
            joined,
        }
    }

    fn count(&self) -> usize {
        self.starts.len() - 1
    }

    /// A line's text, and its ending.
    fn line(&self, index: usize) -> (&'a [u8], &'a [u8]) {
        let line = &self.text[self.starts[index]..self.starts[index + 1]];
        let bare = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n"));
        line.split_at(bare.unwrap_or(line).len())
    }

    /// The first line from `from` on at which these stand in a row.
    fn find(&self, wanted: &[&str], from: usize) -> Option<usize> {
        (0..FORMS.len()).find_map(|form| {
            let lines = (0..self.count()).map(|index| self.line(index).0);
            let joined = self.joined[form].get_or_init(|| Joined::new(lines, form));
            let needle = Joined::new(wanted.iter().map(|it| it.as_bytes()), form).text;
            let start = joined.newlines[from];
            let at = start + memmem::find(&joined.text[start..], &needle)?;
            joined.newlines.binary_search(&at).ok()
        })
    }

    /// Gives the line at which a hunk starts, and its lines. Moves `from` past it.
    fn place<'h>(&self, hunk: &'h Hunk, from: &mut usize) -> Result<(usize, &'h [Line]), Miss> {
        for anchor in &hunk.anchors {
            let found = self.find(&[anchor], *from);
            *from = 1 + found.ok_or_else(|| self.miss("the line after an @@", &[anchor], *from))?;
        }
        let mut lines = hunk.lines.as_slice();
        loop {
            let old = Vec::from_iter(lines.iter().filter_map(Line::before));
            if old.is_empty() {
                return Ok((self.count(), lines));
            }
            let earliest = match hunk.is_at_end {
                true => self.count().saturating_sub(old.len()).max(*from),
                false => *from,
            };
            if let Some(at) = self.find(&old, earliest) {
                *from = at + old.len();
                return Ok((at, lines));
            }
            // Empty lines at a hunk's end may only part it from the next.
            let is_empty = |line: &Line| matches!(line, Line::Kept(text) if text.is_empty());
            let kept = lines
                .iter()
                .rposition(|it| !is_empty(it))
                .map_or(0, |at| at + 1);
            if kept == lines.len() {
                return Err(self.miss("a hunk", &old, earliest));
            }
            lines = &lines[..kept];
        }
    }

    fn miss(&self, what: &str, lines: &[&str], from: usize) -> Miss {
        let wanted = lines.join("\n");
        let place = match from {
            0 => String::new(),
            _ => format!(" after line {from}"),
        };
        let advice = if wanted.contains('\u{fffd}') {
            nearest::NOT_UTF_8
        } else {
            ""
        };
        Miss {
            why: format!(
                "{what} was not found{place}: `{}`. {advice}",
                head(&wanted, 200)
            )
            .trim_end()
            .into(),
            excerpt: nearest::excerpt(self.text, &wanted),
        }
    }

    /// Kept lines have the file's bytes, and new ones end as the line before them does.
    fn write(&self, placed: &[(usize, &[Line])], out: &mut Vec<u8>) {
        let ending_before = |next: usize| {
            let near = next.saturating_sub(2)..next.max(1).min(self.count());
            let mut endings = near.rev().map(|index| self.line(index).1);
            endings.find(|it| !it.is_empty()).unwrap_or(b"\n")
        };
        let mut lines = Vec::new();
        let mut next = 0;
        let keep = |index: usize| (self.line(index).0, ending_before(index + 1));
        for &(at, hunk) in placed {
            lines.extend((next..at).map(keep));
            next = at;
            for line in hunk {
                match line {
                    Line::Kept(_) => lines.push(keep(next)),
                    Line::Removed(_) => {}
                    Line::Added(text) => lines.push((text.as_bytes(), ending_before(next))),
                }
                next += usize::from(line.before().is_some());
            }
        }
        lines.extend((next..self.count()).map(keep));
        let lacks_last_newline = self.text.last().is_some_and(|&it| it != b'\n');
        if let Some((_, ending)) = lines.last_mut().filter(|_| lacks_last_newline) {
            *ending = b"";
        }
        for (text, ending) in lines {
            out.extend_from_slice(text);
            out.extend_from_slice(ending);
        }
    }
}

fn with_plain_marks(mut line: &[u8], out: &mut Vec<u8>) {
    let mut plain = Vec::with_capacity(line.len());
    while let Some(&first) = line.first() {
        let mark = (!first.is_ascii()).then(|| plain_mark(line)).flatten();
        let (byte, length) = mark.unwrap_or((first, 1));
        plain.push(byte);
        line = &line[length..];
    }
    out.extend_from_slice(plain.trim_ascii());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tool::patch::parse::parse;
    use crate::tool::rewrite::Action;

    fn patched(file: &[u8], hunks: &str) -> Result<Vec<u8>, String> {
        let patch = format!("*** Begin Patch\n*** Update File: a\n{hunks}\n*** End Patch");
        let Action::Change(_, update) = &parse(&patch, &|it| Ok(it.into()))?[0] else {
            unreachable!()
        };
        update
            .apply(Some(file))
            .map(|it| it.bytes)
            .map_err(|miss| miss.why)
    }

    #[test]
    fn a_hunk_goes_to_its_first_place_after_its_anchors_and_the_hunk_before() {
        for (hunks, after) in [
            ("-x\n+1\n@@\n-x\n+2", "f\n1\ng\n2\nx\n"),
            ("@@ f\n@@ g\n-x", "f\nx\ng\nx\n"),
            (
                "+end\n@@\n-x\n+1\n*** End of File\n",
                "f\nx\ng\nx\n1\nend\n",
            ),
            ("-f\n\n@@\n+0\n g", "x\n0\ng\nx\nx\n"),
        ] {
            assert_eq!(
                patched(b"f\nx\ng\nx\nx\n", hunks).unwrap(),
                after.as_bytes(),
                "{hunks}"
            );
        }
        assert!(
            patched(b"a\nb\n", "-b\n@@\n-a")
                .unwrap_err()
                .contains("after line 2")
        );
    }

    #[test]
    fn an_exact_match_beats_an_earlier_loose_one() {
        assert_eq!(patched(b" a\na\n", "-a\n+b").unwrap(), b" a\nb\n");
    }

    #[test]
    fn the_files_own_bytes_stay() {
        let file = [BOM, "it’s \r\n".as_bytes(), b"\xe9\r\nend"].concat();
        let after = [BOM, "0\r\nit’s \r\n".as_bytes(), b"\xe9\r\nend\r\nmore"].concat();
        assert_eq!(patched(&file, "+0\n it's\n@@\n+more").unwrap(), after);
        assert_eq!(patched(b"", "+a").unwrap(), b"a\n");
    }
}
