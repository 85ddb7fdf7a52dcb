//! The steps of a call that changes files.

use super::files::{Files, Refused};
use super::{Action, FILE_LIMIT, diff, utf16};
use crate::frame::{Preview, ToolOutput};
use crate::hook::{FileEdit, Removal};
use crate::io::{Chunk, FailureKind, FileKind, Modes, Op, Outcome, Returned};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::tool::neighbours::Neighbours;
use crate::tool::{Cx, Finished, INTERRUPTED, Job, Step};
use crate::util::path;

pub(super) struct Rewrite {
    actions: Vec<Action>,
    /// Whether the gate has it as a patch, whose question is put without reading its files.
    is_patch: bool,
    /// A directory that must exist, since a command began by entering it.
    pub directory: Option<String>,
    files: Files,
    /// Held back until the write has succeeded.
    report: String,
    /// Tells the record that it has.
    confirmation: Option<Op>,
    stage: Stage,
}

/// The operation that the job waits for.
enum Stage {
    /// What is at this path.
    Entering(String),
    /// The file at this real path.
    Reading(String),
    /// The files' permissions.
    Examining,
    /// The entry in the session's record.
    Recording,
    Writing,
    /// The names beside a file that is missing, to go after this error.
    Listing {
        path: String,
        error: String,
    },
}

impl Rewrite {
    pub(super) fn new(actions: Vec<Action>, is_patch: bool) -> Rewrite {
        Rewrite {
            actions,
            is_patch,
            directory: None,
            files: Files::default(),
            report: String::new(),
            confirmation: None,
            stage: Stage::Reading(String::new()),
        }
    }

    /// Reads the next file, or with all in hand applies the actions.
    fn go_on(&mut self, cx: &mut Cx) -> Step {
        if let Some(path) = self.files.unread().cloned() {
            self.stage = Stage::Reading(path.clone());
            return cx.start(Op::Read {
                path,
                offset: 0,
                limit: FILE_LIMIT,
            });
        }
        match self.files.apply(&self.actions) {
            Ok(report) => {
                self.report = report;
                self.stage = Stage::Examining;
                let paths = self.files.paths();
                cx.start(Op::Modes(Modes { paths }))
            }
            Err(refused) => self.refuse(cx, refused),
        }
    }

    fn record(&mut self, cx: &mut Cx) -> Step {
        let edits = cx
            .backups
            .path
            .is_some()
            .then(|| self.files.edits(cx.backups));
        let Some((entry, confirmation)) = edits.and_then(|it| cx.backups.record(it)) else {
            return self.write(cx);
        };
        self.confirmation = Some(confirmation);
        self.stage = Stage::Recording;
        cx.start(entry)
    }

    fn write(&mut self, cx: &mut Cx) -> Step {
        self.stage = Stage::Writing;
        cx.start(self.files.write())
    }

    fn take_file(&mut self, cx: &mut Cx, real: &str, old: Option<Chunk>) -> Step {
        match self.files.add(real, old, cx.stamps.get(real)) {
            Ok(()) => self.go_on(cx),
            Err(why) => Step::error(why),
        }
    }

    fn refuse(&mut self, cx: &mut Cx, refused: Refused) -> Step {
        let Refused {
            path,
            miss,
            is_missing,
        } = refused;
        let mut error = format!("{}: {}", self.files.real(&path), miss.why);
        if self.actions.len() > 1 {
            error += " No file was changed.";
        }
        if is_missing {
            let list = Neighbours::list(cx, &path);
            self.stage = Stage::Listing { path, error };
            return list;
        }
        if cx.gate().may_read(&path) {
            error += &miss.excerpt;
        }
        Step::error(error)
    }

    /// The call's result, if this outcome is that of a write that succeeded.
    fn written(&self, outcome: &Outcome) -> Option<Finished> {
        if !matches!(self.stage, Stage::Writing) {
            return None;
        }
        let stamps = match outcome.as_ref().ok()? {
            Returned::Text(stamp) => vec![Some(stamp.clone())],
            Returned::Texts(stamps) => stamps.iter().map(|it| it.clone().ok()).collect(),
            _ => return None,
        };
        Some(Finished {
            output: ToolOutput::ok(&self.report),
            meta: self.files.written(stamps),
        })
    }
}

