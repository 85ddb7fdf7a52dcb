//! Reads one line of the host protocol.
//!
//! A bad line is no error of the run, unless the end of stdin cut it short. Whoever sent it may be
//! waiting, though, so as much as can be made out of it decides who is told.

use memchr::memmem;
use serde::de::IgnoredAny;

use crate::frame::{Error, Part};
use crate::kernel::Priority;
use crate::prelude::*;
use crate::surface::claude::lines::Label;
use crate::util::json::to_json;
use crate::util::lines::Line;
use crate::util::text::head;

/// A prompt's id is kept and echoed, so a longer one is ignored.
const UUID_BYTES: usize = 256;
/// The same goes for its origin.
const ORIGIN_BYTES: usize = 4096;
/// How much of an unknown type's name an error quotes.
const TYPE_BYTES: usize = 80;
/// How many places in a broken line are tried for one key.
const KEY_MATCHES: usize = 64;

/// What a line of stdin is.
pub(super) enum Message {
    /// A line that asks for nothing, such as `keep_alive`.
    Nothing,
    /// It is owed a `result`, even if its content is refused.
    Prompt {
        label: Label,
        content: Result<Content, Error>,
    },
    /// A control request, whose response must carry the same id.
    Request { id: Value, request: Value },
    /// To one of bingo's requests: what the host answered, or why it did not.
    Response {
        id: String,
        response: Result<Value, String>,
    },
    /// With an id, it gets an error response as well as a line on stderr.
    Unreadable { id: Option<Value>, why: String },
}

/// What a prompt says, and how it is to be taken.
#[derive(Default)]
pub(super) struct Content {
    pub parts: Vec<Part>,
    pub priority: Priority,
    /// `client_composed`: it is no command, whatever it starts with.
    pub is_verbatim: bool,
    /// `shouldQuery: false`.
    pub is_note: bool,
}

pub(super) fn read(line: Line) -> Message {
    match line {
        Line::Whole(bytes) => match serde_json::from_slice(&bytes) {
            Ok(message) => classify(message),
            Err(error) => {
                let why = format!("it is not JSON that bingo can read ({error})");
                // Such as one that is nested too deeply, or has half a surrogate pair.
                let is_complete = serde_json::from_slice::<IgnoredAny>(&bytes).is_ok();
                salvage(&bytes, why, is_complete)
            }
        },
        Line::TooLong(sample) => salvage(&sample, "it is over the limit of 32 MiB".into(), true),
    }
}

/// Whether a line starts an object, and is not a whole one.
pub(super) fn is_unfinished(line: &Line) -> bool {
    match line {
        Line::Whole(bytes) => {
            bytes.starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(bytes).is_err()
        }
        Line::TooLong(sample) => !sample.trim_ascii_end().ends_with(b"}"),
    }
}

/// Guesses what an unreadable line was. A fragment, which is not complete, is never a prompt.
fn salvage(bytes: &[u8], why: String, is_complete: bool) -> Message {
    let has_type = |kind: &str| values_of(bytes, "type").any(|value| value == kind);
    match values_of(bytes, "request_id").next() {
        Some(Value::String(id)) if has_type("control_response") => Message::Response {
            id,
            response: Err(format!("its answer was unreadable: {why}")),
        },
        _ if has_type("user") && is_complete => Message::Prompt {
            label: Label::default(),
            content: Err(Error::invalid(format!("a prompt is refused: {why}"))),
        },
        id => Message::Unreadable { id, why },
    }
}

/// The strings and numbers that follow a key in broken JSON.
fn values_of<'a>(bytes: &'a [u8], key: &str) -> impl Iterator<Item = Value> + 'a {
    let key = format!("\"{key}\"");
    let ends: Vec<usize> = memmem::find_iter(bytes, &key)
        .take(KEY_MATCHES)
        .map(|at| at + key.len())
        .collect();
    ends.into_iter().filter_map(|end| {
        let rest = bytes[end..].trim_ascii_start().strip_prefix(b":")?;
        let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<Value>();
        let value = values.next()?.ok()?;
        (value.is_string() || value.is_number()).then_some(value)
    })
}

fn classify(mut message: Value) -> Message {
    let id = message
        .get("request_id")
        .filter(|id| !id.is_null())
        .cloned();
    let why = match message["type"].as_str() {
        Some("keep_alive" | "control_cancel_request") => return Message::Nothing,
        Some("user") => return prompt(&message),
        Some("control_request") => match id {
            Some(id) => {
                let request = message["request"].take();
                return Message::Request { id, request };
            }
            None => "a control request needs a request_id".into(),
        },
        Some("control_response") => match response(&message["response"]) {
            Some(response) => return response,
            None => "a control response needs response.request_id".into(),
        },
        Some(kind) => format!("bingo knows no line of type {}", head(kind, TYPE_BYTES)),
        None => "it is not an object with a type".into(),
    };
    Message::Unreadable { id, why }
}

/// `None` if it does not say which request it answers.
fn response(body: &Value) -> Option<Message> {
    let id = body["request_id"].as_str()?.into();
    let response = if body["subtype"] == "success" {
        Ok(body["response"].clone())
    } else {
        let why = body["error"].as_str();
        Err(why.unwrap_or("it answered with an error").into())
    };
    Some(Message::Response { id, response })
}

fn prompt(line: &Value) -> Message {
    let uuid = line["uuid"].as_str().filter(|id| id.len() <= UUID_BYTES);
    let is_short = |origin: &&Value| origin.is_object() && to_json(origin).len() <= ORIGIN_BYTES;
    Message::Prompt {
        label: Label {
            uuid: uuid.map(String::from),
            origin: line.get("origin").filter(is_short).cloned(),
        },
        content: content(line),
    }
}

fn content(line: &Value) -> Result<Content, Error> {
    let priority = Option::deserialize(&line["priority"])
        .map_err(|_| Error::invalid("a prompt's priority is now, next or later"))?;
    Ok(Content {
        parts: parts(&line["message"])?,
        priority: priority.unwrap_or_default(),
        is_verbatim: line["client_composed"] == true,
        is_note: line["shouldQuery"] == false,
    })
}

fn parts(message: &Value) -> Result<Vec<Part>, Error> {
    if !message["role"].is_null() && message["role"] != "user" {
        return Err(Error::invalid("a prompt's role must be user"));
    }
    match &message["content"] {
        Value::String(text) => Ok(vec![Part::text(text)]),
        Value::Array(blocks) => blocks.iter().map(part).collect(),
        _ => Err(Error::invalid(
            "a prompt needs message.content, a string or a list of blocks",
        )),
    }
}

fn part(block: &Value) -> Result<Part, Error> {
    let kind = block["type"].as_str().unwrap_or("untyped");
    if kind == "text"
        && let Some(text) = block["text"].as_str()
    {
        return Ok(Part::text(text));
    }
    let source = &block["source"];
    if kind == "image" && source["type"] == "base64" {
        let field = |name: &str| source[name].as_str().unwrap_or_default().into();
        return Ok(Part::Image {
            media_type: field("media_type"),
            data: field("data"),
        });
    }
    Err(Error::invalid(format!(
        "a prompt takes text and base64 image blocks, not this {} block",
        head(kind, TYPE_BYTES)
    )))
}
