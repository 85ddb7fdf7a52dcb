//! Lets a job of a few dependent operations be written as one straight function.
//!
//! The function asks for outcomes with `?`. When one is not known yet it halts, the operation is
//! performed, and the function is run again from its start. So it must be cheap, and must change
//! nothing by itself.

use crate::frame::Error;
use crate::io::{Failure, FailureKind, FileKind, Id, Op, Outcome, Resolved, Returned};
use crate::prelude::*;
use crate::scheduler::{Scheduler, Wake};

#[derive(Default)]
pub(crate) struct Results(Vec<(Op, Outcome)>);

pub(crate) enum Suspend {
    Need(Box<Op>),
    Fail(Error),
}

impl From<Error> for Suspend {
    fn from(error: Error) -> Suspend {
        Suspend::Fail(error)
    }
}

impl Results {
    pub(crate) fn ask(&self, op: Op) -> Result<&Outcome, Suspend> {
        self.0
            .iter()
            .find(|(known, _)| *known == op)
            .map(|(_, outcome)| outcome)
            .ok_or(Suspend::Need(Box::new(op)))
    }

    pub(crate) fn resolve(&self, paths: Vec<String>) -> Result<Vec<Resolved>, Suspend> {
        match self.ask(Op::Resolve(paths.clone()))? {
            Ok(Returned::Resolved(resolved)) if resolved.len() == paths.len() => {
                Ok(resolved.clone())
            }
            Err(Failure {
                kind: FailureKind::Unsupported,
                ..
            }) => Ok(paths
                .iter()
                .map(|path| Resolved {
                    path: crate::util::path::normalize(path),
                    kind: FileKind::Missing,
                })
                .collect()),
            outcome => Err(Error::invalid(format!(
                "cannot resolve {}",
                Failure::of(outcome.clone())
            ))
            .into()),
        }
    }

    /// What is at the end of a path's symlinks.
    pub(crate) fn kind(&self, path: &str) -> Result<FileKind, Suspend> {
        let found = self.resolve(vec![path.into()])?.pop();
        Ok(found.map_or(FileKind::Missing, |found| found.kind))
    }

    /// A text file, or why it cannot be read.
    pub(crate) fn text(&self, path: &str, limit: u64) -> Result<Result<&str, Failure>, Suspend> {
        Ok(
            match self.ask(Op::ReadText {
                path: path.into(),
                limit,
            })? {
                Ok(Returned::Text(text)) => Ok(text),
                outcome => Err(Failure::of(outcome.clone())),
            },
        )
    }
}

/// The facts so far, and the operation that is finding out the next.
#[derive(Default)]
pub(crate) struct Lookup {
    results: Results,
    asked: Option<(Id, Op)>,
}

impl Lookup {
    /// Gives the function's result, or `None` while it waits for a fact.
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

    pub(crate) fn record(&mut self, id: Id, wake: Wake) {
        if let (Wake::Done(outcome), true) = (wake, self.waits_for() == Some(id)) {
            self.results
                .0
                .extend(self.asked.take().map(|(_, op)| (op, outcome)));
        }
    }
}
