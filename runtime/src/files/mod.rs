//! Paths and whole files.

mod resolve;
mod write;

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::SystemTime;

use bingo_core::io::{Chunk, Entry, Failure, Image, Outcome, Returned, Time};
use imagesize::ImageType;

use crate::{failure, invalid};
pub(crate) use resolve::resolve;
pub(crate) use write::{make_private_parent, replace, save, scratch};

pub(crate) fn done(result: io::Result<()>) -> Outcome {
    result.map(|()| Returned::Nothing).map_err(failure)
}

fn stamp(file: &Metadata) -> String {
    format!(
        "{}-{}-{}.{}",
        file.ino(),
        file.size(),
        file.mtime(),
        file.mtime_nsec()
    )
}

/// Opening a FIFO would wait for a writer, and opening a device may do anything.
pub(crate) fn open_regular(path: &str) -> Result<(File, Metadata), Failure> {
    let check = |found: Metadata| match found {
        _ if found.is_file() => Ok(found),
        _ if found.is_dir() => Err(invalid("it is a directory")),
        _ => Err(invalid(
            "it is a FIFO, a socket or a device, not a regular file",
        )),
    };
    check(fs::metadata(path).map_err(failure)?)?;
    let file = OpenOptions::new()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)
        .map_err(failure)?;
    let found = check(file.metadata().map_err(failure)?)?;
    Ok((file, found))
}

pub(crate) fn read(path: &str, offset: u64, limit: u64) -> Outcome {
    let (mut file, found) = open_regular(path)?;
    let mut bytes = Vec::with_capacity(found.size().saturating_sub(offset).min(limit) as usize);
    file.seek(SeekFrom::Start(offset))
        .and_then(|_| file.take(limit).read_to_end(&mut bytes))
        .map_err(failure)?;
    let image = (offset == 0).then(|| image(&bytes)).flatten();
    Ok(Returned::Chunk(Chunk {
        bytes,
        size: found.size(),
        stamp: stamp(&found),
        image,
    }))
}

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

pub(crate) fn entry(path: &Path, found: &Metadata) -> Option<Entry> {
    let modified = found
        .modified()
        .ok()?
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default();
    found.is_file().then_some(Entry {
        path: path.to_str()?.into(),
        modified: Time(modified.as_millis() as u64),
    })
}

pub(crate) fn list(directory: &str) -> Outcome {
    let paths = fs::read_dir(directory)
        .map_err(failure)?
        .flatten()
        .map(|entry| entry.path());
    Ok(Returned::Entries(
        paths
            .filter_map(|path| entry(&path, &path.metadata().ok()?))
            .collect(),
    ))
}
