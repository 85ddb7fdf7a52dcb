//! Lists the stored sessions, newest first.
//!
//! Their journals are the truth. What was found in a large one, or in a record of changes, is kept
//! for the next listing, and is used only while that journal has not changed.

use super::overview;
use crate::frame::{Code, Error};
use crate::io::{Entry, Failure, Op, Returned, Time};
use crate::journal::{self, Store, store};
use crate::kernel::context::KernelCx;
use crate::kernel::message::{Filter, Listed};
use crate::lookup::{Lookup, Results, Suspend};
use crate::prelude::*;
use crate::util::json::to_json;
use crate::util::path;

/// A journal of more than this is a large one. Its first frame, which says whether the rest is
/// wanted, is within it.
const FIRST_BYTES: u64 = 32 << 10;
/// A journal that changed more lately could change again, and keep its time.
const SETTLED_MS: u64 = 2000;

/// What was found in such journals, by their paths, each with the time of its last change.
type Known = BTreeMap<String, (Time, Listed)>;

/// A request to list sessions, on its way.
pub(crate) struct Listing {
    pub filter: Filter,
    pub lookup: Lookup,
    /// How many of the newest journals to read, if not all.
    pub depth: Option<usize>,
    /// `None` until the store has been looked at.
    survey: Option<Survey>,
    found: Vec<Listed>,
}

struct Survey {
    /// The journals still to read, oldest first.
    files: Vec<Entry>,
    /// The paths of the records of changes.
    records: BTreeSet<String>,
    known: Known,
    has_learned: bool,
}

impl Listing {
    pub(crate) fn new(filter: Filter) -> Listing {
        Listing {
            filter,
            lookup: Lookup::default(),
            depth: None,
            survey: None,
            found: Vec::new(),
        }
    }

    pub(crate) fn advance(&mut self, kernel: &mut KernelCx) -> Option<Result<Vec<Listed>, Error>> {
        let Ok(store) = store(kernel.environment) else {
            return Some(Ok(Vec::new()));
        };
        if self.survey.is_none() {
            let begin = |results: &Results| {
                let cwd = self.filter.cwd.as_deref();
                let cwd = real_directory(results, &kernel.environment.cwd, cwd)?;
                Ok((cwd, Survey::take(results, &store, self.depth)?))
            };
            match self.lookup.run(kernel.scheduler, begin)? {
                Ok((cwd, survey)) => {
                    self.filter.cwd = cwd;
                    self.survey = Some(survey);
                }
                Err(error) => return Some(Err(error)),
            }
        }
        let survey = self.survey.as_mut()?;
        while self.found.len() < self.filter.limit.unwrap_or(usize::MAX)
            && let Some(file) = survey.files.last()
        {
            let read = |results: &_| survey.summarize(results, &store, file, &self.filter);
            if let Ok(Some((listed, size))) = self.lookup.run(kernel.scheduler, read)? {
                let was_slow = size > FIRST_BYTES || (size > 0 && !listed.files.is_empty());
                if was_slow && kernel.scheduler.now.since(file.modified) > SETTLED_MS {
                    survey
                        .known
                        .insert(file.path.clone(), (file.modified, listed.clone()));
                    survey.has_learned = true;
                }
                self.found.push(listed);
            }
            // Only one journal is in memory at a time.
            self.lookup = Lookup::default();
            survey.files.pop();
        }
        if survey.has_learned {
            let (path, bytes) = (store.listing(), to_json(&survey.known));
            kernel.scheduler.start_detached(Op::Save { path, bytes });
        }
        Some(Ok(core::mem::take(&mut self.found)))
    }
}

impl Survey {
    fn take(results: &Results, store: &Store, depth: Option<usize>) -> Result<Survey, Suspend> {
        let records = match results.ask(Op::List(store.all_changes()))? {
            Ok(Returned::Entries(records)) => records.as_slice(),
            _ => &[],
        };
        let known = match results.ask(journal::read_whole(&store.listing()))? {
            Ok(Returned::Chunk(chunk)) => chunk.bytes.as_slice(),
            _ => &[],
        };
        let mut files = journals(results, store)?;
        files.drain(..depth.map_or(0, |depth| files.len().saturating_sub(depth)));
        Ok(Survey {
            files,
            records: records.iter().map(|it| it.path.clone()).collect(),
            known: serde_json::from_slice(known).unwrap_or_default(),
            has_learned: false,
        })
    }

    /// Gives a session that the filter takes, and how many bytes were read for it.
    fn summarize(
        &self,
        results: &Results,
        store: &Store,
        file: &Entry,
        filter: &Filter,
    ) -> Result<Option<(Listed, u64)>, Suspend> {
        if let Some((modified, listed)) = self.known.get(&file.path)
            && *modified == file.modified
            && filter.takes(&listed.summary)
        {
            return Ok(Some((listed.clone(), 0)));
        }
        let id = Store::id_at(&file.path).unwrap_or_default();
        let read = |path: &str, limit| match results.ask(Op::Read {
            path: path.into(),
            offset: 0,
            limit,
        })? {
            Ok(Returned::Chunk(chunk)) => Ok::<_, Suspend>(Some(chunk)),
            _ => Ok(None),
        };
        let Some(mut chunk) = read(&file.path, FIRST_BYTES)? else {
            return Ok(None);
        };
        if chunk.size > FIRST_BYTES {
            let is_unwanted = overview::of_journal(id, &chunk.bytes, Some(filter)).is_none()
                && overview::of_journal(id, &chunk.bytes, None).is_some();
            if is_unwanted {
                return Ok(None);
            }
            chunk = read(&file.path, u64::MAX)?.unwrap_or(chunk);
        }
        let record = Some(store.changes(id)).filter(|it| self.records.contains(it));
        let record = record.map(|it| read(&it, u64::MAX)).transpose()?.flatten();
        let Some(mut listed) = overview::of_journal(id, &chunk.bytes, Some(filter)) else {
            return Ok(None);
        };
        listed.files = record.map_or(Vec::new(), |it| overview::files(&it.bytes));
        Ok(Some((listed, chunk.size + record.map_or(0, |it| it.size))))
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
