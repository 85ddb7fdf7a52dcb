//! A model's reply, the same for every API.

use super::ModelError;
use crate::frame::Usage;
use crate::prelude::*;

const BLOCK_LIMIT: usize = 1024;

#[derive(Debug, Default)]
pub(crate) struct Reply {
    pub blocks: Vec<Block>,
    pub usage: Usage,
    pub stop: Option<Stop>,
    /// Text that has arrived and has not been shown: a block's index, and where in it the new text
    /// starts.
    pub fresh: Vec<(usize, usize)>,
}

#[derive(Debug)]
pub(crate) struct Block {
    pub kind: Kind,
    /// Prose, or a call's arguments.
    pub text: String,
    /// What the API wants back with this block.
    pub meta: Value,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Kind {
    Text,
    Reasoning,
    Call { id: String, name: String },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stop {
    Finished,
    /// The output limit was reached.
    Cut,
    WindowFull,
    Refused,
}

impl Reply {
    /// Adds a block, and gives its index.
    pub(crate) fn open(&mut self, kind: Kind, meta: Value) -> Result<usize, ModelError> {
        if self.blocks.len() == BLOCK_LIMIT {
            return Err(ModelError::oversized(&format!("{BLOCK_LIMIT} parts")));
        }
        self.blocks.push(Block {
            kind,
            text: String::new(),
            meta,
        });
        Ok(self.blocks.len() - 1)
    }

    pub(crate) fn append(&mut self, index: usize, text: &str) {
        let block = &mut self.blocks[index];
        if !text.is_empty() {
            self.fresh.push((index, block.text.len()));
            block.text.push_str(text);
        }
    }
}

impl From<crate::script::Reply> for Reply {
    fn from(scripted: crate::script::Reply) -> Reply {
        let prose = [
            (Kind::Reasoning, scripted.thinking),
            (Kind::Text, scripted.text),
        ];
        let calls = scripted.calls.into_iter().map(|call| {
            (
                Kind::Call {
                    id: String::new(),
                    name: call.name,
                },
                call.input.to_string(),
            )
        });
        let blocks = prose
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
            .chain(calls);
        let blocks: Vec<Block> = blocks
            .map(|(kind, text)| Block {
                kind,
                text,
                meta: Value::Null,
            })
            .collect();
        Reply {
            fresh: (0..blocks.len()).map(|index| (index, 0)).collect(),
            blocks,
            stop: Some(Stop::Finished),
            ..Reply::default()
        }
    }
}
