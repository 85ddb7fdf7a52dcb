//! A server's challenge, and the metadata that it leads to.

#![no_main]

use bingo_proptests::fuzz;

libfuzzer_sys::fuzz_target!(|text: &str| fuzz::oauth(text));
