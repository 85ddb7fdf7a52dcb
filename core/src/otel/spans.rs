//! Frames as spans, under OpenTelemetry's names for generative AI.
//!
//! A span has names, ids, counts and error codes. It never has a prompt, an argument, an output or
//! an error's message, any of which may hold what a collector should not.

use super::settings::Parent;
use crate::frame::{Body, Event, Frame, Item, Status, Summary, TurnOrigin, TurnStatus, Usage};
use crate::io::Time;
use crate::prelude::*;
use crate::tool::{self, structured};
use crate::util::hash::sha256;
use crate::util::text::head;

/// The conventions' names for the providers that have one.
const PROVIDERS: [(&str, &str); 7] = [
    ("bedrock", "aws.bedrock"),
    ("mantle", "aws.bedrock"),
    ("vertex", "gcp.vertex_ai"),
    ("gemini", "gcp.gemini"),
    ("azure", "azure.ai.openai"),
    ("openai-chat", "openai"),
    ("openai-responses", "openai"),
];

pub(super) struct Tracer {
    /// The spans that have ended and not been sent.
    pub finished: Vec<Value>,
    sessions: BTreeMap<String, Session>,
    parent: Option<Parent>,
    share: f64,
    /// Ids are hashes of this and of what they name, so a subagent can work out that of its call.
    seed: u64,
}

struct Session {
    summary: Summary,
    turn: Option<Turn>,
}

#[derive(Clone, Copy)]
struct Turn {
    trace: u128,
    span: u64,
    parent: Option<u64>,
    started: Time,
    /// When the model was last asked, as near as frames show it.
    asked: Time,
}

/// What is particular to one span.
struct Span {
    /// The item, the turn or the frame that it stands for.
    of: String,
    operation: &'static str,
    /// The agent, the model or the tool.
    subject: String,
    started: Time,
    attributes: Value,
    error: Option<String>,
}

impl Tracer {
    pub(super) fn new(seed: u64, parent: Option<Parent>, share: f64) -> Tracer {
        Tracer {
            finished: Vec::new(),
            sessions: BTreeMap::new(),
            parent,
            share,
            seed,
        }
    }

    /// Says whether the frame ends a trace.
    pub(super) fn observe(&mut self, frame: &Frame) -> bool {
        match &frame.event {
            Event::ItemDelta { .. } => return false,
            Event::SessionUpdated { summary } => {
                let session = Session {
                    summary: (**summary).clone(),
                    turn: None,
                };
                self.sessions.insert(frame.session.clone(), session);
            }
            Event::SessionClosed { .. } => drop(self.sessions.remove(&frame.session)),
            // One that recovery starts, only to end it, has no cause.
            Event::TurnStarted { turn, origin, .. }
                if frame.cause.is_some() || *origin == TurnOrigin::Task =>
            {
                self.start_turn(frame, turn);
            }
            _ => {}
        }
        let Some(session) = self.sessions.get_mut(&frame.session) else {
            return false;
        };
        let (turn, is_root) = (session.turn, session.summary.parent.is_none());
        let span = session.observe(frame);
        let is_over = session.turn.is_none();
        if let Some((turn, span)) = turn.zip(span) {
            self.finished.push(self.encode(frame, turn, span));
        }
        turn.is_some() && is_over && is_root
    }

    fn id(&self, session: &str, of: &str) -> u128 {
        let hash = sha256(format!("{} {session} {of}", self.seed).as_bytes());
        hash[..16]
            .iter()
            .fold(0, |id, &byte| id << 8 | u128::from(byte))
    }

    fn start_turn(&mut self, frame: &Frame, id: &str) {
        let own = self.id(&frame.session, id);
        let summary = self.sessions.get(&frame.session).map(|it| &it.summary);
        let (trace, parent) = match (summary.and_then(|it| it.parent.as_ref()), &self.parent) {
            (Some(caller), _) => {
                let Some(above) = self.sessions.get(&caller.session).and_then(|it| it.turn) else {
                    return;
                };
                let call = self.id(&caller.session, caller.item.as_deref().unwrap_or_default());
                (above.trace, Some(call as u64))
            }
            (None, Some(parent)) => (parent.trace, Some(parent.span)),
            (None, None) => (self.id(&frame.session, &format!("trace {id}")), None),
        };
        let is_sampled = f64::from(trace as u32) < self.share * (f64::from(u32::MAX) + 1.0);
        if let Some(session) = self.sessions.get_mut(&frame.session).filter(|_| is_sampled) {
            session.turn = Some(Turn {
                trace,
                span: own as u64,
                parent,
                started: frame.ts,
                asked: frame.ts,
            });
        }
    }

    fn encode(&self, frame: &Frame, turn: Turn, mut span: Span) -> Value {
        let id = self.id(&frame.session, &span.of) as u64;
        let parent = if id == turn.span {
            turn.parent
        } else {
            Some(turn.span)
        };
        span.attributes["gen_ai.operation.name"] = span.operation.into();
        span.attributes["gen_ai.conversation.id"] = frame.session.as_str().into();
        span.attributes["error.type"] = span.error.clone().into();
        let nanoseconds = |Time(millis)| (u128::from(millis) * 1_000_000).to_string();
        json!({
            "traceId": format!("{:032x}", turn.trace),
            "spanId": format!("{id:016x}"),
            "parentSpanId": parent.map_or(String::new(), |it| format!("{it:016x}")),
            "traceState": self.parent.as_ref().map_or("", |it| &it.state),
            "name": format!("{} {}", span.operation, span.subject),
            // A client's, or an internal one.
            "kind": if span.operation == "chat" { 3 } else { 1 },
            "startTimeUnixNano": nanoseconds(span.started.min(frame.ts)),
            "endTimeUnixNano": nanoseconds(frame.ts),
            "attributes": attributes(&span.attributes),
            "status": {"code": if span.error.is_some() { 2 } else { 0 }},
        })
    }
}

