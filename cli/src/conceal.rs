//! Keeps the process's environment, and so the providers' keys, from the commands that it starts
//! and from its own tools.
//!
//! Linux shows the block of variables that a process started with in `/proc/PID/environ`, whatever
//! has been unset since. Which variables hold keys is known only once the settings are read, when
//! there are threads, so the whole block is moved and wiped first.

use std::ffi::{CStr, c_char};
use std::ptr;

unsafe extern "C" {
    static mut environ: *mut *mut c_char;
}

/// Leaves `/proc/PID/environ` blank, and closes `/proc/PID/mem` and `ptrace` to all but root. The
/// variables keep their values, for this process and for its children.
///
/// # Safety
///
/// No other thread may exist, and nothing may hold a pointer that `getenv` gave.
pub(crate) unsafe fn environment() {
    // SAFETY: `prctl` takes plain numbers. `environ` is null, or an array of C strings that a null
    // ends, and by the caller's promise nothing else is using it.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong);
        let mut entry = environ;
        while !entry.is_null() && !(*entry).is_null() {
            move_to_heap(&mut *entry);
            entry = entry.add(1);
        }
    }
}

/// # Safety
///
/// `variable` points to a C string that nothing else refers to.
unsafe fn move_to_heap(variable: &mut *mut c_char) {
    let old = *variable;
    // The first block is at the top of the stack. A variable below this frame was put there by a
    // preloaded library: `/proc` does not show it, and it may be read-only.
    if old.addr() < ptr::from_ref(&old).addr() {
        return;
    }
    // SAFETY: the string is copied before it is wiped, and the stack is writable.
    unsafe {
        let copy = CStr::from_ptr(old).to_owned();
        old.write_bytes(0, copy.count_bytes());
        *variable = copy.into_raw();
    }
}
