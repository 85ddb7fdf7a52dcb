//! Unix paths as text, since `no_std` has no `Path`. Only the runtime can follow a symlink; see
//! [`Op::Resolve`](crate::io::Op::Resolve).

use crate::prelude::*;

/// `path` as seen from the directory `base`. An absolute one stays as it is.
pub(crate) fn join(base: &str, path: &str) -> String {
    if path.starts_with('/') {
        path.into()
    } else {
        format!("{}/{path}", base.trim_end_matches('/'))
    }
}

/// Like [`join`], with `~` standing for the home directory.
pub(crate) fn absolute(base: &str, home: Option<&str>, path: &str) -> String {
    match (home, path.strip_prefix('~')) {
        (Some(home), Some(rest)) if rest.is_empty() || rest.starts_with('/') => {
            format!("{home}{rest}")
        }
        _ => join(base, path),
    }
}

/// Removes `.` and `..` from an absolute path by looking at its text alone.
pub(crate) fn normalize(path: &str) -> String {
    let mut kept = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => {
                kept.pop();
            }
            name => kept.push(name),
        }
    }
    format!("/{}", kept.join("/"))
}

/// The rest of `path`, if it is `directory` or lies under it.
pub(crate) fn below<'a>(directory: &str, path: &'a str) -> Option<&'a str> {
    let rest = path.strip_prefix(directory.trim_end_matches('/'))?;
    if rest.is_empty() {
        Some(rest)
    } else {
        rest.strip_prefix('/')
    }
}

/// The shortest way to name `path` from `cwd` without `..`.
pub(crate) fn shown<'a>(cwd: &str, path: &'a str) -> &'a str {
    below(cwd, path)
        .filter(|rest| !rest.is_empty())
        .unwrap_or(path)
}

/// A normalized path, then each directory above it.
pub(crate) fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    core::iter::successors(Some(path), |path| match path.rsplit_once('/')? {
        (_, "") => None,
        ("", _) => Some("/"),
        (parent, _) => Some(parent),
    })
}

/// The directory that holds a normalized path.
pub(crate) fn parent(path: &str) -> &str {
    ancestors(path).nth(1).unwrap_or("/")
}

/// What follows the last slash, which is nothing if the path ends in one.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
