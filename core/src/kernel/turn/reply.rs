//! Takes a whole reply into the history, and decides whether the turn goes on.

use super::compaction::{self, Cause, Plan};
use super::hooks::Moment;
use super::instructions::{self, Loading};
use super::request::{self, Attempt, Goal};
use super::stream::{Sent, Shown, prose};
use super::{Counts, Next, Progress, retry, truncation};
use crate::frame::{
    Body, CONTINUE, Code, Error, Event, FinalAnswer, Item, Status, TurnStatus, Usage, is_commentary,
};
use crate::kernel::call::{Batch, Tally};
use crate::kernel::context::Cx;
use crate::model::conversation::tokens_in;
use crate::model::{Block, Kind, ModelError, Recovery, Reply, Stop};
use crate::prelude::*;
use crate::tool::{mend, structured};
use crate::util::text::head;

/// How often in a row the model is asked to go on with a reply that was cut.
const CONTINUATION_LIMIT: u32 = 3;
/// How often the model is reminded that it owes a typed answer, or how to make a call.
const REMINDER_LIMIT: u32 = 2;
/// How many typed answers may fail their schema.
const WRONG_VALUE_LIMIT: u32 = 5;

/// Charges a reply to the budget, and hands it to whatever asked for it.
pub(super) fn after_reply(
    cx: &mut Cx,
    progress: &mut Progress,
    sent: Sent,
    mut reply: Reply,
) -> Next {
    if stopped_at_output_limit(&reply, cx.tree.profile.max_tokens) {
        reply.stop = Some(Stop::Cut);
    }
    let (model, usage) = (
        request::model(cx, progress),
        tokens_used(&reply, sent.tokens),
    );
    cx.tree
        .budget
        .charge(&cx.tree.profile.limits, &model, usage, reply.cost);
    progress.usage.add(reply.usage);
    if reply.stop == Some(Stop::WindowFull) {
        let recovery = Recovery::Shrink {
            window: None,
            counts_output: false,
        };
        let message = "the reply ran into the end of the window";
        let error = ModelError::new(Code::ContextOverflow, message, recovery);
        return retry::decide(cx, progress, sent.attempt, error);
    }
    match sent.attempt.goal {
        Goal::Summary(plan) => after_summary(cx, plan, &reply),
        Goal::Reply => {
            if reply.is_ollamas {
                truncation::check(cx, &mut progress.counted, reply.usage);
            }
            sent.attempt.omission.commit(cx.log);
            record_reply(cx, progress, sent.shown, reply, usage.total())
        }
    }
}

/// llama.cpp's Responses API calls a reply completed when the limit has cut it.
fn stopped_at_output_limit(reply: &Reply, max_tokens: Option<u64>) -> bool {
    let last = reply.blocks.last();
    max_tokens == Some(reply.usage.output_tokens)
        && reply.stop == Some(Stop::Finished)
        && last.is_some_and(|block| block.kind == Kind::Text)
}

/// The tokens of the request and its reply. They are guessed if the server counts no input.
fn tokens_used(reply: &Reply, guessed_input: u64) -> Usage {
    if reply.usage.total() > reply.usage.output_tokens {
        return reply.usage;
    }
    Usage {
        input_tokens: guessed_input,
        output_tokens: reply.blocks.iter().map(|it| tokens_in(&it.text)).sum(),
        ..Usage::default()
    }
}

fn texts(reply: &Reply) -> impl Iterator<Item = &str> {
    let blocks = reply.blocks.iter().filter(|block| block.kind == Kind::Text);
    let answering = blocks.filter(|block| !is_commentary(&block.meta));
    answering.map(|block| block.text.as_str())
}

