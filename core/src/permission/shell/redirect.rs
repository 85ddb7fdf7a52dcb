use super::{Command, Redirect, Splitter, Word};
use crate::prelude::*;

/// A here-document whose body starts after the next newline.
pub(super) struct HereDocument {
    delimiter: String,
    expands: bool,
    strips_tabs: bool,
}

impl Splitter<'_> {
    pub(super) fn redirect(&mut self, command: &mut Command) -> bool {
        let after_number = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let numbered = after_number.len() < self.rest.len();
        let operators = [
            "<<<", "<<-", "<<", "<>", "<&", "<(", "<", ">>", ">&", ">|", ">(", ">", "&>>", "&>",
        ];
        let operator = operators
            .into_iter()
            .find(|operator| after_number.starts_with(operator));
        let Some(operator) = operator
            .filter(|operator| !(operator.ends_with('(') || numbered && operator.starts_with('&')))
        else {
            return false;
        };
        self.rest = &after_number[operator.len()..];
        if self.rest.starts_with("\\\n") {
            self.found
                .unsupported("an operator broken over two lines", true);
        }
        self.skip_blanks();
        let start = self.rest;
        let Some(target) = self.word() else {
            self.found.unsupported("a redirect with no target", true);
            return true;
        };
        let source = &start[..start.len() - self.rest.len()];
        let is_stream = !source.is_empty()
            && (source == "-" || source.bytes().all(|byte| byte.is_ascii_digit()));
        match operator {
            "<<<" => {}
            "<<" | "<<-" => {
                if !target.literal || source.contains('\n') {
                    self.found.unsupported("an unusual here-document", true);
                }
                let expands = !source.contains(['\'', '"', '\\']);
                self.here_documents.push(HereDocument {
                    delimiter: target.text,
                    expands,
                    strips_tabs: operator == "<<-",
                });
            }
            "<&" | ">&" if is_stream => {}
            // bash expands the word after these twice.
            "<&" | ">&"
                if source.starts_with('-')
                    || !source
                        .chars()
                        .all(|c| c.is_alphanumeric() || "/._-".contains(c)) =>
            {
                self.found.unsupported("an unusual redirect", true);
            }
            _ => command.redirects.push(Redirect {
                target,
                writes: !matches!(operator, "<" | "<&"),
            }),
        }
        true
    }

    pub(super) fn here_document_bodies(&mut self) {
        for document in core::mem::take(&mut self.here_documents) {
            let (start, mut length) = (self.rest, 0);
            while !self.rest.is_empty() {
                let (line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
                self.rest = rest;
                let line = if document.strips_tabs {
                    line.trim_start_matches('\t')
                } else {
                    line
                };
                if line == document.delimiter {
                    break;
                }
                // Inside `$(`, bash also ends the body at a line that starts with the delimiter and
                // closes the parenthesis.
                if document.expands && line.ends_with('\\')
                    || self.depth > 0 && line.starts_with(&document.delimiter)
                {
                    self.found.unsupported("an unusual here-document", true);
                }
                length = start.len() - rest.len();
            }
            if document.expands {
                self.within(&start[..length], |body| {
                    body.quoted(
                        &mut Word {
                            text: String::new(),
                            literal: true,
                        },
                        None,
                    )
                });
            }
        }
    }
}
