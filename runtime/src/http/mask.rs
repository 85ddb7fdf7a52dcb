//! Takes a request's keys out of a server's errors. Some servers quote the key that they refuse,
//! and the core would print that and journal it.
//!
//! Nothing else is touched. A placeholder key such as `ollama`, or a header that is no key at all,
//! may well be a word of a successful reply, and that must arrive as it was sent. So a body is
//! judged a message at a time, and each is held back until it is whole.

use memchr::memmem;
use serde_json::Value;

/// A shorter word would be found in too much ordinary text.
const SHORTEST_KEY: usize = 4;
/// The most bytes of a message that are held. The core refuses one that long without quoting it.
const HELD_LIMIT: usize = 33 << 20;
const BOM: &[u8] = b"\xef\xbb\xbf";

/// The keys of one request, each of which is replaced by `[key]`.
#[derive(Default)]
pub(super) struct Mask {
    keys: Vec<String>,
}

impl Mask {
    /// Takes note of a header value that was expanded from a template. In `Bearer x` and its like,
    /// the key is the last word.
    pub(super) fn add_header(&mut self, value: &str) {
        self.add_key(value.split_whitespace().last().unwrap_or_default());
    }

    pub(super) fn add_key(&mut self, word: &str) {
        if word.len() >= SHORTEST_KEY {
            self.keys.push(word.into());
            // Some JSON writers escape a slash, and base64 has slashes.
            if word.contains('/') {
                self.keys.push(word.replace('/', r"\/"));
            }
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

    fn is_in(&self, bytes: &[u8]) -> bool {
        let mut keys = self.keys.iter();
        keys.any(|key| memmem::find(bytes, key.as_bytes()).is_some())
    }

    /// How much of some text can be passed on without splitting a key. Its end may be the start of
    /// one, which the next piece would complete.
    fn safe_cut(&self, bytes: &[u8]) -> usize {
        let longest = self.keys.iter().map(String::len).max().unwrap_or(0);
        let spans = |cut: usize| {
            (cut.saturating_sub(longest)..cut).any(|start| {
                let rest = &bytes[start..];
                self.keys.iter().map(String::as_bytes).any(|key| {
                    start + key.len() > cut && (rest.starts_with(key) || key.starts_with(rest))
                })
            })
        };
        (0..=bytes.len())
            .rev()
            .find(|&cut| !spans(cut))
            .unwrap_or(0)
    }

    /// Like [`Mask::text`], for bytes that may be cut inside a character.
    fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let mut masked = Vec::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            masked.extend_from_slice(self.text(chunk.valid()).as_bytes());
            masked.extend_from_slice(chunk.invalid());
        }
        masked
    }
}

/// Masks the errors in one response's body, wherever its pieces are cut.
pub(super) struct BodyMask<'a> {
    mask: &'a Mask,
    kind: Kind,
    /// Whether the request asked for an event stream alone, so that a document is an error page.
    expects_events: bool,
    /// The start of a message, or of a key.
    held: Vec<u8>,
}

/// What a body is. Servers label theirs wrongly, so that of a success is told by its first byte.
#[derive(Clone, Copy)]
enum Kind {
    /// Only white space has come.
    Undecided,
    /// All of it is error text.
    Error,
    /// One JSON message.
    Document,
    /// Server-sent events, each a message.
    Events,
}

impl<'a> BodyMask<'a> {
    pub(super) fn new(mask: &'a Mask, is_success: bool, expects_events: bool) -> BodyMask<'a> {
        BodyMask {
            mask,
            kind: if is_success {
                Kind::Undecided
            } else {
                Kind::Error
            },
            expects_events,
            held: Vec::new(),
        }
    }

    /// Takes the next piece, and gives what can be passed on. That may be nothing.
    pub(super) fn push(&mut self, piece: Vec<u8>, is_last: bool) -> Vec<u8> {
        if self.mask.keys.is_empty() {
            return piece;
        }
        let known = self.held.len();
        if known == 0 {
            self.held = piece;
        } else {
            self.held.extend(piece);
        }
        if matches!(self.kind, Kind::Undecided) {
            self.kind = self.decide();
        }
        let ready = match self.kind {
            _ if is_last || self.held.len() > HELD_LIMIT => self.held.len(),
            Kind::Undecided | Kind::Document => 0,
            Kind::Error => self.mask.safe_cut(&self.held),
            Kind::Events => end_of_events(&self.held, known),
        };
        if ready == 0 {
            return Vec::new();
        }
        let rest = self.held.split_off(ready);
        let ready = std::mem::replace(&mut self.held, rest);
        self.errors_masked(ready)
    }

    fn decide(&self) -> Kind {
        let start = self.held.strip_prefix(BOM).unwrap_or(&self.held);
        match start.trim_ascii_start().first() {
            None => Kind::Undecided,
            Some(_) if BOM.starts_with(start) => Kind::Undecided,
            Some(b'{' | b'[') if !self.expects_events => Kind::Document,
            Some(b'{' | b'[' | b'<' | b'"') => Kind::Error,
            Some(_) => Kind::Events,
        }
    }

    fn errors_masked(&self, bytes: Vec<u8>) -> Vec<u8> {
        match self.kind {
            _ if !self.mask.is_in(&bytes) => bytes,
            Kind::Document if is_successful_message(&bytes) => bytes,
            Kind::Undecided | Kind::Error | Kind::Document => self.mask.bytes(&bytes),
            Kind::Events => {
                let mut masked = Vec::with_capacity(bytes.len());
                for event in events(&bytes) {
                    if !self.mask.is_in(event) || is_successful_event(event) {
                        masked.extend_from_slice(event);
                    } else {
                        masked.extend(self.mask.bytes(event));
                    }
                }
                masked
            }
        }
    }
}

/// Whether two bytes end one line and then a blank one, in any of the three line endings.
fn is_blank_line(pair: &[u8]) -> bool {
    matches!(pair, b"\n\n" | b"\n\r" | b"\r\r")
}

/// The length of the whole events in `bytes`, of which the first `known` are known to hold none.
fn end_of_events(bytes: &[u8], known: usize) -> usize {
    let from = known.saturating_sub(1);
    let found = bytes[from..].windows(2).rposition(is_blank_line);
    found.map_or(0, |at| from + at + 2)
}

fn events(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let end = bytes.windows(2).position(is_blank_line);
        let (event, rest) = bytes.split_at(end.map_or(bytes.len(), |at| at + 2));
        bytes = rest;
        (!event.is_empty()).then_some(event)
    })
}

