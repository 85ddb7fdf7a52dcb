//! The entries of a session's transcript. A client shows them, and the model's conversation is
//! derived from them.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::io::Time;
use crate::prelude::*;

/// In the text of a prompt, what comes between the argument and the piped input.
pub(crate) const STDIN_START: &str = "\n\n<stdin>\n";

/// The key of a call's `meta` that has the `name` and `input` which the model wrote, if the item is
/// the call inside those. The model is sent its own words back.
pub(crate) const WRITTEN: &str = "written";

wire! {
    /// One entry of a transcript. An event carries it whole each time that it changes.
    pub struct Item {
        /// Unique within its session, and the same in every event about it.
        pub id: String,
        /// The id of the turn that it belongs to, if any.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub turn: Option<String>,
        /// The turn's model round, from 1. A prompt is in round 0.
        pub round: u32,
        /// Whether it is finished, and how.
        pub status: Status,
        /// When it joined the transcript.
        pub started_at: Time,
        /// When it finished, in whatever way. Absent until then.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub completed_at: Option<Time>,
        /// For a prompt, the intent that submitted it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub intent: Option<String>,
        /// What kind of entry it is, and its content.
        pub body: Body,
        /// What a resume needs, such as the stamp of a file that was read.
        #[serde(default, skip_serializing_if = "Value::is_null")]
        pub meta: Value,
    }

    /// How far an item has got. Only one that is `pending` or `running` can still change.
    #[derive(Copy)]
    pub enum Status {
        /// A prompt that waits for its hooks, or a tool call that has not been started.
        Pending,
        /// The model is writing it, or its tool is running.
        Running,
        /// It is whole. For a tool call, the result is not an error.
        Completed,
        /// It ended in an error or was refused. The model is still sent a failed call's result.
        Failed,
        /// It was stopped before its end.
        Interrupted,
        /// A status that this version does not know. The item is over all the same.
        #[serde(other)]
        #[cfg_attr(test, schemars(skip))]
        Unknown,
    }

    /// The content of an item.
    #[serde(tag = "kind", rename_all_fields = "camelCase")]
    pub enum Body {
        /// A prompt, from a person, a client or a parent session.
        #[non_exhaustive]
        User {
            /// Its text and images, in order.
            parts: Vec<Part>,
            /// Where it was submitted.
            origin: Origin,
        },
        /// Prose from the model: an answer, or narration before a tool call.
        #[non_exhaustive]
        Assistant {
            /// While the item is running, as much as has come.
            text: String,
        },
        /// What the model thought before it answered.
        #[non_exhaustive]
        Reasoning {
            /// As much as the provider shows, which may be a summary or nothing.
            text: String,
            /// What the API needs to take it back, such as a signature. It is opaque to a client.
            #[serde(default, skip_serializing_if = "Value::is_null")]
            provider_metadata: Value,
        },
        /// A call that the model made, and its result once there is one.
        #[non_exhaustive]
        ToolCall {
            /// Pairs the call with its result in requests to the model. It is not the item's id.
            call_id: String,
            /// The tool that the model asked for, which need not exist.
            name: String,
            /// The call's arguments.
            input: Value,
            /// What the model is told. Absent until the call is over.
            #[serde(default, skip_serializing_if = "Option::is_none")]
            output: Option<ToolOutput>,
            /// How long the tool ran, in milliseconds. Absent if it never started.
            #[serde(default, skip_serializing_if = "Option::is_none")]
            duration_ms: Option<u64>,
        },
        /// A summary that stands for older items in what the model is sent.
        #[non_exhaustive]
        Compaction {
            /// The text that the model wrote.
            summary: String,
            /// How many items it stands for.
            replaced: usize,
            /// The conversation's size in tokens before it.
            before: u64,
            /// An estimate of that size with the summary in their place.
            after: u64,
            /// How long the summary took, in milliseconds.
            duration_ms: u64,
        },
        /// Marks where a turn was interrupted, so that the model knows why its work stops short.
        #[non_exhaustive]
        Interruption {
            /// The text that the model is sent.
            marker: String,
        },
        /// Something that bingo itself told the model.
        #[non_exhaustive]
        Notice {
            /// How serious it is.
            level: Level,
            /// Its kind, in capitals, such as `CONTINUE` after a reply that was cut.
            code: String,
            /// What the model is sent, as if from the user.
            text: String,
        },
        /// A body that this version does not know. The model is not sent it.
        #[serde(other)]
        #[cfg_attr(test, schemars(skip))]
        Unknown,
    }

    /// A piece of a prompt or of a tool's result.
    #[serde(tag = "type", rename_all_fields = "camelCase")]
    pub enum Part {
        /// Prose, or a tool's output.
        Text {
            /// The model is not sent one that is blank.
            text: String,
        },
        /// A picture, held in the frame itself.
        Image {
            /// Such as `image/png`.
            media_type: String,
            /// The file's bytes in base64.
            data: String,
        },
        /// A file that a tool has read for the model, held in the frame itself.
        Document(Document),
        /// A part that this version does not know. The model is not sent it.
        #[serde(other)]
        #[cfg_attr(test, schemars(skip))]
        Unknown,
    }

    /// A file that the model's provider reads itself.
    pub struct Document {
        /// The file's name, without its directory.
        pub name: String,
        /// Such as `application/pdf`.
        pub media_type: String,
        /// The file's bytes in base64.
        pub data: String,
    }

    /// What a tool call gives back to the model.
    pub struct ToolOutput {
        /// The result, or what went wrong.
        pub parts: Vec<Part>,
        /// Whether the call failed, was denied or was stopped.
        pub is_error: bool,
    }

    /// Where a prompt came from.
    pub struct Origin {
        /// The name of the interface, which a JSON-RPC client chooses. It is `agent` for a
        /// subagent's task.
        pub surface: String,
    }

    /// How serious a notice is.
    #[derive(Copy)]
    pub enum Level {
        /// Nothing is wrong.
        Info,
        /// Something may not be as the user meant, and the work goes on.
        Warn,
        /// Something failed.
        Error,
        /// A level that this version does not know.
        #[serde(other)]
        #[cfg_attr(test, schemars(skip))]
        Unknown,
    }
}

