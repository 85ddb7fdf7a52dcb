//! Puts a prompt together from the argument, stdin and `--image`.

use crate::config::{Environment, Run, Stdin};
use crate::frame::{Error, Part};
use crate::io::{Failure, FailureKind, Id, Op, Returned};
use crate::lookup::{Lookup, Results, Suspend};
use crate::prelude::*;
use crate::scheduler::Wake;
use crate::surface::Cx;
use crate::tool::image;
use crate::util::lines::LINE_LIMIT;

const SILENCE_MS: u64 = 3000;

#[derive(Default)]
pub(crate) struct PromptReader {
    argument: Option<String>,
    images: Vec<String>,
    piped: Vec<u8>,
    reading: Option<Id>,
    inspecting: Option<Id>,
    error: Option<Error>,
    lookup: Lookup,
}

impl PromptReader {
    /// Takes the argument and the images alone.
    pub(crate) fn without_stdin(run: &Run) -> PromptReader {
        PromptReader {
            argument: run.prompt.clone(),
            images: run.images.clone(),
            ..PromptReader::default()
        }
    }

    pub(crate) fn new(cx: &mut Cx, run: &Run) -> PromptReader {
        let reads =
            run.stdin == Stdin::Wait || run.stdin == Stdin::Auto && !cx.console.terminal.stdin;
        let reading = reads.then(|| cx.scheduler.start(Op::ReadStdin));
        if let (Some(read), Some(_), Stdin::Auto) = (reading, &run.prompt, run.stdin) {
            cx.scheduler.alarm(read, SILENCE_MS);
        }
        PromptReader {
            reading,
            ..PromptReader::without_stdin(run)
        }
    }

    pub(crate) fn wake(&mut self, cx: &mut Cx, id: Id, wake: Wake) {
        match wake {
            Wake::Alarm if self.reading == Some(id) => {
                self.inspecting = Some(cx.scheduler.start(Op::InspectStdin))
            }
            Wake::Done(left_open)
                if self.inspecting == Some(id)
                    && self.piped.is_empty()
                    && self.reading.is_some() =>
            {
                if left_open == Ok(Returned::Flag(true)) {
                    self.reading
                        .take()
                        .into_iter()
                        .for_each(|read| cx.scheduler.abandon(read));
                    cx.console.notice(
                        "STDIN",
                        "stdin was left open and said nothing for 3 s, so the run goes on without it; --stdin \
                        wait|ignore decides at once",
                    );
                } else {
                    cx.console.notice(
                        "STDIN",
                        "stdin is a pipeline that has said nothing for 3 s, so the run waits for it; --stdin \
                        wait|ignore decides at once",
                    );
                }
            }
            Wake::Done(outcome) if self.reading == Some(id) => {
                self.reading = None;
                match outcome {
                    Ok(Returned::Bytes(bytes)) if self.piped.len() + bytes.len() > LINE_LIMIT => {
                        self.error = Some(Error::invalid(
                            "stdin is over the limit of 32 MiB; save it to a file, and name that in the prompt",
                        ));
                    }
                    Ok(Returned::Bytes(bytes)) => {
                        self.reading =
                            (!bytes.is_empty()).then(|| cx.scheduler.start(Op::ReadStdin));
                        self.piped.extend(bytes);
                    }
                    // `nohup` leaves a stdin that cannot be read, and there is nothing in it to
                    // lose.
                    Err(Failure {
                        kind: FailureKind::Unsupported | FailureKind::Closed,
                        ..
                    }) => {}
                    outcome => {
                        self.error = Some(Error::invalid(format!(
                            "cannot read stdin: {}",
                            Failure::of(outcome)
                        )))
                    }
                }
            }
            wake => self.lookup.record(id, wake),
        }
    }

    /// Gives the prompt once it is all here.
    pub(crate) fn take(&mut self, cx: &mut Cx) -> Option<Result<Vec<Part>, Error>> {
        if self.reading.is_some() {
            return None;
        }
        let images = self.lookup.run(cx.scheduler, |results| {
            self.images
                .iter()
                .map(|name| attach(results, cx.kernel.environment(), name))
                .collect()
        })?;
        let piped = core::mem::take(&mut self.piped);
        let (piped, ..) = encoding_rs::UTF_8.decode(&piped);
        let text = match (
            self.argument
                .take()
                .filter(|argument| !argument.trim().is_empty()),
            piped.trim().is_empty(),
        ) {
            (Some(argument), true) => Ok(argument),
            (Some(argument), false) => Ok(format!(
                "{argument}\n\n<stdin>\n{}\n</stdin>",
                piped.trim_end_matches(['\r', '\n'])
            )),
            (None, false) => Ok(piped.trim_end_matches(['\r', '\n']).into()),
            (None, true) => Err(Error::invalid(
                "the prompt is blank: give one as an argument or on stdin",
            )),
        };
        Some(
            self.error
                .take()
                .map_or(text, Err)
                .and_then(|text| Ok([vec![Part::text(text)], images?].concat())),
        )
    }
}

fn attach(results: &Results, environment: &Environment, name: &str) -> Result<Part, Suspend> {
    let path = crate::util::path::absolute(&environment.cwd, environment.home(), name);
    let part = match results.ask(Op::Read {
        path,
        offset: 0,
        limit: image::BYTES_LIMIT,
    })? {
        Ok(Returned::Chunk(chunk)) => {
            image::part(chunk).and_then(|part| part.ok_or("it changed while it was read".into()))
        }
        outcome => Err(Failure::of(outcome.clone()).message),
    };
    Ok(part.map_err(|why| Error::invalid(format!("--image {name}: {why}")))?)
}
