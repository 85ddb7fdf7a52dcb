//! Lists the files for `Grep` and `Glob`, and words the notes on what they left out.
//!
//! A model takes "no matches" to mean that there are none. So a result names what could not be
//! read, and says when ignore rules are why there was nothing to look at. What a rule conceals is
//! neither named nor counted.

use crate::io::{Entry, Failure, FailureKind, Find, Found, Op, Returned};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::tool::{Cx, Step};
use crate::util::path;
use crate::util::text::head;

/// The most files that one search lists, which bounds its memory.
const MOST_FILES: usize = 200_000;
/// Bounds the look among ignored files, since build output can be far larger than its project.
const MOST_IGNORED_NAMES: usize = 50_000;
/// How many paths one note names.
const NAMED: usize = 10;
/// The bytes that a note shows of one path.
const NAME_BYTES: usize = 300;
/// Files that are there only to keep a directory whose contents are ignored.
const PLACEHOLDERS: [&str; 4] = [".gitignore", ".ignore", ".gitkeep", ".keep"];

/// The files under one root that a call may see.
pub(super) struct Listing {
    /// As the gate judged it.
    pub root: String,
    globs: Vec<String>,
    file_type: Option<String>,
    stage: Stage,
    /// Complete once [`Listing::wake`] gives `None`.
    pub files: Vec<Entry>,
    /// Whether there were too many files to list them all.
    pub is_partial: bool,
    /// Each path that could not be read, with the cause.
    pub unreadable: Vec<(String, Failure)>,
    /// What to say about ignore rules, if they left nothing.
    ignored_note: Option<String>,
}

/// The operation that a listing waits for.
#[derive(PartialEq)]
enum Stage {
    /// The files that no ignore rule excludes.
    Files,
    /// There were none, so all files, to learn whether ignore rules are the cause.
    IgnoredFiles,
    /// [`Op::Walk`], on a runtime that cannot say what it passed over.
    Walk,
}

impl Listing {
    pub(super) fn new(root: String, globs: Vec<String>, file_type: Option<String>) -> Self {
        Listing {
            root,
            globs,
            file_type,
            stage: Stage::Files,
            files: Vec::new(),
            is_partial: false,
            unreadable: Vec::new(),
            ignored_note: None,
        }
    }

    /// Starts the operation of the present stage.
    pub(super) fn start(&self, cx: &mut Cx) -> Step {
        let root = cx.real_path(&self.root);
        let globs = self.globs.clone();
        let file_type = self.file_type.clone();
        let with_ignored = self.stage == Stage::IgnoredFiles;
        cx.start(match self.stage {
            Stage::Walk => Op::Walk {
                root,
                globs,
                file_type,
                limit: MOST_FILES,
            },
            Stage::Files | Stage::IgnoredFiles => Op::Find(Find {
                root,
                globs,
                file_type,
                with_ignored,
                limit: MOST_FILES,
                most_names: with_ignored.then_some(MOST_IGNORED_NAMES),
            }),
        })
    }

    /// Gives the job's next step, or `None` once the listing is complete.
    pub(super) fn wake(&mut self, cx: &mut Cx, wake: Wake) -> Option<Step> {
        match (&self.stage, wake) {
            (Stage::Files, Wake::Done(Ok(Returned::Found(found)))) => {
                self.is_partial = found.is_partial;
                self.files = self.visible(cx, found.files);
                self.unreadable = found.unreadable;
                self.unreadable
                    .retain(|(path, _)| !cx.gate().conceals(&self.root, path));
                if self.is_partial || !self.files.iter().all(is_placeholder) {
                    return None;
                }
                self.stage = Stage::IgnoredFiles;
                Some(self.start(cx))
            }
            (Stage::Files, Wake::Done(Err(why))) if why.kind == FailureKind::Unsupported => {
                self.stage = Stage::Walk;
                Some(self.start(cx))
            }
            (Stage::IgnoredFiles, Wake::Done(Ok(Returned::Found(found)))) => {
                self.ignored_note = self.explain_emptiness(cx, found);
                None
            }
            (Stage::Walk, Wake::Done(Ok(Returned::Entries(files)))) => {
                self.is_partial = files.len() >= MOST_FILES;
                self.files = self.visible(cx, files);
                None
            }
            (_, wake) => Some(Step::failed(&format!("search {}", self.root), wake)),
        }
    }

    /// The gate has judged only the root, and a rule may hide files under it.
    fn visible(&self, cx: &Cx, mut files: Vec<Entry>) -> Vec<Entry> {
        files.retain(|file| !cx.gate().conceals(&self.root, &file.path));
        files
    }

    /// `all` is the listing without ignore rules.
    fn explain_emptiness(&self, cx: &Cx, all: Found) -> Option<String> {
        let mut ignored = self.visible(cx, all.files);
        ignored.retain(|file| !is_placeholder(file));
        if ignored.is_empty() {
            let note = "[Any files that ignore rules such as .gitignore exclude were left out.]";
            return (all.is_partial && self.files.is_empty()).then(|| note.into());
        }
        let cwd = &cx.policy().cwd;
        Some(format!(
            "[Ignore rules such as .gitignore left nothing to search. They exclude: {}. Read or \
             Grep such a file by its path.]",
            some_of(ignored.iter().map(|file| name(cwd, &file.path)))
        ))
    }

    /// A line for each way in which the result may be incomplete.
    pub(super) fn notes(&self, cwd: &str) -> Vec<String> {
        let mut notes = Vec::from_iter(self.ignored_note.clone());
        if !self.unreadable.is_empty() {
            let causes = self.unreadable.iter();
            let list = some_of(causes.map(|(path, why)| format!("{}: {why}", name(cwd, path))));
            notes.push(format!("[Could not be read, so not searched: {list}.]"));
        }
        if self.is_partial {
            notes.push(format!(
                "[Only the first {MOST_FILES} files were searched.]"
            ));
        }
        notes
    }
}

fn is_placeholder(file: &Entry) -> bool {
    let name = file.path.rsplit('/').next().unwrap_or_default();
    PLACEHOLDERS.contains(&name)
}

/// A path as a note shows it.
pub(super) fn name(cwd: &str, path: &str) -> String {
    head(path::shown(cwd, path), NAME_BYTES).into()
}

/// The first few items, and how many more there are.
pub(super) fn some_of(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items.len().saturating_sub(NAMED);
    let mut shown: Vec<String> = items.take(NAMED).collect();
    if more > 0 {
        shown.push(format!("and {more} more"));
    }
    shown.join("; ")
}
