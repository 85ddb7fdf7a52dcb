//! What a command gives up before it starts, for good and for all that it starts in turn.

use std::ffi::CString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use bingo_core::io::{MountKind, Sandbox};
use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError,
};
use rustix::fs::{FileType, Mode, fstat, open, openat};
use rustix::io::Errno;
use rustix::process::chdir;
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use super::namespaces::{Namespaces, PLACE};

/// What root needs to build and test as root. Most of the rest is a way out: to undo a mount, make
/// a device, open a file by its handle, or join the host's network.
const KEPT: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE);

/// The step of a command's own process.
pub(crate) struct Restriction {
    namespaces: Option<Arc<Namespaces>>,
    cwd: CString,
    /// `None` once it has been applied.
    ruleset: Option<RulesetCreated>,
}

impl Restriction {
    pub(super) fn new(
        sandbox: &Sandbox,
        namespaces: Option<Arc<Namespaces>>,
        cwd: &str,
    ) -> io::Result<Restriction> {
        let ruleset = match &namespaces {
            Some(namespaces) => ruleset(sandbox, namespaces.root.as_fd()),
            None => ruleset(sandbox, open("/", PLACE, Mode::empty())?.as_fd()),
        };
        let ruleset = ruleset.map_err(|error| io::Error::other(format!("Landlock: {error}")))?;
        Ok(Restriction {
            namespaces,
            cwd: CString::new(cwd)?,
            ruleset: Some(ruleset),
        })
    }

    pub(super) fn take(&mut self) -> io::Result<()> {
        if let Some(namespaces) = &self.namespaces {
            namespaces.enter_user()?;
            namespaces.enter_others()?;
            chdir(&self.cwd)?;
        }
        // Landlock sets `no_new_privs`, so not even root gets these back by running a program.
        let mut sets = capabilities(None)?;
        sets.permitted &= KEPT;
        sets.effective &= KEPT;
        sets.inheritable &= KEPT;
        set_capabilities(None, sets)?;
        match self.ruleset.take().map(RulesetCreated::restrict_self) {
            Some(Ok(_)) => Ok(()),
            _ => Err(Errno::PERM.into()),
        }
    }
}

/// `root` is `/` as the command will see it.
fn ruleset(sandbox: &Sandbox, root: BorrowedFd) -> Result<RulesetCreated, RulesetError> {
    // Before ABI 3 a file outside could still be truncated.
    let writes = AccessFs::from_write(ABI::V3);
    let mut handled = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(writes)?;
    if !sandbox.network && sandbox.isolation.is_none() {
        // What is handled and has no rule is denied. TCP can be handled from ABI 4 on.
        handled = handled.handle_access(AccessNet::from_all(ABI::V4))?;
    }
    let mounts = sandbox.isolation.iter().flat_map(|it| &it.mounts);
    let is_open = |kind| matches!(kind, MountKind::Writable | MountKind::Private);
    let mounted = mounts.filter(|it| is_open(it.kind)).map(|it| &it.path);
    let mut ruleset = handled.create()?;
    for path in sandbox.writable.iter().chain(mounted) {
        if let Ok(place) = openat(root, format!(".{path}"), PLACE, Mode::empty())
            && let Ok(found) = fstat(&place)
        {
            let access = match FileType::from_raw_mode(found.st_mode) {
                FileType::Directory => writes,
                _ => writes & AccessFs::from_file(ABI::V3),
            };
            ruleset = ruleset.add_rule(PathBeneath::new(place, access))?;
        }
    }
    Ok(ruleset)
}
