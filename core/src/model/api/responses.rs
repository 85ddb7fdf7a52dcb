//! OpenAI's Responses API, with nothing stored on the server.
//!
//! A stream announces each item of the output, adds deltas to it, and then gives it whole. It ends
//! with the whole response. The journal is the only record of a session, so reasoning is asked for
//! in encrypted form and sent back with each request.

use super::common::{data_url, legal_name, openai_usage, parse};
use crate::frame::ToolSpec;
use crate::model::catalog::supports_reasoning;
use crate::model::conversation::{Content, ReplyBlock, Round, text_of};
use crate::model::{Api, Decoder, Domains, Flow, Kind, ModelError, Reply, Request, Stop, Usd};
use crate::prelude::*;
use crate::util::hash::fingerprint;
use crate::util::json::to_json;

pub(crate) static API: Api = Api {
    name: "openai-responses",
    path: "/responses",
    headers: &[],
    list: "input",
    fields,
    encode_tool,
    encode,
    decoder: || Box::new(StreamDecoder::default()),
    search_tool: Some(search_tool),
};

/// The longest call id that the API takes.
const ID_LIMIT: usize = 64;

fn fields(request: &Request) -> Value {
    let mut fields = json!({
        "model": request.model,
        "stream": true,
        "store": false,
        "max_output_tokens": request.max_tokens.unwrap_or(request.output_limit),
    });
    if !request.system.trim().is_empty() {
        fields["instructions"] = request.system.into();
    }
    if supports_reasoning(request.model) {
        fields["include"] = json!(["reasoning.encrypted_content"]);
    }
    if let Some(effort) = request.effort {
        fields["reasoning"] = json!({"effort": effort});
    }
    fields
}

fn encode_tool(tool: &ToolSpec) -> Value {
    // Strict mode is the default here, and would make every optional field required.
    json!({
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.input_schema,
        "strict": false,
    })
}

fn search_tool(domains: &Domains) -> Result<Value, &'static str> {
    match (domains.allowed.as_slice(), domains.blocked.as_slice()) {
        ([], []) => Ok(json!({"type": "web_search"})),
        (allowed, []) => Ok(json!({"type": "web_search", "filters": {"allowed_domains": allowed}})),
        _ => Err("it cannot block domains; give allowed_domains, or neither"),
    }
}

/// A round is an item for each block and for each result, and perhaps a user message.
fn encode(round: &Round, _cached: bool, items: &mut Vec<Value>) {
    items.extend(round.reply.iter().filter_map(encode_block));
    for result in &round.results {
        let output = if result.content.iter().any(Content::is_media) {
            result.content.iter().map(encode_content).collect()
        } else {
            Value::from(text_of(&result.content))
        };
        items.push(json!({
            "type": "function_call_output",
            "call_id": legal_id(result.id),
            "output": output,
        }));
    }
    if !round.user_content.is_empty() {
        let content: Value = round.user_content.iter().map(encode_content).collect();
        items.push(json!({"type": "message", "role": "user", "content": content}));
    }
}

/// `None` for reasoning that another API produced, or that came with nothing to send back.
fn encode_block(block: &ReplyBlock) -> Option<Value> {
    match block {
        ReplyBlock::Text { text, meta } => {
            let mut item = json!({
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": text}],
            });
            if let Some(phase) = meta.get("phase") {
                item["phase"] = phase.clone();
            }
            Some(item)
        }
        ReplyBlock::Reasoning { meta, .. } if meta["api"] != API.name => None,
        ReplyBlock::Reasoning { meta, .. } => meta.get("item").cloned(),
        ReplyBlock::Call {
            id, name, input, ..
        } => Some(json!({
            "type": "function_call",
            "call_id": legal_id(id),
            "name": legal_name(name),
            "arguments": input.to_string(),
        })),
    }
}

fn encode_content(content: &Content) -> Value {
    match content {
        Content::Text(text) => json!({"type": "input_text", "text": text}),
        Content::Image { media_type, data } => {
            json!({"type": "input_image", "image_url": data_url(media_type, data)})
        }
        Content::Document(it) => json!({
            "type": "input_file",
            "filename": it.name,
            "file_data": data_url(&it.media_type, &it.data),
        }),
    }
}

