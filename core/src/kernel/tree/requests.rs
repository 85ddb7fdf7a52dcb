//! Answers what a surface asks about an open session.
//!
//! Every reply goes through that session's log, so it keeps its place among the frames and shows
//! nothing that is not journaled yet.

use super::rewind::Rewind;
use super::{ROOT, SessionTree, closed};
use crate::config::Options;
use crate::frame::{Code, Error, Event, Level, SessionState};
use crate::io::Id;
use crate::kernel::context::{KernelCx, TreeState};
use crate::kernel::log::Log;
use crate::kernel::message::{Output, Reply, ServerSwitch, Ticket};
use crate::kernel::session::Session;
use crate::lookup::Lookup;
use crate::prelude::*;
use crate::settings::Profile;
use crate::util::text::head;

/// A longer title is cut.
const TITLE_BYTES: usize = 4096;

/// The requests that cannot be answered at once.
pub(super) struct Pending {
    /// The files that the profile was built from. They are not read again for a reconfiguration,
    /// so a session cannot edit its own settings.
    lookup: Lookup,
    /// The provider and the model that the session had when it was reopened.
    earlier: Option<(String, String)>,
    /// What the profile was last built from.
    options: Options,
    /// Carried out one at a time, in order.
    reconfigurations: VecDeque<(Ticket, Box<Options>)>,
    /// Likewise.
    rewinds: VecDeque<(Ticket, Rewind)>,
    /// Those that wait for the MCP servers to settle, each with the server that it needs.
    server_reports: Vec<(Ticket, Option<String>)>,
}

impl SessionTree {
    fn log_of(&mut self, session: &str) -> Option<&mut Log> {
        let mut logs = self.sessions.values_mut().map(|open| &mut open.log);
        logs.find(|log| log.id() == session)
    }

    pub(crate) fn send_snapshot(&mut self, session: &str, ticket: Ticket) {
        if let Some(log) = self.log_of(session) {
            let snapshot = Box::new(log.state.clone());
            log.send(Output::Reply(ticket, Ok(Reply::Opened(snapshot))));
        }
    }

    pub(crate) fn send_page(
        &mut self,
        session: &str,
        ticket: Ticket,
        before: Option<&str>,
        limit: usize,
    ) {
        if let Some(log) = self.log_of(session) {
            log.send(Output::Reply(ticket, page(&log.state, before, limit)));
        }
    }

    pub(crate) fn replay(&mut self, session: &str, ticket: Ticket, since: u64) {
        if let Some(log) = self.log_of(session) {
            log.replay(ticket, since);
        }
    }

    pub(crate) fn options(&self) -> &Options {
        &self.pending.options
    }

    pub(crate) fn reconfigure(&mut self, ticket: Ticket, options: Box<Options>) {
        self.pending.reconfigurations.push_back((ticket, options));
    }

    /// The root's log, while frames may be added to it.
    fn open_log(&mut self) -> Result<&mut Log, Error> {
        let log = self.sessions.get_mut(&ROOT).map(|root| &mut root.log);
        log.filter(|log| !log.state.closed).ok_or_else(closed)
    }

    pub(crate) fn rename(
        &mut self,
        kernel: &KernelCx,
        ticket: Ticket,
        title: &str,
    ) -> Result<(), Error> {
        if title.trim().is_empty() {
            return Err(Error::invalid("a title cannot be blank"));
        }
        let log = self.open_log()?;
        log.now = kernel.scheduler.now;
        let mut summary = Box::new(log.state.summary.clone());
        summary.title = Some(head(title.trim(), TITLE_BYTES).into());
        summary.updated_at = log.now;
        log.emit(Event::SessionUpdated { summary });
        log.send(Output::Reply(ticket, Ok(Reply::Done)));
        Ok(())
    }

    pub(crate) fn rewind(
        &mut self,
        ticket: Ticket,
        prompt: &str,
        is_trial: bool,
    ) -> Result<(), Error> {
        let root = self.sessions.get(&ROOT).ok_or_else(closed)?;
        let rewind = Rewind::new(&root.log, &self.state.backups, prompt, is_trial)?;
        self.pending.rewinds.push_back((ticket, rewind));
        Ok(())
    }

    pub(crate) fn report_servers(
        &mut self,
        kernel: &mut KernelCx,
        ticket: Ticket,
        switch: Option<ServerSwitch>,
    ) -> Result<(), Error> {
        let state = &mut self.state;
        // Servers start at the first turn, and a host may ask before that.
        if self.closers.is_empty() {
            state.connect_servers(kernel.scheduler);
        }
        if let Some(ServerSwitch { name, enabled }) = &switch {
            let env = &state.profile.child_env;
            let switched = state.servers.switch(kernel.scheduler, env, name, *enabled);
            switched.map_err(Error::invalid)?;
        }
        let needed = switch.map(|switch| switch.name);
        self.pending.server_reports.push((ticket, needed));
        Ok(())
    }

