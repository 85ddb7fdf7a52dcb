//! The one error type, shared by frames, JSON-RPC responses and stderr.

use core::fmt;

use crate::prelude::*;
use crate::util::text::one_line;

wire! {
    /// Why something failed, both for a program and for a person.
    pub struct Error {
        /// What a program should branch on.
        pub code: Code,
        /// What went wrong and often what to do next, for a person. Its wording may change.
        pub message: String,
        /// The HTTP status with which the provider refused a request, if that is the cause.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub status: Option<u16>,
    }
}

/// The kind of an error. It is spelled the same in frames, in JSON-RPC errors and on stderr.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(transform = super::schema::list_names))]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum Code {
    /// A flag, a prompt, a request or a settings file is wrong.
    InvalidInput,
    /// There is no key, or the provider answered 401 or 403.
    AuthRequired,
    /// The provider answered 429, and the retries or the quota are spent.
    RateLimited,
    /// No whole reply came: retries are spent on a 5xx, a broken stream or an empty reply, or it
    /// was too large.
    ServerError,
    /// Retries are spent on a silent server, or the turn ran past `--timeout`.
    Timeout,
    /// Retries are spent, and no connection to the provider could be made.
    Offline,
    /// The provider refuses for a reason with no code of its own, or cannot be used at all, as with
    /// a bad certificate.
    ProviderUnavailable,
    /// The model, or a content filter, stopped the reply.
    ModelRefused,
    /// The conversation is too long for the model, and compaction cannot shorten it enough.
    ContextOverflow,
    /// A limit on rounds or tokens was reached, a reply was cut too often, or a Stop hook kept
    /// objecting.
    TurnBudgetExhausted,
    /// The process died during the turn. Reopening the session ends the turn with this.
    TurnLost,
    /// A call was denied under `--fail-on-denial`, or a hook refused the prompt or ended the turn.
    PermissionDenied,
    /// The model gave no valid typed answer, or a required MCP server is down.
    ToolFailed,
    /// No session fits the id, key or directory that was given.
    SessionNotFound,
    /// Another process has the session open. The lock dies with that process.
    SessionLocked,
    /// The session takes no more requests until it is opened again.
    SessionClosed,
    /// An answer names a question that is not open, perhaps because it was just withdrawn.
    InteractionClosed,
    /// A JSON-RPC method was called before `initialize`.
    NotInitialized,
    /// A journal could not be read or written, or an output failed.
    Storage,
    /// A bug in bingo.
    Internal,
    /// A code that this version does not know. bingo itself never reports it.
    #[serde(other)]
    #[cfg_attr(test, schemars(skip))]
    Unknown,
}

impl Error {
    /// Whether the limit that this flag sets was reached. The limits share a code, so each message
    /// names its flag in these words.
    pub(crate) fn is_limit_of(&self, flag: &str) -> bool {
        self.code == Code::TurnBudgetExhausted && self.message.contains(&format!("; raise {flag}"))
    }

    /// An error whose message is the text of any value, such as another error.
    pub fn new(code: Code, message: impl fmt::Display) -> Error {
        Error {
            code,
            message: message.to_string(),
            status: None,
        }
    }

    /// An error that blames the user's or the client's input.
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
            one_line(&self.message)
        )
    }
}

impl core::error::Error for Error {}
