//! A JSON-RPC client's stdin, once it has a session. No line may end the server.

#![no_main]

use bingo_proptests::fuzz;

libfuzzer_sys::fuzz_target!(|lines: &[u8]| fuzz::rpc_lines(lines));
