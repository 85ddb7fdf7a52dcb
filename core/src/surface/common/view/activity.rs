//! What stderr says while a turn runs: a line for each event that the user may want to know of.

use crate::frame::{Body, Event, Item, Part, Status, TaskStatus};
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
    let is_watched = console.terminal.stderr && detail >= Detail::Calls;
    match event {
        Event::ItemCompleted { item }
            if is_watched
                && is_root
                && let Some(todos) = item.meta["todos"].as_array() =>
        {
            show_todos(console, todos);
        }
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
        Event::TaskStarted(task) if task.background && is_watched => {
            console.activity(
                "TASK",
                &format!(
                    "in the background: {}",
                    head(&task.description, RESULT_BYTES)
                ),
            );
        }
        Event::TaskEnded(end) if end.task.background && is_watched => {
            let how = match end.status {
                TaskStatus::Completed => "has finished",
                TaskStatus::Failed => "has failed",
                TaskStatus::Stopped | TaskStatus::Unknown => "was stopped",
            };
            console.activity(
                "TASK",
                &format!(
                    "a background task {how}: {}",
                    head(&end.task.description, RESULT_BYTES)
                ),
            );
        }
        _ => {}
    }
}

fn show_todos(console: &mut Console, todos: &[Value]) {
    for todo in todos {
        let mark = match todo["status"].as_str() {
            Some("completed") => 'x',
            Some("in_progress") => '>',
            _ => ' ',
        };
        let text = head(todo["content"].as_str().unwrap_or_default(), RESULT_BYTES);
        console.activity("TODO", &format!("[{mark}] {text}"));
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
                // A terminal is shown the list of todos or of questions itself.
                let has_list = matches!(name.as_str(), "TodoWrite" | "AskUserQuestion");
                let is_list = console.terminal.stderr && whose.is_empty() && has_list;
                if detail >= Detail::Calls && item.status == Status::Running && !is_list {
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
