//! Finds a project's instructions, skills, commands and agents. There may be hundreds, so a path is
//! resolved only where it has a symlink.

use std::collections::HashSet;
use std::fs::{self, DirEntry, FileType};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use bingo_core::io::{Collect, Collected, Failure, Located, Outcome, Returned, Shape};

use super::scan::is_absence;

/// What cannot be listed makes its place partial, and is no failure.
pub(crate) fn collect(collect: &Collect) -> Outcome {
    let mut all = Vec::new();
    for wanted in &collect.wanted {
        let mut search = Search {
            found: Collected::default(),
            room: collect.limit,
        };
        let root = search.unless_failed(ResolvedPath::follow(wanted.path.as_ref()));
        match (root, &wanted.shape) {
            (None, _) => {}
            (Some(root), Shape::File) => search.add(root),
            (Some(root), Shape::InEachFolder(name)) => search.in_each_folder(&root, name),
            (Some(root), Shape::EndingIn(suffix)) => search.ending_in(root, suffix),
            _ => return Err(Failure::unsupported()),
        }
        search
            .found
            .files
            .sort_by(|one, other| one.path.cmp(&other.path));
        all.push(search.found);
    }
    Ok(Returned::Collected(all))
}

/// A path, where it leads, and what is there.
struct ResolvedPath {
    path: PathBuf,
    real: PathBuf,
    kind: FileType,
}

impl ResolvedPath {
    fn follow(path: &Path) -> io::Result<ResolvedPath> {
        Ok(ResolvedPath {
            kind: fs::metadata(path)?.file_type(),
            real: fs::canonicalize(path)?,
            path: path.into(),
        })
    }

    /// `kind` is that of the name itself.
    fn child(&self, name: &Path, kind: FileType) -> io::Result<ResolvedPath> {
        let path = self.path.join(name);
        if kind.is_symlink() {
            return ResolvedPath::follow(&path);
        }
        let real = self.real.join(name);
        Ok(ResolvedPath { path, real, kind })
    }
}

struct Search {
    found: Collected,
    /// How many more names may be looked at.
    room: usize,
}

impl Search {
    fn in_each_folder(&mut self, root: &ResolvedPath, name: &str) {
        for folder in self.children(root) {
            let file = fs::symlink_metadata(folder.real.join(name))
                .and_then(|found| folder.child(name.as_ref(), found.file_type()));
            if let Some(file) = self.unless_failed(file) {
                self.add(file);
            }
        }
    }

    fn ending_in(&mut self, root: ResolvedPath, suffix: &str) {
        let mut entered = HashSet::new();
        let mut pending = vec![root];
        while let Some(folder) = pending.pop() {
            if !entered.insert(folder.real.clone()) {
                continue;
            }
            for child in self.children(&folder) {
                if child.kind.is_dir() {
                    pending.push(child);
                } else if child.path.to_string_lossy().ends_with(suffix) {
                    self.add(child);
                }
            }
        }
    }

    fn children(&mut self, folder: &ResolvedPath) -> Vec<ResolvedPath> {
        let mut children = Vec::new();
        let entries = self.unless_failed(fs::read_dir(&folder.real));
        for entry in entries.into_iter().flatten() {
            if self.room == 0 {
                self.found.is_partial = true;
                break;
            }
            self.room -= 1;
            let place = |it: DirEntry| folder.child(it.file_name().as_ref(), it.file_type()?);
            children.extend(self.unless_failed(entry.and_then(place)));
        }
        // Of two ways to one folder, the same is taken on every file system.
        children.sort_by(|one, other| other.path.cmp(&one.path));
        children
    }

    fn add(&mut self, place: ResolvedPath) {
        if !place.kind.is_file() {
            return;
        }
        let text = |path: &Path| path.to_str().map(String::from);
        let texts = text(&place.path).zip(text(&place.real));
        if let Some(texts) = self.unless_failed(texts.ok_or(ErrorKind::InvalidData.into())) {
            let mut file = Located::default();
            (file.path, file.real) = texts;
            self.found.files.push(file);
        }
    }

    fn unless_failed<T>(&mut self, result: io::Result<T>) -> Option<T> {
        self.found.is_partial |= result.as_ref().is_err_and(|error| !is_absence(error));
        result.ok()
    }
}
