//! The client over JSON-RPC. It opens the plan's session by its key, creates it if there is none,
//! and only then takes its actions.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Action, Client, Verdict, swapped};
use crate::Dice;
use crate::disk::PROJECT;
use crate::plan::KEY;

/// What only a JSON-RPC client has to remember.
#[derive(Default)]
pub(super) struct State {
    /// The session's id. `None` until a `session/open` has succeeded.
    session: Option<Value>,
    /// It tries once, so that a session that cannot be created does not keep the run going.
    has_tried_creating: bool,
    takes_task_turns: bool,
    /// Numbers the intents of prompts. It starts at 0 in every run, so after a restart the same
    /// intents are sent again.
    prompts: usize,
    /// Each call's input, by [`input_key`], since a question names its call by the item's id.
    inputs: BTreeMap<String, Value>,
}

impl State {
    pub(super) fn is_ready(&self) -> bool {
        self.session.is_some()
    }
}

impl Client {
    pub(super) fn connect(&mut self, takes_task_turns: bool) {
        self.rpc.takes_task_turns = takes_task_turns;
        let client = json!({"name": "simulator", "surface": "test"});
        self.call("initialize", json!({"client": client, "protocol": 1}));
        self.open_by_key();
    }

    pub(super) fn act_over_rpc(&mut self, action: &Action) {
        let session = self.rpc.session.clone();
        let serial = self.next_serial();
        // The serial picks among an action's forms, which spends no roll.
        match (action, serial % 3) {
            (Action::Interrupt, _) => {
                let params = json!({
                    "session": session,
                    "intent": format!("stop {serial}"),
                    "scope": {"kind": "head"},
                });
                self.call("session/interrupt", params);
            }
            (Action::StopTask, _) => {
                let (intent, task) = (format!("stop {serial}"), self.last_task.as_str());
                let params =
                    json!({"session": session, "intent": intent, "task": task.unwrap_or("none")});
                self.call("session/stopTask", params);
            }
            (Action::Manage, _) => {
                let params = json!({"session": session, "prompt": self.first_prompt});
                self.call("session/rewind", params);
            }
            (Action::Ask, 0) => {
                self.call("session/events", json!({"session": session, "since": 0}));
            }
            (Action::Ask, _) => self.open_by_key(),
            (Action::Reconfigure, _) => {
                self.call("session/close", json!({"session": session}));
                self.open_by_key();
            }
            (Action::Nonsense, 0) => self.outbox.push_back(b"{oops\n".into()),
            (Action::Nonsense, _) => {
                let batch = json!([
                    self.request("session/list", json!({})),
                    self.request("no/such", json!({})),
                    self.request("session/history", json!({"session": session}))
                ]);
                self.send(&batch);
            }
            _ => {
                self.rpc.prompts += 1;
                let text = format!("prompt {}", self.rpc.prompts);
                let input = json!({"kind": "text", "text": text});
                let mut params = json!({"session": session, "intent": text, "input": input});
                if *action == Action::Steer {
                    params["priority"] = ["next", "now", "next"][serial % 3].into();
                }
                self.call("session/submit", params);
            }
        }
    }

    pub(super) fn handle_rpc_line(&mut self, line: &Value, dice: &mut Dice) {
        let session = &line["params"]["session"];
        let item = &line["params"]["event"]["item"];
        let question = &line["params"]["event"]["interaction"];
        if line["params"]["event"]["type"] == "taskStarted" {
            self.last_task = line["params"]["event"]["id"].clone();
        }
        if item["body"]["kind"] == "user" && self.first_prompt.is_null() {
            self.first_prompt = item["id"].clone();
        }
        if line["result"]["snapshot"].is_object() {
            self.rpc.session = Some(line["result"]["session"].clone());
        } else if line["error"]["data"]["code"] == "SESSION_NOT_FOUND" {
            self.create_once();
        } else if item["body"]["input"].is_object() {
            let key = input_key(session, &item["id"]);
            self.rpc.inputs.insert(key, item["body"]["input"].clone());
        } else if question.is_object()
            && let Some(answer) = self.choose_answer(session, question, dice)
        {
            let params = json!({
                "session": session,
                "intent": format!("answer {}", self.next_serial()),
                "interaction": question["id"],
                "answer": answer,
            });
            self.call("session/answer", params);
        }
    }

    /// `None` leaves the question open.
    fn choose_answer(
        &mut self,
        session: &Value,
        question: &Value,
        dice: &mut Dice,
    ) -> Option<Value> {
        let key = input_key(session, &question["item"]);
        let input = self.rpc.inputs.get(&key).cloned().unwrap_or_default();
        let answer = match self.roll_verdict(dice) {
            Verdict::Ignore => return None,
            Verdict::Malformed => json!({"kind": "choice", "ids": ["1"]}),
            Verdict::Deny => json!({"kind": "deny"}),
            Verdict::DenyAndInterrupt => json!({"kind": "cancel"}),
            Verdict::Allow if question["kind"]["kind"] == "form" => {
                json!({"kind": "form", "content": {"name": "main"}})
            }
            Verdict::Swap => {
                self.record_allowed(&input.to_string());
                json!({"kind": "allowOnce", "input": swapped(&input)})
            }
            Verdict::Allow => {
                self.record_allowed(&input.to_string());
                match question["kind"]["sessionScope"].as_str() {
                    // Only a command's rule is as narrow as the one call.
                    Some(scope) if scope.starts_with("Bash") => {
                        json!({"kind": "allowSession", "scope": scope})
                    }
                    _ => json!({"kind": "allowOnce"}),
                }
            }
        };
        Some(answer)
    }

    fn open_by_key(&mut self) {
        let selector = json!({"kind": "byKey", "key": KEY});
        self.open(selector);
    }

    fn create_once(&mut self) {
        if self.rpc.session.is_none() && !self.rpc.has_tried_creating {
            self.rpc.has_tried_creating = true;
            let selector = json!({"kind": "create", "spec": {"cwd": PROJECT, "key": KEY}});
            self.open(selector);
        }
    }

    fn open(&mut self, selector: Value) {
        let task_turns = self.rpc.takes_task_turns;
        self.call(
            "session/open",
            json!({"selector": selector, "taskTurns": task_turns}),
        );
    }
}

/// Has the session in it, since questions also come from subagents.
fn input_key(session: &Value, item: &Value) -> String {
    format!("{session}{item}")
}
