//! Puts a session's mounts in its namespace, and keeps them up to date.
//!
//! A mount is on a file and not on a name. When `git config` runs outside, it replaces
//! `.git/config`, and the read-only mount goes with the old file. So before each command the paths
//! are looked at again, and what has changed is mounted anew, over whatever is there.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::fs;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::SystemTime;

use bingo_core::io::{Isolation, Mount, MountKind};
use rustix::fs::{CWD, FileType, Mode, chmod, fstat, mkdir, open, rmdir};
use rustix::io::Errno;
use rustix::mount::{MountFlags, MoveMountFlags, OpenTreeFlags, mount, move_mount, open_tree};
use rustix::process::chdir;
use rustix::thread::UnshareFlags;

use super::ChildStep;
use super::namespaces::{Namespaces, PLACE, unshare_mounts};
use crate::sys::linux as sys;

/// A file's device and inode, and its birth, since an inode's number is used again. `None` for one
/// that cannot be looked at from outside.
type Identity = Option<(u64, u64, Option<SystemTime>)>;

/// What has been mounted, by path, and on which file.
#[derive(Default)]
pub(super) struct Mounted(BTreeMap<String, (MountKind, Identity)>);

/// The step of a child that mounts some paths, and exits.
pub(crate) struct Mounting {
    namespaces: Arc<Namespaces>,
    targets: Vec<Target>,
}

struct Target {
    path: CString,
    /// The path and those above it, outermost first, which an empty mount above it would lack.
    way: Vec<CString>,
    kind: MountKind,
    /// The real files, taken before the child goes where other mounts may hide them.
    source: Option<OwnedFd>,
}

/// Whether `/` is to be read-only. It cannot be mounted over, so that is settled at the start.
pub(super) fn locks_root(isolation: &Isolation) -> bool {
    let opens_root = |mount: &Mount| mount.path == "/" && mount.kind == MountKind::Writable;
    !isolation.mounts.iter().any(opens_root)
}

impl Mounted {
    pub(super) fn update(
        &mut self,
        namespaces: &Arc<Namespaces>,
        mounts: &[Mount],
    ) -> io::Result<()> {
        let mut wanted = BTreeMap::new();
        for mount in mounts.iter().filter(|mount| mount.path != "/") {
            if let Some(identity) = identify(&mount.path) {
                wanted.insert(mount.path.clone(), (mount.kind, identity));
            }
        }
        let mut changed = Vec::new();
        // A directory that the session has given up.
        for (path, (kind, _)) in &self.0 {
            if *kind == MountKind::Writable && !wanted.contains_key(path) {
                changed.push((path, MountKind::ReadOnly));
            }
        }
        for (path, state) in &wanted {
            let is_covered = changed
                .iter()
                .any(|(above, _)| Path::new(path).starts_with(above));
            if is_covered || self.0.get(path) != Some(state) {
                changed.push((path, state.0));
            }
        }
        if !changed.is_empty() {
            let targets = changed.iter().map(|(path, kind)| Target::new(path, *kind));
            run(Mounting {
                namespaces: namespaces.clone(),
                targets: targets.collect::<io::Result<_>>()?,
            })?;
        }
        self.0 = wanted;
        Ok(())
    }
}

/// `None` if nothing is at the path.
fn identify(path: &str) -> Option<Identity> {
    match fs::symlink_metadata(path) {
        Ok(found) => Some(Some((found.dev(), found.ino(), found.created().ok()))),
        // A command could make it accessible again, so it must be mounted all the same.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Some(None),
        Err(_) => None,
    }
}

fn run(mounting: Mounting) -> io::Result<()> {
    // The step exits, so the program is never run.
    let mut command = Command::new("/bin/false");
    command.stdin(Stdio::null());
    sys::before_exec(&mut command, ChildStep::Mount(mounting));
    match command.status()? {
        status if status.success() => Ok(()),
        status => Err(io::Error::other(format!("mounting ended with {status}"))),
    }
}

