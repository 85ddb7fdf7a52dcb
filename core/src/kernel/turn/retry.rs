//! What a turn does when a request fails: wait and retry, fall back to another model, compact,
//! leave something out, or give up.

use super::compaction::{Cause, Plan};
use super::hooks::Moment;
use super::request::{self, Attempt, Goal};
use super::{Counts, Next, Progress, adaptation, key};
use crate::frame::{Code, Error, Event, Level};
use crate::kernel::context::Cx;
use crate::kernel::index::open_items;

use crate::model::provider::{FIRST_RETRY_MS, Provider};
use crate::model::{Complaint, ModelError, Recovery};
use crate::prelude::*;

const LONGEST_BACKOFF_MS: u64 = 8000;
/// Most rate limits are by the minute, so ten waits must add up to a few of those.
const LONGEST_RATE_LIMIT_BACKOFF_MS: u64 = 32_000;
/// After this many overloads of one request, the fallback model takes over.
const OVERLOAD_LIMIT: u32 = 3;
/// When this many rounds in a row have overflowed, compacting only goes round in a circle.
const OVERFLOWING_ROUND_LIMIT: u32 = 5;

/// A request that has just failed.
struct Failed {
    attempt: Attempt,
    error: Error,
    model: String,
}

/// Tries again in whatever way the error calls for, or fails the turn.
pub(super) fn decide(
    cx: &mut Cx,
    progress: &mut Progress,
    attempt: Attempt,
    ModelError { error, recovery }: ModelError,
) -> Next {
    let mut failed = Failed {
        attempt,
        error,
        model: request::model(cx, progress),
    };
    match recovery {
        Recovery::Retry {
            after_ms,
            overloaded,
        } => back_off(cx, progress, failed, after_ms, overloaded),
        Recovery::Shrink {
            window,
            counts_output,
        } => {
            if let Some(window) = window {
                cx.cache.reported_window = Some((failed.model.clone(), window));
            }
            let can_lower_output = counts_output && window.is_some();
            shrink(cx, &mut progress.counts, failed, can_lower_output)
        }
        Recovery::Drop { reasoning, images } => leave_out(cx, failed, reasoning, images),
        Recovery::Adapt(complaint) => {
            let Failed {
                attempt,
                error,
                model,
            } = &failed;
            if adaptation::adapt(cx, model, &attempt.goal, complaint, &error.message) {
                failed.retry(cx, 0)
            } else {
                // Through a gateway, a signature may be in the reasoning and not on a call.
                leave_out(cx, failed, complaint == Complaint::BadSignature, false)
            }
        }
        Recovery::RenewKey { status } if key::renew(cx, &mut failed.attempt, status) => {
            failed.retry(cx, 0)
        }
        Recovery::RenewKey { .. } | Recovery::None => failed.give_up(cx, 1),
    }
}

/// For an error that may pass. `after_ms` is the wait that the server asked for.
fn back_off(
    cx: &mut Cx,
    progress: &mut Progress,
    mut failed: Failed,
    after_ms: Option<u64>,
    overloaded: bool,
) -> Next {
    failed.attempt.failures += 1;
    failed.attempt.overloads += u32::from(overloaded);
    failed.attempt.was_rate_limited |= failed.error.code == Code::RateLimited;
    let failures = failed.attempt.failures;
    let is_spent = failures > failed.max_retries(cx);
    if overloaded
        && (is_spent || failed.attempt.overloads >= OVERLOAD_LIMIT)
        && let Some(spare) = cx.limits().fallback_model.clone()
        && spare != failed.model
    {
        let model = &failed.model;
        let text = format!("{model} is overloaded, so {spare} takes over for this turn");
        cx.log.notice(Level::Warn, "MODEL_FALLBACK", text);
        progress.fallback = Some(spare);
        failed.attempt.failures = 0;
        return failed.retry(cx, 0);
    }
    if is_spent {
        return failed.give_up(cx, failures);
    }
    let doubled = FIRST_RETRY_MS.saturating_mul(1 << (failures - 1).min(16));
    let backoff = doubled.min(match failed.error.code {
        Code::RateLimited => LONGEST_RATE_LIMIT_BACKOFF_MS,
        _ => LONGEST_BACKOFF_MS,
    });
    // Jitter keeps many runs that failed together from coming back together.
    let jitter = cx.scheduler.random.u64(..=backoff / 4);
    let delay_ms = match after_ms {
        Some(asked) => asked + jitter.min(asked / 10),
        None => backoff - jitter,
    };
    failed.retry(cx, delay_ms)
}

