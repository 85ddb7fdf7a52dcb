//! Listing and searching files, by ripgrep's crates.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use bingo_core::io::{Hit, Outcome, Returned, Search};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;
use ignore::types::TypesBuilder;

use crate::{failure, files, invalid};

/// A file with a longer line, or a larger one in a multiline search, is passed over.
const HEAP_LIMIT: usize = 64 << 20;

pub(crate) fn walk(
    root: &str,
    globs: &[String],
    file_type: Option<&str>,
    limit: usize,
    stop: &AtomicBool,
) -> Outcome {
    std::fs::metadata(root).map_err(failure)?;
    // These filter what the walk gives. Handed to the walker, they would overrule the ignore files.
    let mut wanted = OverrideBuilder::new(root);
    globs
        .iter()
        .try_for_each(|glob| wanted.add(glob).map(drop))
        .map_err(invalid)?;
    let mut types = TypesBuilder::new();
    file_type
        .into_iter()
        .for_each(|name| _ = types.add_defaults().select(name));
    let (wanted, types) = (
        wanted.build().map_err(invalid)?,
        types.build().map_err(invalid)?,
    );
    let mut walker = WalkBuilder::new(root);
    walker
        .hidden(false)
        .require_git(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| entry.file_name() != ".git");
    let entries = walker
        .build()
        .take_while(|_| !stop.load(Ordering::Relaxed))
        .flatten();
    let chosen = entries.filter(|entry| {
        entry.depth() == 0
            || !wanted.matched(entry.path(), false).is_ignore()
                && !types.matched(entry.path(), false).is_ignore()
    });
    Ok(Returned::Entries(
        chosen
            .filter_map(|entry| files::entry(entry.path(), &entry.metadata().ok()?))
            .take(limit)
            .collect(),
    ))
}

pub(crate) fn search(search: &Search, stop: &AtomicBool) -> Outcome {
    let mut pattern = RegexMatcherBuilder::new();
    pattern
        .case_insensitive(search.ignore_case)
        .multi_line(true)
        .dot_matches_new_line(search.multiline)
        .crlf(true);
    let matcher = pattern
        .line_terminator((!search.multiline).then_some(b'\n'))
        .build(&search.pattern)
        .map_err(invalid)?;
    let mut searcher = SearcherBuilder::new();
    searcher
        .binary_detection(BinaryDetection::quit(0))
        .multi_line(search.multiline)
        .heap_limit(Some(HEAP_LIMIT));
    let mut searcher = searcher
        .before_context(search.context.0)
        .after_context(search.context.1)
        .build();
    let mut hits = Vec::new();
    for path in &search.files {
        if hits.len() >= search.limit || stop.load(Ordering::Relaxed) {
            break;
        }
        let mut sink = Collector {
            search,
            matcher: &matcher,
            path,
            hits: &mut hits,
            count: 0,
        };
        // A file that has gone, or may not be read, has no matches.
        let _ = searcher.search_path(&matcher, path, &mut sink);
        if let count @ 1.. = sink.count {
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

struct Collector<'a> {
    search: &'a Search,
    matcher: &'a RegexMatcher,
    path: &'a str,
    hits: &'a mut Vec<Hit>,
    count: u64,
}

impl Collector<'_> {
    /// Says whether there is room for more.
    fn add(&mut self, line: u64, bytes: &[u8], matched: bool) -> bool {
        let shown = String::from_utf8_lossy(&bytes[..bytes.len().min(self.search.width)]);
        let text = format!(
            "{}{}",
            shown.trim_end_matches(['\r', '\n']),
            if bytes.len() > self.search.width {
                "…"
            } else {
                ""
            }
        );
        self.hits.push(Hit {
            path: self.path.into(),
            line,
            text,
            matched,
        });
        self.hits.len() < self.search.limit
    }
}

impl Sink for Collector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        let first = found.line_number().unwrap_or(1);
        if self.search.count_only {
            self.count += 1;
        } else if self.search.only_matching {
            self.matcher
                .find_iter(found.bytes(), |span| {
                    self.add(first, &found.bytes()[span], true)
                })
                .map_err(io::Error::other)?;
        } else {
            return Ok((first..)
                .zip(found.lines())
                .all(|(line, bytes)| self.add(line, bytes, true)));
        }
        Ok(self.hits.len() < self.search.limit)
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext) -> io::Result<bool> {
        Ok(self.add(context.line_number().unwrap_or(1), context.bytes(), false))
    }
}
