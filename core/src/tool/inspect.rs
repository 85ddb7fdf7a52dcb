//! Finds out what the gate wants to know about a call, one query at a time.

use super::Cx;
use crate::io::{Failure, FailureKind, Id, Op, Outcome, Returned, Scan, Spawn, Stream, Text};
use crate::permission::{Facts, PROBE_VARIABLES, Policy, Probe, Query};
use crate::prelude::*;
use crate::process::ChildEnv;
use crate::scheduler::{Scheduler, Wake};

/// A repository can make git wait for ever, with a FIFO as its configuration.
const GIT_TIMEOUT_MS: u64 = 10_000;
/// Enough for the index of half a million files.
const GIT_OUTPUT_BYTES: usize = 64 << 20;

/// What an inspection works with.
pub(crate) struct Inspector<'a> {
    pub scheduler: &'a mut Scheduler,
    pub child_env: &'a ChildEnv,
    pub policy: &'a Policy,
}

impl<'a> Inspector<'a> {
    pub(super) fn of(cx: &'a mut Cx) -> Inspector<'a> {
        Inspector {
            scheduler: cx.scheduler,
            child_env: cx.child_env,
            policy: cx.permissions.policy_for(cx.is_planning),
        }
    }
}

/// A query that the runtime is answering, and those that come after it.
pub(crate) struct Inspection {
    pub op: Id,
    query: Query,
    queue: Vec<Query>,
    /// What git has printed so far.
    output: Vec<u8>,
    /// Git's exit status.
    status: Option<i32>,
    /// Whether git took too long, or printed too much.
    is_stopped: bool,
}

impl Inspection {
    /// Starts on the last of these queries, if there is one.
    pub(crate) fn start(
        cx: &mut Inspector,
        facts: &Facts,
        mut queue: Vec<Query>,
    ) -> Option<Inspection> {
        let query = queue.pop()?;
        let op = cx.scheduler.start(match &query {
            Query::Resolve(paths) => Op::Resolve(paths.clone()),
            Query::Scan { roots, recursive } => Op::Scan(Scan {
                roots: roots.clone(),
                recursive: *recursive,
                limit: facts.room(),
            }),
            Query::Git(probe) => Op::Spawn(git(cx, probe)),
        });
        if matches!(query, Query::Git(_)) {
            cx.scheduler.alarm(op, GIT_TIMEOUT_MS);
        }
        Some(Inspection {
            op,
            query,
            queue,
            output: Vec::new(),
            status: None,
            is_stopped: false,
        })
    }

    /// Takes news of the operation. It gives `None` once every query has its answer in `facts`.
    pub(crate) fn wake(
        mut self,
        cx: &mut Inspector,
        facts: &mut Facts,
        wake: Wake,
    ) -> Option<Inspection> {
        match wake {
            Wake::Done(outcome) => {
                let outcome = self.outcome(outcome);
                self.queue.extend(facts.record(self.query, outcome));
                return Inspection::start(cx, facts, self.queue);
            }
            Wake::Output(Stream::Out, bytes) if self.output.len() < GIT_OUTPUT_BYTES => {
                self.output.extend(bytes);
            }
            Wake::Output(Stream::Out, _) | Wake::Alarm => {
                cx.scheduler.cancel(self.op);
                self.is_stopped = true;
            }
            Wake::Exited(status) => self.status = Some(status),
            _ => {}
        }
        Some(self)
    }

    /// The outcome as [`Facts::record`] takes it.
    fn outcome(&self, closed: Outcome) -> Outcome {
        if !matches!(self.query, Query::Git(_)) {
            return closed;
        }
        closed?;
        match self.status {
            Some(0) if !self.is_stopped => {
                Ok(Returned::Text(String::from_utf8_lossy(&self.output).into()))
            }
            // Git's own errors. A higher status is a signal's.
            Some(128) if !self.is_stopped => Ok(Returned::Nothing),
            _ => Err(Failure::new(FailureKind::Other, "git did not finish")),
        }
    }
}

/// It runs as the line's own git would: with the same variables, and in the same sandbox.
fn git(cx: &Inspector, probe: &Probe) -> Spawn {
    let words = ["git", "-C", &probe.directory].into_iter();
    let argv = words.chain(probe.arguments.split(' ')).map(Text::from);
    let mut spawn = cx.child_env.spawn(argv.collect());
    let variables = PROBE_VARIABLES.map(|(name, value)| (name.into(), value.into()));
    spawn.env.extend(variables);
    spawn.sandbox = cx.policy.sandbox();
    // This keeps its warnings apart from its answer.
    spawn.piped = true;
    spawn
}
