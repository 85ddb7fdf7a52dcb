//! A tool call. The text is its name, a space, and its arguments.

#![no_main]

use bingo_proptests::fuzz;

libfuzzer_sys::fuzz_target!(|text: &str| {
    fuzz::mending(text);
});
