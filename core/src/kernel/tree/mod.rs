//! A session together with its subagents.

mod subagent;

use crate::config::Options;
use crate::frame::{
    CloseReason, Code, Context, Error, Event, InterruptReason, KernelConfig, Level, SessionState,
    Summary,
};
use crate::io::{Failure, Id, Op};
use crate::kernel::context::Caller;
use crate::kernel::context::TreeState;
use crate::kernel::context::{KernelCx, Role};
use crate::kernel::log::Log;
use crate::kernel::message::{Intent, Output, Reply, Ticket};
use crate::kernel::session::Session;
use crate::kernel::session::recovery::close_lost_turn;
use crate::kernel::store::open::OpenedSession;
use crate::kernel::turn::compaction;
use crate::lookup::Lookup;
use crate::permission::Permissions;
use crate::prelude::*;
use crate::scheduler::{Dispatch, InternalOp, Owner, Scheduler, Wake};
use crate::settings::Profile;

const ROOT: u64 = 0;

pub(crate) struct SessionTree {
    /// The id of the first session.
    pub id: String,
    pub state: TreeState,
    /// The requests that wait for it to close.
    pub closers: Vec<(Ticket, CloseReason)>,
    number: Ticket,
    sessions: BTreeMap<u64, Session>,
    last_session: u64,
    /// The facts that the profile was built from. Files are not read again, so a session cannot
    /// edit its own settings.
    lookup: Lookup,
    earlier: Option<(String, String)>,
    reconfigurations: VecDeque<(Ticket, Box<Options>)>,
    /// The requests that wait for the MCP servers to settle, each with the server that it needs.
    server_watchers: Vec<(Ticket, Option<String>)>,
}

impl SessionTree {
    pub(crate) fn new(
        scheduler: &mut Scheduler,
        ticket: Ticket,
        opened: OpenedSession,
    ) -> SessionTree {
        let OpenedSession {
            open,
            mut loaded,
            medium,
            profile,
            policy,
            lookup,
            earlier,
        } = opened;
        let (is_new, before) = (loaded.state.seq == 0, loaded.state.summary.clone());
        let summary = Summary {
            title: open.title.or(before.title.clone()),
            cwd: policy.cwd.clone(),
            provider: Some(profile.choice.name.clone()),
            model: Some(profile.choice.model.clone()),
            created_at: if is_new || open.fork.is_some() {
                scheduler.now
            } else {
                before.created_at
            },
            updated_at: scheduler.now,
            ..before.clone()
        };
        let rules = loaded
            .state
            .config
            .kernel
            .session_rules
            .clone()
            .unwrap_or_default();
        let mut log = Log::new(loaded.state, medium, loaded.unwritten, scheduler.now);
        if let Some(length) = loaded.good_length {
            scheduler.acting_as(
                Owner::Session {
                    tree: ticket,
                    session: ROOT,
                },
                |scheduler| log.prepare(scheduler, |path| Op::Truncate { path, length }),
            );
        }
        log.emit(Event::SessionUpdated {
            summary: Box::new(summary.clone()),
        });
        close_lost_turn(&mut log, &mut loaded.index);
        let (chosen_tools, system_extra) = (
            open.options.tools.clone(),
            open.options
                .append_system_prompt
                .clone()
                .filter(|_| open.is_served),
        );
        if chosen_tools.is_some() || system_extra.is_some() {
            log.configure(KernelConfig {
                chosen_tools,
                system_extra,
                ..KernelConfig::default()
            });
        }
        // A new session's snapshot comes before its first frame, and a reopened one's after it has
        // been mended.
        let snapshot = match (is_new, open.is_served) {
            (false, true) => log.state.clone(),
            _ => SessionState {
                summary: summary.clone(),
                config: log.state.config.clone(),
                ..SessionState::default()
            },
        };
        if is_new {
            log.send_first(Output::Created(Box::new(summary.clone())));
        } else if before.cwd != summary.cwd {
            log.notice(
                Level::Warn,
                "DIRECTORY_CHANGED",
                format!(
                    "this session was in {}, and now works in {}",
                    before.cwd, summary.cwd
                ),
            );
        }
        log.send_first(Output::Reply(ticket, Ok(Reply::Opened(Box::new(snapshot)))));
        profile
            .notices
            .iter()
            .for_each(|(code, text)| log.notice(Level::Warn, code, text));
        let mut root = Session::new(log, loaded.index, Role::default());
        if open.is_served {
            root.run_queue();
        }
        let tree = TreeState::new(
            Owner::Tree(ticket),
            profile,
            Permissions::new(policy, rules, crate::tool::names()),
            open.wants_deltas,
        );
        let (closers, reconfigurations, server_watchers) = Default::default();
        let sessions = [(ROOT, root)].into();
        SessionTree {
            id: summary.id,
            state: tree,
            closers,
            number: ticket,
            sessions,
            last_session: ROOT,
            lookup,
            earlier,
            reconfigurations,
            server_watchers,
        }
    }

    fn number_of(&self, session: &str) -> Option<u64> {
        self.sessions
            .iter()
            .find(|(_, open)| open.log.id() == session)
            .map(|(number, _)| *number)
    }

