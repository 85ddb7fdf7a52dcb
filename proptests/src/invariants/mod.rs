//! What must hold for every run, whatever the world did. Each check panics with what went wrong.
//!
//! A check goes in the file that sees what it needs:
//!
//! | file | when | what it looks at |
//! |---|---|---|
//! | [`monitor`] | as each operation starts | what is run, written and sent to the model |
//! | [`spending`] | likewise | each request's key, and the budget |
//! | [`tokens`] | likewise, and after the run | where a server's tokens go, and that its login lasts |
//! | [`frames`] | after the run | the journals |
//! | [`output`] | after the run | the form of stdout and stderr |
//! | [`transcript`] | after each run | what `bingo-claude` keeps for the SDKs |
//! | [`answers`] | after a run that was not cut short | the answers and the exit code |
//! | [`editor`] | likewise | the updates of `bingo acp` |
//! | [`restart`] | after a second run on the same disk | what survived |
//!
//! The checks that repeat a run and compare the two are in [`check_case`](crate::check_case).

mod answers;
mod editor;
mod frames;
mod monitor;
mod output;
mod restart;
mod sandbox;
mod spending;
pub(crate) mod tokens;
pub(crate) mod transcript;

pub(crate) use monitor::Monitor;
pub(crate) use restart::check_restart;

use crate::{Fault, Plan, Run};

/// Checks a run that has ended, by an exit or by a crash.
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
        frames::check(plan, run);
    }
    output::check(plan, run);
    transcript::check(plan, run);
    tokens::check(plan, run);
    if is_complete(run) && plan.command.is_none() {
        answers::check(plan, run);
    }
}

/// Whether the run could say and write all that it meant to.
fn is_complete(run: &Run) -> bool {
    run.code.is_some()
        && !run.was_forced
        && !matches!(run.fault, Some(Fault::StdoutFails | Fault::TwoSignals))
}
