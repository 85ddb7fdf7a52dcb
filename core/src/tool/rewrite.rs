//! The steps that `Edit` and `Write` share: read the file, change its bytes, and replace it if it
//! is still the same.

use super::{Cx, Finished, INTERRUPTED, Job, Plan, Step, locate};
use crate::frame::{Preview, ToolOutput};
use crate::io::{Chunk, Expected, FailureKind, Op, Outcome, Returned};
use crate::permission::{Access, Policy, Use};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::util::text::{clip, lossy};

pub(crate) const FILE_LIMIT: u64 = 64 << 20;
const DIFF_BYTES: usize = 256 << 10;

pub(super) trait Change: Send {
    /// Whether it replaces what the model has not seen, if the file changed since it was read.
    const OVERWRITES: bool;

    /// The new bytes, and what to tell the model.
    fn apply(&self, old: Option<&[u8]>) -> Result<(Vec<u8>, String), String>;
}

pub(super) fn plan(
    policy: &Policy,
    file_path: &str,
    change: impl Change + 'static,
) -> Result<Plan, String> {
    let path = locate(policy, file_path)?;
    Plan::new(
        Access::Path(path.clone(), Use::Write),
        Rewrite {
            path,
            change,
            stage: Stage::Reading,
        },
    )
}

struct Rewrite<C> {
    path: String,
    change: C,
    stage: Stage,
}

enum Stage {
    Reading,
    /// `is_known` holds if the model will have seen all that is in the new file.
    Writing {
        report: String,
        is_known: bool,
    },
}

impl<C: Change> Rewrite<C> {
    fn write(&mut self, cx: &mut Cx, old: Option<Chunk>) -> Step {
        let is_stale = old
            .as_ref()
            .zip(cx.stamps.get(&self.path))
            .is_some_and(|(old, seen)| old.stamp != *seen);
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
        match self
            .change
            .apply(old.as_ref().map(|old| old.bytes.as_slice()))
        {
            Err(why) => Step::error(format!("{}: {why}", self.path)),
            Ok((bytes, report)) => {
                self.stage = Stage::Writing {
                    report,
                    is_known: !is_stale,
                };
                let expected = old.map_or(Expected::Absent, |old| Expected::Stamp(old.stamp));
                cx.start(Op::Replace {
                    path: self.path.clone(),
                    bytes,
                    expected,
                })
            }
        }
    }

    fn written(&self, outcome: &Outcome) -> Option<Finished> {
        let (Stage::Writing { report, is_known }, Ok(Returned::Text(stamp))) =
            (&self.stage, outcome)
        else {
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
        match (&self.stage, wake) {
            (Stage::Reading, Wake::Done(Ok(Returned::Chunk(old)))) => self.write(cx, Some(old)),
            (Stage::Reading, Wake::Done(Err(failure))) if failure.kind == FailureKind::NotFound => {
                self.write(cx, None)
            }
            (_, wake) => {
                let written = if let Wake::Done(outcome) = &wake {
                    self.written(outcome)
                } else {
                    None
                };
                written.map_or_else(
                    || Step::failed(&format!("change {}", self.path), wake),
                    Step::Done,
                )
            }
        }
    }

    fn stopped(&mut self, outcome: Outcome) -> Finished {
        self.written(&outcome)
            .unwrap_or_else(|| ToolOutput::error(INTERRUPTED).into())
    }

    fn preview(&self, cwd: &str, old: Option<&[u8]>) -> Result<Option<Preview>, String> {
        let (new, _) = self
            .change
            .apply(old)
            .map_err(|why| format!("{}: {why}", self.path))?;
        let name = crate::util::path::shown(cwd, &self.path);
        Ok(Some(Preview::Diff {
            unified: diff(name, old, &new),
        }))
    }
}

fn diff(name: &str, old: Option<&[u8]>, new: &[u8]) -> String {
    let (old_name, old) = old.map_or(("/dev/null", &[][..]), |old| (name, old));
    let same_start = old
        .iter()
        .zip(new)
        .take_while(|(old, new)| old == new)
        .count();
    let same_end = old[same_start..]
        .iter()
        .rev()
        .zip(new[same_start..].iter().rev())
        .take_while(|(old, new)| old == new)
        .count();
    // Comparing takes time by the product of the two sides.
    if old.len().min(new.len()) - same_start - same_end > DIFF_BYTES {
        return format!(
            "--- {old_name}\n+++ {name}\n[The change is too large to show: {} bytes become {}.]\n",
            old.len(),
            new.len()
        );
    }
    let (old, new) = (lossy(old), lossy(new));
    let unified = similar::TextDiff::from_lines(&old, &new)
        .unified_diff()
        .header(old_name, name)
        .to_string();
    clip(&unified, DIFF_BYTES).into()
}

/// Writes `text`, giving its `n`th bare LF a CR if `wants_cr(n)`.
pub(super) fn push_with_endings(out: &mut Vec<u8>, text: &str, wants_cr: impl Fn(usize) -> bool) {
    for (n, line) in text.split_inclusive('\n').enumerate() {
        match line
            .strip_suffix('\n')
            .filter(|bare| !bare.ends_with('\r') && wants_cr(n))
        {
            Some(bare) => out.extend(bare.bytes().chain(*b"\r\n")),
            None => out.extend_from_slice(line.as_bytes()),
        }
    }
}
