//! Chooses what happens next. Whatever is ready may be chosen, so operations finish in any order.

use bingo_core::io::{Id, Input, Op, Returned, Time};

use super::{Pending, World};
use crate::model::Ending;

/// The time between the keep-alives of a stream that sends nothing else.
const KEEP_ALIVE_MS: u64 = 70_000;

/// Something that could happen next, besides time passing.
#[derive(Clone, Copy)]
enum Event {
    /// An open operation reports or closes.
    Progress(Id),
    /// The client takes its next action, which queues its lines for stdin.
    ClientActs,
    /// The client hangs up, which closes this read.
    StdinEnds(Id),
}

impl World<'_> {
    /// Makes one thing happen: a write that may not wait, the fault, a timer, or a ready event.
    pub(super) fn step(&mut self) {
        // Had the line not been cut, the machine would have all of it by now.
        if self.plan.keeps_order && !self.line_so_far.is_empty() && self.stdin_read().is_some() {
            self.send_line();
            return;
        }
        if self.plan.keeps_order
            && let Some(id) = self.next_write()
        {
            self.progress(id);
            return;
        }
        if self.count_down_to_fault() {
            return;
        }
        let events = self.ready_events();
        // Now and then all that is ready is slow, and a timer fires first.
        let lets_time_pass = events.is_empty() || self.run.dice.one_in(200);
        if lets_time_pass && let Some(deadline) = self.machine.deadline() {
            self.pass_time(deadline);
            return;
        }
        assert!(
            !events.is_empty(),
            "the machine waits on nothing: {:?}\n{}{}",
            self.plan,
            String::from_utf8_lossy(&self.stdout),
            String::from_utf8_lossy(&self.stderr)
        );
        self.run_one_of(&events);
    }

    /// Moves the clock on to the machine's deadline, or to a keep-alive that is due before it.
    fn pass_time(&mut self, deadline: Time) {
        let keep_alives = self.pending.iter_mut().filter_map(|(id, pending)| {
            if let Pending::Response(response) = pending
                && let Ending::KeepAlive(text) = response.ending
                && response.is_wanted
                && response.body.is_empty()
            {
                let due = Time(response.last_sent.0 + KEEP_ALIVE_MS);
                return Some((due, *id, &mut response.body, text));
            }
            None
        });
        match keep_alives.min_by_key(|(due, ..)| *due) {
            Some((due, id, body, text)) if due < deadline => {
                body.extend(text.bytes());
                self.now = self.now.max(due);
                self.progress(id);
            }
            _ => {
                self.now = self.now.max(deadline);
                self.deliver(Input::Tick);
            }
        }
    }

    fn run_one_of(&mut self, events: &[Event]) {
        // The earlier an event is in the list, the likelier, so that a client does not always
        // leave at once.
        let bound = 1 + self.run.dice.below(events.len());
        let chosen = self.run.dice.below(bound);
        // The same roll is the time that passes, in milliseconds, so a tame run takes none.
        self.now = Time(self.now.0 + chosen as u64);
        // A timer that is due would otherwise fire after the first piece, wherever that is cut.
        if self.plan.keeps_order && self.machine.deadline().is_some_and(|at| at <= self.now) {
            self.deliver(Input::Tick);
            return;
        }
        match events[chosen] {
            Event::Progress(id) => self.progress(id),
            Event::ClientActs => self.run.client.act(self.plan.surface),
            Event::StdinEnds(id) => self.close(id, Ok(Returned::Bytes(Vec::new()))),
        }
    }

    /// The write to finish first when the plan keeps order. Each journal is drained before the
    /// next and before the screen, since the number of writes that each takes depends on the cuts.
    fn next_write(&self) -> Option<Id> {
        let writes = self
            .pending
            .iter()
            .filter_map(|(id, pending)| match pending {
                Pending::Plain(Op::Append { path, .. }) => Some((path.as_str(), *id)),
                Pending::Plain(Op::Write(..)) => Some(("screen", *id)),
                _ => None,
            });
        // A path starts with `/`, which sorts before the letters.
        writes.min().map(|(_, id)| id)
    }

    /// The operations come first and the client last, so with no dice the client acts only when
    /// nothing else can happen.
    fn ready_events(&self) -> Vec<Event> {
        let mut events = Vec::new();
        for (id, pending) in &self.pending {
            if self.can_progress(pending) {
                events.push(Event::Progress(*id));
            }
        }
        let client = &self.run.client;
        if client.outbox.is_empty()
            && let Some(read) = self.stdin_read()
        {
            // Leaving would end a server's turns, so its client mostly waits for them. The clock
            // stands in for a roll, which listing the events must not use up.
            let may_leave = !self.plan.surface.is_server()
                || events.is_empty()
                || (self.now.0.is_multiple_of(64) && !client.is_looking_for_session());
            if client.has_actions(self.plan.surface) {
                events.push(Event::ClientActs);
            } else if may_leave && !(self.plan.outwaits_timers && self.machine.deadline().is_some())
            {
                events.push(Event::StdinEnds(read));
            }
        }
        events
    }

    fn can_progress(&self, pending: &Pending) -> bool {
        match pending {
            Pending::Plain(Op::ReadStdin) => !self.run.client.outbox.is_empty(),
            Pending::Plain(Op::Feed { child, .. }) => {
                !matches!(self.pending.get(child), Some(Pending::Child(child)) if child.is_deaf)
            }
            Pending::Plain(_) | Pending::Cancelled => true,
            Pending::HeldLock => false,
            Pending::Child(child) => !child.reports.is_empty(),
            Pending::Response(response) => {
                let has_stalled = response.body.is_empty()
                    && matches!(response.ending, Ending::Stall | Ending::KeepAlive(_));
                response.head.is_some() || (response.is_wanted && !has_stalled)
            }
        }
    }

    /// The open read of stdin. There is none while the machine wants no input.
    pub(super) fn stdin_read(&self) -> Option<Id> {
        self.pending
            .iter()
            .find(|(_, pending)| matches!(pending, Pending::Plain(Op::ReadStdin)))
            .map(|(id, _)| *id)
    }
}
