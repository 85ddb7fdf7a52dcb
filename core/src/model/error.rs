//! Why a request failed, and what might help. What a server's own errors mean is worked out in
//! [`classify`](super::classify).

use core::fmt::Display;

use super::Complaint;
use crate::frame::{Code, Error};
use crate::io::{Failure, FailureKind};
use crate::prelude::*;

/// A failed request.
#[derive(Debug, PartialEq)]
pub(crate) struct ModelError {
    /// What the turn fails with if nothing helps.
    pub error: Error,
    /// Advice for the kernel, which knows what has been tried.
    pub recovery: Recovery,
}

/// What might make a failed request succeed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Recovery {
    /// Nothing: the user has to change something.
    None,
    /// The fault may pass, so the same request is worth sending again.
    Retry {
        /// The wait that the server asked for, if it did.
        after_ms: Option<u64>,
        /// The model is too busy, which counts towards using the fallback model.
        overloaded: bool,
    },
    /// The credentials were refused, with this status. A key command may have newer ones.
    RenewKey { status: u16 },
    /// The server has said what it wants otherwise.
    Adapt(Complaint),
    /// The conversation is too long.
    Shrink {
        /// How many tokens would fit, if the server said.
        window: Option<u64>,
        /// The server has counted the output limit too, so lowering that may be enough.
        counts_output: bool,
    },
    /// The error blames something in the history that can be left out. Both are set if it may blame
    /// either.
    Drop { reasoning: bool, images: bool },
}

/// A retry after the usual wait.
pub(super) const RETRY: Recovery = Recovery::Retry {
    after_ms: None,
    overloaded: false,
};

impl ModelError {
    pub(crate) fn new(code: Code, message: impl Display, recovery: Recovery) -> ModelError {
        ModelError {
            error: Error::new(code, message),
            recovery,
        }
    }

    /// A stream that was cut short or makes no sense. Another try may well go better.
    pub(crate) fn broken(message: impl Display) -> ModelError {
        ModelError::new(Code::ServerError, message, RETRY)
    }

    /// A reply that passed one of bingo's own limits. Another try would cost as much again.
    pub(crate) fn oversized(limit: &str) -> ModelError {
        ModelError::new(
            Code::ServerError,
            format!("the reply passed the limit of {limit}"),
            Recovery::None,
        )
    }

    /// A server that added nothing to its reply in time. `what` is all that it sent.
    pub(crate) fn silent(what: &str, millis: u64) -> ModelError {
        ModelError::new(
            Code::Timeout,
            format!("the server said {what} for {} s", millis as f64 / 1000.0),
            RETRY,
        )
    }

    /// A failure that the runtime reported. `url` goes into the message, so it must hold no secret.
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
