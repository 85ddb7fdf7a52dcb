//! Puts a prompt together from the argument, stdin and `--image`.
//!
//! The hard case is an argument with a stdin that says nothing. That may be a slow pipeline, which
//! must be waited for, or a caller that left stdin open, which would hang the run for ever. So
//! after [`SILENCE_MS`] the runtime is asked which it is.

use crate::config::{Environment, Run, Stdin};
use crate::frame::{Error, Part, STDIN_START};
use crate::io::{Failure, FailureKind, Id, Op, Outcome, Returned};
use crate::lookup::{Lookup, Results, Suspend};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::surface::Cx;
use crate::tool::image::{self, Prepared};
use crate::util::lines::LINE_LIMIT;
use crate::util::path;

/// How long stdin may say nothing before it is inspected. The two notices name this time.
const SILENCE_MS: u64 = 3000;
const LEFT_OPEN: &str = "stdin was left open and said nothing for 3 s, so the run goes on without \
    it; --stdin wait|ignore decides at once";
const SLOW_PIPELINE: &str = "stdin is a pipeline that has said nothing for 3 s, so the run waits \
    for it; --stdin wait|ignore decides at once";

/// Reads stdin to its end, and then the images.
#[derive(Default)]
pub(crate) struct PromptReader {
    argument: Option<String>,
    /// Their paths, as they were typed.
    images: Vec<String>,
    /// stdin so far. It is decoded only when whole, since a read may end inside a character.
    piped: Vec<u8>,
    /// The open read of stdin. `None` once no more of it is wanted.
    reading: Option<Id>,
    /// The [`Op::InspectStdin`] that a silence started.
    inspecting: Option<Id>,
    /// Why stdin could not be used, which refuses the prompt.
    error: Option<Error>,
    /// Reads the images.
    lookup: Lookup,
}

impl PromptReader {
    /// Starts to read stdin, unless the flags or a terminal there say that it is no part of the
    /// prompt.
    pub(crate) fn new(cx: &mut Cx, run: &Run) -> PromptReader {
        let mut reader = PromptReader::without_stdin(run);
        let reads_stdin = match run.stdin {
            Stdin::Auto => !cx.console.terminal.stdin,
            Stdin::Wait => true,
            Stdin::Ignore => false,
        };
        if reads_stdin {
            let read = cx.scheduler.start(Op::ReadStdin);
            if run.stdin == Stdin::Auto && run.prompt.is_some() {
                cx.scheduler.alarm(read, SILENCE_MS);
            }
            reader.reading = Some(read);
        }
        reader
    }

    /// For a surface that has another use for stdin. `None` if there is no argument and no image.
    pub(crate) fn of_arguments(run: &Run) -> Option<PromptReader> {
        let has_prompt = run.prompt.is_some() || !run.images.is_empty();
        has_prompt.then(|| PromptReader::without_stdin(run))
    }

    fn without_stdin(run: &Run) -> PromptReader {
        PromptReader {
            argument: run.prompt.clone(),
            images: run.images.clone(),
            ..PromptReader::default()
        }
    }

    /// Takes news of stdin or of an image.
    pub(crate) fn wake(&mut self, cx: &mut Cx, id: Id, wake: Wake) {
        match wake {
            Wake::Alarm if self.reading == Some(id) => {
                self.inspecting = Some(cx.scheduler.start(Op::InspectStdin));
            }
            Wake::Done(outcome) if self.inspecting == Some(id) => {
                self.handle_inspection(cx, &outcome);
            }
            Wake::Done(outcome) if self.reading == Some(id) => self.handle_read(cx, outcome),
            wake => self.lookup.record(id, wake),
        }
    }

    fn handle_inspection(&mut self, cx: &mut Cx, outcome: &Outcome) {
        // stdin may have ended or spoken in the meantime.
        let Some(read) = self.reading else { return };
        if !self.piped.is_empty() {
            return;
        }
        if *outcome == Ok(Returned::Flag(true)) {
            self.reading = None;
            cx.scheduler.abandon(read);
            cx.console.notice("STDIN", LEFT_OPEN);
        } else {
            cx.console.notice("STDIN", SLOW_PIPELINE);
        }
    }

    fn handle_read(&mut self, cx: &mut Cx, outcome: Outcome) {
        self.reading = None;
        match outcome {
            Ok(Returned::Bytes(bytes)) if bytes.is_empty() => {}
            Ok(Returned::Bytes(bytes)) if self.piped.len() + bytes.len() > LINE_LIMIT => {
                self.error = Some(Error::invalid(
                    "stdin is over the limit of 32 MiB; save it to a file, and name that in the \
                    prompt",
                ));
            }
            Ok(Returned::Bytes(bytes)) => {
                self.reading = Some(cx.scheduler.start(Op::ReadStdin));
                self.piped.extend(bytes);
            }
            // `nohup` leaves a stdin that cannot be read, and there is nothing in it to lose.
            Err(Failure {
                kind: FailureKind::Unsupported | FailureKind::Closed,
                ..
            }) => {}
            outcome => {
                let message = format!("cannot read stdin: {}", Failure::of(outcome));
                self.error = Some(Error::invalid(message));
            }
        }
    }

    /// Gives the prompt, or why it is refused, once it is all here. That uses the reader up.
    pub(crate) fn take(&mut self, cx: &mut Cx) -> Option<Result<Vec<Part>, Error>> {
        if self.reading.is_some() {
            return None;
        }
        let images = self.lookup.run(cx.scheduler, |results| {
            self.images
                .iter()
                .map(|name| read_image(results, cx.kernel.environment(), name))
                .collect::<Result<Vec<_>, _>>()
        })?;
        let text = self.take_text();
        Some(text.and_then(|text| Ok([vec![Part::text(text)], images?.concat()].concat())))
    }

    /// The argument, stdin, or the one and then the other inside tags.
    fn take_text(&mut self) -> Result<String, Error> {
        let bytes = core::mem::take(&mut self.piped);
        if let Some(error) = self.error.take() {
            return Err(error);
        }
        // A byte-order mark overrules the encoding.
        let (piped, ..) = encoding_rs::UTF_8.decode(&bytes);
        let is_not_blank = |text: &str| !text.trim().is_empty();
        let piped = Some(piped.trim_end_matches(['\r', '\n'])).filter(|text| is_not_blank(text));
        let argument = self.argument.take().filter(|text| is_not_blank(text));
        match (argument, piped) {
            (Some(argument), Some(piped)) => {
                Ok(format!("{argument}{STDIN_START}{piped}\n</stdin>"))
            }
            (Some(argument), None) => Ok(argument),
            (None, Some(piped)) => Ok(piped.into()),
            (None, None) => Err(Error::invalid(
                "the prompt is blank: give one as an argument or on stdin",
            )),
        }
    }
}

fn read_image(
    results: &Results,
    environment: &Environment,
    name: &str,
) -> Result<Vec<Part>, Suspend> {
    let path = path::absolute(&environment.cwd, environment.home(), name);
    let read = Op::Read {
        path: path.clone(),
        offset: 0,
        limit: image::BYTES_LIMIT,
    };
    let parts = match results.ask(read)? {
        Ok(Returned::Chunk(chunk)) => match image::prepare(&path, chunk) {
            Ok(Prepared::Ready(part)) => Ok(vec![part]),
            Ok(Prepared::Scale(op)) => image::scaled(chunk, results.ask(op)?),
            Err(why) => Err(why),
        },
        outcome => Err(Failure::of(outcome.clone()).message),
    };
    Ok(parts.map_err(|why| Error::invalid(format!("--image {name}: {why}")))?)
}
