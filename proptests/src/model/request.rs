//! Reads a request of any API into one form, and is as strict about its shape as the real ones.
//!
//! Each API has a function that walks its messages, and calls `add_text`, `add_image`, `add_call`
//! and `add_result`. Those hold the rules that the APIs share.

use std::collections::{BTreeMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Api;
use crate::bytes;

/// What bingo sent to the model, in the same form for every API.
pub struct Request {
    /// Told by the last part of the URL.
    pub api: Api,
    /// The body, without the tools.
    pub json: Value,
    /// The names of the tools that are offered. A request for a summary offers none.
    pub tools: Vec<String>,
    /// The system prompt, from wherever the API has it.
    pub system: String,
    /// Every text of the user's messages, each followed by a newline.
    pub user: String,
    /// Every text of the model's earlier replies, each followed by a newline.
    pub assistant: String,
    /// The result of every call in the conversation, oldest first.
    pub results: Vec<ToolResult>,
    /// Why a real API would refuse it. Empty if it would not.
    pub violations: Vec<String>,
    /// The conversation as paragraphs, images, calls and results, without reasoning or cache marks.
    /// The next request of the conversation must start with the same pieces.
    pub pieces: Vec<String>,
    /// Of the tools, and of the system prompt unless that is a message, as in Chat Completions.
    pub prefix_hash: u64,
    /// Of the whole body, in bytes.
    pub size: usize,
    /// The ids of the calls that have no result so far.
    open_calls: Vec<String>,
    call_ids: HashSet<String>,
    last_role: Option<Role>,
    /// Of all that has been read so far, for [`Request::signature`].
    history: DefaultHasher,
}

/// What the model was told of one of its calls.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolResult {
    /// Its text parts, joined by newlines.
    pub text: String,
    /// Only the Anthropic API says. On the others it is always false.
    pub is_error: bool,
}

/// Whose side of the conversation a piece is on. A call's result is the user's.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    User,
    Assistant,
}

/// A tool's definition, for its name, which Chat Completions nests under `function`. One that the
/// provider runs may have only a type.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Tool {
    name: Option<String>,
    r#type: String,
    function: Option<Box<Tool>>,
}

impl Request {
    /// Reads and checks a request. What is wrong with it goes in [`Request::violations`].
    ///
    /// # Panics
    ///
    /// If the body is not a JSON object, or its `tools` are not a list.
    pub fn read(url: &str, body: &[u8]) -> Request {
        let api = match url.rsplit('/').next() {
            Some("messages") => Api::Anthropic,
            Some(last) if last.ends_with(":streamRawPredict") => Api::Anthropic,
            Some("responses") => Api::Responses,
            _ => Api::Chat,
        };
        // The tools are most of a request, and only their names are looked into.
        let mut fields: BTreeMap<&str, &RawValue> =
            serde_json::from_slice(body).expect("a request's body is a JSON object");
        let raw_tools = fields.remove("tools").map_or("[]", RawValue::get);
        let json: Value = fields
            .into_iter()
            .map(|(key, value)| (key, parse_or_null(value.get())))
            .collect();
        let system = text_of(&json["system"]) + &text_of(&json["instructions"]);
        let mut history = DefaultHasher::new();
        (&system, raw_tools).hash(&mut history);
        let mut request = Request {
            api,
            json: Value::Null,
            tools: tool_names(raw_tools),
            system,
            user: String::new(),
            assistant: String::new(),
            results: Vec::new(),
            violations: Vec::new(),
            pieces: Vec::new(),
            prefix_hash: history.finish(),
            size: body.len(),
            open_calls: Vec::new(),
            call_ids: HashSet::new(),
            last_role: None,
            history,
        };
        request.check_tool_names();
        request.check_cache_marks(body);
        request.read_conversation(&json);
        request.json = json;
        request
    }

    /// Ties a thinking block to all that comes before it, as the Anthropic API does.
    pub fn signature(&self) -> String {
        format!("signed-{:x}", self.history.finish())
    }

    fn require(&mut self, holds: bool, violation: &str) {
        if !holds {
            self.violations.push(violation.into());
        }
    }

    fn check_tool_names(&mut self) {
        let are_unique = self.tools.iter().collect::<HashSet<_>>().len() == self.tools.len();
        let is_valid = |name: &String| is_identifier(name) && name.len() <= 64;
        let are_valid = self.tools.iter().all(is_valid);
        self.require(are_unique && are_valid, "a bad tool name");
    }

    fn check_cache_marks(&mut self, body: &[u8]) {
        let count = bytes::count(body, "\"cache_control\":");
        self.require(count <= 4, "more than 4 cache marks");
    }

    fn read_conversation(&mut self, json: &Value) {
        for message in list(&json["messages"]).iter().chain(list(&json["input"])) {
            match self.api {
                Api::Anthropic => self.read_anthropic(message),
                Api::Chat => self.read_chat(message),
                Api::Responses => self.read_responses(message),
            }
        }
        self.require(self.open_calls.is_empty(), "a call with no result");
        let ends_with_user = self.last_role == Some(Role::User);
        self.require(ends_with_user, "it does not end with the user");
    }

