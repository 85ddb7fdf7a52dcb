//! The steps that `Edit` and `Write` share: read the file, change its bytes, and replace it if it
//! is still the same.
//!
//! Two checks keep a call from undoing someone else's work. The runtime replaces the file only if
//! it has the stamp that this job read. And a change that [overwrites](Change::OVERWRITES) is
//! refused if the file has changed since the model last saw it.

mod diff;

use super::{Cx, Finished, INTERRUPTED, Job, Plan, Step, locate};
use crate::frame::{Preview, ToolOutput};
use crate::io::{Chunk, Expected, FailureKind, Op, Outcome, Returned};
use crate::permission::{Access, Policy, Use};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::util::path;

/// The largest file that is changed, in bytes. All of it is held in memory.
pub(crate) const FILE_LIMIT: u64 = 64 << 20;

/// What a tool does to a file's bytes. It is pure, so a permission question can preview it.
pub(super) trait Change: Send {
    /// Whether it replaces what the model has not seen, if the file changed since it was read.
    const OVERWRITES: bool;

    /// `old` is `None` if there is no such file. An error goes to the model, after the file's path.
    fn apply(&self, old: Option<&[u8]>) -> Result<Changed, String>;
}

/// What a [`Change`] made of a file.
pub(super) struct Changed {
    /// All of the new file.
    pub bytes: Vec<u8>,
    /// What to tell the model once it is written, after the file's path.
    pub report: String,
}

/// Plans a call that applies `change` to the file that the model calls `file_path`.
pub(super) fn plan(
    policy: &Policy,
    file_path: &str,
    change: impl Change + 'static,
) -> Result<Plan, String> {
    let path = locate(policy, file_path)?;
    let job = Rewrite {
        path: path.clone(),
        change,
        stage: Stage::Reading,
    };
    Plan::new(Access::Path(path, Use::Write), job)
}

struct Rewrite<C> {
    /// As the model wrote it until the job starts, and the real path from then on.
    path: String,
    change: C,
    stage: Stage,
}

/// The operation that the job waits for.
enum Stage {
    Reading,
    Writing {
        /// Held back until the write has succeeded.
        report: String,
        /// Whether the model will have seen all that is in the new file. If not, the new stamp is
        /// not recorded, so that a later `Write` is still refused.
        is_known: bool,
    },
}

impl<C: Change> Rewrite<C> {
    /// Applies the change to what was read, and starts the write.
    fn write(&mut self, cx: &mut Cx, old: Option<Chunk>) -> Step {
        let is_stale = match (&old, cx.stamps.get(&self.path)) {
            (Some(old), Some(seen)) => old.stamp != *seen,
            _ => false,
        };
        if is_stale && C::OVERWRITES {
            return Step::error(format!(
                "{} has changed since it was read, so it was not overwritten. Read it again first.",
                self.path
            ));
        }
        if old.as_ref().is_some_and(|old| old.size > FILE_LIMIT) {
            return Step::error(format!(
                "{} is over the limit of 64 MiB for an edit.",
                self.path
            ));
        }
        let changed = match self.apply(old.as_ref().map(|old| old.bytes.as_slice())) {
            Ok(changed) => changed,
            Err(message) => return Step::error(message),
        };
        self.stage = Stage::Writing {
            report: changed.report,
            is_known: !is_stale,
        };
        cx.start(Op::Replace {
            path: self.path.clone(),
            bytes: changed.bytes,
            expected: old.map_or(Expected::Absent, |old| Expected::Stamp(old.stamp)),
        })
    }

    fn apply(&self, old: Option<&[u8]>) -> Result<Changed, String> {
        self.change
            .apply(old)
            .map_err(|why| format!("{}: {why}", self.path))
    }

    /// The call's result, if this outcome is that of a write that succeeded.
    fn written(&self, outcome: &Outcome) -> Option<Finished> {
        let Stage::Writing { report, is_known } = &self.stage else {
            return None;
        };
        let Ok(Returned::Text(stamp)) = outcome else {
            return None;
        };
        let output = ToolOutput::ok(format!("{}: {report}", self.path));
        Some(if *is_known {
            Finished::stamped(output, &self.path, stamp)
        } else {
            output.into()
        })
    }
}

impl<C: Change> Job for Rewrite<C> {
    fn start(&mut self, cx: &mut Cx) -> Step {
        self.path = cx.real_path(&self.path);
        cx.start(Op::Read {
            path: self.path.clone(),
            offset: 0,
            limit: FILE_LIMIT,
        })
    }

    fn wake(&mut self, cx: &mut Cx, wake: Wake) -> Step {
        if let Wake::Done(outcome) = &wake
            && let Some(finished) = self.written(outcome)
        {
            return Step::Done(finished);
        }
        match (&self.stage, wake) {
            (Stage::Reading, Wake::Done(Ok(Returned::Chunk(old)))) => self.write(cx, Some(old)),
            (Stage::Reading, Wake::Done(Err(failure))) if failure.kind == FailureKind::NotFound => {
                self.write(cx, None)
            }
            (_, wake) => Step::failed(&format!("change {}", self.path), wake),
        }
    }

    // The write may have beaten the interrupt, and then the model must hear that the file changed.
    fn stopped(&mut self, outcome: Outcome) -> Finished {
        self.written(&outcome)
            .unwrap_or_else(|| ToolOutput::error(INTERRUPTED).into())
    }

    fn preview(&self, cwd: &str, old: Option<&[u8]>) -> Result<Option<Preview>, String> {
        let changed = self.apply(old)?;
        let unified = diff::unified(path::shown(cwd, &self.path), old, &changed.bytes);
        Ok(Some(Preview::Diff { unified }))
    }
}

/// Writes `text`, giving the bare LF of its `n`th line, from 0, a CR if `wants_cr(n)`.
pub(super) fn push_with_endings(out: &mut Vec<u8>, text: &str, wants_cr: impl Fn(usize) -> bool) {
    for (n, line) in text.split_inclusive('\n').enumerate() {
        match line.strip_suffix('\n') {
            Some(bare) if !bare.ends_with('\r') && wants_cr(n) => {
                out.extend_from_slice(bare.as_bytes());
                out.extend_from_slice(b"\r\n");
            }
            _ => out.extend_from_slice(line.as_bytes()),
        }
    }
}
