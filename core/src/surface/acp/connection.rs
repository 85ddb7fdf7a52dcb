//! The editor's lines, from their arrival until each of their requests has its response.

use crate::frame::{Code, Error};
use crate::prelude::*;
use crate::surface::Cx;
use crate::surface::common::jsonrpc::{Exchange, Request, RpcError};
use crate::surface::common::stdin::StdinLines;

/// An editor answers this with its sign-in screen, so nothing else may have it.
const AUTH_REQUIRED: i32 = -32000;
const NOT_FOUND: i32 = -32002;

#[derive(Default)]
pub(super) struct Connection {
    /// By number, each with how many of its requests are being served.
    lines: BTreeMap<u64, (Exchange<Value>, usize)>,
    /// The number of the last line, which alone may have messages left to take.
    last: u64,
}

/// The right to respond to one request, once.
pub(super) struct Responder {
    line: u64,
    /// `None` for a notification.
    id: Option<Value>,
}

pub(super) enum Incoming {
    Request(Responder, Request),
    /// To one of bingo's requests: its id, and its result, which is null after an error.
    Response(Value, Value),
    /// A message that has had its error.
    Nothing,
}

impl Connection {
    /// `None` if there is no message yet.
    pub(super) fn next(&mut self, cx: &mut Cx, input: &mut StdinLines) -> Option<Incoming> {
        if !self
            .lines
            .get(&self.last)
            .is_some_and(|it| it.0.has_requests())
        {
            let exchange = Exchange::new(input.next(cx)?);
            self.last += 1;
            self.lines.insert(self.last, (exchange, 0));
        }
        let (exchange, open) = self.lines.get_mut(&self.last)?;
        let incoming = if let Some((id, result)) = exchange.take_response() {
            Incoming::Response(id, result)
        } else if let Some(mut request) = exchange.take_request() {
            *open += 1;
            Incoming::Request(
                Responder {
                    line: self.last,
                    id: request.id.take(),
                },
                request,
            )
        } else {
            Incoming::Nothing
        };
        self.write_if_done(cx, self.last);
        Some(incoming)
    }

    pub(super) fn respond(
        &mut self,
        cx: &mut Cx,
        responder: Responder,
        outcome: Result<Value, RpcError>,
    ) {
        if let Some((exchange, open)) = self.lines.get_mut(&responder.line) {
            exchange.respond(responder.id, outcome);
            *open -= 1;
            self.write_if_done(cx, responder.line);
        }
    }

    fn write_if_done(&mut self, cx: &mut Cx, line: u64) {
        let done = self.lines.extract_if(line..=line, |_, (exchange, open)| {
            *open == 0 && !exchange.has_requests()
        });
        for (_, (exchange, _)) in done {
            exchange.finish(cx.console);
        }
    }
}

/// For a request that cannot be carried out.
pub(super) fn refusal(error: Error) -> RpcError {
    match error.code {
        Code::InvalidInput => RpcError::of(RpcError::INVALID_PARAMS, error),
        Code::SessionNotFound => RpcError::of(NOT_FOUND, error),
        _ => failure(error),
    }
}

/// For a turn that has failed.
pub(super) fn failure(error: Error) -> RpcError {
    match error.code {
        Code::AuthRequired => RpcError::of(AUTH_REQUIRED, error),
        _ => RpcError::of(RpcError::INTERNAL_ERROR, error),
    }
}
