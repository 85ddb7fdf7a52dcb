//! The whole machine: the bytes are the dice of a simulated run.

#![no_main]

use bingo_proptests::check_case;

libfuzzer_sys::fuzz_target!(|rolls: &[u8]| check_case(rolls));
