//! A small file system, and a git, to answer the gate's queries.

use crate::io::{Failure, FailureKind, FileKind, Listing, Outcome, Resolved, Returned};
use crate::permission::{Facts, Query};
use crate::prelude::*;
use crate::util::path;

/// The directories are implied.
const FILES: &str = "/home/diary /p/README.md /p/.env /p/.git/config /p/conf/prod.key /p/src/a.py \
    /p/src/b.py /p/web/index.js /p/web/lib/x.js /p/odd/-omade /p/odd/a /p/nested/.git/config \
    /p/dots/rc /p/ci/agent.json /p/sub/.git";
const LINKS: [(&str, &str); 6] = [
    ("/p/out", "/home"),
    ("/p/links/home", "/home"),
    ("/p/links/key", "/p/conf/prod.key"),
    ("/p/links/loop", "/p/links/loop"),
    ("/p/deep", "/p/web/lib"),
    ("/home/.bashrc", "/p/dots/rc"),
];

#[derive(Default)]
pub(super) struct World {
    /// For each directory, its git configuration: a scope, a key and a value.
    pub configuration: Vec<(&'static str, &'static str, &'static str, &'static str)>,
    /// Whether `/p/sub` is a submodule of `/p`.
    pub has_submodule: bool,
    /// Whether git's `post-index-change` hook is a file that exists.
    pub has_hook: bool,
}

impl World {
    /// Says whether anything had been asked.
    pub(super) fn answer_all(&self, facts: &mut Facts) -> bool {
        let mut queries = facts.take_queries();
        let was_asked = !queries.is_empty();
        while let Some(query) = queries.pop() {
            let outcome = self.answer(&query);
            queries.extend(facts.record(query, outcome));
        }
        was_asked
    }

    fn answer(&self, query: &Query) -> Outcome {
        match query {
            Query::Resolve(paths) => {
                let resolved: Result<_, _> = paths.iter().map(|path| resolve(path)).collect();
                resolved.map(Returned::Resolved)
            }
            Query::Scan { roots, recursive } => {
                let listings = roots.iter().map(|root| list(root, *recursive));
                listings.collect::<Result<_, _>>().map(Returned::Scanned)
            }
            Query::Git(probe) => Ok(Returned::Text(self.git(&probe.directory, probe.arguments))),
        }
    }

    fn git(&self, directory: &str, arguments: &str) -> String {
        if arguments.starts_with("config") {
            let entries = self.configuration.iter().filter(|it| it.0 == directory);
            let print = |(_, scope, key, value): &_| format!("{scope}\0{key}\n{value}\0");
            entries.map(print).collect()
        } else if arguments.starts_with("rev-parse") {
            let hook = if self.has_hook {
                "/p/src/a.py"
            } else {
                "/p/hooks/post-index-change"
            };
            format!("/p\n/p/.git\n/p/store\n{hook}\n")
        } else if arguments.contains("--with-tree") {
            "README.md\0conf/prod.key\0".into()
        } else if self.has_submodule && directory == "/p" {
            "100644 0 0\tREADME.md\x00160000 0 0\tsub\0".into()
        } else {
            String::new()
        }
    }
}

fn leaves() -> impl Iterator<Item = &'static str> {
    FILES.split_whitespace().chain(LINKS.map(|(link, _)| link))
}

fn resolve(written: &str) -> Result<Resolved, Failure> {
    let mut real = String::from("/");
    for part in written.split('/') {
        real = path::normalize(&path::join(&real, part));
        match LINKS.iter().find(|(link, _)| *link == real) {
            Some((link, target)) if link == target => {
                return Err(Failure::new(FailureKind::Invalid, "a loop"));
            }
            Some((_, target)) => real = (*target).into(),
            None => {}
        }
    }
    let kind = match leaves().find_map(|leaf| path::below(&real, leaf)) {
        Some("") => FileKind::File,
        Some(_) => FileKind::Directory,
        None => FileKind::Missing,
    };
    Ok(Resolved { path: real, kind })
}

fn list(root: &str, recursive: bool) -> Result<Listing, Failure> {
    let is_missing = |path| resolve(path).is_ok_and(|it| it.kind == FileKind::Missing);
    if root.split_once("/..").is_some_and(|it| is_missing(it.0)) {
        return Ok(Listing::default());
    }
    let root = resolve(root)?.path;
    let all = leaves().flat_map(path::ancestors);
    let below = all.filter_map(|path| path::below(&root, path));
    let is_listed = |name: &&str| !name.is_empty() && (recursive || !name.contains('/'));
    let names: BTreeSet<&str> = below.filter(is_listed).collect();
    let is_link = |name: &&str| {
        LINKS
            .iter()
            .any(|(link, _)| *link == path::join(&root, name))
    };
    Ok(Listing {
        has_links: names.iter().any(is_link),
        names: names.into_iter().map(String::from).collect(),
        is_partial: false,
    })
}
