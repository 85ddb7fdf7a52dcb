//! A journal's lines after its header. It must reopen, or be reported and left as it is.

#![no_main]

use bingo_proptests::fuzz;

libfuzzer_sys::fuzz_target!(|lines: &[u8]| fuzz::journal(lines));
