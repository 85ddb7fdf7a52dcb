//! What stderr says while a turn runs: a line for each event that the user may want to know of.

use crate::frame::{Body, Event, Item, Part, Status};
use crate::prelude::*;
use crate::surface::Console;
use crate::tool;
use crate::util::text::head;

/// How much of a tool's result is shown.
const RESULT_BYTES: usize = 300;

/// How much is said. Each level includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Detail {
    /// Notices, retries, denials and compactions.
    Notices,
    /// Each tool call, and the result of one that failed.
    Calls,
    /// Every result, and each round's token counts.
    Results,
}

/// Writes the line for an event of the root session or of a subagent, if it has one.
pub(super) fn show(console: &mut Console, event: &Event, detail: Detail, is_root: bool) {
    let whose = if is_root { "" } else { "subagent: " };
    match event {
        Event::Notice { code, text, .. } => console.notice(code, text),
        Event::TurnRetrying {
            attempt,
            max,
            delay_ms,
            reason,
            ..
        } => {
            let seconds = *delay_ms as f64 / 1000.0;
            let text = format!("{whose}{reason}; retry {attempt} of {max} in {seconds:.1} s");
            console.notice("RETRY", &text);
        }
        Event::TurnUsage { usage, context, .. } if detail == Detail::Results => {
            let text = format!(
                "{whose}{} tokens out; the context holds {} of {}",
                usage.output_tokens, context.used, context.window
            );
            console.activity("USAGE", &text);
        }
        Event::ItemUpdated { item } | Event::ItemCompleted { item } => {
            show_item(console, item, detail, whose);
        }
        _ => {}
    }
}

fn show_item(console: &mut Console, item: &Item, detail: Detail, whose: &str) {
    match &item.body {
        Body::ToolCall {
            name,
            input,
            output,
            ..
        } => {
            let call = || format!("{whose}{}", tool::summary(name, input));
            let Some(output) = output else {
                if detail >= Detail::Calls && item.status == Status::Running {
                    console.activity("TOOL_CALL", &call());
                }
                return;
            };
            let line = || {
                let result = Part::join(&output.parts);
                format!("{}: {}", call(), head(&result, RESULT_BYTES))
            };
            let shown_from = match item.status {
                Status::Failed => Detail::Calls,
                _ => Detail::Results,
            };
            if item.meta["denied"] == true {
                console.notice("PERMISSION_DENIED", &line());
            } else if detail >= shown_from {
                let code = if output.is_error {
                    "TOOL_ERROR"
                } else {
                    "TOOL_RESULT"
                };
                console.activity(code, &line());
            }
        }
        Body::Compaction { before, after, .. } => {
            let text = format!(
                "{whose}the conversation was summarised, from about {before} tokens to {after}"
            );
            console.notice("COMPACTED", &text);
        }
        _ => {}
    }
}
