//! The errors of frames, of JSON-RPC and of stderr.

use core::fmt;

use crate::prelude::*;

wire! {
    pub struct Error {
        pub code: Code,
        pub message: String,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum Code {
    InvalidInput,
    AuthRequired,
    RateLimited,
    ServerError,
    Timeout,
    Offline,
    ProviderUnavailable,
    ModelRefused,
    ContextOverflow,
    TurnBudgetExhausted,
    TurnLost,
    PermissionDenied,
    ToolFailed,
    SessionNotFound,
    SessionLocked,
    SessionClosed,
    InteractionClosed,
    NotInitialized,
    Storage,
    Internal,
}

impl Error {
    pub fn new(code: Code, message: impl fmt::Display) -> Error {
        Error {
            code,
            message: message.to_string(),
        }
    }

    pub(crate) fn invalid(message: impl fmt::Display) -> Error {
        Error::new(Code::InvalidInput, message)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The line that stderr gets when it is not a terminal.
impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "[error] code={} msg={}",
            self.code,
            crate::util::text::one_line(&self.message)
        )
    }
}

impl core::error::Error for Error {}
