//! bingo's ends of a child's standard streams. All are non-blocking, so a child costs no thread.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::process::{Command, Stdio};

use async_channel::{Receiver, Sender};
use bingo_core::io::{Report, Spawn, Stream};
use smol::io::AsyncWriteExt;
use smol::{Async, future};

use crate::descriptors::move_above_select_limit;
use crate::tasks::Reporter;

/// A child that is not `piped` has an empty stdin, and its stderr goes into `stdout`, which keeps
/// the two in the order of their writing.
pub(super) struct Pipes {
    pub stdin: Option<Async<PipeWriter>>,
    pub stdout: OutputPipe,
    pub stderr: OutputPipe,
}

impl Pipes {
    /// Makes the pipes, and gives the child's ends to `command`. Drop that once the child has
    /// started, or the output would have no end.
    pub(super) fn attach(command: &mut Command, spawn: &Spawn) -> io::Result<Pipes> {
        let (stdout_reader, stdout_writer) = io::pipe()?;
        let mut stdin = None;
        let mut stderr = None;
        if spawn.piped {
            let (stdin_reader, stdin_writer) = io::pipe()?;
            let (stderr_reader, stderr_writer) = io::pipe()?;
            command.stdin(stdin_reader).stderr(stderr_writer);
            stdin = Some(Async::new(move_above_select_limit(stdin_writer))?);
            stderr = Some(Async::new(move_above_select_limit(stderr_reader))?);
        } else {
            command
                .stdin(Stdio::null())
                .stderr(stdout_writer.try_clone()?);
        }
        command.stdout(stdout_writer);
        let stdout = Some(Async::new(move_above_select_limit(stdout_reader))?);
        Ok(Pipes {
            stdin,
            stdout: OutputPipe {
                stream: Stream::Out,
                reader: stdout,
            },
            stderr: OutputPipe {
                stream: Stream::Err,
                reader: stderr,
            },
        })
    }
}

/// A child's stdout or stderr.
pub(super) struct OutputPipe {
    stream: Stream,
    /// `None` once the pipe has ended, or if there never was one.
    reader: Option<Async<PipeReader>>,
}

impl OutputPipe {
    /// Waits until there is something to drain, which for a pipe that has ended is never.
    pub(super) async fn readable(&self) {
        match &self.reader {
            Some(reader) => {
                let _ = reader.readable().await;
            }
            None => future::pending().await,
        }
    }

    /// Reports what the pipe holds now, up to `limit` bytes.
    pub(super) async fn drain(&mut self, limit: usize, reporter: &Reporter) {
        let Some(reader) = &self.reader else { return };
        let mut bytes = Vec::new();
        let has_ended = match reader.get_ref().take(limit as u64).read_to_end(&mut bytes) {
            Ok(count) => count < limit,
            Err(error) => error.kind() != io::ErrorKind::WouldBlock,
        };
        if has_ended {
            self.reader = None;
        }
        if !bytes.is_empty() {
            reporter.report(Report::Output(self.stream, bytes)).await;
        }
    }
}

/// One write to a child's stdin, waiting for its turn.
pub(super) struct Feed {
    pub bytes: Vec<u8>,
    /// Gets the result. It is dropped unused if the child goes first, or has no stdin.
    pub done: Sender<io::Result<()>>,
}

/// Writes each feed in order, and closes the child's stdin when the channel closes.
pub(super) async fn write_feeds(stdin: Option<Async<PipeWriter>>, feeds: Receiver<Feed>) {
    let Some(mut stdin) = stdin else { return };
    while let Ok(Feed { bytes, done }) = feeds.recv().await {
        let _ = done.try_send(stdin.write_all(&bytes).await);
    }
}
