//! Reads a response's body in pieces: as much as has come, so that a fast stream costs few inputs.

use bingo_core::io::{Failure, FailureKind, Outcome, Returned};
use isahc::AsyncBody;
use smol::future;
use smol::io::AsyncReadExt;

/// The most that curl delivers at once.
const BUFFER_BYTES: usize = 16 << 10;
/// With this much in hand, a piece takes no more.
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
}

impl BodyReader {
    pub(super) fn new(body: AsyncBody) -> BodyReader {
        BodyReader {
            body,
            buffer: vec![0; BUFFER_BYTES],
        }
    }

    /// Waits for some of the body, and takes whatever else has come with it.
    pub(super) async fn next_piece(&mut self) -> Piece {
        let mut bytes = Vec::new();
        let mut read = Some(self.body.read(&mut self.buffer).await);
        let ending = loop {
            match read {
                None => break None,
                Some(Ok(0)) => break Some(Ok(Returned::Nothing)),
                Some(Ok(count)) => bytes.extend_from_slice(&self.buffer[..count]),
                Some(Err(error)) => break Some(Err(Failure::new(FailureKind::Other, error))),
            }
            if bytes.len() >= PIECE_BYTES {
                break None;
            }
            read = future::poll_once(self.body.read(&mut self.buffer)).await;
        };
        Piece { bytes, ending }
    }
}
