//! The requests that work on stored journals: opening, listing and deleting sessions.
//!
//! Each is a few file operations, written as straight functions over a [lookup](crate::lookup).
//! Its `advance` gives `None` while one of them is under way.

pub(super) mod delete;
pub(super) mod list;
pub(super) mod load;
pub(super) mod open;
pub(crate) mod overview;

use super::context::KernelCx;
use super::message::{Filter, Listed};
use crate::frame::Error;
use crate::io::Id;
use crate::prelude::*;
use crate::scheduler::Wake;
use delete::Removal;
use list::Listing;
use open::{Opened, Opening};

/// A request that is waiting for the store.
pub(super) enum Job {
    Opening(Box<Opening>),
    Listing(Listing),
    Removal(Removal),
}

/// What a [`Job`] ends with.
pub(super) enum Finished {
    Opened(Opened),
    /// The stored sessions, and the filter to add the open ones by.
    Listed(Vec<Listed>, Filter),
    /// The ids of the sessions that are gone.
    Removed(Vec<String>),
}

impl Job {
    /// Takes the outcome of the operation that it waits for.
    pub(super) fn record(&mut self, id: Id, wake: Wake) {
        match self {
            Job::Opening(opening) => opening.record(id, wake),
            Job::Listing(listing) => listing.lookup.record(id, wake),
            Job::Removal(removal) => removal.lookup.record(id, wake),
        }
    }

    pub(super) fn advance(&mut self, kernel: &mut KernelCx) -> Option<Result<Finished, Error>> {
        Some(match self {
            Job::Opening(opening) => opening.advance(kernel)?.map(Finished::Opened),
            Job::Removal(removal) => removal.advance(kernel)?.map(Finished::Removed),
            Job::Listing(listing) => {
                let stored = listing.advance(kernel)?;
                let filter = core::mem::take(&mut listing.filter);
                stored.map(|stored| Finished::Listed(stored, filter))
            }
        })
    }
}
