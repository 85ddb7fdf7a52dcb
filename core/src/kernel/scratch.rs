//! Removes a served session's scratch directories when it closes, since a server may run for weeks.
//! Those of any other session go when the run ends.
//!
//! One is asked for by an opening, a reconfiguration or a call, and may never be used, as when the
//! opening fails. So they are counted here, where all of those pass, and not by whoever asks.

use super::message::Ticket;
use crate::io::{Effect, Id, Op, Returned, Scratch};
use crate::prelude::*;
use crate::scheduler::{Scheduler, Wake};

/// By the ticket of the request that opens a session, which is also that of its tree.
#[derive(Default)]
pub(super) struct Scratches(BTreeMap<Ticket, Directories>);

#[derive(Default)]
struct Directories {
    /// The [`Op::MakeScratch`] operations that are under way.
    asked: Vec<Id>,
    made: Vec<String>,
}

impl Scratches {
    /// Counts this ticket's directories from now on.
    pub(super) fn track(&mut self, ticket: Ticket) {
        self.0.insert(ticket, Directories::default());
    }

    /// Looks through the effects that work for this ticket has added after the first `earlier`.
    pub(super) fn note_effects(&mut self, ticket: Ticket, scheduler: &Scheduler, earlier: usize) {
        let Some(directories) = self.0.get_mut(&ticket) else {
            return;
        };
        for effect in scheduler.effects.iter().skip(earlier) {
            if let Effect::Start(id, Op::MakeScratch) = effect {
                directories.asked.push(*id);
            }
        }
    }

    /// Keeps the path, if this news is of a directory that was asked for.
    pub(super) fn note_wake(&mut self, ticket: Ticket, id: Id, wake: &Wake) {
        if let Wake::Done(Ok(Returned::Text(path))) = wake
            && let Some(directories) = self.0.get_mut(&ticket)
            && directories.asked.contains(&id)
        {
            directories.asked.retain(|&asked| asked != id);
            directories.made.push(path.clone());
        }
    }

    /// For a tree that has closed, or an opening that gave none.
    pub(super) fn remove(&mut self, scheduler: &mut Scheduler, ticket: Ticket) {
        for path in self.0.remove(&ticket).unwrap_or_default().made {
            scheduler.start_detached(Op::RemoveScratch(Scratch { path }));
        }
    }
}
