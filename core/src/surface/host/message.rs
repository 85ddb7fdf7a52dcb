//! Reads one line of the host protocol.

use memchr::memmem;

use crate::frame::{Error, Part};
use crate::prelude::*;
use crate::util::lines::Line;

pub(super) enum Message {
    Nothing,
    Prompt {
        uuid: Option<String>,
        parts: Result<Vec<Part>, Error>,
    },
    Request {
        id: Value,
        request: Value,
    },
    /// To one of bingo's requests: what the host answered, or why it did not.
    Response {
        id: String,
        response: Result<Value, String>,
    },
    Unreadable {
        id: Option<Value>,
        why: String,
    },
}

pub(super) fn read(line: Line) -> Message {
    let (bytes, why, is_complete) = match line {
        Line::TooLong(sample) => (sample, "it is over the limit of 32 MiB".into(), true),
        Line::Whole(bytes) => match serde_json::from_slice(&bytes) {
            Ok(message) => return classify(message),
            Err(error) => {
                // Such as one that is nested too deeply, or has half a surrogate pair.
                let is_complete = serde_json::from_slice::<serde::de::IgnoredAny>(&bytes).is_ok();
                (
                    bytes,
                    format!("it is not JSON that bingo can read ({error})"),
                    is_complete,
                )
            }
        },
    };
    // Whoever sent it may be waiting, so as much as can be made out decides who is told.
    let is = |kind: &str| values_of(&bytes, "type").any(|value| value == kind);
    match values_of(&bytes, "request_id").next() {
        Some(Value::String(id)) if is("control_response") => Message::Response {
            id,
            response: Err(format!("its answer was unreadable: {why}")),
        },
        _ if is("user") && is_complete => Message::Prompt {
            uuid: None,
            parts: Err(Error::invalid(format!("a prompt is refused: {why}"))),
        },
        id => Message::Unreadable { id, why },
    }
}

/// The strings and numbers that follow a key in broken JSON.
fn values_of<'a>(bytes: &'a [u8], key: &str) -> impl Iterator<Item = Value> + 'a {
    let key = format!("\"{key}\"");
    let ends: Vec<usize> = memmem::find_iter(bytes, &key)
        .take(64)
        .map(|at| at + key.len())
        .collect();
    ends.into_iter().filter_map(|end| {
        let rest = bytes[end..].trim_ascii_start().strip_prefix(b":")?;
        serde_json::Deserializer::from_slice(rest)
            .into_iter::<Value>()
            .next()?
            .ok()
            .filter(|value| value.is_string() || value.is_number())
    })
}

fn classify(mut message: Value) -> Message {
    let id = message
        .get("request_id")
        .filter(|id| !id.is_null())
        .cloned();
    let unreadable = |why: &str| Message::Unreadable {
        id: id.clone(),
        why: why.into(),
    };
    match (message["type"].as_str(), &id) {
        (Some("keep_alive" | "control_cancel_request"), _) => Message::Nothing,
        (Some("user"), _) => Message::Prompt {
            uuid: message["uuid"]
                .as_str()
                .filter(|uuid| uuid.len() <= 256)
                .map(String::from),
            parts: parts(&message["message"]),
        },
        (Some("control_request"), Some(id)) => Message::Request {
            id: id.clone(),
            request: message["request"].take(),
        },
        (Some("control_request"), None) => unreadable("a control request needs a request_id"),
        (Some("control_response"), _) => {
            let response = &message["response"];
            let answer = match response["subtype"].as_str() {
                Some("success") => Ok(response["response"].clone()),
                _ => Err(response["error"]
                    .as_str()
                    .unwrap_or("it answered with an error")
                    .into()),
            };
            response["request_id"].as_str().map_or_else(
                || unreadable("a control response needs response.request_id"),
                |id| Message::Response {
                    id: id.into(),
                    response: answer,
                },
            )
        }
        (Some(kind), _) => unreadable(&format!(
            "bingo knows no line of type {}",
            crate::util::text::head(kind, 80)
        )),
        (None, _) => unreadable("it is not an object with a type"),
    }
}

fn parts(message: &Value) -> Result<Vec<Part>, Error> {
    let block = |block: &Value| match (
        block["type"].as_str(),
        block["text"].as_str(),
        &block["source"],
    ) {
        (Some("text"), Some(text), _) => Ok(Part::text(text)),
        (Some("image"), _, source) if source["type"] == "base64" => {
            let field = |name: &str| source[name].as_str().unwrap_or_default().into();
            Ok(Part::Image {
                media_type: field("media_type"),
                data: field("data"),
            })
        }
        (kind, ..) => Err(Error::invalid(format!(
            "a prompt takes text and base64 image blocks, not this {} block",
            crate::util::text::head(kind.unwrap_or("untyped"), 80)
        ))),
    };
    match &message["content"] {
        _ if !message["role"].is_null() && message["role"] != "user" => {
            Err(Error::invalid("a prompt's role must be user"))
        }
        Value::String(text) => Ok(vec![Part::text(text)]),
        Value::Array(blocks) => blocks.iter().map(block).collect(),
        _ => Err(Error::invalid(
            "a prompt needs message.content, a string or a list of blocks",
        )),
    }
}
