//! The standard streams. They are shared with other processes, so their flags are left alone and
//! threads do the waiting.

use std::os::fd::BorrowedFd;

use bingo_core::frame::Error;
use bingo_core::io::{Failure, FailureKind, Outcome, Returned, Stream};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};
use rustix::io::Errno;
use rustix::stdio::{stderr, stdin, stdout};

use crate::{failure, procfs};

/// Whoever started bingo may have made the stream non-blocking.
fn retry_until_ready<T>(
    stream: BorrowedFd,
    ready: PollFlags,
    mut attempt: impl FnMut() -> Result<T, Errno>,
) -> Result<T, Errno> {
    loop {
        match attempt() {
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => drop(poll(&mut [PollFd::new(&stream, ready)], None)),
            result => return result,
        }
    }
}

/// Whether a read of stdin would return at once.
pub(crate) fn can_read_now() -> bool {
    is_ready(stdin(), PollFlags::IN)
}

/// Whether a write would return at once, so that it need not go to a thread.
pub(crate) fn can_write_now(stream: Stream, length: usize) -> bool {
    let stream = if stream == Stream::Out {
        stdout()
    } else {
        stderr()
    };
    fstat(stream).is_ok_and(|status| match FileType::from_raw_mode(status.st_mode) {
        FileType::RegularFile => true,
        FileType::Fifo => length <= libc::PIPE_BUF && is_ready(stream, PollFlags::OUT),
        _ => false,
    })
}

fn is_ready(stream: BorrowedFd, ready: PollFlags) -> bool {
    poll(
        &mut [PollFd::new(&stream, ready)],
        Some(&Timespec::default()),
    ) == Ok(1)
}

pub(crate) fn write(stream: Stream, mut bytes: &[u8]) -> Outcome {
    let stream = if stream == Stream::Out {
        stdout()
    } else {
        stderr()
    };
    while !bytes.is_empty() {
        let written =
            retry_until_ready(stream, PollFlags::OUT, || rustix::io::write(stream, bytes))
                .map_err(|error| failure(error.into()))?;
        bytes = &bytes[written..];
    }
    Ok(Returned::Nothing)
}

pub(crate) fn read() -> Outcome {
    let mut bytes = Vec::with_capacity(64 << 10);
    match retry_until_ready(stdin(), PollFlags::IN, || {
        rustix::io::read(stdin(), rustix::buffer::spare_capacity(&mut bytes))
    }) {
        Ok(_) => Ok(Returned::Bytes(bytes)),
        Err(error @ Errno::BADF) => Err(Failure::new(FailureKind::Closed, error)),
        Err(error) => Err(failure(error.into())),
    }
}

pub(crate) fn is_left_open() -> bool {
    fstat(stdin()).is_ok_and(|status| match FileType::from_raw_mode(status.st_mode) {
        FileType::Socket => true,
        FileType::Fifo => procfs::an_ancestor_writes_to_stdin(),
        _ => false,
    })
}

/// Reports a failure that the machine cannot know of, and gives the exit code for that.
pub(crate) fn report_error(error: &Error) -> u8 {
    let _ = write(Stream::Err, format!("{error}\n").as_bytes());
    1
}
