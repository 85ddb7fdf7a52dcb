//! The client as a host of the stream-json protocol. Besides questions about calls, it answers
//! hook callbacks and serves an MCP server of its own.

use serde_json::{Value, json};

use super::{Action, Client, Verdict, swapped};
use crate::Dice;
use crate::mcp::{Reaction, Server};

impl Client {
    pub(super) fn act_as_host(&mut self, action: &Action) {
        let serial = self.next_serial();
        let control = |request: Value| {
            let id = format!("r{serial}");
            json!({"type": "control_request", "request_id": id, "request": request})
        };
        let prompt = |text: &str| {
            json!({
                "type": "user",
                "uuid": format!("u{serial}"),
                "message": {"role": "user", "content": text},
            })
        };
        // The serial picks among an action's forms, which spends no roll.
        let message = match (action, serial % 3) {
            (Action::Interrupt, 0) => {
                control(json!({"subtype": "interrupt", "cancel_queued": true}))
            }
            (Action::Steer, _) => {
                let mut line = prompt(&format!("prompt {serial}"));
                line["priority"] = ["next", "now", "next", "later"][serial % 4].into();
                line["shouldQuery"] = (serial % 4 != 3).into();
                line
            }
            (Action::StopTask, _) => {
                control(json!({"subtype": "stop_task", "task_id": self.last_task}))
            }
            (Action::Manage, 0) => prompt("/clear"),
            (Action::Manage, 1) => prompt("/compact"),
            (Action::Manage, _) => {
                control(json!({"subtype": "rewind_files", "user_message_id": self.first_prompt}))
            }
            (Action::Interrupt, _) => control(json!({"subtype": "interrupt"})),
            (Action::Ask, 0) => control(json!({"subtype": "mcp_status"})),
            (Action::Ask, 1) => control(json!({"subtype": "get_context_usage"})),
            (Action::Ask, _) => control(json!({"subtype": "initialize"})),
            (Action::Reconfigure, 0) => {
                control(json!({"subtype": "mcp_reconnect", "serverName": "side"}))
            }
            (Action::Reconfigure, 1) if serial.is_multiple_of(2) => {
                control(json!({"subtype": "rename_session", "title": "work"}))
            }
            (Action::Reconfigure, _) => control(json!({"subtype": "set_model", "model": "other"})),
            (Action::Nonsense, 0) => control(json!({"subtype": "make_coffee"})),
            (Action::Nonsense, 1) => prompt(" "),
            (Action::Nonsense, _) => json!([1]),
            _ => prompt(&format!("prompt {serial}")),
        };
        if self.first_prompt.is_null() {
            self.first_prompt = message["uuid"].clone();
        }
        self.send(&message);
    }

    /// Answers a control request, unless the host is to keep bingo waiting.
    pub(super) fn handle_host_line(&mut self, line: &Value, dice: &mut Dice) {
        if line["subtype"] == "task_started" {
            self.last_task = line["task_id"].clone();
        }
        if line["type"] != "control_request" {
            return;
        }
        let request = &line["request"];
        let response = match request["subtype"].as_str() {
            None => None,
            Some("mcp_message") => mcp_response(&request["message"]),
            Some("elicitation") => self.form_response(dice),
            Some("hook_callback") => hook_response(dice),
            Some(_) => self.permission_response(&request["input"], dice),
        };
        let Some(response) = response else { return };
        let message = json!({
            "type": "control_response",
            "response": {
                "subtype": "success",
                "request_id": line["request_id"],
                "response": response,
            },
        });
        self.send(&message);
        self.repeatable = Some(message);
    }

    fn form_response(&self, dice: &mut Dice) -> Option<Value> {
        Some(match self.roll_verdict(dice) {
            Verdict::Ignore => return None,
            Verdict::Allow | Verdict::Swap => {
                json!({"action": "accept", "content": {"name": "main"}})
            }
            Verdict::Deny | Verdict::DenyAndInterrupt => {
                json!({"action": "decline", "content": {}})
            }
            Verdict::Malformed => json!({"action": "accept", "content": 7}),
        })
    }

    fn permission_response(&mut self, input: &Value, dice: &mut Dice) -> Option<Value> {
        let response = match self.roll_verdict(dice) {
            Verdict::Ignore => return None,
            Verdict::Deny => json!({"behavior": "deny", "message": "not today"}),
            Verdict::DenyAndInterrupt => json!({"behavior": "deny", "interrupt": true}),
            Verdict::Malformed => dice.pick(&[
                json!({}),
                json!({"behavior": "Allow"}),
                json!({"behavior": "allow", "updatedInput": 7}),
            ]),
            Verdict::Allow => {
                self.record_allowed(&input.to_string());
                json!({"behavior": "allow", "updatedInput": null})
            }
            Verdict::Swap => {
                self.record_allowed(&input.to_string());
                json!({"behavior": "allow", "updatedInput": swapped(input)})
            }
        };
        Some(response)
    }
}

/// `None` for a call that hangs. A notification is acknowledged with an empty response.
fn mcp_response(message: &Value) -> Option<Value> {
    match Server::default().react(message) {
        Reaction::Answer(answer) => Some(json!({"mcp_response": answer})),
        Reaction::Silence if !message["id"].is_null() => None,
        _ => Some(json!({})),
    }
}

/// `None` for a hook that never returns.
fn hook_response(dice: &mut Dice) -> Option<Value> {
    if dice.one_in(4) {
        return None;
    }
    Some(json!({"continue": !dice.one_in(8)}))
}
