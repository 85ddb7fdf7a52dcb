//! Paths and whole files.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{
    DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown,
};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bingo_core::io::{
    Chunk, Entry, Expected, Failure, FailureKind, FileKind, Image, Outcome, Resolved, Returned,
    Time,
};
use imagesize::ImageType;
use tempfile::{Builder, NamedTempFile, TempDir};

use crate::{failure, invalid};

const LINK_LIMIT: u32 = 40;

pub(crate) fn done(result: io::Result<()>) -> Outcome {
    result.map(|()| Returned::Nothing).map_err(failure)
}

pub(crate) fn resolve(paths: &[String]) -> Outcome {
    let resolve_one = |path: &String| {
        let mut real = PathBuf::from("/");
        follow(&mut real, Path::new(path), &mut 0)
            .map_err(|why| invalid(format!("{path}: {why}")))?;
        let kind = match fs::metadata(&real) {
            Ok(found) if found.is_file() => FileKind::File,
            Ok(found) if found.is_dir() => FileKind::Directory,
            Ok(_) => FileKind::Other,
            Err(_) => FileKind::Missing,
        };
        Ok(Resolved {
            path: real
                .into_os_string()
                .into_string()
                .map_err(|_| invalid(format!("{path}: it leads to a name that is not UTF-8")))?,
            kind,
        })
    };
    paths
        .iter()
        .map(resolve_one)
        .collect::<Result<_, _>>()
        .map(Returned::Resolved)
}

/// Unlike `canonicalize`, this goes on past what does not exist yet, and through a link to that.
fn follow(real: &mut PathBuf, path: &Path, links: &mut u32) -> Result<(), &'static str> {
    for part in path.components() {
        match part.as_os_str().to_str() {
            Some(".") => continue,
            Some("..") => drop(real.pop()),
            _ => real.push(part),
        }
        if real.as_os_str() == "/proc/self" || real.as_os_str() == "/proc/thread-self" {
            return Err("where it leads depends on the process that opens it");
        }
        if let Ok(target) = fs::read_link(&real) {
            *links += 1;
            if *links > LINK_LIMIT {
                return Err("it has a loop of symlinks");
            }
            real.pop();
            follow(real, &target, links)?;
        }
    }
    Ok(())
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

fn parent(path: &str) -> &Path {
    Path::new(path).parent().unwrap_or(Path::new("/"))
}

fn temp_file_beside(path: &str, mode: u32) -> io::Result<NamedTempFile> {
    Builder::new()
        .prefix(".bingo-")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(parent(path))
}

pub(crate) fn replace(path: &str, bytes: &[u8], expected: &Expected) -> Outcome {
    let changed = || {
        Failure::new(
            FailureKind::Changed,
            "it changed while it was being edited; read it again",
        )
    };
    let written = match (expected, fs::metadata(path)) {
        (Expected::Absent, Err(_)) => create(path, bytes),
        (Expected::Stamp(known), Ok(found)) if *known == stamp(&found) => {
            overwrite(path, bytes, &found)
        }
        _ => return Err(changed()),
    };
    written
        .and_then(|file| file.metadata())
        .map(|found| Returned::Text(stamp(&found)))
        .map_err(failure)
}

fn fill(mut file: NamedTempFile, bytes: &[u8]) -> io::Result<NamedTempFile> {
    file.as_file_mut()
        .write_all(bytes)
        .and_then(|()| file.as_file().sync_data())
        .map(|()| file)
}

fn create(path: &str, bytes: &[u8]) -> io::Result<File> {
    fs::create_dir_all(parent(path))?;
    Ok(fill(temp_file_beside(path, 0o666)?, bytes)?.persist_noclobber(path)?)
}

fn overwrite(path: &str, bytes: &[u8], old: &Metadata) -> io::Result<File> {
    // A rename would go through even where the file itself may not be written.
    let file = OpenOptions::new().read(true).write(true).open(path)?;
    let replacement = || {
        let replacement = temp_file_beside(path, 0o600)?;
        fchown(&replacement, Some(old.uid()), Some(old.gid()))?;
        // An access control list is one of these, and without it the mode would give the group more
        // than it had.
        for name in xattr::list(path).into_iter().flatten() {
            xattr::set(
                replacement.path(),
                &name,
                &xattr::get(path, &name)?.unwrap_or_default(),
            )?;
        }
        replacement
            .as_file()
            .set_permissions(old.permissions())
            .map(|()| replacement)
    };
    // A rename would also part the file from its hard links, or from what its twin cannot be given.
    match (old.nlink() == 1).then(replacement) {
        Some(Ok(replacement)) => match fill(replacement, bytes)?.persist(path) {
            Err(refused) if refused.error.kind() == io::ErrorKind::ResourceBusy => {
                overwrite_in_place(file, bytes)
            }
            persisted => Ok(persisted?),
        },
        _ => overwrite_in_place(file, bytes),
    }
}

fn overwrite_in_place(mut file: File, bytes: &[u8]) -> io::Result<File> {
    let mut old = Vec::new();
    file.read_to_end(&mut old)?;
    // The part that needs new space goes first, so that a full disk is met before anything is lost.
    let (over, beyond) = bytes.split_at(old.len().min(bytes.len()));
    let written = file
        .write_all_at(beyond, over.len() as u64)
        .and_then(|()| file.write_all_at(over, 0))
        .and_then(|()| file.set_len(bytes.len() as u64));
    if written.is_err() {
        let _ = (file.write_all_at(&old, 0), file.set_len(old.len() as u64));
    }
    written.and_then(|()| file.sync_data()).map(|()| file)
}

pub(crate) fn make_private_parent(path: &str) -> io::Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(parent(path))
}

pub(crate) fn save(path: &str, bytes: &[u8]) -> Outcome {
    done(make_private_parent(path).and_then(|()| {
        let mut file = temp_file_beside(path, 0o600)?;
        file.write_all(bytes)?;
        Ok(file.persist(path).map(drop)?)
    }))
}

pub(crate) fn scratch(kept: &mut Vec<TempDir>) -> Outcome {
    let directory = Builder::new()
        .prefix("bingo-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir()
        .map_err(failure)?;
    let path = directory.path().canonicalize().map_err(failure)?;
    kept.push(directory);
    Ok(Returned::Text(path.to_string_lossy().into()))
}
