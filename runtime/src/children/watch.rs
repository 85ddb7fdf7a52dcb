//! Follows one child: reports its output and its exit, and closes its operation once no process is
//! left in its groups.

use std::time::{Duration, Instant};

use async_channel::Receiver;
use bingo_core::io::{Outcome, Report, Returned};
use rustix::process::{self, Signal};
use smol::Timer;
use smol::future::FutureExt;

use super::pipes::OutputPipe;
use super::{ChildEvent, KILL_TIMEOUT, Table};
use crate::tasks::Reporter;

/// The most output in one report while the child runs.
const PIECE_BYTES: usize = 64 << 10;
/// The most that a pipe can hold when its writer exits.
const PIPE_CAPACITY: usize = 1 << 20;
/// How often a group that has been signalled is looked at. Its last process may not be bingo's
/// child, and then no SIGCHLD tells of its end.
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// How far the stopping of a child has gone. It only moves down this list.
#[derive(Clone, Copy)]
enum Stopping {
    NotAsked,
    /// SIGTERM was sent. The machine decides how long to wait before SIGKILL.
    Terminated,
    /// SIGKILL was first sent at this moment.
    Killed(Instant),
}

impl Stopping {
    fn after(self, signal: Signal) -> Stopping {
        match self {
            Stopping::Killed(_) => self,
            _ if signal == Signal::KILL => Stopping::Killed(Instant::now()),
            _ => Stopping::Terminated,
        }
    }

    fn has_timed_out(self) -> bool {
        matches!(self, Stopping::Killed(at) if at.elapsed() > KILL_TIMEOUT)
    }
}

/// The task behind one `Op::Spawn`.
pub(super) struct Watcher {
    pub stdout: OutputPipe,
    pub stderr: OutputPipe,
    pub events: Receiver<ChildEvent>,
    pub reporter: Reporter,
    /// Read for the child's groups, which may grow when it is signalled.
    pub table: Table,
}

impl Watcher {
    /// It does not wait for the pipes to end, since a daemon may hold them open for ever.
    pub(super) async fn run(mut self) -> Outcome {
        let mut has_exited = false;
        let mut stopping = Stopping::NotAsked;
        loop {
            let event = self.wait(stopping).await;
            // All that the child wrote must be reported before its exit is.
            let limit = match event {
                Some(ChildEvent::Exited(_)) => PIPE_CAPACITY,
                _ => PIECE_BYTES,
            };
            self.stdout.drain(limit, &self.reporter).await;
            self.stderr.drain(limit, &self.reporter).await;
            match event {
                Some(ChildEvent::Exited(code)) => {
                    has_exited = true;
                    self.reporter.report(Report::Exited(code)).await;
                }
                Some(ChildEvent::Signalled(signal)) => stopping = stopping.after(signal),
                Some(ChildEvent::Reaped) | None => {}
            }
            if (has_exited && self.groups_are_empty()) || stopping.has_timed_out() {
                return Ok(Returned::Nothing);
            }
        }
    }

    /// Waits for an event. `None` is for output, or for the time to look at the groups again.
    async fn wait(&self, stopping: Stopping) -> Option<ChildEvent> {
        let poll = async {
            let timer = match stopping {
                Stopping::NotAsked => Timer::never(),
                Stopping::Terminated | Stopping::Killed(_) => Timer::after(POLL_INTERVAL),
            };
            timer.await;
        };
        let event = async { self.events.recv().await.ok() };
        let no_event = async {
            self.stdout
                .readable()
                .or(self.stderr.readable())
                .or(poll)
                .await;
            None
        };
        event.or(no_event).await
    }

    fn groups_are_empty(&self) -> bool {
        let table = self.table.borrow();
        let Some(child) = table.get(&self.reporter.id) else {
            return true;
        };
        child
            .groups
            .iter()
            .all(|&group| process::test_kill_process_group(group).is_err())
    }
}
