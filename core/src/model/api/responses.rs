//! OpenAI's Responses API, with nothing stored on the server.

use super::common::{data_url, legal_name, openai_usage, parse};
use crate::model::catalog::{DEFAULT_MAX_TOKENS, supports_reasoning};
use crate::model::conversation::{Content, ReplyBlock, Round, text_of};
use crate::model::{Api, Decoder, Kind, ModelError, Reply, Request, Stop};
use crate::prelude::*;

pub(crate) static API: Api = Api {
    name: "openai-responses",
    path: "/responses",
    headers: &[],
    list: "input",
    fields,
    encode,
    decoder: || Box::new(StreamDecoder::default()),
};

fn fields(request: &Request) -> Value {
    let max_tokens = request.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS);
    let mut fields = json!({"model": request.model, "stream": true, "store": false, "max_output_tokens": max_tokens});
    if !request.system.trim().is_empty() {
        fields["instructions"] = request.system.into();
    }
    if !request.tools.is_empty() {
        // Strict mode is the default here, and would make every optional field required.
        let tools = request.tools.iter().map(|tool| {
            json!({
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.input_schema,
                "strict": false,
            })
        });
        fields["tools"] = tools.collect();
    }
    if supports_reasoning(request.model) {
        fields["include"] = json!(["reasoning.encrypted_content"]);
    }
    if let Some(effort) = request.effort {
        fields["reasoning"] = json!({"effort": effort});
    }
    fields
}

fn encode(round: &Round, _cached: bool, items: &mut Vec<Value>) {
    items.extend(round.said.iter().filter_map(encode_block));
    for result in &round.results {
        let has_image = result
            .pieces
            .iter()
            .any(|piece| matches!(piece, Content::Image { .. }));
        let output = if has_image {
            result.pieces.iter().map(encode_content).collect()
        } else {
            Value::from(text_of(&result.pieces))
        };
        items.push(json!({"type": "function_call_output", "call_id": legal_id(result.id), "output": output}));
    }
    if !round.user_content.is_empty() {
        items.push(
            json!({"type": "message", "role": "user", "content": round.user_content.iter().map(encode_content).collect::<Value>()}),
        );
    }
}

fn encode_block(said: &ReplyBlock) -> Option<Value> {
    Some(match said {
        ReplyBlock::Text { text, meta } => {
            let mut item = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]});
            if let Some(phase) = meta.get("phase") {
                item["phase"] = phase.clone();
            }
            item
        }
        ReplyBlock::Reasoning { meta, .. } => meta
            .get("item")
            .filter(|_| meta["api"] == API.name)?
            .clone(),
        ReplyBlock::Call {
            id, name, input, ..
        } => {
            json!({
                "type": "function_call",
                "call_id": legal_id(id),
                "name": legal_name(name),
                "arguments": input.to_string(),
            })
        }
    })
}

fn legal_id(id: &str) -> String {
    if id.len() <= 64 {
        id.into()
    } else {
        format!("call_{}", crate::util::text::fingerprint(id, 24))
    }
}

