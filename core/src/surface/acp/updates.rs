//! Frames as the `update` of `session/update`. An editor can take nothing back, so text is only
//! added to, and a call that is dropped is failed.

use super::{calls, content};
use crate::frame::{Body, DeltaKind, Event, Frame, Item};
use crate::prelude::*;
use crate::surface::Cx;

const ANSWER: &str = "agent_message_chunk";
const THOUGHT: &str = "agent_thought_chunk";

/// What the editor has been shown of the items that are open.
#[derive(Default)]
pub(super) struct Updates {
    /// The bytes of each text, by its item.
    texts: BTreeMap<String, usize>,
    /// The fields of each call, by its `toolCallId`.
    calls: BTreeMap<String, Value>,
}

/// An item's id is unique only in its own session, and a provider's id for a call not even there.
pub(super) fn call_id(root: &str, session: &str, item: &str) -> String {
    if session == root {
        item.into()
    } else {
        format!("{session}/{item}")
    }
}

fn chunk(kind: &str, item: &str, content: Value) -> Value {
    json!({"sessionUpdate": kind, "messageId": item, "content": content})
}

impl Updates {
    /// Of a subagent, only the calls are shown.
    pub(super) fn observe(&mut self, cx: &Cx, root: &str, frame: &Frame) -> Vec<Value> {
        let is_root = frame.session == root;
        match &frame.event {
            Event::ItemDelta {
                item,
                kind: kind @ (DeltaKind::Text | DeltaKind::Reasoning),
                data,
                ..
            } if is_root => {
                *self.texts.entry(item.clone()).or_default() += data.len();
                vec![chunk(
                    if *kind == DeltaKind::Text {
                        ANSWER
                    } else {
                        THOUGHT
                    },
                    item,
                    content::text(data),
                )]
            }
            Event::TurnUsage { context, .. } if is_root => {
                vec![json!({
                    "sessionUpdate": "usage_update",
                    "used": context.used,
                    "size": context.window,
                })]
            }
            Event::TurnRetrying { dropped, .. } => {
                let ids =
                    Vec::from_iter(dropped.iter().map(|it| call_id(root, &frame.session, it)));
                self.fail_calls(|id| ids.contains(id))
            }
            Event::TurnCompleted { .. } | Event::SessionClosed { .. } if is_root => {
                self.texts.clear();
                self.fail_calls(|_| true)
            }
            event => event
                .item()
                .map(|it| self.show(cx, root, &frame.session, it))
                .unwrap_or_default(),
        }
    }

    /// An item of the past. The editor has drawn a live prompt itself.
    pub(super) fn replay(&mut self, cx: &Cx, root: &str, item: &Item) -> Vec<Value> {
        let Body::User { parts, .. } = &item.body else {
            return self.show(cx, root, root, item);
        };
        let blocks = content::blocks(item, parts).into_iter();
        blocks
            .map(|it| chunk("user_message_chunk", &item.id, it))
            .collect()
    }

    /// The open calls of subagents, which no snapshot has. A question may yet be about one.
    pub(super) fn replay_subagents(&mut self, earlier: Updates) -> Vec<Value> {
        let calls = earlier.calls.into_iter().filter(|(id, _)| id.contains('/'));
        calls
            .filter_map(|(id, fields)| self.update_call(id, fields, true))
            .collect()
    }

    /// What the editor has been told of an open call.
    pub(super) fn call(&self, id: &str) -> Option<&Value> {
        self.calls.get(id)
    }

    fn show(&mut self, cx: &Cx, root: &str, session: &str, item: &Item) -> Vec<Value> {
        match &item.body {
            Body::Assistant { text } if session == root => self.add_rest(ANSWER, item, text),
            Body::Reasoning { text, .. } if session == root => self.add_rest(THOUGHT, item, text),
            Body::ToolCall { .. } => {
                let fields = calls::fields(cx.kernel.policy(root).ok(), item);
                let call = self.update_call(
                    call_id(root, session, &item.id),
                    fields,
                    item.status.is_open(),
                );
                call.into_iter()
                    .chain(calls::plan(item).filter(|_| session == root))
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// What no delta has carried.
    fn add_rest(&mut self, kind: &str, item: &Item, text: &str) -> Vec<Value> {
        let shown = self.texts.insert(item.id.clone(), text.len()).unwrap_or(0);
        let rest = text.get(shown..).filter(|it| !it.is_empty());
        Vec::from_iter(rest.map(|it| chunk(kind, &item.id, content::text(it))))
    }

    /// A call is announced once, and after that only what changes is sent.
    fn update_call(&mut self, id: String, fields: Value, is_open: bool) -> Option<Value> {
        let before = self.calls.remove(&id);
        let kind = if before.is_some() {
            "tool_call_update"
        } else {
            "tool_call"
        };
        let mut update = json!({"sessionUpdate": kind, "toolCallId": id});
        let is_news = |(name, value): &(&String, &Value)| {
            before.as_ref().is_none_or(|it| it[name] != **value)
        };
        let news = Vec::from_iter(fields.as_object()?.iter().filter(is_news));
        for (name, value) in &news {
            update[name] = (*value).clone();
        }
        let update = (!news.is_empty()).then_some(update);
        if is_open {
            self.calls.insert(id, fields);
        }
        update
    }

    fn fail_calls(&mut self, is_over: impl Fn(&String) -> bool) -> Vec<Value> {
        let over = self.calls.extract_if(.., |id, _| is_over(id));
        over.map(|(id, _)| {
            json!({
                "sessionUpdate": "tool_call_update",
                "toolCallId": id,
                "status": "failed",
            })
        })
        .collect()
    }
}
