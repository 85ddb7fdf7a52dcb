//! Checks an image before it enters a history, where one that an API refuses would spoil every
//! later request. One that is too large is scaled by the runtime.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::frame::Part;
use crate::io::{Chunk, Failure, FailureKind, Op, Outcome, Returned, Scale};
use crate::prelude::*;

/// 5 MiB once it is base64, which is the most that Anthropic's API takes.
pub(crate) const BYTES_LIMIT: u64 = 3_932_160;
/// In pixels: what the same API takes in a request with many images, and in one with few.
const SIDE: usize = 2000;
const SIDE_LIMIT: usize = 8000;
/// The longer sides that are tried for a smaller copy.
const SCALED_SIDES: [u32; 3] = [SIDE as u32, 1400, 1000];
/// The largest file that is scaled, in bytes and in pixels.
const SOURCE_BYTES: u64 = 64 << 20;
const SOURCE_PIXELS: usize = 64_000_000;
/// The formats that the model APIs share.
const TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// What to do with an image.
pub(crate) enum Prepared {
    /// It goes byte for byte.
    Ready(Part),
    /// The outcome of this goes to [`scaled`].
    Scale(Op),
}

/// Takes a file's first [`BYTES_LIMIT`] bytes, or any start of a longer one. An error is a clause
/// that says why it cannot be sent.
pub(crate) fn prepare(path: &str, chunk: &Chunk) -> Result<Prepared, String> {
    let (width, height) = chunk
        .image
        .as_ref()
        .map_or((0, 0), |it| (it.width, it.height));
    if chunk.image.is_none() || (chunk.size <= BYTES_LIMIT && width.max(height) <= SIDE) {
        return part(chunk).map(Prepared::Ready);
    }
    if chunk.size > SOURCE_BYTES || width.saturating_mul(height) > SOURCE_PIXELS {
        return Err(format!(
            "it has {} bytes and {width} by {height} pixels, and the limits are 64 MiB and 64 \
             million pixels",
            chunk.size
        ));
    }
    Ok(Prepared::Scale(Op::ScaleImage(Scale {
        path: path.into(),
        sides: SCALED_SIDES.into(),
        bytes: BYTES_LIMIT,
    })))
}

/// The smaller copy, and a note of that, since the model may be asked where something is in it.
pub(crate) fn scaled(original: &Chunk, outcome: &Outcome) -> Result<Vec<Part>, String> {
    let copy = match outcome {
        Ok(Returned::Chunk(copy)) => copy,
        Err(failure) if failure.kind == FailureKind::Unsupported => {
            return Ok(vec![part(original)?]);
        }
        outcome => return Err(Failure::of(outcome.clone()).message),
    };
    let sides = |chunk: &Chunk| {
        let sides = chunk
            .image
            .as_ref()
            .map(|it| format!("{} by {}", it.width, it.height));
        sides.unwrap_or_default()
    };
    let note = format!(
        "[Scaled from {} to {} pixels.]",
        sides(original),
        sides(copy)
    );
    Ok(vec![part(copy)?, Part::text(note)])
}

fn part(chunk: &Chunk) -> Result<Part, String> {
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
        return Err("it changed while it was read".into());
    }
    // A whole PNG has this marker at its end.
    if image.media_type == "image/png" && memchr::memmem::rfind(&chunk.bytes, b"IEND").is_none() {
        return Err("it is cut short".into());
    }
    Ok(Part::Image {
        media_type: image.media_type.clone(),
        data: BASE64_STANDARD.encode(&chunk.bytes),
    })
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
