//! Writes a request's body.
//!
//! Every request repeats the whole conversation, and history only grows. So the tools and each
//! round are encoded once, and later bodies are spliced together from the bytes.

use super::{History, Round, extend_rounds, rounds};

use crate::frame::ToolSpec;
use crate::model::{Api, Demands, Request};
use crate::prelude::*;
use crate::util::json::to_json;

/// A session's encoded conversation, so that a request costs only what is new in it.
#[derive(Default)]
pub(crate) struct Encoder {
    /// What `tools` and `settled` were encoded under. When that changes, the encoder starts again.
    basis: Basis,
    /// The field that lists the tools, after a comma. Empty if there are none.
    tools: Vec<u8>,
    /// The messages of the rounds that can no longer change, as JSON, each followed by a comma.
    settled: Vec<u8>,
    /// A guess at the tokens in those rounds.
    settled_tokens: u64,
    /// The first item that is not in `settled`, or `None` while that is empty.
    next: Option<usize>,
}

/// Everything that, once changed, changes how the tools or old rounds are encoded.
#[derive(Default, PartialEq)]
struct Basis {
    api: &'static str,
    tools_revision: u64,
    refused_tools: Vec<String>,
    /// The generation of the latest compaction.
    compaction: Option<u64>,
    reasoning_from: usize,
    images_from: usize,
    model_from: usize,
    demands: Demands,
}

/// The tools of a request.
#[derive(Clone, Copy)]
pub(crate) struct Tools<'a> {
    /// The session's list.
    pub offered: &'a [ToolSpec],
    /// Changes whenever that list does.
    pub revision: u64,
    /// The names of those that the server has refused, which are left out.
    pub refused: &'a [String],
}

/// A request's body, and guesses at its size.
pub(crate) struct Encoded {
    pub body: Vec<u8>,
    /// The tokens in the conversation, without the system prompt and the tools.
    pub tokens: u64,
    /// The part of those that came after the last reply, which no server has counted yet.
    pub newest_tokens: u64,
}

impl Encoder {
    /// The body that asks for the session's next reply.
    pub(crate) fn encode(
        &mut self,
        api: &Api,
        request: &Request,
        tools: Tools,
        history: History,
    ) -> Encoded {
        let basis = Basis {
            api: api.name,
            tools_revision: tools.revision,
            refused_tools: tools.refused.into(),
            compaction: history.state.compacted.as_ref().map(|it| it.generation),
            reasoning_from: history.reasoning_from,
            images_from: history.images_from,
            model_from: history.model_from,
            demands: history.demands,
        };
        if basis != self.basis {
            *self = Encoder {
                basis,
                tools: tools_field(api, tools),
                ..Encoder::default()
            };
        }
        let rounds = match self.next {
            Some(next) => extend_rounds(history, next, Vec::new()),
            None => rounds(history),
        };
        // The last round can still grow. The one before it is marked for caching too, since a
        // server looks only so far back from a mark for what it has cached.
        let (old, recent) = rounds.split_at(rounds.len().saturating_sub(2));
        if !old.is_empty()
            && let Some(first) = recent.first()
        {
            push_rounds(api, old, false, &mut self.settled);
            self.settled_tokens += old.iter().map(Round::tokens).sum::<u64>();
            self.next = Some(first.start);
        }
        Encoded {
            body: self.body(api, request, recent, true),
            tokens: self.settled_tokens + recent.iter().map(Round::tokens).sum::<u64>(),
            newest_tokens: recent.last().map_or(0, Round::input_tokens),
        }
    }

    /// The request's fields, what is already encoded, and then the `recent` rounds. `cached` marks
    /// those for the server's prompt cache.
    fn body(&self, api: &Api, request: &Request, recent: &[Round], cached: bool) -> Vec<u8> {
        let mut fields = (api.fields)(request);
        if let Some(tool) = request.providers_tool {
            fields["tools"] = json!([tool]);
        }
        let leading = fields
            .as_object_mut()
            .and_then(|fields| fields.shift_remove(api.list));
        let mut head = to_json(&fields);
        // Reopen the object, to put the list at its end.
        head.pop();
        head.extend(&self.tools);
        head.extend(format!(",\"{}\":[", api.list).bytes());
        if let Some(Value::Array(messages)) = leading {
            for message in &messages {
                push_message(message, &mut head);
            }
        }
        let mut tail = Vec::new();
        push_rounds(api, recent, cached, &mut tail);
        // The last message takes no comma.
        tail.pop();
        let parts = [&head[..], &self.settled[..], &tail, b"]}"];
        let length: usize = parts.iter().map(|part| part.len()).sum();
        // Each body is a little longer than the last. With its size rounded up, the allocator can
        // give it the same pages, where fresh ones would cost more than the copy.
        let mut body = Vec::with_capacity(length.next_multiple_of(length.next_power_of_two() / 4));
        for part in parts {
            body.extend_from_slice(part);
        }
        body
    }
}

fn tools_field(api: &Api, tools: Tools) -> Vec<u8> {
    let taken = tools
        .offered
        .iter()
        .filter(|tool| !tools.refused.contains(&tool.name));
    let encoded = Vec::from_iter(taken.map(api.encode_tool));
    if encoded.is_empty() {
        return Vec::new();
    }
    [b",\"tools\":", &to_json(&encoded)[..]].concat()
}

fn push_rounds(api: &Api, rounds: &[Round], cached: bool, out: &mut Vec<u8>) {
    let mut messages = Vec::new();
    for round in rounds {
        (api.encode)(round, cached, &mut messages);
        for message in messages.drain(..) {
            push_message(&message, out);
        }
    }
}

fn push_message(message: &Value, out: &mut Vec<u8>) {
    out.extend(to_json(message));
    out.push(b',');
}

/// The body of a request that stands alone, with none of the session's tools. There must be at
/// least one round.
pub(crate) fn body(api: &Api, request: &Request, rounds: &[Round]) -> Vec<u8> {
    Encoder::default().body(api, request, rounds, false)
}
