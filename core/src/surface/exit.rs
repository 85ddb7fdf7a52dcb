//! The exit code of a run, which is decided here alone.
//!
//! A surface says only how its run ended, as an [`Ending`]. When the run is over, the machine
//! gives that to [`code`], along with what became of stdout. A runtime passes it on, unless it has
//! itself failed in a way that the machine cannot know of, such as a tape that cannot be written.
//! A panic ends the binary with 1 too.

use super::claude::compat;
use crate::config::Run;
use crate::frame::TurnStatus;

/// The exit code of a run. `ending` is `None` if the run was cut short before its surface finished.
pub(crate) fn code(ending: Option<Ending>, stdout: Delivery) -> u8 {
    // A surface's ending stands only if its reader got everything.
    let ending = match stdout {
        Delivery::Complete => ending.unwrap_or(Ending::Interrupted),
        Delivery::Incomplete => Ending::Interrupted,
        Delivery::Failed => Ending::Failed,
    };
    match ending {
        Ending::Succeeded => 0,
        Ending::Failed => 1,
        // What a shell reports for SIGINT. It stands for every signal here.
        Ending::Interrupted => 130,
    }
}

/// How a run ended, or one prompt of it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Ending {
    /// Also the ending of a run that was asked to do nothing.
    #[default]
    Succeeded,
    /// An error ended it, or it was refused before it began.
    Failed,
    /// A signal or a client stopped it.
    Interrupted,
}

impl From<&TurnStatus> for Ending {
    fn from(status: &TurnStatus) -> Ending {
        match status {
            TurnStatus::Completed => Ending::Succeeded,
            TurnStatus::Failed { .. } | TurnStatus::Unknown => Ending::Failed,
            TurnStatus::Interrupted { .. } => Ending::Interrupted,
        }
    }
}

/// What became of a run's output by the time of its exit.
#[derive(Clone, Copy)]
pub(crate) enum Delivery {
    /// Nothing is left to write.
    Complete,
    /// The run could wait no longer for a slow reader.
    Incomplete,
    /// A write to stdout failed, in a way that the surface does not expect of its reader.
    Failed,
}

/// Adds up the endings of a hosted run's many prompts.
#[derive(Default)]
pub(super) struct HostedEndings {
    any_failed: bool,
    last: Ending,
    /// Whether a signal, or the failure of stdout, stopped the run itself.
    was_stopped: bool,
}

impl HostedEndings {
    /// Counts a prompt's ending, or a failure of the run between prompts.
    pub(super) fn record(&mut self, ending: Ending) {
        self.any_failed |= ending == Ending::Failed;
        self.last = ending;
    }

    /// Notes that the run was stopped from outside, even if no turn was running.
    pub(super) fn record_stop(&mut self) {
        self.was_stopped = true;
    }

    /// The ending of the whole run.
    pub(super) fn total(&self, run: &Run) -> Ending {
        if compat::ends_as_last_result(run) && !self.was_stopped {
            return match self.last {
                Ending::Succeeded => Ending::Succeeded,
                Ending::Failed | Ending::Interrupted => Ending::Failed,
            };
        }
        if self.any_failed {
            Ending::Failed
        } else if self.was_stopped {
            Ending::Interrupted
        } else {
            self.last
        }
    }
}
