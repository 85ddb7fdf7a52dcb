//! Lists the stored sessions from their journals alone, newest first.

use crate::config::Environment;
use crate::frame::{Body, Code, Error, Event, Part, SessionState, Summary};
use crate::io::{Entry, Failure, Op, Returned};
use crate::journal::store;
use crate::journal::{self, Store};
use crate::kernel::message::{Filter, Listed};
use crate::lookup::{Lookup, Results, Suspend};
use crate::prelude::*;
use crate::scheduler::Scheduler;
use crate::util::text::{head, one_line};

/// Enough for a journal's first frame, which says whether the rest is wanted.
const FIRST_BYTES: u64 = 32 << 10;

pub(crate) struct Listing {
    pub filter: Filter,
    pub lookup: Lookup,
    /// The journals still to read, oldest first.
    files: Option<Vec<Entry>>,
    found: Vec<Listed>,
}

/// The journals in the store, oldest first.
pub(crate) fn journals(results: &Results, store: &Store) -> Result<Vec<Entry>, Suspend> {
    let mut files = match results.ask(Op::List(store.journals()))? {
        Ok(Returned::Entries(files)) => files.clone(),
        Err(failure) if failure.is_absence() => Vec::new(),
        outcome => {
            return Err(Error::new(
                Code::Storage,
                format!(
                    "cannot list {}: {}",
                    store.journals(),
                    Failure::of(outcome.clone())
                ),
            )
            .into());
        }
    };
    files.retain(|file| Store::id_at(&file.path).is_some());
    files.sort_by_key(|file| file.modified);
    Ok(files)
}

impl Listing {
    pub(crate) fn new(filter: Filter) -> Listing {
        Listing {
            filter,
            lookup: Lookup::default(),
            files: None,
            found: Vec::new(),
        }
    }

    pub(crate) fn advance(
        &mut self,
        scheduler: &mut Scheduler,
        environment: &Environment,
    ) -> Option<Result<Vec<Listed>, Error>> {
        let Ok(store) = store(environment) else {
            return Some(Ok(Vec::new()));
        };
        if self.files.is_none() {
            let cwd = self
                .filter
                .cwd
                .as_ref()
                .map(|cwd| crate::util::path::join(&environment.cwd, cwd));
            let begin = |results: &Results| {
                Ok((
                    cwd.map(|cwd| results.resolve(vec![cwd])).transpose()?,
                    journals(results, &store)?,
                ))
            };
            match self.lookup.run(scheduler, begin)? {
                Ok((cwd, files)) => {
                    (self.filter.cwd, self.files) = (
                        cwd.and_then(|mut found| Some(found.pop()?.path)),
                        Some(files),
                    )
                }
                Err(error) => return Some(Err(error)),
            }
        }
        let files = self.files.as_mut()?;
        while let Some(file) = files.last().filter(|_| {
            self.filter
                .limit
                .is_none_or(|limit| self.found.len() < limit)
        }) {
            self.found.extend(
                self.lookup
                    .run(scheduler, |results| {
                        summarize(results, &file.path, &self.filter)
                    })?
                    .ok()
                    .flatten(),
            );
            self.lookup = Lookup::default();
            files.pop();
        }
        Some(Ok(core::mem::take(&mut self.found)))
    }
}

/// A damaged journal is listed with what could be read of it, so that it can be found and deleted.
fn summarize(results: &Results, path: &str, filter: &Filter) -> Result<Option<Listed>, Suspend> {
    let mut limit = FIRST_BYTES;
    loop {
        let Ok(Returned::Chunk(chunk)) = results.ask(Op::Read {
            path: path.into(),
            offset: 0,
            limit,
        })?
        else {
            return Ok(None);
        };
        let (mut state, mut first_prompt, mut is_wanted) = (SessionState::default(), None, None);
        let _ = journal::read(path, &chunk.bytes, |frame| {
            match &frame.event {
                Event::SessionUpdated { summary } => {
                    is_wanted = Some(is_wanted == Some(true) || filter.takes(summary))
                }
                Event::ItemCompleted { item } => {
                    if let (Body::User { parts, .. }, None) = (&item.body, &first_prompt) {
                        first_prompt = Some(one_line(&head(&Part::join(parts), 200)));
                    }
                }
                _ => {}
            }
            state.absorb(frame);
            state.items.clear();
        });
        if chunk.size <= limit || is_wanted == Some(false) {
            let id = Store::id_at(path).unwrap_or_default().into();
            return Ok((is_wanted == Some(true)).then_some(Listed {
                summary: Summary {
                    id,
                    busy: false,
                    ..state.summary
                },
                first_prompt,
            }));
        }
        limit = u64::MAX;
    }
}
