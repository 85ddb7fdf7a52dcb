//! Ctrl-Z while a line is read, when the terminal itself sends no signal.

use std::mem::MaybeUninit;
use std::ptr::null_mut;

/// Stops the whole job, and returns only once it has been continued.
///
/// A signal to the group goes to the main thread, and this one would run on for a moment. So it
/// keeps one pending for itself, which SIGCONT discards if the other has stopped it first.
pub(crate) fn until_continued() {
    let mut signals = MaybeUninit::<libc::sigset_t>::uninit();
    let signals = signals.as_mut_ptr();
    // SAFETY: `sigemptyset` fills the set before it is read, and the rest take plain numbers.
    unsafe {
        libc::sigemptyset(signals);
        libc::sigaddset(signals, libc::SIGTSTP);
        libc::pthread_sigmask(libc::SIG_BLOCK, signals, null_mut());
        libc::raise(libc::SIGTSTP);
        libc::kill(0, libc::SIGTSTP);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, signals, null_mut());
    }
}
