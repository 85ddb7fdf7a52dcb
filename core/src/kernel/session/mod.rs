//! One session: its intents, its queue, and at most one turn.
//!
//! [`intent`] carries out what clients ask for, [`queue`] holds the prompts that wait, and
//! [`recovery`] closes a turn that died with its process.

mod intent;
mod queue;
pub(super) mod recovery;

use super::context::{Cx, KernelCx, Role, SessionCache, TreeState};
use super::index::Index;
use super::log::Log;
use super::turn::Turn;
use crate::frame::{
    Body, CloseReason, Event, InterruptReason, Item, QueueEntry, Status, TurnOrigin, TurnStatus,
    Usage,
};
use crate::hook::HookEvent;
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
}

/// Whether a session starts turns.
enum Life {
    /// A queue from an earlier run waits until this run has submitted something, and so has said
    /// all its options.
    Holding,
    /// It starts the next prompt of its queue whenever it has no turn.
    Open,
    /// It closes once its turn has ended. Its queue stays in the journal for the next run.
    Closing(CloseReason),
}

impl Session {
    /// A session that starts nothing until it is given a prompt, or [`Session::run_queue`].
    pub(super) fn new(log: Log, index: Index, role: Role) -> Session {
        Session {
            log,
            cache: SessionCache {
                index,
                ..SessionCache::default()
            },
            role,
            turn: None,
            life: Life::Holding,
        }
    }

    /// Lets the prompts that an earlier run left waiting have their turns.
    pub(super) fn run_queue(&mut self) {
        self.life = Life::Open;
    }

    /// Counts a subagent's tokens as the running turn's too.
    pub(super) fn add_usage(&mut self, usage: Usage) {
        if let Some(turn) = &mut self.turn {
            turn.add_usage(usage);
        }
    }

    /// Takes news of something that its log or its turn started.
    pub(super) fn wake(&mut self, tree: &mut TreeState, kernel: &mut KernelCx, id: Id, wake: Wake) {
        match wake {
            Wake::Done(outcome) if self.log.waits_for(id) => self.log.done(outcome, kernel.outputs),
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
                    let QueueEntry {
                        intent,
                        parts,
                        origin,
                        ..
                    } = next.clone();
                    let prompt = Body::User { parts, origin };
                    self.start_turn(tree, kernel, intent, prompt, TurnOrigin::Queue);
                    continue;
                }
                (None, Life::Closing(reason), _) if !self.log.state.closed => {
                    let reason = reason.clone();
                    self.log.emit(Event::SessionClosed { reason });
                }
                _ => {}
            }
            // A call may be waiting for what has just been written, so that is worth another pass.
            if !self.log.flush(kernel.scheduler, kernel.outputs) {
                return self.log.is_over();
            }
        }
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

    /// Gives the turn's id. The prompt is journaled first, so that wherever the process dies it is
    /// in the queue or in the history.
    fn start_turn(
        &mut self,
        tree: &mut TreeState,
        kernel: &mut KernelCx,
        intent: String,
        prompt: Body,
        origin: TurnOrigin,
    ) -> String {
        self.log.cause = Some(intent.clone());
        self.log.round = 0;
        let id = self.log.name("t");
        let item = Item {
            turn: Some(id.clone()),
            intent: Some(intent.clone()),
            ..self.log.item(prompt, Status::Pending)
        };
        let inputs = vec![item.id.clone()];
        let (_, cx) = self.split(tree, kernel);
        // The model is sent only completed prompts, so one that hooks may refuse stays open.
        if cx.role.is_root() && cx.has_hooks(HookEvent::UserPromptSubmit, None) {
            let item = Box::new(item);
            self.log.emit(Event::ItemStarted { item });
        } else {
            self.log.complete(item, Status::Completed);
        }
        if origin == TurnOrigin::Queue {
            queue::pop(&mut self.log, &mut self.cache.index);
        }
        self.log.emit(Event::TurnStarted {
            turn: id.clone(),
            inputs,
            origin,
        });
        self.mark_as_latest(kernel);
        let (turn, mut cx) = self.split(tree, kernel);
        *turn = Some(Turn::new(&mut cx, intent));
        id
    }

    /// Makes this the session that `--continue` finds in its directory.
    fn mark_as_latest(&self, kernel: &mut KernelCx) {
        if self.role.is_root()
            && self.log.path().is_some()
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
