//! A model's reply, the same for every API. A decoder builds it, and the kernel turns its blocks
//! into items.

use super::search::Searches;
use super::{ModelError, Usd};
use crate::frame::Usage;
use crate::prelude::*;
use crate::script;

/// Each block becomes an item, so a runaway stream must not make them without end.
const BLOCK_LIMIT: usize = 1024;

/// A reply, whole or as far as it has come.
#[derive(Debug, Default)]
pub(crate) struct Reply {
    /// In the order that they began. Text may still be added to any of them.
    pub blocks: Vec<Block>,
    /// Zero until the server says otherwise.
    pub usage: Usage,
    /// What the server says that it cost, if it does.
    pub cost: Option<Usd>,
    /// Set once the server says why the model stopped. Without it the reply is not whole.
    pub stop: Option<Stop>,
    /// Text that has arrived and has not been shown: a block's index, and where in it the new text
    /// starts.
    pub fresh: Vec<(usize, usize)>,
    /// How often a block has been opened or added to. A decoder that adds to a block's `meta`
    /// counts that here, or a stream of nothing else would be taken for silence.
    pub additions: u64,
    /// Whether the server is Ollama, which drops what does not fit its window and says nothing.
    pub is_ollamas: bool,
    /// Whether the server is of a kind that finds calls in the model's text, and may miss one.
    pub may_leak_calls: bool,
    pub searches: Searches,
}

/// One stretch of prose or reasoning, or one tool call.
#[derive(Debug)]
pub(crate) struct Block {
    pub kind: Kind,
    /// Prose, or a call's arguments as JSON text that has not been checked.
    pub text: String,
    /// What the API wants back with this block, such as a signature, or else null.
    pub meta: Value,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Kind {
    Text,
    Reasoning,
    /// The id or the name is empty if the server has not given it.
    Call {
        id: String,
        name: String,
    },
}

/// Why the model stopped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stop {
    /// It had said all that it meant to, or is waiting for its calls' results.
    Finished,
    /// The output limit was reached, or the server paused it. It can be asked to go on.
    Cut,
    /// The conversation and the reply together filled the context window.
    WindowFull,
    /// The model or a content filter refused.
    Refused,
}

impl Reply {
    /// Adds an empty block, and gives its index.
    pub(crate) fn open(&mut self, kind: Kind, meta: Value) -> Result<usize, ModelError> {
        if self.blocks.len() == BLOCK_LIMIT {
            return Err(ModelError::oversized(&format!("{BLOCK_LIMIT} parts")));
        }
        self.blocks.push(Block {
            kind,
            text: String::new(),
            meta,
        });
        self.additions += 1;
        Ok(self.blocks.len() - 1)
    }

    /// Adds text to a block, and notes that it has yet to be shown.
    pub(crate) fn append(&mut self, index: usize, text: &str) {
        let block = &mut self.blocks[index];
        if !text.is_empty() {
            self.fresh.push((index, block.text.len()));
            block.text.push_str(text);
            self.additions += 1;
        }
    }
}

impl From<script::Reply> for Reply {
    /// A whole reply, none of which has been shown. Its calls have no ids, so the kernel makes
    /// some.
    fn from(scripted: script::Reply) -> Reply {
        let block = |kind, text| Block {
            kind,
            text,
            meta: Value::Null,
        };
        let mut blocks = Vec::new();
        if !scripted.thinking.is_empty() {
            blocks.push(block(Kind::Reasoning, scripted.thinking));
        }
        if !scripted.text.is_empty() {
            blocks.push(block(Kind::Text, scripted.text));
        }
        for call in scripted.calls {
            let kind = Kind::Call {
                id: String::new(),
                name: call.name,
            };
            blocks.push(block(kind, call.input.to_string()));
        }
        Reply {
            fresh: (0..blocks.len()).map(|index| (index, 0)).collect(),
            blocks,
            stop: Some(Stop::Finished),
            ..Reply::default()
        }
    }
}
