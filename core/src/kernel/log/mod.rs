//! A session's frames on their way out: folded into its state at once, journaled, and only then
//! shown.
//!
//! This is the write-ahead rule. Whatever a client has seen is in the journal, so a crash loses
//! nothing that anyone acted on. Live frames and replies are not journaled, but they wait in the
//! same outbox, so that order holds.

mod replay;

use super::message::{Output, Ticket};
use crate::frame::{
    Body, CloseReason, Code, Error, Event, Frame, Item, KernelConfig, Level, QueueEntry,
    SessionConfig, SessionState, Status,
};
use crate::io::{Failure, Id, Op, Outcome, Returned, Time};
use crate::journal::{self, Prompts};
use crate::prelude::*;
use crate::scheduler::Scheduler;

use replay::Replay;

/// The one way in which a session's state changes.
pub(super) struct Log {
    /// The fold of every frame so far, written or not.
    pub state: SessionState,
    /// Another fold of them.
    pub prompts: Prompts,
    /// The time of new frames.
    pub now: Time,
    /// The intent that new frames are put down to.
    pub cause: Option<String>,
    /// The round that new items belong to.
    pub round: u32,
    /// Counts this run's changes to the list of tools.
    pub tools_revision: u64,
    next_seq: u64,
    storage: Storage,
    disk: Disk,
    /// Lines for the next append. They gather while one is under way.
    unwritten: Vec<u8>,
    /// Set when it is worth waiting for the disk itself, as at the end of a turn.
    needs_sync: bool,
    /// The `seq` of the latest durable frame.
    last_durable: u64,
    /// The `seq` up to which the journal is known to be written.
    written: u64,
    outbox: VecDeque<Held>,
}

/// Where the journal is kept.
#[derive(Default)]
pub(super) enum Storage {
    /// The path of a file that this process has locked.
    File(String),
    /// With `--no-session-persistence`, for a client that may ask for the frames again.
    Memory(Vec<u8>),
    #[default]
    Nothing,
}

/// What is being done to the journal's file. It is one thing at a time, so that order holds.
enum Disk {
    Idle,
    /// Once the operation is done, everything up to `through` is written.
    Writing {
        op: Id,
        through: u64,
    },
    /// For the replay at the front of the outbox.
    Reading(Id),
    Unlocking(Id),
    /// The session is over, and another process may have it.
    Closed,
    /// A write failed, with this message. The tree will [abort](Log::abort) the session.
    Failed(String),
}

/// An entry of the outbox.
struct Held {
    /// The `seq` that the journal must reach first.
    until: u64,
    entry: Entry,
}

enum Entry {
    Output(Output),
    Replay(Replay),
}

/// The error for a journal that cannot be locked or written.
pub(super) fn storage_error(path: &str, failure: &Failure) -> Error {
    let advice = "Mend that, set BINGO_HOME to another place, or pass --no-session-persistence";
    let message = format!("cannot write the journal {path}: {failure}. {advice}");
    Error::new(Code::Storage, message)
}

/// A `seq` that no earlier run can have shown.
fn first_free_seq(state: &SessionState) -> u64 {
    match state.seq {
        0 => 1,
        // The closing write may have reached the disk and yet failed, and `abort` said so with the
        // next number.
        last if state.closed => last + 2,
        // Live frames after the last durable one took numbers too, and nobody knows how many.
        last => ((last >> 32) + 1) << 32,
    }
}

/// Making frames.
impl Log {
    /// `opening` is written before the first frame.
    pub(super) fn new(state: SessionState, storage: Storage, opening: Vec<u8>, now: Time) -> Log {
        Log {
            next_seq: first_free_seq(&state),
            state,
            prompts: Prompts::default(),
            now,
            cause: None,
            round: 0,
            tools_revision: 0,
            storage,
            disk: Disk::Idle,
            unwritten: opening,
            needs_sync: false,
            last_durable: 0,
            written: 0,
            outbox: VecDeque::new(),
        }
    }

    /// The session's id.
    pub(super) fn id(&self) -> &str {
        &self.state.summary.id
    }

    /// The id of the running turn.
    pub(super) fn turn(&self) -> String {
        let turn = self.state.turn.as_ref();
        turn.map(|turn| turn.id.clone()).unwrap_or_default()
    }

    /// An id that nothing else in the session has, provided that a frame is emitted before the next
    /// is made.
    pub(super) fn name(&self, prefix: &str) -> String {
        format!("{prefix}{}", self.next_seq)
    }

    /// Makes an event happen, and gives the `seq` of its frame.
    pub(super) fn emit(&mut self, event: Event) -> u64 {
        self.emit_with(event, journal::push_frame)
    }

