//! `Grep`: lists files, drops those that the rules hide, and has the rest searched.
//!
//! Listing and searching are two operations so that a hidden file is never searched. Even a count
//! of its matches would tell what is in it.

use core::ops::Range;

use super::listing::{self, Listing};
use super::{Cx, Job, Plan, Step, Tool, USUAL, input, locate_root, object};
use crate::io::{Found, Hit, Op, Returned, Search};
use crate::permission::{Access, Policy, Use};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::util::path;

/// How many hits are shown if the model names no `head_limit`.
const DEFAULT_LINES: usize = 250;
/// Caps both `offset` and `head_limit`, and so what the runtime is asked to gather.
const MOST_HITS: usize = 20_000;
/// No line is added to a result that is over this size.
const OUTPUT_BYTES: usize = 32 << 10;
/// The bytes that are shown of one line.
const WIDTH: usize = 500;
/// The most lines that are shown on either side of a match.
const MOST_CONTEXT: usize = 1000;

pub(super) static GREP: Tool = Tool {
    name: "Grep",
    description: "Searches files with a ripgrep regular expression, leaving out what .gitignore \
        does. It lists the files that match unless output_mode says otherwise.",
    schema: || {
        object(
            &["pattern"],
            json!({
                "pattern": {"type": "string"},
                "path": {"type": "string", "description": "File or directory to search"},
                "glob": {
                    "type": "string",
                    "description": "Only files that match, such as *.{ts,tsx}",
                },
                "type": {
                    "type": "string",
                    "description": "Only files of a ripgrep type, such as rust or py",
                },
                "output_mode": {
                    "type": "string",
                    "enum": ["files_with_matches", "content", "count"],
                },
                "-i": {"type": "boolean", "description": "Ignore case"},
                "-A": {"type": "integer", "description": "Lines after a match"},
                "-B": {"type": "integer", "description": "Lines before"},
                "-C": {"type": "integer", "description": "Lines around"},
                "multiline": {"type": "boolean", "description": "Let a match span lines"},
                "head_limit": {"type": "integer", "description": "Lines to show; default 250"},
                "offset": {"type": "integer", "description": "Lines to skip"},
            }),
        )
    },
    unlisted: &[("-n", "boolean"), ("-o", "boolean"), ("context", "integer")],
    parallel: true,
    only_looks: true,
    summary_field: Some("pattern"),
    plan,
    ..USUAL
};

fn plan(value: &Value, policy: &Policy) -> Result<Plan, String> {
    let input: Input = input(value)?;
    let root = locate_root(policy, input.path.as_deref())?;
    let globs = input.glob.as_deref().map(split_globs).unwrap_or_default();
    let file_type = input.file_type.clone().filter(|name| !name.is_empty());
    let job = Grep {
        listing: Listing::new(root.clone(), globs, file_type),
        input,
        searched: None,
    };
    Plan::new(Access::Path(root, Use::Read), job)
}

/// It takes `-n`, `-o` and `context` too, which models know from Claude Code. The schema saves the
/// tokens of offering them.
#[derive(Deserialize)]
struct Input {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
    #[serde(rename = "type")]
    file_type: Option<String>,
    output_mode: Option<Mode>,
    #[serde(rename = "-i")]
    ignore_case: Option<bool>,
    /// Whether lines are shown with their numbers, as they are by default.
    #[serde(rename = "-n")]
    numbers: Option<bool>,
    #[serde(rename = "-o")]
    only_matching: Option<bool>,
    #[serde(rename = "-A")]
    after: Option<usize>,
    #[serde(rename = "-B")]
    before: Option<usize>,
    #[serde(rename = "-C")]
    around: Option<usize>,
    /// Another name for `-C`.
    context: Option<usize>,
    multiline: Option<bool>,
    /// 0 means as many as there may be.
    head_limit: Option<usize>,
    offset: Option<usize>,
}

/// What one line of the result is.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mode {
    /// The path of a file that matches.
    FilesWithMatches,
    /// A line that matches, or one near it.
    Content,
    /// A path, and the number of matches there.
    Count,
}

struct Grep {
    listing: Listing,
    input: Input,
    /// How many files the search was given. `None` while they are being listed.
    searched: Option<usize>,
}

impl Job for Grep {
    fn start(&mut self, cx: &mut Cx) -> Step {
        self.listing.start(cx)
    }

    fn wake(&mut self, cx: &mut Cx, wake: Wake) -> Step {
        if self.searched.is_none() {
            if let Some(step) = self.listing.wake(cx, wake) {
                return step;
            }
            let files = core::mem::take(&mut self.listing.files);
            self.searched = Some(files.len());
            let paths = files.into_iter().map(|file| file.path).collect();
            return cx.start(Op::Search(self.search(paths)));
        }
        let mut found = match wake {
            Wake::Done(Ok(Returned::Found(found))) => found,
            Wake::Done(Ok(Returned::Hits(hits))) => Found {
                hits,
                ..Found::default()
            },
            wake => return Step::failed(&format!("search {}", self.listing.root), wake),
        };
        self.listing.unreadable.append(&mut found.unreadable);
        let cwd = &cx.policy().cwd;
        let mut lines = vec![self.report(cwd, &found.hits)];
        lines.extend(self.binary_note(cwd, &found));
        lines.extend(self.listing.notes(cwd));
        Step::ok(lines.join("\n"))
    }
}

