//! JSON-RPC 2.0, one message or batch a line, apart from any method.
//!
//! A surface makes an [`Exchange`] of each line, takes its requests one by one, responds to each,
//! and then has it write the responses. It sends notifications with [`notify`], and requests of its
//! own with [`request`].

use core::fmt::Display;

use serde::de::DeserializeOwned;

use super::console::Console;
use crate::frame::{Code, Error};
use crate::prelude::*;
use crate::util::lines::Line;
use crate::util::text::head;

/// The `jsonrpc` field of every message.
const VERSION: &str = "2.0";
/// An error's message may quote the request, which may be huge.
const MESSAGE_BYTES: usize = 2000;

/// One line from the client, and the responses to it so far. `R` is the type of a result.
pub(crate) struct Exchange<R> {
    is_batch: bool,
    /// Those that have not been taken yet, still unchecked.
    requests: VecDeque<Value>,
    responses: Vec<Response<R>>,
}

/// A well-formed request. Its method may still be unknown.
pub(crate) struct Request {
    /// `None` for a notification, which gets no response.
    pub id: Option<Value>,
    pub method: String,
    /// An object, or an array that is not empty. No parameters at all are an empty object.
    pub params: Value,
}

#[derive(Serialize)]
struct Response<R> {
    jsonrpc: &'static str,
    id: Value,
    /// Exactly one of `result` and `error` is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<R>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<RpcError>,
}

/// Why a request failed.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct RpcError {
    /// One of JSON-RPC's own codes, or -32000 for an error of bingo's.
    code: i32,
    /// For a person to read.
    message: String,
    /// Given with -32000 alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<ErrorData>,
}

/// Which of bingo's errors it is, for a program to match.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct ErrorData {
    code: Code,
}

impl<R: Serialize> Exchange<R> {
    /// Parses a line. One that is not JSON has no requests, and its response already.
    pub(crate) fn new(line: Line) -> Exchange<R> {
        let mut exchange = Exchange {
            is_batch: false,
            requests: VecDeque::new(),
            responses: Vec::new(),
        };
        match parse_line(line) {
            // An empty array is no batch, but one invalid request.
            Ok(Value::Array(batch)) if !batch.is_empty() => {
                exchange.is_batch = true;
                exchange.requests = batch.into();
            }
            Ok(single) => exchange.requests.push_back(single),
            Err(error) => exchange.respond(Some(Value::Null), Err(error)),
        }
        exchange
    }

    /// Whether the responses go out together, as an array.
    pub(crate) fn is_batch(&self) -> bool {
        self.is_batch
    }

    /// Whether any request has not been taken yet.
    pub(crate) fn has_requests(&self) -> bool {
        !self.requests.is_empty()
    }

    /// The next request's parameters as they came, or null.
    pub(crate) fn peek_params(&self) -> &Value {
        match self.requests.front() {
            Some(request) => &request["params"],
            None => &Value::Null,
        }
    }

    /// Takes the next message if it responds to one of the surface's own requests: its id, and its
    /// result, which is null after an error.
    pub(crate) fn take_response(&mut self) -> Option<(Value, Value)> {
        let is_response = |it: &mut Value| {
            it.get("method").is_none() && (it.get("result").is_some() || it.get("error").is_some())
        };
        let mut response = self.requests.pop_front_if(is_response)?;
        let is_error = !response["error"].is_null();
        let result = if is_error {
            Value::Null
        } else {
            response["result"].take()
        };
        Some((response["id"].take(), result))
    }

    /// Takes one request. A malformed one is answered here and gives `None`, so only
    /// [`has_requests`](Exchange::has_requests) says whether more follow.
    pub(crate) fn take_request(&mut self) -> Option<Request> {
        let mut request = self.requests.pop_front()?;
        let id = request.get("id").cloned();
        if let Some(id) = &id
            && !(id.is_string() || id.is_number() || id.is_null())
        {
            self.reject(Value::Null);
            return None;
        }
        if request["jsonrpc"] == VERSION
            && let Some(params) = take_params(&mut request)
            && let Some(method) = request["method"].as_str()
        {
            let method = method.into();
            return Some(Request { id, method, params });
        }
        self.reject(id.unwrap_or(Value::Null));
        None
    }

