//! What the model is sent, derived from a session's state. It borrows from the transcript and
//! copies no text.
//!
//! Whatever the items are, the result is a conversation that every API accepts: it starts and ends
//! with the user, has no empty message, and answers each call at once.

mod encoder;

pub(crate) use encoder::{Encoder, Tools, body};

use core::ops::Range;

use super::Demands;
use crate::frame::{
    Body, Document, Item, Part, REPEATED, SessionState, Status, ToolOutput, WRITTEN,
};
use crate::prelude::*;

/// A rough figure, for sizing what no server has counted yet. bingo has no tokenizer.
const BYTES_PER_TOKEN: usize = 4;
/// The same for an image, whatever its size.
const TOKENS_PER_IMAGE: u64 = 1600;
/// And for a PDF, whose size says little about its pages.
const TOKENS_PER_DOCUMENT: u64 = 5000;

/// A session's transcript, and how much of its start is sent without reasoning or images.
#[derive(Clone, Copy)]
pub(crate) struct History<'a> {
    pub state: &'a SessionState,
    /// Reasoning in this many items at the start is left out.
    pub reasoning_from: usize,
    /// Images and documents in this many items at the start are left out.
    pub images_from: usize,
    /// This many items at the start are another model's.
    pub model_from: usize,
    pub demands: Demands,
}

impl<'a> History<'a> {
    /// As the session has it. A retry may leave out more.
    pub(crate) fn of(state: &'a SessionState) -> History<'a> {
        let config = &state.config.kernel;
        History {
            state,
            reasoning_from: config.reasoning_from.unwrap_or(0),
            images_from: config.images_from.unwrap_or(0),
            model_from: config.model_from.unwrap_or(0),
            demands: Demands::NONE,
        }
    }
}

/// One reply of the model, and all that it was told before its next. The first round has no reply.
#[derive(Default)]
pub(crate) struct Round<'a> {
    /// The index of its first item in the transcript.
    pub start: usize,
    /// The reply.
    pub reply: Vec<ReplyBlock<'a>>,
    /// One for each call in the reply, in the same order.
    pub results: Vec<CallResult<'a>>,
    /// Prompts and notices, which follow the results.
    pub user_content: Vec<Content<'a>>,
    /// Whether another model wrote the reply.
    pub is_foreign: bool,
    /// What the server needs with the reply's calls.
    pub demands: Demands,
}

/// A part of an earlier reply, to be sent back. Each `meta` is what its API's decoder kept in
/// [`Block::meta`](super::Block::meta).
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

/// What a tool call gave back.
pub(crate) struct CallResult<'a> {
    /// The call's id.
    pub id: &'a str,
    /// Never empty.
    pub content: Vec<Content<'a>>,
    pub is_error: bool,
}

/// Something that the model is given, in a prompt or a result.
#[derive(Clone, Copy)]
pub(crate) enum Content<'a> {
    Text(&'a str),
    /// `data` is base64.
    Image {
        media_type: &'a str,
        data: &'a str,
    },
    Document(&'a Document),
}

impl Content<'_> {
    pub(crate) fn is_image(&self) -> bool {
        matches!(self, Content::Image { .. })
    }

    /// Whether it is a file that the provider reads, and may refuse.
    pub(crate) fn is_media(&self) -> bool {
        !matches!(self, Content::Text(_))
    }
}

/// A guess at the tokens in a text.
pub(crate) fn tokens_in(text: &str) -> u64 {
    text.len().div_ceil(BYTES_PER_TOKEN) as u64
}

impl<'a> Round<'a> {
    /// A conversation of one prompt.
    pub(crate) fn of_text(text: &'a str) -> Round<'a> {
        Round {
            user_content: vec![Content::Text(text)],
            ..Round::default()
        }
    }

    /// All that came after the reply.
    fn input(&self) -> impl Iterator<Item = &Content<'a>> {
        self.results
            .iter()
            .flat_map(|result| &result.content)
            .chain(&self.user_content)
    }

    /// A guess at the tokens that came after the reply.
    pub(crate) fn input_tokens(&self) -> u64 {
        let tokens = self.input().map(|content| match content {
            Content::Text(text) => tokens_in(text),
            Content::Image { .. } => TOKENS_PER_IMAGE,
            Content::Document(_) => TOKENS_PER_DOCUMENT,
        });
        tokens.sum()
    }

    /// A guess at the tokens in the whole round.
    pub(crate) fn tokens(&self) -> u64 {
        let said = self.reply.iter().map(|block| match block {
            ReplyBlock::Text { text, .. } | ReplyBlock::Reasoning { text, .. } => tokens_in(text),
            ReplyBlock::Call { input, .. } => tokens_in(&input.to_string()),
        });
        said.sum::<u64>() + self.input_tokens()
    }

    pub(crate) fn has_reasoning(&self) -> bool {
        self.reply
            .iter()
            .any(|block| matches!(block, ReplyBlock::Reasoning { .. }))
    }

    pub(crate) fn has_media(&self) -> bool {
        self.input().any(Content::is_media)
    }
}

/// The texts among some content, joined, for an API that takes a string.
pub(crate) fn text_of(contents: &[Content]) -> String {
    let texts = contents.iter().filter_map(|content| match content {
        Content::Text(text) => Some(*text),
        Content::Image { .. } => None,
        Content::Document(_) => {
            Some("[This PDF cannot be shown here. Take its text with pdftotext.]")
        }
    });
    texts.collect::<Vec<_>>().join("\n\n")
}