/// An event without data only sets an id or keeps the line open. A line that is no field of an
/// event is what some server had to say in place of one.
fn is_successful_event(event: &[u8]) -> bool {
    let mut data = Vec::new();
    for line in event.split(|byte| matches!(byte, b'\n' | b'\r')) {
        let line = line.strip_prefix(BOM).unwrap_or(line);
        let fields: [&[u8]; 4] = [b"id:", b"event:", b"retry:", b":"];
        if let Some(more) = line.strip_prefix(b"data:") {
            data.extend_from_slice(more);
            data.push(b'\n');
        } else if !line.is_empty() && !fields.iter().any(|field| line.starts_with(field)) {
            return false;
        }
    }
    data.trim_ascii().is_empty() || is_successful_message(&data)
}

/// Whether a message is JSON that tells of no error.
fn is_successful_message(message: &[u8]) -> bool {
    match serde_json::from_slice(message.strip_prefix(BOM).unwrap_or(message)) {
        Ok(Value::Array(batch)) => !batch.iter().any(is_error),
        Ok(message) => !is_error(&message),
        Err(_) => false,
    }
}

/// The last two are how OpenAI's Responses API says it.
fn is_error(message: &Value) -> bool {
    !message["error"].is_null()
        || message["type"] == "error"
        || !message["response"]["error"].is_null()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What arrives of a body, which must be the same however it is cut.
    fn relayed(is_success: bool, expects_events: bool, body: &str) -> String {
        let mut mask = Mask::default();
        mask.add_header("Bearer acme/a");
        let whole = BodyMask::new(&mask, is_success, expects_events).push(body.into(), true);
        for size in 1..body.len() {
            let mut cut = BodyMask::new(&mask, is_success, expects_events);
            let pieces = body.as_bytes().chunks(size);
            let mut arrived: Vec<u8> = pieces
                .flat_map(|piece| cut.push(piece.into(), false))
                .collect();
            arrived.extend(cut.push(Vec::new(), true));
            assert_eq!(arrived, whole, "in pieces of {size}");
        }
        String::from_utf8(whole).unwrap()
    }

    #[test]
    fn a_success_arrives_unchanged() {
        for body in [
            r#"{"result": {"text": "acme/a", "error": "none"}, "error": null}"#,
            "\u{feff} {\n  \"result\": [\n    \"acme/a\"\n  ]\n}\n",
            "id: acme/a\n\n: acme/a\r\n\r\ndata: {\"text\": \"\\\"error\\\" acme/a\"}\n\n",
            "event: message\r\ndata: {\"result\":\r\ndata: \"acme/a\"}\r\n\r\n",
        ] {
            assert_eq!(relayed(true, false, body), body);
        }
    }

    #[test]
    fn an_error_is_masked_whatever_the_status() {
        for body in [
            "{\n  \"error\": {\n    \"message\": \"acme/a\"\n  }\n}",
            r#"[{"error": "acme\/a"}]"#,
            "<p>\nacme/aacme/a acme/</p>",
            "no such key 漢: acme/a",
            "data: {\"error\":\ndata: \"acme/a\"}\n\n",
            "data: {\"type\": \"error\", \"message\": \"acme/a\"}\r\r",
            "data: {\"response\": {\"error\": {\"message\": \"acme/a\"}}}",
            "event: error\ndata: acme/a\n\n",
        ] {
            let masked = body.replace("acme/a", "[key]").replace(r"acme\/a", "[key]");
            assert_eq!(relayed(true, false, body), masked);
            assert_eq!(relayed(false, false, body), masked);
        }
    }

    #[test]
    fn only_the_event_that_fails_is_masked() {
        let body = "data: {\"text\": \"acme/a\"}\n\ndata: {\"error\": \"acme/a\"}\n\n";
        let masked = "data: {\"text\": \"acme/a\"}\n\ndata: {\"error\": \"[key]\"}\n\n";
        assert_eq!(relayed(true, true, body), masked);
    }

    #[test]
    fn a_document_in_place_of_a_stream_is_an_error() {
        let body = r#"{"message": "acme/a"}"#;
        assert_eq!(relayed(true, true, body), r#"{"message": "[key]"}"#);
    }

    #[test]
    fn a_whole_message_is_not_held_back() {
        let mut mask = Mask::default();
        mask.add_header("secret");
        let mut events = BodyMask::new(&mask, true, true);
        assert_eq!(
            events.push(b"data: 1\n\ndata".into(), false),
            b"data: 1\n\n"
        );
        let mut error = BodyMask::new(&mask, false, true);
        assert_eq!(
            error.push(b"{\"error\": 1}".into(), false),
            b"{\"error\": 1}"
        );
    }
}
