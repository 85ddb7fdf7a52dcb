//! The commands that change files, which `acceptEdits` lets run inside the project.
//!
//! A line is judged before any of it runs. So it is not enough that each change may be made: none
//! may make another path of the line lead elsewhere, as in `mv links a && touch a/home/x`. The
//! order of the commands is not relied on, since a pipe runs them side by side.

use super::every;
use crate::io::FileKind;
use crate::permission::program::{Action, FileUse};
use crate::permission::shell::Search;
use crate::permission::{Facts, Gate, Use};
use crate::prelude::*;
use crate::util::path;

/// Each change is held against every other path of the line, so their number is bounded.
const CHANGE_LIMIT: usize = 1000;

/// All the changes that a line is known to make, whether or not a rule allows them.
pub(super) struct Changes<'a> {
    gate: &'a Gate<'a>,
    all: Vec<Change<'a>>,
}

/// What one operand, or one redirect, changes.
struct Change<'a> {
    file: &'a FileUse,
    /// The place of its command in the line.
    index: usize,
    subject: Location,
    /// Where a copy or a move may put the subject.
    destinations: Vec<Location>,
    /// The names below the subject that go with it. `None` if they are not known.
    below: Option<&'a [String]>,
    /// Whether a symlink is, or may be, among what is removed, copied or moved.
    has_links: bool,
}

/// A path as the file system has it now.
struct Location {
    written: String,
    /// Its last name, in the directory that really holds that. `rm` and `mv` act on this.
    entry: String,
    /// Where it leads. `cp` and `touch` act on this.
    real: String,
    kind: FileKind,
}

impl Location {
    fn of(facts: &Facts, path: &str) -> Option<Location> {
        let (parent, name) = path.trim_end_matches('/').rsplit_once('/')?;
        let (parent, real) = (facts.real(&format!("{parent}/")), facts.real(path));
        Some(Location {
            written: path::normalize(path),
            entry: path::normalize(&path::join(parent?, name)),
            real: real?.into(),
            kind: facts.kind(path)?,
        })
    }

    fn is_link(&self) -> bool {
        self.entry != self.real
    }

    /// Whether a real path is this one, or lies below it.
    fn holds(&self, real: &str) -> bool {
        path::below(&self.real, real).is_some() || path::below(&self.entry, real).is_some()
    }

    /// Whether `acceptEdits` covers it, and these names below it.
    fn may_change(&self, gate: &Gate, below: &[String]) -> bool {
        let mut roots = vec![self.entry.as_str(), &self.real];
        roots.dedup();
        let accepts = |root: &&str| {
            let accepts_below = |name: &String| gate.accepts_edit(&path::join(root, name));
            gate.accepts_edit(root) && below.iter().all(accepts_below)
        };
        gate.can_check(below) && !gate.is_protected(&self.written) && roots.iter().all(accepts)
    }
}

