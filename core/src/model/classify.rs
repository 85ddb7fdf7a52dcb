//! Turns a server's error into a [`ModelError`].
//!
//! A status alone says too little: a 400 may mean a conversation that is too long, and a 429 a
//! quota that no wait will restore. Servers agree on no codes for these, so their bodies are
//! searched for phrases, all of which are listed here in lower case.

use super::Complaint;
use super::error::{ModelError, RETRY, Recovery};
use super::wait::{self, header};
use crate::frame::Code;
use crate::io::Time;
use crate::prelude::*;
use crate::util::json::to_json;
use crate::util::text::{head, lossy, one_line};

/// A server that asks for a longer wait than this is not waited for.
const MAX_WAIT_MS: u64 = 600_000;

/// The ways in which servers say that a request does not fit the model's window.
const TOO_LONG: &[&str] = &[
    "input tokens exceed",
    "`inputs` tokens",
    "range of input length",
    "prompt exceeds",
    "tokens in the prompt",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "context_length_exceeded",
    "exceed_context_size",
    "request_too_large",
    "context length",
    "context size",
    "context window",
    "context limit",
    "maximum prompt length",
    "maximum model length",
    "reduce the length",
    "exceeds the maximum number of tokens",
    "exceeded model token limit",
];
/// What comes just before the window's size in such an error. The first that fits is used.
const BEFORE_THE_WINDOW: &[&str] = &[
    "\"n_ctx\":",
    "context length is ",
    "context length is only ",
    "context length of ",
    "context size (",
    "context window of ",
    "prompt length is ",
    "tokens allowed (",
    "> ",
];
/// The ways in which servers say that the account has run out of credit.
const QUOTA_SPENT: &[&str] = &[
    "exceeded your current quota",
    "exceeded_current_quota",
    "insufficient_quota",
    "enforced_spend_limit_reached",
    "billing_",
    "credit balance",
];
/// How Google says with a 400 that a key is wrong.
const BAD_KEY: &[&str] = &["pass a valid api key", "api_key_invalid"];

/// The status that an error inside a stream stands for, by the start of its type or code. The first
/// that fits is used.
const STATUS_BY_NAME: &[(&str, u16)] = &[
    ("authentication", 401),
    ("invalid_api_key", 401),
    ("permission", 403),
    ("rate_limit", 429),
    ("too_many_requests", 429),
    ("invalid_", 400),
    ("not_found", 404),
];
/// A smaller number after one of [`BEFORE_THE_WINDOW`] is taken to be something else.
const MIN_WINDOW: u64 = 256;
/// How much of a server's message is shown, since it may be a whole web page.
const MESSAGE_BYTES: usize = 600;

impl ModelError {
    /// An error inside a 200. It is taken for a passing fault unless it says otherwise.
    pub(crate) fn in_stream(data: &[u8]) -> ModelError {
        let body: Value = serde_json::from_slice(data).unwrap_or_default();
        let error = [&body["error"], &body["response"]["error"]]
            .into_iter()
            .find(|error| !error.is_null())
            .unwrap_or(&body);
        let status = implied_status(error).unwrap_or(500);
        let body = to_json(&json!({"error": error}));
        classify("the server reported an error", status, &body).unless_wait_is_long()
    }

    /// A response that is not 2xx. Its headers can overrule what its status and body suggest.
    pub(crate) fn of_status(
        status: u16,
        headers: &[(String, String)],
        body: &[u8],
        now: Time,
    ) -> ModelError {
        let ModelError {
            mut error,
            mut recovery,
        } = classify(&format!("HTTP {status}"), status, body);
        error.status = Some(status);
        match (header(headers, "x-should-retry"), recovery) {
            (Some("false"), Recovery::Retry { .. }) => recovery = Recovery::None,
            (Some("true"), Recovery::None) if error.code == Code::ProviderUnavailable => {
                recovery = RETRY;
            }
            _ => {}
        }
        if let Recovery::Retry { after_ms, .. } = &mut recovery {
            let until_reset = || wait::in_reset_headers(headers).filter(|_| status == 429);
            *after_ms = wait::in_retry_after(headers, now)
                .or(*after_ms)
                .or_else(until_reset);
        }
        ModelError { error, recovery }.unless_wait_is_long()
    }

    fn unless_wait_is_long(mut self) -> ModelError {
        if let Recovery::Retry {
            after_ms: Some(wait),
            ..
        } = self.recovery
            && wait > MAX_WAIT_MS
        {
            self.error.message += &format!(" (it asks for a wait of {} s)", wait / 1000);
            self.recovery = Recovery::None;
        }
        self
    }
}

/// The status that would have come with an error, had the stream not begun already.
fn implied_status(error: &Value) -> Option<u16> {
    if let Some(code @ 400..600) = error["code"].as_u64() {
        return u16::try_from(code).ok();
    }
    let kind = error["type"].as_str().unwrap_or_default();
    let code = error["code"].as_str().unwrap_or_default();
    STATUS_BY_NAME
        .iter()
        .find(|(name, _)| kind.starts_with(name) || code.starts_with(name))
        .map(|&(_, status)| status)
}

/// Judges an error's body. `source` starts the message that the user sees.
fn classify(source: &str, status: u16, body: &[u8]) -> ModelError {
    let parsed: Value = serde_json::from_slice(body).unwrap_or_default();
    let message = match message_in(&parsed) {
        Some(message) => message.into(),
        None => lossy(body),
    };
    // The telling words may be in any field, so the whole body is searched.
    let searched = if parsed.is_null() {
        message.to_lowercase()
    } else {
        parsed.to_string().to_lowercase()
    };
    let (code, recovery) = diagnose(status, &searched);
    let message = one_line(&head(&message, MESSAGE_BYTES));
    if message.is_empty() {
        ModelError::new(code, source, recovery)
    } else {
        ModelError::new(code, format!("{source}: {message}"), recovery)
    }
}

