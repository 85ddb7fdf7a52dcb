//! One session: its intents, its queue, and at most one turn.
//!
//! [`intent`] carries out what clients ask for, [`recovery`] closes a turn that died with its
//! process, and [`attempt`] carries one on.

mod attempt;
mod intent;
pub(super) mod recovery;

use core::mem::replace;

use super::context::{Cx, KernelCx, Role, SessionCache, TreeState};
use super::index::Index;
use super::log::Log;
use super::message::NOTE;
use super::turn::{Turn, prompt};
use crate::frame::{
    Body, CloseReason, Event, InterruptReason, TaskStatus, TurnOrigin, TurnStatus, Usage,
};
use crate::hook::{self, HookEvent};
use crate::io::{Id, Op};
use crate::journal;
use crate::prelude::*;
use crate::scheduler::Wake;

/// A conversation that is open in this process.
pub(super) struct Session {
    pub log: Log,
    pub cache: SessionCache,
    pub role: Role,
    turn: Option<Turn>,
    life: Life,
    /// The tokens of background subagents that ended between turns.
    unclaimed: Usage,
    end_hooks: EndHooks,
}

/// The `SessionEnd` hooks.
enum EndHooks {
    /// They have run, or the session has had no turn in this run.
    NotDue,
    Due,
    Running(Box<hook::Run>),
}

/// Whether a session starts turns.
enum Life {
    /// A queue from an earlier run waits until this run has submitted something, and so has said
    /// all its options.
    Holding,
    /// It starts the next prompt of its queue whenever it has no turn.
    Open,
    /// It closes once its turn and its tasks have ended. Its queue stays in the journal for the
    /// next run.
    Closing(CloseReason),
}

impl Session {
    /// A session that starts nothing until it is given a prompt, or [`Session::run_queue`].
    pub(super) fn new(log: Log, index: Index, role: Role) -> Session {
        let unwatched = log.state.queue.iter().map(|it| it.intent.clone()).collect();
        Session {
            log,
            cache: SessionCache {
                index,
                unwatched,
                ..SessionCache::default()
            },
            role,
            turn: None,
            life: Life::Holding,
            unclaimed: Usage::default(),
            end_hooks: EndHooks::NotDue,
        }
    }

    /// Has the root run as the profile's agent, if that has one.
    pub(super) fn follow_agent(&mut self, tree: &mut TreeState) {
        let agent = tree.profile.agent.clone().unwrap_or_default();
        self.role.run_as(agent, &Role::default());
        if self.role.is_planning {
            tree.permissions.prepare_planning();
        }
    }

    /// Lets the prompts that an earlier run left waiting have their turns.
    pub(super) fn run_queue(&mut self) {
        self.cache.unwatched.clear();
        self.life = Life::Open;
    }

    /// Counts a subagent's tokens as the running turn's too, or else as the next one's.
    pub(super) fn add_usage(&mut self, usage: Usage) {
        match &mut self.turn {
            Some(turn) => turn.add_usage(usage),
            None => self.unclaimed.add(usage),
        }
    }

    /// Journals the start or the end of a task of the tree's.
    pub(super) fn record_task(&mut self, event: Event) {
        if let Event::TaskEnded(end) = &event {
            self.cache.index.observe_end(end);
        }
        self.log.emit(event);
    }

    /// Whether a task has ended by itself, and the model has not heard of it.
    fn has_task_news(&self) -> bool {
        let mut untold = self.cache.index.untold.iter();
        untold.any(|end| end.status != TaskStatus::Stopped)
    }

    /// Takes news of something that its log or its turn started.
    pub(super) fn wake(&mut self, tree: &mut TreeState, kernel: &mut KernelCx, id: Id, wake: Wake) {
        match wake {
            Wake::Done(outcome) if self.log.waits_for(id) => self.log.done(outcome, kernel.outputs),
            wake if matches!(&self.end_hooks, EndHooks::Running(run) if run.id == id) => {
                if let EndHooks::Running(mut run) = replace(&mut self.end_hooks, EndHooks::NotDue)
                    && self
                        .split(tree, kernel)
                        .1
                        .wake_hooks(&mut run, wake)
                        .is_none()
                {
                    self.end_hooks = EndHooks::Running(run);
                }
            }
            wake => {
                if let (Some(turn), mut cx) = self.split(tree, kernel) {
                    turn.wake(&mut cx, id, wake);
                }
            }
        }
    }

    /// Stops the turn, and closes once that has ended. The first reason is the one that stands.
    pub(super) fn close(
        &mut self,
        tree: &mut TreeState,
        kernel: &mut KernelCx,
        reason: CloseReason,
        interrupt: InterruptReason,
    ) {
        if !matches!(self.life, Life::Closing(_)) {
            self.life = Life::Closing(reason);
            self.stop_turn(tree, kernel, interrupt);
        }
    }

