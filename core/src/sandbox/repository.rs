//! Finds the git directory of a working directory, so that a commit works from a subdirectory, a
//! linked worktree or a submodule.
//!
//! That directory becomes writable, and a `.git` file or symlink is the project's to forge. So one
//! that leads out of the project is believed only if its target points back.

use crate::io::{FileKind, Op, Returned, Scan};
use crate::lookup::{Results, Suspend};
use crate::prelude::*;
use crate::util::path;

/// What git obeys in a git directory. `commondir` sends it to another one for all of these.
pub(super) const GIT_FILES: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];

/// The most git directories inside another that are guarded. Each costs every command a little.
const INNER_LIMIT: usize = 100;
/// The most names that are listed at one depth, to find those.
const NAME_LIMIT: usize = 10_000;
/// How many directories deep they are looked for.
const DEPTH_LIMIT: usize = 16;
const FILE_BYTES: u64 = 1 << 20;

/// What the nearest `.git` leads to. The paths are real.
#[derive(Default)]
pub(super) struct Repository {
    /// The directory that holds it.
    pub top: String,
    /// The `.git` itself, if it is a file or a symlink.
    pub pointer: Option<String>,
    /// The directory with the objects and the hooks. `None` if the pointer is not believed.
    pub common: Option<String>,
    /// For a linked worktree, its own directory in that.
    pub worktree: Option<String>,
}

/// `None` outside a repository.
pub(super) fn find(results: &Results, directory: &str) -> Result<Option<Repository>, Suspend> {
    let markers = path::ancestors(directory).map(|above| path::join(above, ".git"));
    let resolved = results.resolve_each(markers.collect())?;
    let mut candidates = path::ancestors(directory).zip(resolved);
    let Some((top, marker)) = candidates
        .find_map(|(top, marker)| Some((top, marker.filter(|it| it.kind != FileKind::Missing)?)))
    else {
        return Ok(None);
    };
    let written = path::join(top, ".git");
    let target = match marker.kind {
        FileKind::Directory => Some(marker.path),
        _ => follow(results, &written, "gitdir:", top)?,
    };
    let mut repository = Repository {
        top: top.into(),
        pointer: Some(written.clone()).filter(|_| target.as_ref() != Some(&written)),
        ..Repository::default()
    };
    let Some(target) = target else {
        return Ok(Some(repository));
    };
    let named_by = |name, key| follow(results, &path::join(&target, name), key, &target);
    if path::below(directory, &target).is_some() {
        repository.common = Some(target);
        return Ok(Some(repository));
    }
    let common = if target == written {
        Some(target)
    } else if let Some((common, _)) = target.rsplit_once("/worktrees/")
        && named_by("gitdir", "")? == Some(written)
    {
        repository.worktree = Some(target.clone());
        Some(common.into())
    } else {
        // A submodule's.
        (named_by("config", "worktree =")?.as_deref() == Some(top)).then_some(target)
    };
    if let Some(common) = common
        && results.kind(&path::join(&common, "HEAD"))? == FileKind::File
    {
        repository.common = Some(common);
    }
    Ok(Some(repository))
}

/// The real path that a file gives on its first line with this key, as seen from `base`.
fn follow(results: &Results, file: &str, key: &str, base: &str) -> Result<Option<String>, Suspend> {
    let text = results.text(file, FILE_BYTES)?.unwrap_or_default();
    let Some(value) = text.lines().find_map(|line| line.trim().strip_prefix(key)) else {
        return Ok(None);
    };
    let found = results.resolve_each(vec![path::join(base, value.trim())])?;
    Ok(found.into_iter().flatten().next().map(|it| it.path))
}

/// The git directories of the submodules and the linked worktrees, and whether there may be more.
pub(super) fn inner_directories(
    results: &Results,
    common: &str,
) -> Result<(Vec<String>, bool), Suspend> {
    let mut found = Vec::new();
    let mut is_partial = false;
    let mut roots = vec![common.to_owned()];
    for _ in 0..DEPTH_LIMIT {
        let scan = Scan {
            roots: roots.clone(),
            recursive: false,
            limit: NAME_LIMIT,
        };
        // A runtime that cannot list cannot isolate either, and then nothing is guarded.
        let Ok(Returned::Scanned(listings)) = results.ask(Op::Scan(scan))? else {
            return Ok((found, false));
        };
        let mut below = Vec::new();
        for (root, listing) in roots.iter().zip(listings) {
            is_partial |= listing.is_partial;
            // An earlier session's command may have moved `HEAD`, but not what was guarded.
            let has = |wanted: &str| listing.names.iter().any(|name| name == wanted);
            let is_git_directory =
                has("HEAD") || has("commondir") || (has("config") && has("hooks"));
            if is_git_directory && root != common {
                found.push(root.clone());
            }
            // A submodule's name may have slashes, so any other directory is on the way to one.
            let leads_on = |name: &&String| {
                !is_git_directory || matches!(name.as_str(), "modules" | "worktrees")
            };
            let names = listing.names.iter().filter(leads_on);
            below.extend(names.map(|name| path::join(root, name)));
        }
        roots = below;
        if roots.is_empty() || found.len() > INNER_LIMIT {
            break;
        }
    }
    is_partial |= !roots.is_empty() || found.len() > INNER_LIMIT;
    found.truncate(INNER_LIMIT);
    Ok((found, is_partial))
}
