//! Starts a subagent, and hands its answer back.

use super::SessionTree;
use crate::frame::{Event, FinalAnswer, Origin, Parent, Part, SessionState, Summary, TurnStatus};
use crate::io::{Failure, FailureKind, Op, Returned};
use crate::journal;
use crate::journal::child_id;
use crate::kernel::context::{KernelCx, Role};
use crate::kernel::index::Index;
use crate::kernel::log::{Log, Medium};
use crate::kernel::message::{Action, Intent, Output};
use crate::kernel::session::Session;
use crate::prelude::*;

impl SessionTree {
    pub(super) fn start_subagent(
        &mut self,
        kernel: &mut KernelCx,
        role: Role,
        item: String,
        title: String,
        prompt: String,
    ) {
        let Some(parent) = role
            .caller
            .and_then(|caller| self.sessions.get(&caller.session))
        else {
            return;
        };
        let Some(at) = parent.log.state.position(&item) else {
            return;
        };
        let (id, now) = (
            child_id(parent.log.id(), &parent.log.state.items[at]),
            kernel.scheduler.now,
        );
        let store = parent
            .log
            .path()
            .and(journal::store(kernel.environment).ok());
        let medium = store.map_or(Medium::Nothing, |store| Medium::File(store.journal(&id)));
        let parent_link = Some(Parent {
            session: parent.log.id().into(),
            item: Some(item),
        });
        let Summary {
            cwd,
            provider,
            model,
            ..
        } = parent.log.state.summary.clone();
        let summary = Summary {
            id,
            title: Some(title),
            cwd,
            parent: parent_link,
            provider,
            model,
            created_at: now,
            updated_at: now,
            ..Summary::default()
        };
        kernel.tree_of.insert(summary.id.clone(), self.number);
        let log = Log::new(
            SessionState {
                summary: summary.clone(),
                ..SessionState::default()
            },
            medium,
            journal::header(),
            now,
        );
        self.last_session += 1;
        self.sessions
            .insert(self.last_session, Session::new(log, Index::default(), role));
        self.with(kernel, self.last_session, |child, tree, kernel| {
            child
                .log
                .prepare(kernel.scheduler, |path| Op::Lock { path, create: true });
            child.log.emit(Event::SessionUpdated {
                summary: Box::new(summary.clone()),
            });
            child.log.send_first(Output::Created(Box::new(summary)));
            let action = Action::Submit {
                parts: vec![Part::text(prompt)],
                origin: Origin {
                    surface: "agent".into(),
                },
            };
            child.handle_intent(
                tree,
                kernel,
                Intent {
                    id: "task".into(),
                    action,
                },
            );
        });
    }

    /// Drops a closed session. A subagent's answer goes to its call, and its tokens to its parent's
    /// turn.
    pub(super) fn release(&mut self, kernel: &mut KernelCx, number: u64) {
        let Some(Session {
            log: Log { state, .. },
            role,
            ..
        }) = self.sessions.remove(&number)
        else {
            return;
        };
        kernel.tree_of.remove(&state.summary.id);
        let Some(caller) = role.caller else {
            return;
        };
        self.sessions
            .get_mut(&caller.session)
            .into_iter()
            .for_each(|parent| parent.add_usage(state.summary.usage));
        let outcome = match state.last_turn.map(|turn| turn.status) {
            Some(TurnStatus::Completed) => Ok(Returned::Text(
                FinalAnswer::of_turn(&state.items).into_text(),
            )),
            Some(TurnStatus::Failed { error }) => {
                Err(Failure::new(FailureKind::Other, error.message))
            }
            _ => Err(Failure::new(FailureKind::Cancelled, "it was interrupted")),
        };
        kernel.scheduler.finish(caller.op, outcome);
    }
}
