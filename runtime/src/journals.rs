//! The files that sessions are kept in: locked, so that one process writes each, and appended to.
//! What their lines mean is the core's business.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use bingo_core::io::{Failure, FailureKind, Outcome, Returned};

use crate::descriptors::move_above_select_limit;
use crate::files::{make_private_parent, open_to_lock};
use crate::{done, failure};

/// The files that this process has locked, by the path that the core gave.
#[derive(Default)]
pub(crate) struct Journals {
    open: HashMap<String, Journal>,
}

struct Journal {
    /// Shared with the thread that syncs it.
    file: Arc<File>,
    /// A new file survives a power cut only once its directory has been synced too.
    is_new: bool,
}

impl Journals {
    /// Opens a file and takes its lock, without waiting. The OS frees the lock if the process dies.
    pub(crate) fn lock(&mut self, path: String, create: bool) -> Outcome {
        if create {
            make_private_parent(&path).map_err(failure)?;
        }
        loop {
            let file = open_locked(&path, create)?;
            let metadata = file.metadata().map_err(failure)?;
            // It may have been deleted between the opening and the locking.
            if metadata.nlink() == 0 {
                continue;
            }
            let journal = Journal {
                file: Arc::new(move_above_select_limit(file)),
                is_new: metadata.len() == 0,
            };
            self.open.insert(path, journal);
            return Ok(Returned::Nothing);
        }
    }

    fn get(&mut self, path: &str) -> Result<&mut Journal, Failure> {
        self.open
            .get_mut(path)
            .ok_or_else(|| Failure::new(FailureKind::Other, "it is not locked"))
    }

    /// Once this returns, the bytes survive the death of the process, but not yet a power cut.
    pub(crate) fn append(&mut self, path: &str, bytes: &[u8]) -> Outcome {
        done(self.get(path)?.file.write_all(bytes))
    }

    /// Gives the blocking work that puts a file on the disk, for a thread to run.
    pub(crate) fn syncer(
        &mut self,
        path: &str,
    ) -> Result<impl FnOnce() -> Outcome + Send + use<>, Failure> {
        let journal = self.get(path)?;
        let file = journal.file.clone();
        let directory = if std::mem::take(&mut journal.is_new) {
            Path::new(path).parent().map(Path::to_owned)
        } else {
            None
        };
        Ok(move || {
            file.sync_data().map_err(failure)?;
            if let Some(directory) = directory
                && let Ok(directory) = File::open(directory)
            {
                // Some file systems cannot sync a directory.
                let _ = directory.sync_all();
            }
            Ok(Returned::Nothing)
        })
    }

    pub(crate) fn truncate(&mut self, path: &str, length: u64) -> Outcome {
        done(self.get(path)?.file.set_len(length))
    }

    /// Frees the lock, if it is held. A child that is being started has a copy of the descriptor
    /// for a moment, so closing it would not be enough.
    pub(crate) fn unlock(&mut self, path: &str) -> Outcome {
        match self.open.remove(path) {
            Some(journal) => done(journal.file.unlock()),
            None => Ok(Returned::Nothing),
        }
    }
}

fn open_locked(path: &str, create: bool) -> Result<File, Failure> {
    let file = open_to_lock(path, create)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(Failure::new(
            FailureKind::Locked,
            "another process holds it",
        )),
        Err(TryLockError::Error(error)) => Err(failure(error)),
    }
}
