//! How long a response may go on without adding to its reply.
//!
//! Pings, comments and empty events show that a slow model is alive, so each starts the timeout
//! again. But a proxy sends them for a model that has died too, so together they stretch it only so
//! far. They are known by what they fail to do, which holds for every API and gateway.

use super::ModelError;
use crate::io::Id;
use crate::scheduler::Scheduler;

/// How many timeouts long a silence may be if bytes keep coming.
const STRETCH: u64 = 3;

/// The wait since a response last got any further. All times are in milliseconds.
#[derive(Default)]
pub(super) struct Silence {
    /// Its length before the current alarm was set.
    so_far: u64,
    /// The length of that alarm.
    alarm: u64,
    /// Whether that alarm is for the whole silence, and not for the next piece.
    is_last_alarm: bool,
}

impl Silence {
    /// The length of the next alarm, if a single piece may take `timeout`.
    pub(super) fn next_alarm(&mut self, timeout: u64) -> u64 {
        let left = timeout.saturating_mul(STRETCH).saturating_sub(self.so_far);
        self.alarm = timeout.min(left);
        self.is_last_alarm = left <= timeout;
        self.alarm
    }

    /// Adds the wait for a piece that added nothing. The alarm measures it, since that does not run
    /// while a slow reader of stdout holds the response back.
    pub(super) fn extend(&mut self, scheduler: &Scheduler, id: Id) {
        let left = scheduler.until_alarm(id).unwrap_or(self.alarm);
        self.so_far += self.alarm.saturating_sub(left);
    }

    /// What it means when the alarm fires.
    pub(super) fn error(&self) -> ModelError {
        if self.is_last_alarm {
            ModelError::silent("nothing but keep-alives", self.so_far + self.alarm)
        } else {
            ModelError::silent("nothing", self.alarm)
        }
    }
}
