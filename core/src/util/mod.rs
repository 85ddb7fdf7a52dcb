//! Helpers that know nothing of bingo: text, JSON, hashes, paths, and framing a stream of bytes.

pub(crate) mod hash;
pub(crate) mod json;
pub(crate) mod lines;
pub(crate) mod path;
pub(crate) mod screen;
pub(crate) mod sse;
pub(crate) mod text;
