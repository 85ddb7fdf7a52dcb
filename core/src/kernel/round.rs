//! One model round: sending the request, showing the reply as it comes, retrying, and taking the reply in.

use core::ops::ControlFlow;

use super::calls::Calls;
use super::compaction::{self, Cause, Plan};
use super::log::Log;
use super::past::open_items;
use super::prefix;
use super::turn::{Cx, Phase, Turn};
use crate::frame::{
    Body, CONTINUE, Code, DeltaKind, Error, Event, FinalAnswer, Item, KernelConfig, Level, Status, TurnStatus,
    Withdrawal,
};
use crate::io::Id;
use crate::model::conversation::{self, Round, tokens_in};
use crate::model::provider::{DEFAULT_IDLE_MS, DEFAULT_MAX_TOKENS, FIRST_RETRY_MS, Provider};
use crate::model::{self, Block, Exchange, Kind, Remedy, Reply, Request, Stop, Trouble};
use crate::ports::Wake;
use crate::prelude::*;
use crate::text::{head, is_shallow};
use crate::tool::structured;

const LONGEST_BACKOFF_MS: u64 = 8000;
const CONTINUATION_LIMIT: u32 = 3;
const REMINDER_LIMIT: u32 = 2;
const OVERLOAD_LIMIT: u32 = 3;
/// When this many rounds in a row have overflowed, compacting only goes round in a circle.
const OVERFLOWING_ROUND_LIMIT: u32 = 5;

pub enum Goal {
    Reply,
    Summary(Plan),
}

pub struct Attempt {
    goal: Goal,
    failures: u32,
    overloads: u32,
}

impl Attempt {
    pub fn first(goal: Goal) -> Attempt {
        Attempt { goal, failures: 0, overloads: 0 }
    }
}

pub struct Streaming {
    exchange: Exchange,
    progress: Progress,
}

pub struct Progress {
    attempt: Attempt,
    /// A guess at the request's size, for a server that reports none.
    tokens: u64,
    /// The item of each block that is being shown, and how many deltas it has had.
    shown: Vec<(Item, u64)>,
}

impl Streaming {
    pub fn id(&self) -> Id {
        self.exchange.id
    }

    /// For a reply that is being given up: puts what has come into its items, if deltas have not done so.
    pub fn show_rest(&self, log: &mut Log) {
        for ((item, count), block) in self.progress.shown.iter().zip(self.exchange.blocks()) {
            if *count == 0 && !block.text.is_empty() {
                emit_delta(log, item, 0, block, 0);
            }
        }
    }

    pub fn wake(self, cx: &mut Cx, wake: Wake) -> ControlFlow<(Progress, Result<Reply, Trouble>), Box<Streaming>> {
        let Streaming { exchange, mut progress } = self;
        match exchange.wake(cx.ports, wake, &mut |reply| progress.show(cx.log, reply, cx.shared.wants_deltas)) {
            ControlFlow::Continue(exchange) => ControlFlow::Continue(Box::new(Streaming { exchange, progress })),
            ControlFlow::Break(ending) => ControlFlow::Break((progress, ending)),
        }
    }
}

fn prose(kind: &Kind, text: String, meta: Value) -> (Body, Value) {
    let meta = if is_shallow(&meta) { meta } else { Value::Null };
    match kind {
        Kind::Reasoning => (Body::Reasoning { text, provider_metadata: meta }, Value::Null),
        _ => (Body::Assistant { text }, if meta.is_null() { meta } else { json!({"provider": meta}) }),
    }
}

impl Progress {
    /// Shows the prose before the first call. Calls wait until the reply is whole, and what follows them keeps its
    /// place.
    fn show(&mut self, log: &mut Log, reply: &mut Reply, wants_deltas: bool) {
        for (index, from) in reply.fresh.drain(..).filter(|_| matches!(self.attempt.goal, Goal::Reply)) {
            let unshown = reply.blocks.iter().take(index + 1).skip(self.shown.len());
            for block in unshown.take_while(|block| !matches!(block.kind, Kind::Call { .. })) {
                let item = log.item(prose(&block.kind, String::new(), Value::Null).0, Status::Running);
                log.emit(Event::ItemStarted { item: Box::new(item.clone()) });
                self.shown.push((item, 0));
            }
            if let Some((item, count)) = self.shown.get_mut(index).filter(|_| wants_deltas) {
                emit_delta(log, item, *count, &reply.blocks[index], from);
                *count += 1;
            }
        }
    }
}

