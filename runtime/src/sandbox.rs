//! Confines a child with Landlock: it may write only beneath some directories, and may be denied
//! TCP. Where the kernel cannot enforce all of that, the child is not started.

use std::io;

use bingo_core::io::{Outcome, Sandbox};

use crate::done;

/// Tries the sandbox with no child in it, so that a run can be refused before its first command.
pub(crate) fn check(sandbox: &Sandbox) -> Outcome {
    done(confined(sandbox, || Ok(())))
}

/// Calls `start` inside the sandbox. Landlock binds a thread and whatever that starts, for good,
/// so this uses a thread of its own.
#[cfg(target_os = "linux")]
pub(crate) fn confined<T: Send>(
    sandbox: &Sandbox,
    start: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    let restrict_and_start = || {
        restrict_this_thread(sandbox)
            .map_err(|error| io::Error::other(format!("Landlock: {error}")))?;
        start()
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, restrict_and_start)?;
        thread.join().unwrap_or(Err(io::ErrorKind::Other.into()))
    })
}

/// Always fails, without calling `start`.
#[cfg(not(target_os = "linux"))]
pub(crate) fn confined<T: Send>(
    _sandbox: &Sandbox,
    _start: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    Err(io::Error::other("it needs Linux's Landlock"))
}

#[cfg(target_os = "linux")]
fn restrict_this_thread(sandbox: &Sandbox) -> Result<(), landlock::RulesetError> {
    use landlock::{
        ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr,
        RulesetCreatedAttr,
    };

    // Before ABI 3 a file outside could still be truncated.
    let writes = AccessFs::from_write(ABI::V3);
    let mut ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(writes)?;
    if !sandbox.network {
        // What is handled and has no rule is denied. TCP can be handled from ABI 4 on.
        ruleset = ruleset.handle_access(AccessNet::from_all(ABI::V4))?;
    }
    ruleset
        .create()?
        .add_rules(landlock::path_beneath_rules(&sandbox.writable, writes))?
        .restrict_self()?;
    Ok(())
}
