//! Helpers that know nothing of bingo: text, paths, and framing a stream of bytes.

pub mod lines;
pub mod path;
pub mod sse;
pub mod text;