/// Models write several globs with spaces or commas between them, and one glob may hold either. So
/// both readings are given, and a file need match only one.
fn split_globs(text: &str) -> Vec<String> {
    let mut globs = Vec::new();
    for word in text.split_whitespace() {
        // The commas of `*.{ts,tsx}` are the glob's own.
        if word.contains('{') {
            globs.push(word);
        } else {
            globs.extend(word.split(','));
        }
    }
    let whole = text.trim();
    if whole.contains(' ') && !whole.starts_with('!') {
        // The halves of `*.{ts, tsx}` are not globs, and would fail the search.
        globs.retain(|glob| glob.contains('{') == glob.contains('}'));
        globs.push(whole);
    }
    globs.retain(|glob| !glob.is_empty());
    // The walk takes globs as a `.gitignore` does, where the root is `/` and not `./`.
    let anchored = |glob: &str| match glob.strip_prefix("./") {
        Some(rest) => format!("/{rest}"),
        None => glob.into(),
    };
    globs.into_iter().map(anchored).collect()
}

impl Grep {
    /// The indices of the hits to show.
    fn page(&self) -> Range<usize> {
        let first = self.input.offset.unwrap_or(0).min(MOST_HITS);
        let lines = match self.input.head_limit {
            None => DEFAULT_LINES,
            Some(0) => MOST_HITS,
            Some(lines) => lines.min(MOST_HITS),
        };
        first..first + lines
    }

    fn search(&self, files: Vec<String>) -> Search {
        let input = &self.input;
        let count_only = input.output_mode != Some(Mode::Content);
        let context = |side: Option<usize>| {
            if count_only {
                return 0;
            }
            let lines = side.or(input.around).or(input.context);
            lines.unwrap_or(0).min(MOST_CONTEXT)
        };
        Search {
            files,
            pattern: input.pattern.clone(),
            ignore_case: input.ignore_case == Some(true),
            multiline: input.multiline == Some(true),
            only_matching: input.only_matching == Some(true),
            context: (context(input.before), context(input.after)),
            count_only,
            // One hit past the page shows that there is more.
            limit: self.page().end + 1,
            width: WIDTH,
            lists_skipped: true,
        }
    }

    /// The page of hits, or why it is empty.
    fn report(&self, cwd: &str, hits: &[Hit]) -> String {
        let page = self.page();
        let offset = self.input.offset.unwrap_or(0);
        if hits.is_empty() {
            return "No matches found.".into();
        }
        if hits.len() <= page.start {
            let last = hits.len() - 1;
            return format!("Offset {offset} is past the last match, which is at offset {last}.");
        }
        if offset > MOST_HITS {
            return format!(
                "There are matches, but none past offset {MOST_HITS} can be shown. Narrow the search."
            );
        }
        let mut text = String::new();
        for (index, hit) in hits.iter().enumerate().skip(page.start) {
            if index == page.end || text.len() > OUTPUT_BYTES {
                text += &match index {
                    ..=MOST_HITS => {
                        format!("[There is more: use offset {index}, or narrow the search.]\n")
                    }
                    _ => "[There is more: narrow the search.]\n".into(),
                };
                break;
            }
            text += &self.line(cwd, hit);
        }
        text.pop();
        text
    }

    /// Most trees hold binary files, and nobody means those. They are named if they are all that
    /// was asked for, or if one had matches before its first NUL byte and so may have more.
    fn binary_note(&self, cwd: &str, found: &Found) -> Option<String> {
        let mut binary: Vec<&String> = found.binary.iter().collect();
        if Some(binary.len()) != self.searched {
            let matching: BTreeSet<&String> = found.hits.iter().map(|hit| &hit.path).collect();
            binary.retain(|path| matching.contains(path));
        }
        if binary.is_empty() {
            return None;
        }
        let list = listing::some_of(binary.iter().map(|path| listing::name(cwd, path)));
        Some(format!(
            "[Taken as binary for a NUL byte, so not searched in full: {list}. `grep -a` searches \
             such a file.]"
        ))
    }

    /// A hit as ripgrep prints it, which models know how to read.
    fn line(&self, cwd: &str, hit: &Hit) -> String {
        let path = path::shown(cwd, &hit.path);
        let mark = if hit.matched { ':' } else { '-' };
        match self.input.output_mode.unwrap_or(Mode::FilesWithMatches) {
            Mode::FilesWithMatches => format!("{path}\n"),
            // In a search that only counts, `line` is the count.
            Mode::Count => format!("{path}:{}\n", hit.line),
            Mode::Content if self.input.numbers == Some(false) => {
                format!("{path}{mark}{}\n", hit.text)
            }
            Mode::Content => format!("{path}{mark}{}{mark}{}\n", hit.line, hit.text),
        }
    }
}
