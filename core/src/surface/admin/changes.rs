//! `bingo sessions diff` and `undo`: what a session's file tools changed, and taking it back.

use core::cell::OnceCell;

use super::{Printout, git_diff};
use crate::config::Environment;
use crate::frame::{Body, Code, Error};
use crate::io::{FailureKind, FileKind, Op};
use crate::journal::changes::{Changes, Entry, Version};
use crate::journal::{self, history, id_of};
use crate::kernel::overview;
use crate::lookup::{Results, Suspend};
use crate::prelude::*;
use crate::util::path;
use crate::util::text::one_line;

const UNTRACKED: (&str, &str) = (
    "UNTRACKED",
    "this covers the file tools alone: what a command changed is not tracked",
);

/// A command's function runs again for each file that it reads, so it keeps here what it has
/// parsed.
#[derive(Default)]
pub(super) struct Parsed(OnceCell<Session>);

struct Session {
    cwd: String,
    record: String,
    changes: Changes,
    /// Those of the writes that have not been undone.
    paths: Vec<String>,
    /// The turns that may have changed files in other ways. Finding them parses the whole journal,
    /// so it waits until `undo` meets a change in the middle of a turn.
    with_commands: OnceCell<BTreeSet<String>>,
}

impl Session {
    fn notices(&self) -> Vec<(&'static str, String)> {
        let mut notices = vec![(UNTRACKED.0, UNTRACKED.1.into())];
        if self.changes.writes.is_empty() {
            notices.push((
                UNTRACKED.0,
                "no change of this session's is on record".into(),
            ));
        }
        notices
    }
}

impl Parsed {
    fn session(
        &self,
        results: &Results,
        environment: &Environment,
        name: &str,
    ) -> Result<&Session, Suspend> {
        if let Some(session) = self.0.get() {
            return Ok(session);
        }
        let (store, id) = (journal::store(environment)?, id_of(name));
        let record = store.changes(&id);
        let entries = journal::contents(results, &record)?.unwrap_or_default();
        let frames = journal::contents(results, &store.journal(&id))?.unwrap_or_default();
        let summary = overview::of_journal(&id, frames, None)
            .ok_or_else(|| journal::not_found(name))?
            .summary;
        if let Some(parent) = summary.parent {
            let why = format!(
                "a subagent's changes are those of its session, {}",
                parent.session
            );
            return Err(Error::invalid(why).into());
        }
        let changes = Changes::read(entries);
        if changes.is_damaged {
            let why = format!("{record} is damaged, so not all of the session's changes are known");
            return Err(Error::new(Code::Storage, why).into());
        }
        let paths = history::paths(&changes.writes[changes.undone..]);
        Ok(self.0.get_or_init(|| Session {
            cwd: summary.cwd,
            record,
            changes,
            paths,
            with_commands: OnceCell::new(),
        }))
    }

    pub(super) fn diff(
        &self,
        results: &Results,
        environment: &Environment,
        name: &str,
    ) -> Result<Printout, Suspend> {
        let session @ Session {
            cwd,
            changes,
            paths,
            ..
        } = self.session(results, environment, name)?;
        let root = repository(results, cwd)?;
        let disk = history::read_current(results, paths)?;
        let mut notices = session.notices();
        let mut text = Vec::new();
        for file in history::histories(&changes.writes[changes.undone..], &disk) {
            let Some(name) = path::below(root, file.path) else {
                notices.push((
                    "LEFT_OUT",
                    format!("{} is outside {root}, so the patch lacks it", file.path),
                ));
                continue;
            };
            if !file.changed_within.is_empty() || file.was_changed_between {
                let why = format!(
                    "something else changed {name} between two edits, and the patch has that too"
                );
                notices.push((UNTRACKED.0, why));
            }
            let side = |version: &Version| {
                let bytes = history::bytes(changes, file.path, version)?;
                Ok::<_, Error>(git_diff::Side {
                    bytes,
                    mode: version.mode,
                })
            };
            let [old, new] = [file.before, file.after].map(|it| it.as_ref().map(side).transpose());
            git_diff::push(&mut text, name, old?, new?);
        }
        Ok(Printout::WithNotices { notices, text })
    }

    /// It holds the session's lock, so that no turn is changing the files.
    pub(super) fn undo(
        &self,
        results: &Results,
        environment: &Environment,
        name: &str,
    ) -> Result<Printout, Suspend> {
        let path = journal::store(environment)?.journal(&id_of(name));
        let lock = results.ask(Op::Lock {
            path: path.clone(),
            create: false,
        })?;
        if lock
            .as_ref()
            .is_err_and(|it| it.kind == FailureKind::Locked)
        {
            let why = "another run is using that session: wait for it to end";
            return Err(Error::new(Code::SessionLocked, why).into());
        }
        let session @ Session {
            cwd,
            record,
            changes,
            paths,
            with_commands,
        } = self.session(results, environment, name)?;
        let disk = history::read_current(results, paths)?;
        let files = history::histories(&changes.writes[changes.undone..], &disk);
        let frames = journal::contents(results, &path)?.unwrap_or_default();
        let ran_commands = |turn: &str| {
            let turns = with_commands.get_or_init(|| turns_with_commands(frames));
            turns.contains(turn)
        };
        let changed = files
            .iter()
            .zip(history::modes(results, &files)?)
            .filter(|(file, mode)| file.has_other_work(*mode, ran_commands))
            .map(|(file, _)| path::shown(cwd, file.path));
        let changed = Vec::from_iter(changed).join(", ");
        if !changed.is_empty() {
            let why = format!(
                "nothing was undone, since these have changed after an edit of the session's: {changed}"
            );
            return Err(Error::invalid(format!("{why}. Note that {}", UNTRACKED.1)).into());
        }
        if !files.is_empty() {
            history::restore(results, changes, &files)?;
            // Without this entry, a second undo finds the files as they were and does the same.
            let _ = results.ask(Entry::Undone.add_to(record))?;
        }
        let lines = files.iter().map(|file| {
            let verb = if file.before.is_some() {
                "restored"
            } else {
                "removed"
            };
            format!("{verb} {}\n", one_line(path::shown(cwd, file.path)))
        });
        Ok(Printout::WithNotices {
            notices: session.notices(),
            text: String::from_iter(lines).into(),
        })
    }
}

/// The turns that called a shell, a subagent or a server's tool.
fn turns_with_commands(journal: &[u8]) -> BTreeSet<String> {
    let mut turns = BTreeSet::new();
    // After a damaged line no turn is known to have, so that `undo` refuses more.
    let _ = journal::read("", journal, |line| {
        if let Some(item) = line.frame.event.item()
            && let Body::ToolCall { name, .. } = &item.body
            && (matches!(name.as_str(), "Bash" | "Agent") || name.starts_with("mcp__"))
        {
            turns.extend(item.turn.clone());
        }
    });
    turns
}

/// Where a patch's paths start. Inside a repository, `git apply` takes them from its top.
fn repository<'a>(results: &Results, cwd: &'a str) -> Result<&'a str, Suspend> {
    for directory in path::ancestors(cwd) {
        if results.kind(&path::join(directory, ".git"))? != FileKind::Missing {
            return Ok(directory);
        }
    }
    Ok(cwd)
}
