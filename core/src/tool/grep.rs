//! `Grep`: lists files, drops those that the rules hide, and has the rest searched.

use super::glob::WALK_LIMIT;
use super::{Cx, Job, Plan, Step, Tool, input, locate, object};
use crate::io::{Hit, Op, Returned, Search};
use crate::permission::{Access, Use};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::util::path;

const DEFAULT_LINES: usize = 250;
const MOST_HITS: usize = 20_000;
const OUTPUT_BYTES: usize = 32 << 10;
const WIDTH: usize = 500;

pub(super) static GREP: Tool = Tool {
    name: "Grep",
    description: "Searches files with a ripgrep regular expression, leaving out what .gitignore does. It lists the \
        files that match unless output_mode says otherwise.",
    schema: || {
        object(
            &["pattern"],
            json!({
                "pattern": {"type": "string"},
                "path": {"type": "string", "description": "File or directory to search"},
                "glob": {"type": "string", "description": "Only files that match, such as *.{ts,tsx}"},
                "type": {"type": "string", "description": "Only files of a ripgrep type, such as rust or py"},
                "output_mode": {"type": "string", "enum": ["files_with_matches", "content", "count"]},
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
    parallel: true,
    plan: |value, policy| {
        let input: Input = input(value)?;
        let root = locate(
            policy,
            input
                .path
                .as_deref()
                .filter(|path| !path.is_empty())
                .unwrap_or("."),
        )?;
        Plan::new(
            Access::Path(root.clone(), Use::Read),
            Grep {
                root,
                input,
                is_partial: false,
            },
        )
    },
};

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
    context: Option<usize>,
    multiline: Option<bool>,
    head_limit: Option<usize>,
    offset: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mode {
    FilesWithMatches,
    Content,
    Count,
}

struct Grep {
    root: String,
    input: Input,
    /// Whether there were too many files to list them all.
    is_partial: bool,
}

impl Job for Grep {
    fn start(&mut self, cx: &mut Cx) -> Step {
        let globs = self
            .input
            .glob
            .as_deref()
            .map(split_globs)
            .unwrap_or_default();
        let file_type = self.input.file_type.clone().filter(|name| !name.is_empty());
        cx.start(Op::Walk {
            root: cx.real_path(&self.root),
            globs,
            file_type,
            limit: WALK_LIMIT,
        })
    }

    fn wake(&mut self, cx: &mut Cx, wake: Wake) -> Step {
        match wake {
            Wake::Done(Ok(Returned::Entries(files))) => {
                self.is_partial = files.len() >= WALK_LIMIT;
                let files = files
                    .into_iter()
                    .map(|file| file.path)
                    .filter(|file| !cx.gate().conceals(&self.root, file))
                    .collect();
                cx.start(Op::Search(self.search(files)))
            }
            Wake::Done(Ok(Returned::Hits(hits))) => Step::ok(self.report(&cx.policy().cwd, &hits)),
            wake => Step::failed(&format!("search {}", self.root), wake),
        }
    }
}

/// Models write several globs with spaces or commas between them, and one glob may hold either.
fn split_globs(globs: &str) -> Vec<String> {
    let words = globs
        .split_whitespace()
        .flat_map(|word| word.split(move |c| c == ',' && !word.contains('{')));
    let whole = Some(globs.trim()).filter(|whole| !whole.starts_with('!') && whole.contains(' '));
    let balanced = |glob: &&str| !glob.is_empty() && glob.contains('{') == glob.contains('}');
    words
        .filter(|word| whole.is_none() || balanced(word))
        .chain(whole)
        .filter(|glob| !glob.is_empty())
        .map(|glob| {
            glob.strip_prefix("./")
                .map_or(glob.into(), |rest| format!("/{rest}"))
        })
        .collect()
}

impl Grep {
    /// The hits to show.
    fn page(&self) -> core::ops::Range<usize> {
        let first = self.input.offset.unwrap_or(0).min(MOST_HITS);
        let lines =
            self.input.head_limit.map_or(
                DEFAULT_LINES,
                |lines| if lines == 0 { MOST_HITS } else { lines },
            );
        first..first + lines.min(MOST_HITS)
    }

    fn search(&self, files: Vec<String>) -> Search {
        let input = &self.input;
        let count_only = input.output_mode != Some(Mode::Content);
        let context = |side: Option<usize>| {
            side.or(input.around)
                .or(input.context)
                .filter(|_| !count_only)
                .unwrap_or(0)
                .min(1000)
        };
        Search {
            files,
            pattern: input.pattern.clone(),
            ignore_case: input.ignore_case == Some(true),
            multiline: input.multiline == Some(true),
            only_matching: input.only_matching == Some(true),
            context: (context(input.before), context(input.after)),
            count_only,
            limit: self.page().end + 1,
            width: WIDTH,
        }
    }

    fn report(&self, cwd: &str, hits: &[Hit]) -> String {
        let (page, mut text) = (self.page(), String::new());
        for (index, hit) in hits.iter().enumerate().skip(page.start) {
            if index == page.end || text.len() > OUTPUT_BYTES {
                text += &format!("[There is more: use offset {index}, or narrow the search.]\n");
                break;
            }
            let (path, mark) = (
                path::shown(cwd, &hit.path),
                if hit.matched { ':' } else { '-' },
            );
            text += &match self.input.output_mode.unwrap_or(Mode::FilesWithMatches) {
                Mode::FilesWithMatches => format!("{path}\n"),
                Mode::Count => format!("{path}:{}\n", hit.line),
                Mode::Content if self.input.numbers == Some(false) => {
                    format!("{path}{mark}{}\n", hit.text)
                }
                Mode::Content => format!("{path}{mark}{}{mark}{}\n", hit.line, hit.text),
            };
        }
        let caveat = if self.is_partial {
            format!("\n[Only the first {WALK_LIMIT} files were searched.]")
        } else {
            String::new()
        };
        format!(
            "{}{caveat}",
            text.strip_suffix('\n').unwrap_or("No matches found.")
        )
    }
}
