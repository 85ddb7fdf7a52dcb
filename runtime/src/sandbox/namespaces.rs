//! A session's namespaces. A process with threads can neither make nor enter them, so a child makes
//! them and exits, and bingo keeps them alive by their descriptors.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::fs::{Mode, OFlags, fstat, open, stat};
use rustix::io::Errno;
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_change};
use rustix::process::{getegid, geteuid};
use rustix::thread::{CapabilitySet, UnshareFlags, capabilities, move_into_link_name_space};

use super::ChildStep;
use crate::descriptors::move_above_select_limit;
use crate::sys::linux as sys;

/// For a descriptor that only names a place.
pub(super) const PLACE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

pub(super) struct Namespaces {
    /// `None` if bingo may make the others by itself, as root may.
    user: Option<OwnedFd>,
    mount: OwnedFd,
    /// `None` if the session shares bingo's.
    network: Option<OwnedFd>,
    /// `/` as it is inside, from which bingo can open what is mounted there.
    pub root: OwnedFd,
}

/// The step of the child that makes them.
pub(crate) struct Unsharing {
    flags: UnshareFlags,
    locks_root: bool,
}

impl Namespaces {
    /// With `locks_root`, every file starts read-only.
    pub(super) fn new(shares_network: bool, locks_root: bool) -> io::Result<Namespaces> {
        let needed = CapabilitySet::SYS_ADMIN | CapabilitySet::NET_ADMIN;
        let is_privileged = capabilities(None)?.effective.contains(needed);
        let mut flags = UnshareFlags::NEWNS;
        flags.set(UnshareFlags::NEWNET, !shares_network);
        flags.set(UnshareFlags::NEWUSER, !is_privileged);
        // A fork of bingo is closed to `/proc`, since it holds the keys. So the child becomes a
        // shell, which says when it has, and waits.
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "echo; read -r line"]).env_clear();
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(Stdio::null()).process_group(0);
        let step = ChildStep::Unshare(Unsharing { flags, locks_root });
        sys::before_exec(&mut command, step);
        let mut child = command.spawn()?;
        let namespaces = Namespaces::of(&mut child, flags);
        // This closes its stdin first.
        let _ = child.wait();
        namespaces
    }

    fn of(child: &mut Child, flags: UnshareFlags) -> io::Result<Namespaces> {
        let mut stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        stdout.read_exact(&mut [0])?;
        let process = format!("/proc/{}", child.id());
        if flags.contains(UnshareFlags::NEWUSER) {
            let (user, group) = (geteuid().as_raw(), getegid().as_raw());
            fs::write(format!("{process}/setgroups"), "deny")?;
            fs::write(format!("{process}/uid_map"), format!("{user} {user} 1"))?;
            fs::write(format!("{process}/gid_map"), format!("{group} {group} 1"))?;
        }
        let keep = |name: &str| {
            let file = File::open(format!("{process}/{name}"))?;
            io::Result::Ok(move_above_select_limit(OwnedFd::from(file)))
        };
        let keep_if = |flag, name| flags.contains(flag).then(|| keep(name)).transpose();
        Ok(Namespaces {
            user: keep_if(UnshareFlags::NEWUSER, "ns/user")?,
            mount: keep("ns/mnt")?,
            network: keep_if(UnshareFlags::NEWNET, "ns/net")?,
            root: keep("root")?,
        })
    }

    pub(super) fn shares_network(&self) -> bool {
        self.network.is_none()
    }

    /// In a child, gains the right to enter the others.
    pub(super) fn enter_user(&self) -> io::Result<()> {
        if let Some(user) = &self.user {
            move_into_link_name_space(user.as_fd(), None)?;
        }
        Ok(())
    }

    /// In a child, after [`Namespaces::enter_user`]. It leaves the child in `/`.
    pub(super) fn enter_others(&self) -> io::Result<()> {
        for namespace in self.network.iter().chain([&self.mount]) {
            move_into_link_name_space(namespace.as_fd(), None)?;
        }
        // Entering goes to the namespace's own root, which would be a way out of a chroot.
        let (meant, found) = (fstat(&self.root)?, stat(c"/")?);
        if (meant.st_dev, meant.st_ino) != (found.st_dev, found.st_ino) {
            return Err(Errno::XDEV.into());
        }
        Ok(())
    }
}

impl Unsharing {
    pub(super) fn take(&self) -> io::Result<()> {
        unshare_mounts(self.flags)?;
        if self.flags.contains(UnshareFlags::NEWNET) {
            sys::raise_loopback()?;
        }
        if self.locks_root {
            sys::make_read_only(open(c"/", PLACE, Mode::empty())?.as_fd())?;
        }
        // Its own terminals, so that it cannot write to the user's.
        let flags = MountFlags::NOSUID | MountFlags::NOEXEC;
        let options = c"newinstance,ptmxmode=0666";
        Ok(mount(c"devpts", c"/dev/pts", c"devpts", flags, options)?)
    }
}

/// In a child, takes a copy of the mounts from which no change goes back to the original.
pub(super) fn unshare_mounts(flags: UnshareFlags) -> io::Result<()> {
    sys::unshare(flags | UnshareFlags::NEWNS)?;
    let one_way = MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC;
    Ok(mount_change(c"/", one_way)?)
}
