//! Deletes stored sessions, with the journals of their subagents and their records of changes.

use super::list::journals;
use super::load::locked;
use crate::frame::{Body, Code, Error, Event};
use crate::io::{Failure, FailureKind, Op, Returned};
use crate::journal::{self, Store, child_id, id_of, not_found, store};
use crate::kernel::context::KernelCx;
use crate::lookup::{Lookup, Results, Suspend};
use crate::permission::rule::canonical_name;
use crate::prelude::*;
use crate::tool::AGENT;

/// A request to delete sessions, on its way.
#[derive(Default)]
pub(crate) struct Removal {
    pub lookup: Lookup,
    /// The age that chooses the sessions, until the store has been listed.
    older_than_ms: Option<u64>,
    /// The name of a session that must be there, until it has been removed.
    required: Option<String>,
    /// The ids still to delete. The last is next.
    waiting: Vec<String>,
    removed: Vec<String>,
}

impl Removal {
    /// Of the stored session with this id or key.
    pub(crate) fn of_stored(name: String) -> Removal {
        Removal {
            waiting: vec![id_of(&name)],
            required: Some(name),
            ..Removal::default()
        }
    }

    /// Of a session that has just been closed. It counts as removed even if it had no journal.
    pub(crate) fn of_closed(id: String) -> Removal {
        Removal {
            waiting: vec![id.clone()],
            removed: vec![id],
            ..Removal::default()
        }
    }

    /// Of every session that has not changed for this long, and that no run is using.
    pub(crate) fn older_than(millis: u64) -> Removal {
        Removal {
            older_than_ms: Some(millis),
            ..Removal::default()
        }
    }

    /// Ends with the ids of the sessions that are gone.
    pub(crate) fn advance(&mut self, kernel: &mut KernelCx) -> Option<Result<Vec<String>, Error>> {
        let Ok(store) = store(kernel.environment) else {
            return Some(match &self.required {
                Some(name) => Err(not_found(name)),
                None => Ok(core::mem::take(&mut self.removed)),
            });
        };
        if let Some(age) = self.older_than_ms {
            let list = |results: &_| journals(results, &store);
            let files = match self.lookup.run(kernel.scheduler, list)? {
                Ok(files) => files,
                Err(error) => return Some(Err(error)),
            };
            for file in files {
                if kernel.scheduler.now.since(file.modified) >= age {
                    let id = Store::id_at(&file.path);
                    self.waiting.extend(id.map(String::from));
                }
            }
            self.older_than_ms = None;
        }
        while let Some(id) = self.waiting.last().cloned() {
            let remove = |results: &_| remove(results, &store, &id);
            let result = self.lookup.run(kernel.scheduler, remove)?;
            self.lookup = Lookup::default();
            self.waiting.pop();
            match (result, self.required.take()) {
                (Ok(Some(children)), _) => {
                    self.waiting.extend(children);
                    if self.removed.first() != Some(&id) {
                        self.removed.push(id);
                    }
                }
                (Ok(None), Some(name)) => return Some(Err(not_found(&name))),
                (Ok(None), None) => {}
                (Err(error), None) if error.code == Code::SessionLocked => {}
                (Err(error), _) => return Some(Err(error)),
            }
        }
        Some(Ok(core::mem::take(&mut self.removed)))
    }
}

/// Gives the ids that its subagents had, or `None` if there was no such journal. The lock keeps a
/// session that another run is using from being deleted under it.
fn remove(results: &Results, store: &Store, id: &str) -> Result<Option<Vec<String>>, Suspend> {
    let path = store.journal(id);
    let failed =
        |failure: &Failure| Error::new(Code::Storage, format!("cannot delete {path}: {failure}"));
    let lock = Op::Lock {
        path: path.clone(),
        create: false,
    };
    match results.ask(lock)? {
        Ok(_) => {}
        Err(failure) if failure.is_absence() => return Ok(None),
        Err(failure) if failure.kind == FailureKind::Locked => return Err(locked(&path).into()),
        Err(failure) => return Err(failed(failure).into()),
    }
    let contents = results.ask(journal::read_whole(&path))?;
    // What these hold must not outlast the journal, by which they are found.
    let mut removal = &Ok(Returned::Nothing);
    for file in [store.changes(id), store.listing(), path.clone()] {
        if removal.as_ref().map_or_else(Failure::is_absence, |_| true) {
            removal = results.ask(Op::Remove(file))?;
        }
    }
    let _ = results.ask(Op::Unlock(path.clone()))?;
    match (removal, contents) {
        (Err(failure), _) => Err(failed(failure).into()),
        (Ok(_), Ok(Returned::Chunk(chunk))) => Ok(Some(subagents(id, &path, &chunk.bytes))),
        (Ok(_), _) => Ok(Some(Vec::new())),
    }
}

/// The subagents that a journal may have started. A damaged one gives those before the damage.
fn subagents(id: &str, path: &str, journal: &[u8]) -> Vec<String> {
    let mut children = Vec::new();
    let _ = journal::read(path, journal, |line| {
        if let Event::ItemUpdated { item } = line.frame.event
            && let Body::ToolCall { name, .. } = &item.body
            && canonical_name(name) == AGENT.name
        {
            children.push(child_id(id, &item));
        }
    });
    children
}
