//! `Edit`: replaces a span of a file, and no byte outside it.
//!
//! It works on bytes, so what is not UTF-8 survives. The model sees every line end as LF, so the
//! work here is to match a file with CRLF, and to give new lines the endings of the old.

use core::ops::Range;

use memchr::memmem;

use super::rewrite::{self, Change, Changed, FILE_LIMIT, push_with_endings};
use super::{Plan, Tool, USUAL, input, object};
use crate::permission::Policy;
use crate::prelude::*;

pub(super) static EDIT: Tool = Tool {
    name: "Edit",
    description: "Replaces old_string with new_string in a file. Read the file first, and copy \
        old_string exactly, with its indentation and without line numbers. It must match once: add \
        neighbouring lines to make it unique, or set replace_all. The file's line endings are \
        kept.",
    schema: || {
        object(
            &["file_path", "old_string", "new_string"],
            json!({
                "file_path": {"type": "string"},
                "old_string": {"type": "string"},
                "new_string": {"type": "string"},
                "replace_all": {"type": "boolean"},
            }),
        )
    },
    summary_field: Some("file_path"),
    path_field: Some("file_path"),
    plan,
    ..USUAL
};

fn plan(value: &Value, policy: &Policy) -> Result<Plan, String> {
    let edit: Edit = input(value)?;
    if edit.old_string == edit.new_string {
        return Err(
            "old_string and new_string are the same, so there is nothing to change.".into(),
        );
    }
    rewrite::plan(policy, &edit.file_path.clone(), edit)
}

#[derive(Deserialize)]
struct Edit {
    file_path: String,
    /// Empty to create a file, or to fill an empty one.
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
}

impl Change for Edit {
    const OVERWRITES: bool = false;

    fn apply(&self, old: Option<&[u8]>) -> Result<Changed, String> {
        if self.old_string.is_empty() {
            if old.is_some_and(|file| !file.is_empty()) {
                return Err("old_string is empty, but the file is not.".into());
            }
            return Ok(Changed {
                bytes: self.new_string.clone().into_bytes(),
                report: "created.".into(),
            });
        }
        let file = old.ok_or("there is no such file.")?;
        let spans = self.spans(file)?;
        // With `replace_all`, a small input could ask for a huge file.
        if (spans.len() as u64).saturating_mul(self.new_string.len() as u64) > FILE_LIMIT {
            return Err("the result would be over the limit of 64 MiB.".into());
        }
        let noun = if spans.len() == 1 { "match" } else { "matches" };
        Ok(Changed {
            bytes: self.splice(file, &spans),
            report: format!("replaced {} {noun}.", spans.len()),
        })
    }
}

impl Edit {
    /// A CR in `old_string` shows that the model knows of the endings, and may mean to change them.
    /// Then both strings are taken byte for byte.
    fn spells_out_endings(&self) -> bool {
        self.old_string.contains('\r')
    }

    /// The ranges of the file to replace, in order. It is searched as Read shows it.
    fn spans(&self, file: &[u8]) -> Result<Vec<Range<usize>>, String> {
        let view = if self.spells_out_endings() {
            View::exact(file)
        } else {
            View::with_lf(file)
        };
        let starts: Vec<usize> = memmem::find_iter(&view.text, &self.old_string).collect();
        let Some(&first) = starts.first() else {
            // Read shows this character for bytes that are not UTF-8, and the file does not hold
            // it.
            let hint = if self.old_string.contains('\u{fffd}') {
                " The file is not UTF-8: match only text without \u{fffd}."
            } else {
                ""
            };
            return Err(format!(
                "old_string was not found. Read the file, and copy the text exactly.{hint}"
            ));
        };
        // `starts` leaves out a match that overlaps the first, which makes it ambiguous too.
        if self.replace_all != Some(true)
            && memmem::find(&view.text[first + 1..], self.old_string.as_bytes()).is_some()
        {
            return Err(format!(
                "old_string matches {} times, so nothing was changed. Add context, or set \
                 replace_all.",
                starts.len().max(2)
            ));
        }
        let span = |start| view.in_file(start)..view.in_file(start + self.old_string.len());
        Ok(starts.into_iter().map(span).collect())
    }

