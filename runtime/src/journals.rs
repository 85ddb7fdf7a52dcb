//! Locked files that are only appended to.

use std::collections::HashMap;
use std::fs::{File, OpenOptions, TryLockError};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;

use bingo_core::io::{Failure, FailureKind, Outcome, Returned};

use crate::descriptors::move_above_select_limit;
use crate::failure;
use crate::files::{done, make_private_parent};

#[derive(Default)]
pub(crate) struct Journals {
    open: HashMap<String, Journal>,
}

struct Journal {
    file: Arc<File>,
    /// A new file survives a power cut only once its directory has been synced too.
    is_new: bool,
}

impl Journals {
    pub(crate) fn lock(&mut self, path: String, create: bool) -> Outcome {
        if create {
            make_private_parent(&path).map_err(failure)?;
        }
        loop {
            let file = OpenOptions::new()
                .append(true)
                .create(create)
                .mode(0o600)
                .custom_flags(libc::O_NONBLOCK)
                .open(&path)
                .map_err(failure)?;
            file.try_lock().map_err(|error| match error {
                TryLockError::WouldBlock => {
                    Failure::new(FailureKind::Locked, "another process holds it")
                }
                TryLockError::Error(error) => failure(error),
            })?;
            // It may have been deleted between the opening and the locking.
            let found = file.metadata().map_err(failure)?;
            if found.nlink() > 0 {
                self.open.insert(
                    path,
                    Journal {
                        file: Arc::new(move_above_select_limit(file)),
                        is_new: found.len() == 0,
                    },
                );
                return Ok(Returned::Nothing);
            }
        }
    }

    fn get(&mut self, path: &str) -> Result<&mut Journal, Failure> {
        self.open
            .get_mut(path)
            .ok_or_else(|| Failure::new(FailureKind::Other, "it is not locked"))
    }

    pub(crate) fn append(&mut self, path: &str, bytes: &[u8]) -> Outcome {
        done(self.get(path)?.file.write_all(bytes))
    }

    /// The blocking work that puts a file on the disk.
    pub(crate) fn syncer(
        &mut self,
        path: &str,
    ) -> Result<impl FnOnce() -> Outcome + Send + use<>, Failure> {
        let journal = self.get(path)?;
        let (file, directory) = (
            journal.file.clone(),
            Path::new(path)
                .parent()
                .filter(|_| std::mem::take(&mut journal.is_new))
                .map(Path::to_owned),
        );
        Ok(move || {
            file.sync_data().map_err(failure)?;
            // Some file systems cannot sync a directory.
            let _ = directory.map(|directory| File::open(directory)?.sync_all());
            Ok(Returned::Nothing)
        })
    }

    pub(crate) fn truncate(&mut self, path: &str, length: u64) -> Outcome {
        done(self.get(path)?.file.set_len(length))
    }

    /// A child that is being started holds a copy of the descriptor for a moment, so closing it
    /// would not be enough.
    pub(crate) fn unlock(&mut self, path: &str) -> Outcome {
        done(
            self.open
                .remove(path)
                .map_or(Ok(()), |journal| journal.file.unlock()),
        )
    }
}
