//! The diff in a permission question and in a call's result, at a bounded cost.
//!
//! Every session waits while it is made, and comparing lines takes time by the product of the two
//! sides. So what they share at either end is cut off first, and the rest is compared only if it is
//! small. Otherwise it is shown as what goes and what comes.

use core::ops::Range;

use memchr::{memchr_iter, memrchr_iter};
use similar::{DiffOp, DiffTag, TextDiff};

use super::Action;
use crate::prelude::*;
use crate::util::json::to_json;
use crate::util::path;
use crate::util::text::{clip, lossy, shared_ends};

/// The most lines that are compared, of both sides together.
const COMPARED_LINES: usize = 20_000;
/// The most bytes that are compared, of both sides together.
const COMPARED_BYTES: usize = 2 << 20;
/// Bounds the diff that is shown.
const SHOWN_BYTES: usize = 256 << 10;
/// Where sides are not compared, the bytes that are shown of either end of each.
const END_BYTES: usize = 16 << 10;
/// The unchanged lines that are shown around a change.
const CONTEXT: usize = 3;
/// Where sides are not compared, the most bytes that are shown of a line around the change.
const CONTEXT_BYTES: usize = 200;

/// Changed lines with those around them. The names are those that Claude Code's hosts read.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Hunk {
    /// Counted from 1.
    old_start: usize,
    old_lines: usize,
    new_start: usize,
    new_lines: usize,
    /// Each after its mark, and without its LF.
    lines: Vec<String>,
}

/// For a call's `meta`. `None` if the change is too large to keep there.
pub(super) fn patch(old: &[u8], new: &[u8]) -> Option<Value> {
    let hunks = hunks(old, new)?;
    (to_json(&hunks).len() <= SHOWN_BYTES).then(|| json!(hunks))
}

/// How many lines go, and how many come. Where the sides are too large to compare, that is all from
/// their first difference to their last.
pub(crate) fn changed_lines(old: &[u8], new: &[u8]) -> (usize, usize) {
    let Some(hunks) = hunks(old, new) else {
        let shared = CommonEnds::between(old, new).less_lines(old, 0);
        let lines = |side| shared.rest(side).split_inclusive(|&it| it == b'\n').count();
        return (lines(old), lines(new));
    };
    let lines = || hunks.iter().flat_map(|hunk| &hunk.lines);
    let count = |mark| lines().filter(|line| line.starts_with(mark)).count();
    (count('-'), count('+'))
}

/// A unified diff, for whoever approves the change. `old` is `None` for a new file.
pub(super) fn unified(name: &str, old: Option<&[u8]>, new: &[u8]) -> String {
    let old_name = if old.is_some() { name } else { "/dev/null" };
    let old = old.unwrap_or_default();
    if old == new {
        return String::new();
    }
    let body = match hunks(old, new) {
        Some(hunks) => hunks.iter().map(Hunk::to_text).collect(),
        None => uncompared(old, new),
    };
    clip(&format!("--- {old_name}\n+++ {name}\n{body}"), SHOWN_BYTES).into()
}

/// The same for a patch, from its own lines. Their numbers are not those of the files. A long part
/// is clipped on its own, so that every file is named.
pub(super) fn outline(cwd: &str, actions: &[Action]) -> String {
    let part = |action: &Action| match action {
        Action::Change(file, change) => {
            let (old, new) = change.texts();
            let line_end = if old.is_some() { "\n" } else { "" };
            let old = old.map(|old| (old + line_end).into_bytes());
            let diff = unified(
                path::shown(cwd, file),
                old.as_deref(),
                (new + line_end).as_bytes(),
            );
            clip(&diff, (SHOWN_BYTES / actions.len()).max(END_BYTES)).into_owned()
        }
        Action::Move(from, to) => format!(
            "--- {}\n+++ {}\n",
            path::shown(cwd, from),
            path::shown(cwd, to)
        ),
        Action::Delete(file) => format!("--- {}\n+++ /dev/null\n", path::shown(cwd, file)),
    };
    actions.iter().map(part).collect()
}

/// How many bytes both sides have in common at their start and at their end. The two never overlap.
#[derive(Clone, Copy)]
struct CommonEnds {
    start: usize,
    end: usize,
}

impl CommonEnds {
    fn between(old: &[u8], new: &[u8]) -> CommonEnds {
        let (start, end) = shared_ends(old, new);
        CommonEnds { start, end }
    }

    /// Gives up the parts of the lines that differ, and `context` more lines at each end.
    fn less_lines(self, side: &[u8], context: usize) -> CommonEnds {
        let before = memrchr_iter(b'\n', &side[..self.start]).nth(context);
        let after = memchr_iter(b'\n', &side[side.len() - self.end..]).nth(context);
        CommonEnds {
            start: before.map_or(0, |newline| newline + 1),
            end: after.map_or(0, |newline| self.end - newline - 1),
        }
    }

    /// What is not shared of one side.
    fn rest(self, side: &[u8]) -> &[u8] {
        &side[self.start..side.len() - self.end]
    }
}

fn newlines(bytes: &[u8]) -> usize {
    memchr_iter(b'\n', bytes).count()
}

/// `None` if the sides are too large to compare.
fn hunks(old: &[u8], new: &[u8]) -> Option<Vec<Hunk>> {
    let shared = CommonEnds::between(old, new).less_lines(old, CONTEXT);
    let skipped = newlines(&old[..shared.start]);
    let (old, new) = (shared.rest(old), shared.rest(new));
    if old.len() + new.len() > COMPARED_BYTES || newlines(old) + newlines(new) > COMPARED_LINES {
        return None;
    }
    let (old, new) = (lossy(old), lossy(new));
    let old: Vec<&str> = old.split_inclusive('\n').collect();
    let new: Vec<&str> = new.split_inclusive('\n').collect();
    let groups = TextDiff::from_slices(&old, &new).grouped_ops(CONTEXT);
    let hunk = |ops: &Vec<DiffOp>| Hunk::new(ops, &old, &new, skipped);
    Some(groups.iter().map(hunk).collect())
}

