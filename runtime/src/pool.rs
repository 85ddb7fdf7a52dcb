//! Threads for work that may block.
//!
//! smol's own pool queues work for ever when it cannot start a thread, as under `RLIMIT_NPROC` or
//! `pids.max`. This one says that it has none, so that the operation still closes.

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering};

use async_channel::{Receiver, Sender};
use bingo_core::io::{Failure, FailureKind, Outcome};

/// With this many threads busy, work waits for one of them.
const THREAD_LIMIT: usize = 256;

struct Job {
    work: Box<dyn FnOnce() -> Outcome + Send>,
    done: Sender<Outcome>,
}

/// Starts a thread whenever none is free, and keeps it for later work.
pub(crate) struct Pool {
    jobs: Sender<Job>,
    queue: Receiver<Job>,
    threads: Cell<usize>,
    /// The threads without a job, less the jobs without a thread.
    spare: Arc<AtomicIsize>,
}

impl Pool {
    pub(crate) fn new() -> Pool {
        let (jobs, queue) = async_channel::unbounded();
        Pool {
            jobs,
            queue,
            threads: Cell::new(0),
            spare: Arc::default(),
        }
    }

    /// Makes sure that the next [`Pool::run`] has a thread. Without one its work might never start,
    /// since those that are busy may be waiting for stdin.
    pub(crate) fn reserve(&self) -> io::Result<()> {
        if self.spare.load(Ordering::Relaxed) > 0 || self.threads.get() == THREAD_LIMIT {
            return Ok(());
        }
        let (queue, spare) = (self.queue.clone(), self.spare.clone());
        std::thread::Builder::new().spawn(move || serve(&queue, &spare))?;
        self.threads.update(|count| count + 1);
        self.spare.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    /// Queues the work at once, and gives the wait for its outcome.
    pub(crate) fn run<W>(&self, work: W) -> impl Future<Output = Outcome> + use<W>
    where
        W: FnOnce() -> Outcome + Send + 'static,
    {
        let (done, outcome) = async_channel::bounded(1);
        let work = Box::new(work);
        self.spare.fetch_sub(1, Ordering::Relaxed);
        // The queue is unbounded, and the pool holds both of its ends.
        let _ = self.jobs.try_send(Job { work, done });
        async move {
            let lost = |_| Err(Failure::new(FailureKind::Other, "its thread ended early"));
            outcome.recv().await.unwrap_or_else(lost)
        }
    }
}

fn serve(queue: &Receiver<Job>, spare: &AtomicIsize) {
    while let Ok(Job { work, done }) = queue.recv_blocking() {
        let outcome = work();
        // This comes first, so that the operation that follows finds the thread free.
        spare.fetch_add(1, Ordering::Relaxed);
        let _ = done.try_send(outcome);
    }
}