fn encode_content(piece: &Content) -> Value {
    match piece {
        Content::Text(text) => json!({"type": "input_text", "text": text}),
        Content::Image { media_type, data } => {
            json!({"type": "input_image", "image_url": data_url(media_type, data)})
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    item_id: Option<String>,
    output_index: Option<u64>,
    delta: Value,
    item: Value,
    response: Value,
    error: Value,
}

/// An item of the output, with every name by which an event may refer to it.
struct OutputItem {
    kind: String,
    ids: Vec<String>,
    index: Option<u64>,
    block: usize,
}

#[derive(Default)]
struct StreamDecoder {
    items: Vec<OutputItem>,
    refused: bool,
}

impl Decoder for StreamDecoder {
    fn decode(&mut self, data: &[u8], reply: &mut Reply) -> Result<bool, ModelError> {
        if data == b"[DONE]" {
            return Ok(false);
        }
        let event: Event = parse(data)?;
        let item_kind = match event.kind.strip_prefix("response.").unwrap_or(&event.kind) {
            "output_text.delta" => "message",
            "refusal.delta" => {
                self.refused = true;
                "message"
            }
            "function_call_arguments.delta" => "function_call",
            "reasoning_summary_text.delta" | "reasoning_text.delta" => "reasoning",
            "output_item.added" => {
                return self
                    .begin(&event.item, event.output_index, reply)
                    .map(|_| false);
            }
            "output_item.done" => {
                return self
                    .complete(&event.item, event.output_index, reply)
                    .map(|()| false);
            }
            "completed" | "incomplete" => return self.end(&event, reply).map(|()| true),
            kind if kind == "failed" || kind == "error" || !event.error.is_null() => {
                return Err(ModelError::in_stream(data));
            }
            _ => return Ok(false),
        };
        let block = match self.find(item_kind, event.item_id.as_slice(), event.output_index) {
            Some(block) => Some(block),
            None => self.begin(
                &json!({"type": item_kind, "id": event.item_id}),
                event.output_index,
                reply,
            )?,
        };
        block
            .into_iter()
            .for_each(|block| reply.append(block, event.delta.as_str().unwrap_or_default()));
        Ok(false)
    }
}

fn ids_of(item: &Value) -> Vec<String> {
    ["id", "call_id"]
        .into_iter()
        .filter_map(|key| item[key].as_str())
        .map(String::from)
        .collect()
}

impl StreamDecoder {
    fn find(&self, kind: &str, ids: &[String], index: Option<u64>) -> Option<usize> {
        let items = || self.items.iter().rev().filter(|known| known.kind == kind);
        let by_id = items().find(|known| ids.iter().any(|id| known.ids.contains(id)));
        let by_index = || {
            items().find(|known| {
                if index.is_some() {
                    known.index == index
                } else {
                    ids.is_empty() || known.ids.is_empty()
                }
            })
        };
        by_id.or_else(by_index).map(|known| known.block)
    }

    fn begin(
        &mut self,
        item: &Value,
        index: Option<u64>,
        reply: &mut Reply,
    ) -> Result<Option<usize>, ModelError> {
        let field = |name: &str| item[name].as_str().unwrap_or_default();
        let kind = match field("type") {
            "message" => Kind::Text,
            "reasoning" => Kind::Reasoning,
            "function_call" => Kind::Call {
                id: field("call_id").into(),
                name: field("name").into(),
            },
            _ => return Ok(None),
        };
        let block = reply.open(kind, Value::Null)?;
        self.items.push(OutputItem {
            kind: field("type").into(),
            ids: ids_of(item),
            index,
            block,
        });
        Ok(Some(block))
    }

    /// A finished item overrules its deltas.
    fn complete(
        &mut self,
        item: &Value,
        index: Option<u64>,
        reply: &mut Reply,
    ) -> Result<(), ModelError> {
        let found = self.find(
            item["type"].as_str().unwrap_or_default(),
            &ids_of(item),
            index,
        );
        let Some(at) =
            found.map_or_else(|| self.begin(item, index, reply), |block| Ok(Some(block)))?
        else {
            return Ok(());
        };
        let parts = |key: &str| item[key].as_array().into_iter().flatten();
        let block = &mut reply.blocks[at];
        let whole: String = match &mut block.kind {
            Kind::Call { id, name } => {
                for (old, key) in [(id, "call_id"), (name, "name")] {
                    item[key]
                        .as_str()
                        .into_iter()
                        .for_each(|new| *old = new.into());
                }
                item["arguments"].as_str().unwrap_or_default().into()
            }
            Kind::Text => {
                self.refused |= parts("content").any(|part| part["type"] == "refusal");
                if item["phase"].is_string() {
                    block.meta = json!({"phase": item["phase"]});
                }
                parts("content")
                    .filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()))
                    .collect()
            }
            Kind::Reasoning => {
                // An id with no content would send the server looking for an item that it did not
                // store.
                if item["encrypted_content"].is_string() || parts("content").next().is_some() {
                    let mut kept = item.clone();
                    kept.as_object_mut().map(|fields| fields.remove("status"));
                    block.meta = json!({"api": API.name, "item": kept});
                }
                parts("summary")
                    .chain(parts("content"))
                    .filter_map(|part| part["text"].as_str())
                    .collect::<Vec<_>>()
                    .join("\n\n")
            }
        };
        match whole.strip_prefix(block.text.as_str()) {
            Some(rest) => reply.append(at, rest),
            None if !whole.is_empty() => block.text = whole,
            None => {}
        }
        Ok(())
    }

    fn end(&mut self, event: &Event, reply: &mut Reply) -> Result<(), ModelError> {
        let response = &event.response;
        if response["status"] == "failed" {
            return Err(ModelError::in_stream(&crate::util::text::to_json(response)));
        }
        if reply.blocks.is_empty() {
            for (index, item) in (0..).zip(response["output"].as_array().into_iter().flatten()) {
                self.complete(item, Some(index), reply)?;
            }
        }
        reply.usage = openai_usage(&response["usage"], "input_tokens", "output_tokens");
        reply.stop = Some(
            if self.refused || response["incomplete_details"]["reason"] == "content_filter" {
                Stop::Refused
            } else if event.kind.ends_with("incomplete") || response["status"] == "incomplete" {
                Stop::Cut
            } else {
                Stop::Finished
            },
        );
        Ok(())
    }
}
