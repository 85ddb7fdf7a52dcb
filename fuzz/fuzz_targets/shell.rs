//! A line for the shell splitter.

#![no_main]

use bingo_proptests::fuzz;

libfuzzer_sys::fuzz_target!(|line: &str| fuzz::shell(line));