/// Another provider's ids may be longer than this API takes.
fn legal_id(id: &str) -> String {
    if id.len() <= ID_LIMIT {
        id.into()
    } else {
        format!("call_{}", fingerprint(id, 24))
    }
}

/// The fields of every kind of event. Each kind has only a few of them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    /// The item that a delta belongs to.
    item_id: Option<String>,
    /// That item's position in the output.
    output_index: Option<u64>,
    delta: Value,
    item: Value,
    response: Value,
    error: Value,
}

/// An item of the output, with every name by which an event may refer to it.
struct OutputItem {
    /// Its `type`, in the API's words.
    kind: String,
    ids: Vec<String>,
    index: Option<u64>,
    /// Where it is in the reply.
    block: usize,
}

#[derive(Default)]
struct StreamDecoder {
    items: Vec<OutputItem>,
    /// Whether a message held a refusal. The response's status does not say so.
    refused: bool,
}

impl Decoder for StreamDecoder {
    fn decode(&mut self, data: &[u8], reply: &mut Reply) -> Result<Flow, ModelError> {
        // This is no part of the API, and is not JSON, but a gateway may add it.
        if data == b"[DONE]" {
            return Ok(Flow::Continue);
        }
        let event: Event = parse(data)?;
        match event.kind.strip_prefix("response.").unwrap_or(&event.kind) {
            "output_text.delta" => self.extend_item("message", &event, reply)?,
            "refusal.delta" => {
                self.refused = true;
                self.extend_item("message", &event, reply)?;
            }
            "function_call_arguments.delta" => self.extend_item("function_call", &event, reply)?,
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                self.extend_item("reasoning", &event, reply)?;
            }
            "output_item.added" => {
                self.start_item(&event.item, event.output_index, reply)?;
            }
            "output_item.done" => self.complete_item(&event.item, event.output_index, reply)?,
            "completed" | "incomplete" => {
                self.end(&event, reply)?;
                return Ok(Flow::Done);
            }
            kind if kind == "failed" || kind == "error" || !event.error.is_null() => {
                return Err(ModelError::in_stream(data));
            }
            _ => {}
        }
        Ok(Flow::Continue)
    }
}

impl StreamDecoder {
    /// The block of the latest item of this kind that has one of these ids, or else this index.
    /// With no index, any item will do unless both sides have ids.
    fn find(&self, kind: &str, ids: &[String], index: Option<u64>) -> Option<usize> {
        let items = || self.items.iter().rev().filter(|item| item.kind == kind);
        let by_id = items().find(|item| ids.iter().any(|id| item.ids.contains(id)));
        let found = by_id.or_else(|| match index {
            Some(_) => items().find(|item| item.index == index),
            None => items().find(|item| ids.is_empty() || item.ids.is_empty()),
        });
        found.map(|item| item.block)
    }

