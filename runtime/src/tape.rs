//! Writes and reads the files of `--record` and `bingo replay`. What is in their lines is
//! [`bingo_core::tape`]'s business.

use std::fs::{File, OpenOptions, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use bingo_core::config::Config;
use bingo_core::frame::{Code, Error};
use bingo_core::io::{Effect, Input, Op, Time};
use bingo_core::{Machine, tape};

use crate::stdio;

/// The longest line that is read. One input may be a whole journal.
const LINE_BYTES: u64 = 1 << 30;

/// Writes a tape. Each line is written at once, so the tape of a run that was killed goes up to its
/// last moment.
pub(crate) struct Recorder {
    /// The first write error takes the file's place. The run goes on, and reports it at the end.
    file: io::Result<File>,
}

impl Recorder {
    /// Creates or empties a file that only its owner can read, and writes the header.
    pub(crate) fn create(path: &Path, config: &Config) -> io::Result<Recorder> {
        let mut file = OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(path)?;
        // A file that was there kept its mode. A device or a pipe is not bingo's to change.
        if file.metadata()?.is_file() {
            file.set_permissions(Permissions::from_mode(0o600))?;
        }
        file.write_all(&tape::header(config))?;
        Ok(Recorder { file: Ok(file) })
    }

    /// Does what [`Machine::handle`] does, and records it.
    pub(crate) fn handle(&mut self, machine: &mut Machine, now: Time, input: Input) {
        let Ok(file) = &mut self.file else {
            machine.handle(now, input);
            return;
        };
        let line = tape::record(machine, now, input);
        if let Err(error) = file.write_all(&line) {
            self.file = Err(error);
        }
    }

    /// Fails if any line could not be written.
    pub(crate) fn finish(self) -> Result<(), Error> {
        match self.file {
            Ok(_) => Ok(()),
            Err(error) => {
                let message = format!("the tape is incomplete: {error}");
                Err(Error::new(Code::Storage, message))
            }
        }
    }
}

/// Writes a recorded run's stdout and stderr again, and gives its exit code. No other effect is
/// performed.
///
/// A tape comes from [`Extras::tape`](crate::Extras::tape). If it is unreadable or cut short, or
/// this build does not do what it recorded, the reason goes to stderr and the code is 1.
pub fn replay(path: &Path) -> u8 {
    match play(path) {
        Ok(code) => code,
        Err(error) => {
            let message = format!("cannot replay {}: {}", path.display(), error.message);
            stdio::report_error(&Error::new(error.code, message))
        }
    }
}

fn play(path: &Path) -> Result<u8, Error> {
    let unreadable = |error| Error::new(Code::InvalidInput, error);
    let mut reader = BufReader::new(File::open(path).map_err(unreadable)?);
    let mut replay = tape::Replay::default();
    // At the end of the file the line is empty, which `Replay` takes for a tape that was cut.
    loop {
        let mut line = Vec::new();
        reader
            .by_ref()
            .take(LINE_BYTES)
            .read_until(b'\n', &mut line)
            .map_err(unreadable)?;
        for effect in replay.line(&line)? {
            match effect {
                Effect::Start(_, Op::Write(stream, bytes)) => {
                    stdio::write(stream, &bytes)
                        .map_err(|failure| Error::new(Code::Storage, failure))?;
                }
                Effect::Exit(code) => return Ok(code),
                _ => {}
            }
        }
    }
}