    /// `write` appends the frame's line, if it gets one. It is given the queue before the frame.
    fn emit_with(
        &mut self,
        event: Event,
        write: impl FnOnce(&mut Vec<u8>, &Frame, &[QueueEntry]),
    ) -> u64 {
        let seq = self.next_seq;
        self.next_seq += 1;
        let frame = Frame {
            seq,
            ts: self.now,
            session: self.id().into(),
            cause: self.cause.clone(),
            event,
        };
        if frame.event.is_durable() {
            self.last_durable = seq;
            self.prompts.observe(&frame.event);
            self.needs_sync |= matches!(frame.event, Event::TurnCompleted { .. });
            if !matches!(self.storage, Storage::Nothing) {
                write(&mut self.unwritten, &frame, &self.state.queue);
            }
        }
        self.state.apply(&frame);
        self.send(Output::Frame(frame));
        seq
    }

    /// Has the frames so far count as written only once they would survive the loss of the machine.
    pub(super) fn sync(&mut self) {
        self.needs_sync = true;
    }

    /// Tells the user something. The model does not hear of it, and it is not journaled.
    pub(super) fn notice(&mut self, level: Level, code: &str, text: impl Into<String>) {
        self.emit(Event::Notice {
            level,
            code: code.into(),
            text: text.into(),
        });
    }

    /// Adds words of bingo's own to the conversation.
    pub(super) fn tell_model(&mut self, code: &str, text: impl Into<String>) {
        self.add(Body::Notice {
            level: Level::Info,
            code: code.into(),
            text: text.into(),
        });
    }

    /// Replaces the keys of the session's configuration that are set in `kernel`.
    pub(super) fn configure(&mut self, kernel: KernelConfig) {
        self.tools_revision += u64::from(kernel.tools.is_some());
        let config = Box::new(SessionConfig { kernel });
        self.emit(Event::ConfigChanged { config });
    }

    /// A new item of the current turn and round. It exists once a frame carries it.
    pub(super) fn item(&self, body: Body, status: Status) -> Item {
        Item {
            id: self.name("i"),
            turn: self.state.turn.as_ref().map(|turn| turn.id.clone()),
            round: self.round,
            status,
            started_at: self.now,
            completed_at: None,
            intent: None,
            body,
            meta: Value::Null,
        }
    }

    /// Gives an item its last form.
    pub(super) fn complete(&mut self, item: Item, status: Status) {
        self.emit(self.completion(item, status));
    }

    /// Completes an item that another run left open in the line `opened`. The journal keeps
    /// whatever that has beyond an [`Item`].
    pub(super) fn complete_stored(&mut self, item: Item, status: Status, opened: &[u8]) {
        self.emit_with(self.completion(item, status), |journal, frame, _| {
            journal::push_completion(journal, frame, opened);
        });
    }

    fn completion(&self, mut item: Item, status: Status) -> Event {
        item.status = status;
        item.completed_at = Some(self.now);
        let item = Box::new(item);
        Event::ItemCompleted { item }
    }

    /// Adds an item that is complete from the start, and gives its id.
    pub(super) fn add(&mut self, body: Body) -> String {
        let item = self.item(body, Status::Completed);
        let id = item.id.clone();
        self.complete(item, Status::Completed);
        id
    }
}

/// The outbox, and the journal that it waits for.
impl Log {
    /// Puts an output behind the frames so far.
    pub(super) fn send(&mut self, output: Output) {
        self.outbox.push_back(self.hold(Entry::Output(output)));
    }

    /// Puts an output ahead of the frames so far, yet lets it wait until they are written.
    pub(super) fn send_first(&mut self, output: Output) {
        self.outbox.push_front(self.hold(Entry::Output(output)));
    }

    /// Sends the journaled frames after `since` again, ahead of any that come later.
    pub(super) fn replay(&mut self, ticket: Ticket, since: u64) {
        let replay = self.hold(Entry::Replay(Replay { ticket, since }));
        self.outbox.push_back(replay);
    }

    fn hold(&self, entry: Entry) -> Held {
        let until = self.last_durable;
        Held { until, entry }
    }

    /// Has the file locked, or its torn end cut off, before anything is appended.
    pub(super) fn prepare(&mut self, scheduler: &mut Scheduler, op: impl FnOnce(String) -> Op) {
        if let Storage::File(path) = &self.storage {
            let op = scheduler.start(op(path.clone()));
            self.disk = Disk::Writing { op, through: 0 };
        }
    }

    /// The journal's file, if it has one.
    pub(super) fn path(&self) -> Option<&str> {
        match &self.storage {
            Storage::File(path) => Some(path),
            Storage::Memory(_) | Storage::Nothing => None,
        }
    }

    pub(super) fn is_written(&self, seq: u64) -> bool {
        seq <= self.written
    }

    /// The `seq` of the latest frame that goes into the journal.
    pub(super) fn last_durable(&self) -> u64 {
        self.last_durable
    }

