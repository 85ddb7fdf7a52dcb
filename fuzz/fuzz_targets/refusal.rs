//! A provider's error. The text is its message, from which waits, limits and complaints are read.

#![no_main]

use bingo_proptests::fuzz;

libfuzzer_sys::fuzz_target!(|message: &str| {
    fuzz::refusal(400, message);
    fuzz::refusal(429, message);
});