fn after_summary(cx: &mut Cx, mut plan: Box<Plan>, reply: &Reply) -> Next {
    plan.written.extend(texts(reply));
    if reply.stop == Some(Stop::Cut) && plan.continuations < CONTINUATION_LIMIT {
        plan.continuations += 1;
        return Next::Send(Attempt::summary(plan));
    }
    let summary = core::mem::take(&mut plan.written);
    let is_usable = reply.stop == Some(Stop::Finished) && !summary.trim().is_empty();
    let cause = plan.cause;
    // Until the server's next count shows that this was enough, another would be of no use.
    cx.cache.compaction_is_futile = true;
    if is_usable {
        plan.apply(cx.log, summary.clone());
        instructions::forget_later(cx);
        let then = Box::new(match cause {
            Cause::Asked => Next::End(TurnStatus::Completed),
            _ => Next::Send(Attempt::reply()),
        });
        return Next::Hooks(Moment::AfterSummary {
            cause,
            summary,
            then,
        });
    }
    match cause {
        // The conversation was only near its limit, so it may fit as it is.
        Cause::Near => Next::Send(Attempt::reply()),
        _ => Next::fail(
            Code::ContextOverflow,
            "the model gave no whole summary of the conversation, so it cannot be shortened",
        ),
    }
}

fn record_reply(
    cx: &mut Cx,
    progress: &mut Progress,
    shown: Vec<Shown>,
    reply: Reply,
    used: u64,
) -> Next {
    let excerpt: String = texts(&reply).map(|text| head(text.trim(), 300)).collect();
    let is_refused = reply.stop == Some(Stop::Refused);
    let is_cut = reply.stop == Some(Stop::Cut);
    // Nothing of a refused reply goes into the history, where it would be refused again.
    let blocks = if is_refused { Vec::new() } else { reply.blocks };
    let batch = record_blocks(cx, shown, blocks, is_cut);
    cx.log.emit(Event::TurnUsage {
        turn: cx.log.turn(),
        usage: reply.usage,
        context: compaction::context(used, cx.window(&request::model(cx, progress))),
    });

    let counts = &mut progress.counts;
    // A continuation may have nothing to add to an answer that was whole when it was cut.
    let has_answer_so_far = || {
        let answer = FinalAnswer::of_turn(&cx.log.state.items);
        !answer.text.trim().is_empty()
    };
    let has_text = !excerpt.is_empty() || (counts.continuations > 0 && has_answer_so_far());
    let is_empty = !has_text && batch.is_done() && !is_cut;
    counts.count_round(is_cut, is_empty);
    if is_refused {
        let message = format!("the model or a filter refused to answer. {excerpt}");
        return Next::fail(Code::ModelRefused, message.trim_end());
    }
    if !batch.is_done() {
        counts.unparsed_calls = 0;
    } else if reply.may_leak_calls && !is_cut && has_unparsed_call(cx) {
        return after_unparsed_call(cx, counts);
    }
    follow_up(cx, counts, batch)
}

/// Completes the items of a reply's prose, and starts those of its calls.
fn record_blocks(cx: &mut Cx, mut shown: Vec<Shown>, blocks: Vec<Block>, is_cut: bool) -> Batch {
    // What was shown as the answer may have turned out to be thinking.
    let is_thinking = |(shown, block): (&Shown, &Block)| {
        block.kind == Kind::Reasoning && matches!(shown.item.body, Body::Assistant { .. })
    };
    if let Some(at) = shown.iter().zip(&blocks).position(is_thinking) {
        for withdrawn in shown.split_off(at) {
            cx.log.complete(withdrawn.item, Status::Failed);
        }
    }
    let mut batch = Batch::default();
    let mut shown = shown.into_iter();
    let count = blocks.len();
    for (index, Block { kind, text, meta }) in blocks.into_iter().enumerate() {
        if let Kind::Call { id, name } = kind {
            let is_last = index + 1 == count;
            batch.add(cx, id, name, &text, meta, is_cut && is_last);
            continue;
        }
        let (body, meta) = prose(&kind, text, meta);
        let item = match shown.next() {
            Some(shown) => Item { body, ..shown.item },
            None => cx.log.item(body, Status::Running),
        };
        cx.log.complete(Item { meta, ..item }, Status::Completed);
    }
    batch
}

