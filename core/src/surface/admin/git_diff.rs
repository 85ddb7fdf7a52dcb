//! One file's change in the form that `git apply` takes. Lines are bytes, so any encoding survives.

use core::ops::Range;

use similar::{Algorithm, DiffOp, DiffTag};

use crate::prelude::*;

const CONTEXT: usize = 3;
/// Comparing takes time by the lines that differ times all the lines. Past this, a file is replaced
/// whole.
const WORK_LIMIT: usize = 400_000_000;

/// A file before or after.
#[derive(Default)]
pub(super) struct Side {
    pub bytes: Vec<u8>,
    pub mode: Option<u32>,
}

impl Side {
    /// Git knows only whether a file is executable.
    fn git_mode(&self) -> &'static str {
        if self.mode.unwrap_or(0) & 0o100 == 0 {
            "100644"
        } else {
            "100755"
        }
    }
}

/// Adds nothing for a file that is as it was.
pub(super) fn push(out: &mut Vec<u8>, name: &str, old: Option<Side>, new: Option<Side>) {
    let (a, b) = (quoted("a", name), quoted("b", name));
    let (modes, from, to) = match (
        old.as_ref().map(Side::git_mode),
        new.as_ref().map(Side::git_mode),
    ) {
        (None, Some(mode)) => (format!("new file mode {mode}\n"), "/dev/null", &*b),
        (Some(mode), None) => (format!("deleted file mode {mode}\n"), &*a, "/dev/null"),
        (Some(old), Some(new)) if old != new => {
            (format!("old mode {old}\nnew mode {new}\n"), &*a, &*b)
        }
        _ => (String::new(), &*a, &*b),
    };
    let (old, new) = (old.unwrap_or_default().bytes, new.unwrap_or_default().bytes);
    if old != new || !modes.is_empty() {
        out.extend(format!("diff --git {a} {b}\n{modes}").bytes());
    }
    if old != new {
        out.extend(format!("--- {from}\n+++ {to}\n").bytes());
        push_hunks(out, &lines(&old), &lines(&new));
    }
}

fn lines(file: &[u8]) -> Vec<&[u8]> {
    file.split_inclusive(|&byte| byte == b'\n').collect()
}

/// A name as C would quote it, if it needs that.
fn quoted(side: &str, name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"\"\\".contains(&byte);
    if name.bytes().all(is_plain) {
        return format!("{side}/{name}");
    }
    let spelled = name
        .bytes()
        .map(|byte| match is_plain(byte) || byte == b' ' {
            true => char::from(byte).to_string(),
            false => format!("\\{byte:03o}"),
        });
    format!("\"{side}/{}\"", String::from_iter(spelled))
}

fn push_hunks(out: &mut Vec<u8>, old: &[&[u8]], new: &[&[u8]]) {
    let known = BTreeSet::from_iter(old);
    let differing =
        new.iter().filter(|line| !known.contains(line)).count() + old.len().abs_diff(new.len());
    let ops = match differing.saturating_mul(old.len().min(new.len())) {
        ..=WORK_LIMIT => similar::capture_diff_slices(Algorithm::Myers, old, new),
        _ => vec![DiffOp::Replace {
            old_index: 0,
            old_len: old.len(),
            new_index: 0,
            new_len: new.len(),
        }],
    };
    // An empty range is named by the line before it.
    let place =
        |start: usize, length: usize| format!("{},{length}", start + usize::from(length > 0));
    for hunk in similar::group_diff_ops(ops, CONTEXT) {
        let Some(first) = hunk.first() else { continue };
        let length =
            |range: fn(&DiffOp) -> Range<usize>| hunk.iter().map(|op| range(op).len()).sum();
        let from = place(first.old_range().start, length(DiffOp::old_range));
        let to = place(first.new_range().start, length(DiffOp::new_range));
        out.extend(format!("@@ -{from} +{to} @@\n").bytes());
        for op in &hunk {
            if op.tag() == DiffTag::Equal {
                push_lines(out, b' ', &old[op.old_range()]);
            } else {
                push_lines(out, b'-', &old[op.old_range()]);
                push_lines(out, b'+', &new[op.new_range()]);
            }
        }
    }
}

fn push_lines(out: &mut Vec<u8>, sign: u8, lines: &[&[u8]]) {
    for line in lines {
        out.push(sign);
        out.extend_from_slice(line);
        if !line.ends_with(b"\n") {
            out.extend_from_slice(b"\n\\ No newline at end of file\n");
        }
    }
}
