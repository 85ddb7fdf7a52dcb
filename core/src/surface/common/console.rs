//! stdout and stderr: what is waiting to be written, and how a notice or an error looks.
//!
//! Surfaces only add to buffers here. After each input the machine calls [`Console::flush`], which
//! starts the writes. The size of what is still unwritten is the run's back-pressure.
//!
//! A file that must be whole before a line of stdout is read, such as a transcript, is written in
//! stdout's order.
//!
//! Text from a model or a tool could drive a terminal, so it is made printable on its way to one.

use crate::config::{Environment, Terminal};
use crate::frame::Error;
use crate::io::{Addition, Failure, Id, Op, Stream};
use crate::prelude::*;
use crate::scheduler::{Owner, Scheduler, Wake};
use crate::util::json::{push_json_line, to_json};
use crate::util::text::{is_printable, lossy, one_line, printable};

/// Past this backlog, no more of a model's reply is asked for.
const BEHIND_BYTES: usize = 256 << 10;
/// Past this backlog, no more of stdin is taken either.
const FAR_BEHIND_BYTES: usize = 4 << 20;

const ERASE_LINE: &str = "\r\x1b[K";
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";

/// How text looks on a terminal. Each value is its ANSI SGR parameter.
#[derive(Clone, Copy)]
pub(crate) enum Style {
    Bold = 1,
    Dim = 2,
    Italic = 3,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Cyan = 36,
}

/// The run's output, and what it has left on the screen.
pub(crate) struct Console {
    /// Which streams a person is at.
    pub terminal: Terminal,
    pub has_colour: bool,
    /// Whether a status line could be taken back. If not, none is shown.
    can_erase: bool,
    /// One for each stream, so that neither holds up the other. On a shared screen only the first
    /// is used, to keep order.
    queues: [WriteQueue; 2],
    /// Why a write to stdout failed. After that, whatever is meant for it is dropped.
    failure: Option<Failure>,
    /// The files that a write has failed for. They get no more, which would leave a gap.
    broken_files: BTreeSet<String>,
    /// While a person types, output waits.
    is_held: bool,
    /// The line that should stand below the output. [`Cursor::OnStatus`] says whether it does.
    status: Option<String>,
    cursor: Cursor,
}

/// Output that keeps its order, by having one write open at a time.
#[derive(Default)]
struct WriteQueue {
    /// Neighbours for the same target are joined, so each entry is one write.
    waiting: VecDeque<(Target, Vec<u8>)>,
    writing: Option<Write>,
}

#[derive(Clone, PartialEq)]
enum Target {
    Stream(Stream),
    /// The end of the file at this path.
    File(String),
}

/// A write that the runtime has not finished.
struct Write {
    id: Id,
    target: Target,
    /// In bytes, which still count as backlog.
    length: usize,
}

/// Where the screen's cursor will be once all that is buffered has been written.
#[derive(Clone, Copy, PartialEq)]
enum Cursor {
    LineStart,
    /// After prose with no newline yet.
    MidLine,
    /// After the status line, which must be erased before anything else is written.
    OnStatus,
}

impl Console {
    pub(crate) fn new(environment: &Environment) -> Console {
        let can_erase = environment.value("TERM") != Some("dumb");
        Console {
            terminal: environment.terminal,
            has_colour: can_erase && !environment.is_set("NO_COLOR"),
            can_erase,
            queues: Default::default(),
            failure: None,
            broken_files: BTreeSet::new(),
            is_held: false,
            status: None,
            cursor: Cursor::LineStart,
        }
    }

    /// Where the next bytes for a stream go.
    fn buffer(&mut self, stream: Stream) -> &mut Vec<u8> {
        let is_shared = self.terminal.stdout && self.terminal.stderr;
        let index = usize::from(stream == Stream::Err && !is_shared);
        self.queues[index].buffer(Target::Stream(stream))
    }

    /// Where the next bytes for the end of one of bingo's own files go.
    pub(crate) fn file(&mut self, path: &str) -> &mut Vec<u8> {
        self.queues[0].buffer(Target::File(path.into()))
    }

