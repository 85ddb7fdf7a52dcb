//! Changes several files as one. Each step notes how to undo it, and a failure undoes those before.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bingo_core::io::{
    Expected, Failure, FailureKind, FileChange, NewContents, Outcome, Replacements, Returned,
};
use tempfile::TempPath;

use super::stamp;
use super::write::{check, replace, temp_file_beside};
use crate::{failure, invalid};

/// How to take a step back.
enum Undo<'a> {
    RemoveDirectory(PathBuf),
    RemoveFile(&'a str),
    PutBack(&'a str, Vec<u8>, Permissions),
    /// A deleted file waits under another name, and goes for good when this is dropped.
    MoveBack(&'a str, TempPath),
}

pub(crate) fn replace_all(request: &Replacements) -> Outcome {
    let named = |change: &FileChange, why: Failure| {
        Failure::new(why.kind, format!("{}: {why}", change.path))
    };
    for change in &request.changes {
        prepare(change).map_err(|why| named(change, why))?;
    }
    let deleted = Failure::new(FailureKind::NotFound, "it was deleted");
    let mut stamps = vec![Err(deleted); request.changes.len()];
    let mut undos = Vec::new();
    // Deletions come last, so that a crash in the middle of a move leaves two files and not none.
    let mut steps = Vec::from_iter(request.changes.iter().zip(&mut stamps));
    steps.sort_by_key(|(change, _)| change.contents.is_none());
    for (change, new_stamp) in steps {
        let done = match &change.contents {
            Some(new) => write(change, new, &mut undos).map(|it| *new_stamp = Ok(it)),
            None => delete(&change.path, &mut undos).map_err(failure),
        };
        if let Err(why) = done {
            return Err(roll_back(undos, named(change, why)));
        }
    }
    drop(undos);
    for directory in &request.prune {
        let _ = fs::remove_dir(directory);
    }
    Ok(Returned::Texts(stamps))
}

/// Checks what can be checked ahead.
fn prepare(change: &FileChange) -> Result<(), Failure> {
    check(&change.path, &change.expected)?;
    if let Some(link) = change
        .removed_as
        .as_ref()
        .filter(|it| Path::new(it).is_symlink())
    {
        return Err(invalid(format!(
            "{link} is a symlink to it; use rm or mv on a link"
        )));
    }
    Ok(())
}

/// Gives the new stamp.
fn write<'a>(
    change: &'a FileChange,
    new: &NewContents,
    undos: &mut Vec<Undo<'a>>,
) -> Result<String, Failure> {
    let path = change.path.as_str();
    let undo = if change.expected == Expected::Absent {
        let above = Path::new(path).ancestors().skip(1);
        let missing = Vec::from_iter(above.take_while(|it| !it.exists()));
        for directory in missing.into_iter().rev() {
            fs::create_dir(directory).map_err(failure)?;
            undos.push(Undo::RemoveDirectory(directory.into()));
        }
        Undo::RemoveFile(path)
    } else {
        let mode = fs::metadata(path).map_err(failure)?.permissions();
        Undo::PutBack(path, fs::read(path).map_err(failure)?, mode)
    };
    replace(path, &new.bytes, &change.expected)?;
    undos.push(undo);
    if let Some(mode) = new.mode {
        fs::set_permissions(path, Permissions::from_mode(mode)).map_err(failure)?;
    }
    Ok(stamp(&fs::metadata(path).map_err(failure)?))
}

fn delete<'a>(path: &'a str, undos: &mut Vec<Undo<'a>>) -> io::Result<()> {
    let aside = temp_file_beside(path, 0o600)?.into_temp_path();
    fs::rename(path, &aside)?;
    undos.push(Undo::MoveBack(path, aside));
    Ok(())
}

/// Adds to the failure how the files were left.
fn roll_back(undos: Vec<Undo>, mut why: Failure) -> Failure {
    let mut left = Vec::new();
    for undo in undos.into_iter().rev() {
        let (path, is_undone) = match undo {
            Undo::RemoveDirectory(directory) => {
                let _ = fs::remove_dir(directory);
                continue;
            }
            Undo::RemoveFile(path) => (path, fs::remove_file(path).is_ok()),
            Undo::PutBack(path, bytes, mode) => (path, put_back(path, &bytes, mode).is_some()),
            Undo::MoveBack(path, mut aside) => {
                aside.disable_cleanup(true);
                (path, fs::rename(&aside, path).is_ok())
            }
        };
        left.extend((!is_undone).then_some(path));
    }
    why.message += &match left.is_empty() {
        true => ". No file was changed.".into(),
        false => format!(". These could not be put back: {}", left.join(", ")),
    };
    why
}

fn put_back(path: &str, bytes: &[u8], mode: Permissions) -> Option<()> {
    let now = fs::metadata(path).ok()?;
    if now.permissions() != mode {
        fs::set_permissions(path, mode).ok()?;
    }
    replace(path, bytes, &Expected::Stamp(stamp(&now)))
        .ok()
        .map(drop)
}
