//! One session: its intents, its queue, and at most one turn.
//!
//! [`intent`] carries out what clients ask for, [`recovery`] closes a turn that died with its process,
//! and [`attempt`] carries one on.

mod attempt;
mod intent;
pub(super) mod recovery;

use core::mem::replace;

use super::context::{Cx, KernelCx, Role, SessionCache, TreeState};
use super::index::Index;
use super::log::Log;
use super::message::NOTE;
use super::turn::{Turn, prompt};
use crate::frame::{Body, CloseReason, Event, InterruptReason, TurnOrigin, TurnStatus, Usage};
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
    /// It closes once its turn has ended. Its queue stays in the journal for the next run.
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
                (None, Life::Closing(reason), _) if !self.log.state.closed => {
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
            let occasion = HookEvent::SessionEnd.about(Some("other"));
            let run = cx.start_hooks(occasion, |_| json!({"reason": "other"}));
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
        self.log.emit(Event::TurnStarted {
            turn: id.clone(),
            inputs,
            origin,
        });
        self.note_activity(kernel);
        let (turn, mut cx) = self.split(tree, kernel);
        let start = if is_note { Turn::quiet } else { Turn::new };
        *turn = Some(start(&mut cx, intent));
        id
    }

    /// A session that has had a turn has an end for hooks, and is the one that `--continue` finds in its
    /// directory.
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
