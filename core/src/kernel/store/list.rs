//! Lists the stored sessions, newest first. It reads their journals alone, so there is no index to
//! go stale.

use crate::frame::{Body, Code, Error, Event, Frame, Part, SessionState, Summary};
use crate::io::{Entry, Failure, Op, Returned};
use crate::journal::{self, Store, store};
use crate::kernel::context::KernelCx;
use crate::kernel::message::{Filter, Listed};
use crate::lookup::{Lookup, Results, Suspend};
use crate::prelude::*;
use crate::util::path;
use crate::util::text::{head, one_line};

/// Enough for a journal's first frame, which says whether the rest is wanted.
const FIRST_BYTES: u64 = 32 << 10;
const PROMPT_BYTES: usize = 200;

/// A request to list sessions, on its way.
pub(crate) struct Listing {
    pub filter: Filter,
    pub lookup: Lookup,
    /// The journals still to read, oldest first, once the directory has been listed.
    files: Option<Vec<Entry>>,
    found: Vec<Listed>,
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

    pub(crate) fn advance(&mut self, kernel: &mut KernelCx) -> Option<Result<Vec<Listed>, Error>> {
        let Ok(store) = store(kernel.environment) else {
            return Some(Ok(Vec::new()));
        };
        if self.files.is_none() {
            let begin = |results: &Results| {
                let cwd = self.filter.cwd.as_deref();
                let cwd = real_directory(results, &kernel.environment.cwd, cwd)?;
                Ok((cwd, journals(results, &store)?))
            };
            match self.lookup.run(kernel.scheduler, begin)? {
                Ok((cwd, files)) => {
                    self.filter.cwd = cwd;
                    self.files = Some(files);
                }
                Err(error) => return Some(Err(error)),
            }
        }
        let files = self.files.as_mut()?;
        while self.found.len() < self.filter.limit.unwrap_or(usize::MAX)
            && let Some(file) = files.last()
        {
            let read = |results: &_| summarize(results, &file.path, &self.filter);
            if let Ok(Some(listed)) = self.lookup.run(kernel.scheduler, read)? {
                self.found.push(listed);
            }
            // Only one journal is in memory at a time.
            self.lookup = Lookup::default();
            files.pop();
        }
        Some(Ok(core::mem::take(&mut self.found)))
    }
}

/// A session's directory is stored with its symlinks followed, so a filter's must be too.
fn real_directory(
    results: &Results,
    base: &str,
    given: Option<&str>,
) -> Result<Option<String>, Suspend> {
    let Some(given) = given else {
        return Ok(None);
    };
    let mut found = results.resolve(vec![path::join(base, given)])?;
    Ok(found.pop().map(|found| found.path))
}

/// The journals in the store, oldest first.
pub(super) fn journals(results: &Results, store: &Store) -> Result<Vec<Entry>, Suspend> {
    let mut files = match results.ask(Op::List(store.journals()))? {
        Ok(Returned::Entries(files)) => files.clone(),
        Err(failure) if failure.is_absence() => Vec::new(),
        outcome => {
            let failure = Failure::of(outcome.clone());
            let message = format!("cannot list {}: {failure}", store.journals());
            return Err(Error::new(Code::Storage, message).into());
        }
    };
    files.retain(|file| Store::id_at(&file.path).is_some());
    files.sort_by_key(|file| file.modified);
    Ok(files)
}

/// Gives `None` for a session that the filter does not take, mostly without reading all of it.
fn summarize(results: &Results, path: &str, filter: &Filter) -> Result<Option<Listed>, Suspend> {
    for limit in [FIRST_BYTES, u64::MAX] {
        let read = Op::Read {
            path: path.into(),
            offset: 0,
            limit,
        };
        let Ok(Returned::Chunk(chunk)) = results.ask(read)? else {
            break;
        };
        let mut scan = Scan::default();
        // A damaged journal is listed with what could be read, so that it can be found and deleted.
        let _ = journal::read(path, &chunk.bytes, |line| scan.observe(line.frame, filter));
        let is_whole = chunk.size <= limit;
        match scan.is_wanted {
            Some(true) if is_whole => return Ok(Some(scan.into_listed(path))),
            Some(false) => break,
            None if is_whole => break,
            _ => {}
        }
    }
    Ok(None)
}

/// What a listing keeps of one journal.
#[derive(Default)]
struct Scan {
    /// Without its items, which a listing has no use for.
    state: SessionState,
    first_prompt: Option<String>,
    /// Whether the filter takes any of its summaries. It is `None` before the first.
    is_wanted: Option<bool>,
}

impl Scan {
    fn observe(&mut self, frame: Frame, filter: &Filter) {
        match &frame.event {
            Event::SessionUpdated { summary } if self.is_wanted != Some(true) => {
                self.is_wanted = Some(filter.takes(summary));
            }
            Event::ItemCompleted { item } if self.first_prompt.is_none() => {
                if let Body::User { parts, .. } = &item.body {
                    self.first_prompt = Some(one_line(&head(&Part::join(parts), PROMPT_BYTES)));
                }
            }
            _ => {}
        }
        self.state.absorb(frame);
        self.state.items.clear();
    }

    fn into_listed(self, path: &str) -> Listed {
        let summary = Summary {
            id: Store::id_at(path).unwrap_or_default().into(),
            // A journal that ends in a turn is as likely to have lost its process.
            busy: false,
            ..self.state.summary
        };
        Listed {
            summary,
            first_prompt: self.first_prompt,
        }
    }
}
