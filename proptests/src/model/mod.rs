//! A fake model server for all three APIs, with no I/O of its own.
//!
//! [`Request::read`] takes a request apart and says what a real API would refuse in it.
//! [`Step::respond`] renders a scripted [`Step`] in that request's API. The simulator calls the two
//! directly, and the tests of the binary put them behind a socket.

pub(crate) mod random;
mod request;
mod stream;

use bingo_core::script::Reply;
pub use request::{Request, ToolResult};
use serde_json::{Value, json};

/// A wire format for talking to a model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    /// Anthropic's Messages API.
    Anthropic,
    /// OpenAI's Chat Completions, which many other servers speak too.
    Chat,
    /// OpenAI's Responses API.
    Responses,
}

impl Api {
    /// For a test that must hold on each.
    pub const ALL: [Api; 3] = [Api::Anthropic, Api::Chat, Api::Responses];

    /// The value of `--provider` that makes bingo speak it.
    pub fn provider(self) -> &'static str {
        match self {
            Api::Anthropic => "anthropic",
            Api::Chat => "openai-chat",
            Api::Responses => "openai-responses",
        }
    }
}

/// What the server does with one request.
#[derive(Clone, Debug)]
pub enum Step {
    /// A 200 that streams this reply.
    Reply(Reply, Ending),
    /// An HTTP error with a JSON body.
    Refuse {
        /// Such as 429 or 500.
        status: u16,
        /// bingo reads it to choose a recovery, so the wording matters.
        message: String,
    },
    /// A 200 with exactly this body.
    Raw(Vec<u8>),
}

/// How a stream ends, after its content.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    /// As it should, with a stop reason and a usage of 100 tokens in and 20 out.
    Whole,
    /// It is whole, and reports this many input tokens.
    Large(u64),
    /// The stop reason says that the output limit was reached.
    TokenLimit,
    /// The stop reason says that the model declined, or was filtered.
    Refusal,
    /// The connection breaks before the stop reason.
    Cut,
    /// The connection goes silent before the stop reason, and stays open.
    Stall,
    /// In place of the stop reason, this text comes every 70 s for ever. Only the simulator can
    /// carry it.
    KeepAlive(&'static str),
    /// An "Overloaded" error event comes in place of the stop reason.
    Error,
}

/// An HTTP response, for whoever carries it to bingo.
pub struct Response {
    /// 200, unless the request was refused.
    pub status: u16,
    /// All that is ever sent, even if the stream is then cut or stalls.
    pub body: Vec<u8>,
    /// The carrier must act on [`Ending::Cut`], [`Ending::Stall`] and [`Ending::KeepAlive`]. The
    /// rest are in the body.
    pub ending: Ending,
}

impl Response {
    pub(crate) fn new(status: u16, body: impl Into<Vec<u8>>, ending: Ending) -> Response {
        Response {
            status,
            body: body.into(),
            ending,
        }
    }
}

/// A whole reply that is only text.
pub fn say(text: &str) -> Step {
    Step::Reply(Reply::say(text), Ending::Whole)
}

/// A whole reply that is one tool call. A string as `input` is sent as it is, JSON or not.
pub fn call(tool: &str, input: Value) -> Step {
    Step::Reply(Reply::default().call(tool, input), Ending::Whole)
}

/// An HTTP error in place of a reply.
pub fn refuse(status: u16, message: &str) -> Step {
    Step::Refuse {
        status,
        message: message.into(),
    }
}

impl Step {
    /// Renders the step in the API of `request`. `serial` makes the ids of its calls unique.
    pub fn respond(&self, request: &Request, serial: usize) -> Response {
        match self {
            Step::Reply(reply, ending) => {
                let body = stream::render(request, reply, *ending, serial);
                Response::new(200, body, *ending)
            }
            Step::Raw(body) => Response::new(200, body.clone(), Ending::Whole),
            Step::Refuse { status, message } => {
                let body = json!({"error": {"type": "error", "message": message}});
                Response::new(*status, body.to_string(), Ending::Whole)
            }
        }
    }
}
