//! A transcript as an SDK may leave it. It must resume, and none of its calls may run.

#![no_main]

use bingo_proptests::fuzz;

libfuzzer_sys::fuzz_target!(|lines: &[u8]| fuzz::transcript(lines));
