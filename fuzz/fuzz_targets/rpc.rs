//! A JSON-RPC client's stdin.

#![no_main]

use bingo_proptests::fuzz;

libfuzzer_sys::fuzz_target!(|lines: &[u8]| fuzz::rpc_lines(lines));
