//! Puts the files that a session's tools have changed back as they were before one of its prompts.
//!
//! That is a write like any other, and goes into the session's record too. So it can be rewound in
//! its turn, and `sessions diff` stays right.

use core::cell::OnceCell;

use crate::frame::{Body, Code, Error, SessionState};
use crate::journal::changes::{Changes, Edit, Version};
use crate::journal::history::{self, FileHistory};
use crate::journal::{self, seq_of};
use crate::kernel::copy::IMPORTED;
use crate::kernel::log::Log;
use crate::kernel::message::Rewound;
use crate::lookup::{Lookup, Results, Suspend};
use crate::prelude::*;
use crate::scheduler::Scheduler;
use crate::tool::{self, Backups};

/// One request, on its way.
pub(super) struct Rewind {
    pub lookup: Lookup,
    work: Work,
}

struct Work {
    /// The `seq` at which the prompt came.
    since: u64,
    is_trial: bool,
    record: String,
    /// What its own write is put down to. It is after every prompt so far, and before the next.
    turn: String,
    /// The lookup runs again for each file that it reads, so the record is parsed once.
    changes: OnceCell<Changes>,
}

impl Rewind {
    pub(super) fn new(
        log: &Log,
        backups: &Backups,
        prompt: &str,
        is_trial: bool,
    ) -> Result<Rewind, Error> {
        check_prompt(&log.state, prompt)?;
        let unkept = "a session that is not stored keeps no earlier versions of files";
        let work = Work {
            since: seq_of(prompt),
            is_trial,
            record: backups.path.clone().ok_or_else(|| Error::invalid(unkept))?,
            turn: format!("r{}", log.state.seq),
            changes: OnceCell::new(),
        };
        let lookup = Lookup::default();
        Ok(Rewind { lookup, work })
    }

    /// `None` while it waits for an operation.
    pub(super) fn advance(&mut self, scheduler: &mut Scheduler) -> Option<Result<Rewound, Error>> {
        self.lookup.run(scheduler, |results| self.work.run(results))
    }
}

/// The record has only what this session did itself.
fn check_prompt(state: &SessionState, prompt: &str) -> Result<(), Error> {
    let since = state.position(prompt).map(|at| &state.items[at..]);
    let Some(since @ [first, ..]) = since else {
        return Err(Error::invalid("the session has no such prompt"));
    };
    if !matches!(first.body, Body::User { .. }) {
        return Err(Error::invalid("that item is no prompt"));
    }
    let is_inherited = first.started_at < state.summary.created_at;
    if is_inherited || since.iter().any(|item| item.meta[IMPORTED] == true) {
        return Err(Error::invalid(
            "what followed that prompt happened in another session or another place, so the \
            files that it changed are not known",
        ));
    }
    Ok(())
}

impl Work {
    fn run(&self, results: &Results) -> Result<Rewound, Suspend> {
        let entries = journal::contents(results, &self.record)?.unwrap_or_default();
        let changes = self.changes.get_or_init(|| Changes::read(entries));
        if changes.is_damaged {
            let why = format!("{} is damaged, so not all changes are known", self.record);
            return Err(Error::new(Code::Storage, why).into());
        }
        let first = changes
            .writes
            .iter()
            .position(|it| it.prompted_at >= self.since);
        let writes = &changes.writes[first.unwrap_or(changes.writes.len())..];
        let disk = history::read_current(results, &history::paths(writes))?;
        let written = history::histories(writes, &disk);
        let modes = history::modes(results, &written)?;
        let mut rewound = Rewound::default();
        let (mut files, mut edits) = (Vec::new(), Vec::new());
        for (file, mode) in written.into_iter().zip(modes) {
            if !file.is_as_before(mode) {
                edits.push(plan(changes, &file, mode, &mut rewound)?);
                files.push(file);
            }
        }
        let own = Backups {
            path: Some(self.record.clone()),
            turn: self.turn.clone(),
            ..Backups::default()
        };
        if let Some((entry, confirmation)) = own.record(edits).filter(|_| !self.is_trial) {
            if let Err(failure) = results.ask(entry)? {
                let why = format!("cannot write {}: {failure}", self.record);
                return Err(Error::new(Code::Storage, why).into());
            }
            history::restore(results, changes, &files)?;
            // Without it, a reader tells from the files that the write happened.
            let _ = results.ask(confirmation)?;
        }
        Ok(rewound)
    }
}

/// The write that puts one file back, which is added to `total`. `mode` is the file's now.
fn plan(
    changes: &Changes,
    file: &FileHistory,
    mode: Option<u32>,
    total: &mut Rewound,
) -> Result<Edit, Error> {
    let now = file.current().unwrap_or_default();
    let wanted = match file.before {
        Some(version) => history::bytes(changes, file.path, version)?,
        None => Vec::new(),
    };
    let (deletions, insertions) = tool::changed_lines(now, &wanted);
    total.files.push(file.path.into());
    total.deletions += deletions;
    total.insertions += insertions;
    let after = file.before.as_ref();
    Ok(Edit {
        path: file.path.into(),
        before: file
            .current()
            .map(|now| Version::new(now, mode, &[], |_| false)),
        after: after.map(|it| Version::new(&wanted, it.mode, now, |_| true)),
        made: Vec::new(),
    })
}