    /// The file with `new_string` in the place of each span.
    fn splice(&self, file: &[u8], spans: &[Range<usize>]) -> Vec<u8> {
        let keeps_endings = !self.spells_out_endings();
        let has_cr = |newline: usize| file[..newline].ends_with(b"\r");
        let last_newline = memchr::memrchr(b'\n', file);
        // One pass over the newlines serves all the spans.
        let mut newlines = memchr::memchr_iter(b'\n', file).peekable();
        let mut new = Vec::with_capacity(file.len());
        let mut copied = 0;
        for span in spans {
            new.extend_from_slice(&file[copied..span.start]);
            // New lines end as those that they replace did, one for one.
            let mut replaced = Vec::new();
            while let Some(newline) = newlines.next_if(|&at| at < span.end) {
                if newline >= span.start {
                    replaced.push(has_cr(newline));
                }
            }
            // Any more end as the last of those, or else as the line that they are put into.
            let otherwise = match replaced.last() {
                Some(&last) => last,
                None => newlines
                    .peek()
                    .copied()
                    .or(last_newline)
                    .is_some_and(has_cr),
            };
            push_with_endings(&mut new, &self.new_string, |n| {
                keeps_endings && replaced.get(n).copied().unwrap_or(otherwise)
            });
            copied = span.end;
        }
        new.extend_from_slice(&file[copied..]);
        new
    }
}

/// A file as it is searched, with the way back to the file's own offsets.
struct View {
    text: Vec<u8>,
    /// The offset in `text` of each LF that has lost its CR, in order.
    removed: Vec<usize>,
}

impl View {
    fn exact(file: &[u8]) -> View {
        View {
            text: file.to_vec(),
            removed: Vec::new(),
        }
    }

    /// With each CRLF as LF.
    fn with_lf(file: &[u8]) -> View {
        let mut text = Vec::with_capacity(file.len());
        let mut removed = Vec::new();
        let mut copied = 0;
        for cr in memmem::find_iter(file, b"\r\n") {
            text.extend_from_slice(&file[copied..cr]);
            removed.push(text.len());
            copied = cr + 1;
        }
        text.extend_from_slice(&file[copied..]);
        View { text, removed }
    }

    /// An offset at such an LF maps to its CR, so that no span parts the two.
    fn in_file(&self, at: usize) -> usize {
        at + self.removed.partition_point(|&lf| lf < at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(file: &[u8], old: &str, new: &str) -> Result<Vec<u8>, String> {
        let edit = Edit {
            file_path: String::new(),
            old_string: old.into(),
            new_string: new.into(),
            replace_all: None,
        };
        edit.apply(Some(file)).map(|changed| changed.bytes)
    }

    #[test]
    fn new_lines_end_as_those_that_they_replace() {
        assert_eq!(
            edit(b"a\r\nb\nc\r\nd", "a\nb\nc", "1\n2\n3\n4").unwrap(),
            b"1\r\n2\n3\n4\r\nd"
        );
        assert_eq!(edit(b"a\nb\r\n", "b", "1\n2").unwrap(), b"a\n1\r\n2\r\n");
        assert_eq!(edit(b"a\r\nb", "b", "1\n2").unwrap(), b"a\r\n1\r\n2");
        assert_eq!(edit(b"a\r\nb\xe9", "\nb", "").unwrap(), b"a\xe9");
    }

    #[test]
    fn an_ending_that_is_spelled_out_can_be_changed() {
        assert_eq!(edit(b"a\r\nb\r\n", "a\r\n", "a\n").unwrap(), b"a\nb\r\n");
    }

    #[test]
    fn matches_that_overlap_or_differ_only_in_their_ending_are_ambiguous() {
        assert!(edit(b"aaa", "aa", "b").is_err());
        assert!(edit(b"a\nb a\r\nb", "a\nb", "c").is_err());
    }
}
