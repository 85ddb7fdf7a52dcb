//! A server's content blocks as the model sees them. A server may send anything, so they are read
//! leniently and kept to a bounded size.

use crate::frame::{Part, ToolOutput};
use crate::prelude::*;
use crate::tool::image;
use crate::util::text::clip;

/// Past this, a result's text loses its middle.
pub(super) const TEXT_BYTES: usize = 64 << 10;
/// For one result. Each image is sent again with every later request.
const IMAGE_LIMIT: usize = 4;

/// The result of `tools/call`.
pub(super) fn of_call(result: &Value) -> ToolOutput {
    let mut parts = Vec::from_iter(result["content"].as_array().into_iter().flatten().map(part));
    // A server should repeat its structured result as text, and not all do.
    let structured = &result["structuredContent"];
    let repeats = |part: &Part| {
        matches!(part, Part::Text { text } if structured["result"] == **text
            || serde_json::from_str::<Value>(text).is_ok_and(|value| value == *structured))
    };
    if !structured.is_null() && !parts.iter().any(repeats) {
        parts.push(Part::text(structured.to_string()));
    }
    ToolOutput {
        is_error: result["isError"] == true,
        ..joined(parts, "\n", TEXT_BYTES)
    }
}

/// One text of at most about `bytes`, followed by the images.
pub(super) fn joined(
    all: impl IntoIterator<Item = Part>,
    between: &str,
    bytes: usize,
) -> ToolOutput {
    let mut texts = Vec::new();
    let mut images = Vec::new();
    for part in all {
        match part {
            Part::Text { text } => texts.push(text),
            Part::Image { .. } if images.len() == IMAGE_LIMIT => {
                texts.push("[One more image is left out.]".into());
            }
            image => images.push(image),
        }
    }
    let mut parts = Vec::new();
    if !texts.is_empty() {
        parts.push(Part::text(clip(&texts.join(between), bytes)));
    }
    parts.extend(images);
    ToolOutput {
        parts,
        is_error: false,
    }
}

/// One content block. What the model cannot take is named, so that it knows of the gap.
pub(super) fn part(block: &Value) -> Part {
    // An embedded resource has its fields one level down.
    let inner = block.get("resource").unwrap_or(block);
    let field = |name: &str| inner[name].as_str().unwrap_or_default();
    let data = inner["data"].as_str().or(inner["blob"].as_str());
    match (block["type"].as_str().unwrap_or_default(), data) {
        ("text", _) => Part::text(field("text")),
        ("resource", None) => Part::text(format!("[Resource {}]\n{}", field("uri"), field("text"))),
        ("resource_link", _) => Part::text(format!(
            "[Link to the resource {} at {}] {}",
            field("name"),
            field("uri"),
            field("description")
        )),
        (_, Some(data)) if field("mimeType").starts_with("image/") => {
            image::from_base64(field("mimeType"), data)
                .unwrap_or_else(|why| Part::text(format!("[An image is left out: {why}.]")))
        }
        (kind, _) => Part::text(format!(
            "[Content that cannot be shown: {kind} {} {}]",
            field("mimeType"),
            field("uri")
        )),
    }
}
