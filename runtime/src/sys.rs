//! All of the runtime's `unsafe` code: the calls that `rustix` has no safe form of, and what runs
//! in a child before its program does.
//!
//! Between `fork` and `exec` a child has only one of bingo's threads, and another may have held a
//! lock. So what runs there must make only system calls: it allocates nothing, and takes no lock.

#![expect(unsafe_code, reason = "this is the one file that may have it")]

use std::os::unix::process::CommandExt;
use std::process::Command;

/// Whether SIGHUP was ignored from the start, as under `nohup`.
pub(crate) fn ignores_hangup() -> bool {
    // SAFETY: an all-zero `sigaction` is valid, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Starts the child in a new session, which is a new group too.
pub(crate) fn start_in_new_session(command: &mut Command) {
    // SAFETY: the closure is one system call.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
}

#[cfg(target_os = "linux")]
pub(crate) mod linux {
    use std::io;
    use std::os::fd::{AsRawFd, BorrowedFd};

    use rustix::net::{AddressFamily, SocketType, socket};
    use rustix::thread::{UnshareFlags, unshare_unsafe};

    use super::{Command, CommandExt};
    use crate::sandbox::ChildStep;

    /// Has the child take a step before it runs its program. If the step fails, it does not start.
    pub(crate) fn before_exec(command: &mut Command, mut step: ChildStep) {
        // SAFETY: a `ChildStep` is made beforehand with all that it needs, and makes only system
        // calls.
        unsafe { command.pre_exec(move || step.take()) };
    }

    /// Ends a child that was forked only to take a step.
    pub(crate) fn exit_child() -> ! {
        // SAFETY: `_exit` runs no handler and flushes nothing.
        unsafe { libc::_exit(0) }
    }

    /// Moves the calling thread to new namespaces.
    pub(crate) fn unshare(namespaces: UnshareFlags) -> io::Result<()> {
        // SAFETY: only `FILES` could leave another thread's descriptors dangling.
        Ok(unsafe { unshare_unsafe(namespaces - UnshareFlags::FILES) }?)
    }

    /// Makes a mount read-only, with all the mounts below it.
    pub(crate) fn make_read_only(mount: BorrowedFd) -> io::Result<()> {
        let flags = libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;
        // SAFETY: an all-zero `mount_attr` changes nothing. The path is a C string, the size is
        // that of the attributes, and the kernel only reads both.
        check(unsafe {
            let mut change: libc::mount_attr = std::mem::zeroed();
            change.attr_set = libc::MOUNT_ATTR_RDONLY;
            let (fd, path, size) = (mount.as_raw_fd(), c"".as_ptr(), size_of_val(&change));
            libc::syscall(libc::SYS_mount_setattr, fd, path, flags, &change, size)
        })
    }

    /// Brings up the loopback interface, which is down in a new network namespace.
    pub(crate) fn raise_loopback() -> io::Result<()> {
        let socket = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
        // SAFETY: an all-zero `ifreq` is valid, and leaves a NUL after the name. `SIOCSIFFLAGS`
        // only reads the name and the flags.
        check(unsafe {
            let mut request: libc::ifreq = std::mem::zeroed();
            request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
            request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
            libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request).into()
        })
    }

    fn check(returned: libc::c_long) -> io::Result<()> {
        match returned {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }
}
