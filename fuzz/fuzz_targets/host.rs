//! A host's stdin: any lines in place of stream-json, which must break no invariant.

#![no_main]

use bingo_proptests::fuzz;

libfuzzer_sys::fuzz_target!(|lines: &[u8]| fuzz::host_lines(lines));