impl Hunk {
    /// Both sides come after `skipped` lines of their file.
    fn new(ops: &[DiffOp], old: &[&str], new: &[&str], skipped: usize) -> Hunk {
        let start = |side: fn(&DiffOp) -> Range<usize>| {
            1 + skipped + ops.iter().map(|op| side(op).start).min().unwrap_or(0)
        };
        let mut hunk = Hunk {
            old_start: start(DiffOp::old_range),
            old_lines: ops.iter().map(|op| op.old_range().len()).sum(),
            new_start: start(DiffOp::new_range),
            new_lines: ops.iter().map(|op| op.new_range().len()).sum(),
            lines: Vec::new(),
        };
        for op in ops {
            if op.tag() == DiffTag::Equal {
                hunk.push(' ', &old[op.old_range()]);
            } else {
                hunk.push('-', &old[op.old_range()]);
                hunk.push('+', &new[op.new_range()]);
            }
        }
        hunk
    }

    fn push(&mut self, mark: char, lines: &[&str]) {
        for line in lines {
            let bare = line.strip_suffix('\n');
            self.lines.push(format!("{mark}{}", bare.unwrap_or(line)));
            if bare.is_none() {
                self.lines.push("\\ No newline at end of file".into());
            }
        }
    }

    fn to_text(&self) -> String {
        let span = |start: usize, lines| match lines {
            0 => format!("{},0", start - 1),
            1 => format!("{start}"),
            _ => format!("{start},{lines}"),
        };
        let old = span(self.old_start, self.old_lines);
        let new = span(self.new_start, self.new_lines);
        format!("@@ -{old} +{new} @@\n{}\n", self.lines.join("\n"))
    }
}

/// All from the first difference to the last, as removed and then as added.
fn uncompared(old: &[u8], new: &[u8]) -> String {
    let exact = CommonEnds::between(old, new);
    let lines = exact.less_lines(old, 0);
    // The whole of a long line would crowd out the change in it.
    let shared = CommonEnds {
        start: lines.start.max(exact.start.saturating_sub(CONTEXT_BYTES)),
        end: lines.end.max(exact.end.saturating_sub(CONTEXT_BYTES)),
    };
    let mut text = format!(
        "[The change is too large to compare: {} bytes become {}. It starts on line {}.]\n",
        old.len(),
        new.len(),
        1 + newlines(&old[..shared.start])
    );
    let marked = |mark: char, bytes: &[u8]| -> String {
        let text = lossy(bytes);
        text.lines().map(|line| format!("{mark}{line}\n")).collect()
    };
    for (mark, part) in [('-', shared.rest(old)), ('+', shared.rest(new))] {
        if part.len() <= 2 * END_BYTES {
            text += &marked(mark, part);
        } else {
            text += &marked(mark, &part[..END_BYTES]);
            text += &format!("[… {} bytes left out …]\n", part.len() - 2 * END_BYTES);
            text += &marked(mark, &part[part.len() - END_BYTES..]);
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diff(old: &str, new: &str) -> String {
        unified("f", Some(old.as_bytes()), new.as_bytes())
    }

    fn numbers(lines: Range<usize>) -> String {
        lines.map(|n| format!("{n}\n")).collect()
    }

    #[test]
    fn cutting_off_the_shared_ends_does_not_change_a_diff() {
        let whole = numbers(0..900);
        for (from, to) in [
            ("0\n1\n2\n3\n", "1\n2\n3\n"),
            ("\n450\n", "\n450\nnew\n"),
            ("\n450\n", "\n45é\n"),
            ("\n450\n451", "\n450451"),
            ("77\n", "x\n"),
            ("899\n", "899"),
            ("899\n", "899\n900\n"),
            (&whole, ""),
        ] {
            let changed = whole.replace(from, to);
            for (old, new) in [(&whole, &changed), (&changed, &whole)] {
                let plain = TextDiff::from_lines(old, new);
                let expected = plain.unified_diff().header("f", "f").to_string();
                assert_eq!(diff(old, new), expected);
            }
        }
    }

    #[test]
    fn a_small_change_in_a_long_file_keeps_its_line_numbers() {
        let old = numbers(1..400_000);
        let shown = diff(&old, &old.replace("\n300000\n", "\nx\n"));
        assert!(
            shown.contains("@@ -299997,7 +299997,7 @@\n 299997\n"),
            "{shown}"
        );
    }

    #[test]
    fn too_many_lines_on_either_side_are_shown_without_being_compared() {
        let long = numbers(0..50_000);
        for (old, new, line) in [
            (&*long, "7\nx\n", "\n+x\n"),
            ("7\nx\n", &long, "\n+49999\n"),
        ] {
            let shown = diff(old, new);
            assert!(shown.contains("too large to compare") && shown.contains(line));
            assert!(shown.contains("bytes left out") && shown.len() < SHOWN_BYTES);
        }
    }

    #[test]
    fn a_change_in_one_huge_line_is_shown() {
        let half = "a".repeat(COMPARED_BYTES);
        let shown = diff(&format!("{half}old{half}"), &format!("{half}new{half}"));
        assert!(shown.contains("aolda") && shown.contains("anewa") && shown.len() < 2000);
    }
}