    /// Opens a block for an item, unless it is of a kind that bingo has no use for.
    fn start_item(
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

    /// Adds a delta to its item, which the server may not have announced.
    fn extend_item(
        &mut self,
        kind: &str,
        event: &Event,
        reply: &mut Reply,
    ) -> Result<(), ModelError> {
        let mut block = self.find(kind, event.item_id.as_slice(), event.output_index);
        if block.is_none() {
            let item = json!({"type": kind, "id": event.item_id});
            block = self.start_item(&item, event.output_index, reply)?;
        }
        if let Some(block) = block {
            reply.append(block, event.delta.as_str().unwrap_or_default());
        }
        Ok(())
    }

    /// Takes a finished item, which overrules its deltas.
    fn complete_item(
        &mut self,
        item: &Value,
        index: Option<u64>,
        reply: &mut Reply,
    ) -> Result<(), ModelError> {
        let kind = item["type"].as_str().unwrap_or_default();
        note_search(item, reply);
        let mut found = self.find(kind, &ids_of(item), index);
        if found.is_none() {
            found = self.start_item(item, index, reply)?;
        }
        let Some(at) = found else {
            return Ok(());
        };
        reply.additions += 1;
        let block = &mut reply.blocks[at];
        let whole = match &mut block.kind {
            Kind::Call { id, name } => complete_call(item, id, name),
            Kind::Text => {
                self.refused |= list(item, "content").any(|part| part["type"] == "refusal");
                complete_message(item, &mut block.meta)
            }
            Kind::Reasoning => complete_reasoning(item, &mut block.meta),
        };
        match whole.strip_prefix(block.text.as_str()) {
            // Appending lets what no delta carried be shown like the rest.
            Some(rest) => reply.append(at, rest),
            None if !whole.is_empty() => block.text = whole,
            None => {}
        }
        Ok(())
    }

    /// Takes the last event, which holds the whole response.
    fn end(&mut self, event: &Event, reply: &mut Reply) -> Result<(), ModelError> {
        let response = &event.response;
        if response["status"] == "failed" {
            return Err(ModelError::in_stream(&to_json(response)));
        }
        // A server may stream nothing, and give all of the output here.
        if reply.blocks.is_empty() {
            for (index, item) in (0..).zip(list(response, "output")) {
                self.complete_item(item, Some(index), reply)?;
            }
        }
        reply.usage = openai_usage(&response["usage"], "input_tokens", "output_tokens");
        reply.cost = Usd::reported(&response["usage"]);
        let is_filtered = response["incomplete_details"]["reason"] == "content_filter";
        let stop = if self.refused || is_filtered {
            Stop::Refused
        } else if event.kind.ends_with("incomplete") || response["status"] == "incomplete" {
            Stop::Cut
        } else {
            Stop::Finished
        };
        reply.stop = Some(stop);
        Ok(())
    }
}

/// Takes what a finished item shows of a search: that one ran, or the pages that a message cites.
fn note_search(item: &Value, reply: &mut Reply) {
    match (item["type"].as_str(), item["status"].as_str()) {
        (Some("web_search_call"), Some("completed") | None) => reply.searches.has_run = true,
        (Some("web_search_call"), Some(status)) => reply.searches.error = Some(status.into()),
        _ => {}
    }
    for cited in list(item, "content").flat_map(|part| list(part, "annotations")) {
        reply.searches.add_source(cited);
    }
}

/// Takes a finished call's id and name, and gives its arguments.
fn complete_call(item: &Value, id: &mut String, name: &mut String) -> String {
    if let Some(given) = item["call_id"].as_str() {
        *id = given.into();
    }
    if let Some(given) = item["name"].as_str() {
        *name = given.into();
    }
    item["arguments"].as_str().unwrap_or_default().into()
}

/// Keeps a finished message's `phase`, which goes back with it, and gives its text.
fn complete_message(item: &Value, meta: &mut Value) -> String {
    if item["phase"].is_string() {
        *meta = json!({"phase": item["phase"]});
    }
    list(item, "content")
        .filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()))
        .collect()
}

/// Keeps finished reasoning to be sent back, and gives as much of it as can be read.
fn complete_reasoning(item: &Value, meta: &mut Value) -> String {
    // An id with no content would send the server looking for an item that it did not store.
    if item["encrypted_content"].is_string() || list(item, "content").next().is_some() {
        let mut kept = item.clone();
        if let Some(fields) = kept.as_object_mut() {
            fields.shift_remove("status");
        }
        *meta = json!({"api": API.name, "item": kept});
    }
    let parts = list(item, "summary").chain(list(item, "content"));
    let texts: Vec<&str> = parts.filter_map(|part| part["text"].as_str()).collect();
    texts.join("\n\n")
}

/// An item's own id and, for a call, the call's. A delta may give either.
fn ids_of(item: &Value) -> Vec<String> {
    ["id", "call_id"]
        .into_iter()
        .filter_map(|key| item[key].as_str())
        .map(String::from)
        .collect()
}

/// The elements at a key, or none if there is no list there.
fn list<'a>(value: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    value[key].as_array().into_iter().flatten()
}
