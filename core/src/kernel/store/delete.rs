//! Deletes stored sessions, with the journals of their subagents.

use crate::config::Environment;
use crate::frame::{Body, Code, Error, Event};
use crate::io::{Failure, FailureKind, Op, Returned};
use crate::journal::{self, Store, id_of};
use crate::kernel::store::list::journals;
use crate::kernel::store::open::locked;
use crate::permission::rule::canonical_name;

use crate::journal::{child_id, not_found, store};
use crate::lookup::{Lookup, Results, Suspend};
use crate::prelude::*;
use crate::scheduler::Scheduler;

pub(crate) struct Removal {
    pub lookup: Lookup,
    older_than_ms: Option<u64>,
    /// The name of a session that must be there, until it has been removed.
    required: Option<String>,
    waiting: Vec<String>,
    removed: Vec<String>,
}

impl Removal {
    /// A session that was open may have had no journal.
    pub(crate) fn of(name: String, was_open: bool) -> Removal {
        let (waiting, removed) = (
            vec![id_of(&name)],
            was_open.then(|| name.clone()).into_iter().collect(),
        );
        Removal {
            lookup: Lookup::default(),
            older_than_ms: None,
            required: (!was_open).then_some(name),
            waiting,
            removed,
        }
    }

    pub(crate) fn older_than(millis: u64) -> Removal {
        Removal {
            lookup: Lookup::default(),
            older_than_ms: Some(millis),
            required: None,
            waiting: Vec::new(),
            removed: Vec::new(),
        }
    }

    pub(crate) fn advance(
        &mut self,
        scheduler: &mut Scheduler,
        environment: &Environment,
    ) -> Option<Result<Vec<String>, Error>> {
        let Ok(store) = store(environment) else {
            return Some(
                self.required
                    .as_deref()
                    .map_or(Ok(core::mem::take(&mut self.removed)), |name| {
                        Err(not_found(name))
                    }),
            );
        };
        if let Some(age) = self.older_than_ms {
            let files = match self
                .lookup
                .run(scheduler, |results| journals(results, &store))?
            {
                Ok(files) => files,
                Err(error) => return Some(Err(error)),
            };
            let old = files
                .iter()
                .filter(|file| scheduler.now.since(file.modified) >= age);
            (self.waiting, self.older_than_ms) = (
                old.filter_map(|file| Store::id_at(&file.path))
                    .map(String::from)
                    .collect(),
                None,
            );
        }
        while let Some(id) = self.waiting.last().cloned() {
            let result = self
                .lookup
                .run(scheduler, |results| remove(results, &store, &id))?;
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
                (
                    Ok(None)
                    | Err(Error {
                        code: Code::SessionLocked,
                        ..
                    }),
                    None,
                ) => {}
                (Err(error), _) => return Some(Err(error)),
            }
        }
        Some(Ok(core::mem::take(&mut self.removed)))
    }
}

/// Gives the ids that its subagents had, or `None` if there was no such journal.
fn remove(results: &Results, store: &Store, id: &str) -> Result<Option<Vec<String>>, Suspend> {
    let path = store.journal(id);
    let failed =
        |failure: &Failure| Error::new(Code::Storage, format!("cannot delete {path}: {failure}"));
    match results.ask(Op::Lock {
        path: path.clone(),
        create: false,
    })? {
        Ok(_) => {}
        Err(failure) if failure.is_absence() => return Ok(None),
        Err(Failure {
            kind: FailureKind::Locked,
            ..
        }) => return Err(locked(&path).into()),
        Err(failure) => return Err(failed(failure).into()),
    }
    let contents = results.ask(Op::Read {
        path: path.clone(),
        offset: 0,
        limit: u64::MAX,
    })?;
    let removal = results.ask(Op::Remove(path.clone()))?;
    let _ = results.ask(Op::Unlock(path.clone()))?;
    removal.as_ref().map_err(failed)?;
    let mut children = Vec::new();
    if let Ok(Returned::Chunk(chunk)) = contents {
        let _ = journal::read(&path, &chunk.bytes, |frame| {
            if let Event::ItemUpdated { item } = frame.event
                && matches!(
                    &item.body,
                    Body::ToolCall { name, .. } if canonical_name(name) == crate::tool::AGENT.name
                )
            {
                children.push(child_id(id, &item));
            }
        });
    }
    Ok(Some(children))
}
