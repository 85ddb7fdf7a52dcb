//! What a turn's frames add up to, and that as Claude Code's `result` line.

use crate::frame::{
    Body, Code, Error, Event, FinalAnswer, Frame, Item, ModelUsage, TurnStatus, Usage,
};
use crate::io::Time;
use crate::model::Usd;
use crate::prelude::*;
use crate::tool::structured;
use crate::util::json::to_json;
use crate::util::text::clip;

/// Room for the denials in a line that must stay under 1 MiB.
const DENIAL_BYTES: usize = 512 << 10;
/// How much of each string is kept, in the input of a denied call that does not fit.
const DENIED_TEXT_BYTES: usize = 2048;
/// How much of a typed answer is repeated as text. A large value is not given twice.
const VALUE_TEXT_BYTES: usize = 128 << 10;

/// The failures that are a provider's even if it gave no HTTP status.
const FROM_THE_API: [Code; 5] = [
    Code::AuthRequired,
    Code::RateLimited,
    Code::ServerError,
    Code::Offline,
    Code::ProviderUnavailable,
];

/// The totals of one turn. The default is that of a prompt whose turn never began.
#[derive(Default)]
pub(crate) struct Tally {
    /// The intent that started the turn.
    pub intent: String,
    pub answer: FinalAnswer,
    /// The sum of the rounds so far, until the turn's own total replaces it.
    pub usage: Usage,
    /// The replies of the root session's model. Claude Code calls them turns.
    rounds: u32,
    started: Time,
    /// The time of the last frame.
    latest: Time,
    /// When the model was last asked, as near as frames show it.
    asked: Time,
    /// The time spent waiting for the model.
    model_ms: u64,
    /// The denied calls, those of subagents too, as the line lists them.
    denials: Vec<Value>,
    /// Their size as JSON.
    denial_bytes: usize,
    /// Whether the model called the tool that gives a typed answer.
    tried_typed_answer: bool,
    /// Whether an interruption came during tool calls, and not during a reply.
    was_calling: bool,
}

/// What all the turns of a run have spent.
#[derive(Default)]
pub(super) struct Spending {
    cost: Usd,
    models: BTreeMap<String, (ModelUsage, Usd)>,
}

impl Spending {
    /// Takes a frame of the root session.
    pub(super) fn observe(&mut self, event: &Event) {
        let Event::TurnCompleted {
            cost_usd, models, ..
        } = event
        else {
            return;
        };
        self.cost.add(Usd::from_number(cost_usd.as_ref()));
        for (model, more) in models {
            let (sum, cost) = self.models.entry(model.clone()).or_default();
            sum.usage.add(more.usage);
            sum.searches = sum.searches.saturating_add(more.searches);
            sum.window = more.window;
            sum.output_limit = more.output_limit;
            cost.add(Usd::from_number(more.cost_usd.as_ref()));
        }
    }

    fn by_model(&self) -> Value {
        let entry = |(model, (used, cost)): (&String, &(ModelUsage, Usd))| {
            let figures = json!({
                "inputTokens": used.usage.input_tokens,
                "outputTokens": used.usage.output_tokens,
                "cacheReadInputTokens": used.usage.cache_read_tokens,
                "cacheCreationInputTokens": used.usage.cache_write_tokens,
                "webSearchRequests": used.searches,
                "costUSD": cost.dollars(),
                "contextWindow": used.window,
                "maxOutputTokens": used.output_limit,
            });
            (model.clone(), figures)
        };
        self.models.iter().map(entry).collect()
    }
}

/// Token counts under the Messages API's names.
pub(super) fn claude_usage(usage: &Usage) -> Value {
    json!({
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cache_read_input_tokens": usage.cache_read_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
    })
}

impl Tally {
    /// Starts from a `turnStarted` frame.
    pub(crate) fn new(started: &Frame) -> Tally {
        Tally {
            intent: started.cause.clone().unwrap_or_default(),
            started: started.ts,
            asked: started.ts,
            ..Tally::default()
        }
    }

