//! Subagents: sessions of one turn, each started by an `Agent` call. One in the foreground
//! answers that call, and one in the background is reported when it ends.

use super::SessionTree;
use crate::frame::{
    CloseReason, Code, Event, FinalAnswer, InterruptReason, Origin, Parent, Part, SessionState,
    Summary, Task, TaskKind, TaskStatus, TurnStatus,
};
use crate::io::{Failure, FailureKind, Id, Op, Returned};
use crate::journal::{self, child_id};
use crate::kernel::context::{Caller, KernelCx, Role};
use crate::kernel::index::Index;
use crate::kernel::log::{Log, Storage};
use crate::kernel::message::{Action, Intent, Output, Submission};
use crate::kernel::session::Session;
use crate::prelude::*;
use crate::project::{self, AgentDefinition};
use crate::scheduler::Delegation;
use crate::tool;
use crate::util::text::{clip, head};

/// A longer answer loses its middle. A subagent is there to spare its parent's context.
const REPORT_BYTES: usize = 64 << 10;
/// Keeps a model that is in a loop from starting subagents without end. More run in the foreground.
const BACKGROUND_LIMIT: usize = 32;

impl SessionTree {
    /// `op` is the call's operation, in the session with the number `session`.
    pub(super) fn start_subagent(
        &mut self,
        kernel: &mut KernelCx,
        op: Id,
        session: u64,
        asked: Delegation,
    ) {
        let parent = self.sessions.get(&session);
        let Some((parent, log)) =
            parent.and_then(|it| Some((it, new_log(kernel, &it.log, &asked)?)))
        else {
            return kernel.scheduler.finish(op, Err(Failure::cancelled()));
        };
        let task = Task {
            id: log.id().into(),
            kind: TaskKind::Agent,
            description: head(&asked.title, tool::DESCRIPTION_BYTES).into(),
            call_id: asked.call_id,
            background: asked.in_background
                && self.state.client.takes_task_turns
                && parent.role.is_root()
                && self.sessions.len() <= BACKGROUND_LIMIT,
            file: log.path().map(String::from),
        };
        self.last_session += 1;
        let kind = asked.agent;
        let agent = self.state.profile.library.agent(&kind);
        if let Some(text) = agent.as_ref().and_then(AgentDefinition::notice) {
            self.state.notices.say(project::NOTICE, text);
        }
        let parents_tools = parent.log.state.config.kernel.tools.clone();
        let mut role = Role {
            depth: parent.role.depth + 1,
            kind,
            parents_tools: parents_tools.unwrap_or_default(),
            branch: if task.background {
                self.last_session
            } else {
                parent.role.branch
            },
            caller: Some(Caller {
                op: (!task.background).then_some(op),
                session,
            }),
            ..Role::default()
        };
        role.run_as(agent, &parent.role);
        if role.is_planning {
            self.state.permissions.prepare_planning();
        }
        if task.background {
            let text = format!(
                "The subagent runs in the background with ID: {}. You will be told its answer, so \
                do not wait for it.",
                task.id
            );
            kernel.scheduler.finish(op, Ok(Returned::Text(text)));
        }
        self.record_task(kernel, Event::TaskStarted(Box::new(task)));
        self.run_subagent(
            kernel,
            Session::new(log, Index::default(), role),
            asked.prompt,
        );
    }

    fn run_subagent(&mut self, kernel: &mut KernelCx, child: Session, prompt: String) {
        let surface = "agent".into();
        let prompt = Submission::new(vec![Part::text(prompt)], Origin { surface });
        let intent = Intent {
            id: "task".into(),
            action: Action::Submit(prompt),
        };
        kernel.tree_of.insert(child.log.id().into(), self.ticket);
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

    /// Interrupts the first subagent that passes a test, and says whether there is one. `stopper`
    /// is closed once it has ended.
    pub(super) fn stop_subagent(
        &mut self,
        kernel: &mut KernelCx,
        is_it: impl Fn(&Session) -> bool,
        stopper: Option<Id>,
    ) -> bool {
        let Some(number) = self.find(|it| !it.role.is_root() && is_it(it)) else {
            return false;
        };
        self.with_session(kernel, number, |child, tree, kernel| {
            child.role.stoppers.extend(stopper);
            let interrupt = InterruptReason::UserCancel;
            child.close(tree, kernel, CloseReason::Client, interrupt);
        });
        true
    }

    /// A closed subagent's answer goes to its call, and its tokens to its parent's turn.
    pub(super) fn end_subagent(&mut self, kernel: &mut KernelCx, caller: Caller, child: Session) {
        let state = child.log.state;
        if let Some(parent) = self.sessions.get_mut(&caller.session) {
            parent.add_usage(state.summary.usage);
        }
        let (status, summary) = match state.last_turn.map(|turn| turn.status) {
            Some(TurnStatus::Completed) => {
                let answer = FinalAnswer::of_turn(&state.items).into_text();
                (TaskStatus::Completed, answer)
            }
            Some(TurnStatus::Failed { error }) => {
                // The flag is about the whole run, so the root's turn fails too, or its next.
                if error.code == Code::PermissionDenied && self.state.profile.limits.fail_on_denial
                {
                    self.state
                        .abort(&Role::default())
                        .deny(error.message.clone());
                }
                (TaskStatus::Failed, error.message)
            }
            _ => (TaskStatus::Stopped, "it was interrupted".into()),
        };
        let summary = String::from(clip(&summary, REPORT_BYTES));
        let outcome = match status {
            TaskStatus::Completed => Ok(Returned::Text(summary.clone())),
            TaskStatus::Failed => Err(Failure::new(FailureKind::Other, &summary)),
            _ => Err(Failure::new(FailureKind::Cancelled, &summary)),
        };
        self.end_task(kernel, &state.summary.id, status, summary);
        if let Some(op) = caller.op {
            kernel.scheduler.finish(op, outcome);
        }
        for stopper in child.role.stoppers {
            kernel.scheduler.finish(stopper, Ok(Returned::Nothing));
        }
    }
}

/// The empty log of a subagent. It has a journal if its parent has one.
fn new_log(kernel: &KernelCx, parent: &Log, asked: &Delegation) -> Option<Log> {
    let call = &parent.state.items[parent.state.position(&asked.item)?];
    let id = child_id(parent.id(), call);
    let storage = match journal::store(kernel.environment) {
        Ok(store) if parent.path().is_some() => Storage::File(store.journal(&id)),
        _ => Storage::Nothing,
    };
    let now = kernel.scheduler.now;
    let inherited = &parent.state.summary;
    let summary = Summary {
        id,
        title: Some(asked.title.clone()),
        cwd: inherited.cwd.clone(),
        parent: Some(Parent {
            session: parent.id().into(),
            item: Some(asked.item.clone()),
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
    Some(Log::new(state, storage, journal::header(), now))
}
