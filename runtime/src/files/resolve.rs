//! Finds where a path really leads, so that the permission rules judge the file that would be
//! touched and not a link to it.

use std::fs;
use std::path::{Path, PathBuf};

use bingo_core::io::{Failure, FileKind, Outcome, Resolved, Returned};

use crate::invalid;

/// How many symlinks one path may go through. It is Linux's own limit.
const LINK_LIMIT: u32 = 40;

/// Resolves absolute paths, in order. If one cannot be resolved, the whole operation fails.
pub(crate) fn resolve(paths: &[String]) -> Outcome {
    let resolved: Result<_, _> = paths.iter().map(|path| resolve_one(path)).collect();
    resolved.map(Returned::Resolved)
}

fn resolve_one(path: &str) -> Result<Resolved, Failure> {
    let mut real = PathBuf::from("/");
    follow(&mut real, Path::new(path), &mut 0).map_err(|why| invalid(format!("{path}: {why}")))?;
    let kind = match fs::metadata(&real) {
        Ok(metadata) if metadata.is_file() => FileKind::File,
        Ok(metadata) if metadata.is_dir() => FileKind::Directory,
        Ok(_) => FileKind::Other,
        Err(_) => FileKind::Missing,
    };
    match real.into_os_string().into_string() {
        Ok(path) => Ok(Resolved { path, kind }),
        Err(_) => Err(invalid(format!(
            "{path}: it leads to a name that is not UTF-8"
        ))),
    }
}

/// Walks `path` from `real`, leaves the destination in `real`, and counts the symlinks in `links`.
///
/// Unlike `canonicalize`, this goes on past what does not exist yet, and through a link to that.
fn follow(real: &mut PathBuf, path: &Path, links: &mut u32) -> Result<(), &'static str> {
    for part in path.components() {
        match part.as_os_str().to_str() {
            Some(".") => continue,
            Some("..") => {
                real.pop();
            }
            // Pushing the root starts again from there, as a link to an absolute path does.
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
