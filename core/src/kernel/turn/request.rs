//! Builds and sends a request to the model, unless a limit or a full window comes first.

use super::compaction::{self, Cause, Plan};
use super::hooks::Moment;
use super::omission::Omission;
use super::stream::Streaming;
use super::{Next, Progress, adaptation, config, prefix, prompt, tasks};
use crate::frame::{Code, Error, TurnStatus, Usage};
use crate::kernel::context::Cx;
use crate::model::conversation::{History, Tools};
use crate::model::provider::Provider;
use crate::model::{Api, Exchange, Request};
use crate::prelude::*;

/// One request, over all the tries that it takes.
pub(super) struct Attempt {
    pub goal: Goal,
    /// Tries that failed in a way that may pass. A change of model starts the count afresh.
    pub failures: u32,
    /// Those that failed because the model was overloaded.
    pub overloads: u32,
    /// Whether any met a rate limit, which earns it more tries.
    pub was_rate_limited: bool,
    /// What an error has blamed, and its later tries leave out.
    pub omission: Omission,
    /// Which run of a key program gave the key that it was last sent with.
    pub key_run: u32,
    /// Whether that program has been run again for it.
    pub has_renewed_key: bool,
}

/// What the model is asked for.
pub(super) enum Goal {
    /// Its next step in the conversation.
    Reply,
    /// A summary to stand for the conversation's older part.
    Summary(Box<Plan>),
}

impl Attempt {
    pub(super) fn reply() -> Attempt {
        Attempt::first(Goal::Reply)
    }

    pub(super) fn summary(plan: Box<Plan>) -> Attempt {
        Attempt::first(Goal::Summary(plan))
    }

    fn first(goal: Goal) -> Attempt {
        Attempt {
            goal,
            failures: 0,
            overloads: 0,
            was_rate_limited: false,
            omission: Omission::default(),
            key_run: 0,
            has_renewed_key: false,
        }
    }
}

/// The model that this turn's next request goes to.
pub(super) fn model(cx: &Cx, progress: &Progress) -> String {
    let model = progress.fallback.as_deref();
    model.unwrap_or_else(|| cx.usual_model()).into()
}

/// For a request that got no whole reply.
pub(super) fn charge_unfinished(cx: &mut Cx, progress: &Progress, counted: Usage) {
    let model = model(cx, progress);
    cx.tree
        .budget
        .charge_unfinished(&cx.tree.profile.limits, &model, counted);
}

/// Asks the model again, unless the turn has had all its rounds.
pub(super) fn new_round(cx: &mut Cx, progress: &Progress) -> Next {
    if progress.is_quiet {
        return Next::End(TurnStatus::Completed);
    }
    tasks::tell(cx);
    prefix::follow_servers(cx);
    let counts = &progress.counts;
    let of_agent = cx.role.agent.as_ref().and_then(|agent| agent.max_turns);
    let rounds = cx
        .log
        .prompts
        .running_job()
        .map_or(counts.rounds, |job| job.rounds);
    match of_agent.into_iter().chain(cx.limits().max_turns).min() {
        Some(limit) if rounds >= limit => {
            let message = format!(
                "the turn needs more than {limit} model rounds; raise --max-turns, or resume the \
                session"
            );
            Next::fail(Code::TurnBudgetExhausted, message)
        }
        _ if counts.has_results => prompt::steer(cx).unwrap_or(Next::Send(Attempt::reply())),
        _ => Next::Send(Attempt::reply()),
    }
}

/// Starts the request, or says what must happen instead: a summary first, or the turn's end.
pub(super) fn send(
    cx: &mut Cx,
    progress: &Progress,
    mut attempt: Attempt,
) -> Result<Box<Streaming>, Next> {
    let model = model(cx, progress);
    cx.tree.budget.check(&cx.tree.profile, &model)?;
    config::follow_model(cx, &model);
    if let Some(program) = cx
        .tree
        .profile
        .choice
        .key_program()
        .filter(|_| cx.tree.key.is_null())
    {
        return Err(Next::FetchKey(Box::new(program.clone()), attempt));
    }
    attempt.key_run = cx.tree.key_runs;

    let window = cx.window(&model);
    let learned = adaptation::learned(cx.tree, &model).clone();
    let (api, state) = (learned.api, &cx.log.state);
    let profile = &cx.tree.profile;
    let request = Request {
        model: &model,
        system: state.config.kernel.system.as_deref().unwrap_or_default(),
        providers_tool: None,
        max_tokens: max_tokens(cx, window, learned.output_limit),
        output_limit: learned.output_limit,
        effort: profile.effort.as_deref(),
        thinking: profile.thinking,
        official: profile.choice.endpoint().is_some_and(|it| it.defines_api()),
        is_continued: true,
    };
    let (body, tokens) = match &attempt.goal {
        Goal::Summary(plan) => plan.request(api, request, state, window),
        Goal::Reply => {
            let history = History {
                demands: learned.demands,
                ..attempt.omission.apply(state)
            };
            let tools = Tools {
                offered: state.config.kernel.tools.as_deref().unwrap_or_default(),
                revision: cx.log.tools_revision,
                refused: &learned.refused_tools,
            };
            let encoded = cx.cache.encoder.encode(api, &request, tools, history);
            // The server's last count is exact, so only what came after it is guessed.
            let tokens = match state.context {
                Some(known) => known.used.saturating_add(encoded.newest_tokens),
                None => compaction::prefix_size(state) + encoded.tokens,
            };
            if let Some(plan) = summary_first(cx, &model, tokens) {
                return Err(Next::Hooks(Moment::BeforeSummary(plan)));
            }
            cx.log.round = progress.counts.rounds + 1;
            (encoded.body, tokens)
        }
    };
    let exchange = start_exchange(cx, api, &model, body)?;
    Ok(Streaming::new(exchange, attempt, tokens))
}

/// The output limit, lowered for a server that counts it against the window.
fn max_tokens(cx: &Cx, window: u64, output_limit: u64) -> Option<u64> {
    let configured = cx.tree.profile.max_tokens;
    if !cx.cache.window_holds_output {
        return configured;
    }
    // What is left of the window when the conversation is at its largest.
    let room = window - compaction::trigger(window);
    Some(room.min(configured.unwrap_or(output_limit)))
}

/// Plans a summary if a request of this many tokens would come near the end of the window.
fn summary_first(cx: &mut Cx, model: &str, tokens: u64) -> Option<Box<Plan>> {
    if tokens < compaction::trigger(cx.window(model)) {
        // Only the server's own count proves that the last summary was enough.
        if cx.log.state.context.is_some() {
            cx.cache.compaction_is_futile = false;
        }
        return None;
    }
    // If the last summary left the conversation over its trigger, another would too.
    if cx.cache.compaction_is_futile {
        return None;
    }
    Plan::new(cx, model, Cause::Near)
}

fn start_exchange(cx: &mut Cx, api: &Api, model: &str, body: Vec<u8>) -> Result<Exchange, Error> {
    let profile = &cx.tree.profile;
    match &profile.choice.provider {
        Provider::Remote(endpoint) => {
            let idle_ms = profile.limits.idle_timeout_ms;
            let request = endpoint.request(api, model, body, &cx.tree.key)?;
            let url = endpoint.shown_url(api, model);
            Ok(Exchange::send(cx.scheduler, api, request, url, idle_ms))
        }
        Provider::Scripted(script) => Exchange::scripted(cx.scheduler, script),
    }
}
