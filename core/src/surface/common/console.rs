//! stdout and stderr: what is waiting to be written, and how a notice or an error looks.

use crate::config::{Environment, Terminal};
use crate::frame::Error;
use crate::io::{Failure, Id, Op, Stream};
use crate::prelude::*;
use crate::scheduler::{Owner, Scheduler, Wake};
use crate::util::text::{one_line, printable, push_json_line};

/// Past this, no more of a model's reply is asked for.
const BEHIND_BYTES: usize = 256 << 10;
/// Past this, no more of stdin is taken either.
const FAR_BEHIND_BYTES: usize = 4 << 20;
const ERASE_LINE: &str = "\r\x1b[K";

#[derive(Clone, Copy)]
pub(crate) enum Style {
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Cyan = 36,
}

pub(crate) struct Console {
    pub terminal: Terminal,
    has_colour: bool,
    can_erase: bool,
    /// One for each stream, so that neither holds up the other. On a shared screen only the first
    /// is used, to keep order.
    lanes: [Lane; 2],
    failure: Option<Failure>,
    /// While a person types, output waits.
    is_held: bool,
    status: Option<String>,
    cursor: Cursor,
}

#[derive(Default)]
struct Lane {
    waiting: VecDeque<(Stream, Vec<u8>)>,
    writing: Option<(Id, Stream, usize)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Cursor {
    LineStart,
    MidLine,
    OnStatus,
}

impl Console {
    pub(crate) fn new(environment: &Environment) -> Console {
        let can_erase = environment.value("TERM") != Some("dumb");
        let (terminal, has_colour) = (
            environment.terminal,
            can_erase && !environment.is_set("NO_COLOR"),
        );
        Console {
            terminal,
            has_colour,
            can_erase,
            lanes: Default::default(),
            failure: None,
            is_held: false,
            status: None,
            cursor: Cursor::LineStart,
        }
    }

    fn buffer(&mut self, stream: Stream) -> &mut Vec<u8> {
        let is_shared = self.terminal.stdout && self.terminal.stderr;
        let waiting = &mut self.lanes[usize::from(stream == Stream::Err && !is_shared)].waiting;
        if waiting.back().is_none_or(|(last, _)| *last != stream) {
            waiting.push_back((stream, Vec::new()));
        }
        let last = waiting.len() - 1;
        &mut waiting[last].1
    }

    /// Writes text as it is. For a terminal, the caller has made it printable.
    pub(crate) fn write(&mut self, stream: Stream, text: &str) {
        if !text.is_empty()
            && if stream == Stream::Out {
                self.terminal.stdout
            } else {
                self.terminal.stderr
            }
        {
            self.erase_status();
            self.cursor = if text.ends_with('\n') {
                Cursor::LineStart
            } else {
                Cursor::MidLine
            };
        }
        self.buffer(stream).extend_from_slice(text.as_bytes());
    }

    /// Writes text from outside to stdout.
    pub(crate) fn print(&mut self, text: &str) {
        if self.terminal.stdout {
            self.write(Stream::Out, &printable(&text.replace("\r\n", "\n")))
        } else {
            self.write(Stream::Out, text)
        }
    }

    pub(crate) fn json(&mut self, value: &impl Serialize) {
        if !self.terminal.stdout {
            return push_json_line(self.buffer(Stream::Out), value);
        }
        // JSON may leave the upper control characters as they are, and a terminal must not get
        // them.
        let mut line = String::new();
        for c in crate::util::text::lossy(&crate::util::text::to_json(value)).chars() {
            if crate::util::text::is_printable(c) {
                line.push(c)
            } else {
                line += &format!("\\u{:04x}", u32::from(c))
            }
        }
        self.write(Stream::Out, &(line + "\n"));
    }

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

    fn diagnostic(&mut self, prose: (Style, &str), plain: impl FnOnce() -> String) {
        let line = if self.terminal.stderr {
            self.paint(prose.0, &one_line(prose.1))
        } else {
            plain()
        };
        if self.terminal.stderr {
            self.end_line();
        }
        self.write(Stream::Err, &(line + "\n"));
    }

    pub(crate) fn activity(&mut self, code: &str, text: &str) {
        self.diagnostic((Style::Dim, text), || {
            format!("[notice] code={code} msg={}", one_line(text))
        });
    }

    pub(crate) fn notice(&mut self, code: &str, text: &str) {
        self.diagnostic((Style::Yellow, text), || {
            format!("[notice] code={code} msg={}", one_line(text))
        });
    }

    pub(crate) fn error(&mut self, error: &Error) {
        self.diagnostic((Style::Red, &format!("error: {}", error.message)), || {
            error.to_string()
        });
    }

    /// A line that stands below the output until it is changed, and leaves no trace.
    pub(crate) fn set_status(&mut self, status: Option<String>) {
        if status != self.status && self.can_erase {
            self.erase_status();
            self.status = status;
        }
    }

    /// For a run that may now end at any moment.
    pub(crate) fn retire_status(&mut self) {
        self.set_status(None);
        self.can_erase = false;
    }

    fn erase_status(&mut self) {
        if self.cursor == Cursor::OnStatus {
            self.buffer(Stream::Err).extend(ERASE_LINE.bytes());
            self.cursor = Cursor::LineStart;
        }
    }

    pub(crate) fn hold(&mut self) {
        self.is_held = true;
    }

    pub(crate) fn release(&mut self) {
        self.is_held = false;
    }

    pub(crate) fn flush(&mut self, scheduler: &mut Scheduler) {
        if self.is_held {
            return;
        }
        if let (Some(status), Cursor::LineStart) = (&self.status, self.cursor) {
            // With wrapping off it stays one line on any screen, so that it can be erased.
            let line = format!("\x1b[?7l{}\x1b[?7h", self.paint(Style::Dim, status));
            self.buffer(Stream::Err).extend(line.bytes());
            self.cursor = Cursor::OnStatus;
        }
        for lane in &mut self.lanes {
            lane.waiting.retain(|(stream, bytes)| {
                !bytes.is_empty() && (*stream == Stream::Err || self.failure.is_none())
            });
            if let Some((stream, bytes)) = lane.waiting.pop_front_if(|_| lane.writing.is_none()) {
                let length = bytes.len();
                lane.writing = Some((
                    scheduler.acting_as(Owner::Console, |scheduler| {
                        scheduler.start(Op::Write(stream, bytes))
                    }),
                    stream,
                    length,
                ));
            }
        }
    }

    /// Takes the end of a write, and gives the failure if it was stdout's. Nothing can be done
    /// about stderr's.
    pub(crate) fn written(&mut self, id: Id, wake: Wake) -> Option<Failure> {
        let Wake::Done(outcome) = wake else {
            return None;
        };
        let (_, stream, _) = self
            .lanes
            .iter_mut()
            .find_map(|lane| lane.writing.take_if(|(op, ..)| *op == id))?;
        let failure = outcome.err().filter(|_| stream == Stream::Out)?;
        Some(self.failure.insert(failure).clone())
    }

    pub(crate) fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }

    fn backlog(&self) -> usize {
        let sizes = self.lanes.iter().flat_map(|lane| {
            lane.waiting
                .iter()
                .map(|(_, bytes)| bytes.len())
                .chain(lane.writing.map(|(.., length)| length))
        });
        sizes.sum()
    }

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
