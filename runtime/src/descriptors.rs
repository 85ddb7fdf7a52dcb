//! Room for the many descriptors of a server: each of its sessions holds a journal and a
//! connection.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::{Resource, getrlimit, setrlimit};

/// Growing the table of descriptors takes milliseconds, which a run with only a few should not pay.
static EXPECTS_MANY: AtomicBool = AtomicBool::new(false);

/// Raises the soft limit on open files as far as is useful and allowed. It never lowers it.
pub(crate) fn expect_many() {
    const WANTED: u64 = 1 << 16;
    // In an `Rlimit`, `None` is no limit.
    let mut limit = getrlimit(Resource::Nofile);
    let allowed = limit.maximum.unwrap_or(WANTED).min(WANTED);
    limit.current = limit.current.map(|soft| soft.max(allowed));
    let is_raised = setrlimit(Resource::Nofile, limit).is_ok();
    EXPECTS_MANY.store(is_raised, Ordering::Relaxed);
}

/// Moves a descriptor out of the first 1,024, if it can, to leave those to curl. A curl built
/// without this workspace's Cargo config waits with `select`, and can use no others.
pub(crate) fn move_above_select_limit<T: From<OwnedFd> + AsFd>(file: T) -> T {
    if !EXPECTS_MANY.load(Ordering::Relaxed) {
        return file;
    }
    rustix::io::fcntl_dupfd_cloexec(&file, libc::FD_SETSIZE as i32).map_or(file, T::from)
}
