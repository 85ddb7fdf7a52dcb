//! Redirects and here-documents. A redirect lets any command read or write a file, so the gate
//! judges each one apart from its command.

use super::{Command, Coverage, Expansion, Redirect, Splitter, Word};
use crate::prelude::*;

/// Each comes before those that it starts with, so that the first match is the longest. `<(` and
/// `>(` are here only so that they are not taken for `<` and `>`.
const OPERATORS: [&str; 14] = [
    "<<<", "<<-", "<<", "<>", "<&", "<(", "<", ">>", ">&", ">|", ">(", ">", "&>>", "&>",
];

/// A here-document whose body starts after the next newline.
pub(super) struct HereDocument {
    /// The line that ends the body.
    delimiter: String,
    /// Whether substitutions in the body run. Any quoting in the delimiter turns them off.
    expands: bool,
    /// With `<<-`, the line that ends the body may be indented by tabs.
    strips_tabs: bool,
}

impl Splitter<'_> {
    /// Takes a redirect's operator, and the descriptor's number before it, if one comes next.
    pub(super) fn redirect_operator(&mut self) -> Option<&'static str> {
        let after_number = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let is_numbered = after_number.len() < self.rest.len();
        let operator = OPERATORS
            .into_iter()
            .find(|operator| after_number.starts_with(operator))?;
        // A process substitution is a word, and so is the `2` of `2&>x`.
        if operator.ends_with('(') || (is_numbered && operator.starts_with('&')) {
            return None;
        }
        self.rest = &after_number[operator.len()..];
        Some(operator)
    }

    /// Reads the target that follows `operator`. If that is a file, it is added to the command.
    pub(super) fn redirect(&mut self, operator: &str, command: &mut Command) {
        // Bash joins the lines first, so the operator may go on: `<`, then `<`, is `<<`.
        if self.rest.starts_with("\\\n") {
            self.unsupported("an operator broken over two lines", Coverage::Partial);
        }
        self.skip_blanks();
        let start = self.rest;
        let Some(target) = self.word() else {
            self.unsupported("a redirect with no target", Coverage::Partial);
            return;
        };
        let source = self.since(start);
        command.has_inline_input |= operator.starts_with("<<");
        match operator {
            // A here-string opens no file, and reading the word has found its substitutions.
            "<<<" => self.note_input(&target),
            "<<" | "<<-" => self.open_here_document(operator, target, source),
            "<&" | ">&" if is_descriptor(source) => {}
            // Bash expands the word after these twice, so even a quoted `$(...)` would run.
            "<&" | ">&" if !is_plain_file_name(source) => {
                self.unsupported("an unusual redirect", Coverage::Partial);
            }
            _ => {
                let writes = !matches!(operator, "<" | "<&");
                self.found.reads_file |= !writes && target.text != "/dev/null";
                command.redirects.push(Redirect { target, writes });
            }
        }
    }

    fn note_input(&mut self, input: &Word) {
        self.found.expands_input |= input.expansion == Expansion::Unknown;
    }

    /// `source` is the delimiter as it was written, with its quotes.
    fn open_here_document(&mut self, operator: &str, delimiter: Word, source: &str) {
        // Bash might end the body at another line than the splitter does.
        if !delimiter.is_literal() || source.contains('\n') {
            self.unsupported("an unusual here-document", Coverage::Partial);
        }
        self.here_documents.push(HereDocument {
            delimiter: delimiter.text,
            expands: !source.contains(['\'', '"', '\\']),
            strips_tabs: operator == "<<-",
        });
    }

    /// Reads the bodies that start after a newline. A body is data, apart from its substitutions.
    pub(super) fn here_document_bodies(&mut self) {
        for document in core::mem::take(&mut self.here_documents) {
            let start = self.rest;
            let length = self.skip_body(&document);
            if document.expands {
                self.within(&start[..length], |body| {
                    let mut input = Word::empty();
                    body.quoted(&mut input, None);
                    body.note_input(&input);
                });
            }
        }
    }

    /// Takes a body and the line that ends it, and gives the length of the body alone. As in bash,
    /// the end of the text ends a body too.
    fn skip_body(&mut self, document: &HereDocument) -> usize {
        let start = self.rest;
        let mut length = 0;
        while !self.rest.is_empty() {
            let (mut line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
            self.rest = rest;
            if document.strips_tabs {
                line = line.trim_start_matches('\t');
            }
            if line == document.delimiter {
                break;
            }
            // Bash joins such a line with the next before it looks for the delimiter.
            let is_continued = document.expands && line.ends_with('\\');
            // Inside `$(`, bash also ends the body at a line that starts with the delimiter and
            // closes the parenthesis.
            let may_end_here = self.depth > 0 && line.starts_with(&document.delimiter);
            if is_continued || may_end_here {
                self.unsupported("an unusual here-document", Coverage::Partial);
            }
            length = self.since(start).len();
        }
        length
    }
}

/// Whether the target of `>&` copies a descriptor, as in `2>&1`, or closes one.
fn is_descriptor(source: &str) -> bool {
    source == "-" || (!source.is_empty() && source.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Whether the target of `>&` has nothing to expand. A leading `-` will not do either: bash closes
/// the descriptor, and takes the rest for the next word.
fn is_plain_file_name(source: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || "/._-".contains(c);
    !source.starts_with('-') && source.chars().all(is_plain)
}
