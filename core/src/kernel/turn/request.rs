//! One model round: sending the request, and taking the reply into the history.

use crate::frame::{Code, TurnStatus};
use crate::kernel::context::Cx;
use crate::kernel::turn::compaction::{self, Cause, Plan};
use crate::kernel::turn::prefix;
use crate::kernel::turn::retry::{Attempt, Goal};
use crate::kernel::turn::stream::{Progress, Streaming};
use crate::kernel::turn::{Phase, Turn};
use crate::model::catalog::DEFAULT_MAX_TOKENS;
use crate::model::conversation::tokens_in;
use crate::model::provider::Provider;
use crate::model::{self, Exchange, Kind, ModelError, Recovery, Reply, Request, Stop};
use crate::prelude::*;

impl Turn {
    pub(crate) fn model(&self, cx: &Cx) -> String {
        // An SDK's short names stand for no model of this provider in particular.
        let of_agent = cx
            .role
            .agent
            .as_ref()
            .and_then(|agent| agent.model.as_ref());
        let of_agent = of_agent
            .filter(|model| !matches!(model.as_str(), "inherit" | "sonnet" | "opus" | "haiku"));
        self.fallback
            .as_ref()
            .or(of_agent)
            .unwrap_or(&cx.tree.profile.choice.model)
            .clone()
    }

    pub(crate) fn send(&mut self, cx: &mut Cx, attempt: Attempt) -> Phase {
        if let Err(error) = cx.tree.budget.check(cx.limits()) {
            return Phase::Over(TurnStatus::Failed { error });
        }
        let model = self.model(cx);
        prefix::follow_model(cx, &model);
        let (profile, state) = (&cx.tree.profile, &cx.log.state);
        let (config, window) = (&state.config.kernel, cx.cache.window(profile, &model));
        let endpoint = if let Provider::Remote(endpoint) = &profile.choice.provider {
            Some(endpoint)
        } else {
            None
        };
        let api = endpoint.map_or(model::ANTHROPIC, |endpoint| endpoint.api);
        // What is left of the window when the conversation is at its largest.
        let room = cx
            .cache
            .window_holds_output
            .then(|| window - compaction::context(0, window).trigger);
        let max_tokens = room
            .map(|room| room.min(profile.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS)))
            .or(profile.max_tokens);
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
                let encoded = cx.cache.encoder.encode(api, &request, state);
                let tokens = state.context.map_or_else(
                    || compaction::prefix_size(state) + encoded.tokens,
                    |known| known.used.saturating_add(encoded.newest_tokens),
                );
                let is_near = tokens >= compaction::context(tokens, window).trigger;
                cx.cache.compaction_is_futile &= is_near || state.context.is_none();
                if let Some(plan) = (is_near && !cx.cache.compaction_is_futile)
                    .then(|| Plan::new(cx, &model, Cause::Near))
                    .flatten()
                {
                    return self.send(cx, Attempt::first(Goal::Summary(plan)));
                }
                cx.log.round = self.counts.rounds + 1;
                (encoded.body, tokens)
            }
        };
        let sent = match &cx.tree.profile.choice.provider {
            Provider::Remote(endpoint) => Exchange::send(
                cx.scheduler,
                endpoint,
                &model,
                body,
                cx.tree.profile.limits.idle_timeout_ms,
            ),
            Provider::Scripted(script) => Exchange::scripted(cx.scheduler, script),
        };
        match sent {
            Ok(exchange) => Phase::Streaming(Streaming::new(exchange, attempt, tokens)),
            Err(error) => Phase::Over(TurnStatus::Failed { error }),
        }
    }

    pub(crate) fn request_ended(
        &mut self,
        cx: &mut Cx,
        (progress, ending): (Progress, Result<Reply, ModelError>),
    ) -> Phase {
        let mut reply = match ending {
            Ok(reply) => reply,
            Err(error) => return self.mend(cx, progress.attempt, error),
        };
        // llama.cpp's Responses API calls a reply completed when the limit has cut it.
        let is_at_limit = cx.tree.profile.max_tokens == Some(reply.usage.output_tokens);
        if is_at_limit
            && reply.stop == Some(Stop::Finished)
            && reply
                .blocks
                .last()
                .is_some_and(|block| block.kind == Kind::Text)
        {
            reply.stop = Some(Stop::Cut);
        }
        let guess = || {
            progress.tokens.saturating_add(
                reply
                    .blocks
                    .iter()
                    .map(|block| tokens_in(&block.text))
                    .sum(),
            )
        };
        let used = if reply.usage.total() > reply.usage.output_tokens {
            reply.usage.total()
        } else {
            guess()
        };
        cx.tree.budget.charge(used);
        self.usage.add(reply.usage);
        if reply.stop == Some(Stop::WindowFull) {
            let error = ModelError::new(
                Code::ContextOverflow,
                "the reply ran into the end of the window",
                Recovery::Shrink {
                    window: None,
                    counts_output: false,
                },
            );
            return self.mend(cx, progress.attempt, error);
        }
        match progress.attempt.goal {
            Goal::Summary(plan) => self.summarised(cx, plan, &reply),
            Goal::Reply => self.record_reply(cx, progress.shown, reply, used),
        }
    }

    fn summarised(&mut self, cx: &mut Cx, plan: Plan, reply: &Reply) -> Phase {
        let texts = reply
            .blocks
            .iter()
            .filter(|block| block.kind == Kind::Text && reply.stop != Some(Stop::Refused));
        let summary: String = texts.map(|block| block.text.as_str()).collect();
        let (cause, is_empty) = (plan.cause, summary.trim().is_empty());
        if !is_empty {
            plan.apply(cx.log, summary);
        }
        cx.cache.compaction_is_futile = true;
        match (cause, is_empty) {
            (Cause::Asked, false) => Phase::Over(TurnStatus::Completed),
            (Cause::Near, _) | (_, false) => self.send(cx, Attempt::first(Goal::Reply)),
            _ => Phase::failed(
                Code::ContextOverflow,
                "the model gave no summary of the conversation, so it cannot be shortened",
            ),
        }
    }
}
