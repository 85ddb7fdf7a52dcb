//! Record and replay. A tape is a run's config and inputs, with a hash of the effects that each
//! input caused.
//!
//! A tape is a debugging aid for the build that made it. It is not stored data, and no other build
//! need read it.

use crate::config::Config;
use crate::frame::Error;
use crate::io::{Effect, Input, Time};
use crate::prelude::*;
use crate::util::text::{push_json_line, sha256, to_json};
use crate::{Machine, VERSION};

const NOTE: &str = "A debugging aid for the build of bingo that made it, not stored data. It holds prompts, files and tool output.";

#[derive(Serialize, Deserialize)]
struct Header<C> {
    tape: String,
    note: String,
    config: C,
}

#[derive(Serialize, Deserialize)]
struct Step {
    now: u64,
    input: Input,
    effects: String,
}

fn effects_hash(machine: &Machine) -> String {
    sha256(&to_json(machine.pending_effects()))[..8]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// The first line of a tape.
pub fn header(config: &Config) -> Vec<u8> {
    let mut line = Vec::new();
    push_json_line(
        &mut line,
        &Header {
            tape: VERSION.into(),
            note: NOTE.into(),
            config,
        },
    );
    line
}

/// Does what [`Machine::handle`] does, and gives the tape's next line.
pub fn record(machine: &mut Machine, now: Time, input: Input) -> Vec<u8> {
    machine.handle(now, input.clone());
    let mut line = Vec::new();
    push_json_line(
        &mut line,
        &Step {
            now: now.0,
            input,
            effects: effects_hash(machine),
        },
    );
    line
}

/// Runs a tape again.
#[derive(Default)]
pub struct Replay {
    machine: Option<Machine>,
    lines: u64,
}

impl Replay {
    /// Takes the tape's next line, or an empty one at its end, and gives the effects. Stop at
    /// [`Effect::Exit`].
    pub fn line(&mut self, line: &[u8]) -> Result<Vec<Effect>, Error> {
        self.lines += 1;
        let number = self.lines;
        let Some(machine) = &mut self.machine else {
            let header: Header<Value> = serde_json::from_slice(line)
                .map_err(|_| Error::invalid("line 1 is not the whole header of a tape"))?;
            let foreign = || {
                Error::invalid(format!(
                    "line 1: the tape was made by another build (bingo {}; this is {VERSION})",
                    header.tape
                ))
            };
            self.machine = Some(Machine::new(
                Config::deserialize(&header.config)
                    .ok()
                    .filter(|_| header.tape == VERSION)
                    .ok_or_else(foreign)?,
            ));
            return Ok(Vec::new());
        };
        let step: Step = serde_json::from_slice(line).map_err(|_| match line.last() {
            Some(b'\n') => Error::invalid(format!("line {number} of the tape is damaged")),
            _ => Error::invalid(format!(
                "the tape is cut at line {number}, before the end of its run"
            )),
        })?;
        machine.handle(Time(step.now), step.input);
        if effects_hash(machine) != step.effects {
            return Err(Error::invalid(format!(
                "the run departs from the tape at line {number}: it was edited, or made by another build"
            )));
        }
        Ok(core::iter::from_fn(|| machine.poll_effect()).collect())
    }
}
