//! Scales an image down until a model's API takes it.

use std::io::{BufReader, Cursor};
use std::sync::Mutex;

use bingo_core::io::{Chunk, Image, Outcome, Returned, Scale};
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Limits};

use crate::files::open_regular;
use crate::invalid;

/// A small file can hold a huge picture.
const UNPACKED_BYTES: u64 = 256 << 20;
const JPEG_QUALITY: u8 = 85;

/// Reads run side by side, and that limit is to hold for them all.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

pub(crate) fn scale(request: &Scale) -> Outcome {
    let _turn = ONE_AT_A_TIME.lock();
    let (file, _) = open_regular(&request.path)?;
    let mut image = decode(BufReader::new(file))
        .map_err(|why| invalid(format!("it cannot be decoded ({why})")))?;
    for &side in &request.sides {
        if image.width().max(image.height()) > side {
            image = image.thumbnail(side, side);
        }
        for format in [ImageFormat::Png, ImageFormat::Jpeg] {
            let bytes = encode(&image, format).map_err(invalid)?;
            if bytes.len() as u64 <= request.bytes {
                return Ok(Returned::Chunk(Chunk {
                    size: bytes.len() as u64,
                    bytes,
                    stamp: String::new(),
                    image: Some(Image {
                        media_type: format.to_mime_type().into(),
                        width: image.width() as usize,
                        height: image.height() as usize,
                    }),
                }));
            }
        }
    }
    Err(invalid("no copy of it is light enough"))
}

/// A photo is turned upright, since its copy has no tag that says how.
fn decode(file: BufReader<std::fs::File>) -> ImageResult<DynamicImage> {
    let mut limits = Limits::default();
    limits.max_alloc = Some(UNPACKED_BYTES);
    let mut reader = ImageReader::new(file).with_guessed_format()?;
    reader.limits(limits.clone());
    let mut decoder = reader.into_decoder()?;
    limits.reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image)
}

fn encode(image: &DynamicImage, format: ImageFormat) -> ImageResult<Vec<u8>> {
    let mut bytes = Vec::new();
    match format {
        ImageFormat::Jpeg => {
            JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY)
                .encode_image(&image.to_rgb8())?;
        }
        _ => image.write_to(Cursor::new(&mut bytes), format)?,
    }
    Ok(bytes)
}
