//! The text of a skill, an agent, a rule and a settings file, none of which may fail a run.

#![no_main]

use bingo_proptests::fuzz;

libfuzzer_sys::fuzz_target!(|text: &str| fuzz::project(text));
