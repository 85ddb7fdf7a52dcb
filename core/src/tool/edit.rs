//! `Edit`: replaces a span of a file, and no byte outside it.

use core::ops::Range;

use memchr::memmem;

use super::rewrite::{self, Change, FILE_LIMIT, push_with_endings};
use super::{Tool, input, object};
use crate::prelude::*;

pub(super) static EDIT: Tool = Tool {
    name: "Edit",
    description: "Replaces old_string with new_string in a file. Read the file first, and copy old_string exactly, \
        with its indentation and without line numbers. It must match once: add neighbouring lines to make it unique, \
        or set replace_all. The file's line endings are kept.",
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
    parallel: false,
    plan: |value, policy| {
        let edit: Edit = input(value)?;
        if edit.old_string == edit.new_string {
            return Err(
                "old_string and new_string are the same, so there is nothing to change.".into(),
            );
        }
        rewrite::plan(policy, &edit.file_path.clone(), edit)
    },
};

#[derive(Deserialize)]
struct Edit {
    file_path: String,
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
}

impl Change for Edit {
    const OVERWRITES: bool = false;

    fn apply(&self, old: Option<&[u8]>) -> Result<(Vec<u8>, String), String> {
        let file = match (old, self.old_string.is_empty()) {
            (None | Some([]), true) => {
                return Ok((self.new_string.clone().into_bytes(), "created.".into()));
            }
            (Some(_), true) => return Err("old_string is empty, but the file is not.".into()),
            (None, false) => return Err("there is no such file.".into()),
            (Some(file), false) => file,
        };
        let spans = self.spans(file)?;
        if (spans.len() as u64).saturating_mul(self.new_string.len() as u64) > FILE_LIMIT {
            return Err("the result would be over the limit of 64 MiB.".into());
        }
        let (mut new, mut copied) = (Vec::with_capacity(file.len()), 0);
        let has_cr = |newline: usize| file[..newline].ends_with(b"\r");
        let (mut newlines, last_newline) = (
            memchr::memchr_iter(b'\n', file).peekable(),
            memchr::memrchr(b'\n', file),
        );
        for span in &spans {
            new.extend_from_slice(&file[copied..span.start]);
            while newlines.next_if(|&at| at < span.start).is_some() {}
            // New lines end as those that they replace did, or else as the line that they are put
            // into.
            let replaced: Vec<bool> = core::iter::from_fn(|| newlines.next_if(|&at| at < span.end))
                .map(has_cr)
                .collect();
            let otherwise = replaced
                .last()
                .copied()
                .or(newlines.peek().copied().or(last_newline).map(has_cr))
                .unwrap_or(false);
            let is_about_endings = self.old_string.contains('\r');
            push_with_endings(&mut new, &self.new_string, |n| {
                !is_about_endings && replaced.get(n).copied().unwrap_or(otherwise)
            });
            copied = span.end;
        }
        new.extend_from_slice(&file[copied..]);
        Ok((
            new,
            format!(
                "replaced {} {}.",
                spans.len(),
                if spans.len() == 1 { "match" } else { "matches" }
            ),
        ))
    }
}

impl Edit {
    /// Searches the file as Read shows it, with CRLF as LF, unless `old_string` itself has a CR.
    fn spans(&self, file: &[u8]) -> Result<Vec<Range<usize>>, String> {
        let (mut text, mut removed, mut copied) = (Vec::with_capacity(file.len()), Vec::new(), 0);
        for cr in memmem::find_iter(file, b"\r\n").filter(|_| !self.old_string.contains('\r')) {
            text.extend_from_slice(&file[copied..cr]);
            removed.push(text.len());
            copied = cr + 1;
        }
        text.extend_from_slice(&file[copied..]);
        let starts: Vec<usize> = memmem::find_iter(&text, &self.old_string).collect();
        let Some(&first) = starts.first() else {
            let hint = if self.old_string.contains('\u{fffd}') {
                " The file is not UTF-8: match only text without \u{fffd}."
            } else {
                ""
            };
            return Err(format!(
                "old_string was not found. Read the file, and copy the text exactly.{hint}"
            ));
        };
        if self.replace_all != Some(true)
            && memmem::find(&text[first + 1..], self.old_string.as_bytes()).is_some()
        {
            return Err(format!(
                "old_string matches {} times, so nothing was changed. Add context, or set replace_all.",
                starts.len().max(2)
            ));
        }
        let in_file = |at: usize| at + removed.partition_point(|&cr| cr < at);
        Ok(starts
            .into_iter()
            .map(|start| in_file(start)..in_file(start + self.old_string.len()))
            .collect())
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
        edit.apply(Some(file)).map(|(bytes, _)| bytes)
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
