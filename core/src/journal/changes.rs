//! The record of what the file tools of a session and its subagents have changed.
//!
//! It is a file of JSON lines beside the journals. A write is recorded before it happens, with the
//! file's earlier bytes unless the record has them, and with the one span that differs afterwards.
//! So every version can be rebuilt, and a large file that is edited often is stored once.

use super::seq_of;
use crate::io::{Addition, Op, base64_text};
use crate::prelude::*;
use crate::util::hash::digest;
use crate::util::json::to_json;
use crate::util::text::shared_ends;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Entry {
    /// These files are about to be written, as one.
    Writing {
        turn: String,
        /// The item of the prompt that last steered that turn, if one has.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        prompt: Option<String>,
        files: Vec<Edit>,
    },
    /// The write of the files with this [`Edit::mark`] has succeeded.
    Written(String),
    /// All before this has been put back.
    Undone,
}

/// One write of one file.
#[derive(Serialize, Deserialize)]
pub(crate) struct Edit {
    /// Its real path.
    pub path: String,
    /// `None` where there is no file.
    pub before: Option<Version>,
    pub after: Option<Version>,
    /// The directories that are made for it, innermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub made: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Version {
    pub digest: String,
    /// Its permission bits, if they are known.
    pub mode: Option<u32>,
    /// `None` if an earlier entry has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    bytes: Option<Bytes>,
}

/// The bytes of a version, less those at each end that the version before it has too.
#[derive(Serialize, Deserialize)]
struct Bytes {
    shared: (usize, usize),
    #[serde(with = "base64_text")]
    between: Vec<u8>,
}

impl Version {
    /// `base` is the version before it in the same edit.
    pub(crate) fn new(
        bytes: &[u8],
        mode: Option<u32>,
        base: &[u8],
        is_stored: impl Fn(&str) -> bool,
    ) -> Version {
        let digest = digest(bytes);
        let bytes = (!is_stored(&digest)).then(|| {
            let shared = shared_ends(base, bytes);
            let between = bytes[shared.0..bytes.len() - shared.1].into();
            Bytes { shared, between }
        });
        Version {
            digest,
            mode,
            bytes,
        }
    }
}

impl Edit {
    /// Tells one write from those that run beside it.
    pub(crate) fn mark(&self) -> String {
        format!("{} {}", digest_of(&self.after).unwrap_or("-"), self.path)
    }
}

pub(crate) fn digest_of(version: &Option<Version>) -> Option<&str> {
    version.as_ref().map(|it| it.digest.as_str())
}

impl Entry {
    /// Adds it to the record at `path`. The newline before it ends a line that a crash has torn.
    pub(crate) fn add_to(&self, path: &str) -> Op {
        Op::Add(Addition {
            path: path.into(),
            bytes: [b"\n", &*to_json(self)].concat(),
            sync: matches!(self, Entry::Writing { .. }),
        })
    }
}

/// A record as it was read.
#[derive(Default)]
pub(crate) struct Changes {
    pub writes: Vec<Write>,
    /// How many of those have been undone.
    pub undone: usize,
    /// Whether a write since then has lost its entry.
    pub is_damaged: bool,
}

pub(crate) struct Write {
    /// The root session's.
    pub turn: String,
    /// The `seq` at which the prompt that it followed came.
    pub prompted_at: u64,
    pub edit: Edit,
    /// If not, it failed, or the process died around it.
    pub is_confirmed: bool,
}

impl Changes {
    /// A torn line is passed over: its write never began.
    pub(crate) fn read(record: &[u8]) -> Changes {
        let mut changes = Changes::default();
        // The latest writes with each mark.
        let mut latest = BTreeMap::new();
        for line in record.split(|&byte| byte == b'\n') {
            match serde_json::from_slice(line) {
                Ok(Entry::Writing {
                    turn,
                    prompt,
                    files,
                }) => {
                    let start = changes.writes.len();
                    latest.extend(
                        files
                            .first()
                            .map(|it| (it.mark(), start..start + files.len())),
                    );
                    let write = |edit| Write {
                        turn: turn.clone(),
                        prompted_at: seq_of(prompt.as_ref().unwrap_or(&turn)),
                        edit,
                        is_confirmed: false,
                    };
                    changes.writes.extend(files.into_iter().map(write));
                }
                Ok(Entry::Written(mark)) => {
                    let writes = latest.get(&mark).cloned();
                    changes.is_damaged |= writes.is_none();
                    for write in &mut changes.writes[writes.unwrap_or_default()] {
                        write.is_confirmed = true;
                    }
                }
                Ok(Entry::Undone) => {
                    changes.undone = changes.writes.len();
                    changes.is_damaged = false;
                }
                Err(_) => {}
            }
        }
        changes
    }

    /// The files that have been written, whether or not that has been undone.
    pub(crate) fn paths(&self) -> BTreeSet<&str> {
        let written = self.writes.iter().filter(|it| it.is_confirmed);
        written.map(|it| it.edit.path.as_str()).collect()
    }

    /// The bytes with this digest. `None` if the record is damaged.
    pub(crate) fn bytes(&self, wanted: &str) -> Option<Vec<u8>> {
        // Each version rests on one that comes before it, so one pass backwards finds them all.
        let mut chain = Vec::new();
        let mut sought = Some(wanted);
        for Edit { before, after, .. } in self.writes.iter().rev().map(|it| &it.edit) {
            for (version, base) in [(after, digest_of(before)), (before, None)] {
                if let Some(Version {
                    digest,
                    bytes: Some(bytes),
                    ..
                }) = version
                    && sought == Some(digest)
                {
                    chain.push(bytes);
                    sought = base;
                }
            }
        }
        let mut whole = Vec::new();
        for Bytes {
            shared: (start, end),
            between,
        } in chain.into_iter().rev()
        {
            let end = whole.len().checked_sub(*end).filter(|end| start <= end)?;
            whole.splice(*start..end, between.iter().copied());
        }
        (digest(&whole) == wanted).then_some(whole)
    }
}