    /// Takes every step that needs no new input, and says whether the session has closed.
    pub(super) fn advance(&mut self, tree: &mut TreeState, kernel: &mut KernelCx) -> bool {
        loop {
            self.advance_turn(tree, kernel);
            match (&self.turn, &self.life, self.log.state.queue.first()) {
                (None, Life::Open, Some(next)) => {
                    let (intent, prompt) = (next.intent.clone(), prompt::of_entry(next));
                    self.start_turn(tree, kernel, intent, prompt, TurnOrigin::Queue);
                    continue;
                }
                (None, Life::Open, None)
                    if tree.client.takes_task_turns && self.has_task_news() =>
                {
                    self.open_turn(kernel, Vec::new(), TurnOrigin::Task);
                    self.run_turn(tree, kernel, Turn::for_tasks);
                    continue;
                }
                (None, Life::Closing(reason), _)
                    if !self.log.state.closed && self.log.state.tasks.is_empty() =>
                {
                    let reason = reason.clone();
                    if self.run_end_hooks(tree, kernel) {
                        self.log.emit(Event::SessionClosed { reason });
                    }
                }
                _ => {}
            }
            // A call may be waiting for what has just been written, so that is worth another pass.
            if !self.log.flush(kernel.scheduler, kernel.outputs) {
                return self.log.is_over();
            }
        }
    }

    /// Starts them if they are due, and says whether they are over.
    fn run_end_hooks(&mut self, tree: &mut TreeState, kernel: &mut KernelCx) -> bool {
        if matches!(self.end_hooks, EndHooks::Due) {
            let (_, mut cx) = self.split(tree, kernel);
            let reason = cx.tree.end_reason;
            let occasion = HookEvent::SessionEnd.about(Some(reason));
            let run = cx.start_hooks(occasion, |_| json!({"reason": reason}));
            self.end_hooks = run.map_or(EndHooks::NotDue, EndHooks::Running);
        }
        matches!(self.end_hooks, EndHooks::NotDue)
    }

    fn advance_turn(&mut self, tree: &mut TreeState, kernel: &mut KernelCx) {
        if let (Some(turn), mut cx) = self.split(tree, kernel)
            && turn.advance(&mut cx)
        {
            self.turn = None;
            self.log.cause = None;
            // A subagent lives for one turn.
            if !self.role.is_root() {
                self.close(tree, kernel, CloseReason::Client, InterruptReason::Shutdown);
            }
        }
    }

    /// Gives the turn's id.
    fn start_turn(
        &mut self,
        tree: &mut TreeState,
        kernel: &mut KernelCx,
        intent: String,
        prompt: (Body, Value),
        origin: TurnOrigin,
    ) -> String {
        self.log.cause = Some(intent.clone());
        self.log.round = 0;
        let id = self.log.name("t");
        let is_note = prompt.1[NOTE] == true;
        let inputs = vec![prompt::record(
            &mut self.split(tree, kernel).1,
            &id,
            &intent,
            prompt,
        )];
        self.open_turn_as(id.clone(), kernel, inputs, origin);
        self.run_turn(tree, kernel, if is_note { Turn::quiet } else { Turn::new });
        id
    }

    /// Journals the start of a turn that has no new prompt, and gives its id.
    fn open_turn(
        &mut self,
        kernel: &mut KernelCx,
        inputs: Vec<String>,
        origin: TurnOrigin,
    ) -> String {
        let id = self.log.name("t");
        self.open_turn_as(id.clone(), kernel, inputs, origin);
        id
    }

    fn open_turn_as(
        &mut self,
        turn: String,
        kernel: &mut KernelCx,
        inputs: Vec<String>,
        origin: TurnOrigin,
    ) {
        self.log.round = 0;
        self.log.emit(Event::TurnStarted {
            turn,
            inputs,
            origin,
        });
        self.note_activity(kernel);
    }

    /// Has the turn that was just opened begin its work.
    fn run_turn(
        &mut self,
        tree: &mut TreeState,
        kernel: &mut KernelCx,
        begin: impl FnOnce(&mut Cx) -> Turn,
    ) {
        let unclaimed = core::mem::take(&mut self.unclaimed);
        let (turn, mut cx) = self.split(tree, kernel);
        turn.insert(begin(&mut cx)).add_usage(unclaimed);
    }

    /// A session that has had a turn has an end for hooks, and is the one that `--continue` finds
    /// in its directory.
    fn note_activity(&mut self, kernel: &mut KernelCx) {
        if !self.role.is_root() {
            return;
        }
        self.end_hooks = EndHooks::Due;
        if self.log.path().is_some()
            && let Ok(store) = journal::store(kernel.environment)
        {
            kernel.scheduler.start_detached(Op::Save {
                path: store.latest(&self.log.state.summary.cwd),
                bytes: self.log.id().into(),
            });
        }
    }

    fn stop_turn(&mut self, tree: &mut TreeState, kernel: &mut KernelCx, reason: InterruptReason) {
        if let (Some(turn), mut cx) = self.split(tree, kernel) {
            turn.stop(&mut cx, TurnStatus::Interrupted { reason });
        }
    }

    /// The turn, and apart from it all that a turn works with.
    fn split<'a>(
        &'a mut self,
        tree: &'a mut TreeState,
        kernel: &'a mut KernelCx,
    ) -> (&'a mut Option<Turn>, Cx<'a>) {
        let cx = Cx {
            scheduler: kernel.scheduler,
            log: &mut self.log,
            cache: &mut self.cache,
            role: &self.role,
            tree,
        };
        (&mut self.turn, cx)
    }
}
