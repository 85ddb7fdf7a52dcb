//! Decides what the OS lets a session's commands do. The [gate](crate::permission) judges a line's
//! words, and this holds whatever the line turns out to run.
//!
//! A session is *isolated* where the runtime can give it its own view of the files and its own
//! network. Elsewhere the runtime can only forbid writes outside some directories, and TCP. That
//! cannot exempt anything below a writable directory, nor give a private `/tmp`.
//!
//! | module | job |
//! |---|---|
//! | [`survey`] | when a session opens: finds the caches, and what must stay read-only |
//! | [`repository`] | for that: finds the git directories that a commit writes to |
//! | [`mounts`] | turns those paths into the view of an isolated session |
//! | [`hint`] | tells the model what the sandbox allows |

mod hint;
mod mounts;
mod repository;
mod survey;

pub(crate) use survey::{AGENT_FILES, Survey};

use crate::io::{Isolation, Sandbox};
use crate::prelude::*;
use crate::util::path;

/// What toolchains write to besides files: shared memory, pseudo-terminals, and the usual sinks.
const DEVICES: [&str; 7] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
    SHARED_MEMORY,
];
const SHARED_MEMORY: &str = "/dev/shm";

/// A session's sandbox: what the settings ask for, and what was found when the session opened.
#[derive(Clone, Debug, Default)]
pub(crate) struct Confinement {
    /// Whether the working directories stay as they are too.
    pub is_read_only: bool,
    /// Whether anything outside the session may be reached.
    pub has_network: bool,
    /// The real paths of `sandbox.filesystem.allowWrite`.
    pub allow_write: Vec<String>,
    /// Whether the runtime gives the session its own view of the files, and its own network.
    pub is_isolated: bool,
    pub survey: Survey,
}

/// The directories of a session, which may change while it runs.
pub(crate) struct Places<'a> {
    pub working: Vec<&'a str>,
    pub scratch: &'a str,
}

impl Confinement {
    /// What the runtime is to enforce on the next command.
    pub(crate) fn sandbox(&self, places: &Places) -> Sandbox {
        let isolation = self.is_isolated.then(|| {
            let (scratch, mounts) = (places.scratch.into(), mounts::of(self, places));
            Box::new(Isolation { scratch, mounts })
        });
        Sandbox {
            writable: self.writable(places),
            network: self.has_network,
            isolation,
        }
    }

    /// What is safe to allow with no isolation.
    fn writable(&self, places: &Places) -> Vec<String> {
        let mut paths = BTreeSet::from([places.scratch]);
        paths.extend(DEVICES);
        if self.is_read_only {
            paths.retain(|path| {
                places
                    .working
                    .iter()
                    .all(|it| path::below(path, it).is_none())
            });
        } else {
            paths.extend(&places.working);
            paths.extend(self.allow_write.iter().map(String::as_str));
            paths.extend(self.survey.commit_paths.iter().map(String::as_str));
        }
        // A command could swap an inner one for a symlink, and have its target allowed next time.
        let is_inner = |path: &str| path::ancestors(path).skip(1).any(|it| paths.contains(it));
        let outer = paths.iter().filter(|path| !is_inner(path));
        outer.map(|&path| path.into()).collect()
    }

    /// The variables that point each tool at a cache that it can write.
    pub(crate) fn cache_variables(&self, scratch: &str) -> Vec<(&'static str, String)> {
        let mut variables = Vec::new();
        for (name, real) in &self.survey.caches {
            let is_usable = |real: &&String| self.is_isolated || self.allow_write.contains(real);
            let cache = match real.as_ref().filter(is_usable) {
                Some(real) => real.clone(),
                None => path::join(scratch, &name.to_lowercase()),
            };
            variables.push((*name, cache));
        }
        variables
    }

    /// The paths that a command may not make. A mount can guard only what exists, so these are
    /// looked for before and after each command.
    pub(crate) fn reserved(&self, places: &Places) -> Vec<String> {
        if self.is_read_only || !self.is_isolated {
            return Vec::new();
        }
        let survey = &self.survey;
        let mut paths = [survey.git_files.as_slice(), &survey.protected].concat();
        for directory in &places.working {
            paths.extend(AGENT_FILES.map(|name| path::join(directory, name)));
        }
        let named = self.allow_write.iter().chain(&survey.git_directories);
        let roots = named.map(String::as_str).chain(places.working.clone());
        paths.retain(|it| roots.clone().any(|root| path::below(root, it).is_some()));
        paths
    }
}