impl Job for Rewrite {
    fn start(&mut self, cx: &mut Cx) -> Step {
        let paths = self.actions.iter().flat_map(Action::paths);
        self.files = Files::new(paths.map(|it| (it.clone(), cx.real_path(it))).collect());
        let Some(directory) = self.directory.take() else {
            return self.go_on(cx);
        };
        self.stage = Stage::Entering(directory.clone());
        cx.start(Op::Resolve(vec![directory]))
    }

    fn wake(&mut self, cx: &mut Cx, wake: Wake) -> Step {
        if let Wake::Done(outcome) = &wake
            && let Some(finished) = self.written(outcome)
        {
            if let Some(confirmation) = self.confirmation.take() {
                cx.scheduler.start_detached(confirmation);
            }
            return Step::Done(finished);
        }
        match (&self.stage, wake) {
            (Stage::Entering(_), Wake::Done(Ok(Returned::Resolved(found))))
                if found.iter().all(|it| it.kind == FileKind::Directory) =>
            {
                self.go_on(cx)
            }
            (Stage::Entering(path), _) => Step::error(format!("cd: {path} is no directory.")),
            (Stage::Reading(real), Wake::Done(Ok(Returned::Chunk(old)))) => {
                self.take_file(cx, &real.clone(), Some(old))
            }
            (Stage::Reading(real), Wake::Done(Err(it))) if it.kind == FailureKind::NotFound => {
                self.take_file(cx, &real.clone(), None)
            }
            (Stage::Reading(real), wake) => Step::failed(&format!("change {real}"), wake),
            (Stage::Listing { path, error }, wake) => {
                Step::error(error.clone() + &Neighbours::of(cx, path, wake).hint())
            }
            (Stage::Examining, Wake::Done(Ok(Returned::Document { value, .. }))) => {
                self.files
                    .take_modes(value.as_array().map_or(&[], Vec::as_slice));
                self.record(cx)
            }
            // A runtime of the first release keeps no record.
            (Stage::Examining, Wake::Done(Err(it))) if it.kind == FailureKind::Unsupported => {
                self.write(cx)
            }
            (Stage::Recording, Wake::Done(Ok(_))) => {
                cx.backups.stored.extend(self.files.receipts());
                self.write(cx)
            }
            (Stage::Examining | Stage::Recording, wake) => {
                Step::failed("keep the earlier contents, so nothing was changed", wake)
            }
            (Stage::Writing, wake) => match self.actions.as_slice() {
                [Action::Change(path, _)] => {
                    Step::failed(&format!("change {}", self.files.real(path)), wake)
                }
                _ => Step::failed("change the files", wake),
            },
        }
    }

    // The write may have beaten the interrupt, and then the model must hear that the file changed.
    fn stopped(&mut self, outcome: Outcome) -> Finished {
        self.written(&outcome)
            .unwrap_or_else(|| ToolOutput::error(INTERRUPTED).into())
    }

    fn preview(&self, cwd: &str, old: Option<&[u8]>) -> Result<Option<Preview>, String> {
        let ([Action::Change(path, change)], false) = (self.actions.as_slice(), self.is_patch)
        else {
            return Ok(Some(Preview::Diff {
                unified: diff::outline(cwd, &self.actions),
            }));
        };
        let changed = utf16::apply(&**change, old)
            .map_err(|miss| format!("{path}: {}{}", miss.why, miss.excerpt))?;
        let (old, new) = (old.map(utf16::shown), utf16::shown(&changed.bytes));
        let unified = diff::unified(path::shown(cwd, path), old.as_deref(), &new);
        Ok(Some(Preview::Diff { unified }))
    }

    fn edits(&self) -> Vec<FileEdit> {
        let mut edits: Vec<FileEdit> = Vec::new();
        for action in &self.actions {
            let (path, (old, new)) = match action {
                Action::Change(path, change) => (path, change.texts()),
                Action::Move(path, _) | Action::Delete(path) => {
                    (path, (Some(String::new()), String::new()))
                }
            };
            let mut edit = FileEdit::new(path, old, new);
            if let Action::Move(_, to) = action {
                // The new text of a file that is changed and moved ends up under the new name.
                edit = edits.pop_if(|last| last.path == edit.path).unwrap_or(edit);
                edits.push(edit.at(to));
                edit.removal = Some(Removal::MovedTo(path::normalize(to)));
            } else if let Action::Delete(_) = action {
                edit.removal = Some(Removal::Deleted);
            }
            edits.push(edit);
        }
        edits
    }
}
