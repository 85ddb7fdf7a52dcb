//! Turns a web page into plain text. Markdown would put backslashes into the names that a model is to
//! copy.
//!
//! Parsing and rendering take time by a page's size times its depth. So a page is measured while it is
//! parsed, and given up early.

use std::cell::Cell;

use bingo_core::io::{Outcome, Returned};
use html2text::{Element, Handle, RcDom, config};
use html5ever::tendril::TendrilSink;
use html5ever::tree_builder::{NodeOrText, Tracer, TreeSink};
use html5ever::{ParseOpts, parse_document};

use crate::invalid;

/// How many elements may be open at once. Real pages have a few dozen.
const DEPTH_LIMIT: usize = 256;
/// The most for a page's tags and lines, each counted by its depth.
const WORK_LIMIT: usize = 8_000_000;
const PIECE_BYTES: usize = 512;
/// So wide that no paragraph is wrapped.
const WIDTH: usize = 1 << 20;

pub(crate) fn to_text(html: &str) -> Outcome {
    let page = parse(html).ok_or(invalid(
        "its HTML has too many elements, or nests them too deep",
    ))?;
    spell_out_links(&page);
    // A table is a cell a line, and not a drawing.
    let style = config::plain_no_decorate()
        .raw_mode(true)
        .allow_width_overflow()
        .unicode_strikeout(false);
    let tree = style.dom_to_render_tree(&page).map_err(invalid)?;
    let text = style.render_to_string(tree, WIDTH).map_err(invalid)?;
    Ok(Returned::Text(text))
}

/// Puts each link's target into its text. As a footnote it would be far away in a long page.
fn spell_out_links(page: &RcDom) {
    let mut nodes = vec![page.document.clone()];
    while let Some(node) = nodes.pop() {
        nodes.extend(node.children.borrow().iter().cloned());
        if let Element { name, attrs, .. } = &node.data
            && &*name.local == "a"
            && let Some(target) = attrs.borrow().iter().find(|it| &*it.name.local == "href")
            && !["#", "data:", "javascript:"]
                .iter()
                .any(|it| target.value.starts_with(it))
        {
            page.append(
                &node,
                NodeOrText::AppendText(format!(" <{}>", target.value).into()),
            );
        }
    }
}

fn parse(html: &str) -> Option<RcDom> {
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
            return None;
        }
    }
    Some(parser.finish())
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
    fn text_keeps_its_names_its_links_and_its_layout() {
        let html = "<script>x</script><p>a_b &amp; <a href=/c>d</a></p><pre>e\n    f</pre>";
        assert_eq!(
            to_text(html),
            Ok(Returned::Text("a_b & [d </c>]\n\ne\n    f\n".into()))
        );
    }

    #[test]
    fn a_page_is_converted_up_to_the_limit_of_depth_and_refused_past_it() {
        for tag in ["<div>", "<ul><li>", "<table><td>", "<table><b>x"] {
            assert!(to_text(&(tag.repeat(50) + "x")).is_ok(), "{tag}");
        }
        assert!(to_text(&("<span>".repeat(250) + "x")).is_ok());
        for tag in ["<div>", "<ul><li>", "<table><td>", "<b>"] {
            assert!(to_text(&tag.repeat(500_000)).is_err(), "{tag}");
        }
    }
}