/// For a request that does not fit the window. A lower output limit is tried before a summary,
/// since it loses nothing.
fn shrink(cx: &mut Cx, counts: &mut Counts, mut failed: Failed, can_lower_output: bool) -> Next {
    if let Goal::Summary(plan) = &mut failed.attempt.goal {
        if plan.shrink(&cx.log.state, cx.window(&failed.model)) {
            return Next::Send(failed.attempt);
        }
        return failed.give_up(cx, 1);
    }
    // Clients must drop whatever they were shown of the reply.
    if !open_items(&cx.log.state).is_empty() {
        failed.announce_retry(cx, 0);
    }
    if can_lower_output && !cx.cache.window_holds_output {
        cx.cache.window_holds_output = true;
        return Next::Send(failed.attempt);
    }
    counts.overflows += 1;
    if counts.overflowing_rounds == OVERFLOWING_ROUND_LIMIT {
        return failed.give_up(cx, 1);
    }
    let cause = match counts.overflows {
        1 => Cause::Overflow,
        _ => Cause::OverflowAgain,
    };
    match Plan::new(cx, &failed.model, cause) {
        Some(plan) => Next::Hooks(Moment::BeforeSummary(plan)),
        None => failed.give_up(cx, 1),
    }
}

/// For an error that blames reasoning or an image, if the request had any to leave out.
fn leave_out(cx: &mut Cx, mut failed: Failed, reasoning: bool, images: bool) -> Next {
    let Attempt { goal, omission, .. } = &mut failed.attempt;
    if matches!(goal, Goal::Reply) && omission.widen(&cx.log.state, reasoning, images) {
        failed.retry(cx, 0)
    } else {
        failed.give_up(cx, 1)
    }
}

impl Failed {
    fn max_retries(&self, cx: &Cx) -> u32 {
        if self.attempt.was_rate_limited {
            cx.limits().max_rate_limit_retries
        } else {
            cx.limits().max_retries
        }
    }

    fn retry(self, cx: &mut Cx, delay_ms: u64) -> Next {
        self.announce_retry(cx, delay_ms);
        Next::Wait {
            millis: delay_ms,
            attempt: self.attempt,
        }
    }

    /// The frame also takes back the items of the broken reply.
    fn announce_retry(&self, cx: &mut Cx, delay_ms: u64) {
        let open = open_items(&cx.log.state);
        cx.log.emit(Event::TurnRetrying {
            turn: cx.log.turn(),
            attempt: self.attempt.failures.max(1),
            max: self.max_retries(cx).max(1),
            delay_ms,
            dropped: open.into_iter().map(|item| item.id).collect(),
            reason: self.error.message.clone(),
        });
    }

    /// Fails the turn with the server's words, and what the user can do about them.
    fn give_up(self, cx: &Cx, tries: u32) -> Next {
        let mut error = self.error;
        let advice = advice(error.code, &cx.tree.profile.choice.provider, &self.model);
        let message = error.message.trim_end_matches('.');
        error.message = match tries {
            ..=1 => format!("{message}. {advice}"),
            _ => format!("{message} ({tries} tries). {advice}"),
        };
        Next::Hooks(Moment::Failure(error))
    }
}

fn advice(code: Code, provider: &Provider, model: &str) -> String {
    match (code, provider) {
        (Code::AuthRequired, Provider::Remote(endpoint)) => endpoint.key_advice(),
        (Code::RateLimited, _) => {
            "Check the account's limits and billing, or try again later".into()
        }
        (Code::Offline, _) => "Check the network, the proxy and the base URL".into(),
        (Code::Timeout, _) => "Try again later, or raise --idle-timeout".into(),
        (Code::ContextOverflow, _) => {
            let advice = "shorten the prompt, or choose a model with a larger window";
            format!("Compaction cannot mend this: {advice}")
        }
        (Code::ProviderUnavailable, Provider::Remote(endpoint)) => {
            let url = endpoint.shown_url(endpoint.api, model);
            format!("Check the model ({model}) and the provider ({url})")
        }
        _ => "Try again later".into(),
    }
}
