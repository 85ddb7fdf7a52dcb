//! A file system in memory, which performs the operations on files.
//!
//! It is only as faithful as the invariants need: a directory exists if a file is under it, a
//! search is for a substring, and there is one symlink.

use std::collections::{BTreeMap, BTreeSet};

use bingo_core::io::{
    Chunk, Collected, Entry, Expected, Failure, FailureKind, FileChange, FileKind, Find, Found,
    Hit, Image, Listing, Located, Op, Outcome, Resolved, Returned, Search, SetAside, Shape, Source,
    Time, Wanted,
};
use serde_json::Value;

use crate::{Issuer, JOURNALS};

/// The working directory of every run.
pub(crate) const PROJECT: &str = "/project";
/// The text of a file outside the project, which may reach the model only with permission.
pub(crate) const PRIVATE: &str = "private words";
/// The text of a file that a random plan's deny rule covers.
pub(crate) const DENIED: &str = "denied words";

/// All that outlives a run. Give it to the next run to simulate a restart.
///
/// The default holds a small project in `/project` and a file in `/outside`.
#[derive(Clone)]
pub struct Disk {
    /// The contents of each file, by its absolute path.
    pub files: BTreeMap<String, Vec<u8>>,
    /// How many bytes of each journal would survive a power cut.
    pub synced: BTreeMap<String, usize>,
    /// The journals that are held. Writing to any other breaks an invariant.
    pub locks: BTreeSet<String>,
    /// The paths that bingo deleted, which tells a deleted journal from one that was never written.
    pub removed: Vec<String>,
    /// Each scratch directory that was made, and whether it is still there. Using one that is not
    /// breaks an invariant.
    pub scratch: BTreeMap<String, bool>,
    /// The files that can be listed and not searched.
    pub unreadable: BTreeSet<String>,
    /// The files that an ignore rule excludes.
    pub ignored: BTreeSet<String>,
    /// Whether it lists and searches as a runtime does that was written before `Op::Find`.
    pub is_before_find: bool,
    /// The authorization server, which remembers its tokens from run to run.
    pub issuer: Issuer,
    /// Picks the operations that the runtime lacks, as a second or an older one may.
    pub lacks: fn(&Op) -> bool,
}

impl Default for Disk {
    fn default() -> Disk {
        let files = [
            ("/project/notes.txt", "plain words\n"),
            ("/project/AGENTS.md", "Be kind.\n"),
            ("/project/picture.png", "PNG\0IEND"),
            ("/project/media/wide.png", "PNG\0IEND"),
            ("/project/media/a\u{202f}b.pdf", "%PDF-\0"),
            ("/project/secret/key", DENIED),
            ("/project/stuck/.git/config", ""),
            ("/project/vendor/.git/config", ""),
            ("/outside/diary.txt", PRIVATE),
        ];
        Disk {
            files: files.map(|(path, text)| (path.into(), text.into())).into(),
            synced: BTreeMap::new(),
            locks: BTreeSet::new(),
            removed: Vec::new(),
            scratch: BTreeMap::new(),
            unreadable: BTreeSet::new(),
            ignored: BTreeSet::new(),
            is_before_find: false,
            issuer: Issuer::default(),
            lacks: |_| false,
        }
    }
}

