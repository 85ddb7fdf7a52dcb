//! What the model is sent, derived from a session's state.
//!
//! Whatever the items are, the result is a conversation that every API accepts: it starts and ends
//! with the user, has no empty message, and answers each call at once.

mod encoder;

pub(crate) use encoder::{Encoder, body};

use crate::frame::{Body, Item, Part, SessionState, Status, ToolOutput};
use crate::prelude::*;

const BYTES_PER_TOKEN: usize = 4;
const TOKENS_PER_IMAGE: u64 = 1600;

/// One reply of the model, and all that it was told before its next. The first round has no reply.
#[derive(Default)]
pub(crate) struct Round<'a> {
    /// The index of its first item.
    pub start: usize,
    pub said: Vec<ReplyBlock<'a>>,
    pub results: Vec<CallResult<'a>>,
    pub user_content: Vec<Content<'a>>,
}

pub(crate) enum ReplyBlock<'a> {
    Text {
        text: &'a str,
        meta: &'a Value,
    },
    Reasoning {
        text: &'a str,
        meta: &'a Value,
    },
    Call {
        id: &'a str,
        name: &'a str,
        input: &'a Value,
        meta: &'a Value,
    },
}

pub(crate) struct CallResult<'a> {
    pub id: &'a str,
    pub pieces: Vec<Content<'a>>,
    pub is_error: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Content<'a> {
    Text(&'a str),
    Image { media_type: &'a str, data: &'a str },
}

pub(crate) fn tokens_in(text: &str) -> u64 {
    text.len().div_ceil(BYTES_PER_TOKEN) as u64
}

impl<'a> Round<'a> {
    pub(crate) fn of_text(text: &'a str) -> Round<'a> {
        Round {
            user_content: vec![Content::Text(text)],
            ..Round::default()
        }
    }

    fn input(&self) -> impl Iterator<Item = &Content<'a>> {
        self.results
            .iter()
            .flat_map(|result| &result.pieces)
            .chain(&self.user_content)
    }

    /// A guess at the tokens that came after the reply.
    pub(crate) fn input_tokens(&self) -> u64 {
        let tokens = self.input().map(|content| match content {
            Content::Text(text) => tokens_in(text),
            Content::Image { .. } => TOKENS_PER_IMAGE,
        });
        tokens.sum()
    }

    pub(crate) fn tokens(&self) -> u64 {
        let said = self.said.iter().map(|said| match said {
            ReplyBlock::Text { text, .. } | ReplyBlock::Reasoning { text, .. } => tokens_in(text),
            ReplyBlock::Call { input, .. } => tokens_in(&input.to_string()),
        });
        said.sum::<u64>() + self.input_tokens()
    }

    pub(crate) fn has_reasoning(&self) -> bool {
        self.said
            .iter()
            .any(|said| matches!(said, ReplyBlock::Reasoning { .. }))
    }

    pub(crate) fn has_images(&self) -> bool {
        self.input()
            .any(|content| matches!(content, Content::Image { .. }))
    }
}

/// The text among some pieces, for an API that takes a string.
pub(crate) fn text_of(pieces: &[Content]) -> String {
    let texts = pieces.iter().filter_map(|content| {
        if let Content::Text(text) = content {
            Some(*text)
        } else {
            None
        }
    });
    texts.collect::<Vec<_>>().join("\n\n")
}

/// The whole conversation.
pub(crate) fn rounds(state: &SessionState) -> Vec<Round<'_>> {
    let mut first = Round::default();
    if let Some(compacted) = &state.compacted {
        if let Some(Body::Compaction { summary, .. }) = state
            .position(&compacted.summary)
            .map(|at| &state.items[at].body)
        {
            first.user_content.extend([
                Content::Text("A summary of the earlier part of this conversation:"),
                Content::Text(summary),
            ]);
        }
        for at in compacted.kept.iter().filter_map(|id| state.position(id)) {
            push_user_content(state, at, &mut first.user_content);
        }
        first.start = state.position(&compacted.boundary).map_or(0, |at| at + 1);
    }
    extend_rounds(state, first.start, vec![first])
}

