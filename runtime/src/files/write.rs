//! Writes whole files, so that a failure leaves the old contents.
//!
//! The new bytes go to a temporary file, which is renamed over the old one. Where a rename would
//! lose something, such as a hard link or the owner, the file is overwritten in place instead.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{
    DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown,
};
use std::path::Path;

use bingo_core::io::{Addition, Expected, Failure, FailureKind, Outcome, Returned, SetAside};
use tempfile::{Builder, NamedTempFile};

use super::stamp;
use crate::{done, failure, invalid};

/// Gives one of the user's files new contents, if it is still as `expected`. Returns its new stamp.
pub(crate) fn replace(path: &str, bytes: &[u8], expected: &Expected) -> Outcome {
    let written = match check(path, expected)? {
        Some(old) => overwrite(path, bytes, &old),
        None => create(path, bytes),
    };
    let metadata = written.and_then(|file| file.metadata()).map_err(failure)?;
    Ok(Returned::Text(stamp(&metadata)))
}

/// Fails unless a file is as `expected`. `None` is one that is rightly absent.
pub(super) fn check(path: &str, expected: &Expected) -> Result<Option<Metadata>, Failure> {
    match (expected, fs::metadata(path)) {
        (Expected::Absent, Err(_)) => Ok(None),
        (Expected::Stamp(known), Ok(old)) if *known == stamp(&old) => Ok(Some(old)),
        _ => {
            let message = "it changed while it was being edited; read it again";
            Err(Failure::new(FailureKind::Changed, message))
        }
    }
}

/// Fails, and overwrites nothing, if the file has appeared in the meantime.
fn create(path: &str, bytes: &[u8]) -> io::Result<File> {
    fs::create_dir_all(parent(path))?;
    // The umask narrows this mode, as for any new file.
    let mut file = temp_file_beside(path, 0o666)?;
    write_and_sync(&mut file, bytes)?;
    Ok(file.persist_noclobber(path)?)
}

fn overwrite(path: &str, bytes: &[u8], old: &Metadata) -> io::Result<File> {
    // A rename would go through even where the file itself may not be written.
    let file = OpenOptions::new().read(true).write(true).open(path)?;
    // A rename would also part the file from its hard links.
    if old.nlink() != 1 {
        return overwrite_in_place(file, bytes);
    }
    let Ok(mut replacement) = temp_file_like(path, old) else {
        return overwrite_in_place(file, bytes);
    };
    write_and_sync(&mut replacement, bytes)?;
    match replacement.persist(path) {
        Ok(renamed) => Ok(renamed),
        // A file that is a mount point, as in a container, cannot be renamed over.
        Err(refused) if refused.error.kind() == io::ErrorKind::ResourceBusy => {
            overwrite_in_place(file, bytes)
        }
        Err(refused) => Err(refused.error),
    }
}

/// An empty temporary file with the owner, extended attributes and mode of the file at `path`.
fn temp_file_like(path: &str, old: &Metadata) -> io::Result<NamedTempFile> {
    let file = temp_file_beside(path, 0o600)?;
    fchown(&file, Some(old.uid()), Some(old.gid()))?;
    // An access control list is one of these, and without it the mode would give the group more
    // than it had.
    if let Ok(names) = xattr::list(path) {
        for name in names {
            let value = xattr::get(path, &name)?.unwrap_or_default();
            xattr::set(file.path(), &name, &value)?;
        }
    }
    file.as_file().set_permissions(old.permissions())?;
    Ok(file)
}

/// This is not atomic, so after a failed write it tries to put the old contents back.
fn overwrite_in_place(mut file: File, bytes: &[u8]) -> io::Result<File> {
    let mut old = Vec::new();
    file.read_to_end(&mut old)?;
    if let Err(error) = write_tail_first(&file, bytes, old.len()) {
        let _ = file.write_all_at(&old, 0);
        let _ = file.set_len(old.len() as u64);
        return Err(error);
    }
    file.sync_data()?;
    Ok(file)
}

