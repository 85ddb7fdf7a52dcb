//! How long a server asks to be left alone. Each vendor says it in another place.

use crate::io::Time;
use crate::prelude::*;

/// What comes just before the wait in a lower-case error body.
const BEFORE_THE_WAIT: [&str; 4] = [
    "try again in ",
    "\"retrydelay\":\"",
    "retry in ",
    "retry after ",
];
/// In milliseconds. A unit that starts another comes after it.
const UNITS: [(&str, f64); 5] = [
    ("ms", 1.0),
    ("milli", 1.0),
    ("s", 1000.0),
    ("m", 60_000.0),
    ("h", 3_600_000.0),
];

type Headers<'a> = &'a [(String, String)];

pub(super) fn header<'a>(headers: Headers<'a>, name: &str) -> Option<&'a str> {
    let (_, value) = headers.iter().find(|(key, _)| key == name)?;
    Some(value.trim())
}

/// The wait in `retry-after`, which may be in milliseconds, in seconds or a date.
pub(super) fn in_retry_after(headers: Headers, now: Time) -> Option<u64> {
    if let Some(text) = header(headers, "retry-after-ms")
        && let Ok(millis) = text.parse::<f64>()
    {
        return Some(millis as u64);
    }
    let text = header(headers, "retry-after")?;
    match text.parse::<f64>() {
        Ok(seconds) => Some((seconds * 1000.0) as u64),
        Err(_) => Some(Time::from_http_date(text)?.since(now)),
    }
}

/// The longest wait that a lower-case body names, since Google's names it twice, once rounded down.
pub(super) fn in_body(body: &str) -> Option<u64> {
    let after = |before| duration_ms(body.split_once(before)?.1);
    BEFORE_THE_WAIT.into_iter().filter_map(after).max()
}

/// The time until every limit of which nothing remains is reset.
pub(super) fn in_reset_headers(headers: Headers) -> Option<u64> {
    let reset = |(name, value): &(String, String)| {
        let limit = name.strip_prefix("x-ratelimit-reset-")?;
        let remaining = header(headers, &format!("x-ratelimit-remaining-{limit}"))?;
        duration_ms(value.trim()).filter(|_| remaining == "0")
    };
    headers.iter().filter_map(reset).max()
}

/// Reads the start of a text such as `1m12.5s`, `120ms` or `20 seconds`.
fn duration_ms(mut text: &str) -> Option<u64> {
    let mut total = None;
    loop {
        let rest = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let number = text[..text.len() - rest.len()].parse::<f64>().ok();
        let rest = rest.trim_start();
        let unit = UNITS.iter().find(|(name, _)| rest.starts_with(name));
        let Some((number, (name, millis))) = number.zip(unit) else {
            return total.map(|millis: f64| (millis + 0.5) as u64);
        };
        *total.get_or_insert(0.0) += number * millis;
        text = &rest[name.len()..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_read_from_each_vendors_words() {
        for (body, millis) in [
            ("please try again in 20.5s. visit", Some(20_500)),
            ("try again in 1m12.5s.", Some(72_500)),
            ("try again in 120ms", Some(120)),
            ("please retry after 6 seconds", Some(6000)),
            (r#"retry in 41.8s.","retrydelay":"41s""#, Some(41_800)),
            ("try again in a while", None),
        ] {
            assert_eq!(in_body(body), millis, "{body}");
        }
    }

    #[test]
    fn only_a_limit_that_is_used_up_is_waited_for() {
        let headers = [
            ("remaining-requests", "4"),
            ("reset-requests", "6m0s"),
            ("remaining-tokens", "0"),
            ("reset-tokens", "34.2s"),
        ];
        let headers = headers.map(|(name, value)| (format!("x-ratelimit-{name}"), value.into()));
        assert_eq!(in_reset_headers(&headers), Some(34_200));
    }
}