impl Item {
    /// Whether the model wrote it.
    pub(crate) fn is_reply(&self) -> bool {
        matches!(
            self.body,
            Body::Assistant { .. } | Body::Reasoning { .. } | Body::ToolCall { .. }
        )
    }
}

impl Status {
    /// Whether the item can still change.
    pub(crate) fn is_open(self) -> bool {
        matches!(self, Status::Pending | Status::Running)
    }
}

impl Document {
    pub(crate) fn pdf(name: &str, bytes: &[u8]) -> Document {
        Document {
            name: name.into(),
            media_type: "application/pdf".into(),
            data: BASE64_STANDARD.encode(bytes),
        }
    }
}

impl Part {
    pub(crate) fn text(text: impl Into<String>) -> Part {
        Part::Text { text: text.into() }
    }

    /// The parts as text, with a mark for each image and document.
    pub(crate) fn join(parts: &[Part]) -> String {
        let texts = parts.iter().filter_map(|part| match part {
            Part::Text { text } => Some(text.as_str()),
            Part::Image { .. } => Some("[image]"),
            Part::Document(_) => Some("[document]"),
            Part::Unknown => None,
        });
        texts.collect::<Vec<_>>().join("\n")
    }
}

impl ToolOutput {
    pub(crate) fn ok(text: impl Into<String>) -> ToolOutput {
        ToolOutput {
            parts: vec![Part::text(text)],
            is_error: false,
        }
    }

    pub(crate) fn error(text: impl Into<String>) -> ToolOutput {
        ToolOutput {
            parts: vec![Part::text(text)],
            is_error: true,
        }
    }
}