    fn read_anthropic(&mut self, message: &Value) {
        let blocks = list(&message["content"]);
        self.require(!blocks.is_empty(), "an empty message");
        for block in blocks {
            match block["type"].as_str() {
                Some("text") => self.add_text(role_of(message), &text_of(&block["text"])),
                Some("image") => self.add_image(),
                Some("tool_use") => self.add_call(&block["id"], &block["name"], &block["input"]),
                Some("tool_result") => {
                    let is_error = block["is_error"] == true;
                    self.add_result(&block["tool_use_id"], &block["content"], is_error);
                }
                // Only this server's own signatures can be checked, and not those of a raw stream.
                Some("thinking") if text_of(&block["signature"]).starts_with("signed-") => {
                    self.require(
                        block["signature"] == self.signature(),
                        "a thinking block that was signed for another history",
                    );
                    "thinking".hash(&mut self.history);
                }
                _ => {}
            }
        }
    }

    fn read_chat(&mut self, message: &Value) {
        match message["role"].as_str() {
            Some("system") => self.system += &text_of(&message["content"]),
            Some("tool") => self.add_result(&message["tool_call_id"], &message["content"], false),
            _ => {
                self.require(
                    !message["content"].is_null() || message["tool_calls"].is_array(),
                    "an empty message",
                );
                self.read_openai_content(message);
                for call in list(&message["tool_calls"]) {
                    let input = parse_or_null(&text_of(&call["function"]["arguments"]));
                    self.add_call(&call["id"], &call["function"]["name"], &input);
                }
            }
        }
    }

    fn read_responses(&mut self, item: &Value) {
        match item["type"].as_str() {
            Some("message") => self.read_openai_content(item),
            Some("function_call") => {
                let input = parse_or_null(&text_of(&item["arguments"]));
                self.add_call(&item["call_id"], &item["name"], &input);
            }
            Some("function_call_output") => {
                self.add_result(&item["call_id"], &item["output"], false);
            }
            Some("reasoning") => self.require(
                item["encrypted_content"].is_string() || item["content"].is_array(),
                "reasoning that was not stored",
            ),
            _ => self.violations.push("an unknown item".into()),
        }
    }

    /// In both of OpenAI's APIs the content is one string, or a list of texts and images.
    fn read_openai_content(&mut self, message: &Value) {
        let parts = match &message["content"] {
            Value::Array(parts) => parts.as_slice(),
            part => std::slice::from_ref(part),
        };
        for part in parts.iter().filter(|part| !part.is_null()) {
            match part.as_str().or(part["text"].as_str()) {
                Some(text) => self.add_text(role_of(message), text),
                None => self.add_image(),
            }
        }
    }

    fn add_text(&mut self, role: Role, text: &str) {
        self.require(!text.trim().is_empty(), "a blank text");
        let name = match role {
            Role::User => {
                self.require(self.open_calls.is_empty(), "text before a result");
                self.user += &format!("{text}\n");
                "user"
            }
            Role::Assistant => {
                self.assistant += &format!("{text}\n");
                "assistant"
            }
        };
        // Chat Completions joins texts that the other APIs keep apart.
        for paragraph in text.split("\n\n") {
            self.add_piece(role, format!("{name}: {paragraph}"));
        }
    }

    fn add_image(&mut self) {
        self.add_piece(Role::User, "image".into());
    }

    fn add_call(&mut self, id: &Value, name: &Value, input: &Value) {
        let id = text_of(id);
        let is_new = self.call_ids.insert(id.clone());
        let is_valid = !id.is_empty() && (self.api != Api::Anthropic || is_identifier(&id));
        self.require(is_new && is_valid, "a bad or repeated call id");
        self.require(
            input.is_object() && is_identifier(&text_of(name)),
            "a call with a bad name or input",
        );
        self.add_piece(Role::Assistant, format!("call {id} {name} {input}"));
        self.open_calls.push(id);
    }

    fn add_result(&mut self, id: &Value, content: &Value, is_error: bool) {
        let before = self.open_calls.len();
        self.open_calls.retain(|open| id != open);
        self.require(self.open_calls.len() < before, "a result for no open call");
        self.add_piece(Role::User, format!("result {id} {content}"));
        self.results.push(ToolResult {
            text: text_of(content),
            is_error,
        });
    }

    fn add_piece(&mut self, role: Role, piece: String) {
        let starts_a_reply = role == Role::Assistant && self.last_role != Some(Role::Assistant);
        if starts_a_reply {
            self.require(!self.pieces.is_empty(), "it does not start with the user");
            self.require(self.open_calls.is_empty(), "a call with no result");
        }
        piece.hash(&mut self.history);
        self.pieces.push(piece);
        self.last_role = Some(role);
    }
}

fn tool_names(raw_tools: &str) -> Vec<String> {
    let tools: Vec<Tool> = serde_json::from_str(raw_tools).expect("a list of tools");
    tools
        .into_iter()
        .map(|tool| {
            tool.function
                .map_or(tool.name, |it| it.name)
                .unwrap_or(tool.r#type)
        })
        .collect()
}

fn role_of(message: &Value) -> Role {
    if message["role"] == "assistant" {
        Role::Assistant
    } else {
        Role::User
    }
}

fn parse_or_null(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}

/// Empty if `value` is not an array.
fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string, or the text parts of a list joined by newlines.
fn text_of(content: &Value) -> String {
    if let Some(text) = content.as_str() {
        return text.into();
    }
    let parts = list(content).iter();
    let texts: Vec<&str> = parts.filter_map(|part| part["text"].as_str()).collect();
    texts.join("\n")
}

/// What the APIs take as a tool's name, and Anthropic's as a call's id.
fn is_identifier(text: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}
