//! Room for the many descriptors of a server: each of its sessions holds a journal and a
//! connection.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Growing the table of descriptors takes milliseconds, which a run with only a few should not pay.
static EXPECTS_MANY: AtomicBool = AtomicBool::new(false);

pub(crate) fn expect_many() {
    const WANTED: u64 = 1 << 16;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.map(|soft| soft.max(maximum.unwrap_or(WANTED).min(WANTED)));
    EXPECTS_MANY.store(
        setrlimit(Resource::Nofile, Rlimit { current, maximum }).is_ok(),
        Ordering::Relaxed,
    );
}

/// Moves a descriptor out of the first 1,024. A curl built without this workspace's Cargo config
/// can use no others.
pub(crate) fn move_above_select_limit<T: From<OwnedFd> + AsFd>(file: T) -> T {
    if !EXPECTS_MANY.load(Ordering::Relaxed) {
        return file;
    }
    rustix::io::fcntl_dupfd_cloexec(&file, libc::FD_SETSIZE as i32).map_or(file, T::from)
}
