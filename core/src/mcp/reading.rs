//! Finds the messages in what a server wrote: a line, an event's data or a body.
//!
//! Servers print logs among their messages, sometimes on the same line, and write JSON that
//! serde_json refuses, such as `NaN` or half a surrogate pair. Text with no `"jsonrpc":` in it is a
//! log. Any other may be an answer, so it is either read or reported as unreadable, and nobody is
//! left to wait for it. Nothing is repaired, since a guess could change what a tool said.

use super::transport::Incoming;
use crate::prelude::*;

/// The key that every message has.
const MARKER: &str = "\"jsonrpc\"";
/// How bingo's requests to a server start. Amid other text, such a request is the server's log of
/// it.
const OWN_REQUESTS: [&str; 6] = [
    "initialize",
    "server/",
    "subscriptions/",
    "tools/",
    "prompts/",
    "resources/",
];

/// What the bytes hold, in order. A log holds nothing.
pub(super) fn read(bytes: &[u8]) -> Vec<Incoming> {
    let text = String::from_utf8_lossy(bytes);
    let error = match serde_json::from_str(&text) {
        Ok(message) => return vec![Incoming::Message(message)],
        Err(error) => error,
    };
    let mut found = Vec::new();
    let mut unclaimed = count_markers(&text);
    let mut rest = &*text;
    while unclaimed > 0
        && let Some(start) = find_object(rest)
    {
        let (length, outline) = outline(&rest[start..]);
        let (object, after) = rest[start..].split_at(length);
        rest = after;
        let markers = count_markers(object);
        if markers > 0 {
            unclaimed = unclaimed.saturating_sub(markers);
            found.extend(read_object(object, &outline));
        }
    }
    // Such as the second half of a message with a raw newline in it.
    if unclaimed > 0 {
        found.push(unreadable(None, &error));
    }
    found
}

fn read_object(object: &str, outline: &[u8]) -> Option<Incoming> {
    let message: Value = match serde_json::from_str(object) {
        Ok(message) => message,
        Err(error) => {
            let outline: Value = serde_json::from_slice(outline).unwrap_or_default();
            // With a second marker, one message may have been written into the middle of another.
            if outline["jsonrpc"].is_null() || count_markers(object) > 1 {
                return Some(unreadable(None, &error));
            }
            if !outline["method"].is_string() {
                return Some(unreadable(outline["id"].as_u64(), &error));
            }
            // The outline is enough to answer a request, if only with an error.
            outline
        }
    };
    let method = message["method"].as_str().unwrap_or_default();
    let is_echo = OWN_REQUESTS.iter().any(|own| method.starts_with(own));
    (!is_echo).then_some(Incoming::Message(message))
}

fn unreadable(tag: Option<u64>, error: &serde_json::Error) -> Incoming {
    let why = format!("its answer is not JSON that bingo can read ({error}); it may have acted");
    Incoming::Unreadable { tag, why }
}

fn count_markers(text: &str) -> usize {
    let after_each = text.split(MARKER).skip(1);
    after_each
        .filter(|after| after.trim_start().starts_with(':'))
        .count()
}

/// Where the first brace is that a key follows.
fn find_object(text: &str) -> Option<usize> {
    let mut braces = text.match_indices('{').map(|(at, _)| at);
    braces.find(|at| text[at + 1..].trim_start().starts_with('"'))
}

/// The length of the object that `text` starts with, and its outline: the same object with `null`
/// for each list and object in it. If it never closes, the outline ends at its last whole member.
fn outline(text: &str) -> (usize, Vec<u8>) {
    let mut outline = Vec::new();
    let mut whole_members = 0;
    let mut depth = 0_usize;
    let mut is_in_string = false;
    let mut is_escaped = false;
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' if is_in_string => is_escaped = true,
            b'"' => is_in_string = !is_in_string,
            _ if is_in_string => {}
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => {
                outline.push(byte);
                return (at + 1, outline);
            }
            b'}' | b']' => {
                depth -= 1;
                if depth == 1 {
                    outline.extend(b"null");
                }
                continue;
            }
            b',' if depth == 1 => whole_members = outline.len(),
            _ => {}
        }
        if depth == 1 {
            outline.push(byte);
        }
    }
    outline.truncate(whole_members);
    outline.push(b'}');
    (text.len(), outline)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is found in `text`, each in a word or two.
    fn found(text: &str) -> Vec<String> {
        let describe = |incoming| match incoming {
            Incoming::Message(message) => match message["method"].as_str() {
                Some(method) => method.into(),
                None => format!("answer {}", message["id"]),
            },
            Incoming::Unreadable { tag: Some(tag), .. } => format!("fail {tag}"),
            _ => "fail all".into(),
        };
        read(text.as_bytes()).into_iter().map(describe).collect()
    }

    #[test]
    fn an_unreadable_answer_fails_its_own_request_wherever_its_id_is() {
        let deep = "[".repeat(500) + &"]".repeat(500);
        for value in ["NaN", "-Infinity", r#""\udc00 \"}""#, "\"\t\"", &deep] {
            let result = format!(r#""result": {{"id": 9, "value": {value}}}"#);
            let id_first = format!(r#"{{"jsonrpc": "2.0", "id": 4, {result}}}"#);
            let id_last = format!(r#"50% {{{result}, "jsonrpc": "2.0", "id": 4}}"#);
            assert_eq!(found(&id_first), ["fail 4"], "{value}");
            assert_eq!(found(&id_last), ["fail 4"], "{value}");
        }
        assert_eq!(found(r#"{"jsonrpc":"2.0","id":4,"result":{"a"#), ["fail 4"]);
    }

    #[test]
    fn messages_are_picked_out_of_other_text() {
        let good = r#"{"jsonrpc":"2.0","id":1,"result":{}}"#;
        let bad = r#"{"jsonrpc":"2.0","id":2,"result":{"a":NaN}}"#;
        let noisy = format!("[=> ] \"漢 {{step}} {{\"id\": 3}}\r{good} done");
        assert_eq!(found(&noisy), ["answer 1"]);
        assert_eq!(found(&format!("{good}{good}")), ["answer 1"; 2]);
        assert_eq!(found(&format!("[{bad},{good}]")), ["fail 2", "answer 1"]);
    }

    #[test]
    fn what_may_be_any_answer_fails_all() {
        for text in [
            r#"second line"}]},"jsonrpc":"2.0","id":4}"#,
            r#"  "jsonrpc" : "2.0","#,
            r#"{"jsonrpc":"2.0","result":{"text":"a " b"},"id":4}"#,
            r#"{"jsonrpc":"2.0","method":"log","params":{"jsonrpc":"2.0","id":4,"result":{}}"#,
        ] {
            assert_eq!(found(text), ["fail all"], "{text}");
        }
    }

    #[test]
    fn logs_requests_and_notifications_fail_nothing() {
        for log in [
            "{'id': 4, 'jsonrpc': '2.0'}",
            r#"{"id": 4, "loss": NaN}"#,
            r#"this server speaks "jsonrpc""#,
            r#"got {"jsonrpc":"2.0","id":4,"method":"tools/call","params":{}}"#,
            r#"got {"jsonrpc":"2.0","id":4,"method":"tools/call","par..."#,
        ] {
            assert_eq!(found(log), [""; 0], "{log}");
        }
        let ping = r#"{"jsonrpc":"2.0","id":4,"method":"ping","params":{"a":NaN}}"#;
        assert_eq!(found(ping), ["ping"]);
    }
}
