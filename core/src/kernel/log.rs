//! A session's frames on their way out: folded into its state at once, journaled, and only then
//! shown.

use crate::frame::{
    Body, CloseReason, Code, Error, Event, Frame, Item, KernelConfig, Level, SessionConfig,
    SessionState, Status,
};
use crate::io::{Failure, Id, Op, Outcome, Returned, Time};
use crate::journal;
use crate::kernel::message::{Output, Reply, Ticket};
use crate::prelude::*;
use crate::scheduler::Scheduler;
use crate::util::text::push_json_line;

pub(crate) struct Log {
    pub state: SessionState,
    pub now: Time,
    /// The intent that frames are put down to.
    pub cause: Option<String>,
    /// The round that new items belong to.
    pub round: u32,
    next_seq: u64,
    medium: Medium,
    disk: Disk,
    unwritten: Vec<u8>,
    needs_sync: bool,
    last_durable: u64,
    written: u64,
    /// Each entry waits for the journal to reach a `seq`.
    outbox: VecDeque<(u64, Entry)>,
}

#[derive(Default)]
pub(crate) enum Medium {
    File(String),
    /// For a client that may ask for the frames again.
    Memory(Vec<u8>),
    #[default]
    Nothing,
}

enum Disk {
    Idle,
    /// Once the operation is done, everything up to this `seq` is written.
    Busy(Id, u64),
    Reading(Id),
    Unlocking(Id),
    Closed,
    Failed(String),
}

enum Entry {
    Output(Output),
    Replay { ticket: Ticket, since: u64 },
}

pub(crate) fn storage_error(path: &str, failure: &Failure) -> Error {
    let advice = "Mend that, set BINGO_HOME to another place, or pass --no-session-persistence";
    Error::new(
        Code::Storage,
        format!("cannot write the journal {path}: {failure}. {advice}"),
    )
}

impl Log {
    /// `opening` is written before the first frame.
    pub(crate) fn new(state: SessionState, medium: Medium, opening: Vec<u8>, now: Time) -> Log {
        let next_seq = match state.seq {
            0 => 1,
            // The closing write may have reached the disk and yet failed, and `abort` said so with
            // the next number.
            last if state.closed => last + 2,
            // Live frames after the last durable one took numbers too, and nobody knows how many.
            last => ((last >> 32) + 1) << 32,
        };
        let (cause, outbox) = Default::default();
        Log {
            state,
            now,
            cause,
            round: 0,
            next_seq,
            medium,
            disk: Disk::Idle,
            unwritten: opening,
            needs_sync: false,
            last_durable: 0,
            written: 0,
            outbox,
        }
    }

    /// Has the file locked or mended before anything is appended.
    pub(crate) fn prepare(&mut self, scheduler: &mut Scheduler, op: impl FnOnce(String) -> Op) {
        if let Medium::File(path) = &self.medium {
            self.disk = Disk::Busy(scheduler.start(op(path.clone())), 0);
        }
    }

    pub(crate) fn path(&self) -> Option<&str> {
        if let Medium::File(path) = &self.medium {
            Some(path)
        } else {
            None
        }
    }

    pub(crate) fn id(&self) -> &str {
        &self.state.summary.id
    }

    /// The id of the running turn.
    pub(crate) fn turn(&self) -> String {
        self.state
            .turn
            .as_ref()
            .map(|turn| turn.id.clone())
            .unwrap_or_default()
    }

    /// An id that nothing else in the session has, provided that a frame is emitted before the next
    /// is made.
    pub(crate) fn name(&self, prefix: &str) -> String {
        format!("{prefix}{}", self.next_seq)
    }

    pub(crate) fn emit(&mut self, event: Event) -> u64 {
        let frame = Frame {
            seq: self.next_seq,
            ts: self.now,
            session: self.id().into(),
            cause: self.cause.clone(),
            event,
        };
        self.next_seq += 1;
        if frame.event.is_durable() {
            self.last_durable = frame.seq;
            self.needs_sync |= matches!(frame.event, Event::TurnCompleted { .. });
            if !matches!(self.medium, Medium::Nothing) {
                push_json_line(&mut self.unwritten, &frame);
            }
        }
        self.state.apply(&frame);
        self.send(Output::Frame(frame));
        self.next_seq - 1
    }

    pub(crate) fn notice(&mut self, level: Level, code: &str, text: impl Into<String>) {
        self.emit(Event::Notice {
            level,
            code: code.into(),
            text: text.into(),
        });
    }

    pub(crate) fn configure(&mut self, kernel: KernelConfig) {
        self.emit(Event::ConfigChanged {
            config: Box::new(SessionConfig { kernel }),
        });
    }

    pub(crate) fn item(&self, body: Body, status: Status) -> Item {
        let turn = self.state.turn.as_ref().map(|turn| turn.id.clone());
        Item {
            id: self.name("i"),
            turn,
            round: self.round,
            status,
            started_at: self.now,
            completed_at: None,
            intent: None,
            body,
            meta: Value::Null,
        }
    }

    pub(crate) fn complete(&mut self, item: Item, status: Status) {
        self.emit(Event::ItemCompleted {
            item: Box::new(Item {
                status,
                completed_at: Some(self.now),
                ..item
            }),
        });
    }

    /// Adds an item that is complete from the start, and gives its id.
    pub(crate) fn add(&mut self, body: Body) -> String {
        let item = self.item(body, Status::Completed);
        let id = item.id.clone();
        self.complete(item, Status::Completed);
        id
    }

    pub(crate) fn tell_model(&mut self, code: &str, text: impl Into<String>) {
        self.add(Body::Notice {
            level: Level::Info,
            code: code.into(),
            text: text.into(),
        });
    }

