//! A moment, as the runtime tells it.

use core::fmt;

use jiff::Timestamp;

use crate::prelude::*;

/// Milliseconds since the Unix epoch. It is written as RFC 3339.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "String", extend("format" = "date-time")))]
pub struct Time(pub u64);

impl Time {
    pub(crate) fn plus(self, millis: u64) -> Time {
        Time(self.0.saturating_add(millis))
    }

    pub(crate) fn since(self, earlier: Time) -> u64 {
        self.0.saturating_sub(earlier.0)
    }

    pub(crate) fn date(self) -> String {
        self.to_string().chars().take_while(|&c| c != 'T').collect()
    }

    pub(crate) fn from_http_date(text: &str) -> Option<Time> {
        jiff::fmt::rfc2822::DateTimeParser::new()
            .parse_timestamp(text)
            .ok()
            .map(Time::from_timestamp)
    }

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
