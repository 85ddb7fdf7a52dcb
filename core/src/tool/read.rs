//! `Read`: a range of numbered lines, or an image.
//!
//! The file is read a chunk at a time, and only the wanted lines are kept, so memory does not grow
//! with the file.

use core::ops::Range;

use super::{Cx, Finished, Job, Plan, Step, Tool, USUAL, image, input, locate, object};
use crate::frame::ToolOutput;
use crate::io::{Chunk, Op, Returned};
use crate::permission::{Access, Policy, Use};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::util::text::{BOM, head, lossy};

/// How many lines are shown if the model names no limit.
const DEFAULT_LINES: u64 = 2000;
/// A longer line is cut, so that one minified file cannot fill the context.
const LINE_BYTES: usize = 2000;
/// No line is added to a result that has reached this size.
const OUTPUT_BYTES: usize = 64 << 10;
/// The bytes that one read asks for. A shorter answer is the end of the file.
const CHUNK: u64 = 1 << 20;
/// How far into one line Read looks for its end.
const LINE_SEARCH: u64 = 64 << 20;
/// How much of a file's start is searched for the NUL that marks it as binary.
const SNIFF_BYTES: usize = 8192;

pub(super) static READ: Tool = Tool {
    name: "Read",
    description: "Reads a text file as numbered lines, or shows a PNG, JPEG, GIF or WebP image. It \
        gives at most 2000 lines or 64 KiB a call and says where to go on. The number and tab \
        before each line are not in the file.",
    schema: || {
        object(
            &["file_path"],
            json!({
                "file_path": {"type": "string"},
                "offset": {"type": "integer", "description": "First line, from 1"},
                "limit": {"type": "integer", "description": "Number of lines"},
            }),
        )
    },
    parallel: true,
    only_looks: true,
    summary_field: Some("file_path"),
    path_field: Some("file_path"),
    plan,
    ..USUAL
};

fn plan(value: &Value, policy: &Policy) -> Result<Plan, String> {
    let input: Input = input(value)?;
    let path = locate(policy, &input.file_path)?;
    let first = input.offset.unwrap_or(1).max(1);
    let lines = match input.limit {
        None | Some(0) => DEFAULT_LINES,
        Some(lines) => lines,
    };
    let job = Read {
        path: path.clone(),
        wanted: first..first.saturating_add(lines),
        number: 1,
        ..Read::default()
    };
    Plan::new(Access::Path(path, Use::Read), job)
}

#[derive(Deserialize)]
struct Input {
    file_path: String,
    offset: Option<u64>,
    limit: Option<u64>,
}

#[derive(Default)]
struct Read {
    path: String,
    /// Line numbers, from 1.
    wanted: Range<u64>,
    /// How much of the file has been read.
    offset: u64,
    /// The number of the line being read.
    number: u64,
    /// Its start, if it is wanted.
    line: Vec<u8>,
    /// Its length so far in bytes, kept or not.
    length: u64,
    /// The finished lines, numbered, each with a newline.
    shown: String,
}

impl Job for Read {
    fn start(&mut self, cx: &mut Cx) -> Step {
        self.path = cx.real_path(&self.path);
        self.read(cx, CHUNK)
    }

    fn wake(&mut self, cx: &mut Cx, wake: Wake) -> Step {
        let Wake::Done(Ok(Returned::Chunk(chunk))) = wake else {
            return Step::failed(&format!("read {}", self.path), wake);
        };
        // Text can start with an image's signature too, so this is asked first.
        if self.offset == 0 && is_binary(&chunk.bytes) {
            return self.handle_binary(cx, &chunk);
        }
        match self.take(&chunk) {
            Some(text) => self.finish(ToolOutput::ok(text), &chunk),
            None => self.read(cx, CHUNK),
        }
    }
}

impl Read {
    fn read(&self, cx: &mut Cx, limit: u64) -> Step {
        cx.start(Op::Read {
            path: self.path.clone(),
            offset: self.offset,
            limit,
        })
    }

