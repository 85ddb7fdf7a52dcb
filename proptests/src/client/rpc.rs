//! The client over JSON-RPC.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Action, Client, Verdict, swapped};
use crate::Dice;
use crate::disk::PROJECT;
use crate::plan::KEY;

#[derive(Default)]
pub(super) struct State {
    session: Option<Value>,
    has_tried_creating: bool,
    prompts: usize,
    /// Each call's input, by session and item.
    inputs: BTreeMap<String, Value>,
}

impl State {
    pub(super) fn is_ready(&self) -> bool {
        self.session.is_some()
    }
}

impl Client {
    fn request(&mut self, method: &str, params: Value) -> Value {
        json!({"jsonrpc": "2.0", "id": self.next_serial(), "method": method, "params": params})
    }

    fn call(&mut self, method: &str, params: Value) {
        let request = self.request(method, params);
        self.last = Some(request.clone())
            .filter(|request| request["params"]["intent"].is_string())
            .or(self.last.take());
        self.send(request);
    }

    fn reopen(&mut self) {
        self.call(
            "session/open",
            json!({"selector": {"kind": "byKey", "key": KEY}}),
        );
    }

    pub(super) fn connect(&mut self) {
        self.call(
            "initialize",
            json!({"client": {"name": "simulator", "surface": "test"}, "protocol": 1}),
        );
        self.reopen();
    }

    pub(super) fn act_over_rpc(&mut self, action: &Action) {
        let (session, serial) = (self.rpc.session.clone(), self.next_serial());
        match (action, serial % 3) {
            (Action::Interrupt, _) => self.call(
                "session/interrupt",
                json!({"session": session, "intent": format!("stop {serial}"), "scope": {"kind": "head"}}),
            ),
            (Action::Ask, 0) => self.call("session/events", json!({"session": session, "since": 0})),
            (Action::Ask, _) => self.reopen(),
            (Action::Reconfigure, _) => {
                self.call("session/close", json!({"session": session}));
                self.reopen();
            }
            (Action::Nonsense, 0) => self.outbox.push_back(b"{oops\n".into()),
            (Action::Nonsense, _) => {
                let batch = json!([
                    self.request("session/list", json!({})),
                    self.request("no/such", json!({})),
                    self.request("session/history", json!({"session": session}))
                ]);
                self.send(batch);
            }
            // After a restart the same intents are sent again.
            _ => {
                self.rpc.prompts += 1;
                let text = format!("prompt {}", self.rpc.prompts);
                self.call(
                    "session/submit",
                    json!({"session": session, "intent": text, "input": {"kind": "text", "text": text}}),
                );
            }
        }
    }

    pub(super) fn handle_rpc_line(&mut self, line: &Value, dice: &mut Dice) {
        let (frame, event) = (&line["params"], &line["params"]["event"]);
        if line["result"]["snapshot"].is_object() {
            self.rpc.session = Some(line["result"]["session"].clone());
        } else if line["error"]["data"]["code"] == "SESSION_NOT_FOUND"
            && self.rpc.session.is_none()
            && !std::mem::replace(&mut self.rpc.has_tried_creating, true)
        {
            self.call(
                "session/open",
                json!({"selector": {"kind": "create", "spec": {"cwd": PROJECT, "key": KEY}}}),
            );
        } else if event["item"]["body"]["input"].is_object() {
            self.rpc.inputs.insert(
                format!("{}{}", frame["session"], event["item"]["id"]),
                event["item"]["body"]["input"].clone(),
            );
        } else if let question @ Value::Object(_) = &event["interaction"] {
            let input = self
                .rpc
                .inputs
                .get(&format!("{}{}", frame["session"], question["item"]))
                .cloned()
                .unwrap_or_default();
            let answer = match self.roll_verdict(dice) {
                Verdict::Ignore => return,
                Verdict::Malformed => json!({"kind": "choice", "ids": ["1"]}),
                Verdict::Deny => json!({"kind": "deny"}),
                Verdict::DenyAndInterrupt => json!({"kind": "cancel"}),
                verdict => {
                    self.allow(&input.to_string());
                    match (verdict, &question["kind"]["sessionScope"]) {
                        (Verdict::Swap, _) => {
                            json!({"kind": "allowOnce", "input": swapped(&input)})
                        }
                        // Only a command's rule is as narrow as the one call.
                        (_, Value::String(scope)) if scope.starts_with("Bash") => {
                            json!({"kind": "allowSession", "scope": scope})
                        }
                        _ => json!({"kind": "allowOnce"}),
                    }
                }
            };
            let intent = format!("answer {}", self.next_serial());
            self.call(
                "session/answer",
                json!({"session": frame["session"], "intent": intent, "interaction": question["id"], "answer": answer}),
            );
        }
    }
}
