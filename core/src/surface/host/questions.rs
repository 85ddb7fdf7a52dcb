//! bingo's own control requests: `can_use_tool`, and the hook callbacks and MCP messages that it
//! relays.

use super::verdict::{chosen, permission_updates, suggestion};
use crate::frame::{Answer, Body, Interaction, Question};
use crate::io::{Failure, FailureKind, Id, Returned};
use crate::kernel::Output;
use crate::permission::PermissionUpdate;
use crate::prelude::*;
use crate::surface::Cx;
use crate::surface::common::client::{SessionClient, unattended};
use crate::util::text::is_shallow;

#[derive(Default)]
pub(super) struct Questions {
    /// By request id.
    asked: BTreeMap<String, Asked>,
    /// The calls that have no result yet, by session and item.
    calls: BTreeMap<(String, String), Call>,
    sent: u64,
    has_hung_up: bool,
}

enum Asked {
    InternalOp(Id),
    Question(Box<Interaction>),
}

struct Call {
    id: String,
    name: String,
    input: Value,
    /// A host answers all the questions of an `AskUserQuestion` at once, and the kernel takes them
    /// one by one.
    answers: Option<Value>,
}

fn key(question: &Interaction) -> (String, String) {
    (
        question.session.clone(),
        question.item.clone().unwrap_or_default(),
    )
}

fn gone() -> Failure {
    Failure::new(FailureKind::Closed, "the host has closed stdin")
}

impl Questions {
    pub(super) fn observe(&mut self, output: &Output) {
        let Output::Frame(frame) = output else { return };
        let Some(item) = frame.event.item() else {
            return;
        };
        let key = (frame.session.clone(), item.id.clone());
        match &item.body {
            Body::ToolCall {
                call_id,
                name,
                input,
                output: None,
                ..
            } => {
                self.calls.insert(
                    key,
                    Call {
                        id: call_id.clone(),
                        name: name.clone(),
                        input: input.clone(),
                        answers: None,
                    },
                );
            }
            _ => drop(self.calls.remove(&key)),
        }
    }

    fn send(&mut self, cx: &mut Cx, asked: Asked, request: Value) {
        self.sent += 1;
        let id = format!("bingo-{}", self.sent);
        cx.console
            .json(&json!({"type": "control_request", "request_id": id, "request": request}));
        self.asked.insert(id, asked);
    }

    fn cancel(&mut self, cx: &mut Cx, is_it: impl Fn(&Asked) -> bool) {
        for (id, _) in self.asked.extract_if(.., |_, asked| is_it(asked)) {
            cx.console
                .json(&json!({"type": "control_cancel_request", "request_id": id}));
        }
    }

    pub(super) fn relay(&mut self, cx: &mut Cx, internal_op: Id, request: Option<Value>) {
        match request {
            Some(_) if self.has_hung_up => cx.scheduler.finish(internal_op, Err(gone())),
            Some(request) => self.send(cx, Asked::InternalOp(internal_op), request),
            None => {
                self.cancel(
                    cx,
                    |asked| matches!(asked, Asked::InternalOp(id) if *id == internal_op),
                );
                cx.scheduler.finish(internal_op, Err(Failure::cancelled()));
            }
        }
    }

    pub(super) fn ask(&mut self, cx: &mut Cx, client: &mut SessionClient, question: Interaction) {
        if let (Some(call), Ok(state)) = (
            self.calls.get_mut(&key(&question)),
            cx.kernel.state(&question.session),
        ) {
            call.input =
                crate::tool::with_absolute_path(&call.name, &call.input, &state.summary.cwd);
        }
        let call = self.calls.get(&key(&question));
        if let (Some(answers), Question::Question { question: text, .. }) =
            (call.and_then(|call| call.answers.as_ref()), &question.kind)
        {
            return client.answer(cx, &question, chosen(&answers[text]));
        }
        let Some(call) = call.filter(|_| !self.has_hung_up) else {
            return client.answer(cx, &question, unattended(&question.kind));
        };
        let mut request = json!({"subtype": "can_use_tool", "tool_name": call.name, "input": call.input, "tool_use_id": call.id});
        if let Question::Permission {
            reason,
            session_scope,
            ..
        } = &question.kind
        {
            request["decision_reason"] = reason.as_str().into();
            // The rule repeats the command, and the line must stay short.
            request["permission_suggestions"] = session_scope
                .iter()
                .filter(|rule| rule.len() < 8192)
                .map(|rule| suggestion(rule))
                .collect();
        }
        self.send(cx, Asked::Question(Box::new(question)), request);
    }

