//! Checks an image before it enters a history, where one that an API refuses would spoil every
//! later request.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::frame::Part;
use crate::io::Chunk;
use crate::prelude::*;

/// 5 MiB once it is base64, which is the most that Anthropic's API takes.
pub(crate) const BYTES_LIMIT: u64 = 3_932_160;
/// In pixels, and from the same API.
const SIDE_LIMIT: usize = 8000;
/// The formats that the model APIs share.
const TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// The image that a chunk starts, or `None` if the chunk is not all of it. An error is a clause
/// that says why it cannot be sent.
pub(crate) fn part(chunk: &Chunk) -> Result<Option<Part>, String> {
    let image = chunk
        .image
        .as_ref()
        .ok_or("it is not a PNG, JPEG, GIF or WebP image")?;
    if chunk.size > BYTES_LIMIT {
        return Err(format!(
            "it has {} bytes, and the limit is {BYTES_LIMIT}; scale it down",
            chunk.size
        ));
    }
    let sides = 1..=SIDE_LIMIT;
    if !sides.contains(&image.width) || !sides.contains(&image.height) {
        return Err(format!(
            "it is {} by {} pixels, and a side must be 1 to {SIDE_LIMIT}",
            image.width, image.height
        ));
    }
    if (chunk.bytes.len() as u64) < chunk.size {
        return Ok(None);
    }
    // A whole PNG has this marker at its end.
    if image.media_type == "image/png" && memchr::memmem::rfind(&chunk.bytes, b"IEND").is_none() {
        return Err("it is cut short".into());
    }
    Ok(Some(Part::Image {
        media_type: image.media_type.clone(),
        data: BASE64_STANDARD.encode(&chunk.bytes),
    }))
}

/// An image that a host or an MCP server sent. Its type is taken on trust: the header is not read.
pub(crate) fn from_base64(media_type: &str, data: &str) -> Result<Part, String> {
    if !TYPES.contains(&media_type) {
        return Err(format!("an image must be one of {}", TYPES.join(", ")));
    }
    // Some encoders break base64 into lines.
    let data: String = data.split_ascii_whitespace().collect();
    let bytes = BASE64_STANDARD
        .decode(&data)
        .map_err(|error| format!("an image's data must be base64 ({error})"))?;
    if bytes.is_empty() || bytes.len() as u64 > BYTES_LIMIT {
        return Err(format!("an image must have 1 to {BYTES_LIMIT} bytes"));
    }
    Ok(Part::Image {
        media_type: media_type.into(),
        data,
    })
}
