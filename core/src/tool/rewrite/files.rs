//! The files of one call in memory. Every action is worked out here before anything is written.

use super::{Action, Backups, Change, FILE_LIMIT, Miss, diff, utf16};
use crate::io::{Chunk, Expected, FileChange, NewContents, Op, Replacements};
use crate::journal::changes::{Edit, Version};
use crate::prelude::*;
use crate::util::path;

#[derive(Default)]
pub(super) struct Files {
    /// The real path for each that the actions name.
    real: BTreeMap<String, String>,
    /// By real path, so that two names for one file lead to the same bytes.
    files: BTreeMap<String, File>,
    /// How many bytes have been read.
    size: u64,
    /// The directories above them that do not exist.
    missing: BTreeSet<String>,
}

#[derive(Default)]
struct File {
    /// As it was read. `None` if it did not exist.
    stamp: Option<String>,
    /// What it held then, and its permission bits.
    old: Option<Vec<u8>>,
    mode: Option<u32>,
    /// As the actions so far have left it.
    bytes: Option<Vec<u8>>,
    /// Whether it has changed since the model last saw it.
    is_stale: bool,
    /// The file that it was moved from, whose permissions it takes.
    origin: Option<String>,
    /// The name by which it was last deleted or moved away.
    removed_as: String,
    /// Says that its new bytes are in the session's record.
    receipt: Option<String>,
    /// What has changed in it, for hosts to draw. Null if it is new or gone, or that is too much.
    patch: Value,
}

/// An action that cannot be taken.
pub(super) struct Refused {
    /// As the action has it.
    pub path: String,
    pub miss: Miss,
    /// Whether nothing is at that path.
    pub is_missing: bool,
}

impl Files {
    pub(super) fn new(real: BTreeMap<String, String>) -> Files {
        Files {
            real,
            ..Files::default()
        }
    }

    pub(super) fn real<'a>(&'a self, path: &'a str) -> &'a str {
        self.real.get(path).map_or(path, String::as_str)
    }

    /// The real path of one that has yet to be read.
    pub(super) fn unread(&self) -> Option<&String> {
        self.real.values().find(|it| !self.files.contains_key(*it))
    }

    /// Takes a file as it was read. `seen` is its stamp when the model last saw it.
    pub(super) fn add(
        &mut self,
        real: &str,
        old: Option<Chunk>,
        seen: Option<&String>,
    ) -> Result<(), String> {
        let mut file = File::default();
        if let Some(old) = old {
            self.size = self.size.saturating_add(old.size);
            if self.size > FILE_LIMIT {
                return Err(format!(
                    "{real} is over the limit of 64 MiB for the files of one edit."
                ));
            }
            file.is_stale = seen.is_some_and(|seen| *seen != old.stamp);
            file.stamp = Some(old.stamp);
            file.bytes = Some(old.bytes.clone());
            file.old = Some(old.bytes);
        }
        self.files.insert(real.into(), file);
        Ok(())
    }

    /// Gives a line for the model on each action.
    pub(super) fn apply(&mut self, actions: &[Action]) -> Result<String, Refused> {
        let mut lines = Vec::new();
        for action in actions {
            let (path, report) = match action {
                Action::Change(path, change) => (path, self.change(path, &**change)),
                Action::Move(from, to) => (from, self.rename(from, to)),
                Action::Delete(path) => (path, self.remove(path).map(|_| "deleted.".into())),
            };
            let report = report.map_err(|miss| Refused {
                path: path.clone(),
                miss,
                is_missing: self.file(path).bytes.is_none(),
            })?;
            lines.push(format!("{}: {report}", self.real(path)));
        }
        // One that was made and then deleted needs nothing.
        self.files
            .retain(|_, file| file.stamp.is_some() || file.bytes.is_some());
        for file in self.files.values_mut() {
            if let (Some(old), Some(new)) = (&file.old, &file.bytes) {
                file.patch = diff::patch(&utf16::shown(old), &utf16::shown(new)).into();
            }
        }
        Ok(lines.join("\n"))
    }

    fn file(&mut self, path: &str) -> &mut File {
        self.files.entry(self.real(path).into()).or_default()
    }

    fn change(&mut self, path: &str, change: &dyn Change) -> Result<String, Miss> {
        let file = self.file(path);
        if file.is_stale && change.overwrites() {
            let why =
                "it has changed since it was read, so it was not overwritten. Read it again first.";
            return Err(why.into());
        }
        let changed = utf16::apply(change, file.bytes.as_deref())?;
        file.bytes = Some(changed.bytes);
        Ok(changed.report)
    }

    fn remove(&mut self, path: &str) -> Result<Vec<u8>, Miss> {
        let file = self.file(path);
        file.removed_as = path.into();
        Ok(file.bytes.take().ok_or("there is no such file.")?)
    }

