//! Notices a model that is stuck: it makes the same call, and that fails in the same way.
//!
//! Calls that succeed are never a loop, since models poll. Nor is a failure that follows a change,
//! as when a test is run after each try at a fix.

use crate::frame::{Code, Error};
use crate::kernel::call::Effect;
use crate::kernel::log::Log;
use crate::prelude::*;

/// From this many failures on, the model is told.
const WARN_FROM: u32 = 3;
/// This many end the turn.
const LIMIT: u32 = 10;

/// How often each failure has come since anything last changed, by its fingerprint.
#[derive(Default)]
pub(super) struct Repetitions(BTreeMap<String, u32>);

impl Repetitions {
    /// Counts the calls of one reply, and warns of the one that has failed most often.
    pub(super) fn count(&mut self, log: &mut Log, effects: Vec<Effect>) -> Result<(), Error> {
        let mut worst = (0, String::new());
        for effect in effects {
            let Effect::Failed { fingerprint, call } = effect else {
                self.0.clear();
                worst.0 = 0;
                continue;
            };
            let times = self.0.entry(fingerprint).or_default();
            *times += 1;
            worst = worst.max((*times, call));
        }
        let (times, call) = worst;
        let what = format!("{call} has failed {times} times with the same result");
        if times >= LIMIT {
            let message = format!("the model is stuck: {what}; resume the session with a hint");
            return Err(Error::new(Code::TurnBudgetExhausted, message));
        }
        if times >= WARN_FROM {
            let text = format!(
                "You are repeating yourself: {what}. Do something else, or say what stops you. \
                At {LIMIT} times the turn fails."
            );
            log.tell_model("REPEATING", text);
        }
        Ok(())
    }
}
