//! Reads a request the same way for each API, and is as strict about its shape as the real ones.

use std::collections::{BTreeMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Api;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tool {
    name: String,
    function: Option<Box<Tool>>,
}

pub struct Request {
    pub api: Api,
    /// All but the tools.
    pub json: Value,
    pub tools: Vec<String>,
    pub system: String,
    pub user: String,
    pub assistant: String,
    pub results: Vec<ToolResult>,
    /// Why a real API would refuse it.
    pub violations: Vec<String>,
    /// The conversation, piece by piece, without reasoning or cache marks.
    pub pieces: Vec<String>,
    /// Of the system prompt and the tools.
    pub prefix_hash: u64,
    pub size: usize,
    open_calls: Vec<String>,
    call_ids: HashSet<String>,
    last_role: &'static str,
    history: DefaultHasher,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolResult {
    pub text: String,
    /// Only the Anthropic API says.
    pub is_error: bool,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text_of(content: &Value) -> String {
    content.as_str().map_or_else(
        || {
            list(content)
                .iter()
                .filter_map(|part| part["text"].as_str())
                .collect::<Vec<_>>()
                .join("\n")
        },
        String::from,
    )
}

fn is_identifier(text: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

impl Request {
    pub fn read(url: &str, body: &[u8]) -> Request {
        let api = match url.rsplit('/').next() {
            Some("messages") => Api::Anthropic,
            Some("responses") => Api::Responses,
            _ => Api::Chat,
        };
        // The tools are most of a request, and only their names are looked into.
        let mut fields: BTreeMap<&str, &RawValue> =
            serde_json::from_slice(body).expect("a request's body is a JSON object");
        let specs = fields.remove("tools").map_or("[]", RawValue::get);
        let json: Value = fields
            .into_iter()
            .map(|(key, value)| {
                (
                    key,
                    serde_json::from_str::<Value>(value.get()).unwrap_or_default(),
                )
            })
            .collect();
        let tools = serde_json::from_str::<Vec<Tool>>(specs)
            .expect("a list of tools")
            .into_iter();
        let tools: Vec<String> = tools
            .map(|tool| tool.function.map_or(tool.name, |function| function.name))
            .collect();
        let system = text_of(&json["system"]) + &text_of(&json["instructions"]);
        let (user, assistant, results, violations, pieces, open_calls, call_ids, history) =
            Default::default();
        let mut request = Request {
            api,
            json: Value::Null,
            tools,
            system,
            user,
            assistant,
            results,
            violations,
            pieces,
            open_calls,
            call_ids,
            last_role: "",
            history,
            prefix_hash: 0,
            size: body.len(),
        };
        (&request.system, specs).hash(&mut request.history);
        request.prefix_hash = request.history.finish();
        let are_unique = request.tools.iter().collect::<HashSet<_>>().len() == request.tools.len();
        request.require(
            are_unique
                && request
                    .tools
                    .iter()
                    .all(|name| is_identifier(name) && name.len() <= 64),
            "a bad tool name",
        );
        request.require(
            String::from_utf8_lossy(body)
                .matches("\"cache_control\":")
                .count()
                <= 4,
            "more than 4 cache marks",
        );
        for message in list(&json["messages"]).iter().chain(list(&json["input"])) {
            match api {
                Api::Anthropic => request.anthropic(message),
                Api::Chat => request.chat(message),
                Api::Responses => request.responses(message),
            }
        }
        request.require(request.open_calls.is_empty(), "a call with no result");
        request.require(request.last_role == "user", "it does not end with the user");
        request.json = json;
        request
    }

    /// Ties a thinking block to all that comes before it, as the Anthropic API does.
    pub fn signature(&self) -> String {
        format!("signed-{:x}", self.history.finish())
    }

    fn require(&mut self, holds: bool, violation: &str) {
        self.violations.extend((!holds).then(|| violation.into()));
    }

    fn add(&mut self, role: &'static str, piece: String) {
        self.require(
            role == "user" || !self.pieces.is_empty(),
            "it does not start with the user",
        );
        self.require(
            role == self.last_role || role == "user" || self.open_calls.is_empty(),
            "a call with no result",
        );
        piece.hash(&mut self.history);
        self.pieces.push(piece);
        self.last_role = role;
    }

    fn add_text(&mut self, role: &Value, text: &str) {
        self.require(!text.trim().is_empty(), "a blank text");
        let role = if role == "assistant" {
            "assistant"
        } else {
            "user"
        };
        self.require(
            role == "assistant" || self.open_calls.is_empty(),
            "text before a result",
        );
        *if role == "user" {
            &mut self.user
        } else {
            &mut self.assistant
        } += &format!("{text}\n");
        // Chat Completions joins texts that the other APIs keep apart.
        text.split("\n\n")
            .for_each(|paragraph| self.add(role, format!("{role}: {paragraph}")));
    }

    fn add_call(&mut self, id: &Value, name: &Value, input: Value) {
        let id = text_of(id);
        let is_new = self.call_ids.insert(id.clone());
        self.require(
            is_new && !id.is_empty() && (self.api != Api::Anthropic || is_identifier(&id)),
            "a bad or repeated call id",
        );
        self.require(
            input.is_object() && is_identifier(&text_of(name)),
            "a call with a bad name or input",
        );
        self.add("assistant", format!("call {id} {name} {input}"));
        self.open_calls.push(id);
    }

    fn add_result(&mut self, id: &Value, content: &Value, is_error: bool) {
        let before = self.open_calls.len();
        self.open_calls.retain(|open| id != open);
        self.require(self.open_calls.len() < before, "a result for no open call");
        self.add("user", format!("result {id} {content}"));
        self.results.push(ToolResult {
            text: text_of(content),
            is_error,
        });
    }

    fn image(&mut self) {
        self.add("user", "image".into());
    }

    fn anthropic(&mut self, message: &Value) {
        self.require(!list(&message["content"]).is_empty(), "an empty message");
        for block in list(&message["content"]) {
            match block["type"].as_str() {
                Some("text") => self.add_text(&message["role"], &text_of(&block["text"])),
                Some("image") => self.image(),
                Some("tool_use") => {
                    self.add_call(&block["id"], &block["name"], block["input"].clone())
                }
                Some("tool_result") => self.add_result(
                    &block["tool_use_id"],
                    &block["content"],
                    block["is_error"] == true,
                ),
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

    fn content(&mut self, role: &Value, content: &Value) {
        for part in content
            .as_array()
            .map_or(std::slice::from_ref(content), Vec::as_slice)
            .iter()
            .filter(|part| !part.is_null())
        {
            match part.as_str().or(part["text"].as_str()) {
                Some(text) => self.add_text(role, text),
                None => self.image(),
            }
        }
    }

    fn chat(&mut self, message: &Value) {
        match message["role"].as_str() {
            Some("system") => self.system += &text_of(&message["content"]),
            Some("tool") => self.add_result(&message["tool_call_id"], &message["content"], false),
            _ => {
                self.require(
                    !message["content"].is_null() || message["tool_calls"].is_array(),
                    "an empty message",
                );
                self.content(&message["role"], &message["content"]);
                for call in list(&message["tool_calls"]) {
                    self.add_call(
                        &call["id"],
                        &call["function"]["name"],
                        serde_json::from_str(&text_of(&call["function"]["arguments"]))
                            .unwrap_or_default(),
                    );
                }
            }
        }
    }

    fn responses(&mut self, item: &Value) {
        match item["type"].as_str() {
            Some("message") => self.content(&item["role"], &item["content"]),
            Some("function_call") => self.add_call(
                &item["call_id"],
                &item["name"],
                serde_json::from_str(&text_of(&item["arguments"])).unwrap_or_default(),
            ),
            Some("function_call_output") => {
                self.add_result(&item["call_id"], &item["output"], false)
            }
            Some("reasoning") => self.require(
                item["encrypted_content"].is_string() || item["content"].is_array(),
                "reasoning that was not stored",
            ),
            _ => self.require(false, "an unknown item"),
        }
    }
}
