//! The kernel holds sessions. Surfaces send it requests and intents, and it gives back replies and
//! frames. It knows no protocol and no output format, so what it can do, every surface can.
//!
//! Each level owns the next:
//!
//! | level | is |
//! |---|---|
//! | [`Kernel`] | every open session, and the requests that wait for the [`store`] |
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
mod scratch;
mod session;
mod store;
mod tree;
mod turn;

pub(crate) use message::{
    Action, Client, CommandHelp, Filter, Fork, Intent, Legacy, Listed, NOTE, Open, Output, Plans,
    Priority, Replayed, Reply, Request, Rewound, Selector, ServerSwitch, Submission, Ticket,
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
use store::delete::Removal;
use store::list::Listing;
use store::open::{Opened, Opening};
use store::{Finished, Job};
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
    ) -> Result<Legacy, Error> {
        self.with_root(scheduler, session, |tree, _| tree.state.bequeath())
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

    /// Passes a request to the tree that it is about, or to the store.
    fn accept(
        &mut self,
        scheduler: &mut Scheduler,
        ticket: Ticket,
        request: Request,
    ) -> Result<(), Error> {
        let job = match request {
            Request::Open(open) => {
                if open.is_served {
                    self.scratches.track(ticket);
                }
                Job::Opening(Box::new(Opening::new(*open)))
            }
            Request::List(filter) => Job::Listing(Listing::new(filter)),
            Request::Prune { older_than_ms } => Job::Removal(Removal::older_than(older_than_ms)),
            Request::Delete { session } if !self.tree_of.contains_key(&session) => {
                Job::Removal(Removal::of_stored(session))
            }
            request => return self.pass_to_tree(scheduler, ticket, request),
        };
        self.advance_job(scheduler, ticket, job);
        Ok(())
    }

    fn pass_to_tree(
        &mut self,
        scheduler: &mut Scheduler,
        ticket: Ticket,
        request: Request,
    ) -> Result<(), Error> {
        match request {
            Request::Delete { session } => self.with_root(scheduler, &session, |tree, kernel| {
                let interrupt = InterruptReason::Shutdown;
                tree.close(kernel, ticket, CloseReason::Deleted, interrupt);
            }),
            Request::Close {
                session,
                reason,
                interrupt,
            } => self.with_root(scheduler, &session, |tree, kernel| {
                tree.close(kernel, ticket, reason, interrupt);
            }),
            Request::Events { session, since } => self.with_tree(scheduler, &session, |tree, _| {
                tree.replay(&session, ticket, since);
            }),
            Request::History {
                session,
                before,
                limit,
            } => self.with_tree(scheduler, &session, |tree, _| {
                tree.send_page(&session, ticket, before.as_deref(), limit);
            }),
            Request::Reconfigure { session, options } => {
                self.with_root(scheduler, &session, |tree, _| {
                    tree.reconfigure(ticket, options);
                })
            }
            Request::Rename { session, title } => {
                self.with_root(scheduler, &session, |tree, kernel| {
                    tree.rename(kernel, ticket, &title)
                })?
            }
            Request::Rewind {
                session,
                prompt,
                is_trial,
            } => self.with_root(scheduler, &session, |tree, _| {
                tree.rewind(ticket, &prompt, is_trial)
            })?,
            Request::ServerMessage {
                session,
                server,
                message,
            } => self.with_root(scheduler, &session, |tree, kernel| {
                tree.deliver(kernel, ticket, &server, message)
            })?,
            Request::Servers { session, switch } => {
                self.with_root(scheduler, &session, |tree, kernel| {
                    tree.report_servers(kernel, ticket, switch)
                })?
            }
            Request::Open(_) | Request::List(_) | Request::Prune { .. } => {
                Err(Error::new(Code::Internal, "that request is the store's"))
            }
        }
    }

    /// What a session runs with now, for a [`Request::Reconfigure`] to start from.
    pub(crate) fn options(&self, session: &str) -> Result<&Options, Error> {
        Ok(self.tree(session)?.options())
    }

    /// What a prompt may start with after a slash, by name. A server's are known once it has connected.
    pub(crate) fn commands(&self, session: &str) -> Result<BTreeMap<String, CommandHelp>, Error> {
        Ok(self.tree(session)?.state.commands())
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

    /// A journal can be deleted only now that its session has let go of it.
    fn answer_closers(&mut self, scheduler: &mut Scheduler, tree: SessionTree) {
        for (ticket, reason) in tree.closers {
            if reason == CloseReason::Deleted {
                let job = Job::Removal(Removal::of_closed(tree.id.clone()));
                self.advance_job(scheduler, ticket, job);
            } else {
                let reply = Output::Reply(ticket, Ok(Reply::Done));
                self.outputs.push_back(reply);
            }
        }
    }

    /// Answers the job's request if it has finished, and otherwise keeps it for its next news.
    fn advance_job(&mut self, scheduler: &mut Scheduler, ticket: Ticket, mut job: Job) {
        let earlier = scheduler.effects.len();
        let finished = scheduler.acting_as(Owner::Request(ticket), |scheduler| {
            job.advance(&mut KernelCx {
                scheduler,
                environment: &self.environment,
                tree_of: &mut self.tree_of,
                outputs: &mut self.outputs,
            })
        });
        self.scratches.note_effects(ticket, scheduler, earlier);
        if !matches!(finished, None | Some(Ok(Finished::Opened(Opened::Now(_))))) {
            self.scratches.remove(scheduler, ticket);
        }
        let reply = match finished {
            None => {
                self.jobs.insert(ticket, job);
                return;
            }
            Some(Ok(Finished::Opened(opened))) => match self.admit(scheduler, ticket, opened) {
                Ok(()) => return,
                Err(error) => Err(error),
            },
            Some(Ok(Finished::Listed(stored, filter))) => Ok(self.list(stored, &filter)),
            Some(Ok(Finished::Removed(ids))) => Ok(Reply::Removed(ids)),
            Some(Err(error)) => Err(error),
        };
        self.outputs.push_back(Output::Reply(ticket, reply));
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
                tree.send_snapshot(&session, ticket);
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
    fn list(&self, mut listed: Vec<Listed>, filter: &Filter) -> Reply {
        listed.retain(|stored| !self.tree_of.contains_key(&stored.summary.id));
        for session in self.tree_of.keys() {
            if let Ok(state) = self.state(session)
                && filter.takes(&state.summary)
            {
                listed.push(Listed {
                    summary: state.summary.clone(),
                    ..Listed::default()
                });
            }
        }
        listed.sort_by_key(|Listed { summary, .. }| {
            core::cmp::Reverse((summary.updated_at, summary.created_at))
        });
        listed.truncate(filter.limit.unwrap_or(usize::MAX));
        Reply::Listed(listed)
    }
}

fn not_open(session: &str) -> Error {
    let message = format!("the session {} is not open", head(session, 200));
    Error::new(Code::SessionNotFound, message)
}