    /// Puts an output behind the frames so far.
    pub(crate) fn send(&mut self, output: Output) {
        self.outbox
            .push_back((self.last_durable, Entry::Output(output)));
    }

    /// Puts an output ahead of the frames so far, yet lets it wait until they are written.
    pub(crate) fn send_first(&mut self, output: Output) {
        self.outbox
            .push_front((self.last_durable, Entry::Output(output)));
    }

    pub(crate) fn replay(&mut self, ticket: Ticket, since: u64) {
        self.outbox
            .push_back((self.last_durable, Entry::Replay { ticket, since }));
    }

    pub(crate) fn is_written(&self, seq: u64) -> bool {
        seq <= self.written
    }

    pub(crate) fn failure(&self) -> Option<&str> {
        if let Disk::Failed(message) = &self.disk {
            Some(message)
        } else {
            None
        }
    }

    pub(crate) fn is_over(&self) -> bool {
        matches!(self.disk, Disk::Closed)
    }

    pub(crate) fn waits_for(&self, id: Id) -> bool {
        matches!(self.disk, Disk::Busy(op, _) | Disk::Reading(op) | Disk::Unlocking(op) if op == id)
    }

    pub(crate) fn done(&mut self, outcome: Outcome, outputs: &mut VecDeque<Output>) {
        self.disk = match (&self.disk, outcome) {
            (Disk::Busy(_, seq), Ok(_)) => {
                self.written = self.written.max(*seq);
                Disk::Idle
            }
            (Disk::Busy(..), Err(failure)) => {
                Disk::Failed(storage_error(self.path().unwrap_or_default(), &failure).message)
            }
            (Disk::Reading(_), outcome) => {
                let entry = self.outbox.pop_front();
                match &outcome {
                    Ok(Returned::Chunk(chunk)) => send_again(entry, Ok(&chunk.bytes), outputs),
                    _ => send_again(entry, Err(Failure::of(outcome)), outputs),
                }
                Disk::Idle
            }
            _ => Disk::Closed,
        };
    }

    /// Lets out what may be shown, and starts the next write. Says whether more is now known to be
    /// written.
    pub(crate) fn flush(
        &mut self,
        scheduler: &mut Scheduler,
        outputs: &mut VecDeque<Output>,
    ) -> bool {
        let before = self.written;
        if let Medium::Memory(kept) = &mut self.medium {
            kept.append(&mut self.unwritten);
        }
        if self.path().is_none() {
            self.written = self.last_durable;
        }
        while let Some(entry) = self
            .outbox
            .pop_front_if(|(needs, _)| *needs <= self.written)
        {
            match (entry, &self.medium) {
                ((_, Entry::Output(output)), _) => outputs.push_back(output),
                (replay, Medium::Memory(kept)) => send_again(Some(replay), Ok(kept), outputs),
                (replay, Medium::Nothing) => {
                    send_again(Some(replay), Err(Failure::unsupported()), outputs)
                }
                (replay, Medium::File(path)) => {
                    if matches!(self.disk, Disk::Idle) {
                        self.disk = Disk::Reading(scheduler.start(Op::Read {
                            path: path.clone(),
                            offset: 0,
                            limit: u64::MAX,
                        }));
                    }
                    self.outbox.push_front(replay);
                    break;
                }
            }
        }
        match (&self.disk, &self.medium) {
            (Disk::Idle, Medium::File(path)) if !self.unwritten.is_empty() => {
                let (bytes, sync) = (
                    core::mem::take(&mut self.unwritten),
                    core::mem::take(&mut self.needs_sync),
                );
                self.disk = Disk::Busy(
                    scheduler.start(Op::Append {
                        path: path.clone(),
                        bytes,
                        sync,
                    }),
                    self.last_durable,
                );
            }
            (Disk::Idle, Medium::File(path)) if self.state.closed => {
                self.disk = Disk::Unlocking(scheduler.start(Op::Unlock(path.clone())))
            }
            (Disk::Idle, _) if self.state.closed => self.disk = Disk::Closed,
            _ => {}
        }
        self.written > before
    }

    /// Closes a session that cannot be journaled. What was not written is never shown.
    pub(crate) fn abort(
        &mut self,
        scheduler: &mut Scheduler,
        message: &str,
        outputs: &mut VecDeque<Output>,
    ) {
        if let Medium::File(path) = core::mem::replace(&mut self.medium, Medium::Nothing) {
            scheduler.start_detached(Op::Unlock(path));
        }
        for (_, entry) in self.outbox.drain(..) {
            if let Entry::Replay { ticket, .. } | Entry::Output(Output::Reply(ticket, _)) = entry {
                outputs.push_back(Output::Reply(
                    ticket,
                    Err(Error::new(Code::Storage, message)),
                ));
            }
        }
        if self.written > 0 {
            self.emit(Event::SessionClosed {
                reason: CloseReason::Error {
                    message: message.into(),
                },
            });
            self.flush(scheduler, outputs);
        }
    }
}

fn send_again(
    entry: Option<(u64, Entry)>,
    journal: Result<&[u8], Failure>,
    outputs: &mut VecDeque<Output>,
) {
    let Some((last, Entry::Replay { ticket, since })) = entry else {
        return;
    };
    let mut frames = Vec::new();
    let bytes = journal.map_err(|failure| {
        Error::new(Code::Storage, format!("cannot read the journal: {failure}"))
    });
    let read = bytes.and_then(|bytes| {
        journal::read("the journal", bytes, |frame| {
            frames.extend((frame.seq > since && frame.seq <= last).then_some(frame))
        })
    });
    if read.is_err() {
        frames.clear();
    }
    outputs.push_back(Output::Reply(ticket, read.map(|_| Reply::Done)));
    outputs.extend(frames.into_iter().map(Output::Replayed));
}
