//! The standard streams. They are shared with other processes, so their flags are left alone and
//! threads do the waiting.

use std::os::fd::BorrowedFd;

use bingo_core::frame::Error;
use bingo_core::io::{Failure, FailureKind, Outcome, Returned, Stream};
use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};
use rustix::io::Errno;
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios;

use crate::{failure, procfs};

/// The most that one read of stdin returns.
const READ_BYTES: usize = 64 << 10;

/// Whether a read of stdin would return at once, so that it need not go to a thread.
pub(crate) fn can_read_now() -> bool {
    is_ready(stdin(), PollFlags::IN)
}

/// Whether a write would return at once, so that it need not go to a thread.
pub(crate) fn can_write_now(stream: Stream, length: usize) -> bool {
    let fd = descriptor(stream);
    match file_type(fd) {
        Some(FileType::RegularFile) => true,
        // A pipe that is ready is only sure to have room for `PIPE_BUF` bytes.
        Some(FileType::Fifo) => length <= libc::PIPE_BUF && is_ready(fd, PollFlags::OUT),
        _ => false,
    }
}

/// Writes all of the bytes, with no buffer, however long the reader takes.
pub(crate) fn write(stream: Stream, mut bytes: &[u8]) -> Outcome {
    let fd = descriptor(stream);
    while !bytes.is_empty() {
        let written = retry_until_ready(fd, PollFlags::OUT, || rustix::io::write(fd, bytes))
            .map_err(|error| failure(error.into()))?;
        bytes = &bytes[written..];
    }
    Ok(Returned::Nothing)
}

/// Waits for some of stdin. No bytes means its end.
pub(crate) fn read() -> Outcome {
    let mut bytes = Vec::with_capacity(READ_BYTES);
    let attempt = || rustix::io::read(stdin(), spare_capacity(&mut bytes));
    match retry_until_ready(stdin(), PollFlags::IN, attempt) {
        Ok(_) => Ok(Returned::Bytes(bytes)),
        Err(error @ Errno::BADF) => Err(Failure::new(FailureKind::Closed, error)),
        Err(error) => Err(failure(error.into())),
    }
}

/// Says whether stdin looks left open by the program that started bingo, and so may never end. In
/// a shell's pipeline the writer is a sibling, not an ancestor.
pub(crate) fn inspect_stdin() -> Outcome {
    let is_left_open = match file_type(stdin()) {
        Some(FileType::Socket) => true,
        Some(FileType::Fifo) => procfs::an_ancestor_writes_to_stdin(),
        _ => false,
    };
    Ok(Returned::Flag(is_left_open))
}

/// Reports a failure that the machine cannot know of, and gives the exit code for that.
pub(crate) fn report_error(error: &Error) -> u8 {
    let _ = write(Stream::Err, format!("{error}\n").as_bytes());
    1
}

fn descriptor(stream: Stream) -> BorrowedFd<'static> {
    match stream {
        Stream::Out => stdout(),
        Stream::Err => stderr(),
    }
}

fn file_type(fd: BorrowedFd) -> Option<FileType> {
    let status = fstat(fd).ok()?;
    Some(FileType::from_raw_mode(status.st_mode))
}

fn is_ready(fd: BorrowedFd, flags: PollFlags) -> bool {
    let no_wait = Timespec::default();
    poll(&mut [PollFd::new(&fd, flags)], Some(&no_wait)) == Ok(1)
}

/// Makes a system call block, even if whoever started bingo made the stream non-blocking.
fn retry_until_ready<T>(
    fd: BorrowedFd,
    flags: PollFlags,
    mut attempt: impl FnMut() -> Result<T, Errno>,
) -> Result<T, Errno> {
    loop {
        match attempt() {
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => {
                // However the wait ends, the next attempt tells what is wrong.
                let _ = poll(&mut [PollFd::new(&fd, flags)], None);
            }
            result => return result,
        }
    }
}

/// It is done on the spot, so that it comes before any later write.
pub(crate) fn drop_typeahead() -> std::io::Result<()> {
    Ok(termios::tcflush(stdin(), termios::QueueSelector::IFlush)?)
}
