//! What stderr says while a turn runs.

use crate::frame::{Body, Event, Frame, Part, Status};
use crate::prelude::*;
use crate::surface::Console;
use crate::tool;
use crate::util::text::head;

/// Notices, retries and denials are always shown.
pub(super) struct Detail {
    pub calls: bool,
    pub results: bool,
    pub is_root: bool,
}

pub(super) fn show(console: &mut Console, frame: &Frame, detail: Detail) {
    let whose = if detail.is_root { "" } else { "subagent: " };
    match &frame.event {
        Event::Notice { code, text, .. } => console.notice(code, text),
        Event::TurnRetrying {
            attempt,
            max,
            delay_ms,
            reason,
            ..
        } => {
            console.notice(
                "RETRY",
                &format!(
                    "{whose}{reason}; retry {attempt} of {max} in {:.1} s",
                    *delay_ms as f64 / 1000.0
                ),
            );
        }
        Event::TurnUsage { usage, context, .. } if detail.results => {
            console.activity(
                "USAGE",
                &format!(
                    "{whose}{} tokens out; the context holds {} of {}",
                    usage.output_tokens, context.used, context.window
                ),
            );
        }
        Event::ItemUpdated { item } | Event::ItemCompleted { item } => match &item.body {
            Body::ToolCall {
                name,
                input,
                output: None,
                ..
            } if detail.calls && item.status == Status::Running => {
                console.activity(
                    "TOOL_CALL",
                    &format!("{whose}{}", tool::summary(name, input)),
                );
            }
            Body::ToolCall {
                name,
                input,
                output: Some(output),
                ..
            } => {
                let line = || {
                    format!(
                        "{whose}{}: {}",
                        tool::summary(name, input),
                        head(&Part::join(&output.parts), 300)
                    )
                };
                if item.meta["denied"] == true {
                    console.notice("PERMISSION_DENIED", &line());
                } else if detail.results || detail.calls && item.status == Status::Failed {
                    console.activity(
                        if output.is_error {
                            "TOOL_ERROR"
                        } else {
                            "TOOL_RESULT"
                        },
                        &line(),
                    );
                }
            }
            Body::Compaction { before, after, .. } => {
                console.notice(
                    "COMPACTED",
                    &format!("{whose}the conversation was summarised, from about {before} tokens to {after}"),
                );
            }
            _ => {}
        },
        _ => {}
    }
}
