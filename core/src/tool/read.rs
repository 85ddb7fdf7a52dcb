//! `Read`: a range of numbered lines, or an image.

use super::{Cx, Finished, Job, Plan, Step, Tool, image, input, locate, object};
use crate::frame::ToolOutput;
use crate::io::{Chunk, Op, Returned};
use crate::permission::{Access, Use};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::util::text::{BOM, head, lossy};

const DEFAULT_LINES: u64 = 2000;
const LINE_BYTES: usize = 2000;
const OUTPUT_BYTES: usize = 64 << 10;
const CHUNK: u64 = 1 << 20;
/// How far into one line Read looks for its end.
const LINE_SEARCH: u64 = 64 << 20;

pub(super) static READ: Tool = Tool {
    name: "Read",
    description: "Reads a text file as numbered lines, or shows a PNG, JPEG, GIF or WebP image. It gives at most \
        2000 lines or 64 KiB a call and says where to go on. The number and tab before each line are not in the file.",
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
    plan: |value, policy| {
        let Input {
            file_path,
            offset,
            limit,
        } = input(value)?;
        let (path, first) = (locate(policy, &file_path)?, offset.unwrap_or(1).max(1));
        let end = first.saturating_add(limit.filter(|&lines| lines > 0).unwrap_or(DEFAULT_LINES));
        Plan::new(
            Access::Path(path.clone(), Use::Read),
            Read {
                path,
                wanted: first..end,
                number: 1,
                ..Read::default()
            },
        )
    },
};

#[derive(Deserialize)]
struct Input {
    file_path: String,
    offset: Option<u64>,
    limit: Option<u64>,
}

#[derive(Default)]
struct Read {
    path: String,
    wanted: core::ops::Range<u64>,
    /// How much of the file has been read.
    offset: u64,
    /// The line being read: its number, its start, and its length so far.
    number: u64,
    line: Vec<u8>,
    length: u64,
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
        let is_binary = self.offset == 0
            && (chunk.bytes.starts_with(b"%PDF-")
                || chunk.bytes.iter().take(8192).any(|&byte| byte == 0));
        // Text can start with an image's signature too.
        if is_binary && chunk.image.is_some() {
            return match image::part(&chunk) {
                Ok(None) if chunk.bytes.len() as u64 == CHUNK => self.read(cx, image::BYTES_LIMIT),
                Ok(None) => Step::error(format!("{} changed while it was read.", self.path)),
                Ok(Some(part)) => Step::Done(Finished::stamped(
                    ToolOutput {
                        parts: vec![part],
                        is_error: false,
                    },
                    &self.path,
                    &chunk.stamp,
                )),
                Err(why) => Step::error(format!("Cannot show {}: {why}.", self.path)),
            };
        }
        if is_binary {
            return Step::error(format!(
                "{} is binary or UTF-16 ({} bytes), and Read shows only text and images.",
                self.path, chunk.size
            ));
        }
        match self.take(&chunk) {
            Some(text) => Step::Done(Finished::stamped(
                ToolOutput::ok(text),
                &self.path,
                &chunk.stamp,
            )),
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

    /// Gives the result once it is complete.
    fn take(&mut self, chunk: &Chunk) -> Option<String> {
        let mut rest = chunk
            .bytes
            .strip_prefix(BOM)
            .filter(|_| self.offset == 0)
            .unwrap_or(&chunk.bytes);
        self.offset += chunk.bytes.len() as u64;
        while !rest.is_empty() {
            if self.number >= self.wanted.end || self.shown.len() >= OUTPUT_BYTES {
                return Some(format!(
                    "{}[The file goes on: use offset {}.]",
                    self.shown, self.number
                ));
            }
            let end = memchr::memchr(b'\n', rest);
            let piece = &rest[..end.unwrap_or(rest.len())];
            self.length += piece.len() as u64;
            if self.wanted.contains(&self.number) {
                self.line.extend(
                    piece
                        .iter()
                        .take((LINE_BYTES + 4).saturating_sub(self.line.len())),
                );
            }
            rest = &rest[end.map_or(rest.len(), |end| end + 1)..];
            if end.is_some() {
                self.end_line();
            }
        }
        let is_endless = self.length > LINE_SEARCH && self.wanted.contains(&self.number);
        if chunk.bytes.len() as u64 == CHUNK && !is_endless {
            return None;
        }
        if self.length > 0 {
            self.end_line();
        }
        Some(match self.number - 1 {
            _ if is_endless => format!(
                "{}[That line is over 64 MiB long, so Read stops there.]",
                self.shown
            ),
            0 => "[The file is empty.]".into(),
            lines if self.shown.is_empty() => format!("[The file has only {lines} lines.]"),
            _ => self.shown.trim_end_matches('\n').into(),
        })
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
        (self.number, self.length) = (self.number + 1, 0);
    }
}
