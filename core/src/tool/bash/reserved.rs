//! Keeps a sandboxed command from leaving a `.claude` or a `.git/hooks` where there was none.
//!
//! The sandbox can make only what exists read-only. So the reserved paths are looked for before the
//! command, and those that it has made are renamed after it. Nothing is deleted, since somebody
//! else may have made one meanwhile.

use crate::io::{Failure, FileKind, Op, Outcome, Returned, SetAside};
use crate::permission::Policy;
use crate::prelude::*;

/// The reserved paths, and after [`Reserved::keep_missing`] those of them that do not exist.
#[derive(Default)]
pub(super) struct Reserved(Vec<String>);

impl Reserved {
    pub(super) fn of(policy: &Policy) -> Reserved {
        let confinement = policy.confinement.as_ref();
        Reserved(confinement.map_or(Vec::new(), |it| it.reserved(&policy.places())))
    }

    /// What to do before the command, if anything.
    pub(super) fn resolve_op(&self) -> Option<Op> {
        (!self.0.is_empty()).then(|| Op::Resolve(self.0.clone()))
    }

    /// Takes the outcome of [`Reserved::resolve_op`].
    pub(super) fn keep_missing(&mut self, outcome: Outcome) {
        let mut found = match outcome {
            Ok(Returned::Resolved(found)) => found.into_iter(),
            _ => Vec::new().into_iter(),
        };
        // One that leads elsewhere is a symlink, and so exists.
        self.0.retain(|path| {
            let found = found.next();
            found.is_some_and(|it| it.kind == FileKind::Missing && it.path == *path)
        });
    }

    /// What to do after the command, if anything. `call` makes the new names its own.
    pub(super) fn set_aside(&mut self, call: &str) -> Option<Op> {
        let request = SetAside {
            paths: core::mem::take(&mut self.0),
            suffix: format!(".blocked-{call}"),
        };
        (!request.paths.is_empty()).then_some(Op::SetAside(request))
    }
}

/// What the model is told of the outcome of [`Reserved::set_aside`], if anything was made.
pub(super) fn report(outcome: Outcome) -> Option<String> {
    let what = match outcome {
        Ok(Returned::SetAside(done)) if done.paths.is_empty() => return None,
        Ok(Returned::SetAside(SetAside { paths, suffix })) => {
            format!("So {suffix} was appended to {}", paths.join(", "))
        }
        outcome => format!("One could not be renamed: {}", Failure::of(outcome)),
    };
    Some(format!(
        "[The sandbox lets no command make git's hooks or config, or agents' settings. {what}.]"
    ))
}
