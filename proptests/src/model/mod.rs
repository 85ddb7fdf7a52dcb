//! A fake model server for all three APIs, with no I/O of its own. The tests of the binary put it
//! behind a socket.

pub(crate) mod random;
mod request;
mod stream;

use bingo_core::script::Reply;
pub use request::{Request, ToolResult};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Anthropic,
    Chat,
    Responses,
}

impl Api {
    pub const ALL: [Api; 3] = [Api::Anthropic, Api::Chat, Api::Responses];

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
    Reply(Reply, Ending),
    Refuse {
        status: u16,
        message: String,
    },
    /// A 200 with exactly this body.
    Raw(Vec<u8>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Whole,
    /// It is whole, and reports this many input tokens.
    Large(u64),
    TokenLimit,
    Refusal,
    /// The connection closes, goes silent, or carries an error event before the end.
    Cut,
    Stall,
    Error,
}

pub struct Response {
    pub status: u16,
    pub body: Vec<u8>,
    pub ending: Ending,
}

pub fn say(text: &str) -> Step {
    Step::Reply(Reply::say(text), Ending::Whole)
}

pub fn call(tool: &str, input: Value) -> Step {
    Step::Reply(Reply::default().call(tool, input), Ending::Whole)
}

pub fn refuse(status: u16, message: &str) -> Step {
    Step::Refuse {
        status,
        message: message.into(),
    }
}

impl Step {
    /// `serial` makes the ids of its calls unique.
    pub fn respond(&self, request: &Request, serial: usize) -> Response {
        match self {
            Step::Reply(reply, ending) => Response {
                status: 200,
                body: stream::render(request, reply, *ending, serial).into_bytes(),
                ending: *ending,
            },
            Step::Raw(body) => Response {
                status: 200,
                body: body.clone(),
                ending: Ending::Whole,
            },
            Step::Refuse { status, message } => Response {
                status: *status,
                body: json!({"error": {"type": "error", "message": message}})
                    .to_string()
                    .into_bytes(),
                ending: Ending::Whole,
            },
        }
    }
}