    /// Why the journal can no longer be written, if it cannot.
    pub(super) fn failure(&self) -> Option<&str> {
        match &self.disk {
            Disk::Failed(message) => Some(message),
            _ => None,
        }
    }

    /// Whether the session has closed, and all of it is written and shown.
    pub(super) fn is_over(&self) -> bool {
        matches!(self.disk, Disk::Closed)
    }

    pub(super) fn waits_for(&self, id: Id) -> bool {
        match self.disk {
            Disk::Writing { op, .. } | Disk::Reading(op) | Disk::Unlocking(op) => op == id,
            Disk::Idle | Disk::Closed | Disk::Failed(_) => false,
        }
    }

    /// Takes the outcome of the operation that it waits for.
    pub(super) fn done(&mut self, outcome: Outcome, outputs: &mut VecDeque<Output>) {
        self.disk = match (&self.disk, outcome) {
            (Disk::Writing { through, .. }, Ok(_)) => {
                self.written = self.written.max(*through);
                Disk::Idle
            }
            (Disk::Writing { .. }, Err(failure)) => {
                let path = self.path().unwrap_or_default();
                Disk::Failed(storage_error(path, &failure).message)
            }
            (Disk::Reading(_), outcome) => {
                let journal = match &outcome {
                    Ok(Returned::Chunk(chunk)) => Ok(&chunk.bytes[..]),
                    _ => Err(Failure::of(outcome.clone())),
                };
                if let Some(Held {
                    until,
                    entry: Entry::Replay(replay),
                }) = self.outbox.pop_front()
                {
                    replay.answer(journal, until, outputs);
                }
                Disk::Idle
            }
            _ => Disk::Closed,
        };
    }

    /// Lets out what may be shown, and starts the next write. Says whether more is now known to be
    /// written.
    pub(super) fn flush(
        &mut self,
        scheduler: &mut Scheduler,
        outputs: &mut VecDeque<Output>,
    ) -> bool {
        let before = self.written;
        if let Storage::Memory(kept) = &mut self.storage {
            kept.append(&mut self.unwritten);
        }
        if self.path().is_none() {
            self.written = self.last_durable;
        }
        self.release_written(scheduler, outputs);
        if matches!(self.disk, Disk::Idle) {
            self.disk = self.next_disk_op(scheduler);
        }
        self.written > before
    }

    fn release_written(&mut self, scheduler: &mut Scheduler, outputs: &mut VecDeque<Output>) {
        while let Some(Held { until, entry }) =
            self.outbox.pop_front_if(|held| held.until <= self.written)
        {
            match (entry, &self.storage) {
                (Entry::Output(output), _) => outputs.push_back(output),
                (Entry::Replay(replay), Storage::Memory(kept)) => {
                    replay.answer(Ok(kept), until, outputs);
                }
                (Entry::Replay(replay), Storage::Nothing) => {
                    replay.answer(Err(Failure::unsupported()), until, outputs);
                }
                // A replay holds up all that is behind it until the file has been read.
                (entry @ Entry::Replay(_), Storage::File(path)) => {
                    if matches!(self.disk, Disk::Idle) {
                        self.disk = Disk::Reading(scheduler.start(journal::read_whole(path)));
                    }
                    self.outbox.push_front(Held { until, entry });
                    return;
                }
            }
        }
    }

    fn next_disk_op(&mut self, scheduler: &mut Scheduler) -> Disk {
        match &self.storage {
            Storage::File(path) if !self.unwritten.is_empty() => Disk::Writing {
                op: scheduler.start(Op::Append {
                    path: path.clone(),
                    bytes: core::mem::take(&mut self.unwritten),
                    sync: core::mem::take(&mut self.needs_sync),
                }),
                through: self.last_durable,
            },
            _ if !self.state.closed => Disk::Idle,
            Storage::File(path) => Disk::Unlocking(scheduler.start(Op::Unlock(path.clone()))),
            Storage::Memory(_) | Storage::Nothing => Disk::Closed,
        }
    }

    /// Closes a session that cannot be journaled. What was not written is never shown.
    pub(super) fn abort(
        &mut self,
        scheduler: &mut Scheduler,
        message: &str,
        outputs: &mut VecDeque<Output>,
    ) {
        if let Storage::File(path) = core::mem::take(&mut self.storage) {
            scheduler.start_detached(Op::Unlock(path));
        }
        for Held { entry, .. } in self.outbox.drain(..) {
            if let Entry::Replay(Replay { ticket, .. }) | Entry::Output(Output::Reply(ticket, _)) =
                entry
            {
                let error = Error::new(Code::Storage, message);
                outputs.push_back(Output::Reply(ticket, Err(error)));
            }
        }
        // A client that has heard nothing of the session need not hear that it closed.
        if self.written > 0 {
            let message = message.into();
            let reason = CloseReason::Error { message };
            self.emit(Event::SessionClosed { reason });
            self.flush(scheduler, outputs);
        }
    }
}
