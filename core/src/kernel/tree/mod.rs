//! A session together with its subagents.
//!
//! The tree routes news and internal operations to its sessions, and owns what they share. [`root`]
//! starts its first session, perhaps with an [`import`], [`subagent`] the others, [`tasks`] follows
//! those and the background commands, and [`requests`] answers what a surface asks, such as to
//! [`rewind`] files.

mod import;
mod requests;
mod rewind;
mod root;
mod subagent;
mod tasks;

use super::context::{Caller, KernelCx, TreeState};
use super::message::{Intent, Ticket};
use super::session::Session;
use super::store::open::OpenedSession;
use super::turn::compaction;
use crate::frame::{CloseReason, Code, Context, Error, InterruptReason, Level, SessionState};
use crate::io::{Failure, Id};
use crate::permission::Permissions;
use crate::prelude::*;
use crate::scheduler::{Dispatch, InternalOp, Owner, Scheduler, Wake};
use crate::tool;
use requests::Pending;

/// The number of the session that the user opened. Subagents count up from it.
const ROOT: u64 = 0;

pub(super) struct SessionTree {
    /// The id of the root session.
    pub id: String,
    pub state: TreeState,
    /// The requests that wait for it to close.
    pub closers: Vec<(Ticket, CloseReason)>,
    /// The request that opened it, by which the kernel and the scheduler know it.
    ticket: Ticket,
    /// By number. A number is never used again, so late news cannot reach the wrong session.
    sessions: BTreeMap<u64, Session>,
    last_session: u64,
    pending: Pending,
}

impl SessionTree {
    /// Starts the root session. Its snapshot will answer the request `ticket`.
    pub(super) fn new(
        scheduler: &mut Scheduler,
        ticket: Ticket,
        mut opened: OpenedSession,
    ) -> SessionTree {
        let is_new = opened.loaded.is_empty() && opened.compared.added.is_empty();
        let start_source = match (&opened.open.fork, is_new) {
            (Some(_), _) => "fork",
            (None, true) if opened.open.follows.is_some() => "clear",
            (None, true) => "startup",
            (None, false) => "resume",
        };
        let mut root = root::start(scheduler, ticket, &mut opened);
        let rules = root.log.state.config.kernel.session_rules.clone();
        let permissions = Permissions::new(opened.policy, rules.unwrap_or_default(), tool::names());
        for error in permissions.unreadable_rules() {
            let text = format!("a rule of this session is passed over: {}", error.message);
            root.log.notice(Level::Warn, "LATER_RELEASE", text);
        }
        let owner = Owner::Tree(ticket);
        let mut state = TreeState::new(
            owner,
            opened.profile,
            permissions,
            opened.open.client,
            start_source,
        );
        if let Some(carried_over) = opened.open.follows {
            state.inherit(*carried_over);
        }
        root.follow_agent(&mut state);
        state.copy = opened.compared.place;
        state.backups.path = opened.changes;
        state.backups.stored = core::mem::take(&mut root.cache.index.stored);
        SessionTree {
            id: root.log.id().into(),
            state,
            closers: Vec::new(),
            ticket,
            sessions: [(ROOT, root)].into(),
            last_session: ROOT,
            pending: Pending::new(opened.lookup, opened.earlier, opened.open.options),
        }
    }

    pub(super) fn state_of(&self, session: &str) -> Option<&SessionState> {
        let mut logs = self.sessions.values().map(|open| &open.log);
        logs.find(|log| log.id() == session).map(|log| &log.state)
    }

    /// How full the window of the root session is.
    pub(super) fn context(&self) -> Option<Context> {
        let root = self.sessions.get(&ROOT)?;
        let profile = &self.state.profile;
        let window = root.cache.window(profile, &profile.choice.model);
        let used = compaction::size(&root.log.state);
        Some(compaction::context(used, window))
    }

    /// Whether all its sessions have closed, and its servers have saved their tokens.
    pub(super) fn is_over(&self) -> bool {
        self.sessions.is_empty() && !self.state.servers.is_saving()
    }

    /// Closes the root. Its tasks are stopped first.
    pub(super) fn close(
        &mut self,
        kernel: &mut KernelCx,
        ticket: Ticket,
        reason: CloseReason,
        interrupt: InterruptReason,
    ) {
        self.closers.push((ticket, reason.clone()));
        self.with_session(kernel, ROOT, |root, tree, kernel| {
            root.close(tree, kernel, reason, interrupt);
        });
    }

    pub(super) fn handle_intent(
        &mut self,
        kernel: &mut KernelCx,
        session: &str,
        intent: Intent,
    ) -> Result<(), Error> {
        let number = self.find(|open| open.log.id() == session && !open.log.state.closed);
        self.with_session(
            kernel,
            number.ok_or_else(closed)?,
            |session, tree, kernel| {
                session.handle_intent(tree, kernel, intent);
            },
        );
        Ok(())
    }

