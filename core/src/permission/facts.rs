//! What the gate knows of the file system, and what it still wants to know.
//!
//! The gate does no I/O, and what it needs depends on what it finds: a glob's matches must be
//! listed before they can be resolved. So a question to [`Facts`] that has no answer yet gets
//! `None`, and is noted. The kernel has the runtime answer all that were noted, and the gate
//! decides again, until it wants nothing more.
//!
//! `None` is also the answer where looking failed, or where a limit was reached. A path or a
//! directory that stays unknown is a reason to ask.

use core::cell::RefCell;

use crate::io::{Failure, FileKind, Listing, Outcome, Resolved, Returned};
use crate::prelude::*;

/// How many names the directories of one call may have in all.
const NAME_LIMIT: usize = 200_000;
/// How often the gate may want more. It does once for each level of a glob or of submodules.
const ROUND_LIMIT: u32 = 64;

/// The answers so far, for one call.
#[derive(Default)]
pub(crate) struct Facts {
    paths: BTreeMap<String, Result<Resolved, Failure>>,
    /// By root, and by whether they are recursive.
    listings: BTreeMap<(String, bool), Option<Listing>>,
    probes: BTreeMap<Probe, Option<Printed>>,
    wanted: RefCell<Wanted>,
    /// Counts towards [`ROUND_LIMIT`].
    rounds: u32,
}

#[derive(Default)]
struct Wanted {
    paths: BTreeSet<String>,
    listings: BTreeSet<(String, bool)>,
    probes: BTreeSet<Probe>,
}

/// Something for the runtime to find out.
pub(crate) enum Query {
    /// Where these paths lead.
    Resolve(Vec<String>),
    /// What is in these directories, or with `recursive` below them.
    Scan { roots: Vec<String>, recursive: bool },
    /// What a git command prints.
    Git(Probe),
}

/// A git command that tells something about a repository, and runs nothing that it names.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Probe {
    pub directory: String,
    /// With a space between each two.
    pub arguments: &'static str,
}

/// How a [`Probe`] ended, if it did so by itself.
pub(super) enum Printed {
    Text(String),
    /// With an error, as it does outside a repository.
    Refused,
}

/// What the gate asks.
impl Facts {
    /// Where a path leads, once its symlinks and `..` are followed.
    pub(crate) fn real(&self, path: &str) -> Option<&str> {
        self.resolved(path).map(|found| found.path.as_str())
    }

    /// What is at the end of a path's symlinks.
    pub(super) fn kind(&self, path: &str) -> Option<FileKind> {
        self.resolved(path).map(|found| found.kind)
    }

    /// Why a path could not be resolved, if that was tried.
    pub(crate) fn failure(&self, path: &str) -> Option<&Failure> {
        self.paths.get(path)?.as_ref().err()
    }

    /// Every name in a directory.
    pub(super) fn listing(&self, directory: &str) -> Option<&Listing> {
        self.scanned((directory.into(), false))
    }

    /// Every name below a directory, at any depth.
    pub(super) fn tree(&self, directory: &str) -> Option<&Listing> {
        self.scanned((directory.into(), true))
    }

    /// What git prints when it is run in a directory.
    pub(super) fn git(&self, directory: &str, arguments: &'static str) -> Option<&Printed> {
        let probe = Probe {
            directory: directory.into(),
            arguments,
        };
        let known = self.probes.get(&probe);
        if known.is_none() {
            self.wanted.borrow_mut().probes.insert(probe);
        }
        known?.as_ref()
    }

    fn resolved(&self, path: &str) -> Option<&Resolved> {
        let known = self.paths.get(path);
        if known.is_none() {
            self.wanted.borrow_mut().paths.insert(path.into());
        }
        known?.as_ref().ok()
    }

    fn scanned(&self, key: (String, bool)) -> Option<&Listing> {
        let known = self.listings.get(&key);
        if known.is_none() {
            self.wanted.borrow_mut().listings.insert(key);
        }
        known?.as_ref()
    }
}

/// How the answers come.
impl Facts {
    /// The questions that have had no answer, in as few queries as will do.
    pub(crate) fn take_queries(&mut self) -> Vec<Query> {
        let wanted = self.wanted.take();
        let mut queries = Vec::new();
        self.rounds += 1;
        if self.rounds > ROUND_LIMIT {
            return queries;
        }
        if !wanted.paths.is_empty() {
            queries.push(Query::Resolve(wanted.paths.into_iter().collect()));
        }
        for recursive in [false, true] {
            let chosen = wanted.listings.iter().filter(|key| key.1 == recursive);
            let roots: Vec<String> = chosen.map(|(root, _)| root.clone()).collect();
            if !roots.is_empty() {
                queries.push(Query::Scan { roots, recursive });
            }
        }
        queries.extend(wanted.probes.into_iter().map(Query::Git));
        queries
    }

    /// How many more names may be listed.
    pub(crate) fn room(&self) -> usize {
        let listings = self.listings.values().flatten();
        NAME_LIMIT.saturating_sub(listings.map(|listing| listing.names.len()).sum())
    }

    /// Takes the outcome of a query, and gives the queries to try in its place. Git's is its output
    /// as `Text`, or `Nothing` if it exited with an error.
    pub(crate) fn record(&mut self, query: Query, outcome: Outcome) -> Vec<Query> {
        match (query, outcome) {
            (Query::Resolve(paths), Ok(Returned::Resolved(found)))
                if found.len() == paths.len() =>
            {
                let found = found.into_iter().map(Ok);
                self.paths.extend(paths.into_iter().zip(found));
            }
            // One bad path fails them all, so halve the list until it stands alone.
            (Query::Resolve(mut paths), _) if paths.len() > 1 => {
                let half = paths.split_off(paths.len() / 2);
                return vec![Query::Resolve(paths), Query::Resolve(half)];
            }
            (Query::Resolve(mut paths), outcome) => {
                let failed = paths.pop().map(|path| (path, Err(Failure::of(outcome))));
                self.paths.extend(failed);
            }
            (Query::Scan { roots, recursive }, outcome) => {
                let mut listings = match outcome {
                    Ok(Returned::Scanned(listings)) => listings.into_iter(),
                    _ => Vec::new().into_iter(),
                };
                for root in roots {
                    let whole = listings.next().filter(|listing| !listing.is_partial);
                    self.listings.insert((root, recursive), whole);
                }
            }
            (Query::Git(probe), outcome) => {
                let output = match outcome {
                    Ok(Returned::Text(text)) => Some(Printed::Text(text)),
                    Ok(_) => Some(Printed::Refused),
                    Err(_) => None,
                };
                self.probes.insert(probe, output);
            }
        }
        Vec::new()
    }

    /// Takes where a path leads from a caller that has found that out itself.
    pub(crate) fn insert(&mut self, path: &str, found: Resolved) {
        self.paths.insert(path.into(), Ok(found));
    }
}
