//! Lists and searches files with ripgrep's crates, for Glob and Grep.
//!
//! These are two operations, so that between them the core can drop the files that the rules deny.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use bingo_core::io::{Failure, FailureKind, Find, Found, Hit, Outcome, Returned, Search};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::overrides::{Override, OverrideBuilder};
use ignore::types::{Types, TypesBuilder};
use ignore::{DirEntry, WalkBuilder};

use crate::{failure, files, invalid};

/// A file with a longer line, or a larger one in a multiline search, counts as unreadable.
const HEAP_LIMIT: usize = 64 << 20;

/// Lists the files under a root, sorted by name in each directory. Hidden files are listed. Ignore
/// files count in a repository and out of one.
pub(crate) fn find(find: &Find, stop: &AtomicBool) -> Outcome {
    // The walk below goes on after an error, and a missing root must end it.
    let root = std::fs::metadata(&find.root).map_err(failure)?;
    if !root.is_dir() && !root.is_file() {
        return Err(invalid("it is not a regular file or a directory"));
    }
    let filter = Filter::new(&find.root, &find.globs, find.file_type.as_deref())?;
    let walk = WalkBuilder::new(&find.root)
        .standard_filters(!find.with_ignored)
        .hidden(false)
        .require_git(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build();
    let mut found = Found::default();
    for (seen, entry) in walk.enumerate() {
        if found.files.len() + found.unreadable.len() >= find.limit
            || find.most_names == Some(seen)
            || stop.load(Ordering::Relaxed)
        {
            found.is_partial = true;
            break;
        }
        match entry {
            Ok(entry) if filter.accepts(&entry) => add_file(&mut found, &entry),
            Ok(_) => {}
            Err(error) => add_walk_error(&mut found, Path::new(&find.root), &error),
        }
    }
    Ok(Returned::Found(found))
}

/// Adds an entry if it is a regular file.
fn add_file(found: &mut Found, entry: &DirEntry) {
    if !entry.file_type().is_some_and(|kind| kind.is_file()) {
        return;
    }
    let path = entry.path();
    if path.to_str().is_none() {
        let why = invalid("its name is not UTF-8");
        found.unreadable.push((path.to_string_lossy().into(), why));
        return;
    }
    match entry.metadata() {
        Ok(metadata) => found.files.extend(files::entry(path, &metadata)),
        Err(error) => add_walk_error(found, path, &error),
    }
}

/// `path` is taken if the error names none. A bad line in an ignore file hides nothing, so it is
/// passed over.
fn add_walk_error(found: &mut Found, path: &Path, error: &ignore::Error) {
    match error {
        ignore::Error::WithPath { path, err } => add_walk_error(found, path, err),
        ignore::Error::WithDepth { err, .. } => add_walk_error(found, path, err),
        // The walker's own text would repeat the path.
        ignore::Error::Io(error) => add_unreadable(found, path, error.kind().into()),
        _ => {}
    }
}

/// What has gone since it was listed holds nothing that was missed.
fn add_unreadable(found: &mut Found, path: &Path, error: io::Error) {
    let why = failure(error);
    if why.kind != FailureKind::NotFound {
        found.unreadable.push((path.to_string_lossy().into(), why));
    }
}

/// The globs and the file type of a walk. They filter what the walker gives: handed to it, they
/// would overrule the ignore files.
struct Filter {
    globs: Override,
    types: Types,
}

impl Filter {
    fn new(root: &str, globs: &[String], file_type: Option<&str>) -> Result<Filter, Failure> {
        let mut overrides = OverrideBuilder::new(root);
        for glob in globs {
            overrides.add(glob).map_err(invalid)?;
        }
        let mut types = TypesBuilder::new();
        if let Some(name) = file_type {
            types.add_defaults().select(name);
        }
        Ok(Filter {
            globs: overrides.build().map_err(invalid)?,
            types: types.build().map_err(invalid)?,
        })
    }

    fn accepts(&self, entry: &DirEntry) -> bool {
        // A root that is a file was asked for by name.
        if entry.depth() == 0 {
            return true;
        }
        let is_dir = false;
        !self.globs.matched(entry.path(), is_dir).is_ignore()
            && !self.types.matched(entry.path(), is_dir).is_ignore()
    }
}

/// Searches the files in order, until the limit of hits is reached or `stop` is set.
pub(crate) fn search(search: &Search, stop: &AtomicBool) -> Outcome {
    let line_terminator = if search.multiline { None } else { Some(b'\n') };
    let matcher = RegexMatcherBuilder::new()
        .case_insensitive(search.ignore_case)
        .multi_line(true)
        .dot_matches_new_line(search.multiline)
        .crlf(true)
        .line_terminator(line_terminator)
        .build(&search.pattern)
        .map_err(invalid)?;
    let (before, after) = search.context;
    let mut searcher = SearcherBuilder::new()
        .binary_detection(BinaryDetection::quit(0))
        .multi_line(search.multiline)
        .heap_limit(Some(HEAP_LIMIT))
        .before_context(before)
        .after_context(after)
        .build();
    let mut found = Found::default();
    for path in &search.files {
        if found.hits.len() >= search.limit || stop.load(Ordering::Relaxed) {
            break;
        }
        let mut collector = Collector {
            search,
            matcher: &matcher,
            path,
            hits: &mut found.hits,
            count: 0,
            is_binary: false,
        };
        let searched = searcher.search_path(&matcher, path, &mut collector);
        let count = collector.count;
        if collector.is_binary {
            found.binary.push(path.clone());
        }
        if let Err(error) = searched {
            add_unreadable(&mut found, Path::new(path), error);
        }
        if count > 0 {
            found.hits.push(Hit {
                path: path.clone(),
                line: count,
                text: String::new(),
                matched: true,
            });
        }
    }
    Ok(if search.lists_skipped {
        Returned::Found(found)
    } else {
        Returned::Hits(found.hits)
    })
}

/// Turns what the searcher finds in one file into hits.
struct Collector<'a> {
    search: &'a Search,
    /// The searcher gives whole lines, and this finds the matches in them for `only_matching`.
    matcher: &'a RegexMatcher,
    path: &'a str,
    /// Those of the earlier files too, since the limit is for the whole search.
    hits: &'a mut Vec<Hit>,
    /// The matches in this file. It stays 0 unless the search is `count_only`.
    count: u64,
    /// Whether the searcher left this file at a NUL byte.
    is_binary: bool,
}

