//! `Read`: a range of numbered lines, or an image, a PDF or a notebook.
//!
//! The first chunk of a file shows which it is. A text goes on into a [`Page`] a chunk at a time,
//! and the others are read whole.

mod page;

use encoding_rs::{Decoder, Encoding, UTF_8};

use super::image::{self, Prepared};
use super::neighbours::Neighbours;
use super::{
    Cx, FILE_LIMIT, Finished, Job, Plan, Step, Tool, USUAL, input, locate, notebook, object,
};
use crate::frame::{Document, Part, ToolOutput};
use crate::io::{Chunk, FailureKind, Op, Returned};
use crate::permission::{Access, Policy, Use};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::util::path;
use page::Page;

/// How many lines are shown if the model names no limit.
const DEFAULT_LINES: u64 = 2000;
/// The bytes that one read asks for.
const CHUNK: u64 = 1 << 20;
/// How much of a file's start is searched for the NUL that marks it as binary.
const SNIFF_BYTES: usize = 8192;
/// As base64, this leaves a request some room under the 32 MB that the APIs take.
const PDF_BYTES: u64 = 20 << 20;

pub(super) static READ: Tool = Tool {
    name: "Read",
    description: "Reads a text file as numbered lines, or shows an image, a PDF or a notebook. It \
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
        input: value.clone(),
        path: path.clone(),
        real: String::new(),
        limit: CHUNK,
        stage: Stage::Starting,
        page: Page::new(first..first.saturating_add(lines)),
    };
    Plan::new(Access::Path(path, Use::Read), job)
}

#[derive(Deserialize)]
struct Input {
    file_path: String,
    offset: Option<u64>,
    limit: Option<u64>,
}

struct Read {
    input: Value,
    /// As the gate judged it.
    path: String,
    /// Where that leads.
    real: String,
    /// How many bytes the last read asked for. A shorter answer is the end of the file.
    limit: u64,
    stage: Stage,
    page: Page,
}

/// What the job waits for.
enum Stage {
    /// The file from its start.
    Starting,
    /// More of a text, after this many bytes. UTF-16 has a decoder.
    Text(u64, Option<Decoder>),
    /// A smaller copy of the image that this chunk starts.
    Scaling(Chunk),
    /// The names beside a file that is missing, to go after this error.
    Listing(String),
}

impl Job for Read {
    fn start(&mut self, cx: &mut Cx) -> Step {
        self.real = cx.real_path(&self.path);
        self.read(cx, 0, CHUNK)
    }

    fn wake(&mut self, cx: &mut Cx, wake: Wake) -> Step {
        match (core::mem::replace(&mut self.stage, Stage::Starting), wake) {
            (Stage::Starting, Wake::Done(Ok(Returned::Chunk(chunk)))) => self.take_start(cx, chunk),
            (Stage::Starting, Wake::Done(Err(failure)))
                if failure.kind == FailureKind::NotFound =>
            {
                self.stage = Stage::Listing(format!("Cannot read {}: {failure}", self.real));
                Neighbours::list(cx, &self.path)
            }
            (Stage::Text(offset, decoder), Wake::Done(Ok(Returned::Chunk(chunk)))) => {
                self.take_text(cx, &chunk, offset, decoder)
            }
            (Stage::Scaling(original), Wake::Done(outcome)) => {
                self.show(image::scaled(&original, &outcome), &original)
            }
            (Stage::Listing(error), wake) => {
                let neighbours = Neighbours::of(cx, &self.path, wake);
                let Some(name) = neighbours.respelled() else {
                    return Step::error(error + &neighbours.hint());
                };
                let directory = self.path.rsplit_once('/').unwrap_or_default().0;
                self.input["file_path"] = path::join(directory, name).into();
                Step::Redo(self.input.take())
            }
            (_, wake) => Step::failed(&format!("read {}", self.real), wake),
        }
    }
}

impl Read {
    fn read(&mut self, cx: &mut Cx, offset: u64, limit: u64) -> Step {
        self.limit = limit;
        let path = self.real.clone();
        cx.start(Op::Read {
            path,
            offset,
            limit,
        })
    }

    fn finish(&self, output: ToolOutput, chunk: &Chunk) -> Step {
        Step::Done(Finished::stamped(output, &self.real, &chunk.stamp))
    }

