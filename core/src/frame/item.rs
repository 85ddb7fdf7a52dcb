//! The entries of a session's transcript.

use crate::io::Time;
use crate::prelude::*;

wire! {
    pub struct Item {
        pub id: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub turn: Option<String>,
        /// The turn's model round, from 1. A prompt is in round 0.
        pub round: u32,
        pub status: Status,
        pub started_at: Time,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub completed_at: Option<Time>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub intent: Option<String>,
        pub body: Body,
        /// What a resume needs, such as the stamp of a file that was read.
        #[serde(default, skip_serializing_if = "Value::is_null")]
        pub meta: Value,
    }

    #[derive(Copy)]
    pub enum Status {
        Pending,
        Running,
        Completed,
        Failed,
        Interrupted,
    }

    #[serde(tag = "kind", rename_all_fields = "camelCase")]
    pub enum Body {
        #[non_exhaustive]
        User { parts: Vec<Part>, origin: Origin },
        #[non_exhaustive]
        Assistant { text: String },
        #[non_exhaustive]
        Reasoning {
            text: String,
            #[serde(default, skip_serializing_if = "Value::is_null")]
            provider_metadata: Value,
        },
        #[non_exhaustive]
        ToolCall {
            call_id: String,
            name: String,
            input: Value,
            #[serde(default, skip_serializing_if = "Option::is_none")]
            output: Option<ToolOutput>,
            #[serde(default, skip_serializing_if = "Option::is_none")]
            duration_ms: Option<u64>,
        },
        /// A summary that stands for `replaced` items. `before` and `after` are the conversation's
        /// size in tokens.
        #[non_exhaustive]
        Compaction { summary: String, replaced: usize, before: u64, after: u64, duration_ms: u64 },
        #[non_exhaustive]
        Interruption { marker: String },
        /// Something that bingo itself told the model.
        #[non_exhaustive]
        Notice { level: Level, code: String, text: String },
        #[serde(other)]
        #[cfg_attr(test, schemars(skip))]
        Unknown,
    }

    #[serde(tag = "type", rename_all_fields = "camelCase")]
    pub enum Part {
        Text { text: String },
        /// `data` is base64.
        Image { media_type: String, data: String },
    }

    pub struct ToolOutput {
        pub parts: Vec<Part>,
        pub is_error: bool,
    }

    pub struct Origin {
        pub surface: String,
    }

    #[derive(Copy)]
    pub enum Level {
        Info,
        Warn,
        Error,
    }
}

impl Status {
    pub(crate) fn is_open(self) -> bool {
        matches!(self, Status::Pending | Status::Running)
    }
}

impl Part {
    pub(crate) fn text(text: impl Into<String>) -> Part {
        Part::Text { text: text.into() }
    }

    /// The parts as text, with a mark for each image.
    pub(crate) fn join(parts: &[Part]) -> String {
        let texts = parts.iter().map(|part| match part {
            Part::Text { text } => text,
            Part::Image { .. } => "[image]",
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
