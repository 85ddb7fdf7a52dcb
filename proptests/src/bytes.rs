//! Searches in bytes that need not be text. The checks look through every body and every append, so
//! this is much of what a case costs.

use memchr::memmem;

pub(crate) fn contains(bytes: &[u8], words: &str) -> bool {
    memmem::find(bytes, words.as_bytes()).is_some()
}

pub(crate) fn count(bytes: &[u8], words: &str) -> usize {
    memmem::find_iter(bytes, words).count()
}

pub(crate) fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', bytes).chain([bytes.len()]);
    ends.map(move |end| &bytes[std::mem::replace(&mut start, end + 1)..end])
}