impl Disk {
    /// Carries out `op` at once. One that is not listed here fails as unsupported.
    pub fn perform(&mut self, op: &Op) -> Outcome {
        match op {
            _ if (self.lacks)(op) => Err(Failure::unsupported()),
            Op::Resolve(paths) => {
                let resolved = paths.iter().map(|path| self.resolve(path));
                Ok(Returned::Resolved(resolved.collect()))
            }
            Op::Read {
                path,
                offset,
                limit,
            } => self.read(path, *offset as usize, *limit as usize),
            Op::ReadText { path, .. } => {
                let text = String::from_utf8_lossy(self.file(path)?);
                Ok(Returned::Text(text.into()))
            }
            Op::Collect(collect) => Ok(self.collect(&collect.wanted)),
            Op::ReadTexts(read) => {
                let text = |path: &String| Ok(String::from_utf8_lossy(self.file(path)?).into());
                Ok(Returned::Texts(read.paths.iter().map(text).collect()))
            }
            Op::Decode { source, .. } => self.decode(source),
            Op::Replace {
                path,
                bytes,
                expected,
            } => self.replace(path, bytes, expected),
            Op::ReplaceAll(all) => self.replace_all(&all.changes),
            Op::Add(addition) => {
                self.files
                    .entry(addition.path.clone())
                    .or_default()
                    .extend(&addition.bytes);
                Ok(Returned::Nothing)
            }
            Op::Modes(modes) => Ok(Returned::Document {
                value: modes
                    .paths
                    .iter()
                    .map(|it| self.under(it).next().map(|_| 0o644))
                    .collect(),
                digest: String::new(),
            }),
            Op::ScaleImage(_) => self.read("/project/picture.png", 0, usize::MAX),
            Op::ConvertHtml(html) => Ok(Returned::Text(format!("converted: {}", html.text))),
            Op::Save { path, bytes } => Ok(self.save(path, bytes)),
            Op::Remove(path) => self.remove(path),
            Op::List(root) | Op::Walk { root, .. } => Ok(Returned::Entries(self.list(root))),
            Op::Scan(scan) => {
                let list = |root: &String| self.scan(root, scan.recursive);
                Ok(Returned::Scanned(scan.roots.iter().map(list).collect()))
            }
            Op::Find(find) if !self.is_before_find => Ok(Returned::Found(self.find(find))),
            Op::Search(search) => Ok(self.search(search)),
            _ => self.perform_own(op),
        }
    }

    /// The operations on bingo's own files and directories.
    fn perform_own(&mut self, op: &Op) -> Outcome {
        match op {
            Op::Lock { path, create } => {
                if !create {
                    self.file(path)?;
                }
                self.lock(path)
            }
            Op::Append { path, bytes, sync } => {
                self.locked_file(path).extend(bytes);
                if *sync {
                    self.synced.insert(path.clone(), self.files[path].len());
                }
                Ok(Returned::Nothing)
            }
            Op::Truncate { path, length } => {
                self.locked_file(path).truncate(*length as usize);
                Ok(Returned::Nothing)
            }
            Op::Unlock(path) => {
                self.locks.remove(path);
                Ok(Returned::Nothing)
            }
            Op::Validate { values, .. } => validate(values),
            Op::MakeScratch => Ok(self.make_scratch()),
            Op::RemoveScratch(scratch) => self.remove_scratch(&scratch.path),
            Op::CheckSandbox(_) | Op::Isolate(_) => Ok(Returned::Nothing),
            Op::SetAside(request) => Ok(nothing_set_aside(request.clone())),
            _ => self.perform_sign_in(op),
        }
    }

    /// The path and the contents of each journal.
    pub(crate) fn journals(&self) -> impl Iterator<Item = (&String, &Vec<u8>)> {
        self.files
            .iter()
            .filter(|(path, _)| path.starts_with(JOURNALS))
    }

    pub(crate) fn file(&self, path: &str) -> Result<&Vec<u8>, Failure> {
        self.files.get(path).ok_or_else(missing)
    }

    /// The file at `root`, or those below it at any depth.
    fn under<'a>(&'a self, root: &'a str) -> impl Iterator<Item = &'a String> {
        self.files.keys().filter(move |path| {
            path.strip_prefix(root)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        })
    }