impl Counts {
    fn count_round(&mut self, is_cut: bool, is_empty: bool) {
        let in_a_row = |count: u32, again: bool| if again { count + 1 } else { 0 };
        self.rounds += 1;
        self.has_results = false;
        self.overflowing_rounds = in_a_row(self.overflowing_rounds, self.overflows > 0);
        self.overflows = 0;
        self.continuations = in_a_row(self.continuations, is_cut);
        self.empty_replies = in_a_row(self.empty_replies, is_empty);
    }
}

fn has_unparsed_call(cx: &Cx) -> bool {
    let answer = FinalAnswer::of_turn(&cx.log.state.items).text;
    let tools = cx.log.state.config.kernel.tools.as_deref();
    mend::is_call_in_text(&answer, tools.unwrap_or_default())
}

/// It is not run, since only the server knows how its model spells a call.
fn after_unparsed_call(cx: &mut Cx, counts: &mut Counts) -> Next {
    counts.unparsed_calls += 1;
    if counts.unparsed_calls > REMINDER_LIMIT {
        let message = "the model keeps writing tool calls as text, so the server's tool parser does \
            not fit it; check the server's chat template and tool parser (for llama.cpp, --jinja)";
        return Next::fail(Code::ToolFailed, message);
    }
    let text = "Your tool call arrived as plain text, so it was not run. Make it again in exactly the \
        format that your instructions give for tool calls, or give your final answer.";
    ask_again(cx, "UNPARSED_CALL", text)
}

/// A reply ends the turn only if it is a whole answer, of the kind that is owed.
fn follow_up(cx: &mut Cx, counts: &mut Counts, batch: Batch) -> Next {
    if counts.continuations > CONTINUATION_LIMIT {
        let message = format!(
            "the reply was cut by the output limit {} times over; raise --max-tokens",
            counts.continuations
        );
        return Next::FailWithCalls(batch.into(), Error::new(Code::TurnBudgetExhausted, message));
    }
    if !batch.is_done() {
        return Next::Call(batch.into());
    }
    if counts.continuations > 0 {
        return ask_again(cx, CONTINUE, compaction::GO_ON);
    }
    if counts.empty_replies > 1 {
        let message = "the model's reply was empty, twice; try again, or another model";
        return Next::fail(Code::ServerError, message);
    }
    if counts.empty_replies > 0 {
        let text = "Your reply was empty. Go on with the task, or give your final answer.";
        return ask_again(cx, "EMPTY_REPLY", text);
    }
    if cx.schema().is_none() || FinalAnswer::of_turn(&cx.log.state.items).value.is_some() {
        return Next::Hooks(Moment::Stop);
    }
    let tool = structured::NAME;
    if counts.reminders == REMINDER_LIMIT {
        let message = format!("the model never called {tool}, so there is no typed answer");
        return Next::fail(Code::ToolFailed, message);
    }
    counts.reminders += 1;
    let text = format!("Give your answer by calling the {tool} tool. Nothing else is read.");
    ask_again(cx, "TYPED_ANSWER", &text)
}

fn ask_again(cx: &mut Cx, code: &str, text: &str) -> Next {
    cx.log.tell_model(code, text);
    Next::NewRound
}

/// The model gets the results, unless one of them was its typed answer.
pub(super) fn after_calls(cx: &mut Cx, counts: &mut Counts, tally: Tally) -> Next {
    counts.has_results = true;
    for context in tally.context {
        cx.log.tell_model("HOOK", context);
    }
    if !tally.has_value
        && let Err(stuck) = counts.repetitions.count(cx.log, tally.effects)
    {
        return stuck.into();
    }
    if tally.wrong_value.is_some() {
        counts.wrong_values += 1;
    }
    match tally.wrong_value {
        _ if tally.has_value => Next::Hooks(Moment::Stop),
        Some(why) if counts.wrong_values >= WRONG_VALUE_LIMIT => {
            let message =
                format!("the model gave no valid typed answer in {WRONG_VALUE_LIMIT} tries. {why}");
            Next::fail(Code::ToolFailed, message)
        }
        _ => Loading::after_calls(cx, tally.touched).map_or(Next::NewRound, Next::Load),
    }
}
