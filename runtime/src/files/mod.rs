//! The file operations behind the tools and the settings: reading and listing here, with
//! [`mod@collect`], [`mod@resolve`], [`mod@scan`], [`text`], [`mod@write`] and [`transaction`]
//! beside them. The core decides what may be touched.

mod collect;
mod resolve;
mod scan;
mod text;
mod transaction;
mod write;

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::SystemTime;

use bingo_core::io::{Chunk, Entry, Failure, Image, Outcome, Returned, Time};
use imagesize::ImageType;

use crate::{failure, invalid};
pub(crate) use collect::collect;
pub(crate) use resolve::resolve;
pub(crate) use scan::scan;
pub(crate) use text::{read_all, read_text, read_texts, text_at, to_text};
pub(crate) use transaction::replace_all;
pub(crate) use write::{
    add, make_private_parent, open_to_lock, remove, replace, save, save_durably, set_aside,
};

/// A text that changes when the file does. A read gives it out and [`replace`] compares it, so an
/// edit does not overwrite a change that it has not seen.
fn stamp(file: &Metadata) -> String {
    format!(
        "{}-{}-{}.{}",
        file.ino(),
        file.size(),
        file.mtime(),
        file.mtime_nsec()
    )
}

/// Opens nothing but a regular file. Opening a FIFO would wait for a writer, and opening a device
/// may do anything.
pub(crate) fn open_regular(path: &str) -> Result<(File, Metadata), Failure> {
    require_regular(&fs::metadata(path).map_err(failure)?)?;
    open_found(path)
}

/// For a file that was found to be regular. It may have been swapped since, so this opens without
/// waiting, and checks again.
pub(crate) fn open_found(path: &str) -> Result<(File, Metadata), Failure> {
    let file = OpenOptions::new()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)
        .map_err(failure)?;
    let metadata = file.metadata().map_err(failure)?;
    require_regular(&metadata)?;
    Ok((file, metadata))
}

fn require_regular(metadata: &Metadata) -> Result<(), Failure> {
    if metadata.is_file() {
        Ok(())
    } else if metadata.is_dir() {
        Err(invalid("it is a directory"))
    } else {
        Err(invalid(
            "it is a FIFO, a socket or a device, not a regular file",
        ))
    }
}

/// Reads up to `limit` bytes from `offset`, and describes the file that they are part of.
pub(crate) fn read(path: &str, offset: u64, limit: u64) -> Outcome {
    let (mut file, metadata) = open_regular(path)?;
    let expected_length = metadata.size().saturating_sub(offset).min(limit);
    let mut bytes = Vec::with_capacity(expected_length as usize);
    file.seek(SeekFrom::Start(offset)).map_err(failure)?;
    file.take(limit).read_to_end(&mut bytes).map_err(failure)?;
    let image = if offset == 0 { image(&bytes) } else { None };
    Ok(Returned::Chunk(Chunk {
        bytes,
        size: metadata.size(),
        stamp: stamp(&metadata),
        image,
    }))
}

/// What the header says, if the bytes begin an image in a format that models take.
fn image(bytes: &[u8]) -> Option<Image> {
    let media_type = match imagesize::image_type(bytes).ok()? {
        ImageType::Png => "image/png",
        ImageType::Jpeg => "image/jpeg",
        ImageType::Gif => "image/gif",
        ImageType::Webp => "image/webp",
        _ => return None,
    };
    let size = imagesize::blob_size(bytes).ok()?;
    Some(Image {
        media_type: media_type.into(),
        width: size.width,
        height: size.height,
    })
}

pub(crate) fn modes(paths: &[String]) -> Outcome {
    let mode = |path| fs::metadata(path).ok().map(|it| it.mode() & 0o7777);
    Ok(Returned::Document {
        value: paths.iter().map(mode).collect(),
        digest: String::new(),
    })
}

/// A row of a listing, or `None` for anything but a regular file whose path is UTF-8.
pub(crate) fn entry(path: &Path, metadata: &Metadata) -> Option<Entry> {
    if !metadata.is_file() {
        return None;
    }
    let modified = metadata.modified().ok()?;
    let since_epoch = modified
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default();
    Some(Entry {
        path: path.to_str()?.into(),
        modified: Time(since_epoch.as_millis() as u64),
    })
}

/// Lists a directory's regular files and links to them, in no order. What cannot be examined is
/// left out.
pub(crate) fn list(directory: &str) -> Outcome {
    let listing = fs::read_dir(directory).map_err(failure)?;
    let entries = listing
        .flatten()
        .map(|found| found.path())
        .filter_map(|path| entry(&path, &path.metadata().ok()?));
    Ok(Returned::Entries(entries.collect()))
}
