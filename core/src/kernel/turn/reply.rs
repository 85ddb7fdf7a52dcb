//! Takes a reply into the history.

use crate::frame::{
    Body, CONTINUE, Code, Error, Event, FinalAnswer, Item, Status, TurnStatus, Withdrawal,
};
use crate::kernel::call::batch::Calls;
use crate::kernel::context::Cx;
use crate::kernel::turn::compaction::{self};
use crate::kernel::turn::stream::prose;
use crate::kernel::turn::{Phase, Turn};
use crate::model::{Block, Kind, Reply, Stop};
use crate::prelude::*;
use crate::tool::structured;
use crate::util::text::head;

const CONTINUATION_LIMIT: u32 = 3;
const REMINDER_LIMIT: u32 = 2;

impl Turn {
    pub(super) fn record_reply(
        &mut self,
        cx: &mut Cx,
        shown: Vec<(Item, u64)>,
        Reply {
            blocks,
            usage,
            stop,
            ..
        }: Reply,
        used: u64,
    ) -> Phase {
        let said: String = blocks
            .iter()
            .filter(|block| block.kind == Kind::Text)
            .map(|block| head(block.text.trim(), 300))
            .collect();
        let (mut calls, mut shown, count) = (Calls::default(), shown.into_iter(), blocks.len());
        for (index, Block { kind, text, meta }) in blocks
            .into_iter()
            .enumerate()
            .filter(|_| stop != Some(Stop::Refused))
        {
            if let Kind::Call { id, name } = kind {
                calls.add(
                    cx,
                    id,
                    name,
                    &text,
                    meta,
                    stop == Some(Stop::Cut) && index + 1 == count,
                );
            } else {
                let (body, meta) = prose(&kind, text, meta);
                let item = shown.next().map_or_else(
                    || cx.log.item(Body::Unknown, Status::Running),
                    |(item, _)| item,
                );
                cx.log
                    .complete(Item { body, meta, ..item }, Status::Completed);
            }
        }
        let context = compaction::context(used, cx.window(&self.model(cx)));
        cx.log.emit(Event::TurnUsage {
            turn: cx.log.turn(),
            usage,
            context,
        });
        let counts = &mut self.counts;
        counts.overflowing_rounds = if counts.overflows > 0 {
            counts.overflowing_rounds + 1
        } else {
            0
        };
        (counts.rounds, counts.overflows) = (counts.rounds + 1, 0);
        let is_empty = said.is_empty()
            && (counts.continuations == 0
                || FinalAnswer::of_turn(&cx.log.state.items)
                    .text
                    .trim()
                    .is_empty());
        counts.continuations = if stop == Some(Stop::Cut) {
            counts.continuations + 1
        } else {
            0
        };
        counts.empty_replies = if is_empty && calls.are_done() && stop != Some(Stop::Cut) {
            counts.empty_replies + 1
        } else {
            0
        };
        let (code, nudge) = match stop {
            Some(Stop::Refused) => {
                return Phase::failed(
                    Code::ModelRefused,
                    format!("the model or a filter refused to answer. {said}").trim_end(),
                );
            }
            _ if counts.continuations > CONTINUATION_LIMIT => {
                let error = Error::new(
                    Code::TurnBudgetExhausted,
                    format!(
                        "the reply was cut by the output limit {} times over; raise --max-tokens",
                        counts.continuations
                    ),
                );
                calls.stop(cx, Withdrawal::TurnEnded);
                return Phase::Stopping { calls, status: TurnStatus::Failed { error } };
            }
            _ if !calls.are_done() => return Phase::Calling(calls),
            Some(Stop::Cut) => (
                CONTINUE,
                "Your reply was cut by the output limit. Go on from exactly where it stopped, and repeat nothing."
                    .into(),
            ),
            _ if counts.empty_replies > 1 => {
                return Phase::failed(
                    Code::ServerError,
                    "the model's reply was empty, twice; try again, or another model",
                );
            }
            _ if is_empty => {
                ("EMPTY_REPLY", "Your reply was empty. Go on with the task, or give your final answer.".into())
            }
            _ if cx.schema().is_none() || FinalAnswer::of_turn(&cx.log.state.items).value.is_some() => {
                return self.conclude(cx);
            }
            _ if counts.reminders == REMINDER_LIMIT => {
                return Phase::failed(
                    Code::ToolFailed,
                    format!("the model never called {}, so there is no typed answer", structured::NAME),
                );
            }
            _ => {
                counts.reminders += 1;
                (
                    "TYPED_ANSWER",
                    format!("Give your answer by calling the {} tool. Nothing else is read.", structured::NAME),
                )
            }
        };
        cx.log.tell_model(code, nudge);
        self.next_round(cx)
    }
}
