//! What Linux's `/proc` says about the processes above and below this one.
//!
//! A process may end at any moment, and other systems have no such files, so whatever cannot be
//! read counts as absent.

use std::fs::{self, DirEntry};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::process::{Pid, getppid};

/// Linux lists a child under the thread that started it, so this reads every thread's list.
pub(crate) fn children_of(parent: Pid) -> Vec<Pid> {
    let mut children = Vec::new();
    for thread in entries(parent, "task") {
        if let Ok(list) = fs::read_to_string(thread.path().join("children")) {
            children.extend(list.split_whitespace().filter_map(parse_pid));
        }
    }
    children
}

/// This process's children, less those of its other threads, for the price of one read. Orphans are
/// given to the main thread.
pub(crate) fn children_of_main_thread() -> Vec<Pid> {
    let path = format!("/proc/self/task/{}/children", std::process::id());
    let list = fs::read_to_string(path).unwrap_or_default();
    list.split_whitespace().filter_map(parse_pid).collect()
}

/// Children, then their children, and so on.
pub(crate) fn descendants_of(parent: Pid) -> Vec<Pid> {
    let mut found = children_of(parent);
    let mut next = 0;
    while let Some(&pid) = found.get(next) {
        found.extend(children_of(pid));
        next += 1;
    }
    found
}

/// Whether a process above this one holds the write end of the pipe that is stdin.
pub(crate) fn an_ancestor_writes_to_stdin() -> bool {
    let Some(pipe) = identity(Path::new("/proc/self/fd/0")) else {
        return false;
    };
    let ancestors = std::iter::successors(getppid(), |&pid| parent_of(pid));
    let mut descriptors = ancestors.flat_map(|pid| entries(pid, "fd"));
    descriptors.any(|link| is_open_for_writing(&link) && identity(&link.path()) == Some(pipe))
}

fn parent_of(pid: Pid) -> Option<Pid> {
    let status = fs::read_to_string(format!("/proc/{}/status", pid.as_raw_nonzero())).ok()?;
    let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
    parse_pid(parent.trim())
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}

/// Lists `/proc/PID/DIRECTORY`.
fn entries(pid: Pid, directory: &str) -> impl Iterator<Item = DirEntry> {
    let listing = fs::read_dir(format!("/proc/{}/{directory}", pid.as_raw_nonzero()));
    listing.into_iter().flatten().filter_map(Result::ok)
}

/// The device and inode behind a path. Both ends of a pipe have the same.
fn identity(path: &Path) -> Option<(u64, u64)> {
    let file = fs::metadata(path).ok()?;
    Some((file.dev(), file.ino()))
}

/// The mode of a link in `/proc/PID/fd` says how its descriptor was opened.
fn is_open_for_writing(link: &DirEntry) -> bool {
    const OWNER_WRITE: u32 = 0o200;
    link.metadata()
        .is_ok_and(|link| link.permissions().mode() & OWNER_WRITE != 0)
}
