//! The conversions that take a library which needs `std`.

use crate::prelude::*;

/// A smaller copy of an image, with its shape kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scale {
    /// A regular file.
    pub path: String,
    /// The most pixels that a side may have. Each is tried in turn, as PNG and then as JPEG.
    pub sides: Vec<u32>,
    /// The first copy that has no more bytes than this is the result.
    pub bytes: u64,
}

/// A web page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Html {
    /// Its source, which may be cut short.
    pub text: String,
}
