//! What must hold for every run, whatever the world did. Each check panics with what went wrong.

mod answers;
mod frames;
mod monitor;
mod output;
mod restart;

pub(crate) use monitor::Monitor;
pub(crate) use restart::check_restart;

use crate::{Fault, Plan, Run};

pub(crate) fn check(plan: &Plan, run: &Run) {
    assert!(
        matches!(run.code, None | Some(0 | 1 | 130)),
        "the exit code is {:?}",
        run.code
    );
    let may_force = matches!(
        run.fault,
        Some(Fault::Signal | Fault::TwoSignals | Fault::StdoutFails)
    );
    assert!(
        !run.was_forced || may_force,
        "the machine exited while an operation was open"
    );
    if !plan.has_foreign_journal {
        frames::check(run);
    }
    output::check_shape(plan, run);
    if is_complete(run) {
        answers::check_answers(plan, run);
    }
}

/// Whether the run could say and write all that it meant to.
fn is_complete(run: &Run) -> bool {
    run.code.is_some()
        && !run.was_forced
        && !matches!(run.fault, Some(Fault::StdoutFails | Fault::TwoSignals))
}
