//! The words of a command, for the table of programs and the expansion of globs.

#![no_main]

use bingo_proptests::fuzz;

libfuzzer_sys::fuzz_target!(|words: &str| fuzz::programs(words));