    fn reject(&mut self, id: Value) {
        let message = "this is not a JSON-RPC 2.0 request";
        let error = RpcError::new(RpcError::INVALID_REQUEST, message);
        self.respond(Some(id), Err(error));
    }

    /// Keeps the response to a request, unless that was a notification.
    pub(crate) fn respond(&mut self, id: Option<Value>, outcome: Result<R, RpcError>) {
        let Some(id) = id else { return };
        let mut response = Response {
            jsonrpc: VERSION,
            id,
            result: None,
            error: None,
        };
        match outcome {
            Ok(result) => response.result = Some(result),
            Err(error) => response.error = Some(error),
        }
        self.responses.push(response);
    }

    /// Writes the responses as one line. Notifications alone get none, even in a batch.
    pub(crate) fn finish(self, console: &mut Console) {
        match self.responses.as_slice() {
            [] => {}
            [single] if !self.is_batch => console.json(single),
            batch => console.json(&batch),
        }
    }
}

fn parse_line(line: Line) -> Result<Value, RpcError> {
    match line {
        Line::Whole(bytes) => serde_json::from_slice(&bytes)
            .map_err(|error| RpcError::new(RpcError::PARSE_ERROR, error)),
        Line::TooLong(_) => Err(RpcError::new(
            RpcError::INVALID_REQUEST,
            "the line is over the limit of 32 MiB",
        )),
    }
}

/// Gives `None` if they are neither an object nor an array, nor left out.
fn take_params(request: &mut Value) -> Option<Value> {
    match request.get_mut("params").map(Value::take) {
        None | Some(Value::Null) => Some(json!({})),
        Some(Value::Array(list)) if list.is_empty() => Some(json!({})),
        Some(params @ (Value::Object(_) | Value::Array(_))) => Some(params),
        Some(_) => None,
    }
}

/// Writes a notification, which must serialise as an object with `method` and `params`.
pub(crate) fn notify(console: &mut Console, notification: &impl Serialize) {
    #[derive(Serialize)]
    struct Message<N> {
        jsonrpc: &'static str,
        #[serde(flatten)]
        notification: N,
    }
    console.json(&Message {
        jsonrpc: VERSION,
        notification,
    });
}

/// serde would take an array too, which would make the order of the fields part of the protocol.
pub(crate) fn parse_params<T: DeserializeOwned>(params: Value) -> Result<T, RpcError> {
    if !params.is_object() {
        return Err(RpcError::invalid_params("parameters go by name"));
    }
    serde_json::from_value(params).map_err(RpcError::invalid_params)
}

pub(crate) fn request(console: &mut Console, id: u64, method: &str, params: &Value) {
    console.json(&json!({"jsonrpc": VERSION, "id": id, "method": method, "params": params}));
}

impl RpcError {
    // The codes of the specification, by its names for them.
    const PARSE_ERROR: i32 = -32700;
    const INVALID_REQUEST: i32 = -32600;
    const METHOD_NOT_FOUND: i32 = -32601;
    pub(crate) const INVALID_PARAMS: i32 = -32602;
    pub(crate) const INTERNAL_ERROR: i32 = -32603;
    const SERVER_ERROR: i32 = -32000;

    fn new(code: i32, message: impl Display) -> RpcError {
        RpcError {
            code,
            message: head(&message.to_string(), MESSAGE_BYTES).into(),
            data: None,
        }
    }

    /// One of bingo's errors under a protocol's own number.
    pub(crate) fn of(code: i32, error: Error) -> RpcError {
        RpcError {
            data: Some(ErrorData { code: error.code }),
            ..RpcError::new(code, error.message)
        }
    }

    pub(crate) fn method_not_found(method: &str) -> RpcError {
        let message = format!("there is no method {method}");
        RpcError::new(RpcError::METHOD_NOT_FOUND, message)
    }

    pub(crate) fn invalid_params(why: impl Display) -> RpcError {
        RpcError::new(RpcError::INVALID_PARAMS, why)
    }
}

impl From<Error> for RpcError {
    fn from(error: Error) -> RpcError {
        RpcError::of(RpcError::SERVER_ERROR, error)
    }
}
