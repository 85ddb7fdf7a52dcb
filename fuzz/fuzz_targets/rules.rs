//! The value of `--allowed-tools`, which must never override a deny rule.

#![no_main]

use bingo_proptests::fuzz;

libfuzzer_sys::fuzz_target!(|rules: &str| fuzz::rules(rules));
