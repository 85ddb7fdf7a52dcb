//! Sends a client the frames that it has missed. They are read from the journal again, so that a
//! session need not keep them.

use crate::frame::{Code, Error};
use crate::io::Failure;
use crate::journal;
use crate::kernel::message::{Output, Replayed, Reply, Ticket};
use crate::prelude::*;

/// A request for the journaled frames after `since`.
pub(super) struct Replay {
    pub ticket: Ticket,
    pub since: u64,
}

impl Replay {
    /// Sends the reply, and then all of the frames or none. Those after `until` were made after the
    /// request, and will come as they are.
    pub(super) fn answer(
        self,
        journal: Result<&[u8], Failure>,
        until: u64,
        outputs: &mut VecDeque<Output>,
    ) {
        match self.frames(journal, until) {
            Ok(frames) => {
                outputs.push_back(Output::Reply(self.ticket, Ok(Reply::Done)));
                outputs.extend(frames);
            }
            Err(error) => outputs.push_back(Output::Reply(self.ticket, Err(error))),
        }
    }

    fn frames(&self, journal: Result<&[u8], Failure>, until: u64) -> Result<Vec<Output>, Error> {
        let bytes = journal.map_err(|failure| {
            Error::new(Code::Storage, format!("cannot read the journal: {failure}"))
        })?;
        let mut frames = Vec::new();
        journal::read("the journal", bytes, |line| {
            if self.since < line.frame.seq && line.frame.seq <= until {
                frames.push(Output::Replayed(Replayed {
                    json: line.shown(),
                    session: line.frame.session,
                }));
            }
        })?;
        Ok(frames)
    }
}