    fn finish(&self, output: ToolOutput, chunk: &Chunk) -> Step {
        Step::Done(Finished::stamped(output, &self.path, &chunk.stamp))
    }

    /// Takes the start of a file that is not text.
    fn handle_binary(&self, cx: &mut Cx, chunk: &Chunk) -> Step {
        if chunk.image.is_none() {
            return Step::error(format!(
                "{} is binary or UTF-16 ({} bytes), and Read shows only text and images.",
                self.path, chunk.size
            ));
        }
        match image::part(chunk) {
            Ok(Some(part)) => {
                let output = ToolOutput {
                    parts: vec![part],
                    is_error: false,
                };
                self.finish(output, chunk)
            }
            // An image of more than one chunk is read again, in one piece.
            Ok(None) if chunk.bytes.len() as u64 == CHUNK => self.read(cx, image::BYTES_LIMIT),
            Ok(None) => Step::error(format!("{} changed while it was read.", self.path)),
            Err(why) => Step::error(format!("Cannot show {}: {why}.", self.path)),
        }
    }

    /// Takes the next chunk of a text. Gives the result once it is complete.
    fn take(&mut self, chunk: &Chunk) -> Option<String> {
        let mut rest = chunk.bytes.as_slice();
        if self.offset == 0 {
            rest = rest.strip_prefix(BOM).unwrap_or(rest);
        }
        self.offset += chunk.bytes.len() as u64;
        while !rest.is_empty() {
            if self.number >= self.wanted.end || self.shown.len() >= OUTPUT_BYTES {
                return Some(format!(
                    "{}[The file goes on: use offset {}.]",
                    self.shown, self.number
                ));
            }
            let Some(newline) = memchr::memchr(b'\n', rest) else {
                self.extend_line(rest);
                break;
            };
            self.extend_line(&rest[..newline]);
            self.end_line();
            rest = &rest[newline + 1..];
        }
        if self.length > LINE_SEARCH && self.wanted.contains(&self.number) {
            self.end_line();
            return Some(format!(
                "{}[That line is over 64 MiB long, so Read stops there.]",
                self.shown
            ));
        }
        if chunk.bytes.len() as u64 == CHUNK {
            return None;
        }
        Some(self.end_file())
    }

    fn extend_line(&mut self, piece: &[u8]) {
        self.length += piece.len() as u64;
        if self.wanted.contains(&self.number) {
            // Four bytes more than are shown keep the last character whole, and prove a cut.
            let room = (LINE_BYTES + 4).saturating_sub(self.line.len());
            self.line.extend(piece.iter().take(room));
        }
    }

    /// Gives the result. An empty one would look like a failure, so it says why there is no line.
    fn end_file(&mut self) -> String {
        // The last line need not end with a newline.
        if self.length > 0 {
            self.end_line();
        }
        match self.number - 1 {
            0 => "[The file is empty.]".into(),
            lines if self.shown.is_empty() => format!("[The file has only {lines} lines.]"),
            _ => self.shown.trim_end_matches('\n').into(),
        }
    }

    fn end_line(&mut self) {
        if self.wanted.contains(&self.number) {
            let text = lossy(self.line.strip_suffix(b"\r").unwrap_or(&self.line));
            let note = if text.len() > LINE_BYTES {
                format!(" [cut; the line has {} bytes]", self.length)
            } else {
                String::new()
            };
            self.shown += &format!("{}\t{}{note}\n", self.number, head(&text, LINE_BYTES));
        }
        self.line.clear();
        self.number += 1;
        self.length = 0;
    }
}

/// Judges a file by its start. A PDF need have no NUL there, and is still of no use as text.
fn is_binary(start: &[u8]) -> bool {
    start.starts_with(b"%PDF-") || start.iter().take(SNIFF_BYTES).any(|&byte| byte == 0)
}
