//! Where a path leads.

use std::fs;
use std::path::{Path, PathBuf};

use bingo_core::io::{FileKind, Outcome, Resolved, Returned};

use crate::invalid;

const LINK_LIMIT: u32 = 40;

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
