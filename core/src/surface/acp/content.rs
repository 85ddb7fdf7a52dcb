//! The blocks of a prompt as its parts, and those as blocks again for a replay.

use percent_encoding::percent_decode_str;

use crate::frame::{Error, Item, Origin, Part};
use crate::kernel::{Action, Submission, VERBATIM};
use crate::prelude::*;

/// What stands around a selection or a buffer, and after its URI.
const RESOURCE: [&str; 3] = ["<resource uri=\"", "\">\n", "\n</resource>"];

#[derive(Deserialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
enum Block {
    Text {
        text: String,
    },
    Image {
        mime_type: String,
        data: String,
    },
    /// A mention.
    ResourceLink {
        uri: String,
    },
    Resource {
        resource: Resource,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resource {
    uri: String,
    text: Option<String>,
    blob: Option<String>,
    mime_type: Option<String>,
}

/// What a prompt asks of the kernel.
pub(super) fn action(blocks: &Value, takes_commands: bool) -> Result<Action, Error> {
    let blocks = Vec::<Block>::deserialize(blocks)
        .map_err(|why| Error::invalid(format!("the prompt cannot be read: {why}")))?;
    // A path that is mentioned first is no command.
    let is_verbatim = !matches!(blocks.first(), Some(Block::Text { .. }));
    let parts = parts(blocks);
    if let ([Part::Text { text }], true) = (parts.as_slice(), takes_commands && !is_verbatim) {
        match text.split_once(char::is_whitespace).unwrap_or((text, "")) {
            ("/compact", rest) => {
                return Ok(Action::Compact {
                    instructions: rest.trim().into(),
                });
            }
            // The editor would go on showing what the model had forgotten.
            ("/clear", _) => {
                return Err(Error::invalid(
                    "there is no /clear here: start a new session in the editor",
                ));
            }
            _ => {}
        }
    }
    let mut submission = Submission::new(
        parts,
        Origin {
            surface: "acp".into(),
        },
    );
    if is_verbatim {
        submission.meta[VERBATIM] = true.into();
    }
    Ok(Action::Submit(submission))
}

/// Texts and mentions are one sentence as the user typed it, so that a command gets all of it. What
/// is attached follows that.
fn parts(blocks: Vec<Block>) -> Vec<Part> {
    let (mut typed, mut attached) = (String::new(), Vec::new());
    let mut add = |words: &str, between: char| {
        let touches = !typed.is_empty()
            && !typed.ends_with(char::is_whitespace)
            && !words.starts_with(char::is_whitespace);
        typed.extend(touches.then_some(between));
        typed += words;
    };
    let mut between = ' ';
    for block in blocks {
        let is_text = matches!(block, Block::Text { .. });
        match block {
            Block::Text { text } => add(&text, between),
            Block::ResourceLink { uri } => add(&mention(&uri), ' '),
            Block::Image { mime_type, data } => attached.push(Part::Image {
                media_type: mime_type,
                data,
            }),
            Block::Resource { resource } => attached.push(resource.into_part()),
        }
        between = if is_text { '\n' } else { ' ' };
    }
    Some(typed)
        .filter(|it| !it.is_empty())
        .map(Part::text)
        .into_iter()
        .chain(attached)
        .collect()
}

/// The path of a `file://` URI, with any lines that it names. Another URI stays as it is.
fn mention(uri: &str) -> String {
    let local = uri
        .strip_prefix("file://")
        .map(|it| it.strip_prefix("localhost").unwrap_or(it));
    match local.filter(|it| it.starts_with('/')) {
        Some(path) => percent_decode_str(path).decode_utf8_lossy().into(),
        None => uri.into(),
    }
}

impl Resource {
    fn into_part(self) -> Part {
        let [start, middle, end] = RESOURCE;
        let (uri, kind) = (self.uri, self.mime_type.unwrap_or_default());
        match (self.text, self.blob) {
            (Some(text), _) => Part::text(format!("{start}{uri}{middle}{text}{end}")),
            (None, Some(data))
                if ["png", "jpeg", "gif", "webp"]
                    .iter()
                    .any(|it| kind.strip_prefix("image/") == Some(it)) =>
            {
                Part::Image {
                    media_type: kind,
                    data,
                }
            }
            _ => Part::text(format!("[{uri} is attached, and cannot be shown: {kind}]")),
        }
    }
}

pub(super) fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// A prompt as the user gave it. A command is what was typed, and not its body.
pub(super) fn blocks(prompt: &Item, parts: &[Part]) -> Vec<Value> {
    let [start, middle, end] = RESOURCE;
    let block = |part: &Part| match part {
        Part::Text { text: words } => {
            let inner = words
                .strip_prefix(start)
                .and_then(|it| it.strip_suffix(end));
            Some(match inner.and_then(|it| it.split_once(middle)) {
                Some((uri, words)) => {
                    json!({"type": "resource", "resource": {"uri": uri, "text": words}})
                }
                None => text(words),
            })
        }
        Part::Image { media_type, data } => {
            Some(json!({"type": "image", "mimeType": media_type, "data": data}))
        }
        Part::Document(_) | Part::Unknown => None,
    };
    let typed = prompt.meta["typed"].as_str();
    let rest = parts.iter().skip(typed.is_some().into()).filter_map(block);
    typed.map(text).into_iter().chain(rest).collect()
}

/// The start of a prompt without what was attached to it.
pub(super) fn title(prompt: &str) -> &str {
    let typed = prompt.split(RESOURCE[0]).next().map(str::trim_end);
    typed.filter(|it| !it.is_empty()).unwrap_or(prompt)
}
