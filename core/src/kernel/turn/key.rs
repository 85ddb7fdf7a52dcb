//! Runs the program that prints a provider's key: before the first request, and again when the key
//! is refused. A session and its subagents share the key.

use core::ops::ControlFlow;

use super::Next;
use super::hooks::Moment;
use super::request::Attempt;
use crate::io::{Failure, Id, Returned};
use crate::kernel::context::Cx;
use crate::model::provider::KeyProgram;
use crate::prelude::*;
use crate::scheduler::Wake;

/// Long enough for a vault to ask its owner for a fingerprint.
const TIMEOUT_MS: u64 = 120_000;

/// A key program while it runs, and the request that waits for it.
pub(super) struct Fetching {
    pub op: Id,
    program: KeyProgram,
    attempt: Attempt,
}

impl Fetching {
    pub(super) fn start(cx: &mut Cx, program: KeyProgram, attempt: Attempt) -> Box<Fetching> {
        let op = cx.scheduler.start(program.op(&cx.tree.profile.child_env));
        cx.scheduler.alarm(op, TIMEOUT_MS);
        Box::new(Fetching {
            op,
            program,
            attempt,
        })
    }

    pub(super) fn wake(
        self: Box<Self>,
        cx: &mut Cx,
        wake: Wake,
    ) -> ControlFlow<Next, Box<Fetching>> {
        let key = match wake {
            // What it has left running in its group would keep the operation open.
            Wake::Exited(_) => {
                cx.scheduler.cancel(self.op);
                return ControlFlow::Continue(self);
            }
            Wake::Output(..) | Wake::Head { .. } => return ControlFlow::Continue(self),
            Wake::Alarm => {
                cx.scheduler.abandon(self.op);
                Err(self
                    .program
                    .error(&format!("it took over {} s", TIMEOUT_MS / 1000)))
            }
            Wake::Done(Ok(Returned::Document { value, .. })) if !value.is_null() => {
                self.program.check(value)
            }
            Wake::Done(outcome) => Err(self.program.error(&Failure::of(outcome).message)),
        };
        ControlFlow::Break(match key {
            Ok(key) => {
                // The settings may have changed meanwhile, and name another provider.
                if cx.tree.profile.choice.key_program() == Some(&self.program) {
                    cx.tree.key = key;
                    cx.tree.key_runs += 1;
                }
                Next::Send(self.attempt)
            }
            Err(error) => Next::Hooks(Moment::Failure(error)),
        })
    }
}

/// Forgets a key that was refused with this status, and says whether the request is worth
/// repeating. It is once.
pub(super) fn renew(cx: &mut Cx, attempt: &mut Attempt, status: u16) -> bool {
    let choice = &cx.tree.profile.choice;
    let may_have_expired = choice.endpoint().is_some_and(|it| it.means_expiry(status));
    if !may_have_expired || choice.key_program().is_none() {
        return false;
    }
    // A subagent may have renewed it already.
    if cx.tree.key_runs == attempt.key_run {
        cx.tree.key = Value::Null;
    }
    !core::mem::replace(&mut attempt.has_renewed_key, true)
}