fn extend_rounds<'a>(
    state: &'a SessionState,
    mut at: usize,
    mut rounds: Vec<Round<'a>>,
) -> Vec<Round<'a>> {
    while let Some(item) = state.items.get(at) {
        let same_reply =
            |other: &&Item| is_reply(other) && other.round == item.round && other.turn == item.turn;
        let length = state.items[at..].iter().take_while(same_reply).count();
        if length > 0 {
            rounds.extend(reply_round(state, at..at + length));
        } else if let Some(round) = rounds.last_mut() {
            push_user_content(state, at, &mut round.user_content);
        }
        at += length.max(1);
    }
    for round in rounds
        .iter_mut()
        .filter(|round| round.results.is_empty() && round.user_content.is_empty())
    {
        round.user_content.push(Content::Text("Continue."));
    }
    rounds
}

fn is_reply(item: &Item) -> bool {
    matches!(
        item.body,
        Body::Assistant { .. } | Body::Reasoning { .. } | Body::ToolCall { .. }
    )
}

fn reply_round(state: &SessionState, range: core::ops::Range<usize>) -> Option<Round<'_>> {
    let mut round = Round {
        start: range.start,
        ..Round::default()
    };
    let keeps_reasoning = range.start >= state.config.kernel.reasoning_from.unwrap_or(0);
    for at in range {
        let Item {
            body, meta, status, ..
        } = &state.items[at];
        let meta = &meta["provider"];
        match body {
            Body::Assistant { text } if !text.trim().is_empty() => {
                round.said.push(ReplyBlock::Text { text, meta })
            }
            Body::Reasoning {
                text,
                provider_metadata,
            } if keeps_reasoning && *status == Status::Completed => {
                round.said.push(ReplyBlock::Reasoning {
                    text,
                    meta: provider_metadata,
                });
            }
            Body::ToolCall {
                call_id,
                name,
                input,
                output,
                ..
            } => {
                round.said.push(ReplyBlock::Call {
                    id: call_id,
                    name,
                    input,
                    meta,
                });
                round
                    .results
                    .push(call_result(state, at, call_id, output.as_ref()));
            }
            _ => {}
        }
    }
    // An API refuses reasoning that leads to nothing.
    while round
        .said
        .pop_if(|said| matches!(said, ReplyBlock::Reasoning { .. }))
        .is_some()
    {}
    (!round.said.is_empty()).then_some(round)
}

fn call_result<'a>(
    state: &SessionState,
    at: usize,
    id: &'a str,
    output: Option<&'a ToolOutput>,
) -> CallResult<'a> {
    let mut pieces: Vec<Content> = output
        .into_iter()
        .flat_map(|output| contents(state, at, &output.parts))
        .collect();
    if pieces.is_empty() {
        pieces.push(Content::Text("(no output)"));
    }
    CallResult {
        id,
        pieces,
        is_error: output.is_none_or(|output| output.is_error),
    }
}

fn contents<'a>(
    state: &SessionState,
    at: usize,
    parts: &'a [Part],
) -> impl Iterator<Item = Content<'a>> + use<'a> {
    let keeps_images = at >= state.config.kernel.images_from.unwrap_or(0);
    parts.iter().filter_map(move |part| match part {
        Part::Text { text } => (!text.trim().is_empty()).then_some(Content::Text(text)),
        Part::Image { media_type, data } if keeps_images => {
            Some(Content::Image { media_type, data })
        }
        Part::Image { .. } => Some(Content::Text(
            "[An image is left out here, because the model's API refused it.]",
        )),
    })
}

fn push_user_content<'a>(state: &'a SessionState, at: usize, user_content: &mut Vec<Content<'a>>) {
    let item = &state.items[at];
    match &item.body {
        _ if item.status != Status::Completed => {}
        Body::User { parts, .. } => user_content.extend(contents(state, at, parts)),
        Body::Interruption { marker: text } | Body::Notice { text, .. } => {
            user_content.push(Content::Text(text))
        }
        _ => {}
    }
}
