//! Locks a journal, and folds it into a session's state.

use crate::frame::{Body, Code, Error, Event, Part, SessionState};
use crate::io::{FailureKind, Op};
use crate::journal::{self, Line, Prompts, Store, Tail};
use crate::kernel::index::Index;
use crate::kernel::log::storage_error;
use crate::lookup::{Results, Suspend};
use crate::prelude::*;

/// What a journal says, and what must be done to it before a frame is appended. The default is a
/// journal that does not exist.
#[derive(Default)]
pub(crate) struct LoadedJournal {
    pub state: SessionState,
    pub index: Index,
    pub prompts: Prompts,
    /// The length to cut the file back to, if its end is torn.
    pub good_length: Option<u64>,
    /// What goes before any new frame: a header, a missing newline, or a whole copy.
    pub unwritten: Vec<u8>,
    /// The last line of each item that is still open, by the item's id.
    pub open_lines: BTreeMap<String, Vec<u8>>,
    /// How many frames have something that this release does not know, and cannot act on.
    pub unknown: usize,
}

impl LoadedJournal {
    /// Whether it has no frame, so that the session is a new one.
    pub(crate) fn is_empty(&self) -> bool {
        self.state.seq == 0
    }

    fn fold(&mut self, Line { frame, bytes, .. }: Line) {
        if let Some(item) = frame.event.item() {
            if item.status.is_open() {
                self.open_lines.insert(item.id.clone(), bytes.into());
            } else {
                self.open_lines.remove(&item.id);
            }
        }
        self.unknown += usize::from(is_unknown(&frame.event));
        self.index.observe(&frame, self.state.turn.is_some());
        self.prompts.observe(&frame.event);
        self.state.absorb(frame);
    }
}

/// Whether [`lock`] makes a journal that is not there.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum IfAbsent {
    Create,
    Skip,
}

/// Takes the right to append to a journal. Gives `false` if there is none to lock.
pub(super) fn lock(results: &Results, path: &str, if_absent: IfAbsent) -> Result<bool, Suspend> {
    let create = if_absent == IfAbsent::Create;
    let op = Op::Lock {
        path: path.into(),
        create,
    };
    let Err(failure) = results.ask(op)? else {
        return Ok(true);
    };
    match failure.kind {
        FailureKind::NotFound if !create => Ok(false),
        FailureKind::Locked => Err(locked(path).into()),
        _ => Err(storage_error(path, failure).into()),
    }
}

/// The error for a journal that another process holds.
pub(super) fn locked(path: &str) -> Error {
    let id = Store::id_at(path).unwrap_or(path);
    let message = format!(
        "another run is using the session {id}: wait for it, or take a copy with --fork-session"
    );
    Error::new(Code::SessionLocked, message)
}

/// Reads a locked journal, to go on with it.
pub(super) fn read(results: &Results, path: &str) -> Result<LoadedJournal, Suspend> {
    let mut loaded = LoadedJournal::default();
    let bytes = journal::contents(results, path)?.unwrap_or_default();
    match journal::read(path, bytes, |line| loaded.fold(line))? {
        _ if bytes.is_empty() => {}
        // A header with no frame is written again, with the session's first.
        _ if loaded.is_empty() => loaded.good_length = Some(0),
        Tail::Torn(length) => loaded.good_length = Some(length as u64),
        Tail::Unterminated => loaded.unwritten.push(b'\n'),
        Tail::Whole => {}
    }
    Ok(loaded)
}

/// Reads a journal as the start of another session, with the id `id`. That needs no lock, since a
/// line that is still being written is only a torn end.
pub(super) fn copy(results: &Results, path: &str, id: &str) -> Result<LoadedJournal, Suspend> {
    let mut loaded = LoadedJournal {
        unwritten: journal::header(),
        ..LoadedJournal::default()
    };
    journal::read(
        path,
        journal::contents(results, path)?.unwrap_or_default(),
        |mut line| {
            line.copy_into(id, &mut loaded.unwritten);
            loaded.fold(line);
        },
    )?;
    Ok(loaded)
}

/// Whether the session's state, or what the model is sent, lacks something because of this event.
fn is_unknown(event: &Event) -> bool {
    let Event::ItemCompleted { item } = event else {
        return *event == Event::Unknown;
    };
    match &item.body {
        Body::Unknown => true,
        Body::User { parts, .. } => parts.contains(&Part::Unknown),
        Body::ToolCall {
            output: Some(output),
            ..
        } => output.parts.contains(&Part::Unknown),
        _ => false,
    }
}