impl Mounting {
    pub(super) fn take(&mut self) -> io::Result<()> {
        self.namespaces.enter_user()?;
        // Only from a namespace of its own may an ordinary user take a mount.
        unshare_mounts(UnshareFlags::empty())?;
        for target in &mut self.targets {
            if matches!(target.kind, MountKind::Writable | MountKind::ReadOnly) {
                target.source = target.copy()?;
            }
        }
        self.namespaces.enter_others()?;
        for target in &mut self.targets {
            match target.kind {
                MountKind::Writable | MountKind::ReadOnly => {}
                MountKind::Pinned => target.source = target.copy()?,
                MountKind::Private => mount_private(&target.path)?,
                MountKind::Empty => mount_empty(&target.path)?,
                _ => return Err(Errno::NOTSUP.into()),
            }
            target.attach()?;
        }
        sys::exit_child()
    }
}

impl Target {
    fn new(path: &str, kind: MountKind) -> io::Result<Target> {
        let ends = path.match_indices('/').skip(1).map(|(at, _)| at);
        let way = ends
            .chain([path.len()])
            .map(|end| CString::new(&path[..end]));
        Ok(Target {
            path: CString::new(path)?,
            way: way.collect::<Result<_, _>>()?,
            kind,
            source: None,
        })
    }

    /// What is at the path now, as a mount that is not attached anywhere. `None` if it is gone.
    fn copy(&self) -> io::Result<Option<OwnedFd>> {
        let mut flags = OpenTreeFlags::OPEN_TREE_CLONE
            | OpenTreeFlags::OPEN_TREE_CLOEXEC
            | OpenTreeFlags::AT_RECURSIVE;
        let follows = self.kind == MountKind::Writable;
        flags.set(OpenTreeFlags::AT_SYMLINK_NOFOLLOW, !follows);
        let copy = match open_tree(CWD, &self.path, flags) {
            // What the child cannot reach, no command can.
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => return Ok(None),
            copy => copy?,
        };
        let is_directory = FileType::from_raw_mode(fstat(&copy)?.st_mode).is_dir();
        if self.kind == MountKind::ReadOnly || (self.kind == MountKind::Pinned && !is_directory) {
            sys::make_read_only(copy.as_fd())?;
        }
        Ok(Some(copy))
    }

    fn attach(&mut self) -> io::Result<()> {
        let Some(source) = self.source.take() else {
            return Ok(());
        };
        let mut flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH;
        let follows = self.kind == MountKind::Writable;
        flags.set(MoveMountFlags::MOVE_MOUNT_T_SYMLINKS, follows);
        let attach = || move_mount(&source, c"", CWD, &self.path, flags);
        match attach() {
            Err(Errno::NOENT) => {
                for directory in &self.way {
                    let _ = mkdir(directory, Mode::RWXU);
                }
                Ok(attach()?)
            }
            attached => Ok(attached?),
        }
    }
}

fn mount_empty(path: &CStr) -> io::Result<()> {
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    Ok(mount(c"tmpfs", path, c"tmpfs", flags, None)?)
}

/// An overlay, whose writes go to memory. If the kernel refuses one, as it does to an ordinary user
/// over a directory that has mounts in it, the directory is just empty.
fn mount_private(path: &CStr) -> io::Result<()> {
    let real = open(path, PLACE, Mode::empty())?;
    mount_empty(path)?;
    chdir(path)?;
    mkdir(c"upper", Mode::RWXU)?;
    mkdir(c"work", Mode::RWXU)?;
    chmod(c"upper", Mode::from_raw_mode(fstat(&real)?.st_mode))?;
    // No path is in the options, where a comma or a colon would mean something.
    let mut buffer = [0; 128];
    write!(
        buffer.as_mut_slice(),
        "userxattr,upperdir=upper,workdir=work,lowerdir=/proc/self/fd/{}",
        real.as_raw_fd()
    )?;
    let options = CStr::from_bytes_until_nul(&buffer).map_err(|_| Errno::INVAL)?;
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    if mount(c"overlay", path, c"overlay", flags, options).is_err() {
        let _ = (rmdir(c"upper"), rmdir(c"work"));
    }
    Ok(())
}