impl<'a> Changes<'a> {
    /// `files` are all that the line uses, each with the place of its command. `None` if too many
    /// of them are changes.
    pub(super) fn of(gate: &'a Gate<'a>, files: &[(usize, &'a FileUse)]) -> Option<Changes<'a>> {
        let changed: Vec<_> = files
            .iter()
            .filter(|(_, it)| it.action.is_change())
            .collect();
        if changed.len() > CHANGE_LIMIT {
            return None;
        }
        let takes_away = changed.iter().filter(|(_, file)| file.action.takes_away());
        let gone: Vec<&str> = takes_away.map(|(_, file)| gate.real(&file.path)).collect();
        let all = changed.iter();
        let all = all.filter_map(|(index, file)| Change::of(gate.facts, file, *index, &gone));
        let all = all.collect();
        Some(Changes { gate, all })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Whether `acceptEdits` covers one of the changes.
    pub(super) fn accepts(&self, file: &FileUse) -> bool {
        let Some(change) = self.all.iter().find(|change| change.is_of(file)) else {
            return false;
        };
        let mut others = self.all.iter().filter(|other| !other.is_of(file));
        change.is_accepted(self.gate) && !others.any(|other| other.adds_to(change))
    }

    /// Whether another part of the line could make a file's paths lead elsewhere.
    pub(super) fn redirect(&self, file: &FileUse) -> bool {
        let others = || self.all.iter().filter(|change| !change.is_of(file));
        let mut paths = file.action.target().into_iter().chain([file.path.as_str()]);
        paths.any(|path| self.moves_path(others(), path))
    }

    /// Whether a command other than the one at `index` could change what a glob finds.
    pub(super) fn alter(&self, search: &Search, index: usize) -> bool {
        let others = || self.all.iter().filter(|change| change.index != index);
        let directory = self.gate.real(&search.directory);
        let is_new_match = |made: &Location| {
            let rest = path::below(directory, &made.real).unwrap_or_default();
            let name = rest.split('/').next().unwrap_or_default();
            let is_new = || self.gate.facts.kind(&path::join(directory, name));
            !name.is_empty()
                && search.could_find(name)
                && is_new().is_none_or(|kind| kind == FileKind::Missing)
        };
        let adds_match = |change: &Change| {
            let fills_it = |made: &Location| change.brings_tree() && made.holds(directory);
            change
                .made()
                .iter()
                .any(|it| fills_it(it) || is_new_match(it))
        };
        self.moves_path(others(), &search.directory) || others().any(adds_match)
    }

    /// Whether anything at, above or below a real path is changed.
    pub(super) fn touch(&self, real: &str) -> bool {
        let overlaps = |it: &Location| it.holds(real) || path::below(real, &it.real).is_some();
        self.all.iter().any(|change| {
            let is_taken = change.file.action.takes_away() && overlaps(&change.subject);
            is_taken || change.made().iter().any(overlaps)
        })
    }

    /// A path with no `..` and no symlink can lead elsewhere only through a symlink that is new.
    fn moves_path(&self, mut changes: impl Iterator<Item = &'a Change<'a>>, path: &str) -> bool {
        let real = self.gate.real(path);
        let is_direct = real == path::normalize(path) && path.split('/').all(|part| part != "..");
        changes.any(|change| {
            let is_behind_new_link =
                change.has_links && change.destinations.iter().any(|to| to.holds(real));
            is_behind_new_link || (!is_direct && change.reshapes())
        })
    }
}

impl<'a> Change<'a> {
    /// `gone` are the real paths that the line removes or moves away.
    fn of(facts: &'a Facts, file: &'a FileUse, index: usize, gone: &[&str]) -> Option<Change<'a>> {
        let destinations = destinations(facts, file, gone);
        let subject = Location::of(facts, &file.path)?;
        let has_tree = file.action.is_recursive() && subject.kind == FileKind::Directory;
        let (below, has_links_below) = match has_tree.then(|| facts.tree(&subject.real)) {
            None => (Some(&[][..]), false),
            Some(None) => (None, true),
            Some(Some(tree)) => (Some(tree.names.as_slice()), tree.has_links),
        };
        let keeps_links = file.action.takes_away() || file.action.is_recursive();
        Some(Change {
            file,
            index,
            has_links: has_links_below || (keeps_links && subject.is_link()),
            subject,
            destinations: destinations?,
            below,
        })
    }

    fn is_of(&self, file: &FileUse) -> bool {
        core::ptr::eq(self.file, file)
    }

    /// Where it may make or replace something.
    fn made(&self) -> &[Location] {
        match self.file.action {
            Action::Write => core::slice::from_ref(&self.subject),
            _ => &self.destinations,
        }
    }

    /// Whether it puts more than one plain file at its destination.
    fn brings_tree(&self) -> bool {
        let is_directory = self.subject.kind == FileKind::Directory;
        self.has_links || (is_directory && self.file.action.is_recursive())
    }

    /// Whether it can change where a symlink or a `..` leads. What is missing now may be a
    /// directory by the time that it is moved.
    fn reshapes(&self) -> bool {
        let is_move = matches!(self.file.action, Action::Move { .. });
        let replaces_link = self.destinations.iter().any(Location::is_link);
        self.has_links || (is_move && (self.subject.kind != FileKind::File || replaces_link))
    }

    /// Whether it makes something that `other` would then copy or move, unjudged.
    fn adds_to(&self, other: &Change) -> bool {
        let carried = &other.subject;
        let is_carried = |made: &Location| {
            if self.brings_tree() {
                return carried.holds(&made.real) || made.holds(&carried.real);
            }
            made.kind == FileKind::Missing && made.real != carried.real && carried.holds(&made.real)
        };
        other.file.action.is_recursive()
            && !other.destinations.is_empty()
            && self.made().iter().any(is_carried)
    }

    fn is_accepted(&self, gate: &Gate) -> bool {
        let (Some(below), subject) = (self.below, &self.subject) else {
            return false;
        };
        let path = &self.file.path;
        let may_use_subject = match self.file.action {
            Action::Copy { .. } => {
                gate.permits(path, Use::Read)
                    && !gate.policy.restricts_whole(&["Read"])
                    && gate.hides_nothing_below(path)
            }
            Action::Write => subject.may_change(gate, below),
            _ => {
                let mut roots = gate.policy.working_directories();
                !roots.any(|root| subject.holds(root)) && subject.may_change(gate, below)
            }
        };
        let may_fill = |destination: &Location| {
            // `cp` writes through the links that it finds there.
            let is_merged = !below.is_empty() && destination.kind == FileKind::Directory;
            let has_no_links = || {
                gate.facts
                    .tree(&destination.real)
                    .is_some_and(|it| !it.has_links)
            };
            destination.may_change(gate, below) && (!is_merged || has_no_links())
        };
        may_use_subject && every(self.destinations.iter().map(may_fill))
    }
}

/// `target/name` if the target will be a directory, and else the target. Both, where that is open.
fn destinations(facts: &Facts, file: &FileUse, gone: &[&str]) -> Option<Vec<Location>> {
    let Some(target) = file.action.target() else {
        return Some(Vec::new());
    };
    let name = path::file_name(file.path.trim_end_matches('/'));
    let inside = Location::of(facts, &path::join(target, name));
    let target = Location::of(facts, target)?;
    // Programs differ on what they name a copy of `..`.
    let inside = inside.filter(|_| name != "..")?;
    let may_go = gone
        .iter()
        .any(|it| path::below(it, &target.real).is_some());
    Some(match target.kind {
        FileKind::Directory if !may_go => vec![inside],
        FileKind::File if !may_go => vec![target],
        _ => vec![target, inside],
    })
}