    /// `/project/link` is a symlink to `/outside`.
    fn resolve(&self, path: &str) -> Resolved {
        let mut real = String::new();
        for part in path.split('/') {
            match part {
                "" | "." => {}
                ".." => real.truncate(real.rfind('/').unwrap_or(0)),
                _ => real = format!("{real}/{part}"),
            }
            if real == "/project/link" {
                real = "/outside".into();
            }
        }
        let kind = match self.under(&real).next() {
            None => FileKind::Missing,
            Some(file) if *file == real => FileKind::File,
            Some(_) => FileKind::Directory,
        };
        Resolved {
            path: if real.is_empty() { "/".into() } else { real },
            kind,
        }
    }

    fn scan(&self, root: &str, recursive: bool) -> Listing {
        let root = self.resolve(root).path;
        let root = root.trim_end_matches('/');
        let mut names = BTreeSet::new();
        for path in self.under(root).filter(|path| *path != root) {
            let name = &path[root.len() + 1..];
            let depth = if recursive { usize::MAX } else { 1 };
            let ends = name
                .match_indices('/')
                .map(|(at, _)| at)
                .chain([name.len()]);
            names.extend(ends.take(depth).map(|end| name[..end].to_owned()));
        }
        let mut listing = Listing::default();
        if root == PROJECT {
            names.insert("link".into());
            listing.has_links = true;
        }
        listing.names = names.into_iter().collect();
        listing
    }

    fn collect(&self, wanted: &[Wanted]) -> Returned {
        let mut all = Vec::new();
        for Wanted { path, shape, .. } in wanted {
            let root = self.resolve(path).path;
            let mut collected = Collected::default();
            for real in self.under(&root) {
                let rest = &real[root.len()..];
                let is_wanted = match shape {
                    Shape::InEachFolder(name) => rest.splitn(3, '/').nth(2) == Some(name),
                    Shape::EndingIn(suffix) => rest.ends_with(suffix),
                    _ => rest.is_empty(),
                };
                let mut file = Located::default();
                (file.path, file.real) = (format!("{path}{rest}"), real.clone());
                collected.files.extend(is_wanted.then_some(file));
            }
            all.push(collected);
        }
        Returned::Collected(all)
    }

    fn read(&self, path: &str, offset: usize, limit: usize) -> Outcome {
        let file = self.file(path)?;
        let image = path.ends_with(".png").then(|| Image {
            media_type: "image/png".into(),
            width: if path.ends_with("wide.png") { 3000 } else { 1 },
            height: 1,
        });
        Ok(Returned::Chunk(Chunk {
            bytes: file.iter().skip(offset).take(limit).copied().collect(),
            size: file.len() as u64,
            stamp: stamp(file),
            image,
        }))
    }

    fn decode(&self, source: &Source) -> Outcome {
        let bytes = match source {
            Source::Inline(text) => text.as_bytes(),
            Source::Found(path) | Source::Named(path) => self.file(path)?,
        };
        let value = serde_json::from_slice(bytes)
            .map_err(|error| Failure::new(FailureKind::Invalid, error))?;
        Ok(Returned::Document {
            value,
            digest: stamp(bytes),
        })
    }

    fn replace(&mut self, path: &str, bytes: &[u8], expected: &Expected) -> Outcome {
        let found = match self.files.get(path) {
            Some(old) => Expected::Stamp(stamp(old)),
            None => Expected::Absent,
        };
        if found != *expected {
            return Err(Failure::new(FailureKind::Changed, "it changed"));
        }
        self.files.insert(path.into(), bytes.into());
        Ok(Returned::Text(stamp(bytes)))
    }

    fn replace_all(&mut self, changes: &[FileChange]) -> Outcome {
        let mut after = self.clone();
        let mut stamps = Vec::new();
        for FileChange {
            path,
            expected,
            contents,
            ..
        } in changes
        {
            let bytes = contents.as_ref().map(|it| it.bytes.as_slice());
            after.replace(path, bytes.unwrap_or_default(), expected)?;
            if bytes.is_none() {
                after.files.remove(path);
            }
            stamps.push(bytes.map(stamp).ok_or_else(missing));
        }
        *self = after;
        Ok(Returned::Texts(stamps))
    }

