//! Lets a change that works on UTF-8 be made to a file in UTF-16. Only a byte-order mark shows that
//! a file is one: no encoding is guessed.

use encoding_rs::{Encoding, UTF_8, UTF_16LE};

use super::{Change, Changed, Miss};
use crate::prelude::*;

/// The encoding of a file that is not to be taken as bytes.
fn encoding_of(file: &[u8]) -> Option<&'static Encoding> {
    let (encoding, _) = Encoding::for_bom(file)?;
    (encoding != UTF_8).then_some(encoding)
}

/// A file as a diff shows it.
pub(super) fn shown(file: &[u8]) -> alloc::borrow::Cow<'_, [u8]> {
    match encoding_of(file) {
        Some(encoding) => encoding.decode(file).0.into_owned().into_bytes().into(),
        None => file.into(),
    }
}

pub(super) fn apply(change: &dyn Change, old: Option<&[u8]>) -> Result<Changed, Miss> {
    let Some((file, encoding)) = old.zip(old.and_then(encoding_of)) else {
        return change.apply(old);
    };
    let (text, is_malformed) = encoding.decode_without_bom_handling(file);
    let is_whole = change.texts().0.is_none();
    if is_malformed && !is_whole {
        return Err("it starts as UTF-16 and is not valid, so an edit would damage it.".into());
    }
    let Changed { bytes, report } = change.apply(Some(text.as_bytes()))?;
    let text = String::from_utf8_lossy(&bytes);
    let units = text
        .strip_prefix('\u{feff}')
        .unwrap_or(&text)
        .encode_utf16();
    let to_bytes = if encoding == UTF_16LE {
        u16::to_le_bytes
    } else {
        u16::to_be_bytes
    };
    let bytes = [0xfeff]
        .into_iter()
        .chain(units)
        .flat_map(to_bytes)
        .collect();
    Ok(Changed { bytes, report })
}
