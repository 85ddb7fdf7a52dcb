//! A file that is read and edited, as text and as a notebook.

#![no_main]

use bingo_proptests::fuzz;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    fuzz::files(bytes);
});
