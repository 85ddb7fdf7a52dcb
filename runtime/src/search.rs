//! Lists and searches files with ripgrep's crates, for Glob and Grep.
//!
//! These are two operations, so that between them the core can drop the files that the rules deny.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use bingo_core::io::{Failure, Hit, Outcome, Returned, Search};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::overrides::{Override, OverrideBuilder};
use ignore::types::{Types, TypesBuilder};
use ignore::{DirEntry, WalkBuilder};

use crate::{failure, files, invalid};

/// A file with a longer line, or a larger one in a multiline search, is passed over.
const HEAP_LIMIT: usize = 64 << 20;

/// Lists up to `limit` files under `root`, sorted by name in each directory. Hidden files are
/// listed, but not `.git` or what an ignore file excludes, in a repository or out of one.
pub(crate) fn walk(
    root: &str,
    globs: &[String],
    file_type: Option<&str>,
    limit: usize,
    stop: &AtomicBool,
) -> Outcome {
    // The walk below passes over errors, and a missing root must be one.
    std::fs::metadata(root).map_err(failure)?;
    let filter = Filter::new(root, globs, file_type)?;
    let entries = WalkBuilder::new(root)
        .hidden(false)
        .require_git(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build()
        .take_while(|_| !stop.load(Ordering::Relaxed))
        .flatten()
        .filter(|entry| filter.accepts(entry))
        .filter_map(|entry| files::entry(entry.path(), &entry.metadata().ok()?))
        .take(limit);
    Ok(Returned::Entries(entries.collect()))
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
    let mut hits = Vec::new();
    for path in &search.files {
        if hits.len() >= search.limit || stop.load(Ordering::Relaxed) {
            break;
        }
        let mut collector = Collector {
            search,
            matcher: &matcher,
            path,
            hits: &mut hits,
            count: 0,
        };
        // A file that has gone, or may not be read, has no matches.
        let _ = searcher.search_path(&matcher, path, &mut collector);
        let count = collector.count;
        if count > 0 {
            hits.push(Hit {
                path: path.clone(),
                line: count,
                text: String::new(),
                matched: true,
            });
        }
    }
    Ok(Returned::Hits(hits))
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

    fn context(&mut self, _: &Searcher, context: &SinkContext) -> io::Result<bool> {
        self.add(context.line_number().unwrap_or(1), context.bytes(), false);
        Ok(self.has_room())
    }
}
