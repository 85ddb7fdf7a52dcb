//! Takes a request's keys out of what the server sends back. Some servers quote the key that they
//! refuse, and the core would print that and journal it.

use memchr::memmem;

/// A shorter word would be found in too much ordinary text.
const SHORTEST_KEY: usize = 4;

/// The keys of one request, each of which is replaced by `[key]`.
#[derive(Default)]
pub(super) struct Mask {
    keys: Vec<String>,
}

impl Mask {
    /// Takes note of a header value that was expanded from a template. In `Bearer x` and its like,
    /// the key is the last word.
    pub(super) fn add_header(&mut self, value: &str) {
        if let Some(word) = value.split_whitespace().last()
            && word.len() >= SHORTEST_KEY
        {
            self.keys.push(word.into());
        }
    }

    /// Masks every key, wherever it is in the text.
    pub(super) fn text(&self, text: &str) -> String {
        let mut masked = text.to_owned();
        for key in &self.keys {
            masked = masked.replace(key, "[key]");
        }
        masked
    }

    /// Masks lines of a body: all of them if the status was not 2xx, and otherwise those that look
    /// like an error. A placeholder key such as `ollama` may be a word of the model's answer too,
    /// and that must stay as it is.
    pub(super) fn errors(&self, lines: Vec<u8>, is_success: bool) -> Vec<u8> {
        if !self.keys.iter().any(|key| contains(&lines, key)) {
            return lines;
        }
        let mut masked = Vec::with_capacity(lines.len());
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            if !is_success || looks_like_error(line) {
                masked.extend_from_slice(self.text(&String::from_utf8_lossy(line)).as_bytes());
            } else {
                masked.extend_from_slice(line);
            }
        }
        masked
    }
}

/// Whether a line has `"error"` in it, or starts as HTML or a JSON string does.
fn looks_like_error(line: &[u8]) -> bool {
    contains(line, "\"error\"") || matches!(line.trim_ascii_start(), [b'<' | b'"', ..])
}

fn contains(bytes: &[u8], word: &str) -> bool {
    memmem::find(bytes, word.as_bytes()).is_some()
}
