//! Writes a request's body.

use super::{Round, extend_rounds, rounds};
use crate::frame::SessionState;
use crate::model::{Api, Request};
use crate::prelude::*;
use crate::util::text::to_json;

/// The encoded conversation, so that a request costs only what is new in it.
#[derive(Default)]
pub(crate) struct Encoder {
    /// Everything that, once changed, changes how old rounds are encoded.
    basis: (&'static str, Option<u64>, Option<usize>, Option<usize>),
    settled: Vec<u8>,
    settled_tokens: u64,
    /// The first item that is not in `settled`.
    next: Option<usize>,
}

pub(crate) struct Encoded {
    pub body: Vec<u8>,
    /// A guess at the tokens in the conversation, and in the part of it that came after the last
    /// reply.
    pub tokens: u64,
    pub newest_tokens: u64,
}

impl Encoder {
    pub(crate) fn encode(&mut self, api: &Api, request: &Request, state: &SessionState) -> Encoded {
        let config = &state.config.kernel;
        let basis = (
            api.name,
            state.compacted.as_ref().map(|it| it.generation),
            config.reasoning_from,
            config.images_from,
        );
        if basis != self.basis {
            *self = Encoder {
                basis,
                ..Encoder::default()
            };
        }
        let rounds = self.next.map_or_else(
            || rounds(state),
            |next| extend_rounds(state, next, Vec::new()),
        );
        // The last round can still grow. The one before it is marked too, since a cache looks back
        // only so far.
        let (old, recent) = rounds.split_at(rounds.len().saturating_sub(2));
        if let (false, Some(first)) = (old.is_empty(), recent.first()) {
            push_rounds(api, old, false, &mut self.settled);
            self.settled_tokens += old.iter().map(Round::tokens).sum::<u64>();
            self.next = Some(first.start);
        }
        Encoded {
            body: body(api, request, &self.settled, recent, true),
            tokens: self.settled_tokens + recent.iter().map(Round::tokens).sum::<u64>(),
            newest_tokens: recent.last().map_or(0, Round::input_tokens),
        }
    }
}

fn push_rounds(api: &Api, rounds: &[Round], cached: bool, out: &mut Vec<u8>) {
    let mut messages = Vec::new();
    for round in rounds {
        (api.encode)(round, cached, &mut messages);
        messages
            .drain(..)
            .for_each(|message| push_message(&message, out));
    }
}

fn push_message(message: &Value, out: &mut Vec<u8>) {
    out.extend(to_json(message));
    out.push(b',');
}

pub(crate) fn body(
    api: &Api,
    request: &Request,
    settled: &[u8],
    recent: &[Round],
    cached: bool,
) -> Vec<u8> {
    let mut fields = (api.fields)(request);
    let leading = fields
        .as_object_mut()
        .and_then(|fields| fields.remove(api.list));
    let mut head = to_json(&fields);
    head.pop();
    head.extend(format!(",\"{}\":[", api.list).bytes());
    leading
        .iter()
        .filter_map(Value::as_array)
        .flatten()
        .for_each(|message| push_message(message, &mut head));
    let mut tail = Vec::new();
    push_rounds(api, recent, cached, &mut tail);
    tail.pop();
    [&head, settled, &tail, b"]}"].concat()
}
