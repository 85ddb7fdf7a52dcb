//! The tasks of a tree: its subagents and its background commands.
//!
//! Their starts and ends go into the root's log, whoever started them, and the root does not close
//! while one is open. So each has exactly one end, and none outlives the session.

use super::{ROOT, SessionTree};
use crate::frame::{Event, TaskEnd, TaskStatus};
use crate::io::{Failure, FailureKind, Id};
use crate::kernel::context::KernelCx;
use crate::kernel::session::Session;
use crate::prelude::*;

impl SessionTree {
    pub(super) fn record_task(&mut self, kernel: &mut KernelCx, event: Event) {
        self.with_session(kernel, ROOT, |root, _, _| root.record_task(event));
    }

    pub(super) fn end_task(
        &mut self,
        kernel: &mut KernelCx,
        id: &str,
        status: TaskStatus,
        summary: String,
    ) {
        let root = self.sessions.get(&ROOT);
        let mut running = root.iter().flat_map(|root| &root.log.state.tasks);
        if let Some(task) = running.find(|task| task.id == id).cloned() {
            let end = TaskEnd {
                task,
                status,
                summary,
            };
            self.record_task(kernel, Event::TaskEnded(Box::new(end)));
        }
    }

    /// `stopper` is the operation of a `TaskStop` call, with the number of its session. It is
    /// closed once the task has ended.
    pub(super) fn stop_task(
        &mut self,
        kernel: &mut KernelCx,
        id: &str,
        stopper: Option<(Id, u64)>,
    ) {
        // Only the root's calls may stop a subagent, so that none waits for its own end.
        let may_be_subagent = stopper.is_none_or(|(_, session)| session == ROOT);
        let is_it = |it: &Session| may_be_subagent && it.log.id() == id;
        let stopper = stopper.map(|(op, _)| op);
        let is_known = self.state.background.stop(kernel.scheduler, id, stopper)
            || self.stop_subagent(kernel, is_it, stopper);
        if let Some(op) = stopper.filter(|_| !is_known) {
            let unknown = Failure::new(FailureKind::NotFound, "there is no such task");
            kernel.scheduler.finish(op, Err(unknown));
        }
    }

    /// Stops the tasks that are no longer wanted, and journals what commands have done.
    pub(super) fn follow_tasks(&mut self, kernel: &mut KernelCx) {
        if !self.closers.is_empty() {
            self.state.background.cut_off(kernel.scheduler);
            let subagents = self.sessions.values().filter(|it| it.role.is_independent());
            let ids = subagents.map(|it| String::from(it.log.id()));
            self.state.unwanted_tasks.extend(ids);
        }
        for id in core::mem::take(&mut self.state.unwanted_tasks) {
            self.stop_task(kernel, &id, None);
        }
        for event in core::mem::take(&mut self.state.background.events) {
            self.record_task(kernel, event);
        }
    }
}
