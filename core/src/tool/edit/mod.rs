//! `Edit`: replaces a span of a file, and no byte outside it.
//!
//! It works on bytes, so what is not UTF-8 survives. The model sees every line end as LF, so the
//! work here is to match a file with CRLF, and to give new lines the endings of the old. Some
//! models cannot type typographic marks, so a second search takes those for their plain forms.

mod view;

use core::ops::Range;

use memchr::memmem;

use super::rewrite::{self, Change, Changed, FILE_LIMIT, Miss, push_with_endings};
use super::{Plan, Tool, USUAL, input, nearest, object};
use crate::permission::Policy;
use crate::prelude::*;
use view::{Folding, View};

/// How many places of an ambiguous match are named.
const LISTED_MATCHES: usize = 10;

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
    detail: Some(detail),
    plan,
    ..USUAL
};

fn detail(input: &Value, text: &str, meta: &Value) -> Value {
    let mut detail = rewrite::detail(input, meta);
    detail["oldString"] = input["old_string"].clone();
    detail["newString"] = input["new_string"].clone();
    detail["replaceAll"] = (input["replace_all"] == true).into();
    detail["content"] = text.into();
    detail
}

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
    fn overwrites(&self) -> bool {
        false
    }

    fn texts(&self) -> (Option<String>, String) {
        (Some(self.old_string.clone()), self.new_string.clone())
    }

    fn apply(&self, old: Option<&[u8]>) -> Result<Changed, Miss> {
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
        let (spans, new) = self.spans(file)?;
        // With `replace_all`, a small input could ask for a huge file.
        if (spans.len() as u64).saturating_mul(self.new_string.len() as u64) > FILE_LIMIT {
            return Err("the result would be over the limit of 64 MiB.".into());
        }
        let bytes = self.splice(file, &spans, new);
        if bytes == file {
            return Err("it has new_string there already, so nothing was changed.".into());
        }
        let noun = if spans.len() == 1 { "match" } else { "matches" };
        Ok(Changed {
            bytes,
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

    /// The ranges of the file to replace, in order, and what goes into each. It is searched as Read
    /// shows it.
    fn spans(&self, file: &[u8]) -> Result<(Vec<Range<usize>>, &str), Miss> {
        let (old, new) = (self.old_string.as_str(), self.new_string.as_str());
        for marks in [false, true] {
            let endings = !self.spells_out_endings();
            let view = View::new(file, Folding { endings, marks });
            let folded = |text: &str| View::new(text.as_bytes(), Folding { endings, marks }).text;
            let starts = self.starts(&view.text, &folded(old))?;
            if starts.is_empty() {
                continue;
            }
            // Where a loose match is not changed, the file keeps its own marks.
            let (before, after) = if marks {
                shared_whole_characters(old, new)
            } else {
                (0, 0)
            };
            let from = folded(&old[..before]).len();
            let to = folded(&old[..old.len() - after]).len();
            let span = |start| view.in_file(start + from)..view.in_file(start + to);
            let spans = starts.into_iter().map(span).collect();
            return Ok((spans, &new[before..new.len() - after]));
        }
        Err(self.miss(file))
    }

    /// Where `old` is in `text`. More than one place is an error, unless all are to be replaced.
    fn starts(&self, text: &[u8], old: &[u8]) -> Result<Vec<usize>, String> {
        let mut starts: Vec<usize> = memmem::find_iter(text, old).collect();
        if self.replace_all == Some(true) {
            return Ok(starts);
        }
        // That search leaves out a match that overlaps the first, which makes it ambiguous too.
        if let [first] = starts[..] {
            starts.extend(memmem::find(&text[first + 1..], old).map(|at| first + 1 + at));
        }
        if starts.len() < 2 {
            return Ok(starts);
        }
        let line = |&at: &usize| (memchr::memchr_iter(b'\n', &text[..at]).count() + 1).to_string();
        let lines = Vec::from_iter(starts.iter().take(LISTED_MATCHES).map(line)).join(", ");
        let more = if starts.len() > LISTED_MATCHES {
            " and later"
        } else {
            ""
        };
        Err(format!(
            "old_string matches {} times, at lines {lines}{more}, so nothing was changed. Add \
             context, or set replace_all.",
            starts.len()
        ))
    }

    /// For an `old_string` that is nowhere in the file.
    fn miss(&self, file: &[u8]) -> Miss {
        let lines = self.old_string.lines().filter(|line| !line.is_empty());
        let unnumbered: Option<Vec<&str>> = lines.map(without_number).collect();
        let unnumbered = unnumbered
            .filter(|_| self.old_string.contains('\t'))
            .map(|it| it.join("\n"));
        let advice = if unnumbered.is_some() {
            "Each of its lines starts with Read's line number and tab, which are not in the file. \
             Leave them out of old_string and new_string."
        } else if self.old_string.contains('\u{fffd}') {
            nearest::NOT_UTF_8
        } else {
            "Copy the text exactly as Read shows it, with its white space."
        };
        Miss {
            why: format!("old_string was not found, so nothing was changed. {advice}"),
            excerpt: nearest::excerpt(file, unnumbered.as_deref().unwrap_or(&self.old_string)),
        }
    }

    /// The file with `text` in the place of each span.
    fn splice(&self, file: &[u8], spans: &[Range<usize>], text: &str) -> Vec<u8> {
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
            push_with_endings(&mut new, text, |n| {
                keeps_endings && replaced.get(n).copied().unwrap_or(otherwise)
            });
            copied = span.end;
        }
        new.extend_from_slice(&file[copied..]);
        new
    }
}

/// A line without the number that Read puts before it, if it has one.
fn without_number(line: &str) -> Option<&str> {
    let line = line.trim_start_matches(' ');
    // The tab after an empty line's number is easily lost.
    let (number, rest) = line.split_once('\t').unwrap_or((line, ""));
    number.parse::<u64>().is_ok().then_some(rest)
}

/// How many bytes two texts have in common at their start, and then at their end.
fn shared_whole_characters(old: &str, new: &str) -> (usize, usize) {
    fn shared(one: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> usize {
        let same = one.zip(other).take_while(|(one, other)| one == other);
        same.map(|(c, _)| c.len_utf8()).sum()
    }
    let start = shared(old.chars(), new.chars());
    let end = shared(old[start..].chars().rev(), new[start..].chars().rev());
    (start, end)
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
        edit.apply(Some(file))
            .map(|changed| changed.bytes)
            .map_err(|miss| miss.why)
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
    fn plain_marks_match_typographic_ones_which_stay_where_nothing_changes() {
        let file = "“a”\r\nb\u{a0}– it’s\r\n".as_bytes();
        let after = |old, new| String::from_utf8(edit(file, old, new).unwrap()).unwrap();
        assert_eq!(
            after("\"a\"\nb - it's", "\"a\"\n'c'\nb - it's"),
            "“a”\r\n'c'\r\nb\u{a0}– it’s\r\n"
        );
        assert_eq!(after("b - it's", "b + it's"), "“a”\r\nb\u{a0}+ it’s\r\n");
        assert_eq!(
            edit("a'b a’b".as_bytes(), "a'b", "").unwrap(),
            " a’b".as_bytes()
        );
        assert!(
            edit("a‘b\n\na’b".as_bytes(), "a'b", "")
                .unwrap_err()
                .contains("lines 1, 3,")
        );
    }

    #[test]
    fn copied_line_numbers_are_named() {
        let says_so = |old| {
            edit(b"a\nb\n", old, "")
                .unwrap_err()
                .contains("line number")
        };
        assert!(says_so("1\ta\n2\n  3\tb\n") && !says_so("7") && !says_so("1\ta\nb"));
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