    /// Writes text as it is. For a terminal, the caller has made it printable.
    pub(crate) fn write(&mut self, stream: Stream, text: &str) {
        let is_terminal = match stream {
            Stream::Out => self.terminal.stdout,
            Stream::Err => self.terminal.stderr,
        };
        if is_terminal && !text.is_empty() {
            self.erase_status();
            self.cursor = if text.ends_with('\n') {
                Cursor::LineStart
            } else {
                Cursor::MidLine
            };
        }
        self.buffer(stream).extend_from_slice(text.as_bytes());
    }

    /// Like [`Console::print`], for what need not be UTF-8.
    pub(crate) fn print_bytes(&mut self, bytes: &[u8]) {
        if self.terminal.stdout {
            self.print(&String::from_utf8_lossy(bytes));
        } else {
            self.buffer(Stream::Out).extend_from_slice(bytes);
        }
    }

    /// Writes text from outside to stdout. A pipe gets it unchanged.
    pub(crate) fn print(&mut self, text: &str) {
        if self.terminal.stdout {
            self.write(Stream::Out, &printable(&text.replace("\r\n", "\n")));
        } else {
            self.write(Stream::Out, text);
        }
    }

    /// Writes a value to stdout as one line.
    pub(crate) fn json(&mut self, value: &impl Serialize) {
        if !self.terminal.stdout {
            push_json_line(self.buffer(Stream::Out), value);
            return;
        }
        // JSON may leave the upper control characters as they are, and a terminal must not get
        // them.
        let mut line = String::new();
        for c in lossy(&to_json(value)).chars() {
            if is_printable(c) {
                line.push(c);
            } else {
                line += &format!("\\u{:04x}", u32::from(c));
            }
        }
        self.write(Stream::Out, &(line + "\n"));
    }

    /// The text in a style, unless colour is turned off. It is only for a terminal.
    pub(crate) fn paint(&self, style: Style, text: &str) -> String {
        if self.has_colour {
            format!("\x1b[{}m{text}\x1b[0m", style as u8)
        } else {
            text.into()
        }
    }

    /// Ends a line of prose that is still open on the screen.
    pub(crate) fn end_line(&mut self) {
        if self.cursor == Cursor::MidLine {
            self.write(Stream::Out, "\n");
        }
    }

    /// A line on stderr about ordinary progress. Only a terminal shows it otherwise than a notice.
    pub(crate) fn activity(&mut self, code: &str, text: &str) {
        self.styled_notice(Style::Dim, code, text);
    }

    /// A line on stderr about something that the user should know. `code` is for programs to match.
    pub(crate) fn notice(&mut self, code: &str, text: &str) {
        self.styled_notice(Style::Yellow, code, text);
    }

    /// A line on stderr about a failure. It has no bearing on the exit code.
    pub(crate) fn error(&mut self, error: &Error) {
        if self.terminal.stderr {
            self.tell_person(Style::Red, &format!("error: {}", error.message));
        } else {
            self.write(Stream::Err, &format!("{error}\n"));
        }
    }

    fn styled_notice(&mut self, style: Style, code: &str, text: &str) {
        if self.terminal.stderr {
            self.tell_person(style, text);
        } else {
            let line = format!("[notice] code={code} msg={}\n", one_line(text));
            self.write(Stream::Err, &line);
        }
    }

    /// Writes to a stderr that is a terminal, on a line of its own.
    fn tell_person(&mut self, style: Style, text: &str) {
        let line = self.paint(style, &one_line(text)) + "\n";
        self.end_line();
        self.write(Stream::Err, &line);
    }

    /// A line that stands below the output until it is changed, and leaves no trace.
    pub(crate) fn set_status(&mut self, status: Option<String>) {
        if status != self.status && self.can_erase {
            self.erase_status();
            self.status = status;
        }
    }

    /// Shows no status line any more, for a run that may end before it could erase one.
    pub(crate) fn retire_status(&mut self) {
        self.set_status(None);
        self.can_erase = false;
    }

