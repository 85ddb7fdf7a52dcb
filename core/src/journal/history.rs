//! What a run of writes comes to for each file, and how to take it back.

use super::changes::{Changes, Edit, Version, Write, digest_of};
use crate::frame::{Code, Error};
use crate::io::{
    Chunk, Expected, Failure, FileChange, Modes, NewContents, Op, Replacements, Returned,
};
use crate::lookup::{Results, Suspend};
use crate::prelude::*;
use crate::util::hash::digest;

/// One file over some writes.
pub(crate) struct FileHistory<'a> {
    pub path: &'a str,
    /// What the first found, and what the last left.
    pub before: &'a Option<Version>,
    pub after: &'a Option<Version>,
    /// The directories that were made for it.
    made: Vec<&'a String>,
    /// The turns in which something else changed it between two of them.
    pub changed_within: Vec<&'a str>,
    /// Whether something did so between two turns.
    pub was_changed_between: bool,
    now: OnDisk<'a>,
}

/// What is at a file's path now.
#[derive(Clone, Copy)]
pub(crate) enum OnDisk<'a> {
    Nothing,
    File(&'a Chunk),
    /// A directory, a symlink, or what cannot be read.
    Other,
}

impl OnDisk<'_> {
    fn is(self, version: &Option<Version>) -> bool {
        match self {
            OnDisk::Nothing => version.is_none(),
            OnDisk::File(chunk) => digest_of(version) == Some(&digest(&chunk.bytes)),
            OnDisk::Other => false,
        }
    }
}

/// Reads what is at each of these paths now.
pub(crate) fn read_current<'a>(
    results: &'a Results,
    paths: &[String],
) -> Result<BTreeMap<String, OnDisk<'a>>, Suspend> {
    let mut found = BTreeMap::new();
    for (path, resolved) in paths.iter().zip(results.resolve_each(paths.into())?) {
        let now = match results.ask(super::read_whole(path))? {
            _ if resolved.is_none_or(|it| it.path != *path) => OnDisk::Other,
            Ok(Returned::Chunk(chunk)) => OnDisk::File(chunk),
            Err(failure) if failure.is_absence() => OnDisk::Nothing,
            _ => OnDisk::Other,
        };
        found.insert(path.clone(), now);
    }
    Ok(found)
}

/// The paths of some writes, each once.
pub(crate) fn paths(writes: &[Write]) -> Vec<String> {
    let paths = BTreeSet::from_iter(writes.iter().map(|it| &it.edit.path));
    paths.into_iter().cloned().collect()
}

/// Each file that these writes changed, by its path. `disk` is from [`read_current`].
pub(crate) fn histories<'a>(
    writes: &'a [Write],
    disk: &BTreeMap<String, OnDisk<'a>>,
) -> Vec<FileHistory<'a>> {
    let mut files: BTreeMap<&str, (FileHistory, &str)> = BTreeMap::new();
    // From the last write backwards, since what came after an unconfirmed one shows whether it
    // happened.
    for Write {
        turn,
        edit,
        is_confirmed,
        ..
    } in writes.iter().rev()
    {
        let Edit {
            path,
            before,
            after,
            made,
        } = edit;
        let now = disk.get(path).copied().unwrap_or(OnDisk::Other);
        let is_followed =
            |(later, _): &(FileHistory, _)| digest_of(later.before) == digest_of(after);
        let follows = files.get(path.as_str()).map(is_followed);
        if !is_confirmed && !follows.unwrap_or_else(|| now.is(after)) {
            continue;
        }
        let last = FileHistory {
            path,
            before,
            after,
            made: Vec::new(),
            changed_within: Vec::new(),
            was_changed_between: false,
            now,
        };
        let (file, later_turn) = files.entry(path).or_insert((last, turn));
        let has_other_mode = follows.is_some() && differ(mode_of(file.before), mode_of(after));
        if follows == Some(false) || has_other_mode {
            if later_turn == turn {
                file.changed_within.push(turn);
            } else {
                file.was_changed_between = true;
            }
        }
        file.before = before;
        file.made.extend(made);
        *later_turn = turn;
    }
    files.into_values().map(|(file, _)| file).collect()
}

