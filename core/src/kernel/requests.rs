//! Routes a surface's request to the tree that it is about, or to the store as a job, and answers
//! it when that job is done.

use super::Kernel;
use super::context::KernelCx;
use super::message::{Filter, Listed, Output, Reply, Request, Ticket};
use super::store::delete::Removal;
use super::store::list::Listing;
use super::store::open::{Opened, Opening};
use super::store::{Finished, Job};
use super::tree::SessionTree;
use crate::frame::{CloseReason, Code, Error, InterruptReason};
use crate::prelude::*;
use crate::scheduler::{Owner, Scheduler};

impl Kernel {
    /// Passes a request to the tree that it is about, or to the store.
    pub(super) fn accept(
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

    /// A journal can be deleted only now that its session has let go of it.
    pub(super) fn answer_closers(&mut self, scheduler: &mut Scheduler, tree: SessionTree) {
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
    pub(super) fn advance_job(&mut self, scheduler: &mut Scheduler, ticket: Ticket, mut job: Job) {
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
