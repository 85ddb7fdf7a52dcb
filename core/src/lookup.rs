//! Lets a job of a few dependent operations be written as one straight function.
//!
//! The core cannot wait, and a state machine for "read this file, then that one" would bury three
//! lines of logic. So the function asks for outcomes with `?`. When one is not known yet it is
//! suspended, the operation is performed, and the function is run again from its start. It must
//! therefore be cheap, and must change nothing by itself.
//!
//! ```text
//! fn first_line(results: &Results, path: &str) -> Result<String, Suspend> {
//!     let text = results.text(path, 4096)?; // Suspends once, and then goes on.
//!     ...
//! }
//! ```

use core::cell::Cell;

use crate::frame::Error;
use crate::io::{Failure, FailureKind, FileKind, Id, Op, Outcome, Resolved, Returned};
use crate::prelude::*;
use crate::scheduler::{Scheduler, Wake};
use crate::util::path;

/// Runs one such function to its end, over as many inputs as that takes.
#[derive(Default)]
pub(crate) struct Lookup {
    results: Results,
    /// The operation that is under way.
    asked: Option<(Id, Op)>,
}

/// The operations that have been performed, with their outcomes. Each is performed once, so every
/// run of the function sees the same world.
#[derive(Default)]
pub(crate) struct Results {
    known: Vec<(Op, Outcome)>,
    /// Where the last answer was. Each run asks in the same order, so the next is likely to follow
    /// it.
    last: Cell<usize>,
}

/// Why the function has no result.
pub(crate) enum Suspend {
    /// It needs the outcome of this operation first.
    Need(Box<Op>),
    /// It has failed for good.
    Fail(Error),
}

impl From<Error> for Suspend {
    fn from(error: Error) -> Suspend {
        Suspend::Fail(error)
    }
}

impl Lookup {
    /// Gives the function's result, or `None` while it waits for an operation.
    pub(crate) fn run<T>(
        &mut self,
        scheduler: &mut Scheduler,
        function: impl FnOnce(&Results) -> Result<T, Suspend>,
    ) -> Option<Result<T, Error>> {
        if self.asked.is_some() {
            return None;
        }
        match function(&self.results) {
            Ok(result) => Some(Ok(result)),
            Err(Suspend::Fail(error)) => Some(Err(error)),
            Err(Suspend::Need(op)) => {
                self.asked = Some((scheduler.start((*op).clone()), *op));
                None
            }
        }
    }

    pub(crate) fn waits_for(&self) -> Option<Id> {
        self.asked.as_ref().map(|(id, _)| *id)
    }

    /// The operation that it waits for.
    pub(crate) fn asked(&self) -> Option<&(Id, Op)> {
        self.asked.as_ref()
    }

    /// Keeps the outcome of the operation that it waits for. Other news is dropped.
    pub(crate) fn record(&mut self, id: Id, wake: Wake) {
        if let Wake::Done(outcome) = wake
            && let Some((_, op)) = self.asked.take_if(|(asked, _)| *asked == id)
        {
            self.results.known.push((op, outcome));
        }
    }
}

impl Results {
    /// The outcome of an operation, once it has been performed.
    pub(crate) fn ask(&self, op: Op) -> Result<&Outcome, Suspend> {
        let from = self.last.get();
        let mut places = (from..self.known.len()).chain(0..from);
        let Some(at) = places.find(|&at| self.known[at].0 == op) else {
            return Err(Suspend::Need(Box::new(op)));
        };
        self.last.set(at);
        Ok(&self.known[at].1)
    }

    /// Where each path leads. To a runtime that has no file system, every one is missing.
    pub(crate) fn resolve(&self, paths: Vec<String>) -> Result<Vec<Resolved>, Suspend> {
        let missing = |path: &String| Resolved {
            path: path::normalize(path),
            kind: FileKind::Missing,
        };
        match self.ask(Op::Resolve(paths.clone()))? {
            Ok(Returned::Resolved(found)) if found.len() == paths.len() => Ok(found.clone()),
            Err(failure) if failure.kind == FailureKind::Unsupported => {
                Ok(paths.iter().map(missing).collect())
            }
            outcome => {
                let failure = Failure::of(outcome.clone());
                Err(Error::invalid(format!("cannot resolve {failure}")).into())
            }
        }
    }

    /// Like [`Results::resolve`], but one that cannot be resolved, such as a loop of symlinks, is
    /// `None` and no failure.
    pub(crate) fn resolve_each(
        &self,
        paths: Vec<String>,
    ) -> Result<Vec<Option<Resolved>>, Suspend> {
        match self.resolve(paths.clone()) {
            Ok(found) => Ok(found.into_iter().map(Some).collect()),
            Err(Suspend::Fail(_)) if paths.len() <= 1 => Ok(vec![None; paths.len()]),
            Err(Suspend::Fail(_)) => {
                let (first, second) = paths.split_at(paths.len() / 2);
                Ok([
                    self.resolve_each(first.into())?,
                    self.resolve_each(second.into())?,
                ]
                .concat())
            }
            Err(need) => Err(need),
        }
    }

    /// What is at the end of a path's symlinks.
    pub(crate) fn kind(&self, path: &str) -> Result<FileKind, Suspend> {
        let found = self.resolve(vec![path.into()])?.pop();
        Ok(found.map_or(FileKind::Missing, |found| found.kind))
    }

    /// A text file of at most `limit` bytes, or why it cannot be read.
    pub(crate) fn text(&self, path: &str, limit: u64) -> Result<Result<&str, Failure>, Suspend> {
        let path = path.into();
        Ok(match self.ask(Op::ReadText { path, limit })? {
            Ok(Returned::Text(text)) => Ok(text),
            outcome => Err(Failure::of(outcome.clone())),
        })
    }
}
