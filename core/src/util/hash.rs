//! SHA-256, whole or as a short fingerprint.

use sha2::{Digest, Sha256};

use crate::prelude::*;

pub(crate) fn sha256(bytes: &[u8]) -> [u8; 32] {
    Sha256::digest(bytes).into()
}

/// The first `digits` hex digits of a text's SHA-256.
pub(crate) fn fingerprint(text: &str, digits: usize) -> String {
    let mut hex = digest(text.as_bytes());
    hex.truncate(digits);
    hex
}

/// The SHA-256 in hex.
pub(crate) fn digest(bytes: &[u8]) -> String {
    sha256(bytes)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}