    pub(crate) fn state_of(&self, session: &str) -> Option<&SessionState> {
        Some(&self.sessions.get(&self.number_of(session)?)?.log.state)
    }

    pub(crate) fn context(&self) -> Option<Context> {
        let root = self.sessions.get(&ROOT)?;
        let window = root
            .cache
            .window(&self.state.profile, &self.state.profile.choice.model);
        Some(compaction::context(
            compaction::size(&root.log.state),
            window,
        ))
    }

    fn with<T>(
        &mut self,
        kernel: &mut KernelCx,
        number: u64,
        work: impl FnOnce(&mut Session, &mut TreeState, &mut KernelCx) -> T,
    ) -> Option<T> {
        let session = self.sessions.get_mut(&number)?;
        session.log.now = kernel.scheduler.now;
        let before = core::mem::replace(
            &mut kernel.scheduler.owner,
            Owner::Session {
                tree: self.number,
                session: number,
            },
        );
        let result = work(session, &mut self.state, kernel);
        kernel.scheduler.owner = before;
        Some(result)
    }

    fn log_of(&mut self, session: &str) -> Option<&mut Log> {
        self.sessions
            .values_mut()
            .map(|session| &mut session.log)
            .find(|log| log.id() == session)
    }

    pub(crate) fn send_snapshot(&mut self, session: &str, ticket: Ticket) {
        if let Some(log) = self.log_of(session) {
            log.send(Output::Reply(
                ticket,
                Ok(Reply::Opened(Box::new(log.state.clone()))),
            ));
        }
    }

    pub(crate) fn send_page(
        &mut self,
        session: &str,
        ticket: Ticket,
        before: Option<&str>,
        limit: usize,
    ) {
        let Some(log) = self.log_of(session) else {
            return;
        };
        let state = &log.state;
        let page = before
            .map_or(Some(state.items.len()), |id| state.position(id))
            .map(|end| {
                let (start, generation) = (
                    end.saturating_sub(limit),
                    state.compacted.as_ref().map_or(0, |it| it.generation),
                );
                Reply::Page {
                    items: state.items[start..end].to_vec(),
                    has_more: start > 0,
                    generation,
                }
            });
        log.send(Output::Reply(
            ticket,
            page.ok_or_else(|| Error::invalid("the session has no such item")),
        ));
    }

    pub(crate) fn replay(&mut self, session: &str, ticket: Ticket, since: u64) {
        self.log_of(session)
            .into_iter()
            .for_each(|log| log.replay(ticket, since));
    }

    pub(crate) fn reconfigure(&mut self, ticket: Ticket, options: Box<Options>) {
        self.reconfigurations.push_back((ticket, options));
    }

    pub(crate) fn report_servers(
        &mut self,
        kernel: &mut KernelCx,
        ticket: Ticket,
        switch: Option<(String, bool)>,
    ) -> Result<(), Error> {
        if self.closers.is_empty() {
            self.state.connect_servers(kernel.scheduler);
        }
        if let Some((name, enabled)) = &switch {
            self.state
                .servers
                .switch(
                    kernel.scheduler,
                    &self.state.profile.child_env,
                    name,
                    *enabled,
                )
                .map_err(Error::invalid)?;
        }
        self.server_watchers
            .push((ticket, switch.map(|(name, _)| name)));
        Ok(())
    }

    pub(crate) fn close(
        &mut self,
        kernel: &mut KernelCx,
        ticket: Ticket,
        reason: CloseReason,
        interrupt: InterruptReason,
    ) {
        self.closers.push((ticket, reason.clone()));
        self.with(kernel, ROOT, |root, tree, kernel| {
            root.close(tree, kernel, reason, interrupt)
        });
    }

    pub(crate) fn handle_intent(
        &mut self,
        kernel: &mut KernelCx,
        session: &str,
        intent: Intent,
    ) -> Result<(), Error> {
        let number = self.number_of(session).filter(|number| {
            self.sessions
                .get(number)
                .is_some_and(|it| !it.log.state.closed)
        });
        let done = number.and_then(|number| {
            self.with(kernel, number, |session, tree, kernel| {
                session.handle_intent(tree, kernel, intent)
            })
        });
        done.ok_or_else(|| Error::new(Code::SessionClosed, "the session has closed"))
    }

    pub(crate) fn wake(&mut self, kernel: &mut KernelCx, owner: Owner, id: Id, wake: Wake) {
        if let Owner::Session {
            session: number, ..
        } = owner
        {
            self.with(kernel, number, |session, tree, kernel| {
                session.wake(tree, kernel, id, wake)
            });
        } else if self.lookup.waits_for() == Some(id) {
            self.lookup.record(id, wake);
        } else {
            self.state.background.wake(kernel.scheduler, id, &wake);
            self.state.servers.wake(kernel.scheduler, id, wake);
        }
    }