    /// An error is a clause that says why it cannot be shown.
    fn show(&self, parts: Result<Vec<Part>, String>, chunk: &Chunk) -> Step {
        match parts {
            Ok(parts) => self.finish(
                ToolOutput {
                    parts,
                    is_error: false,
                },
                chunk,
            ),
            Err(why) => Step::error(format!("Cannot show {}: {why}.", self.real)),
        }
    }

    fn take_start(&mut self, cx: &mut Cx, mut chunk: Chunk) -> Step {
        let is_pdf = is_pdf(&self.path, &chunk.bytes);
        let is_notebook = self.path.ends_with(".ipynb");
        let (encoding, mark) = Encoding::for_bom(&chunk.bytes).unwrap_or((UTF_8, 0));
        // Text can start with an image's signature too.
        let is_binary = has_nul(&chunk.bytes, encoding);
        let whole_up_to = match () {
            _ if is_pdf => PDF_BYTES,
            _ if is_notebook => FILE_LIMIT,
            _ if is_binary && chunk.image.is_some() => image::BYTES_LIMIT,
            _ => 0,
        };
        if self.limit == CHUNK && (CHUNK + 1..=whole_up_to).contains(&chunk.size) {
            return self.read(cx, 0, whole_up_to);
        }
        if is_pdf {
            return self.show(pdf(&self.real, &chunk), &chunk);
        }
        if is_binary {
            return self.take_image(cx, chunk);
        }
        if is_notebook && let Some(cells) = notebook::text(&chunk.bytes[mark..]) {
            self.page.is_numbered = false;
            let text = self.page.push(cells.as_bytes(), true).unwrap_or_default();
            return self.finish(ToolOutput::ok(text), &chunk);
        }
        chunk.bytes.drain(..mark);
        self.limit -= mark as u64;
        let decoder = (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling());
        self.take_text(cx, &chunk, mark as u64, decoder)
    }

    fn take_image(&mut self, cx: &mut Cx, chunk: Chunk) -> Step {
        if chunk.image.is_none() {
            return Step::error(format!(
                "{} is binary ({} bytes), and Read shows only text, images and PDFs.",
                self.real, chunk.size
            ));
        }
        match image::prepare(&self.real, &chunk) {
            Ok(Prepared::Scale(op)) => {
                self.stage = Stage::Scaling(chunk);
                cx.start(op)
            }
            Ok(Prepared::Ready(part)) => self.show(Ok(vec![part]), &chunk),
            Err(why) => self.show(Err(why), &chunk),
        }
    }

    /// Takes the chunk of a text that starts at `offset`.
    fn take_text(
        &mut self,
        cx: &mut Cx,
        chunk: &Chunk,
        offset: u64,
        mut decoder: Option<Decoder>,
    ) -> Step {
        let length = chunk.bytes.len();
        let is_last = (length as u64) < self.limit;
        let decoded = decoder.as_mut().map(|decoder| {
            let room = decoder.max_utf8_buffer_length(length).unwrap_or_default();
            let mut text = String::with_capacity(room);
            let _ = decoder.decode_to_string(&chunk.bytes, &mut text, is_last);
            text.into_bytes()
        });
        if let Some(text) = self
            .page
            .push(decoded.as_ref().unwrap_or(&chunk.bytes), is_last)
        {
            return self.finish(ToolOutput::ok(text), chunk);
        }
        self.stage = Stage::Text(offset + length as u64, decoder);
        self.read(cx, offset + length as u64, CHUNK)
    }
}

/// Whether a file's start has the character that marks it as binary.
fn has_nul(file: &[u8], encoding: &'static Encoding) -> bool {
    let start = &file[..file.len().min(SNIFF_BYTES)];
    encoding.decode_without_bom_handling(start).0.contains('\0')
}

/// A text about the format may start as one does, but has no objects.
fn is_pdf(path: &str, start: &[u8]) -> bool {
    let is_named_so = path.to_ascii_lowercase().ends_with(".pdf");
    start.trim_ascii_start().starts_with(b"%PDF-")
        && (is_named_so || memchr::memmem::find(start, b" 0 obj").is_some())
}

/// It goes whole, since the providers read PDFs themselves.
fn pdf(path: &str, chunk: &Chunk) -> Result<Vec<Part>, String> {
    if chunk.size > PDF_BYTES {
        return Err(
            "it is over the limit of 20 MiB for a PDF; take its text with pdftotext".into(),
        );
    }
    let document = Document::pdf(path::file_name(path), &chunk.bytes);
    Ok(vec![Part::Document(document)])
}
