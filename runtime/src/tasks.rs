//! The ways in which an operation can run, and its channels to and from the machine.
//!
//! Each way ends in exactly one [`Report::Done`], as the core's contract demands, so the code that
//! performs an operation only has to produce an [`Outcome`].

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_channel::{Receiver, Sender};
use bingo_core::io::{Failure, FailureKind, Id, Input, Outcome, Report};
use smol::LocalExecutor;
use smol::future::FutureExt;

use crate::pool::Pool;

/// What the machine can say to an operation under way.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Control {
    /// Report the next piece of an HTTP body.
    More,
    /// Stop early, and close as cancelled.
    Cancel,
}

/// Sends one operation's reports to the machine.
pub(crate) struct Reporter {
    pub id: Id,
    inbox: Sender<Input>,
}

impl Reporter {
    /// One for the same operation, whose reports go to the receiver and not to the machine.
    pub(crate) fn diverted(&self) -> (Reporter, Receiver<Input>) {
        let (inbox, reports) = async_channel::bounded(1);
        (Reporter { id: self.id, inbox }, reports)
    }

    /// Waits while the inbox is full, so no operation runs far ahead of the machine.
    pub(crate) async fn report(&self, report: Report) {
        // The inbox closes only when the run is over.
        let _ = self.inbox.send(Input::Report(self.id, report)).await;
    }
}

/// The operations that have started and whose closing the machine has yet to see.
pub(crate) struct Tasks {
    executor: Rc<LocalExecutor<'static>>,
    inbox: Sender<Input>,
    /// The reports of operations that were done on the spot. They bypass the inbox, because the
    /// loop that empties it cannot also wait for room in it.
    ready: VecDeque<Input>,
    /// Only the operations that listen for a [`Control`] have an entry.
    controls: HashMap<Id, Sender<Control>>,
    pool: Rc<Pool>,
}

impl Tasks {
    pub(crate) fn new(executor: Rc<LocalExecutor<'static>>, inbox: Sender<Input>) -> Tasks {
        Tasks {
            executor,
            inbox,
            ready: VecDeque::new(),
            controls: HashMap::new(),
            pool: Rc::new(Pool::new()),
        }
    }

    /// Closes an operation that was done on the spot.
    pub(crate) fn close(&mut self, id: Id, outcome: Outcome) {
        self.ready
            .push_back(Input::Report(id, Report::Done(outcome)));
    }

    /// Runs a future to its end, and closes the operation with its outcome.
    pub(crate) fn spawn(&self, id: Id, work: impl Future<Output = Outcome> + 'static) {
        let reporter = self.reporter(id);
        let task = async move { reporter.report(Report::Done(work.await)).await };
        self.executor.spawn(task).detach();
    }

    /// Runs blocking work on a thread, to its end. This is for writes: the machine must learn
    /// whether one happened, even after a cancel. With no thread to be had, it is done on the spot.
    pub(crate) fn spawn_blocking(&self, id: Id, work: impl FnOnce() -> Outcome + Send + 'static) {
        self.spawn_blocking_after(id, async {}, work);
    }

    /// Like [`Tasks::spawn_blocking`], once `wait` is over.
    pub(crate) fn spawn_blocking_after(
        &self,
        id: Id,
        wait: impl Future<Output = ()> + 'static,
        work: impl FnOnce() -> Outcome + Send + 'static,
    ) {
        let pool = self.pool.clone();
        self.spawn(id, async move {
            wait.await;
            match pool.reserve() {
                Ok(()) => pool.run(work).await,
                Err(_) => work(),
            }
        });
    }

    /// Runs blocking work that changes nothing, so that a cancel need not wait for it. Long work
    /// should give up once the flag that it is passed is set. With no thread to be had, it is done
    /// on the spot.
    pub(crate) fn spawn_cancellable(
        &mut self,
        id: Id,
        work: impl FnOnce(&AtomicBool) -> Outcome + Send + 'static,
    ) {
        match self.pool.reserve() {
            Ok(()) => self.run_until_cancelled(id, work),
            Err(_) => self.spawn(id, async { work(&AtomicBool::new(false)) }),
        }
    }

    /// Runs a read that waits for a person or another program. That may never end, and would stop
    /// everything if it were done on the spot, so with no thread to be had it fails.
    pub(crate) fn spawn_waiting(
        &mut self,
        id: Id,
        work: impl FnOnce(&AtomicBool) -> Outcome + Send + 'static,
    ) {
        match self.pool.reserve() {
            Ok(()) => self.run_until_cancelled(id, work),
            Err(error) => {
                let message = format!("cannot start a thread: {error}");
                self.close(id, Err(Failure::new(FailureKind::Other, message)));
            }
        }
    }

    fn run_until_cancelled(
        &mut self,
        id: Id,
        work: impl FnOnce(&AtomicBool) -> Outcome + Send + 'static,
    ) {
        let controls = self.listen(id);
        let stop = Arc::new(AtomicBool::new(false));
        let worker_stop = stop.clone();
        let cancelled = async move {
            let _ = controls.recv().await;
            stop.store(true, Ordering::Relaxed);
            Err(Failure::cancelled())
        };
        self.spawn(id, self.pool.run(move || work(&worker_stop)).or(cancelled));
    }

    /// For an operation that has more to report than its outcome.
    pub(crate) fn reporter(&self, id: Id) -> Reporter {
        Reporter {
            id,
            inbox: self.inbox.clone(),
        }
    }

    /// Opens the channel on which an operation gets each [`Control`].
    pub(crate) fn listen(&mut self, id: Id) -> Receiver<Control> {
        let (sender, receiver) = async_channel::unbounded();
        self.controls.insert(id, sender);
        receiver
    }

    /// The other end of [`Tasks::listen`], or `None` if the operation does not listen.
    pub(crate) fn listener(&self, id: Id) -> Option<&Sender<Control>> {
        self.controls.get(&id)
    }

    /// The oldest report from [`Tasks::close`].
    pub(crate) fn pop_ready(&mut self) -> Option<Input> {
        self.ready.pop_front()
    }

    /// Drops what was kept for an operation that has closed.
    pub(crate) fn forget(&mut self, id: Id) {
        self.controls.remove(&id);
    }
}
