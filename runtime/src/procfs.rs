//! What Linux's `/proc` says about the processes above and below this one. Elsewhere it says
//! nothing.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use rustix::process::{Pid, getppid};

pub(crate) fn children_of(parent: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{}/task", parent.as_raw_nonzero()))
        .into_iter()
        .flatten()
        .flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    lists
        .flat_map(|list| {
            list.split_whitespace()
                .filter_map(|pid| Pid::from_raw(pid.parse().ok()?))
                .collect::<Vec<_>>()
        })
        .collect()
}

pub(crate) fn descendants_of(parent: Pid) -> Vec<Pid> {
    let (mut found, mut next) = (children_of(parent), 0);
    while let Some(&pid) = found.get(next) {
        found.extend(children_of(pid));
        next += 1;
    }
    found
}

fn parent_of(pid: Pid) -> Option<Pid> {
    let status = fs::read_to_string(format!("/proc/{}/status", pid.as_raw_nonzero())).ok()?;
    Pid::from_raw(
        status
            .lines()
            .find_map(|line| line.strip_prefix("PPid:"))?
            .trim()
            .parse()
            .ok()?,
    )
}

pub(crate) fn an_ancestor_writes_to_stdin() -> bool {
    let identity = |file: fs::Metadata| (file.dev(), file.ino());
    let Ok(pipe) = fs::metadata("/proc/self/fd/0").map(identity) else {
        return false;
    };
    let ancestors = std::iter::successors(getppid(), |&pid| parent_of(pid));
    let mut descriptors = ancestors.flat_map(|pid| {
        fs::read_dir(format!("/proc/{}/fd", pid.as_raw_nonzero()))
            .into_iter()
            .flatten()
            .flatten()
    });
    // The link's own mode says how the descriptor was opened.
    descriptors.any(|link| {
        link.metadata()
            .is_ok_and(|link| link.permissions().mode() & 0o200 != 0)
            && fs::metadata(link.path()).map(identity).ok() == Some(pipe)
    })
}
