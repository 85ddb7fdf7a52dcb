//! Parts a reply's content into its answer and the thinking that some servers leave in it.
//!
//! The thinking becomes a block of reasoning. That block keeps the tags and the white space around
//! it, since these models want their content back as they wrote it.

use super::API;
use crate::model::{Block, Kind, ModelError, Reply};
use crate::prelude::*;

const OPENING: &str = "<think>";
const CLOSING: &str = "</think>";
/// After this many bytes of white space, no tag is waited for.
const BLANK_LIMIT: usize = 256;

/// A reply's content, as it comes.
#[derive(Default)]
pub(super) struct Prose {
    stage: Stage,
    /// What may turn out to be the start of a tag.
    held: String,
    /// The index of the answer's block, once there is one.
    answer: Option<usize>,
}

/// Each index is that of the thinking's block.
#[derive(Clone, Copy, Default)]
enum Stage {
    #[default]
    Starting,
    Thinking(usize),
    /// In the white space after the closing tag.
    Closed(usize),
    Answering {
        has_thought: bool,
    },
}

impl Prose {
    pub(super) fn push(&mut self, mut text: &str, reply: &mut Reply) -> Result<(), ModelError> {
        match self.stage {
            Stage::Starting => return self.start(text, reply),
            Stage::Thinking(block) => return self.think(block, text, reply),
            Stage::Closed(block) => {
                let (blank, rest) = text.split_at(text.len() - text.trim_start().len());
                if let Value::String(closing) = &mut reply.blocks[block].meta["closing"] {
                    closing.push_str(blank);
                }
                text = rest;
                if !text.is_empty() {
                    self.stage = Stage::Answering { has_thought: true };
                }
            }
            Stage::Answering { .. } => {}
        }
        // Servers pad other deltas with empty content, which must not open a block.
        if !text.is_empty() {
            let block = match self.answer {
                Some(block) => block,
                None => reply.open(Kind::Text, Value::Null)?,
            };
            self.answer = Some(block);
            reply.append(block, text);
        }
        Ok(())
    }

    fn start(&mut self, text: &str, reply: &mut Reply) -> Result<(), ModelError> {
        self.held.push_str(text);
        let rest = self.held.trim_start();
        let blank = self.held.len() - rest.len();
        if blank > BLANK_LIMIT || !(rest.starts_with(OPENING) || OPENING.starts_with(rest)) {
            return self.flush(reply);
        }
        if rest.starts_with(OPENING) {
            let thought = self.held.split_off(blank + OPENING.len());
            let meta = tags(&core::mem::take(&mut self.held), "");
            self.stage = Stage::Thinking(reply.open(Kind::Reasoning, meta)?);
            return self.push(&thought, reply);
        }
        Ok(())
    }

    fn think(&mut self, block: usize, text: &str, reply: &mut Reply) -> Result<(), ModelError> {
        let text = core::mem::take(&mut self.held) + text;
        if let Some((thought, rest)) = text.split_once(CLOSING) {
            reply.append(block, thought);
            reply.blocks[block].meta["closing"] = CLOSING.into();
            self.stage = Stage::Closed(block);
            return self.push(rest, reply);
        }
        let tag = text
            .rfind('<')
            .filter(|&at| CLOSING.starts_with(&text[at..]));
        let (thought, held) = text.split_at(tag.unwrap_or(text.len()));
        reply.append(block, thought);
        self.held = held.into();
        Ok(())
    }

    /// Lets go of what was held back, since it is no tag after all.
    pub(super) fn flush(&mut self, reply: &mut Reply) -> Result<(), ModelError> {
        let held = core::mem::take(&mut self.held);
        match self.stage {
            Stage::Thinking(block) => reply.append(block, &held),
            Stage::Starting if !held.is_empty() => {
                self.stage = Stage::Answering { has_thought: false };
                self.push(&held, reply)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Where the chat template writes the opening tag, only the closing one shows that what came
    /// first was thinking.
    pub(super) fn finish(&self, reply: &mut Reply) {
        let (Stage::Answering { has_thought: false }, Some(at)) = (self.stage, self.answer) else {
            return;
        };
        let text = &mut reply.blocks[at].text;
        let Some(tag) = lone_closing_tag(text) else {
            return;
        };
        let answer = text.split_off(text.len() - text[tag + CLOSING.len()..].trim_start().len());
        let closing = text.split_off(tag);
        let thinking = Block {
            kind: Kind::Reasoning,
            text: core::mem::replace(text, answer),
            meta: tags("", &closing),
        };
        reply.blocks.insert(at, thinking);
    }
}

/// Where the first closing tag that has a line to itself is, if no opening tag comes before it.
fn lone_closing_tag(text: &str) -> Option<usize> {
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        if line.trim() == CLOSING {
            let tag = start + line.find('<')?;
            return (!text[..tag].contains(OPENING)).then_some(tag);
        }
        start += line.len();
    }
    None
}

fn tags(opening: &str, closing: &str) -> Value {
    json!({"api": API.name, "opening": opening, "closing": closing})
}

/// Thinking as it stood in the content, if `meta` says that it did.
pub(super) fn with_tags(thought: &str, meta: &Value) -> Option<String> {
    Some(
        [
            meta["opening"].as_str()?,
            thought,
            meta["closing"].as_str()?,
        ]
        .concat(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinking_is_parted_from_the_answer_however_it_is_cut_and_can_be_put_back() {
        for (content, thought, answer) in [
            (
                "\n<think>a</t<b</think>\n\nc </think>\n</think>",
                "a</t<b",
                "c </think>\n</think>",
            ),
            ("<think>unclosed</thi", "unclosed</thi", ""),
            ("a\n </think>\r\n\nb", "a\n ", "b"),
            ("a </think>\nb", "", "a </think>\nb"),
            ("use <think>\n</think>\n", "", "use <think>\n</think>\n"),
            (" <thin", "", " <thin"),
        ] {
            for size in 1..=content.len() {
                let (mut prose, mut reply) = (Prose::default(), Reply::default());
                for piece in content.as_bytes().chunks(size) {
                    assert!(
                        prose
                            .push(str::from_utf8(piece).unwrap(), &mut reply)
                            .is_ok()
                    );
                }
                assert!(prose.flush(&mut reply).is_ok());
                prose.finish(&mut reply);
                let blocks = || reply.blocks.iter();
                let of = |kind| {
                    blocks()
                        .find(|it| it.kind == kind)
                        .map_or("", |it| &it.text)
                };
                assert_eq!((of(Kind::Reasoning), of(Kind::Text)), (thought, answer));
                let back =
                    blocks().map(|it| with_tags(&it.text, &it.meta).unwrap_or(it.text.clone()));
                assert_eq!(String::from_iter(back), content);
            }
        }
    }
}
