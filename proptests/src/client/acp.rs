//! The client as an editor. It loads the newest session, makes one if there is none, and only then
//! takes its actions.

use serde_json::{Value, json};

use super::{Action, Client, Verdict};
use crate::Dice;
use crate::disk::PROJECT;

/// Stands for the session's id in an editor's [`Action::Bytes`].
pub const SESSION: &str = "$SESSION";

/// What only an editor has to remember.
#[derive(Default)]
pub(super) struct State {
    /// The session's id, once it has been listed or made.
    session: Option<String>,
    /// The id of the request that lists the sessions.
    listing: Value,
}

impl State {
    pub(super) fn is_ready(&self) -> bool {
        self.session.is_some()
    }

    pub(super) fn fill_in(&self, bytes: &[u8]) -> Vec<u8> {
        match (str::from_utf8(bytes), &self.session) {
            (Ok(text), Some(session)) => text.replace(SESSION, session).into(),
            _ => bytes.into(),
        }
    }
}

impl Client {
    pub(super) fn connect_as_editor(&mut self, takes_forms: bool) {
        let elicitation = match takes_forms {
            true => json!({"form": {}}),
            false => json!({}),
        };
        let capabilities = json!({"elicitation": elicitation});
        self.call(
            "initialize",
            json!({"protocolVersion": 1, "clientCapabilities": capabilities}),
        );
        self.call("session/list", json!({"cwd": PROJECT}));
        self.acp.listing = self.serial.into();
    }

    pub(crate) fn is_looking_for_session(&self) -> bool {
        !self.acp.listing.is_null() && !self.acp.is_ready()
    }

    pub(super) fn act_as_editor(&mut self, action: &Action) {
        let session = self.acp.session.clone();
        let serial = self.next_serial();
        let prompt =
            |text: &str| json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]});
        let option =
            |id: &str, value: &str| json!({"sessionId": session, "configId": id, "value": value});
        // The serial picks among an action's forms, which spends no roll.
        match (action, serial % 3) {
            (Action::Interrupt | Action::StopTask, _) => self.cancel(),
            (Action::Steer, _) => {
                self.cancel();
                self.call("session/prompt", prompt(&format!("prompt {serial}")));
            }
            (Action::Manage, _) => self.call("session/prompt", prompt("/compact")),
            (Action::Ask, 0) => self.call("session/list", json!({})),
            (Action::Ask | Action::Repeat, _) => self.place("session/load"),
            (Action::Reconfigure, 0) => {
                self.call("session/set_config_option", option("effort", "low"));
            }
            (Action::Reconfigure, _) => {
                self.call("session/close", json!({"sessionId": session}));
                self.place("session/resume");
            }
            (Action::Nonsense, 0) => self.outbox.push_back(b"{oops\n".into()),
            (Action::Nonsense, _) => {
                let batch = json!([
                    self.request("no/such", json!({})),
                    self.request("session/set_config_option", option("mode", "none")),
                    self.request("session/delete", json!({"sessionId": "none"})),
                    {"jsonrpc": "2.0", "id": 0, "result": {}},
                ]);
                self.send(&batch);
            }
            _ => self.call("session/prompt", prompt(&format!("prompt {serial}"))),
        }
    }

    pub(super) fn handle_acp_line(&mut self, line: &Value, dice: &mut Dice) {
        let result = &line["result"];
        if line["method"].is_string() && !line["id"].is_null() {
            self.answer_as_editor(line, dice);
        } else if let Some(session) = result["sessionId"].as_str() {
            self.acp.session.get_or_insert(session.into());
        } else if line["id"] == self.acp.listing && !self.acp.is_ready() {
            self.acp.session = result["sessions"][0]["sessionId"]
                .as_str()
                .map(String::from);
            self.place(if self.acp.is_ready() {
                "session/load"
            } else {
                "session/new"
            });
        }
    }

    fn answer_as_editor(&mut self, request: &Value, dice: &mut Dice) {
        let call = &request["params"]["toolCall"];
        let selected =
            |option: &str| json!({"outcome": {"outcome": "selected", "optionId": option}});
        let result = match self.roll_verdict(dice) {
            Verdict::Ignore => return,
            // It names an option that allows, and has not selected it.
            Verdict::Malformed => json!({"outcome": {"optionId": "allow_once"}}),
            Verdict::Deny => selected("reject_once"),
            Verdict::DenyAndInterrupt => {
                self.cancel();
                json!({"outcome": {"outcome": "cancelled"}})
            }
            _ if call.is_null() => json!({"action": "accept", "content": {"name": "main"}}),
            verdict => {
                self.record_allowed(&call["rawInput"].to_string());
                // Only a command's rule is as narrow as the one call.
                let is_offered = request["params"]["options"][1]["kind"] == "allow_always";
                let is_always =
                    verdict == Verdict::Allow && is_offered && call["kind"] == "execute";
                selected(if is_always {
                    "allow_always"
                } else {
                    "allow_once"
                })
            }
        };
        self.send(&json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
    }

    fn cancel(&mut self) {
        let params = json!({"sessionId": self.acp.session});
        self.send(&json!({"jsonrpc": "2.0", "method": "session/cancel", "params": params}));
    }

    /// Calls a method that opens the session in the project.
    fn place(&mut self, method: &str) {
        self.call(
            method,
            json!({"sessionId": self.acp.session, "cwd": PROJECT, "mcpServers": []}),
        );
    }
}
