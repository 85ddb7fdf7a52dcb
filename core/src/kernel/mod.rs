//! The kernel holds sessions. Surfaces send it requests and intents, and it gives back replies and
//! frames.

mod budget;
mod call;
mod context;
mod index;
mod log;
mod message;
mod session;
mod store;
mod tree;
mod turn;

pub(crate) use message::{
    Action, Filter, Intent, Listed, Open, Output, Reply, Request, Selector, Ticket,
};

use crate::config::Environment;
use crate::frame::{CloseReason, Code, Context, Error, InterruptReason, SessionState};
use crate::io::Id;
use crate::permission::{PermissionUpdate, Policy};
use crate::prelude::*;
use crate::scheduler::{Dispatch, Owner, Scheduler, Wake};
use context::KernelCx;
use store::delete::Removal;
use store::list::Listing;
use store::open::{Opened, Opening};
use tree::SessionTree;

/// A request that is waiting for the store.
enum Job {
    Opening(Box<Opening>),
    Listing(Listing),
    Removal(Removal),
}

pub(crate) struct Kernel {
    environment: Environment,
    /// By the ticket that opened them.
    trees: BTreeMap<Ticket, SessionTree>,
    /// The family of each open session.
    tree_of: BTreeMap<String, Ticket>,
    jobs: BTreeMap<Ticket, Job>,
    outputs: VecDeque<Output>,
    last_ticket: Ticket,
}

fn not_open(session: &str) -> Error {
    Error::new(
        Code::SessionNotFound,
        format!(
            "the session {} is not open",
            crate::util::text::head(session, 200)
        ),
    )
}

impl Kernel {
    pub(crate) fn new(environment: Environment) -> Kernel {
        let (trees, tree_of, jobs, outputs) = Default::default();
        Kernel {
            environment,
            trees,
            tree_of,
            jobs,
            outputs,
            last_ticket: 0,
        }
    }

    pub(crate) fn environment(&self) -> &Environment {
        &self.environment
    }