    fn rename(&mut self, from: &str, to: &str) -> Result<String, Miss> {
        let (source, target) = (String::from(self.real(from)), String::from(self.real(to)));
        if source != target && self.file(to).bytes.is_some() {
            return Err(format!("it cannot be moved to {target}, which exists.").into());
        }
        let bytes = self.remove(from)?;
        let old = self.file(from);
        let origin = old.origin.take().or(old.stamp.is_some().then_some(source));
        let is_stale = old.is_stale;
        let new = self.file(to);
        new.bytes = Some(bytes);
        new.origin = origin;
        new.is_stale = is_stale;
        Ok(format!("moved to {target}."))
    }

    /// The files, and then the directories above the new ones.
    pub(super) fn paths(&self) -> Vec<String> {
        let new = self.files.iter().filter(|(_, file)| file.stamp.is_none());
        let above = BTreeSet::from_iter(new.flat_map(|(real, _)| path::ancestors(real).skip(1)));
        self.files
            .keys()
            .map(String::as_str)
            .chain(above)
            .map(String::from)
            .collect()
    }

    /// Takes the permission bits of [`Files::paths`].
    pub(super) fn take_modes(&mut self, modes: &[Value]) {
        for (path, mode) in self.paths().into_iter().zip(modes) {
            match self.files.get_mut(&path) {
                Some(file) => file.mode = mode.as_u64().map(|it| it as u32),
                None if mode.is_null() => drop(self.missing.insert(path)),
                None => {}
            }
        }
    }

    /// The permissions that a file takes along from where it was moved.
    fn moved_mode(&self, file: &File) -> Option<u32> {
        self.files.get(file.origin.as_ref()?)?.mode
    }

    /// What is about to happen to each, for the session's record.
    pub(super) fn edits(&mut self, backups: &Backups) -> Vec<Edit> {
        let mut edits = Vec::new();
        for (real, file) in &self.files {
            let version = |bytes, mode, base| Version::new(bytes, mode, base, |it| backups.has(it));
            let (old, mode) = (file.old.as_deref(), self.moved_mode(file).or(file.mode));
            let made = path::ancestors(real).filter(|it| self.missing.contains(*it));
            edits.push(Edit {
                path: real.clone(),
                before: old.map(|old| version(old, file.mode, &[])),
                after: file
                    .bytes
                    .as_deref()
                    .map(|new| version(new, mode, old.unwrap_or_default())),
                made: made.map(String::from).collect(),
            });
        }
        for (file, edit) in self.files.values_mut().zip(&edits) {
            file.receipt = edit.after.as_ref().map(|it| backups.receipt(&it.digest));
        }
        edits
    }

    /// For when those edits are in the record.
    pub(super) fn receipts(&self) -> impl Iterator<Item = String> {
        self.files.values().filter_map(|file| file.receipt.clone())
    }

    /// The operation that puts them all on the disk. For one file, it is one that every runtime
    /// has.
    pub(super) fn write(&mut self) -> Op {
        let is_one = self.files.len() == 1;
        let mut changes = Vec::new();
        let modes = Vec::from_iter(self.files.values().map(|file| self.moved_mode(file)));
        for ((real, file), mode) in self.files.iter_mut().zip(modes) {
            let path = real.clone();
            let expected = file.stamp.clone().map_or(Expected::Absent, Expected::Stamp);
            let contents = match file.bytes.take() {
                Some(bytes) if is_one => {
                    return Op::Replace {
                        path,
                        bytes,
                        expected,
                    };
                }
                Some(bytes) => Some(NewContents { bytes, mode }),
                None => None,
            };
            let named = core::mem::take(&mut file.removed_as);
            let removed_as = Some(named).filter(|it| !it.is_empty());
            changes.push(FileChange {
                path,
                expected,
                contents,
                removed_as,
            });
        }
        Op::ReplaceAll(Replacements {
            changes,
            prune: Vec::new(),
        })
    }

    /// For a call's `meta`, from the new stamps in the order of the write. A file that the model
    /// has not seen all of gets no stamp, so that a later `Write` is still refused.
    pub(super) fn written(&self, stamps: Vec<Option<String>>) -> Value {
        let mut files = Vec::new();
        for ((path, file), stamp) in self.files.iter().zip(stamps) {
            let stamp = stamp.filter(|_| !file.is_stale);
            let fields = [
                ("path", json!(path)),
                ("stamp", json!(stamp)),
                ("stored", json!(file.receipt)),
                ("created", json!(file.stamp.is_none().then_some(true))),
                ("patch", file.patch.clone()),
            ];
            files.push(Value::from_iter(
                fields.into_iter().filter(|(_, value)| !value.is_null()),
            ));
        }
        match files.len() {
            1 => json!({"file": files.pop()}),
            _ => json!({"files": files}),
        }
    }
}
