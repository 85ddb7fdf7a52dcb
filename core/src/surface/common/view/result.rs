//! What a turn's frames add up to, and that as Claude Code's `result` line.

use crate::frame::{Body, Code, Event, FinalAnswer, Frame, TurnStatus, Usage};
use crate::io::Time;
use crate::prelude::*;
use crate::tool::structured;
use crate::util::text::{clip, to_json};

/// Room for the denials in a line that must stay under 1 MiB.
const DENIAL_BYTES: usize = 512 << 10;
const VALUE_TEXT_BYTES: usize = 128 << 10;
const DENIED_TEXT_BYTES: usize = 2048;

#[derive(Default)]
pub(super) struct Tally {
    pub intent: String,
    pub answer: FinalAnswer,
    pub usage: Usage,
    rounds: u32,
    started: Time,
    latest: Time,
    /// When the model was last asked, and the time spent waiting for it.
    asked: Time,
    model_ms: u64,
    denials: Vec<Value>,
    denial_bytes: usize,
    tried_typed_answer: bool,
    was_calling: bool,
}

pub(super) fn claude_usage(usage: &Usage) -> Value {
    json!({
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cache_read_input_tokens": usage.cache_read_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
    })
}

impl Tally {
    pub(super) fn new(started: &Frame) -> Tally {
        Tally {
            intent: started.cause.clone().unwrap_or_default(),
            started: started.ts,
            asked: started.ts,
            ..Tally::default()
        }
    }

    pub(super) fn observe(&mut self, frame: &Frame, is_root: bool) {
        self.latest = frame.ts;
        match &frame.event {
            Event::ConfigChanged { config } if is_root && config.kernel.mcp_servers.is_some() => {
                self.asked = frame.ts
            }
            Event::TurnUsage { usage, .. } if is_root => {
                (self.rounds, self.model_ms, self.asked) = (
                    self.rounds + 1,
                    self.model_ms + frame.ts.since(self.asked),
                    frame.ts,
                );
                self.usage.add(*usage);
            }
            Event::ItemCompleted { item } => {
                if is_root {
                    self.answer.observe(item);
                }
                match &item.body {
                    Body::ToolCall {
                        call_id,
                        name,
                        input,
                        ..
                    } => {
                        self.asked = frame.ts;
                        self.tried_typed_answer |= name == structured::NAME;
                        if item.meta["denied"] == true {
                            self.add_denial(call_id, name, input.clone());
                        }
                    }
                    Body::Interruption { marker } => self.was_calling = marker.contains("tool use"),
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn add_denial(&mut self, id: &str, name: &str, mut input: Value) {
        let is_too_much = |input: &Value| self.denial_bytes + to_json(input).len() > DENIAL_BYTES;
        if is_too_much(&input) {
            for text in input
                .as_object_mut()
                .into_iter()
                .flat_map(|fields| fields.values_mut())
            {
                *text = text
                    .as_str()
                    .map_or(Value::Null, |text| clip(text, DENIED_TEXT_BYTES).into());
            }
        }
        let denial = json!({
            "tool_name": name,
            "tool_use_id": id,
            "tool_input": if is_too_much(&input) { json!({}) } else { input },
        });
        self.denial_bytes += to_json(&denial).len();
        self.denials.push(denial);
    }

    pub(super) fn into_result(self, status: &TurnStatus, max_turns: Option<u32>) -> Value {
        let mut line = json!({
            "type": "result",
            "is_error": *status != TurnStatus::Completed,
            "num_turns": self.rounds,
            "duration_ms": self.latest.since(self.started),
            "duration_api_ms": self.model_ms,
            "total_cost_usd": 0.0,
            "usage": claude_usage(&self.usage),
            "permission_denials": self.denials,
        });
        let (subtype, reason) = match status {
            TurnStatus::Completed => {
                self.answer
                    .value
                    .iter()
                    .for_each(|value| line["structured_output"] = value.clone());
                line["stop_reason"] = if self.answer.value.is_some() {
                    "tool_use"
                } else {
                    "end_turn"
                }
                .into();
                // A large value is not given twice.
                let room = if self.answer.value.is_some() {
                    VALUE_TEXT_BYTES
                } else {
                    usize::MAX
                };
                line["result"] = clip(&self.answer.into_text(), room).into();
                ("success", Some("completed"))
            }
            TurnStatus::Interrupted { .. } => {
                line["errors"] = json!(["the turn was interrupted"]);
                (
                    "error_during_execution",
                    Some(if self.was_calling {
                        "aborted_tools"
                    } else {
                        "aborted_streaming"
                    }),
                )
            }
            TurnStatus::Failed { error } => {
                (line["errors"], line["error_code"]) = (json!([error.message]), json!(error.code));
                match error.code {
                    Code::TurnBudgetExhausted
                        if max_turns.is_some_and(|limit| self.rounds >= limit) =>
                    {
                        ("error_max_turns", Some("max_turns"))
                    }
                    Code::ToolFailed if self.tried_typed_answer => (
                        "error_max_structured_output_retries",
                        Some("structured_output_retry_exhausted"),
                    ),
                    _ => ("error_during_execution", None),
                }
            }
        };
        line["subtype"] = subtype.into();
        reason
            .into_iter()
            .for_each(|reason| line["terminal_reason"] = reason.into());
        line
    }
}
