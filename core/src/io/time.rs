//! A moment, as the runtime tells it. The core reads no clock, so a simulator can choose the time.

use core::fmt;

use jiff::Timestamp;

use crate::prelude::*;

/// Milliseconds since the Unix epoch. It is written as RFC 3339.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(with = "String", extend("format" = "date-time")))]
#[expect(
    clippy::exhaustive_structs,
    reason = "a time is one number, and never grows"
)]
pub struct Time(pub u64);

impl Time {
    pub(crate) fn plus(self, millis: u64) -> Time {
        Time(self.0.saturating_add(millis))
    }

    /// The milliseconds since `earlier`, or 0 if that is in fact later.
    pub(crate) fn since(self, earlier: Time) -> u64 {
        self.0.saturating_sub(earlier.0)
    }

    /// The day in UTC, as `YYYY-MM-DD`.
    pub(crate) fn date(self) -> String {
        self.to_string().chars().take_while(|&c| c != 'T').collect()
    }

    /// Reads a date as a `retry-after` header gives it.
    pub(crate) fn from_http_date(text: &str) -> Option<Time> {
        jiff::fmt::rfc2822::DateTimeParser::new()
            .parse_timestamp(text)
            .ok()
            .map(Time::from_timestamp)
    }

    /// A moment before the epoch becomes the epoch.
    fn from_timestamp(timestamp: Timestamp) -> Time {
        Time(timestamp.as_millisecond().try_into().unwrap_or(0))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let timestamp = i64::try_from(self.0)
            .ok()
            .and_then(|millis| Timestamp::from_millisecond(millis).ok());
        write!(formatter, "{:.3}", timestamp.unwrap_or(Timestamp::MAX))
    }
}

impl Serialize for Time {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
        Timestamp::deserialize(deserializer).map(Time::from_timestamp)
    }
}
