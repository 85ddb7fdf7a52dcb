//! An MCP server's stdout, which must not fail a run that can do without the server.

#![no_main]

use bingo_proptests::fuzz;

libfuzzer_sys::fuzz_target!(|lines: &[u8]| fuzz::mcp_server(lines));
