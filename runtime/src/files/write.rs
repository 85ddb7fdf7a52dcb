//! Writing whole files.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use bingo_core::io::{Expected, Failure, FailureKind, Outcome, Returned};
use tempfile::{Builder, NamedTempFile, TempDir};

use super::{done, stamp};
use crate::failure;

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
