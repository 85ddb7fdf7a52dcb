//! The diff in a permission question, at a bounded cost.
//!
//! Every session waits while it is made, and comparing lines takes time by the product of the two
//! sides. So what they share at either end is cut off first, and the rest is compared only if it is
//! small. Otherwise it is shown as what goes and what comes.

use core::ops::Range;

use memchr::{memchr_iter, memrchr_iter};
use similar::{DiffOp, DiffTag, TextDiff};

use super::Action;
use crate::prelude::*;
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

/// A unified diff, for whoever approves the change. `old` is `None` for a new file.
pub(super) fn unified(name: &str, old: Option<&[u8]>, new: &[u8]) -> String {
    let old_name = if old.is_some() { name } else { "/dev/null" };
    let old = old.unwrap_or_default();
    if old == new {
        return String::new();
    }
    let exact = Shared::between(old, new);
    let shared = exact.less_lines(old, CONTEXT);
    let (old_part, new_part) = (shared.rest(old), shared.rest(new));
    let body = if old_part.len() + new_part.len() <= COMPARED_BYTES
        && newlines(old_part) + newlines(new_part) <= COMPARED_LINES
    {
        let skipped = newlines(&old[..shared.start]);
        hunks(&lossy(old_part), &lossy(new_part), skipped)
    } else {
        uncompared(old, new, exact)
    };
    clip(&format!("--- {old_name}\n+++ {name}\n{body}"), SHOWN_BYTES).into()
}

/// The same for a patch, from its own lines. Their numbers are not those of the files. A long part is
/// clipped on its own, so that every file is named.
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
struct Shared {
    start: usize,
    end: usize,
}

impl Shared {
    fn between(old: &[u8], new: &[u8]) -> Shared {
        let (start, end) = shared_ends(old, new);
        Shared { start, end }
    }

    /// Gives up the parts of the lines that differ, and `context` more lines at each end.
    fn less_lines(self, side: &[u8], context: usize) -> Shared {
        let before = memrchr_iter(b'\n', &side[..self.start]).nth(context);
        let after = memchr_iter(b'\n', &side[side.len() - self.end..]).nth(context);
        Shared {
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

/// Compares two parts that each come after `skipped` lines of their file.
fn hunks(old: &str, new: &str, skipped: usize) -> String {
    let old: Vec<&str> = old.split_inclusive('\n').collect();
    let new: Vec<&str> = new.split_inclusive('\n').collect();
    let mut text = String::new();
    for hunk in TextDiff::from_slices(&old, &new).grouped_ops(CONTEXT) {
        let old_span = span(&hunk, DiffOp::old_range, skipped);
        let new_span = span(&hunk, DiffOp::new_range, skipped);
        text += &format!("@@ -{old_span} +{new_span} @@\n");
        for op in hunk {
            if op.tag() == DiffTag::Equal {
                push_lines(&mut text, ' ', &old[op.old_range()]);
            } else {
                push_lines(&mut text, '-', &old[op.old_range()]);
                push_lines(&mut text, '+', &new[op.new_range()]);
            }
        }
    }
    text
}

/// The lines that a hunk covers on one side, as its header gives them.
fn span(hunk: &[DiffOp], side: fn(&DiffOp) -> Range<usize>, skipped: usize) -> String {
    let start = skipped + hunk.iter().map(|op| side(op).start).min().unwrap_or(0);
    match hunk.iter().map(|op| side(op).len()).sum::<usize>() {
        0 => format!("{start},0"),
        1 => format!("{}", start + 1),
        lines => format!("{},{lines}", start + 1),
    }
}

fn push_lines(text: &mut String, mark: char, lines: &[&str]) {
    for line in lines {
        text.push(mark);
        text.push_str(line);
        if !line.ends_with('\n') {
            text.push_str("\n\\ No newline at end of file\n");
        }
    }
}

/// All from the first difference to the last, as removed and then as added.
fn uncompared(old: &[u8], new: &[u8], exact: Shared) -> String {
    let lines = exact.less_lines(old, 0);
    // The whole of a long line would crowd out the change in it.
    let shared = Shared {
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