impl Collector<'_> {
    /// Adds a hit, cut to the search's width. `matched` is false for a line of context.
    fn add(&mut self, line: u64, bytes: &[u8], matched: bool) {
        let shown = String::from_utf8_lossy(&bytes[..bytes.len().min(self.search.width)]);
        let mut text = shown.trim_end_matches(['\r', '\n']).to_owned();
        if bytes.len() > self.search.width {
            text.push('…');
        }
        self.hits.push(Hit {
            path: self.path.into(),
            line,
            text,
            matched,
        });
    }

    fn has_room(&self) -> bool {
        self.hits.len() < self.search.limit
    }
}

/// Each method tells the searcher whether to go on.
impl Sink for Collector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        let first_line = found.line_number().unwrap_or(1);
        if self.search.count_only {
            self.count += 1;
        } else if self.search.only_matching {
            self.matcher
                .find_iter(found.bytes(), |span| {
                    self.add(first_line, &found.bytes()[span], true);
                    self.has_room()
                })
                .map_err(io::Error::other)?;
        } else {
            for (line, bytes) in (first_line..).zip(found.lines()) {
                self.add(line, bytes, true);
                if !self.has_room() {
                    break;
                }
            }
        }
        Ok(self.has_room())
    }

    fn binary_data(&mut self, _: &Searcher, _offset: u64) -> io::Result<bool> {
        self.is_binary = true;
        Ok(false)
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext) -> io::Result<bool> {
        self.add(context.line_number().unwrap_or(1), context.bytes(), false);
        Ok(self.has_room())
    }
}