    pub(crate) fn deliver(
        &mut self,
        kernel: &mut KernelCx,
        ticket: Ticket,
        server: &str,
        message: Value,
    ) -> Result<(), Error> {
        let roots = self.state.permissions.policy().working_directories();
        let delivered = self
            .state
            .servers
            .deliver(kernel.scheduler, server, message, roots);
        delivered.map_err(Error::invalid)?;
        kernel
            .outputs
            .push_back(Output::Reply(ticket, Ok(Reply::Done)));
        Ok(())
    }

    /// Answers what can be answered by now. What the sessions share has no log of its own, so its
    /// news goes into the root's.
    pub(super) fn serve_requests(&mut self, kernel: &mut KernelCx) {
        let root = self.sessions.get_mut(&ROOT);
        let Some(root) = root.filter(|root| !root.log.state.closed) else {
            return;
        };
        root.log.now = kernel.scheduler.now;
        self.pending.reconfigure(kernel, &mut self.state, root);
        let log = &mut root.log;
        for warning in self.state.servers.take_warnings() {
            log.notice(Level::Warn, "MCP_SERVER", warning);
        }
        for (code, text) in self.state.notices.take() {
            log.notice(Level::Warn, code, text);
        }
        self.pending.rewind(kernel, log);
        self.pending.report_servers(&self.state, log);
        self.state.budget.report(log);
        if let Some(change) = self.state.permissions.take_change() {
            log.configure(change);
        }
    }
}

impl Pending {
    pub(super) fn new(
        lookup: Lookup,
        earlier: Option<(String, String)>,
        options: Options,
    ) -> Pending {
        Pending {
            lookup,
            earlier,
            options,
            reconfigurations: VecDeque::new(),
            rewinds: VecDeque::new(),
            server_reports: Vec::new(),
        }
    }

    /// The one that waits for an operation, if any does.
    pub(super) fn lookup_for(&mut self, id: Id) -> Option<&mut Lookup> {
        let rewind = self.rewinds.front_mut().map(|(_, it)| &mut it.lookup);
        let mut lookups = rewind.into_iter().chain([&mut self.lookup]);
        lookups.find(|lookup| lookup.waits_for() == Some(id))
    }

    fn rewind(&mut self, kernel: &mut KernelCx, log: &mut Log) {
        while let Some((ticket, rewind)) = self.rewinds.front_mut()
            && let Some(result) = rewind.advance(kernel.scheduler)
        {
            log.send(Output::Reply(*ticket, result.map(Reply::Rewound)));
            self.rewinds.pop_front();
        }
    }

    fn reconfigure(&mut self, kernel: &mut KernelCx, tree: &mut TreeState, root: &mut Session) {
        while let Some(&(ticket, ref options)) = self.reconfigurations.front() {
            let earlier = self.earlier.as_ref();
            let build = |results: &_| Profile::build(results, kernel.environment, options, earlier);
            let Some(built) = self.lookup.run(kernel.scheduler, build) else {
                return;
            };
            let options = self.reconfigurations.pop_front().map(|it| *it.1);
            let result = built.and_then(|(profile, policy)| {
                for notice @ (code, text) in &profile.notices {
                    if !tree.profile.notices.contains(notice) {
                        root.log.notice(Level::Warn, code, text);
                    }
                }
                profile.agent.clone()?;
                tree.reconfigure(profile, policy)
            });
            if let (Ok(()), Some(options)) = (&result, options) {
                self.options = options;
            }
            root.follow_agent(tree);
            root.log
                .send(Output::Reply(ticket, result.map(|()| Reply::Done)));
        }
    }

    fn report_servers(&mut self, tree: &TreeState, log: &mut Log) {
        if self.server_reports.is_empty() || !tree.servers.are_settled() {
            return;
        }
        for (ticket, needed) in self.server_reports.drain(..) {
            let reply = match needed.and_then(|name| tree.servers.failure(Some(&name))) {
                Some(why) => Err(Error::new(Code::ToolFailed, why)),
                None => Ok(Reply::Servers(tree.servers.report())),
            };
            log.send(Output::Reply(ticket, reply));
        }
    }

    /// Every request gets a reply, even from a tree that has closed.
    pub(super) fn refuse_all(&mut self, outputs: &mut VecDeque<Output>) {
        let reconfigurations = self.reconfigurations.drain(..).map(|(ticket, _)| ticket);
        let reports = self.server_reports.drain(..).map(|(ticket, _)| ticket);
        let rewinds = self.rewinds.drain(..).map(|(ticket, _)| ticket);
        for ticket in reconfigurations.chain(rewinds).chain(reports) {
            outputs.push_back(Output::Reply(ticket, Err(closed())));
        }
    }
}

fn page(state: &SessionState, before: Option<&str>, limit: usize) -> Result<Reply, Error> {
    let end = match before {
        None => state.items.len(),
        Some(id) => state
            .position(id)
            .ok_or_else(|| Error::invalid("the session has no such item"))?,
    };
    let start = end.saturating_sub(limit);
    Ok(Reply::Page {
        items: state.items[start..end].to_vec(),
        has_more: start > 0,
        generation: state.compacted.as_ref().map_or(0, |last| last.generation),
    })
}