impl Session {
    /// The span that a frame ends.
    fn observe(&mut self, frame: &Frame) -> Option<Span> {
        if let Event::ConfigChanged { config } = &frame.event {
            let change = &config.kernel;
            self.summary
                .follow(change.provider.as_deref(), change.model.as_deref());
        }
        let turn = self.turn.as_mut()?;
        let Turn { asked, started, .. } = *turn;
        let of = format!("frame {}", frame.seq);
        turn.asked = match &frame.event {
            Event::TurnRetrying { delay_ms, .. } => frame.ts.plus(*delay_ms),
            Event::ConfigChanged { .. } | Event::TurnUsage { .. } => frame.ts,
            Event::ItemCompleted { item } if !is_prose(item) => frame.ts,
            _ => asked,
        };
        match &frame.event {
            Event::TurnUsage { usage, .. } => Some(self.chat(of, asked, Some(usage), None)),
            Event::TurnRetrying { .. } => Some(self.chat(of, asked, None, Some("retried".into()))),
            Event::ItemCompleted { item } => self.of_item(item, frame.ts),
            Event::TurnCompleted {
                turn,
                status,
                usage,
                ..
            } => {
                self.turn = None;
                let error = match status {
                    TurnStatus::Completed => None,
                    TurnStatus::Failed { error } => Some(error.code.to_string()),
                    _ => Some("interrupted".into()),
                };
                let mut span = self.chat(turn.clone(), started, Some(usage), error);
                span.operation = "invoke_agent";
                span.subject = if self.summary.parent.is_some() {
                    "subagent"
                } else {
                    "bingo"
                }
                .into();
                span.attributes["gen_ai.agent.name"] = span.subject.clone().into();
                Some(span)
            }
            _ => None,
        }
    }

    fn chat(
        &self,
        of: String,
        started: Time,
        usage: Option<&Usage>,
        error: Option<String>,
    ) -> Span {
        let provider = self.summary.provider.as_deref().unwrap_or_default();
        let standard = PROVIDERS.iter().find(|(own, _)| *own == provider);
        let model = head(self.summary.model.as_deref().unwrap_or_default(), 200).into_owned();
        let attributes = json!({
            "gen_ai.provider.name": standard.map_or(provider, |(_, name)| name),
            "gen_ai.request.model": model,
            // The conventions count cached tokens in the input.
            "gen_ai.usage.input_tokens": usage.map(|it| it.total().saturating_sub(it.output_tokens)),
            "gen_ai.usage.output_tokens": usage.map(|it| it.output_tokens),
            "gen_ai.usage.cache_read.input_tokens": usage.map(|it| it.cache_read_tokens),
            "gen_ai.usage.cache_creation.input_tokens": usage.map(|it| it.cache_write_tokens),
        });
        Span {
            of,
            operation: "chat",
            subject: model,
            started,
            attributes,
            error,
        }
    }

    fn of_item(&self, item: &Item, now: Time) -> Option<Span> {
        let since = |millis: u64| Time(now.0.saturating_sub(millis));
        match &item.body {
            Body::Compaction { duration_ms, .. } => {
                Some(self.chat(item.id.clone(), since(*duration_ms), None, None))
            }
            Body::ToolCall {
                call_id,
                name,
                duration_ms,
                ..
            } => {
                // The name of a tool that does not exist is the model's own text.
                let is_tool = tool::builtin(name).is_some()
                    || name == structured::NAME
                    || duration_ms.is_some()
                    || item.meta["denied"] == true;
                let name = if is_tool { name } else { "unknown" };
                let error = match item.status {
                    Status::Completed => None,
                    _ if item.meta["denied"] == true => Some("denied"),
                    Status::Failed => Some("tool_error"),
                    _ => Some("interrupted"),
                };
                Some(Span {
                    of: item.id.clone(),
                    operation: "execute_tool",
                    subject: name.into(),
                    started: since(duration_ms.unwrap_or(0)),
                    attributes: json!({
                        "gen_ai.tool.name": name,
                        "gen_ai.tool.call.id": head(call_id, 200),
                    }),
                    error: error.map(String::from),
                })
            }
            _ => None,
        }
    }
}

/// Whether an item is part of a reply that is still being counted.
fn is_prose(item: &Item) -> bool {
    matches!(item.body, Body::Assistant { .. } | Body::Reasoning { .. })
}

/// An object's strings and counts, as OTLP has them.
pub(super) fn attributes(object: &Value) -> Value {
    let encode = |(key, value): (&String, &Value)| {
        let value = match value.as_u64() {
            Some(count) => json!({"intValue": count.min(i64::MAX as u64).to_string()}),
            None => json!({"stringValue": value.as_str()?}),
        };
        Some(json!({"key": key, "value": value}))
    };
    object
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(encode)
        .collect()
}
