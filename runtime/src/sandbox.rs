//! Confines a child with Landlock.

use std::io;

use bingo_core::io::Sandbox;

/// Landlock binds a thread and whatever that starts, for good. So the child is started from a
/// thread of its own.
#[cfg(target_os = "linux")]
pub(crate) fn confined<T: Send>(
    sandbox: &Sandbox,
    start: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    use landlock::{
        ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr,
        RulesetCreatedAttr, RulesetError,
    };

    let restrict = || -> Result<(), RulesetError> {
        // Before ABI 3 a file outside could still be truncated, and before ABI 4 TCP could not be
        // refused.
        let writes = AccessFs::from_write(ABI::V3);
        let mut ruleset = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(writes)?;
        if !sandbox.network {
            ruleset = ruleset.handle_access(AccessNet::from_all(ABI::V4))?;
        }
        ruleset
            .create()?
            .add_rules(landlock::path_beneath_rules(&sandbox.writable, writes))?
            .restrict_self()
            .map(drop)
    };
    let confined = || {
        restrict()
            .map_err(|error| io::Error::other(format!("Landlock: {error}")))
            .and_then(|()| start())
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new()
            .spawn_scoped(scope, confined)?
            .join()
            .unwrap_or(Err(io::ErrorKind::Other.into()))
    })
}

#[cfg(not(target_os = "linux"))]
pub fn confined<T: Send>(
    _sandbox: &Sandbox,
    _start: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    Err(io::Error::other("it needs Linux's Landlock"))
}
