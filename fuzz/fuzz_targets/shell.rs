//! A line for the shell splitter, which must not hide a command from the rules.

#![no_main]

use bingo_proptests::fuzz;

libfuzzer_sys::fuzz_target!(|line: &str| fuzz::shell(line));
