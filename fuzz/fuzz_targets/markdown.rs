//! An answer on its way to a terminal. No letter of it may be lost.

#![no_main]

use bingo_proptests::fuzz;

libfuzzer_sys::fuzz_target!(|text: &str| fuzz::markdown(text));
