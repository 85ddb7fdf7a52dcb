//! The kernel holds sessions. Surfaces send it requests and intents, and it gives back replies and
//! frames. It knows no surface, so what it can do, every surface can.
//!
//! Each level owns the next:
//!
//! | level | is |
//! |---|---|
//! | [`Kernel`] | every open session, and the [`requests`] that wait for the [`store`] |
//! | [`tree`] | a session with its subagents, which share settings, permissions and a [`budget`] |
//! | [`session`] | a [`log`] of frames, a [`queue`] of prompts, and at most one turn |
//! | [`turn`] | one prompt's rounds of model and tools |
//! | [`call`] | one tool call, through hooks and the gate |
//!
//! Whatever happens to a tree, it is then let run until all of it waits for something. So a level
//! has a `wake` for news, and an `advance` for the steps that need none.

mod budget;
mod call;
mod context;
mod copy;
mod index;
mod log;
mod message;
mod queue;
mod requests;
mod scratch;
mod session;
mod store;
mod tree;
mod turn;

pub(crate) use message::{
    Action, CarriedOver, Client, CommandHelp, Filter, Fork, Intent, Listed, NOTE, Open, Output,
    Plans, Priority, Replayed, Reply, Request, Rewound, Selector, ServerSwitch, Submission, Ticket,
    VERBATIM,
};

pub(crate) use copy::{Comparison, CopyPlace, CopyReader, IMPORTED, Stored};
pub(crate) use store::overview;
pub(crate) use turn::is_news;

use crate::config::{Environment, Options};
use crate::frame::{CloseReason, Code, Context, Error, InterruptReason, SessionState};
use crate::io::{Failure, Id};
use crate::permission::{PermissionUpdate, Policy};
use crate::prelude::*;
use crate::scheduler::{Dispatch, Owner, Scheduler, Wake};
use crate::settings::Profile;
use crate::util::text::head;
use context::KernelCx;
use scratch::Scratches;
use store::Job;
use tree::SessionTree;

/// Every session that is open in this process.
pub(crate) struct Kernel {
    environment: Environment,
    /// By the ticket that opened them.
    trees: BTreeMap<Ticket, SessionTree>,
    /// The tree of each open session, by the session's id.
    tree_of: BTreeMap<String, Ticket>,
    jobs: BTreeMap<Ticket, Job>,
    scratches: Scratches,
    outputs: VecDeque<Output>,
    last_ticket: Ticket,
}

impl Kernel {
    pub(crate) fn new(environment: Environment) -> Kernel {
        Kernel {
            environment,
            trees: BTreeMap::new(),
            tree_of: BTreeMap::new(),
            jobs: BTreeMap::new(),
            scratches: Scratches::default(),
            outputs: VecDeque::new(),
            last_ticket: 0,
        }
    }

