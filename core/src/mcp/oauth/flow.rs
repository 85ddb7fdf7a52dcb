//! Runs the steps of a sign-in as one [`Lookup`], with a time limit on each operation, and frees
//! the store's lock however they end.

use core::fmt::Display;

use crate::frame::{Code, Error};
use crate::io::{Failure, Id, Op, Returned, Time};
use crate::lookup::{Lookup, Results, Suspend};
use crate::prelude::*;
use crate::scheduler::{Scheduler, Wake};

const REQUEST_MS: u64 = 15_000;
/// Its holder makes one request, and then each other process only reads.
const LOCK_MS: u64 = 60_000;
/// How long a person has in the browser.
const PERSON_MS: u64 = 600_000;

#[derive(Default)]
pub(super) struct Flow {
    lookup: Lookup,
    /// The operation that holds the store's lock.
    lock: Option<Id>,
    /// When the present function first ran.
    started: Option<Time>,
}

/// What the steps see of the world. It is the same each time that they run.
#[derive(Clone, Copy)]
pub(super) struct Cx<'a> {
    pub results: &'a Results,
    pub now: Time,
}

impl Flow {
    /// `None` while it waits. Once there is a result, another function may follow.
    pub(super) fn run<T>(
        &mut self,
        scheduler: &mut Scheduler,
        steps: impl FnOnce(Cx) -> Result<T, Suspend>,
    ) -> Option<Result<T, Error>> {
        if self.lookup.waits_for().is_some() {
            return None;
        }
        let now = *self.started.get_or_insert(scheduler.now);
        let result = self
            .lookup
            .run(scheduler, |results| steps(Cx { results, now }));
        match self.lookup.asked() {
            Some((id, Op::FetchJson(_))) => scheduler.alarm(*id, REQUEST_MS),
            Some((id, Op::HoldLock(_))) => scheduler.alarm(*id, LOCK_MS),
            Some((id, Op::AwaitRedirect(_))) => scheduler.alarm(*id, PERSON_MS),
            Some(_) => {}
            None => {
                self.started = None;
                if let Some(lock) = self.lock.take() {
                    scheduler.abandon(lock);
                }
            }
        }
        result
    }

    pub(super) fn waits_for(&self, id: Id) -> bool {
        self.lookup.waits_for() == Some(id)
    }

    pub(super) fn holds_lock(&self) -> bool {
        self.lock.is_some()
    }

    pub(super) fn wake(&mut self, scheduler: &mut Scheduler, id: Id, wake: Wake) {
        match (wake, self.lookup.asked()) {
            _ if !self.waits_for(id) => {}
            (Wake::Alarm, _) => scheduler.cancel(id),
            (Wake::Output(..), Some((_, Op::HoldLock(_))))
                if scheduler.until_alarm(id).is_some() =>
            {
                // This takes its alarm away.
                scheduler.hand_over(id, scheduler.owner);
                self.lock = Some(id);
                self.lookup.record(id, Wake::Done(Ok(Returned::Nothing)));
            }
            (wake, _) => self.lookup.record(id, wake),
        }
    }

    pub(super) fn abandon(self, scheduler: &mut Scheduler) {
        for id in self.lookup.waits_for().into_iter().chain(self.lock) {
            scheduler.abandon(id);
        }
    }
}

impl<'a> Cx<'a> {
    /// What an operation returns. If it fails, so does the flow: `doing` completes "cannot".
    pub(super) fn perform(self, op: Op, doing: &str) -> Result<&'a Returned, Suspend> {
        let outcome = self.results.ask(op)?.as_ref();
        outcome.map_err(|failure| fault(format!("cannot {doing}: {failure}")))
    }

    /// The same for one that returns a document.
    pub(super) fn document(self, op: Op, doing: &str) -> Result<&'a Value, Suspend> {
        match self.perform(op, doing)? {
            Returned::Document { value, .. } => Ok(value),
            other => Err(fault(Failure::of(Ok(other.clone())))),
        }
    }
}

/// An end that may pass, such as a server that is down.
pub(super) fn fault(why: impl Display) -> Suspend {
    Error::new(Code::ToolFailed, why).into()
}

/// An end that trying again would not mend: a refusal, or a failed check.
pub(super) fn refusal(why: impl Display) -> Suspend {
    Error::new(Code::AuthRequired, why).into()
}
