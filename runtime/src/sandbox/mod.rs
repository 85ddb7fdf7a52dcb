//! Confines children with Linux's namespaces and Landlock. Where the kernel cannot enforce all that
//! is asked, the child is not started.
//!
//! The namespaces belong to a session, so that a later command finds the files and the servers of
//! an earlier one. Landlock is applied to each command. It holds where there are no namespaces, and
//! in them it stops what a mount cannot: writes to devices, changes to the mounts, and `ptrace`.
//!
//! | module | job |
//! |---|---|
//! | [`namespaces`] | makes a session's namespaces, and enters them |
//! | [`mounts`] | puts the mounts in them, and again when a file outside has been replaced |
//! | [`restriction`] | what a command gives up before it starts |

mod mounts;
mod namespaces;
mod restriction;

use std::collections::HashMap;
use std::io;
use std::process::Command;
use std::sync::Arc;

use bingo_core::io::{Isolation, Outcome, Sandbox};

use crate::{done, sys};
use mounts::{Mounted, Mounting};
use namespaces::{Namespaces, Unsharing};
use restriction::Restriction;

/// The namespaces of each isolated session, by its scratch directory.
#[derive(Default)]
pub(crate) struct Sandboxes(HashMap<String, Session>);

struct Session {
    namespaces: Arc<Namespaces>,
    mounted: Mounted,
}

/// What a child does between `fork` and `exec`. See [`sys`] for what that rules out.
pub(crate) enum ChildStep {
    Unshare(Unsharing),
    Mount(Mounting),
    Restrict(Restriction),
}

impl ChildStep {
    pub(crate) fn take(&mut self) -> io::Result<()> {
        match self {
            ChildStep::Unshare(step) => step.take(),
            ChildStep::Mount(step) => step.take(),
            ChildStep::Restrict(step) => step.take(),
        }
    }
}

impl Sandboxes {
    /// Sets a sandbox up with no child in it, so that a run can be refused before its first
    /// command.
    pub(crate) fn check(&mut self, sandbox: &Sandbox) -> Outcome {
        done(self.restriction(sandbox, "/").map(drop))
    }

    /// Has a command start in a sandbox, in the directory `cwd`.
    pub(crate) fn confine(
        &mut self,
        command: &mut Command,
        sandbox: &Sandbox,
        cwd: &str,
    ) -> io::Result<()> {
        let step = ChildStep::Restrict(self.restriction(sandbox, cwd)?);
        sys::linux::before_exec(command, step);
        Ok(())
    }

    /// Lets a session's namespaces go, with all that was written in private.
    pub(crate) fn close(&mut self, scratch: &str) {
        self.0.remove(scratch);
    }

    fn restriction(&mut self, sandbox: &Sandbox, cwd: &str) -> io::Result<Restriction> {
        let namespaces = match &sandbox.isolation {
            Some(isolation) => Some(self.isolate(isolation, sandbox.network)?),
            None => None,
        };
        Restriction::new(sandbox, namespaces, cwd)
    }

    /// The session's namespaces, with their mounts up to date. After a failure they are dropped,
    /// since it is not known which mounts they have.
    fn isolate(&mut self, isolation: &Isolation, network: bool) -> io::Result<Arc<Namespaces>> {
        let mut session = match self.0.remove(&isolation.scratch) {
            Some(session) if session.namespaces.shares_network() == network => session,
            _ => Session {
                namespaces: Arc::new(Namespaces::new(network, mounts::locks_root(isolation))?),
                mounted: Mounted::default(),
            },
        };
        let namespaces = session.namespaces.clone();
        session.mounted.update(&namespaces, &isolation.mounts)?;
        self.0.insert(isolation.scratch.clone(), session);
        Ok(namespaces)
    }
}
