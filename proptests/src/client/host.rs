//! The client as a host of the stream-json protocol.

use serde_json::{Value, json};

use super::{Action, Client, Verdict, swapped};
use crate::Dice;
use crate::mcp::{self, Reaction};

impl Client {
    pub(super) fn act_as_host(&mut self, action: &Action) {
        let serial = self.next_serial();
        let control = |request: Value| json!({"type": "control_request", "request_id": format!("r{serial}"), "request": request});
        let prompt = |text: String| {
            json!({
                "type": "user",
                "uuid": format!("u{serial}"),
                "message": {"role": "user", "content": text},
            })
        };
        self.send(match (action, serial % 3) {
            (Action::Interrupt, _) => control(json!({"subtype": "interrupt"})),
            (Action::Ask, 0) => control(json!({"subtype": "mcp_status"})),
            (Action::Ask, 1) => control(json!({"subtype": "get_context_usage"})),
            (Action::Ask, _) => control(json!({"subtype": "initialize"})),
            (Action::Reconfigure, 0) => {
                control(json!({"subtype": "mcp_reconnect", "serverName": "side"}))
            }
            (Action::Reconfigure, _) => control(json!({"subtype": "set_model", "model": "other"})),
            (Action::Nonsense, 0) => control(json!({"subtype": "make_coffee"})),
            (Action::Nonsense, 1) => prompt(" ".into()),
            (Action::Nonsense, _) => json!([1]),
            _ => prompt(format!("prompt {serial}")),
        });
    }

    pub(super) fn handle_host_line(&mut self, line: &Value, dice: &mut Dice) {
        let request = &line["request"];
        let response = match request["subtype"]
            .as_str()
            .filter(|_| line["type"] == "control_request")
        {
            None => return,
            Some("mcp_message") => match mcp::react(&request["message"], false) {
                Reaction::Answer(answer) => json!({"mcp_response": answer}),
                Reaction::Silence if !request["message"]["id"].is_null() => return,
                Reaction::Silence | Reaction::Crash => json!({}),
            },
            Some("hook_callback") if dice.one_in(4) => return,
            Some("hook_callback") => json!({"continue": !dice.one_in(8)}),
            Some(_) => match self.roll_verdict(dice) {
                Verdict::Ignore => return,
                Verdict::Deny => json!({"behavior": "deny", "message": "not today"}),
                Verdict::DenyAndInterrupt => json!({"behavior": "deny", "interrupt": true}),
                Verdict::Malformed => dice.pick(&[
                    json!({}),
                    json!({"behavior": "Allow"}),
                    json!({"behavior": "allow", "updatedInput": 7}),
                ]),
                verdict => {
                    self.allow(&request["input"].to_string());
                    json!({
                        "behavior": "allow",
                        "updatedInput": (verdict == Verdict::Swap).then(|| swapped(&request["input"])),
                    })
                }
            },
        };
        let line = json!({
            "type": "control_response",
            "response": {"subtype": "success", "request_id": line["request_id"], "response": response},
        });
        self.last = Some(line.clone());
        self.send(line);
    }
}