    /// The next thing to tell the surface.
    pub(crate) fn poll(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    /// Takes a request. Exactly one [`Output::Reply`] with this ticket follows.
    pub(crate) fn request(&mut self, scheduler: &mut Scheduler, request: Request) -> Ticket {
        self.last_ticket += 1;
        let ticket = self.last_ticket;
        if let Err(error) = self.accept(scheduler, ticket, request) {
            self.outputs.push_back(Output::Reply(ticket, Err(error)));
        }
        ticket
    }

    /// Gives up an opening that has not been answered, which a pipe as a settings file could hold
    /// for ever.
    pub(crate) fn give_up(&mut self, scheduler: &mut Scheduler, ticket: Ticket) {
        if self.jobs.remove(&ticket).is_some() {
            scheduler.abandon_all(|owner| owner == Owner::Request(ticket));
            self.scratches.remove(scheduler, ticket);
            let error = Error::new(Code::SessionClosed, "the run was stopped first");
            self.outputs.push_back(Output::Reply(ticket, Err(error)));
        }
    }

    /// Carries out an intent. Its outcome follows as an `intentAck`.
    pub(crate) fn handle_intent(
        &mut self,
        scheduler: &mut Scheduler,
        session: &str,
        intent: Intent,
    ) -> Result<(), Error> {
        self.with_tree(scheduler, session, |tree, kernel| {
            tree.handle_intent(kernel, session, intent)
        })?
    }

    /// Applies all of the updates or none, for the session and its subagents.
    pub(crate) fn update_permissions(
        &mut self,
        scheduler: &mut Scheduler,
        session: &str,
        updates: Vec<PermissionUpdate>,
    ) -> Result<(), Error> {
        self.with_tree(scheduler, session, |tree, _| {
            tree.state.permissions.apply(updates)
        })?
    }

    /// For a session that the user is clearing, before it is closed.
    pub(crate) fn clear(
        &mut self,
        scheduler: &mut Scheduler,
        session: &str,
    ) -> Result<CarriedOver, Error> {
        self.with_root(scheduler, session, |tree, _| tree.state.carry_over())
    }

    /// Takes news of something that a request, a tree or a session started.
    pub(crate) fn wake(&mut self, scheduler: &mut Scheduler, owner: Owner, id: Id, wake: Wake) {
        match owner {
            Owner::Request(ticket) => {
                if let Some(mut job) = self.jobs.remove(&ticket) {
                    self.scratches.note_wake(ticket, id, &wake);
                    job.record(id, wake);
                    self.advance_job(scheduler, ticket, job);
                }
            }
            Owner::Tree(ticket) | Owner::Session { tree: ticket, .. } => {
                self.scratches.note_wake(ticket, id, &wake);
                self.work_on(scheduler, ticket, |tree, kernel| {
                    tree.wake(kernel, owner, id, wake);
                });
            }
            Owner::Nobody | Owner::Console | Owner::Exporter | Owner::Surface => {}
        }
    }

    /// Hands an internal operation to the tree that is to perform it.
    pub(crate) fn dispatch(
        &mut self,
        scheduler: &mut Scheduler,
        ticket: Ticket,
        dispatch: Dispatch,
    ) {
        let op = dispatch.id;
        let handled = self.work_on(scheduler, ticket, |tree, kernel| {
            tree.dispatch(kernel, dispatch);
        });
        if handled.is_none() {
            scheduler.finish(op, Err(Failure::cancelled()));
        }
    }

    pub(crate) fn environment(&self) -> &Environment {
        &self.environment
    }

    /// A session's state. It may be ahead of the frames that have come out.
    pub(crate) fn state(&self, session: &str) -> Result<&SessionState, Error> {
        let state = self.tree(session)?.state_of(session);
        state.ok_or_else(|| not_open(session))
    }

    /// How full the model's window is.
    pub(crate) fn context(&self, session: &str) -> Result<Context, Error> {
        let context = self.tree(session)?.context();
        context.ok_or_else(|| not_open(session))
    }

    pub(crate) fn profile(&self, session: &str) -> Result<&Profile, Error> {
        Ok(&self.tree(session)?.state.profile)
    }

    /// What a session runs with now, for a [`Request::Reconfigure`] to start from.
    pub(crate) fn options(&self, session: &str) -> Result<&Options, Error> {
        Ok(self.tree(session)?.options())
    }

    /// What a prompt may start with after a slash, by name. A server's are known once it has
    /// connected.
    pub(crate) fn commands(&self, session: &str) -> Result<BTreeMap<String, CommandHelp>, Error> {
        Ok(self.tree(session)?.state.commands())
    }

    /// Where the client's copy of a session's history is, if it keeps one.
    pub(crate) fn copy(&self, session: &str) -> Option<&CopyPlace> {
        self.tree(session).ok()?.state.copy.as_ref()
    }

    /// The permissions that are in force in a session.
    pub(crate) fn policy(&self, session: &str) -> Result<&Policy, Error> {
        Ok(self.tree(session)?.state.permissions.policy())
    }

    /// The open sessions, without their subagents.
    pub(crate) fn sessions(&self) -> Vec<String> {
        self.trees.values().map(|tree| tree.id.clone()).collect()
    }

    /// For a surface that is ending. Nobody need wait for the replies.
    pub(crate) fn close_all(&mut self, scheduler: &mut Scheduler) {
        for session in self.sessions() {
            let (reason, interrupt) = (CloseReason::Shutdown, InterruptReason::Shutdown);
            self.request(
                scheduler,
                Request::Close {
                    session,
                    reason,
                    interrupt,
                },
            );
        }
    }

    pub(crate) fn has_sessions(&self) -> bool {
        !self.trees.is_empty()
    }

    fn tree(&self, session: &str) -> Result<&SessionTree, Error> {
        let ticket = self.tree_of.get(session);
        let tree = ticket.and_then(|ticket| self.trees.get(ticket));
        tree.ok_or_else(|| not_open(session))
    }

    /// For what concerns the whole tree, and so cannot be asked of a subagent.
    fn with_root<T>(
        &mut self,
        scheduler: &mut Scheduler,
        session: &str,
        work: impl FnOnce(&mut SessionTree, &mut KernelCx) -> T,
    ) -> Result<T, Error> {
        if self.tree(session)?.id != session {
            let why = "that session is a running subagent: it ends with its parent's call";
            return Err(Error::invalid(why));
        }
        self.with_tree(scheduler, session, work)
    }

    fn with_tree<T>(
        &mut self,
        scheduler: &mut Scheduler,
        session: &str,
        work: impl FnOnce(&mut SessionTree, &mut KernelCx) -> T,
    ) -> Result<T, Error> {
        let ticket = *self.tree_of.get(session).ok_or_else(|| not_open(session))?;
        let result = self.work_on(scheduler, ticket, work);
        result.ok_or_else(|| not_open(session))
    }

    /// Does something to a tree, then lets it go as far as it can. Gives `None` if it has closed.
    fn work_on<T>(
        &mut self,
        scheduler: &mut Scheduler,
        ticket: Ticket,
        work: impl FnOnce(&mut SessionTree, &mut KernelCx) -> T,
    ) -> Option<T> {
        let tree = self.trees.get_mut(&ticket)?;
        let earlier = scheduler.effects.len();
        let result = scheduler.acting_as(Owner::Tree(ticket), |scheduler| {
            let kernel = &mut KernelCx {
                scheduler,
                environment: &self.environment,
                tree_of: &mut self.tree_of,
                outputs: &mut self.outputs,
            };
            let result = work(tree, kernel);
            tree.advance(kernel);
            result
        });
        self.scratches.note_effects(ticket, scheduler, earlier);
        if tree.is_over()
            && let Some(tree) = self.trees.remove(&ticket)
        {
            self.scratches.remove(scheduler, ticket);
            self.answer_closers(scheduler, tree);
        }
        Some(result)
    }
}

fn not_open(session: &str) -> Error {
    let message = format!("the session {} is not open", head(session, 200));
    Error::new(Code::SessionNotFound, message)
}
