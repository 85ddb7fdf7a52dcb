//! An editor's stdin, once it has a session. No line may end the agent.

#![no_main]

use bingo_proptests::fuzz;

libfuzzer_sys::fuzz_target!(|lines: &[u8]| fuzz::acp_lines(lines));