    pub(crate) fn poll(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    pub(crate) fn request(&mut self, scheduler: &mut Scheduler, request: Request) -> Ticket {
        self.last_ticket += 1;
        let ticket = self.last_ticket;
        if let Err(error) = self.accept(scheduler, ticket, request) {
            self.outputs.push_back(Output::Reply(ticket, Err(error)));
        }
        self.advance_job(scheduler, ticket);
        ticket
    }

    fn accept(
        &mut self,
        scheduler: &mut Scheduler,
        ticket: Ticket,
        request: Request,
    ) -> Result<(), Error> {
        let job = match request {
            Request::Open(open) => Job::Opening(Box::new(Opening::new(*open))),
            Request::List(filter) => Job::Listing(Listing::new(filter)),
            Request::Prune { older_than_ms } => Job::Removal(Removal::older_than(older_than_ms)),
            Request::Delete { session } if !self.tree_of.contains_key(&session) => {
                Job::Removal(Removal::of(session, false))
            }
            Request::Delete { session } => {
                return self.with_root(scheduler, &session, |tree, kernel| {
                    tree.close(
                        kernel,
                        ticket,
                        CloseReason::Deleted,
                        InterruptReason::Shutdown,
                    )
                });
            }
            Request::Close {
                session,
                reason,
                interrupt,
            } => {
                return self.with_root(scheduler, &session, |tree, kernel| {
                    tree.close(kernel, ticket, reason, interrupt)
                });
            }
            Request::Events { session, since } => {
                return self.with_tree(scheduler, &session, |tree, _| {
                    tree.replay(&session, ticket, since)
                });
            }
            Request::History {
                session,
                before,
                limit,
            } => {
                return self.with_tree(scheduler, &session, |tree, _| {
                    tree.send_page(&session, ticket, before.as_deref(), limit)
                });
            }
            Request::Reconfigure { session, options } => {
                return self.with_root(scheduler, &session, |tree, _| {
                    tree.reconfigure(ticket, options)
                });
            }
            Request::Servers { session, switch } => {
                return self.with_root(scheduler, &session, |tree, kernel| {
                    tree.ask_after_servers(kernel, ticket, switch)
                })?;
            }
        };
        self.jobs.insert(ticket, job);
        Ok(())
    }

    /// Gives up an opening that has not been answered, which a pipe as a settings file could hold
    /// for ever.
    pub(crate) fn give_up(&mut self, scheduler: &mut Scheduler, ticket: Ticket) {
        if self.jobs.remove(&ticket).is_some() {
            scheduler.abandon_all(|owner| owner == Owner::Request(ticket));
            self.outputs.push_back(Output::Reply(
                ticket,
                Err(Error::new(Code::SessionClosed, "the run was stopped first")),
            ));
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

    fn tree(&self, session: &str) -> Result<&SessionTree, Error> {
        self.tree_of
            .get(session)
            .and_then(|ticket| self.trees.get(ticket))
            .ok_or_else(|| not_open(session))
    }

    /// A session's state. It may be ahead of the frames that have come out.
    pub(crate) fn state(&self, session: &str) -> Result<&SessionState, Error> {
        self.tree(session)?
            .state(session)
            .ok_or_else(|| not_open(session))
    }

    pub(crate) fn context(&self, session: &str) -> Result<Context, Error> {
        self.tree(session)?
            .context()
            .ok_or_else(|| not_open(session))
    }

    pub(crate) fn profile(&self, session: &str) -> Result<&crate::settings::Profile, Error> {
        Ok(&self.tree(session)?.state.profile)
    }

    /// The permissions that are in force in a session.
    pub(crate) fn policy(&self, session: &str) -> Result<&Policy, Error> {
        Ok(self.tree(session)?.state.permissions.policy())
    }

    /// The open sessions, without their subagents.
    pub(crate) fn sessions(&self) -> Vec<String> {
        self.trees.values().map(|tree| tree.id.clone()).collect()
    }

    pub(crate) fn has_sessions(&self) -> bool {
        !self.trees.is_empty()
    }

    pub(crate) fn wake(&mut self, scheduler: &mut Scheduler, owner: Owner, id: Id, wake: Wake) {
        match owner {
            Owner::Request(ticket) => {
                match self.jobs.get_mut(&ticket) {
                    Some(Job::Opening(job)) => job.record(id, wake),
                    Some(Job::Listing(job)) => job.lookup.record(id, wake),
                    Some(Job::Removal(job)) => job.lookup.record(id, wake),
                    None => {}
                }
                self.advance_job(scheduler, ticket);
            }
            Owner::Tree(ticket) | Owner::Session { tree: ticket, .. } => {
                self.work_on(scheduler, ticket, |tree, kernel| {
                    tree.wake(kernel, owner, id, wake)
                });
            }
            Owner::Nobody | Owner::Console | Owner::Surface => {}
        }
    }

    pub(crate) fn dispatch(
        &mut self,
        scheduler: &mut Scheduler,
        ticket: Ticket,
        dispatch: Dispatch,
    ) {
        let internal_op = dispatch.id;
        if self
            .work_on(scheduler, ticket, |tree, kernel| {
                tree.dispatch(kernel, dispatch)
            })
            .is_none()
        {
            scheduler.finish(internal_op, Err(crate::io::Failure::cancelled()));
        }
    }

    fn with_root<T>(
        &mut self,
        scheduler: &mut Scheduler,
        session: &str,
        work: impl FnOnce(&mut SessionTree, &mut KernelCx) -> T,
    ) -> Result<T, Error> {
        if self.tree(session)?.id != session {
            return Err(Error::invalid(
                "that session is a running subagent: it ends with its parent's call",
            ));
        }
        self.with_tree(scheduler, session, work)
    }

    fn with_tree<T>(
        &mut self,
        scheduler: &mut Scheduler,
        session: &str,
        work: impl FnOnce(&mut SessionTree, &mut KernelCx) -> T,
    ) -> Result<T, Error> {
        let ticket = self.tree_of.get(session).copied();
        ticket
            .and_then(|ticket| self.work_on(scheduler, ticket, work))
            .ok_or_else(|| not_open(session))
    }

    /// Does something to a family, then lets it go as far as it can.
    fn work_on<T>(
        &mut self,
        scheduler: &mut Scheduler,
        ticket: Ticket,
        work: impl FnOnce(&mut SessionTree, &mut KernelCx) -> T,
    ) -> Option<T> {
        let tree = self.trees.get_mut(&ticket)?;
        let (result, is_over) = scheduler.acting_as(Owner::Tree(ticket), |scheduler| {
            let kernel = &mut KernelCx {
                scheduler,
                environment: &self.environment,
                tree_of: &mut self.tree_of,
                outputs: &mut self.outputs,
            };
            (work(tree, kernel), tree.settle(kernel))
        });
        if let Some(tree) = is_over.then(|| self.trees.remove(&ticket)).flatten() {
            for (ticket, reason) in tree.closers {
                if reason == CloseReason::Deleted {
                    self.jobs
                        .insert(ticket, Job::Removal(Removal::of(tree.id.clone(), true)));
                    self.advance_job(scheduler, ticket);
                } else {
                    self.outputs
                        .push_back(Output::Reply(ticket, Ok(Reply::Done)));
                }
            }
        }
        Some(result)
    }

    fn advance_job(&mut self, scheduler: &mut Scheduler, ticket: Ticket) {
        let Some(mut job) = self.jobs.remove(&ticket) else {
            return;
        };
        let reply = scheduler.acting_as(Owner::Request(ticket), |scheduler| match &mut job {
            Job::Listing(listing) => Some(
                listing
                    .advance(scheduler, &self.environment)?
                    .map(|stored| Some(self.with_open_sessions(listing, stored))),
            ),
            Job::Removal(removal) => Some(
                removal
                    .advance(scheduler, &self.environment)?
                    .map(|removed| Some(Reply::Removed(removed))),
            ),
            Job::Opening(opening) => {
                let opened = opening.advance(scheduler, &self.environment, &self.tree_of)?;
                Some(
                    opened
                        .and_then(|opened| self.admit(scheduler, ticket, opened))
                        .map(|()| None),
                )
            }
        });
        match reply {
            None => drop(self.jobs.insert(ticket, job)),
            Some(reply) => self
                .outputs
                .extend(reply.transpose().map(|reply| Output::Reply(ticket, reply))),
        }
    }

    /// The reply comes through the session's own outbox, so that it keeps its place among the
    /// frames.
    fn admit(
        &mut self,
        scheduler: &mut Scheduler,
        ticket: Ticket,
        opened: Opened,
    ) -> Result<(), Error> {
        match opened {
            Opened::Already(session) => self.with_tree(scheduler, &session, |tree, _| {
                tree.send_snapshot(&session, ticket)
            }),
            Opened::Now(opened) => {
                let tree = SessionTree::new(scheduler, ticket, *opened);
                self.tree_of.insert(tree.id.clone(), ticket);
                self.trees.insert(ticket, tree);
                self.work_on(scheduler, ticket, |_, _| ());
                Ok(())
            }
        }
    }

    /// An open session knows better than its journal whether it is busy, and may have no journal.
    fn with_open_sessions(&self, listing: &Listing, mut listed: Vec<Listed>) -> Reply {
        listed.retain(|stored| !self.tree_of.contains_key(&stored.summary.id));
        let open = self
            .tree_of
            .keys()
            .filter_map(|session| self.state(session).ok())
            .filter(|state| listing.filter.takes(&state.summary));
        listed.extend(open.map(|state| Listed {
            summary: state.summary.clone(),
            first_prompt: None,
        }));
        listed.sort_by_key(|listed| {
            core::cmp::Reverse((listed.summary.updated_at, listed.summary.created_at))
        });
        listed.truncate(listing.filter.limit.unwrap_or(usize::MAX));
        Reply::Listed(listed)
    }
}
