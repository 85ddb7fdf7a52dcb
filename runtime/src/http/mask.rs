//! Keeps keys out of error text.

use memchr::memmem;

/// Some servers quote the key that they refuse.
pub(super) struct Mask {
    pub keys: Vec<String>,
}

impl Mask {
    pub(super) fn text(&self, text: &str) -> String {
        self.keys
            .iter()
            .fold(text.into(), |text, secret| text.replace(secret, "[key]"))
    }

    /// A placeholder key such as `ollama` may be a word of the model's answer too, and that must
    /// stay as it is.
    pub(super) fn errors(&self, lines: Vec<u8>, is_success: bool) -> Vec<u8> {
        let has = |line: &[u8], word: &str| memmem::find(line, word.as_bytes()).is_some();
        if !self.keys.iter().any(|secret| has(&lines, secret)) {
            return lines;
        }
        let is_error = |line: &[u8]| {
            !is_success
                || has(line, "\"error\"")
                || line.trim_ascii_start().starts_with(b"<")
                || line.trim_ascii_start().starts_with(b"\"")
        };
        let masked = |line: &[u8]| {
            if is_error(line) {
                self.text(&String::from_utf8_lossy(line)).into_bytes()
            } else {
                line.to_vec()
            }
        };
        lines
            .split_inclusive(|&byte| byte == b'\n')
            .flat_map(masked)
            .collect()
    }
}
