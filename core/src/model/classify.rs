//! Reads a server's error.

use super::error::{ModelError, RETRY, Recovery};
use crate::frame::Code;
use crate::io::Time;
use crate::prelude::*;
use crate::util::text::{head, lossy, one_line};

/// A server that asks for a longer wait than this is not waited for.
const MAX_WAIT_MS: u64 = 60_000;

const TOO_LONG: [&str; 20] = [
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
const BEFORE_THE_WINDOW: [&str; 9] = [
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
const QUOTA_SPENT: [&str; 6] = [
    "exceeded your current quota",
    "exceeded_current_quota",
    "insufficient_quota",
    "enforced_spend_limit_reached",
    "billing_",
    "credit balance",
];

impl ModelError {
    /// An error inside a 200. It is taken for a passing fault unless it says otherwise.
    pub(crate) fn in_stream(data: &[u8]) -> ModelError {
        let body: Value = serde_json::from_slice(data).unwrap_or_default();
        let error = [&body["error"], &body["response"]["error"], &body]
            .into_iter()
            .find(|error| !error.is_null())
            .unwrap_or(&body);
        let named = |name: &str| {
            [&error["type"], &error["code"]]
                .iter()
                .any(|kind| kind.as_str().is_some_and(|kind| kind.starts_with(name)))
        };
        let kinds = [
            ("authentication", 401),
            ("invalid_api_key", 401),
            ("permission", 403),
            ("rate_limit", 429),
            ("invalid_", 400),
            ("not_found", 404),
        ];
        let by_name = kinds
            .into_iter()
            .find(|(name, _)| named(name))
            .map(|(_, status)| status);
        let status = error["code"]
            .as_u64()
            .and_then(|code| u16::try_from(code).ok())
            .filter(|code| (400..600).contains(code));
        let error = crate::util::text::to_json(&json!({"error": error}));
        classify(
            "the server reported an error",
            status.or(by_name).unwrap_or(500),
            &error,
        )
    }

    pub(crate) fn of_status(
        status: u16,
        headers: &[(String, String)],
        body: &[u8],
        now: Time,
    ) -> ModelError {
        let header = |name: &str| {
            headers
                .iter()
                .find(|(key, _)| key == name)
                .map(|(_, value)| value.trim())
        };
        let mut error = classify(&format!("HTTP {status}"), status, body);
        match (header("x-should-retry"), error.recovery) {
            (Some("false"), Recovery::Retry { .. }) => error.recovery = Recovery::None,
            (Some("true"), Recovery::None) if error.error.code == Code::ProviderUnavailable => {
                error.recovery = RETRY
            }
            _ => {}
        }
        let number = |name: &str, unit: f64| {
            header(name)?
                .parse::<f64>()
                .ok()
                .map(|count| (count * unit) as u64)
        };
        let until_date = || Some(Time::from_http_date(header("retry-after")?)?.since(now));
        let wait = number("retry-after-ms", 1.0)
            .or_else(|| number("retry-after", 1000.0))
            .or_else(until_date);
        match (&mut error.recovery, wait) {
            (Recovery::Retry { .. }, Some(wait)) if wait > MAX_WAIT_MS => {
                error.error.message += &format!(" (it asks for a wait of {} s)", wait / 1000);
                error.recovery = Recovery::None;
            }
            (Recovery::Retry { after_ms, .. }, wait) => *after_ms = wait,
            _ => {}
        }
        error
    }
}

fn classify(source: &str, status: u16, body: &[u8]) -> ModelError {
    let parsed: Value = serde_json::from_slice(body).unwrap_or_default();
    let json = parsed.get(0).unwrap_or(&parsed);
    let message = [
        &json["error"]["message"],
        &json["error"],
        &json["message"],
        &json["detail"],
    ]
    .into_iter()
    .find_map(Value::as_str);
    let message = message.map_or_else(|| lossy(body), String::from);
    let everything = if parsed.is_null() {
        message.to_lowercase()
    } else {
        parsed.to_string().to_lowercase()
    };
    let mentions = |words: &[&str]| words.iter().any(|word| everything.contains(word));
    let counts_output = mentions(&["max_tokens", "max_output_tokens", "in the completion"]);
    let reasoning = status < 500 && mentions(&["signature", "thinking", "reasoning", "encrypted"]);
    let images = mentions(&["image", "multimodal"]) && (status < 500 || mentions(&["not support"]));
    let (code, recovery) = match status {
        401 | 403 => (Code::AuthRequired, Recovery::None),
        429 if mentions(&QUOTA_SPENT) => (Code::RateLimited, Recovery::None),
        429 => (Code::RateLimited, RETRY),
        _ if mentions(&QUOTA_SPENT) => (Code::ProviderUnavailable, Recovery::None),
        _ if status == 413 || mentions(&TOO_LONG) => (
            Code::ContextOverflow,
            Recovery::Shrink {
                window: window_in(&everything),
                counts_output,
            },
        ),
        _ if reasoning || images => (
            Code::ProviderUnavailable,
            Recovery::Drop { reasoning, images },
        ),
        408 => (Code::Timeout, RETRY),
        409 | 500.. => (
            Code::ServerError,
            Recovery::Retry {
                after_ms: None,
                overloaded: matches!(status, 503 | 529) || mentions(&["overloaded"]),
            },
        ),
        _ => (Code::ProviderUnavailable, Recovery::None),
    };
    let message = one_line(&head(&message, 600));
    ModelError::new(
        code,
        if message.is_empty() {
            source.into()
        } else {
            format!("{source}: {message}")
        },
        recovery,
    )
}

fn window_in(message: &str) -> Option<u64> {
    BEFORE_THE_WINDOW.iter().find_map(|before| {
        let after = message.split_once(before)?.1;
        let digits: String = after
            .chars()
            .take_while(|c| c.is_ascii_digit() || *c == ',')
            .filter(char::is_ascii_digit)
            .collect();
        digits.parse().ok().filter(|&window| window >= 256)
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
                json!({"type": "exceed_context_size_error", "n_prompt_tokens": 9000, "n_ctx": 4096}),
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
