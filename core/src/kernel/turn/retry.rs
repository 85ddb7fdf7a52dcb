//! What a turn does when a request fails: wait and retry, fall back, compact, leave something out,
//! or give up.

use crate::frame::{Code, Error, Event, KernelConfig, Level};
use crate::kernel::context::Cx;
use crate::kernel::index::open_items;
use crate::kernel::turn::compaction::{Cause, Plan};
use crate::kernel::turn::{Phase, Turn};
use crate::model::conversation::{self, Round};
use crate::model::provider::{FIRST_RETRY_MS, Provider};
use crate::model::{ModelError, Recovery};
use crate::prelude::*;

const LONGEST_BACKOFF_MS: u64 = 8000;
const OVERLOAD_LIMIT: u32 = 3;
/// When this many rounds in a row have overflowed, compacting only goes round in a circle.
const OVERFLOWING_ROUND_LIMIT: u32 = 5;

pub(crate) enum Goal {
    Reply,
    Summary(Plan),
}

pub(crate) struct Attempt {
    pub goal: Goal,
    failures: u32,
    overloads: u32,
}

impl Attempt {
    pub(crate) fn first(goal: Goal) -> Attempt {
        Attempt {
            goal,
            failures: 0,
            overloads: 0,
        }
    }
}

impl Turn {
    /// Tries again in whatever way the trouble calls for, or fails the turn.
    pub(crate) fn mend(
        &mut self,
        cx: &mut Cx,
        mut attempt: Attempt,
        ModelError { error, recovery }: ModelError,
    ) -> Phase {
        let (max, model) = (cx.tree.profile.limits.max_retries, self.model(cx));
        let kept_items = cx.log.state.items.len() - open_items(&cx.log.state).len();
        let history_has =
            |cx: &Cx, has: fn(&Round) -> bool| conversation::rounds(&cx.log.state).iter().any(has);
        let mut delay_ms = 0;
        match (recovery, &mut attempt.goal) {
            (
                Recovery::Retry {
                    after_ms,
                    overloaded,
                },
                _,
            ) => {
                (attempt.failures, attempt.overloads) = (
                    attempt.failures + 1,
                    attempt.overloads + u32::from(overloaded),
                );
                let spare = cx
                    .tree
                    .profile
                    .limits
                    .fallback_model
                    .clone()
                    .filter(|spare| *spare != model);
                if let Some(spare) = spare.filter(|_| {
                    overloaded && (attempt.overloads >= OVERLOAD_LIMIT || attempt.failures > max)
                }) {
                    cx.log.notice(
                        Level::Warn,
                        "MODEL_FALLBACK",
                        format!("{model} is overloaded, so {spare} takes over for this turn"),
                    );
                    (self.fallback, attempt.failures) = (Some(spare), 0);
                } else if attempt.failures > max {
                    return give_up(cx, error, &model, attempt.failures);
                } else {
                    let backoff = FIRST_RETRY_MS
                        .saturating_mul(1 << (attempt.failures - 1).min(16))
                        .min(LONGEST_BACKOFF_MS);
                    let jitter = cx.scheduler.random.u64(..=backoff / 4);
                    delay_ms =
                        after_ms.map_or(backoff - jitter, |asked| asked + jitter.min(asked / 10));
                }
            }
            (
                Recovery::Shrink {
                    window,
                    counts_output,
                },
                goal,
            ) => {
                cx.cache.reported_window = window
                    .map(|window| (model.clone(), window))
                    .or(cx.cache.reported_window.take());
                if let Goal::Summary(plan) = goal {
                    let fits = plan.shrink(&cx.log.state, cx.window(&model));
                    return if fits {
                        self.send(cx, attempt)
                    } else {
                        give_up(cx, error, &model, 1)
                    };
                }
                if kept_items < cx.log.state.items.len() {
                    announce_retry(cx, &attempt, 0, &error);
                }
                if counts_output
                    && window.is_some()
                    && !core::mem::replace(&mut cx.cache.window_holds_output, true)
                {
                    return self.send(cx, attempt);
                }
                self.counts.overflows += 1;
                if self.counts.overflowing_rounds == OVERFLOWING_ROUND_LIMIT {
                    return give_up(cx, error, &model, 1);
                }
                return match Plan::new(
                    cx,
                    &model,
                    if self.counts.overflows > 1 {
                        Cause::OverflowAgain
                    } else {
                        Cause::Overflow
                    },
                ) {
                    Some(plan) => self.send(cx, Attempt::first(Goal::Summary(plan))),
                    None => give_up(cx, error, &model, 1),
                };
            }
            (
                Recovery::Drop {
                    reasoning: true, ..
                },
                Goal::Reply,
            ) if history_has(cx, |round| round.has_reasoning()) => {
                cx.log.notice(
                    Level::Warn,
                    "THINKING_DROPPED",
                    "the API refused earlier thinking, so it is left out from here on",
                );
                cx.log.configure(KernelConfig {
                    reasoning_from: Some(kept_items),
                    ..KernelConfig::default()
                });
            }
            (Recovery::Drop { images: true, .. }, Goal::Reply)
                if history_has(cx, |round| round.has_images()) =>
            {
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
        Phase::Backoff {
            timer: cx.scheduler.timer(delay_ms),
            attempt,
        }
    }
}

fn announce_retry(cx: &mut Cx, attempt: &Attempt, delay_ms: u64, error: &Error) {
    let dropped = open_items(&cx.log.state)
        .into_iter()
        .map(|item| item.id)
        .collect();
    let (attempt, max) = (
        attempt.failures.max(1),
        cx.tree.profile.limits.max_retries.max(1),
    );
    cx.log.emit(Event::TurnRetrying {
        turn: cx.log.turn(),
        attempt,
        max,
        delay_ms,
        dropped,
        reason: error.message.clone(),
    });
}

fn give_up(cx: &Cx, Error { code, message }: Error, model: &str, tries: u32) -> Phase {
    let advice = match (code, &cx.tree.profile.choice.provider) {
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
    let tries = if tries > 1 {
        format!(" ({tries} tries)")
    } else {
        String::new()
    };
    Phase::failed(
        code,
        format!("{}{tries}. {advice}", message.trim_end_matches('.')),
    )
}
