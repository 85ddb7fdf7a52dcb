//! Reads whole files as text, in the encodings that people save them in.

use std::borrow::Cow;
use std::fs::{File, Metadata};
use std::io::Read;

use bingo_core::io::{Failure, Outcome, ReadTexts, Returned};

use super::{open_found, open_regular};
use crate::{failure, invalid};

/// Reads a file as UTF-8, unless a byte-order mark names another encoding. Bad bytes are replaced.
pub(crate) fn read_text(path: &str, limit: u64) -> Outcome {
    text_at(path, limit).map(Returned::Text)
}

pub(crate) fn text_at(path: &str, limit: u64) -> Result<String, Failure> {
    text_of(open_regular(path)?, limit)
}

/// A file that fails costs only its own text.
pub(crate) fn read_texts(read: &ReadTexts) -> Outcome {
    let mut room = read.total;
    let mut texts = Vec::new();
    for path in &read.paths {
        let text = open_found(path).and_then(|file| text_of(file, read.limit));
        texts.push(text.and_then(|text| {
            let too_many = || invalid(format!("the files are over {} bytes in all", read.total));
            room = room.checked_sub(text.len() as u64).ok_or_else(too_many)?;
            Ok(text)
        }));
    }
    Ok(Returned::Texts(texts))
}

fn text_of((file, found): (File, Metadata), limit: u64) -> Result<String, Failure> {
    Ok(to_text(&read_all(file, found.len(), limit)?).into())
}

/// A file over the limit is an error, not cut short. `size` is only a hint.
pub(crate) fn read_all(file: File, size: u64, limit: u64) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::with_capacity(size.min(limit) as usize + 1);
    file.take(limit + 1)
        .read_to_end(&mut bytes)
        .map_err(failure)?;
    if bytes.len() as u64 > limit {
        return Err(invalid(format!("it is over the limit of {limit} bytes")));
    }
    Ok(bytes)
}

pub(crate) fn to_text(bytes: &[u8]) -> Cow<'_, str> {
    let (text, _encoding, _had_errors) = encoding_rs::UTF_8.decode(bytes);
    text
}