    /// Counts a frame of the root session or of a subagent.
    pub(crate) fn observe(&mut self, frame: &Frame, is_root: bool) {
        self.latest = frame.ts;
        match &frame.event {
            // The servers' statuses are given just before a turn's first request.
            Event::ConfigChanged { config } if is_root && config.kernel.mcp_servers.is_some() => {
                self.asked = frame.ts;
            }
            Event::TurnUsage { usage, .. } if is_root => {
                self.rounds += 1;
                self.model_ms += frame.ts.since(self.asked);
                self.asked = frame.ts;
                self.usage.add(*usage);
            }
            Event::ItemCompleted { item } => {
                if is_root {
                    self.answer.observe(item);
                    self.usage
                        .add(Usage::of_call(&item.meta).unwrap_or_default());
                }
                self.observe_item(item, frame.ts);
            }
            _ => {}
        }
    }

    fn observe_item(&mut self, item: &Item, completed: Time) {
        match &item.body {
            Body::ToolCall {
                call_id,
                name,
                input,
                ..
            } => {
                self.asked = completed;
                self.tried_typed_answer |= name == structured::NAME;
                if item.meta["denied"] == true {
                    self.add_denial(call_id, name, input.clone());
                }
            }
            Body::Interruption { marker } => self.was_calling = marker.contains("tool use"),
            _ => {}
        }
    }

    /// Every denial is listed. When room runs out its input is clipped, and then left empty.
    fn add_denial(&mut self, id: &str, name: &str, mut input: Value) {
        let fits = |input: &Value| self.denial_bytes + to_json(input).len() <= DENIAL_BYTES;
        if !fits(&input)
            && let Some(fields) = input.as_object_mut()
        {
            for field in fields.values_mut() {
                *field = match field.as_str() {
                    Some(text) => clip(text, DENIED_TEXT_BYTES).into(),
                    None => Value::Null,
                };
            }
        }
        if !fits(&input) {
            input = json!({});
        }
        let denial = json!({"tool_name": name, "tool_use_id": id, "tool_input": input});
        self.denial_bytes += to_json(&denial).len();
        self.denials.push(denial);
    }

    /// The `result` line, without its ids.
    pub(super) fn into_result(self, status: &TurnStatus, spending: &Spending) -> Value {
        let mut line = json!({
            "type": "result",
            "is_error": *status != TurnStatus::Completed,
            "num_turns": self.rounds,
            "duration_ms": self.latest.since(self.started),
            "duration_api_ms": self.model_ms,
            "total_cost_usd": spending.cost.dollars(),
            "modelUsage": spending.by_model(),
            "usage": claude_usage(&self.usage),
            "permission_denials": self.denials,
        });
        match status {
            TurnStatus::Completed => add_answer(&mut line, self.answer),
            TurnStatus::Interrupted { .. } | TurnStatus::Unknown => {
                self.add_interruption(&mut line);
            }
            TurnStatus::Failed { error } => self.add_failure(&mut line, error),
        }
        line
    }

    fn add_interruption(&self, line: &mut Value) {
        let reason = if self.was_calling {
            "aborted_tools"
        } else {
            "aborted_streaming"
        };
        line["errors"] = json!(["the turn was interrupted"]);
        line["subtype"] = "error_during_execution".into();
        line["terminal_reason"] = reason.into();
    }

    fn add_failure(&self, line: &mut Value, error: &Error) {
        line["errors"] = json!([error.message]);
        line["error_code"] = json!(error.code);
        match error.code {
            _ if error.is_limit_of("--max-turns") => {
                line["subtype"] = "error_max_turns".into();
                line["terminal_reason"] = "max_turns".into();
            }
            _ if error.is_limit_of("--max-budget-usd") => {
                line["subtype"] = "error_max_budget_usd".into();
            }
            Code::ToolFailed if self.tried_typed_answer => {
                line["subtype"] = "error_max_structured_output_retries".into();
                line["terminal_reason"] = "structured_output_retry_exhausted".into();
            }
            _ => line["subtype"] = "error_during_execution".into(),
        }
        // The Python SDK builds its exception from these.
        if error.status.is_some() || FROM_THE_API.contains(&error.code) {
            line["terminal_reason"] = "api_error".into();
            line["api_error_status"] = error.status.into();
            line["result"] = error.message.as_str().into();
        }
    }
}

fn add_answer(line: &mut Value, answer: FinalAnswer) {
    if let Some(value) = &answer.value {
        line["structured_output"] = value.clone();
        line["stop_reason"] = "tool_use".into();
        line["result"] = clip(&answer.into_text(), VALUE_TEXT_BYTES).into();
    } else {
        line["stop_reason"] = "end_turn".into();
        line["result"] = answer.into_text().into();
    }
    line["subtype"] = "success".into();
    line["terminal_reason"] = "completed".into();
}