fn mode_of(version: &Option<Version>) -> Option<u32> {
    version.as_ref()?.mode
}

/// Whether both modes are known, and are not the same.
fn differ(one: Option<u32>, other: Option<u32>) -> bool {
    one.zip(other).is_some_and(|(one, other)| one != other)
}

impl FileHistory<'_> {
    /// Its bytes now, if it is a file.
    pub(crate) fn current(&self) -> Option<&[u8]> {
        match self.now {
            OnDisk::File(chunk) => Some(&chunk.bytes),
            OnDisk::Nothing | OnDisk::Other => None,
        }
    }

    /// Whether it is as the first write found it. `mode` is its mode now.
    pub(crate) fn is_as_before(&self, mode: Option<u32>) -> bool {
        self.now.is(self.before) && !differ(mode, mode_of(self.before))
    }

    /// Whether to put it back would lose work that is not the session's. `mode` is its mode now. A
    /// change in the middle of a turn that ran commands is taken for theirs.
    pub(crate) fn has_other_work(
        &self,
        mode: Option<u32>,
        ran_commands: impl Fn(&str) -> bool,
    ) -> bool {
        let is_as_left = self.now.is(self.after) && !differ(mode, mode_of(self.after));
        let mut turns = self.changed_within.iter();
        let was_changed = self.was_changed_between || turns.any(|it| !ran_commands(it));
        !self.is_as_before(mode) && (was_changed || !is_as_left)
    }
}

/// The permission bits that each of these files has now.
pub(crate) fn modes(results: &Results, files: &[FileHistory]) -> Result<Vec<Option<u32>>, Suspend> {
    let paths = files.iter().map(|it| it.path.into()).collect();
    let found = match results.ask(Op::Modes(Modes { paths }))? {
        Ok(Returned::Document { value, .. }) => value,
        _ => &Value::Null,
    };
    let mode = |at: usize| u32::try_from(found[at].as_u64()?).ok();
    Ok((0..files.len()).map(mode).collect())
}

/// The bytes of a version of the file at `path`.
pub(crate) fn bytes(changes: &Changes, path: &str, version: &Version) -> Result<Vec<u8>, Error> {
    let damaged = || {
        Error::new(
            Code::Storage,
            format!("the record of what {path} held is damaged"),
        )
    };
    changes.bytes(&version.digest).ok_or_else(damaged)
}

/// Gives each file what it had before.
pub(crate) fn restore(
    results: &Results,
    changes: &Changes,
    files: &[FileHistory],
) -> Result<(), Suspend> {
    let made = BTreeSet::from_iter(files.iter().flat_map(|file| &file.made));
    let mut request = Replacements {
        changes: Vec::new(),
        prune: made.into_iter().rev().map(|it| (*it).clone()).collect(),
    };
    for FileHistory {
        path, before, now, ..
    } in files
    {
        let expected = match now {
            OnDisk::Nothing if before.is_none() => continue,
            OnDisk::File(chunk) => Expected::Stamp(chunk.stamp.clone()),
            OnDisk::Nothing | OnDisk::Other => Expected::Absent,
        };
        let contents = match before {
            Some(version) => Some(NewContents {
                bytes: bytes(changes, path, version)?,
                mode: version.mode,
            }),
            None => None,
        };
        request.changes.push(FileChange {
            path: (*path).into(),
            expected,
            contents,
            removed_as: None,
        });
    }
    let failed = |why: &Failure| Error::new(Code::Storage, format!("cannot put back {why}"));
    results
        .ask(Op::ReplaceAll(request))?
        .as_ref()
        .map_err(failed)?;
    Ok(())
}
