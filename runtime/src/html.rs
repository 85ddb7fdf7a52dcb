//! Turns a web page into Markdown.
//!
//! Parsing and converting take time by a page's size times its depth, and the conversion recurses. So a
//! page is measured first, by a parse that can stop early.

use std::cell::Cell;

use bingo_core::io::{Outcome, Returned};
use htmd::HtmlToMarkdown;
use html5ever::tendril::TendrilSink;
use html5ever::tree_builder::Tracer;
use html5ever::{ParseOpts, parse_document};
use markup5ever_rcdom::{Handle, RcDom};

use crate::invalid;

/// How many elements may be open at once. Real pages have a few dozen.
const DEPTH_LIMIT: usize = 256;
/// The most for a page's tags and lines, each counted by its depth.
const WORK_LIMIT: usize = 8_000_000;
const PIECE_BYTES: usize = 512;

pub(crate) fn to_markdown(html: &str) -> Outcome {
    if is_too_intricate(html) {
        return Err(invalid(
            "its HTML has too many elements, or nests them too deep",
        ));
    }
    let converter = HtmlToMarkdown::builder().skip_tags(vec!["script", "style", "svg", "noscript"]);
    let markdown = converter.build().convert(html).map_err(invalid)?;
    Ok(Returned::Text(markdown))
}

fn is_too_intricate(html: &str) -> bool {
    let mut parser = parse_document(RcDom::default(), ParseOpts::default());
    let (mut rest, mut work) = (html, 0);
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(rest.ceil_char_boundary(PIECE_BYTES));
        rest = after;
        parser.process(piece.into());
        let open = OpenElements::default();
        parser.tokenizer.sink.trace_handles(&open);
        work += open.0.get() * memchr::memchr2_iter(b'<', b'\n', piece.as_bytes()).count();
        if open.0.get() > DEPTH_LIMIT || work > WORK_LIMIT {
            return true;
        }
    }
    false
}

/// Counts the elements that the parser holds on to.
#[derive(Default)]
struct OpenElements(Cell<usize>);

impl Tracer for OpenElements {
    type Handle = Handle;

    fn trace_handle(&self, _: &Handle) {
        self.0.update(|count| count + 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_is_converted_up_to_the_limit_of_depth_and_refused_past_it() {
        for tag in ["<div>", "<ul><li>", "<table><td>", "<table><b>x"] {
            assert!(to_markdown(&(tag.repeat(50) + "x")).is_ok(), "{tag}");
        }
        assert!(to_markdown(&("<span>".repeat(250) + "x")).is_ok());
        for tag in ["<div>", "<ul><li>", "<table><td>", "<b>"] {
            assert!(to_markdown(&tag.repeat(500_000)).is_err(), "{tag}");
        }
    }
}
