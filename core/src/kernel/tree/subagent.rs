//! Subagents: sessions of one turn, each started by an `Agent` call and answering it.

use super::SessionTree;
use crate::frame::{
    CloseReason, Event, FinalAnswer, InterruptReason, Origin, Parent, Part, SessionState, Summary,
    TurnStatus,
};
use crate::io::{Failure, FailureKind, Id, Op, Returned};
use crate::journal::{self, child_id};
use crate::kernel::context::{Caller, KernelCx, Role};
use crate::kernel::index::Index;
use crate::kernel::log::{Log, Medium};
use crate::kernel::message::{Action, Intent, Output, Submission};
use crate::kernel::session::Session;
use crate::prelude::*;
use crate::project::{self, AgentDefinition};

/// What an `Agent` call asks for.
pub(super) struct Task {
    /// The call's item in the parent's transcript.
    pub item: String,
    pub title: String,
    pub prompt: String,
    /// The kind of agent to run as.
    pub agent: String,
}

impl SessionTree {
    pub(super) fn start_subagent(&mut self, kernel: &mut KernelCx, caller: Caller, task: Task) {
        let Some(parent) = self.sessions.get(&caller.session) else {
            let cancelled = Err(Failure::cancelled());
            return kernel.scheduler.finish(caller.op, cancelled);
        };
        let Some(log) = new_log(kernel, &parent.log, task.item, task.title) else {
            return;
        };
        let kind = task.agent;
        let agent = self.state.profile.library.agent(&kind);
        if let Some(text) = agent.as_ref().and_then(AgentDefinition::notice) {
            self.state.notices.say(project::NOTICE, text);
        }
        let parents_tools = parent.log.state.config.kernel.tools.clone();
        let mut role = Role {
            depth: parent.role.depth + 1,
            kind,
            parents_tools: parents_tools.unwrap_or_default(),
            caller: Some(caller),
            ..Role::default()
        };
        role.run_as(agent, &parent.role);
        if role.is_planning {
            self.state.permissions.prepare_planning();
        }
        let surface = "agent".into();
        let prompt = Submission::new(vec![Part::text(task.prompt)], Origin { surface });
        let intent = Intent {
            id: "task".into(),
            action: Action::Submit(prompt),
        };
        kernel.tree_of.insert(log.id().into(), self.ticket);
        self.last_session += 1;
        let child = Session::new(log, Index::default(), role);
        self.sessions.insert(self.last_session, child);
        self.with_session(kernel, self.last_session, |child, tree, kernel| {
            let log = &mut child.log;
            let summary = Box::new(log.state.summary.clone());
            log.prepare(kernel.scheduler, |path| Op::Lock { path, create: true });
            log.emit(Event::SessionUpdated {
                summary: summary.clone(),
            });
            log.send_first(Output::Created(summary));
            child.handle_intent(tree, kernel, intent);
        });
    }

    /// Interrupts the subagent that the operation `op` started, if it started one.
    pub(super) fn stop_subagent(&mut self, kernel: &mut KernelCx, op: Id) {
        let is_it = |session: &Session| session.role.caller.is_some_and(|caller| caller.op == op);
        if let Some(number) = self.find(is_it) {
            self.with_session(kernel, number, |child, tree, kernel| {
                let interrupt = InterruptReason::UserCancel;
                child.close(tree, kernel, CloseReason::Client, interrupt);
            });
        }
    }

    /// A closed subagent's answer goes to its call, and its tokens to its parent's turn.
    pub(super) fn report_to_caller(
        &mut self,
        kernel: &mut KernelCx,
        caller: Caller,
        child: SessionState,
    ) {
        if let Some(parent) = self.sessions.get_mut(&caller.session) {
            parent.add_usage(child.summary.usage);
        }
        let outcome = match child.last_turn.map(|turn| turn.status) {
            Some(TurnStatus::Completed) => {
                let answer = FinalAnswer::of_turn(&child.items);
                Ok(Returned::Text(answer.into_text()))
            }
            Some(TurnStatus::Failed { error }) => {
                Err(Failure::new(FailureKind::Other, error.message))
            }
            _ => Err(Failure::new(FailureKind::Cancelled, "it was interrupted")),
        };
        kernel.scheduler.finish(caller.op, outcome);
    }
}

/// The empty log of a subagent. It has a journal if its parent has one.
fn new_log(kernel: &KernelCx, parent: &Log, item: String, title: String) -> Option<Log> {
    let call = &parent.state.items[parent.state.position(&item)?];
    let id = child_id(parent.id(), call);
    let medium = match journal::store(kernel.environment) {
        Ok(store) if parent.path().is_some() => Medium::File(store.journal(&id)),
        _ => Medium::Nothing,
    };
    let now = kernel.scheduler.now;
    let inherited = &parent.state.summary;
    let summary = Summary {
        id,
        title: Some(title),
        cwd: inherited.cwd.clone(),
        parent: Some(Parent {
            session: parent.id().into(),
            item: Some(item),
        }),
        provider: inherited.provider.clone(),
        model: inherited.model.clone(),
        created_at: now,
        updated_at: now,
        ..Summary::default()
    };
    let state = SessionState {
        summary,
        ..SessionState::default()
    };
    Some(Log::new(state, medium, journal::header(), now))
}
