//! A prompt or a result as the `content` of a message, within what a reader takes in one line.

use crate::frame::Part;
use crate::prelude::*;
use crate::util::json::push_json_line;
use crate::util::text::clip;

/// The Python SDK gives up on a line of 1 MiB. This leaves room for a line's ids.
const LINE_BYTES: usize = 1000 << 10;
/// How much text always fits, though a byte may take six as JSON.
pub(super) const TEXT_BYTES: usize = 96 << 10;
/// What the images of one line share, as base64.
const IMAGE_BYTES: usize = 384 << 10;
/// Content with more parts is given as one text, since each block adds to the line.
const MAX_BLOCKS: usize = 64;

/// How long content may be.
#[derive(Clone, Copy, Default)]
pub(crate) enum SizeLimit {
    /// It is clipped, so that details fit beside it.
    #[default]
    Share,
    /// It is clipped only if it would not fit a line.
    Line,
    Unlimited,
}

impl SizeLimit {
    pub(crate) fn content(self, parts: &[Part]) -> Value {
        match self {
            SizeLimit::Share => clipped(parts),
            SizeLimit::Line => Some(whole(parts))
                .filter(fits_a_line)
                .unwrap_or_else(|| clipped(parts)),
            SizeLimit::Unlimited => whole(parts),
        }
    }
}

pub(super) fn fits_a_line(value: &Value) -> bool {
    let mut line = Vec::new();
    push_json_line(&mut line, value);
    line.len() <= LINE_BYTES
}

fn whole(parts: &[Part]) -> Value {
    match parts {
        [Part::Text { text }] => text.as_str().into(),
        _ => parts.iter().map(block).collect(),
    }
}

fn block(part: &Part) -> Value {
    let source =
        |media_type, data| json!({"type": "base64", "media_type": media_type, "data": data});
    match part {
        Part::Text { text } => text_block(text),
        Part::Unknown => text_block(""),
        Part::Image { media_type, data } => {
            json!({"type": "image", "source": source(media_type, data)})
        }
        Part::Document(it) => {
            let source = source(&it.media_type, &it.data);
            json!({"type": "document", "title": it.name, "source": source})
        }
    }
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// It is a plain string unless it has an image.
fn clipped(parts: &[Part]) -> Value {
    let is_text = |part: &&Part| matches!(part, Part::Text { .. });
    let texts = parts.iter().filter(is_text).count();
    let images = parts.len() - texts;
    if images == 0 || parts.len() > MAX_BLOCKS {
        return clip(&Part::join(parts), TEXT_BYTES).into();
    }
    let blocks = parts.iter().map(|part| match part {
        Part::Text { text } => text_block(&clip(text, TEXT_BYTES / texts)),
        Part::Document(it) => text_block(&format!("[The document {}]", it.name)),
        Part::Image { data, .. } if data.len() > IMAGE_BYTES / images => {
            text_block("[An image too large for this line]")
        }
        Part::Image { .. } | Part::Unknown => block(part),
    });
    blocks.collect()
}
