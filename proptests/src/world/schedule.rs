//! Chooses what happens next.

use bingo_core::io::{Id, Input, Op, Returned, Time};

use super::{Pending, World};
use crate::Surface;
use crate::model::Ending;

#[derive(Clone, Copy)]
enum Event {
    Progress(Id),
    ClientActs,
    StdinEnds(Id),
}

impl World<'_> {
    pub(super) fn step(&mut self) {
        if let Some(id) = self.next_write().filter(|_| self.plan.keeps_order) {
            return self.progress(id);
        }
        if self.count_down_to_fault() {
            return;
        }
        let events = self.ready_events();
        match (
            events.is_empty() || self.run.dice.one_in(200),
            self.machine.deadline(),
        ) {
            (true, Some(deadline)) => {
                self.now = self.now.max(deadline);
                self.deliver(Input::Tick);
            }
            _ => {
                assert!(
                    !events.is_empty(),
                    "the machine waits on nothing: {:?}\n{}",
                    self.plan,
                    String::from_utf8_lossy(&self.screen.concat())
                );
                // The earlier a happening is in the list, the likelier, so that a client does not
                // always leave at once.
                let bound = 1 + self.run.dice.below(events.len());
                let chosen = self.run.dice.below(bound);
                self.now = Time(self.now.0 + chosen as u64);
                match events[chosen] {
                    // Otherwise a timer that is due would fire after the first piece, wherever that
                    // is cut.
                    _ if self.plan.keeps_order
                        && self.machine.deadline().is_some_and(|at| at <= self.now) =>
                    {
                        self.deliver(Input::Tick)
                    }
                    Event::Progress(id) => self.progress(id),
                    Event::ClientActs => self.run.client.act(self.plan.surface),
                    Event::StdinEnds(id) => self.close(id, Ok(Returned::Bytes(Vec::new()))),
                }
            }
        }
    }

    /// One sink is drained before the next, since the number of writes that each takes depends on
    /// the cuts.
    fn next_write(&self) -> Option<Id> {
        let writes = self
            .pending
            .iter()
            .filter_map(|(id, pending)| match pending {
                Pending::Plain(Op::Append { path, .. }) => Some((path.as_str(), *id)),
                Pending::Plain(Op::Write(..)) => Some(("screen", *id)),
                _ => None,
            });
        writes.min().map(|(_, id)| id)
    }

    fn ready_events(&self) -> Vec<Event> {
        let (client, surface) = (&self.run.client, self.plan.surface);
        let can_progress = |pending: &Pending| match pending {
            Pending::Plain(Op::ReadStdin) => !client.outbox.is_empty(),
            Pending::Plain(_) | Pending::Cancelled => true,
            Pending::Child(child) => !child.reports.is_empty(),
            Pending::Response {
                head,
                body,
                ending,
                is_wanted,
            } => head.is_some() || *is_wanted && (!body.is_empty() || *ending != Ending::Stall),
        };
        let mut events: Vec<Event> = self
            .pending
            .iter()
            .filter(|(_, pending)| can_progress(pending))
            .map(|(id, _)| Event::Progress(*id))
            .collect();
        let reading = self.pending.iter().find(|(_, pending)| {
            matches!(pending, Pending::Plain(Op::ReadStdin)) && client.outbox.is_empty()
        });
        match reading {
            Some(_) if client.has_actions(surface) => events.push(Event::ClientActs),
            // Leaving would end a server's turns, so its client mostly waits for them.
            Some((id, _))
                if surface != Surface::Rpc
                    || events.is_empty()
                    || self.now.0.is_multiple_of(64) =>
            {
                events.push(Event::StdinEnds(*id))
            }
            _ => {}
        }
        events
    }
}
