//! Record and replay. A tape is a run's config and inputs, with a hash of the effects that each
//! input caused.
//!
//! The core is a pure function of those, so a tape is enough to run it again with no network, key
//! or files. It is JSON lines: the [`header`], then one from [`record`] for each input. [`Replay`]
//! takes them in the same order.
//!
//! A tape is a debugging aid for the build that made it. It is not stored data, and no other build
//! need read it.

use crate::config::Config;
use crate::frame::Error;
use crate::io::{Effect, Input, Time};
use crate::prelude::*;
use crate::util::hash::digest;
use crate::util::json::{push_json_line, to_json};
use crate::{Machine, VERSION};

/// For whoever finds the file, or is about to share it.
const NOTE: &str = "A debugging aid for the build of bingo that made it, not stored data. \
    It holds prompts, files and tool output.";

/// The first line. It is read with a [`Value`] as its config, so that another build's tape can be
/// told from a damaged one.
#[derive(Serialize, Deserialize)]
struct Header<C> {
    /// The version of bingo that made it.
    tape: String,
    note: String,
    config: C,
}

/// Every later line: one call of [`Machine::handle`].
#[derive(Serialize, Deserialize)]
struct Step {
    now: u64,
    input: Input,
    /// Their hash, which finds the first step at which a replay departs from the run.
    effects: String,
}

/// The first line of a tape, with its newline, for a machine that is made from `config`.
pub fn header(config: &Config) -> Vec<u8> {
    json_line(&Header {
        tape: VERSION.into(),
        note: NOTE.into(),
        config,
    })
}

/// Does what [`Machine::handle`] does, and gives the tape's next line, with its newline.
///
/// Drain [`Machine::poll_effect`] between calls, as a replay does, or the hashes will not agree.
pub fn record(machine: &mut Machine, now: Time, input: Input) -> Vec<u8> {
    machine.handle(now, input.clone());
    json_line(&Step {
        now: now.0,
        input,
        effects: effects_hash(machine),
    })
}

/// Runs a tape again. Start with [`Replay::default`], and give it [each line](Replay::line).
#[derive(Default)]
pub struct Replay {
    /// `None` until the header has been read.
    machine: Option<Machine>,
    /// How many have been taken, so that an error can name its line.
    lines: u64,
}

impl Replay {
    /// Takes the tape's next line with its newline, or an empty one at its end, and gives the
    /// effects. Stop at [`Effect::Exit`].
    ///
    /// # Errors
    ///
    /// If the tape is from another version, is damaged or cut short, or records other effects than
    /// this build gives.
    pub fn line(&mut self, line: &[u8]) -> Result<Vec<Effect>, Error> {
        self.lines += 1;
        let number = self.lines;
        let Some(machine) = &mut self.machine else {
            self.machine = Some(Machine::new(read_header(line)?));
            return Ok(Vec::new());
        };
        let step = read_step(line, number)?;
        machine.handle(Time(step.now), step.input);
        if effects_hash(machine) != step.effects {
            return Err(Error::invalid(format!(
                "the run departs from the tape at line {number}: it was edited, or made by \
                another build"
            )));
        }
        Ok(core::iter::from_fn(|| machine.poll_effect()).collect())
    }
}

fn read_header(line: &[u8]) -> Result<Config, Error> {
    let header: Header<Value> = serde_json::from_slice(line)
        .map_err(|_| Error::invalid("line 1 is not the whole header of a tape"))?;
    match Config::deserialize(&header.config) {
        Ok(config) if header.tape == VERSION => Ok(config),
        _ => Err(Error::invalid(format!(
            "line 1: the tape was made by another build (bingo {}; this is {VERSION})",
            header.tape
        ))),
    }
}

fn read_step(line: &[u8], number: u64) -> Result<Step, Error> {
    serde_json::from_slice(line).map_err(|_| {
        Error::invalid(if line.ends_with(b"\n") {
            format!("line {number} of the tape is damaged")
        } else {
            format!("the tape is cut at line {number}, before the end of its run")
        })
    })
}

fn json_line(value: &impl Serialize) -> Vec<u8> {
    let mut line = Vec::new();
    push_json_line(&mut line, value);
    line
}

/// Sixteen hex digits that stand for the effects which have not been polled yet.
fn effects_hash(machine: &Machine) -> String {
    digest(&to_json(machine.pending_effects()))[..16].into()
}