    fn draw_status(&mut self) {
        if let Some(status) = &self.status
            && self.cursor == Cursor::LineStart
        {
            // With wrapping off it stays one line on any screen, so that it can be erased.
            let line = format!("{WRAP_OFF}{}{WRAP_ON}", self.paint(Style::Dim, status));
            self.buffer(Stream::Err).extend(line.bytes());
            self.cursor = Cursor::OnStatus;
        }
    }

    fn erase_status(&mut self) {
        if self.cursor == Cursor::OnStatus {
            self.buffer(Stream::Err).extend(ERASE_LINE.bytes());
            self.cursor = Cursor::LineStart;
        }
    }

    /// Starts no write until [`release`](Console::release), so that none lands in the line editor.
    pub(crate) fn hold(&mut self) {
        self.is_held = true;
    }

    pub(crate) fn release(&mut self) {
        self.is_held = false;
    }

    /// Starts the next write of each queue that has none open.
    pub(crate) fn flush(&mut self, scheduler: &mut Scheduler) {
        if self.is_held {
            return;
        }
        self.draw_status();
        for queue in &mut self.queues {
            queue.waiting.retain(|(target, bytes)| {
                let is_broken = match target {
                    Target::Stream(stream) => *stream == Stream::Out && self.failure.is_some(),
                    Target::File(path) => self.broken_files.contains(path),
                };
                !bytes.is_empty() && !is_broken
            });
            if queue.writing.is_none()
                && let Some((target, bytes)) = queue.waiting.pop_front()
            {
                let length = bytes.len();
                let write = match target.clone() {
                    Target::Stream(stream) => Op::Write(stream, bytes),
                    Target::File(path) => Op::Add(Addition {
                        path,
                        bytes,
                        sync: false,
                    }),
                };
                let id = scheduler.acting_as(Owner::Console, |scheduler| scheduler.start(write));
                queue.writing = Some(Write { id, target, length });
            }
        }
    }

    /// Takes the end of a write, and gives the failure if it was stdout's. Nothing can be done
    /// about stderr's.
    pub(crate) fn wake(&mut self, id: Id, wake: Wake) -> Option<Failure> {
        let Wake::Done(outcome) = wake else {
            return None;
        };
        let write = self
            .queues
            .iter_mut()
            .find_map(|queue| queue.writing.take_if(|write| write.id == id))?;
        let failure = outcome.err()?;
        match write.target {
            Target::Stream(Stream::Out) => return Some(self.failure.insert(failure).clone()),
            Target::Stream(Stream::Err) => {}
            Target::File(path) => {
                let text = format!("cannot write {path}: {failure}. The journal is whole");
                self.notice("STORAGE", &text);
                self.broken_files.insert(path);
            }
        }
        None
    }

    /// Why stdout could not be written, if a write to it has failed.
    pub(crate) fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }

    /// The bytes of both streams that are not known to be written.
    fn backlog(&self) -> usize {
        self.queues.iter().map(WriteQueue::backlog).sum()
    }

    /// Whether everything so far has been written.
    pub(crate) fn is_idle(&self) -> bool {
        self.backlog() == 0
    }

    pub(crate) fn is_behind(&self) -> bool {
        self.backlog() > BEHIND_BYTES
    }

    pub(crate) fn is_far_behind(&self) -> bool {
        self.backlog() > FAR_BEHIND_BYTES
    }
}

impl WriteQueue {
    fn buffer(&mut self, target: Target) -> &mut Vec<u8> {
        if self.waiting.back().is_none_or(|(last, _)| *last != target) {
            self.waiting.push_back((target, Vec::new()));
        }
        let last = self.waiting.len() - 1;
        &mut self.waiting[last].1
    }

    fn backlog(&self) -> usize {
        let waiting: usize = self.waiting.iter().map(|(_, bytes)| bytes.len()).sum();
        waiting + self.writing.as_ref().map_or(0, |write| write.length)
    }
}
