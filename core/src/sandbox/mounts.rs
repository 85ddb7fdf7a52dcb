//! Works out the view of an isolated session: which mounts it has, and in which order.

use super::repository::GIT_FILES;
use super::{AGENT_FILES, Confinement, Places, SHARED_MEMORY};
use crate::io::{Mount, MountKind};
use crate::prelude::*;
use crate::util::path;

/// By path, so that a directory comes before all that is in it.
type Mounts = BTreeMap<String, MountKind>;

pub(super) fn of(confinement: &Confinement, places: &Places) -> Vec<Mount> {
    let mut wanted = roots(confinement, places);
    for path in guarded(confinement, places) {
        // Elsewhere no real file can be written anyway. A path that the user named stays as it is.
        if enclosing(&wanted, &path).1 == MountKind::Writable {
            wanted.entry(path).or_insert(MountKind::ReadOnly);
        }
    }
    let mut mounts = Mounts::new();
    for (path, kind) in wanted {
        let (outer, outer_kind) = enclosing(&mounts, &path);
        if kind == outer_kind {
            continue;
        }
        if outer_kind == MountKind::Writable {
            for between in path::ancestors(&path).skip(1).take_while(|it| *it != outer) {
                mounts.insert(between.into(), MountKind::Pinned);
            }
        }
        mounts.insert(path, kind);
    }
    let mount = |(path, kind)| Mount { path, kind };
    mounts.into_iter().map(mount).collect()
}

/// Where two are the same path, the later one counts.
fn roots(confinement: &Confinement, places: &Places) -> Mounts {
    let survey = &confinement.survey;
    let mut roots = Mounts::from([(SHARED_MEMORY.into(), MountKind::Empty)]);
    let caches = survey.caches.iter().filter_map(|(_, real)| real.as_ref());
    for path in caches.chain(&survey.temporary) {
        roots.insert(path.clone(), MountKind::Private);
    }
    let project_kind = if confinement.is_read_only {
        MountKind::ReadOnly
    } else {
        MountKind::Writable
    };
    let git_directories = survey.git_directories.iter().map(String::as_str);
    for path in places.working.iter().copied().chain(git_directories) {
        roots.insert(path.into(), project_kind);
    }
    let allowed = confinement.allow_write.iter().map(String::as_str);
    for path in allowed.chain([places.scratch]) {
        roots.insert(path.into(), MountKind::Writable);
    }
    // Git looks for its repository only within one file system, and a private mount is another.
    for top in &survey.tops {
        if enclosing(&roots, top).1 != MountKind::Writable {
            roots.entry(top.clone()).or_insert(MountKind::ReadOnly);
        }
    }
    roots
}

/// What programs outside the sandbox obey.
fn guarded(confinement: &Confinement, places: &Places) -> Vec<String> {
    let survey = &confinement.survey;
    let mut paths = [survey.guarded.as_slice(), &survey.git_files].concat();
    // What has not been looked at is guarded by the usual names.
    let allowed = confinement.allow_write.iter().map(String::as_str);
    for directory in places.working.iter().copied().chain(allowed) {
        if !survey.directories.iter().any(|it| it == directory) {
            let git_directory = path::join(directory, ".git");
            paths.extend(GIT_FILES.map(|name| path::join(&git_directory, name)));
            paths.extend(AGENT_FILES.map(|name| path::join(directory, name)));
        }
    }
    paths.iter().map(|path| path::normalize(path)).collect()
}

/// The nearest mount above a path that decides what becomes of a write there.
fn enclosing<'p>(mounts: &Mounts, path: &'p str) -> (&'p str, MountKind) {
    let mut above = path::ancestors(path).skip(1);
    let found = above.find_map(|directory| {
        let kind = *mounts.get(directory)?;
        (kind != MountKind::Pinned).then_some((directory, kind))
    });
    found.unwrap_or(("/", MountKind::ReadOnly))
}