fn emit_delta(log: &mut Log, item: &Item, n: u64, block: &Block, from: usize) {
    let kind = if block.kind == Kind::Text { DeltaKind::Text } else { DeltaKind::Reasoning };
    log.emit(Event::ItemDelta {
        item: item.id.clone(),
        n,
        kind,
        data: block.text.get(from..).unwrap_or_default().into(),
    });
}

impl Turn {
    pub fn model(&self, cx: &Cx) -> String {
        // An SDK's short names stand for no model of this provider in particular.
        let of_agent = cx.role.agent.as_ref().and_then(|agent| agent.model.as_ref());
        let of_agent = of_agent.filter(|model| !matches!(model.as_str(), "inherit" | "sonnet" | "opus" | "haiku"));
        self.fallback.as_ref().or(of_agent).unwrap_or(&cx.shared.profile.choice.model).clone()
    }

    pub fn send(&mut self, cx: &mut Cx, attempt: Attempt) -> Phase {
        if let Some(limit) = cx.shared.options.max_total_tokens.filter(|&limit| cx.shared.spent >= limit) {
            let message = format!(
                "{} tokens are spent, and the budget is {limit}; raise --max-total-tokens, or resume the session",
                cx.shared.spent
            );
            return Phase::failed(Code::TurnBudgetExhausted, message);
        }
        let model = self.model(cx);
        prefix::follow_model(cx, &model);
        let (profile, state) = (&cx.shared.profile, &cx.log.state);
        let (config, window) = (&state.config.kernel, cx.memory.window(profile, &model));
        let endpoint = if let Provider::Remote(endpoint) = &profile.choice.provider { Some(endpoint) } else { None };
        let api = endpoint.map_or(model::ANTHROPIC, |endpoint| endpoint.api);
        // What is left of the window when the conversation is at its largest.
        let room = cx.memory.window_holds_output.then(|| window - compaction::context(0, window).trigger);
        let max_tokens =
            room.map(|room| room.min(profile.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS))).or(profile.max_tokens);
        let request = Request {
            model: &model,
            system: config.system.as_deref().unwrap_or_default(),
            tools: config.tools.as_deref().unwrap_or_default(),
            max_tokens,
            effort: profile.effort.as_deref(),
            thinking: profile.thinking,
            official: endpoint.is_some_and(|endpoint| endpoint.official),
        };
        let (body, tokens) = match &attempt.goal {
            Goal::Summary(plan) => plan.request(api, request, state, window),
            Goal::Reply => {
                let encoded = cx.memory.encoder.encode(api, &request, state);
                let tokens = state.context.map_or_else(
                    || compaction::prefix_size(state) + encoded.tokens,
                    |known| known.used.saturating_add(encoded.newest_tokens),
                );
                let is_near = tokens >= compaction::context(tokens, window).trigger;
                cx.memory.compaction_is_futile &= is_near || state.context.is_none();
                if let Some(plan) =
                    (is_near && !cx.memory.compaction_is_futile).then(|| Plan::new(cx, &model, Cause::Near)).flatten()
                {
                    return self.send(cx, Attempt::first(Goal::Summary(plan)));
                }
                cx.log.round = self.counts.rounds + 1;
                (encoded.body, tokens)
            }
        };
        let sent = match &cx.shared.profile.choice.provider {
            Provider::Remote(endpoint) => {
                Exchange::send(cx.ports, endpoint, body, cx.shared.options.idle_timeout_ms.unwrap_or(DEFAULT_IDLE_MS))
            }
            Provider::Scripted(script) => Exchange::scripted(cx.ports, script),
        };
        match sent {
            Ok(exchange) => Phase::Streaming(Box::new(Streaming {
                exchange,
                progress: Progress { attempt, tokens, shown: Vec::new() },
            })),
            Err(error) => Phase::Over(TurnStatus::Failed { error }),
        }
    }

    pub fn request_ended(&mut self, cx: &mut Cx, (progress, ending): (Progress, Result<Reply, Trouble>)) -> Phase {
        let mut reply = match ending {
            Ok(reply) => reply,
            Err(trouble) => return self.mend(cx, progress.attempt, trouble),
        };
        // llama.cpp's Responses API calls a reply completed when the limit has cut it.
        let is_at_limit = cx.shared.profile.max_tokens == Some(reply.usage.output_tokens);
        if is_at_limit
            && reply.stop == Some(Stop::Finished)
            && reply.blocks.last().is_some_and(|block| block.kind == Kind::Text)
        {
            reply.stop = Some(Stop::Cut);
        }
        let guess = || progress.tokens.saturating_add(reply.blocks.iter().map(|block| tokens_in(&block.text)).sum());
        let used = if reply.usage.total() > reply.usage.output_tokens { reply.usage.total() } else { guess() };
        cx.shared.spent = cx.shared.spent.saturating_add(used);
        self.usage.add(reply.usage);
        if reply.stop == Some(Stop::WindowFull) {
            let trouble = Trouble::new(
                Code::ContextOverflow,
                "the reply ran into the end of the window",
                Remedy::Shrink { window: None, counts_output: false },
            );
            return self.mend(cx, progress.attempt, trouble);
        }
        match progress.attempt.goal {
            Goal::Summary(plan) => self.summarised(cx, plan, &reply),
            Goal::Reply => self.take_in(cx, progress.shown, reply, used),
        }
    }

    fn summarised(&mut self, cx: &mut Cx, plan: Plan, reply: &Reply) -> Phase {
        let texts = reply.blocks.iter().filter(|block| block.kind == Kind::Text && reply.stop != Some(Stop::Refused));
        let summary: String = texts.map(|block| block.text.as_str()).collect();
        let (cause, is_empty) = (plan.cause, summary.trim().is_empty());
        if !is_empty {
            plan.apply(cx.log, summary);
        }
        cx.memory.compaction_is_futile = true;
        match (cause, is_empty) {
            (Cause::Asked, false) => Phase::Over(TurnStatus::Completed),
            (Cause::Near, _) | (_, false) => self.send(cx, Attempt::first(Goal::Reply)),
            _ => Phase::failed(
                Code::ContextOverflow,
                "the model gave no summary of the conversation, so it cannot be shortened",
            ),
        }
    }

    fn take_in(
        &mut self,
        cx: &mut Cx,
        shown: Vec<(Item, u64)>,
        Reply { blocks, usage, stop, .. }: Reply,
        used: u64,
    ) -> Phase {
        let said: String =
            blocks.iter().filter(|block| block.kind == Kind::Text).map(|block| head(block.text.trim(), 300)).collect();
        let (mut calls, mut shown, count) = (Calls::default(), shown.into_iter(), blocks.len());
        for (index, Block { kind, text, meta }) in
            blocks.into_iter().enumerate().filter(|_| stop != Some(Stop::Refused))
        {
            if let Kind::Call { id, name } = kind {
                calls.add(cx, id, name, &text, meta, stop == Some(Stop::Cut) && index + 1 == count);
            } else {
                let (body, meta) = prose(&kind, text, meta);
                let item = shown.next().map_or_else(|| cx.log.item(Body::Unknown, Status::Running), |(item, _)| item);
                cx.log.complete(Item { body, meta, ..item }, Status::Completed);
            }
        }
        let context = compaction::context(used, cx.memory.window(&cx.shared.profile, &self.model(cx)));
        cx.log.emit(Event::TurnUsage { turn: turn_id(cx.log), usage, context });
        let counts = &mut self.counts;
        counts.overflowing_rounds = if counts.overflows > 0 { counts.overflowing_rounds + 1 } else { 0 };
        (counts.rounds, counts.overflows) = (counts.rounds + 1, 0);
        let is_empty = said.is_empty()
            && (counts.continuations == 0 || FinalAnswer::of_turn(&cx.log.state.items).text.trim().is_empty());
        counts.continuations = if stop == Some(Stop::Cut) { counts.continuations + 1 } else { 0 };
        counts.empty_replies =
            if is_empty && calls.are_done() && stop != Some(Stop::Cut) { counts.empty_replies + 1 } else { 0 };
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

    /// Tries again in whatever way the trouble calls for, or fails the turn.
    fn mend(&mut self, cx: &mut Cx, mut attempt: Attempt, Trouble { error, remedy }: Trouble) -> Phase {
        let (max, model) = (cx.shared.profile.max_retries, self.model(cx));
        let kept_items = cx.log.state.items.len() - open_items(&cx.log.state).len();
        let history_has = |cx: &Cx, has: fn(&Round) -> bool| conversation::rounds(&cx.log.state).iter().any(has);
        let mut delay_ms = 0;
        match (remedy, &mut attempt.goal) {
            (Remedy::Retry { after_ms, overloaded }, _) => {
                (attempt.failures, attempt.overloads) =
                    (attempt.failures + 1, attempt.overloads + u32::from(overloaded));
                let spare = cx.shared.options.fallback_model.clone().filter(|spare| *spare != model);
                if let Some(spare) =
                    spare.filter(|_| overloaded && (attempt.overloads >= OVERLOAD_LIMIT || attempt.failures > max))
                {
                    cx.log.notice(
                        Level::Warn,
                        "MODEL_FALLBACK",
                        format!("{model} is overloaded, so {spare} takes over for this turn"),
                    );
                    (self.fallback, attempt.failures) = (Some(spare), 0);
                } else if attempt.failures > max {
                    return give_up(cx, error, &model, attempt.failures);
                } else {
                    let backoff =
                        FIRST_RETRY_MS.saturating_mul(1 << (attempt.failures - 1).min(16)).min(LONGEST_BACKOFF_MS);
                    let jitter = cx.ports.random.u64(..=backoff / 4);
                    delay_ms = after_ms.map_or(backoff - jitter, |asked| asked + jitter.min(asked / 10));
                }
            }
            (Remedy::Shrink { window, counts_output }, goal) => {
                cx.memory.reported_window =
                    window.map(|window| (model.clone(), window)).or(cx.memory.reported_window.take());
                if let Goal::Summary(plan) = goal {
                    let fits = plan.shrink(&cx.log.state, cx.memory.window(&cx.shared.profile, &model));
                    return if fits { self.send(cx, attempt) } else { give_up(cx, error, &model, 1) };
                }
                if kept_items < cx.log.state.items.len() {
                    announce_retry(cx, &attempt, 0, &error);
                }
                if counts_output && window.is_some() && !core::mem::replace(&mut cx.memory.window_holds_output, true) {
                    return self.send(cx, attempt);
                }
                self.counts.overflows += 1;
                if self.counts.overflowing_rounds == OVERFLOWING_ROUND_LIMIT {
                    return give_up(cx, error, &model, 1);
                }
                return match Plan::new(
                    cx,
                    &model,
                    if self.counts.overflows > 1 { Cause::OverflowAgain } else { Cause::Overflow },
                ) {
                    Some(plan) => self.send(cx, Attempt::first(Goal::Summary(plan))),
                    None => give_up(cx, error, &model, 1),
                };
            }
            (Remedy::Drop { reasoning: true, .. }, Goal::Reply) if history_has(cx, |round| round.has_reasoning()) => {
                cx.log.notice(
                    Level::Warn,
                    "THINKING_DROPPED",
                    "the API refused earlier thinking, so it is left out from here on",
                );
                cx.log.configure(KernelConfig { reasoning_from: Some(kept_items), ..KernelConfig::default() });
            }
            (Remedy::Drop { images: true, .. }, Goal::Reply) if history_has(cx, |round| round.has_images()) => {
                cx.log.notice(
                    Level::Warn,
                    "IMAGE_DROPPED",
                    "the API refused an image, so the images so far are left out from here on",
                );
                cx.log.configure(KernelConfig {
                    reasoning_from: Some(kept_items),
                    images_from: Some(kept_items),
                    ..KernelConfig::default()
                });
            }
            _ => return give_up(cx, error, &model, 1),
        }
        announce_retry(cx, &attempt, delay_ms, &error);
        Phase::Backoff { timer: cx.ports.timer(delay_ms), attempt }
    }
}