    /// Takes news of something that one of its sessions started, or the tree itself.
    pub(super) fn wake(&mut self, kernel: &mut KernelCx, owner: Owner, id: Id, wake: Wake) {
        if let Owner::Session { session, .. } = owner {
            self.with_session(kernel, session, |session, tree, kernel| {
                session.wake(tree, kernel, id, wake);
            });
        } else if let Some(lookup) = self.pending.lookup_for(id) {
            lookup.record(id, wake);
        } else {
            self.state.background.wake(kernel.scheduler, id, &wake);
            let roots = self.state.permissions.policy().working_directories();
            self.state.servers.wake(kernel.scheduler, id, wake, roots);
        }
    }

    /// Performs, or withdraws, what a call cannot do by itself: an MCP call or work on a task.
    pub(super) fn dispatch(&mut self, kernel: &mut KernelCx, dispatch: Dispatch) {
        let op = dispatch.id;
        match (dispatch.internal_op, dispatch.from) {
            (Some(InternalOp::Mcp(request)), from) => {
                let TreeState {
                    servers, profile, ..
                } = &mut self.state;
                servers.call(kernel.scheduler, &profile.child_env, (op, from), request);
            }
            (Some(InternalOp::Agent(asked)), Owner::Session { session, .. }) => {
                self.start_subagent(kernel, op, session, asked);
            }
            (Some(InternalOp::StopTask(id)), Owner::Session { session, .. }) => {
                self.stop_task(kernel, &id, Some((op, session)));
            }
            (Some(_), _) => kernel.scheduler.finish(op, Err(Failure::unsupported())),
            (None, _) => {
                self.state.servers.withdraw(kernel.scheduler, op);
                let is_it = |it: &Session| it.role.caller.is_some_and(|it| it.op == Some(op));
                self.stop_subagent(kernel, is_it, None);
            }
        }
    }

    /// Lets every session go as far as it can.
    pub(super) fn advance(&mut self, kernel: &mut KernelCx) {
        let mut logs = self.sessions.values().map(|session| &session.log);
        if let Some(message) = logs.find_map(|log| log.failure()).map(String::from) {
            self.abort(kernel, &message);
        }
        loop {
            self.serve_requests(kernel);
            self.follow_tasks(kernel);
            // Subagents come first, so that a parent sees at once what they did.
            let numbers: Vec<u64> = self.sessions.keys().rev().copied().collect();
            for number in numbers {
                if self.with_session(kernel, number, Session::advance) == Some(true) {
                    self.release(kernel, number);
                }
            }
            // A call may have started a command meanwhile, or changed the mode.
            let has_news =
                !self.state.background.events.is_empty() || self.state.permissions.has_change();
            if !has_news
                || self
                    .sessions
                    .get(&ROOT)
                    .is_none_or(|it| it.log.state.closed)
            {
                break;
            }
        }
        if self
            .sessions
            .get(&ROOT)
            .is_none_or(|it| it.log.state.turn.is_none())
        {
            self.state.servers.cancel_loose_forms(kernel.scheduler);
        }
        if self.sessions.is_empty() {
            self.state.servers.stop(kernel.scheduler);
        }
        if self.is_over() {
            kernel.scheduler.abandon_all(|owner| match owner {
                Owner::Tree(tree) | Owner::Session { tree, .. } => tree == self.ticket,
                _ => false,
            });
            self.pending.refuse_all(kernel.outputs);
        }
    }

    /// Nothing may happen that the journal does not know of, so when one cannot be written, every
    /// session of the tree ends at once.
    fn abort(&mut self, kernel: &mut KernelCx, message: &str) {
        while let Some((_, mut session)) = self.sessions.pop_last() {
            session.log.abort(kernel.scheduler, message, kernel.outputs);
            kernel.tree_of.remove(session.log.id());
            if let Some(Caller { op: Some(op), .. }) = session.role.caller {
                kernel.scheduler.finish(op, Err(Failure::cancelled()));
            }
        }
    }

    /// Drops a session that has closed.
    fn release(&mut self, kernel: &mut KernelCx, number: u64) {
        let Some(session) = self.sessions.remove(&number) else {
            return;
        };
        kernel.tree_of.remove(session.log.id());
        self.state.aborts.remove(&number);
        if let Some(caller) = session.role.caller {
            self.end_subagent(kernel, caller, session);
        }
    }

    /// The number of the first session that passes a test.
    fn find(&self, is_it: impl Fn(&Session) -> bool) -> Option<u64> {
        let found = self.sessions.iter().find(|(_, session)| is_it(session));
        found.map(|(number, _)| *number)
    }

    /// Works on a session, so that its frames have the time and its operations are its own.
    fn with_session<T>(
        &mut self,
        kernel: &mut KernelCx,
        number: u64,
        work: impl FnOnce(&mut Session, &mut TreeState, &mut KernelCx) -> T,
    ) -> Option<T> {
        let session = self.sessions.get_mut(&number)?;
        session.log.now = kernel.scheduler.now;
        let owner = Owner::Session {
            tree: self.ticket,
            session: number,
        };
        let before = core::mem::replace(&mut kernel.scheduler.owner, owner);
        let result = work(session, &mut self.state, kernel);
        kernel.scheduler.owner = before;
        Some(result)
    }
}

fn closed() -> Error {
    Error::new(Code::SessionClosed, "the session has closed")
}
