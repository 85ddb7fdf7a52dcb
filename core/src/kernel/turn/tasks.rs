//! Tells the model of the background tasks that have ended, and clients of those that have begun.

use crate::frame::{Body, Event, Level, Status, TOLD_TASK, TaskEnd, TaskKind, TaskStatus};
use crate::kernel::context::Cx;
use crate::prelude::*;

const CODE: &str = "TASK";

/// Each item names its task, so that a reopened session tells only what is left.
pub(super) fn tell(cx: &mut Cx) {
    for end in core::mem::take(&mut cx.cache.index.untold) {
        let body = Body::Notice {
            level: Level::Info,
            code: CODE.into(),
            text: text(&end),
        };
        let mut item = cx.log.item(body, Status::Completed);
        item.meta = json!({TOLD_TASK: end.task.id});
        cx.log.complete(item, Status::Completed);
    }
}

/// A host must know of a task before the turn's result, or it may leave while the task runs.
pub(super) fn record_starts(cx: &mut Cx) {
    let is_start = |event: &mut Event| matches!(event, Event::TaskStarted(_));
    for event in cx.tree.background.events.extract_if(.., is_start) {
        cx.log.emit(event);
    }
}

fn text(
    TaskEnd {
        task,
        status,
        summary,
    }: &TaskEnd,
) -> String {
    let verb = match status {
        TaskStatus::Completed => "has completed",
        TaskStatus::Failed => "has failed",
        TaskStatus::Stopped | TaskStatus::Unknown => "no longer runs",
    };
    let file = match &task.file {
        Some(file) if task.kind == TaskKind::Command && *status != TaskStatus::Stopped => {
            format!(" Its output is in {file}")
        }
        _ => String::new(),
    };
    format!(
        "<task-notification>\nThis is not from the user. The background task {} ({}) {verb}.\n\
        {summary}{file}\n</task-notification>",
        task.id, task.description
    )
}
