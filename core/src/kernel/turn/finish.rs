//! The end of a turn: its last frames.

use super::{Progress, adaptation, config, request, tasks};
use crate::frame::{Body, Code, Error, Event, ModelUsage, Status, TurnStatus};
use crate::kernel::context::Cx;
use crate::kernel::index::open_items;
use crate::kernel::log::Log;
use crate::model::Usd;
use crate::prelude::*;
use crate::settings::Limits;

pub(super) fn timeout_error(limits: &Limits) -> Error {
    let seconds = limits.timeout_ms.unwrap_or(0) as f64 / 1000.0;
    let message =
        format!("the turn passed its limit of {seconds} s; raise --timeout, or resume the session");
    Error::new(Code::Timeout, message)
}

/// Closes what is still open, and writes the turn's one `turnCompleted`.
pub(super) fn complete(cx: &mut Cx, progress: &mut Progress, status: TurnStatus) {
    if matches!(status, TurnStatus::Interrupted { .. }) {
        close_interrupted(cx.log);
    } else {
        close_broken(cx.log);
    }
    if progress.fallback.take().is_some() {
        config::follow_model(cx, &request::model(cx, progress));
    }
    cx.tree.permissions.end_turn(cx.scheduler.owner);
    let mut cost = Usd::default();
    let mut models = BTreeMap::new();
    if cx.role.is_root() {
        tasks::record_starts(cx);
        cx.abort().clear();
        cx.tree.budget.report(cx.log);
        for (model, spent) in cx.tree.budget.end_turn() {
            cost.add(spent.cost);
            let used = ModelUsage {
                usage: spent.usage,
                cost_usd: spent.cost.to_number(),
                searches: spent.searches,
                window: cx.window(&model),
                output_limit: adaptation::learned(cx.tree, &model).output_limit,
            };
            models.insert(model, used);
        }
    }
    cx.log.emit(Event::TurnCompleted {
        turn: cx.log.turn(),
        status,
        usage: progress.usage,
        cost_usd: cost.to_number(),
        models,
    });
}

/// The user saw the start of an interrupted answer, so the model keeps it, with a mark after it.
fn close_interrupted(log: &mut Log) {
    for item in open_items(&log.state) {
        log.complete(item, Status::Interrupted);
    }
    let was_calling = log.state.items.last().is_some_and(|item| {
        item.status == Status::Interrupted && matches!(item.body, Body::ToolCall { .. })
    });
    let marker = if was_calling {
        "[Request interrupted by user for tool use]"
    } else {
        "[Request interrupted by user]"
    };
    log.add(Body::Interruption {
        marker: marker.into(),
    });
}

/// The start of a reply that broke is not kept: the model would take it for all that it said.
fn close_broken(log: &mut Log) {
    for mut item in open_items(&log.state) {
        if let Body::Assistant { text } | Body::Reasoning { text, .. } = &mut item.body {
            text.clear();
        }
        log.complete(item, Status::Failed);
    }
}
