//! Why a request failed, and what might mend it.

use crate::frame::{Code, Error};
use crate::io::{Failure, FailureKind};
use crate::prelude::*;

#[derive(Debug, PartialEq)]
pub(crate) struct ModelError {
    pub error: Error,
    pub recovery: Recovery,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Recovery {
    None,
    Retry {
        after_ms: Option<u64>,
        overloaded: bool,
    },
    /// The conversation is too long. Some servers say what would fit.
    ///
    /// With `counts_output`, the server has counted the output limit too, and lowering that may be
    /// enough.
    Shrink {
        window: Option<u64>,
        counts_output: bool,
    },
    /// The error blames one of these in the history, or may blame either.
    Drop {
        reasoning: bool,
        images: bool,
    },
}

pub(super) const RETRY: Recovery = Recovery::Retry {
    after_ms: None,
    overloaded: false,
};

impl ModelError {
    pub(crate) fn new(
        code: Code,
        message: impl core::fmt::Display,
        recovery: Recovery,
    ) -> ModelError {
        ModelError {
            error: Error::new(code, message),
            recovery,
        }
    }

    pub(crate) fn broken(message: impl core::fmt::Display) -> ModelError {
        ModelError::new(Code::ServerError, message, RETRY)
    }

    pub(crate) fn oversized(limit: &str) -> ModelError {
        ModelError::new(
            Code::ServerError,
            format!("the reply passed the limit of {limit}"),
            Recovery::None,
        )
    }

    pub(crate) fn silent(millis: u64) -> ModelError {
        ModelError::new(
            Code::Timeout,
            format!("the server said nothing for {} s", millis as f64 / 1000.0),
            RETRY,
        )
    }

    pub(crate) fn of_transport(failure: &Failure, url: &str) -> ModelError {
        match failure.kind {
            FailureKind::Unreachable => ModelError::new(
                Code::Offline,
                format!("cannot reach {url}: {failure}"),
                RETRY,
            ),
            FailureKind::Invalid | FailureKind::Unsupported => ModelError::new(
                Code::ProviderUnavailable,
                format!("cannot use {url}: {failure}"),
                Recovery::None,
            ),
            _ => ModelError::broken(format!("the connection to {url} broke: {failure}")),
        }
    }
}
