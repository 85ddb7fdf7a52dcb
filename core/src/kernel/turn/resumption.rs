//! How a turn carries on where an earlier attempt at its prompt stopped.
//!
//! The history has that attempt's calls with their results, so mostly the model is just asked
//! again.

use super::Next;
use super::compaction::is_prompt;
use super::hooks::Moment;
use crate::frame::{Body, CONTINUE, FinalAnswer, Item, REPEATED, Status, TYPED_ANSWER};
use crate::kernel::context::Cx;
use crate::prelude::*;

const CODE: &str = "CARRY_ON";
const CARRY_ON: &str = "The work was stopped from outside before it was finished, and has been started \
    again. A call that was cut off has not been run again, and its outcome is unknown. Carry on, and give \
    your final answer whole, even if you had begun it.";

/// For a turn that has no prompt of its own. This comes before it adds anything to the history.
pub(super) fn prepare(cx: &mut Cx) {
    let attempts = cx.log.prompts.latest();
    let items = &cx.log.state.items;
    if let Some(turn) = &attempts.answered_in {
        let end = items
            .iter()
            .rposition(|item| item.turn.as_ref() == Some(turn));
        let answer = FinalAnswer::of_turn(&items[..end.map_or(0, |at| at + 1)]);
        return repeat(cx, answer);
    }
    let since = &items[cx.log.state.position(&attempts.item).unwrap_or(0)..];
    let later_prompts = since.iter().skip(1).filter(|it| is_prompt(it)).count();
    if later_prompts > 0 {
        let text = format!(
            "Go back to the request that came before the last {later_prompts} of the user's. {CARRY_ON}"
        );
        cx.log.tell_model(CODE, text);
    } else if since.iter().rev().find_map(stops_short) == Some(true) {
        cx.log.tell_model(CODE, CARRY_ON);
    }
}

/// Whether a history that ends with this item would mislead the model. `None` if it does not tell.
fn stops_short(item: &Item) -> Option<bool> {
    match &item.body {
        Body::Assistant { text } if !text.trim().is_empty() => Some(true),
        Body::Interruption { .. } => Some(true),
        Body::Notice { code, .. } if code == CONTINUE || code == CODE => Some(code == CONTINUE),
        Body::ToolCall { .. } => Some(false),
        _ => None,
    }
}

/// Each turn has its own answer, for those who read its frames.
fn repeat(cx: &mut Cx, FinalAnswer { text, value, .. }: FinalAnswer) {
    let mut item = cx.log.item(Body::Assistant { text }, Status::Completed);
    item.meta = json!({REPEATED: true});
    if let Some(value) = value {
        item.meta[TYPED_ANSWER] = value;
    }
    cx.log.complete(item, Status::Completed);
}

/// What follows the prompt. A job that has its answer needs no request.
pub(super) fn first_step(cx: &mut Cx) -> Next {
    let is_answered = cx
        .log
        .prompts
        .running_job()
        .is_some_and(|it| it.progress.answered);
    if is_answered
        && (cx.schema().is_none() || FinalAnswer::of_turn(&cx.log.state.items).value.is_some())
    {
        return Next::Hooks(Moment::Stop);
    }
    cx.tree.budget.report_answered(cx.log, false);
    Next::NewRound
}
