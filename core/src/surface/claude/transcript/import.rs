//! Turns the entries of a transcript into items, for a journal that lacks them.

use super::read::Entry;
use crate::frame::{Body, Document, Item, Level, Origin, Part, Status, ToolOutput};
use crate::io::Time;
use crate::prelude::*;
use crate::surface::claude::uuids::{ENTRY, RESULT_ENTRY};
use crate::tool::image;
use crate::util::json::is_storable;
use crate::util::text::head;

const NO_RESULT: &str =
    "The outcome of this call is unknown. It has not been run again: check its effects first.";
/// How the mark of an interruption starts.
const INTERRUPTED: &str = "[Request interrupted by user";

/// The items so far.
#[derive(Default)]
pub(super) struct Import {
    pub items: Vec<Item>,
    /// The types of the blocks that have been left out.
    pub left_out: BTreeSet<String>,
    /// By the id of their call, each with its entry's `uuid` unless another result has that.
    results: BTreeMap<String, (Value, Option<String>)>,
    round: u32,
    /// The `id` of the last message, if that was the model's. Its next block may be another entry.
    reply: Option<Value>,
}

/// Whether an entry is something that the user typed.
pub(super) fn is_prompt(entry: &Entry) -> bool {
    let mut import = Import::default();
    import.add(entry);
    import
        .items
        .iter()
        .any(|it| matches!(it.body, Body::User { .. }))
}

/// A string is one block of text.
fn blocks(content: Value) -> Vec<Value> {
    match content {
        Value::Array(blocks) => blocks,
        Value::String(text) => vec![json!({"type": "text", "text": text})],
        _ => Vec::new(),
    }
}

fn content_of(mut holder: Value) -> Vec<Value> {
    blocks(
        holder
            .get_mut("content")
            .map(Value::take)
            .unwrap_or_default(),
    )
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

impl Import {
    /// Takes the results from all these entries. Those of calls that ran side by side are not all
    /// on one chain.
    pub(super) fn with_results(entries: &[Entry]) -> Import {
        let mut import = Import::default();
        for entry in entries.iter().filter(|it| it.kind == "user") {
            let mut uuid = entry.uuid.clone();
            for block in content_of(entry.message()).into_iter().rev() {
                if block["type"] == "tool_result" {
                    import
                        .results
                        .insert(text(&block["tool_use_id"]), (block, uuid.take()));
                }
            }
        }
        import
    }

    pub(super) fn add(&mut self, entry: &Entry) {
        let (message, first) = (entry.message(), self.items.len());
        if entry.kind == "assistant" {
            let reply = Some(message["id"].clone());
            self.round += u32::from(self.reply != reply);
            self.reply = reply;
            for block in content_of(message) {
                self.add_reply_block(&block);
            }
        } else {
            let mut said = content_of(message);
            said.retain(|block| block["type"] != "tool_result");
            self.add_said(&said, entry.is_meta());
        }
        let time = Time::deserialize(&entry.timestamp).unwrap_or_default();
        for item in &mut self.items[first..] {
            item.started_at = time;
        }
        // Two entries of a fork must not have the same.
        if let Some(last) = self.items[first..].last_mut() {
            last.meta[ENTRY] = json!(entry.uuid);
        }
    }

    fn push(&mut self, body: Body, status: Status, meta: Value) {
        self.items.push(Item {
            id: String::new(),
            turn: None,
            round: self.round,
            status,
            started_at: Time::default(),
            completed_at: None,
            intent: None,
            body,
            meta,
        });
    }

    fn add_said(&mut self, blocks: &[Value], is_meta: bool) {
        let parts = self.parts(blocks);
        let body = match &parts[..] {
            [] => return,
            _ if is_meta => Body::Notice {
                level: Level::Info,
                code: "TRANSCRIPT".into(),
                text: Part::join(&parts),
            },
            [Part::Text { text }] if text.starts_with(INTERRUPTED) => Body::Interruption {
                marker: text.clone(),
            },
            _ => {
                let surface = "transcript".into();
                Body::User {
                    parts,
                    origin: Origin { surface },
                }
            }
        };
        self.round += 1;
        self.reply = None;
        self.push(body, Status::Completed, Value::Null);
    }

    fn add_reply_block(&mut self, block: &Value) {
        let body = match block["type"].as_str() {
            Some("text") => Body::Assistant {
                text: text(&block["text"]),
            },
            Some("thinking" | "redacted_thinking") => Body::Reasoning {
                text: text(&block["thinking"]),
                provider_metadata: Value::Null,
            },
            Some("tool_use") if !text(&block["name"]).is_empty() => return self.add_call(block),
            _ => return self.leave_out(block),
        };
        self.push(body, Status::Completed, Value::Null);
    }

    /// One with no result is closed, and never run.
    fn add_call(&mut self, block: &Value) {
        let call_id = text(&block["id"]);
        let (mut output, mut status) = (ToolOutput::error(NO_RESULT), Status::Interrupted);
        let mut meta = Value::Null;
        if let Some((result, uuid)) = self.results.get(&call_id).cloned() {
            output.is_error = result["is_error"] == true;
            output.parts = self.parts(&content_of(result));
            status = if output.is_error {
                Status::Failed
            } else {
                Status::Completed
            };
            meta = json!({RESULT_ENTRY: uuid});
        }
        let input = Some(&block["input"]).filter(|it| it.is_object() && is_storable(it));
        let body = Body::ToolCall {
            call_id,
            name: text(&block["name"]),
            input: input.cloned().unwrap_or_else(|| json!({})),
            output: Some(output),
            duration_ms: None,
        };
        self.push(body, status, meta);
    }

    fn parts(&mut self, blocks: &[Value]) -> Vec<Part> {
        let mut parts = Vec::new();
        for block in blocks {
            match part(block) {
                Some(Part::Text { text }) if text.trim().is_empty() => {}
                Some(part) => parts.push(part),
                None => self.leave_out(block),
            }
        }
        parts
    }

    fn leave_out(&mut self, block: &Value) {
        let kind = block["type"].as_str().unwrap_or("untyped");
        self.left_out.insert(head(kind, 40).into());
    }
}

fn part(block: &Value) -> Option<Part> {
    let source = |name: &str| block["source"][name].as_str();
    match block["type"].as_str()? {
        "text" => Some(Part::text(block["text"].as_str()?)),
        "image" => image::from_base64(source("media_type")?, source("data")?).ok(),
        "document" if source("media_type") == Some("application/pdf") => {
            Some(Part::Document(Document {
                name: block["title"].as_str().unwrap_or("document.pdf").into(),
                media_type: source("media_type")?.into(),
                data: source("data")?.into(),
            }))
        }
        _ => None,
    }
}
