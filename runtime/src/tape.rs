//! Tapes as files.

use std::fs::{File, OpenOptions, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use bingo_core::config::Config;
use bingo_core::frame::{Code, Error};
use bingo_core::io::{Effect, Input, Op, Time};
use bingo_core::{Machine, tape};

use crate::stdio;

/// One input may be a whole journal.
const LINE_BYTES: u64 = 1 << 30;

/// Each line is written at once, so the tape of a run that was killed goes up to its last moment.
pub(crate) struct Recorder(io::Result<File>);

impl Recorder {
    pub(crate) fn create(path: &Path, config: &Config) -> io::Result<Recorder> {
        let mut file = OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(path)?;
        if file.metadata()?.is_file() {
            file.set_permissions(Permissions::from_mode(0o600))?;
        }
        file.write_all(&tape::header(config))
            .map(|()| Recorder(Ok(file)))
    }

    pub(crate) fn handle(&mut self, machine: &mut Machine, now: Time, input: Input) {
        match &mut self.0 {
            Ok(file) => file
                .write_all(&tape::record(machine, now, input))
                .unwrap_or_else(|error| self.0 = Err(error)),
            Err(_) => machine.handle(now, input),
        }
    }

    pub(crate) fn finish(self) -> Result<(), Error> {
        self.0
            .map(drop)
            .map_err(|error| Error::new(Code::Storage, format!("the tape is incomplete: {error}")))
    }
}

/// Writes a recorded run's stdout and stderr again, and gives its exit code. No other effect is
/// performed.
pub fn replay(path: &Path) -> u8 {
    let play = || {
        let unreadable = |error| Error::new(Code::InvalidInput, error);
        let (mut reader, mut replay) = (
            BufReader::new(File::open(path).map_err(unreadable)?),
            tape::Replay::default(),
        );
        loop {
            let mut line = Vec::new();
            reader
                .by_ref()
                .take(LINE_BYTES)
                .read_until(b'\n', &mut line)
                .map_err(unreadable)?;
            for effect in replay.line(&line)? {
                match effect {
                    Effect::Start(_, Op::Write(stream, bytes)) => drop(
                        stdio::write(stream, &bytes)
                            .map_err(|failure| Error::new(Code::Storage, failure))?,
                    ),
                    Effect::Exit(code) => return Ok(code),
                    _ => {}
                }
            }
        }
    };
    play().unwrap_or_else(|error: Error| {
        stdio::report_error(&Error::new(
            error.code,
            format!("cannot replay {}: {}", path.display(), error.message),
        ))
    })
}