/// The part that needs new space goes first, so that a full disk is met before anything is lost.
fn write_tail_first(file: &File, bytes: &[u8], old_length: usize) -> io::Result<()> {
    let (head, tail) = bytes.split_at(old_length.min(bytes.len()));
    file.write_all_at(tail, head.len() as u64)?;
    file.write_all_at(head, 0)?;
    file.set_len(bytes.len() as u64)
}

/// Replaces one of bingo's own small files, privately and with no wait for the disk.
pub(crate) fn save(path: &str, bytes: &[u8]) -> Outcome {
    make_private_parent(path).map_err(failure)?;
    let mut file = temp_file_beside(path, 0o600).map_err(failure)?;
    file.write_all(bytes).map_err(failure)?;
    file.persist(path)
        .map_err(|refused| failure(refused.error))?;
    Ok(Returned::Nothing)
}

/// The same for one that must survive a power cut.
pub(crate) fn save_durably(path: &str, bytes: &[u8]) -> io::Result<()> {
    make_private_parent(path)?;
    let mut file = temp_file_beside(path, 0o600)?;
    write_and_sync(&mut file, bytes)?;
    file.persist(path)?;
    // Some file systems cannot sync a directory.
    let _ = File::open(parent(path))?.sync_all();
    Ok(())
}

pub(crate) fn add(addition: &Addition) -> io::Result<()> {
    make_private_parent(&addition.path)?;
    let mut file = OpenOptions::new()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(&addition.path)?;
    let is_new = file.metadata()?.len() == 0;
    file.write_all(&addition.bytes)?;
    if addition.sync {
        file.sync_data()?;
    }
    if addition.sync && is_new {
        File::open(parent(&addition.path))?.sync_all()?;
    }
    Ok(())
}

pub(crate) fn remove(path: &str) -> Outcome {
    done(fs::remove_file(path))
}

/// Makes the missing directories above a file, for their owner alone.
pub(crate) fn make_private_parent(path: &str) -> io::Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(parent(path))
}

fn parent(path: &str) -> &Path {
    Path::new(path).parent().unwrap_or(Path::new("/"))
}

/// It is in the same directory because a rename cannot cross file systems.
pub(super) fn temp_file_beside(path: &str, mode: u32) -> io::Result<NamedTempFile> {
    Builder::new()
        .prefix(".bingo-")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(parent(path))
}

/// The bytes must be on the disk before the rename, or a power cut could leave an empty file.
fn write_and_sync(file: &mut NamedTempFile, bytes: &[u8]) -> io::Result<()> {
    file.as_file_mut().write_all(bytes)?;
    file.as_file().sync_data()
}

/// Opens a private file that is only appended to or locked.
pub(crate) fn open_to_lock(path: &str, create: bool) -> Result<File, Failure> {
    OpenOptions::new()
        .append(true)
        .create(create)
        .mode(0o600)
        // A FIFO at this path would otherwise wait for a reader.
        .custom_flags(libc::O_NONBLOCK)
        .open(path)
        .map_err(failure)
}

/// Gives the request back with only the paths that existed. It goes on past one that fails.
pub(crate) fn set_aside(mut request: SetAside) -> Outcome {
    request
        .paths
        .retain(|path| fs::symlink_metadata(path).is_ok());
    let mut failed = None;
    for path in &request.paths {
        // Whoever made it may have locked its directory too.
        if let Some(directory) = Path::new(path).parent()
            && let Ok(found) = fs::metadata(directory)
            && found.mode() & 0o200 == 0
        {
            let _ = fs::set_permissions(directory, Permissions::from_mode(found.mode() | 0o200));
        }
        if let Err(error) = fs::rename(path, format!("{path}{}", request.suffix)) {
            failed = Some(invalid(format!("{path}: {error}")));
        }
    }
    failed.map_or(Ok(Returned::SetAside(request)), Err)
}