    pub(crate) fn dispatch(
        &mut self,
        kernel: &mut KernelCx,
        Dispatch {
            id,
            from,
            internal_op,
            ..
        }: Dispatch,
    ) {
        match (internal_op, from) {
            (Some(InternalOp::Mcp { tool, input }), _) => {
                self.state.servers.call(kernel.scheduler, id, &tool, input)
            }
            (
                Some(InternalOp::Agent {
                    item,
                    title,
                    prompt,
                    agent,
                }),
                Owner::Session {
                    session: number, ..
                },
            ) => {
                let Some(parent) = self.sessions.get(&number) else {
                    return kernel.scheduler.finish(id, Err(Failure::cancelled()));
                };
                let (depth, parents_tools) = (
                    parent.role.depth + 1,
                    parent
                        .log
                        .state
                        .config
                        .kernel
                        .tools
                        .clone()
                        .unwrap_or_default(),
                );
                let agent = agent.and_then(|name| self.state.profile.agents.get(&name).cloned());
                self.start_subagent(
                    kernel,
                    Role {
                        depth,
                        agent,
                        parents_tools,
                        caller: Some(Caller {
                            op: id,
                            session: number,
                        }),
                    },
                    item,
                    title,
                    prompt,
                );
            }
            (Some(_), _) => kernel.scheduler.finish(id, Err(Failure::unsupported())),
            (None, _) => {
                self.state.servers.withdraw(kernel.scheduler, id);
                let child = self
                    .sessions
                    .iter()
                    .find(|(_, session)| session.role.caller.is_some_and(|caller| caller.op == id));
                if let Some((&child, _)) = child {
                    self.with(kernel, child, |child, tree, kernel| {
                        child.close(
                            tree,
                            kernel,
                            CloseReason::Client,
                            InterruptReason::UserCancel,
                        )
                    });
                }
            }
        }
    }

    /// Lets every member go as far as it can, and says whether the family is over.
    pub(crate) fn advance(&mut self, kernel: &mut KernelCx) {
        if let Some(message) = self
            .sessions
            .values()
            .find_map(|session| session.log.failure())
            .map(String::from)
        {
            for mut session in core::mem::take(&mut self.sessions).into_values().rev() {
                session
                    .log
                    .abort(kernel.scheduler, &message, kernel.outputs);
                kernel.tree_of.remove(session.log.id());
                if let Some(caller) = session.role.caller {
                    kernel
                        .scheduler
                        .finish(caller.op, Err(Failure::cancelled()));
                }
            }
        }
        self.serve_requests(kernel);
        // Subagents come first, so that a parent sees at once what they did.
        for number in self.sessions.keys().rev().copied().collect::<Vec<_>>() {
            if self.with(kernel, number, |session, tree, kernel| {
                session.advance(tree, kernel)
            }) == Some(true)
            {
                self.release(kernel, number);
            }
        }
        if self.sessions.is_empty() {
            self.state.servers.stop(kernel.scheduler);
            kernel.scheduler.abandon_all(
                |owner| matches!(owner, Owner::Tree(tree) | Owner::Session { tree, .. } if tree == self.number),
            );
            let unserved = self
                .reconfigurations
                .iter()
                .map(|(ticket, _)| ticket)
                .chain(self.server_watchers.iter().map(|(ticket, _)| ticket));
            kernel.outputs.extend(unserved.map(|ticket| {
                Output::Reply(
                    *ticket,
                    Err(Error::new(Code::SessionClosed, "the session has closed")),
                )
            }));
        }
    }

    pub(crate) fn is_over(&self) -> bool {
        self.sessions.is_empty()
    }

    fn serve_requests(&mut self, kernel: &mut KernelCx) {
        let Some(Session { log, .. }) = self
            .sessions
            .get_mut(&ROOT)
            .filter(|root| !root.log.state.closed)
        else {
            return;
        };
        let tree = &mut self.state;
        log.now = kernel.scheduler.now;
        while let Some((_, options)) = self.reconfigurations.front() {
            let build = |results: &_| {
                Profile::build(results, kernel.environment, options, self.earlier.as_ref())
            };
            let Some(built) = self.lookup.run(kernel.scheduler, build) else {
                break;
            };
            let Some((ticket, _)) = self.reconfigurations.pop_front() else {
                break;
            };
            let reply = built.and_then(|(profile, policy)| {
                let news = profile
                    .notices
                    .iter()
                    .filter(|notice| !tree.profile.notices.contains(notice));
                news.for_each(|(code, text)| log.notice(Level::Warn, code, text));
                tree.reconfigure(profile, policy).map(|()| Reply::Done)
            });
            log.send(Output::Reply(ticket, reply));
        }
        tree.servers
            .warnings
            .drain(..)
            .for_each(|warning| log.notice(Level::Warn, "MCP_SERVER", warning));
        for (ticket, needed) in self
            .server_watchers
            .extract_if(.., |_| tree.servers.are_settled())
        {
            let failure = needed
                .and_then(|name| tree.servers.failure(Some(&name)))
                .map(|why| Error::new(Code::ToolFailed, why));
            log.send(Output::Reply(
                ticket,
                failure.map_or_else(|| Ok(Reply::Servers(tree.servers.report())), Err),
            ));
        }
        if let Some(change) = tree.permissions.take_change() {
            log.configure(change);
        }
    }
}
