//! Cuts a response's body into the pieces that the machine is given.
//!
//! A piece ends at the end of a line where it can, so that no key is cut in two before it is
//! masked.

use bingo_core::io::{Failure, FailureKind, Outcome, Returned};
use isahc::AsyncBody;
use smol::future;
use smol::io::AsyncReadExt;

/// The most that curl delivers at once.
const BUFFER_BYTES: usize = 16 << 10;
/// With this much in hand, a piece waits neither for more bytes nor for the end of its line.
const PIECE_BYTES: usize = 96 << 10;

/// The answer to one request for more.
pub(super) struct Piece {
    /// Empty only at the end of the body.
    pub bytes: Vec<u8>,
    /// How the body ended, if this is its last piece.
    pub ending: Option<Outcome>,
}

/// Reads only when it is asked for a piece, so a slow stdout slows the server down.
pub(super) struct BodyReader {
    body: AsyncBody,
    /// Room for one read, kept so that it is allocated once.
    buffer: Vec<u8>,
    /// Read, but not yet given out. Between pieces it is the start of a line.
    unsent: Vec<u8>,
}

impl BodyReader {
    pub(super) fn new(body: AsyncBody) -> BodyReader {
        BodyReader {
            body,
            buffer: vec![0; BUFFER_BYTES],
            unsent: Vec::new(),
        }
    }

    /// Waits for at least a whole line, a full piece, or the end of the body.
    pub(super) async fn next_piece(&mut self) -> Piece {
        loop {
            let start = self.unsent.len();
            let ending = self.read_available().await;
            let line_end = memchr::memrchr2(b'\n', b'\r', &self.unsent[start..]);
            let length = match line_end {
                _ if ending.is_some() => self.unsent.len(),
                Some(at) => start + at + 1,
                None if self.unsent.len() >= PIECE_BYTES => self.unsent.len(),
                None => continue,
            };
            let rest = self.unsent.split_off(length);
            let bytes = std::mem::replace(&mut self.unsent, rest);
            return Piece { bytes, ending };
        }
    }

    /// Waits for some of the body, and takes whatever else has come with it. Gives the outcome if
    /// that was the end.
    async fn read_available(&mut self) -> Option<Outcome> {
        let limit = self.unsent.len() + PIECE_BYTES;
        let mut read = self.body.read(&mut self.buffer).await;
        loop {
            match read {
                Ok(0) => return Some(Ok(Returned::Nothing)),
                Ok(count) => self.unsent.extend_from_slice(&self.buffer[..count]),
                Err(error) => return Some(Err(Failure::new(FailureKind::Other, error))),
            }
            if self.unsent.len() >= limit {
                return None;
            }
            read = future::poll_once(self.body.read(&mut self.buffer)).await?;
        }
    }
}