fn turn_id(log: &Log) -> String {
    log.state.turn.as_ref().map(|turn| turn.id.clone()).unwrap_or_default()
}

fn announce_retry(cx: &mut Cx, attempt: &Attempt, delay_ms: u64, error: &Error) {
    let dropped = open_items(&cx.log.state).into_iter().map(|item| item.id).collect();
    let (attempt, max) = (attempt.failures.max(1), cx.shared.profile.max_retries.max(1));
    cx.log.emit(Event::TurnRetrying {
        turn: turn_id(cx.log),
        attempt,
        max,
        delay_ms,
        dropped,
        reason: error.message.clone(),
    });
}

fn give_up(cx: &Cx, Error { code, message }: Error, model: &str, tries: u32) -> Phase {
    let advice = match (code, &cx.shared.profile.choice.provider) {
        (Code::AuthRequired, Provider::Remote(endpoint)) => endpoint.key_advice(),
        (Code::RateLimited, _) => "Check the account's limits and billing, or try again later".into(),
        (Code::Offline, _) => "Check the network, the proxy and the base URL".into(),
        (Code::Timeout, _) => "Try again later, or raise --idle-timeout".into(),
        (Code::ContextOverflow, _) => {
            "Compaction cannot mend this: shorten the prompt, or choose a model with a larger window".into()
        }
        (Code::ProviderUnavailable, Provider::Remote(endpoint)) => {
            format!("Check the model ({model}) and the provider ({})", endpoint.shown_url())
        }
        _ => "Try again later".into(),
    };
    let tries = if tries > 1 { format!(" ({tries} tries)") } else { String::new() };
    Phase::failed(code, format!("{}{tries}. {advice}", message.trim_end_matches('.')))
}