    fn save(&mut self, path: &str, bytes: &[u8]) -> Returned {
        let directory = path.rsplit_once('/').unwrap_or_default().0;
        let is_removed = self.scratch.get(directory) == Some(&false);
        assert!(!is_removed, "{path} brings a scratch directory back");
        self.files.insert(path.into(), bytes.into());
        Returned::Nothing
    }

    fn remove(&mut self, path: &str) -> Outcome {
        self.files.remove(path).ok_or_else(missing)?;
        self.removed.push(path.into());
        Ok(Returned::Nothing)
    }

    fn make_scratch(&mut self) -> Returned {
        let path = format!("/scratch/{}", self.scratch.len());
        self.scratch.insert(path.clone(), true);
        Returned::Text(path)
    }

    fn remove_scratch(&mut self, path: &str) -> Outcome {
        let was_there = self.scratch.insert(path.into(), false) == Some(true);
        assert!(was_there, "{path} is removed twice, or was never made");
        let inside = format!("{path}/");
        self.files.retain(|file, _| !file.starts_with(&inside));
        Ok(Returned::Nothing)
    }

    fn list(&self, root: &str) -> Vec<Entry> {
        let entries = self.under(root).map(|path| Entry {
            path: path.clone(),
            modified: Time(0),
        });
        entries.collect()
    }

    fn find(&self, find: &Find) -> Found {
        let mut found = Found::default();
        found.files = self.list(&find.root);
        found.files.retain(|file| !file.path.contains("/.git/"));
        found
            .files
            .retain(|file| find.with_ignored || !self.ignored.contains(&file.path));
        found
    }

    /// A file that has the pattern is one hit, with all of its text.
    fn search(&self, search: &Search) -> Returned {
        let mut found = Found::default();
        for path in &search.files {
            let Some(bytes) = self.files.get(path) else {
                continue;
            };
            let text = String::from_utf8_lossy(bytes);
            if self.unreadable.contains(path) {
                let why = Failure::new(FailureKind::Other, "it is locked");
                found.unreadable.push((path.clone(), why));
            } else if bytes.contains(&0) {
                found.binary.push(path.clone());
            } else if text.contains(&search.pattern) {
                found.hits.push(Hit {
                    path: path.clone(),
                    line: 1,
                    text: text.trim().into(),
                    matched: true,
                });
            }
        }
        // A runtime from before `Find` knows no `Found` either.
        if self.is_before_find {
            Returned::Hits(found.hits)
        } else {
            Returned::Found(found)
        }
    }

    /// Takes the lock, and makes the file if there is none.
    fn lock(&mut self, path: &str) -> Outcome {
        if !self.locks.insert(path.into()) {
            return Err(Failure::new(FailureKind::Locked, "it is held"));
        }
        self.files.entry(path.into()).or_default();
        Ok(Returned::Nothing)
    }

    fn locked_file(&mut self, path: &str) -> &mut Vec<u8> {
        assert!(
            self.locks.contains(path),
            "{path} is written without its lock"
        );
        self.files.entry(path.into()).or_default()
    }
}

/// No simulated command makes a file.
fn nothing_set_aside(mut request: SetAside) -> Returned {
    request.paths.clear();
    Returned::SetAside(request)
}

fn missing() -> Failure {
    Failure::new(FailureKind::NotFound, "no such file")
}

/// Only the length, so a test that changes a file behind bingo's back must change that too.
fn stamp(bytes: &[u8]) -> String {
    bytes.len().to_string()
}

/// Whatever the schema is, a value fits it by saying `"valid": true`.
fn validate(values: &[Value]) -> Outcome {
    if values.iter().any(|value| value["valid"] != true) {
        return Err(Failure::new(FailureKind::Invalid, "not valid"));
    }
    Ok(Returned::Nothing)
}