/// The text for a person, wherever this server puts it. Some wrap the error in a list.
fn message_in(body: &Value) -> Option<&str> {
    let body = body.get(0).unwrap_or(body);
    let places = [
        &body["error"]["message"],
        &body["error"],
        &body["message"],
        &body["detail"],
    ];
    places.into_iter().find_map(Value::as_str)
}

/// What a status and a lower-case body mean. The order of the cases matters: a 429 that speaks of
/// the context window, say, is still a rate limit.
fn diagnose(status: u16, body: &str) -> (Code, Recovery) {
    let mentions = |words: &[&str]| words.iter().any(|word| body.contains(word));
    let reasoning = status < 500 && mentions(&["signature", "thinking", "reasoning", "encrypted"]);
    let media = mentions(&["image", "multimodal", "pdf", "input_file", "file_data"]);
    let images = media && (status < 500 || mentions(&["not support"]));
    if let (400 | 422, Some(complaint)) = (status, Complaint::in_body(body)) {
        return (Code::ProviderUnavailable, Recovery::Adapt(complaint));
    }
    match status {
        401 | 403 => (Code::AuthRequired, Recovery::RenewKey { status }),
        429 => {
            // Google uses the words for a spent quota for every limit, and names the one apart.
            let is_googles = mentions(&["resource_exhausted", "quotaid"]);
            let retry = Recovery::Retry {
                after_ms: wait::in_body(body),
                overloaded: false,
            };
            let is_final = mentions(if is_googles { &["perday"] } else { QUOTA_SPENT });
            (
                Code::RateLimited,
                if is_final { Recovery::None } else { retry },
            )
        }
        400 if mentions(BAD_KEY) => (Code::AuthRequired, Recovery::RenewKey { status: 401 }),
        _ if mentions(QUOTA_SPENT) => (Code::ProviderUnavailable, Recovery::None),
        _ if status == 413 || mentions(TOO_LONG) => {
            let shrink = Recovery::Shrink {
                window: window_in(body),
                counts_output: mentions(&["max_tokens", "max_output_tokens", "in the completion"]),
            };
            (Code::ContextOverflow, shrink)
        }
        _ if reasoning || images => (
            Code::ProviderUnavailable,
            Recovery::Drop { reasoning, images },
        ),
        408 => (Code::Timeout, RETRY),
        409 | 500.. => {
            let retry = Recovery::Retry {
                after_ms: None,
                overloaded: matches!(status, 503 | 529) || mentions(&["overloaded"]),
            };
            (Code::ServerError, retry)
        }
        _ => (Code::ProviderUnavailable, Recovery::None),
    }
}

/// The size of the window, if an error states it.
fn window_in(body: &str) -> Option<u64> {
    let after = |before: &&str| number_after(body, before).filter(|&it| it >= MIN_WINDOW);
    BEFORE_THE_WINDOW.iter().find_map(after)
}

/// The number after the first place where some words are followed by one. Its digits may be grouped
/// with commas.
pub(super) fn number_after(body: &str, before: &str) -> Option<u64> {
    body.split(before).skip(1).find_map(|after| {
        let digits = after
            .chars()
            .take_while(|c| c.is_ascii_digit() || *c == ',');
        digits
            .filter(char::is_ascii_digit)
            .collect::<String>()
            .parse()
            .ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recovery(status: u16, body: Value) -> Recovery {
        ModelError::of_status(status, &[], body.to_string().as_bytes(), Time(0)).recovery
    }

    #[test]
    fn each_way_of_saying_too_long_is_understood() {
        for (error, window) in [
            (
                json!({"message": "prompt is too long: 250000 tokens > 200000 maximum"}),
                Some(200_000),
            ),
            (
                json!({"message": "This model's maximum context length is 8,192 tokens. However"}),
                Some(8192),
            ),
            (
                json!({
                    "type": "exceed_context_size_error",
                    "n_prompt_tokens": 9000,
                    "n_ctx": 4096,
                }),
                Some(4096),
            ),
            (
                json!({"code": "context_length_exceeded", "message": "Too much."}),
                None,
            ),
        ] {
            assert_eq!(
                recovery(400, json!({"error": error})),
                Recovery::Shrink {
                    window,
                    counts_output: false
                }
            );
        }
    }

    #[test]
    fn a_spent_quota_is_not_retried() {
        assert_eq!(
            recovery(429, json!({"error": {"code": "insufficient_quota"}})),
            Recovery::None
        );
        assert_eq!(
            recovery(
                429,
                json!({"error": {"details": {"error_code": "enforced_spend_limit_reached"}}})
            ),
            Recovery::None
        );
        assert_eq!(
            recovery(
                429,
                json!({"error": {"message": "too many tokens for the context window"}})
            ),
            RETRY
        );
    }

    #[test]
    fn a_wait_is_read_as_seconds_milliseconds_or_a_date() {
        for (name, value) in [
            ("retry-after", "1.5"),
            ("retry-after-ms", "1500"),
            ("retry-after", "Thu, 01 Jan 1970 00:00:02 GMT"),
        ] {
            let error = ModelError::of_status(429, &[(name.into(), value.into())], b"", Time(500));
            assert_eq!(
                error.recovery,
                Recovery::Retry {
                    after_ms: Some(1500),
                    overloaded: false
                }
            );
        }
    }
}