/// The whole conversation. After a compaction it opens with the summary and the kept items.
pub(crate) fn rounds(history: History) -> Vec<Round> {
    let state = history.state;
    let mut first = Round::default();
    if let Some(compacted) = &state.compacted {
        if let Some(at) = state.position(&compacted.summary)
            && let Body::Compaction { summary, .. } = &state.items[at].body
        {
            first.user_content.extend([
                Content::Text("A summary of the earlier part of this conversation:"),
                Content::Text(summary),
            ]);
            let carried = state.items[at].meta["carried"].as_str();
            first.user_content.extend(carried.map(Content::Text));
        }
        for at in compacted.kept.iter().filter_map(|id| state.position(id)) {
            push_user_content(history, at, &mut first.user_content);
        }
        first.start = state.position(&compacted.boundary).map_or(0, |at| at + 1);
    }
    extend_rounds(history, first.start, vec![first])
}

/// Adds the items from `at` on to `rounds`. Each reply starts a round, and any other item joins the
/// latest.
fn extend_rounds<'a>(
    history: History<'a>,
    mut at: usize,
    mut rounds: Vec<Round<'a>>,
) -> Vec<Round<'a>> {
    while let Some(item) = history.state.items.get(at) {
        if !item.is_reply() {
            if let Some(round) = rounds.last_mut() {
                push_user_content(history, at, &mut round.user_content);
            }
            at += 1;
            continue;
        }
        // An item of a later release must not split the reply that it is in.
        let same_reply = |other: &&Item| {
            (other.is_reply() || other.body == Body::Unknown)
                && other.round == item.round
                && other.turn == item.turn
        };
        let end = at
            + history.state.items[at..]
                .iter()
                .take_while(same_reply)
                .count();
        let round = reply_round(history, at..end);
        if !round.reply.is_empty() {
            rounds.push(round);
        }
        at = end;
    }
    // The user must speak after every reply, even if the transcript has nothing there.
    for round in &mut rounds {
        if round.results.is_empty() && round.user_content.is_empty() {
            round.user_content.push(Content::Text("Continue."));
        }
    }
    rounds
}

/// The round that one reply's items start. It is empty if none of them can be sent.
fn reply_round(history: History, items: Range<usize>) -> Round {
    let mut round = Round {
        start: items.start,
        is_foreign: items.start < history.model_from,
        demands: history.demands,
        ..Round::default()
    };
    // What DeepSeek demands, and what stood between tags in the content, is plain text. No
    // signature ties it to the history before it.
    let is_demanded = |meta: &Value| {
        meta["closing"].is_string()
            || (history.demands.reasoning && meta["field"] == "reasoning_content")
    };
    let keeps_reasoning = items.start >= history.reasoning_from;
    for at in items {
        let item = &history.state.items[at];
        let meta = &item.meta["provider"];
        match &item.body {
            Body::Assistant { text } if !text.trim().is_empty() && item.meta[REPEATED] != true => {
                round.reply.push(ReplyBlock::Text { text, meta });
            }
            Body::Reasoning {
                text,
                provider_metadata: meta,
            } if (keeps_reasoning || is_demanded(meta)) && item.status == Status::Completed => {
                round.reply.push(ReplyBlock::Reasoning { text, meta });
            }
            Body::ToolCall {
                call_id: id,
                name,
                input,
                output,
                ..
            } => {
                let written = &item.meta[WRITTEN];
                round.reply.push(ReplyBlock::Call {
                    id,
                    name: written["name"].as_str().unwrap_or(name),
                    input: written.get("input").unwrap_or(input),
                    meta,
                });
                let result = call_result(history, at, id, output.as_ref());
                round.results.push(result);
            }
            _ => {}
        }
    }
    // An API refuses reasoning that leads to nothing.
    while let Some(ReplyBlock::Reasoning { .. }) = round.reply.last() {
        round.reply.pop();
    }
    round
}

/// Every call needs a result, so one that has no output gets an error.
fn call_result<'a>(
    history: History,
    at: usize,
    id: &'a str,
    output: Option<&'a ToolOutput>,
) -> CallResult<'a> {
    let parts = output.map_or(&[][..], |output| &output.parts);
    let mut content: Vec<Content> = contents(history, at, parts).collect();
    if content.is_empty() {
        content.push(Content::Text("(no output)"));
    }
    CallResult {
        id,
        content,
        is_error: output.is_none_or(|output| output.is_error),
    }
}

/// The parts of the item at `at` as the model gets them: no blank text, and no image that its API
/// has refused.
fn contents<'a>(
    history: History,
    at: usize,
    parts: &'a [Part],
) -> impl Iterator<Item = Content<'a>> + use<'a> {
    let keeps_images = at >= history.images_from;
    parts.iter().filter_map(move |part| match part {
        Part::Text { text } if text.trim().is_empty() => None,
        Part::Text { text } => Some(Content::Text(text)),
        Part::Unknown => None,
        Part::Image { media_type, data } if keeps_images => {
            Some(Content::Image { media_type, data })
        }
        Part::Document(document) if keeps_images => Some(Content::Document(document)),
        Part::Document(_) => Some(Content::Text(
            "[A PDF is left out here, because the model's API refused it. Try pdftotext.]",
        )),
        Part::Image { .. } => Some(Content::Text(
            "[An image is left out here, because the model's API refused it.]",
        )),
    })
}

/// Adds what the item at `at` says in the user's role, if anything. A prompt that a hook refused is
/// not completed, and so is never sent.
fn push_user_content<'a>(history: History<'a>, at: usize, out: &mut Vec<Content<'a>>) {
    let item = &history.state.items[at];
    if item.status != Status::Completed {
        return;
    }
    match &item.body {
        Body::User { parts, .. } => out.extend(contents(history, at, parts)),
        Body::Interruption { marker: text } | Body::Notice { text, .. } => {
            out.push(Content::Text(text));
        }
        _ => {}
    }
}
