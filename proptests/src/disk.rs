//! A file system in memory.

use std::collections::{BTreeMap, BTreeSet};

use bingo_core::io::{
    Chunk, Entry, Expected, Failure, FailureKind, FileKind, Hit, Image, Op, Outcome, Resolved,
    Returned, Source, Time,
};

pub(crate) const PROJECT: &str = "/project";
/// In files that may be read only with leave, and in those that a rule denies.
pub(crate) const PRIVATE: &str = "private words";
pub(crate) const DENIED: &str = "denied words";

#[derive(Clone)]
pub struct Disk {
    pub files: BTreeMap<String, Vec<u8>>,
    /// How much of each journal would survive a power cut.
    pub synced: BTreeMap<String, usize>,
    pub locks: BTreeSet<String>,
    pub removed: Vec<String>,
}

impl Default for Disk {
    fn default() -> Disk {
        let files = [
            ("/project/notes.txt", "plain words\n"),
            ("/project/AGENTS.md", "Be kind.\n"),
            ("/project/picture.png", "PNG\0IEND"),
            ("/project/secret/key", DENIED),
            ("/outside/diary.txt", PRIVATE),
        ];
        Disk {
            files: files.map(|(path, text)| (path.into(), text.into())).into(),
            synced: BTreeMap::new(),
            locks: BTreeSet::new(),
            removed: Vec::new(),
        }
    }
}

fn missing() -> Failure {
    Failure::new(FailureKind::NotFound, "no such file")
}

fn stamp(bytes: &[u8]) -> String {
    bytes.len().to_string()
}

impl Disk {
    fn under<'a>(&'a self, root: &'a str) -> impl Iterator<Item = &'a String> {
        self.files.keys().filter(move |path| {
            path.strip_prefix(root)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        })
    }

    /// `/project/link` leads to `/outside`.
    fn resolve(&self, path: &str) -> Resolved {
        let mut real = String::new();
        for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
            real = if part == ".." {
                real[..real.rfind('/').unwrap_or(0)].into()
            } else {
                format!("{real}/{part}")
            };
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

    fn file(&self, path: &str) -> Result<&Vec<u8>, Failure> {
        self.files.get(path).ok_or_else(missing)
    }

    fn journal(&mut self, path: &str) -> &mut Vec<u8> {
        assert!(
            self.locks.contains(path),
            "{path} is written without its lock"
        );
        self.files.entry(path.into()).or_default()
    }

    pub fn perform(&mut self, op: &Op) -> Outcome {
        match op {
            Op::Resolve(paths) => {
                return Ok(Returned::Resolved(
                    paths.iter().map(|path| self.resolve(path)).collect(),
                ));
            }
            Op::Read {
                path,
                offset,
                limit,
            } => {
                let file = self.file(path)?;
                let image = path.ends_with(".png").then(|| Image {
                    media_type: "image/png".into(),
                    width: 1,
                    height: 1,
                });
                let bytes = file
                    .iter()
                    .skip(*offset as usize)
                    .take(*limit as usize)
                    .copied()
                    .collect();
                return Ok(Returned::Chunk(Chunk {
                    bytes,
                    size: file.len() as u64,
                    stamp: stamp(file),
                    image,
                }));
            }
            Op::ReadText { path, .. } => {
                return Ok(Returned::Text(
                    String::from_utf8_lossy(self.file(path)?).into(),
                ));
            }
            Op::Decode { source, .. } => {
                let bytes = match source {
                    Source::Inline(text) => text.as_bytes(),
                    Source::Found(path) | Source::Named(path) => self.file(path)?,
                };
                let value = serde_json::from_slice(bytes)
                    .map_err(|error| Failure::new(FailureKind::Invalid, error))?;
                return Ok(Returned::Document {
                    value,
                    digest: stamp(bytes),
                });
            }
            Op::Replace {
                path,
                bytes,
                expected,
            } => {
                if self
                    .files
                    .get(path)
                    .map_or(Expected::Absent, |old| Expected::Stamp(stamp(old)))
                    != *expected
                {
                    return Err(Failure::new(FailureKind::Changed, "it changed"));
                }
                self.files.insert(path.clone(), bytes.clone());
                return Ok(Returned::Text(stamp(bytes)));
            }
            Op::List(root) | Op::Walk { root, .. } => {
                return Ok(Returned::Entries(
                    self.under(root)
                        .map(|path| Entry {
                            path: path.clone(),
                            modified: Time(0),
                        })
                        .collect(),
                ));
            }
            Op::Search(search) => {
                let texts = search.files.iter().filter_map(|path| {
                    Some((path, String::from_utf8_lossy(self.files.get(path)?)))
                });
                let found = texts.filter(|(_, text)| text.contains(&search.pattern));
                return Ok(Returned::Hits(
                    found
                        .map(|(path, text)| Hit {
                            path: path.clone(),
                            line: 1,
                            text: text.trim().into(),
                            matched: true,
                        })
                        .collect(),
                ));
            }
            Op::Validate { values, .. } if values.iter().any(|value| value["valid"] != true) => {
                return Err(Failure::new(FailureKind::Invalid, "not valid"));
            }
            Op::MakeScratch => return Ok(Returned::Text("/scratch".into())),
            Op::Validate { .. } | Op::CheckSandbox(_) => {}
            Op::Save { path, bytes } => drop(self.files.insert(path.clone(), bytes.clone())),
            Op::Remove(path) => self
                .removed
                .push(self.files.remove_entry(path).ok_or_else(missing)?.0),
            Op::Lock { path, create } => {
                if !create {
                    self.file(path)?;
                }
                if !self.locks.insert(path.clone()) {
                    return Err(Failure::new(FailureKind::Locked, "it is held"));
                }
                self.journal(path);
            }
            Op::Append { path, bytes, sync } => {
                self.journal(path).extend(bytes);
                if *sync {
                    self.synced.insert(path.clone(), self.files[path].len());
                }
            }
            Op::Truncate { path, length } => self.journal(path).truncate(*length as usize),
            Op::Unlock(path) => _ = self.locks.remove(path),
            _ => return Err(Failure::unsupported()),
        }
        Ok(Returned::Nothing)
    }
}