    pub(super) fn withdraw(&mut self, cx: &mut Cx, session: &str, interaction: &str) {
        self.cancel(cx, |asked| {
            matches!(
                asked,
                Asked::Question(question) if question.session == session && question.id == interaction
            )
        });
    }

    /// Nobody will answer any more. Says whether that is news.
    pub(super) fn hang_up(&mut self, cx: &mut Cx, client: &mut SessionClient) -> bool {
        for asked in core::mem::take(&mut self.asked).into_values() {
            match asked {
                Asked::InternalOp(internal_op) => cx.scheduler.finish(internal_op, Err(gone())),
                Asked::Question(question) => {
                    client.answer(cx, &question, unattended(&question.kind))
                }
            }
        }
        !core::mem::replace(&mut self.has_hung_up, true)
    }

    pub(super) fn handle_response(
        &mut self,
        cx: &mut Cx,
        client: &mut SessionClient,
        id: &str,
        response: Result<Value, String>,
    ) {
        let question = match self.asked.remove(id) {
            None => return,
            Some(Asked::InternalOp(internal_op)) => {
                return cx.scheduler.finish(
                    internal_op,
                    response
                        .map(Returned::json)
                        .map_err(|why| Failure::new(FailureKind::Other, why)),
                );
            }
            Some(Asked::Question(question)) => question,
        };
        let is_open = cx
            .kernel
            .state(&question.session)
            .is_ok_and(|state| state.interactions.iter().any(|open| open.id == question.id));
        let Some(call) = self.calls.get_mut(&key(&question)).filter(|_| is_open) else {
            return;
        };
        let verdict = response.unwrap_or_else(|why| {
            json!({
                "behavior": "deny",
                "message": format!("Permission denied: the host failed to answer ({why})."),
            })
        });
        let (allows, input) = (verdict["behavior"] == "allow", &verdict["updatedInput"]);
        let answer = match &question.kind {
            Question::Question { question, .. } => chosen(
                &call.answers.insert(if allows {
                    input["answers"].clone()
                } else {
                    Value::Null
                })[question],
            ),
            _ if verdict["behavior"] == "deny" => Answer::deny(
                verdict["message"]
                    .as_str()
                    .unwrap_or("Permission denied by the host."),
            ),
            _ if !allows => {
                Answer::deny("Permission denied: the host's answer was neither allow nor deny.")
            }
            _ if input.is_null() || *input == json!({}) || *input == call.input => {
                Answer::AllowOnce { input: None }
            }
            _ if input.is_object() && is_shallow(input) => Answer::AllowOnce {
                input: Some(input.clone()),
            },
            _ => Answer::deny("Permission denied: the host's updatedInput is not a tool's input."),
        };
        if let (Answer::AllowOnce { .. }, Some(updates)) =
            (&answer, verdict["updatedPermissions"].as_array())
        {
            let permission_updates: Option<Vec<Vec<PermissionUpdate>>> =
                updates.iter().map(permission_updates).collect();
            let applied = permission_updates.ok_or_else(|| {
                crate::frame::Error::invalid("one of them is not an update that bingo knows")
            });
            if let Err(error) = applied.and_then(|all| {
                cx.kernel.update_permissions(
                    cx.scheduler,
                    &client.session,
                    all.into_iter().flatten().collect(),
                )
            }) {
                cx.console.notice(
                    "INVALID_INPUT",
                    &format!("updatedPermissions are passed over: {}", error.message),
                );
            }
        }
        client.answer_then(
            cx,
            &question,
            answer,
            !allows && verdict["interrupt"] == true,
        );
    }
}
