//! Helpers that know nothing of bingo: text, paths, and framing a stream of bytes.

pub(crate) mod lines;
pub(crate) mod path;
pub(crate) mod screen;
pub(crate) mod sse;
pub(crate) mod text;
