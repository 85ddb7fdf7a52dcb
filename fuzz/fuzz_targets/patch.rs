//! What stands between a patch's first line and its last.

#![no_main]

use bingo_proptests::fuzz;

libfuzzer_sys::fuzz_target!(|body: &str| {
    fuzz::patch(body);
});
