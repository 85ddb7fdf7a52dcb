//! bingo's own control requests: `can_use_tool`, `elicitation`, and the hook callbacks and MCP
//! messages that it relays.
//!
//! Something in the kernel waits for each. So each ends in the host's response, in its withdrawal,
//! or in a failure when the host closes stdin.

use super::verdict::{self, Verdict};
use crate::frame::{Answer, Body, Form, Interaction, Question};
use crate::io::{Failure, FailureKind, Id, Returned};
use crate::kernel::Output;
use crate::prelude::*;
use crate::surface::Cx;
use crate::surface::common::client::{SessionClient, awaits_answer, unattended};
use crate::tool;

/// A suggested rule repeats the command, and the line must stay short.
const SUGGESTION_BYTES: usize = 8192;

/// The requests that the host has not answered yet.
#[derive(Default)]
pub(super) struct Questions {
    /// By request id.
    asked: BTreeMap<String, Asked>,
    /// The calls that have no result yet, by session and item.
    calls: BTreeMap<(String, String), Call>,
    /// How many requests have been sent. It numbers the next.
    sent: u64,
    /// Whether stdin has ended, so that no response can come.
    has_hung_up: bool,
}

/// Who gets a response.
enum Asked {
    /// A hook or an MCP server's client, which takes it as it is.
    InternalOp(Id),
    /// A session, which takes it as an [`Answer`].
    Question(Box<Interaction>),
}

/// What `can_use_tool` says of a call. The kernel's question only names its item.
struct Call {
    /// The model's id for it, which the host knows from the `tool_use` block.
    id: String,
    name: String,
    input: Value,
    /// A host answers all the questions of an `AskUserQuestion` at once, and the kernel takes them
    /// one by one.
    answers: Option<Value>,
}

impl Questions {
    /// Follows the calls, so that a question about one can describe it.
    pub(super) fn observe(&mut self, output: &Output) {
        let Output::Frame(frame) = output else { return };
        let Some(item) = frame.event.item() else {
            return;
        };
        let key = (frame.session.clone(), item.id.clone());
        if let Body::ToolCall {
            call_id,
            name,
            input,
            output: None,
            ..
        } = &item.body
        {
            let call = Call {
                id: call_id.clone(),
                name: name.clone(),
                input: input.clone(),
                answers: None,
            };
            self.calls.insert(key, call);
        } else {
            self.calls.remove(&key);
        }
    }

    fn send(&mut self, cx: &mut Cx, asked: Asked, request: Value) {
        self.sent += 1;
        let id = format!("bingo-{}", self.sent);
        let line = json!({"type": "control_request", "request_id": id, "request": request});
        cx.console.json(&line);
        self.asked.insert(id, asked);
    }

    /// Withdraws the requests that match. A late response to one does nothing.
    fn cancel(&mut self, cx: &mut Cx, is_unwanted: impl Fn(&Asked) -> bool) {
        for (id, _) in self.asked.extract_if(.., |_, asked| is_unwanted(asked)) {
            let line = json!({"type": "control_cancel_request", "request_id": id});
            cx.console.json(&line);
        }
    }

    /// Sends a request that the kernel has made. The response finishes `internal_op`.
    pub(super) fn relay(&mut self, cx: &mut Cx, internal_op: Id, request: Value) {
        if self.has_hung_up {
            cx.scheduler.finish(internal_op, Err(stdin_closed()));
        } else {
            self.send(cx, Asked::InternalOp(internal_op), request);
        }
    }

    /// Withdraws a relayed request that the kernel has cancelled.
    pub(super) fn cancel_relayed(&mut self, cx: &mut Cx, internal_op: Id) {
        let is_it = |asked: &Asked| matches!(asked, Asked::InternalOp(id) if *id == internal_op);
        self.cancel(cx, is_it);
        cx.scheduler.finish(internal_op, Err(Failure::cancelled()));
    }

    /// Puts a session's question to the host, unless it has answered already or cannot answer.
    pub(super) fn ask(&mut self, cx: &mut Cx, client: &mut SessionClient, question: Interaction) {
        if let (Question::Form(form), false) = (&question.kind, self.has_hung_up) {
            let request = elicitation(form);
            return self.send(cx, Asked::Question(Box::new(question)), request);
        }
        let Some(call) = self.calls.get_mut(&call_key(&question)) else {
            client.answer(cx, &question, unattended(&question.kind));
            return;
        };
        if let Ok(state) = cx.kernel.state(&question.session) {
            call.input = tool::with_absolute_path(&call.name, &call.input, &state.summary.cwd);
        }
        if let Some(answers) = &call.answers
            && let Question::Question { question: text, .. } = &question.kind
        {
            client.answer(cx, &question, verdict::chosen(&answers[text]));
        } else if self.has_hung_up {
            client.answer(cx, &question, unattended(&question.kind));
        } else {
            let request = can_use_tool(call, &question.kind);
            self.send(cx, Asked::Question(Box::new(question)), request);
        }
    }

    /// Withdraws the request for a question that has closed.
    pub(super) fn withdraw(&mut self, cx: &mut Cx, session: &str, interaction: &str) {
        self.cancel(cx, |asked| match asked {
            Asked::Question(question) => question.session == session && question.id == interaction,
            Asked::InternalOp(_) => false,
        });
    }

    /// Whether a session waits for the host's answer.
    pub(super) fn is_asking(&self) -> bool {
        self.asked
            .values()
            .any(|it| matches!(it, Asked::Question(_)))
    }

    pub(super) fn has_hung_up(&self) -> bool {
        self.has_hung_up
    }

    /// Fails every open request, and every later one, since nobody will answer any more.
    pub(super) fn hang_up(&mut self, cx: &mut Cx, client: &mut SessionClient) {
        self.has_hung_up = true;
        for asked in core::mem::take(&mut self.asked).into_values() {
            match asked {
                Asked::InternalOp(id) => cx.scheduler.finish(id, Err(stdin_closed())),
                Asked::Question(question) => {
                    client.answer(cx, &question, unattended(&question.kind));
                }
            }
        }
    }

    /// Gives a response to whoever waits for it, if anybody still does.
    pub(super) fn handle_response(
        &mut self,
        cx: &mut Cx,
        client: &mut SessionClient,
        id: &str,
        response: Result<Value, String>,
    ) {
        match self.asked.remove(id) {
            Some(Asked::InternalOp(internal_op)) => {
                let outcome = match response {
                    Ok(value) => Ok(Returned::json(value)),
                    Err(why) => Err(Failure::new(FailureKind::Other, why)),
                };
                cx.scheduler.finish(internal_op, outcome);
            }
            Some(Asked::Question(question)) if matches!(question.kind, Question::Form(_)) => {
                client.answer(
                    cx,
                    &question,
                    Answer::of_elicitation(&response.unwrap_or_default()),
                );
            }
            Some(Asked::Question(question)) if awaits_answer(cx, &question) => {
                self.handle_verdict(cx, client, &question, &Verdict::new(response));
            }
            Some(Asked::Question(_)) | None => {}
        }
    }

    fn handle_verdict(
        &mut self,
        cx: &mut Cx,
        client: &mut SessionClient,
        question: &Interaction,
        verdict: &Verdict,
    ) {
        let Some(call) = self.calls.get_mut(&call_key(question)) else {
            return;
        };
        let answer = match &question.kind {
            Question::Question { question: text, .. } => {
                let answers = call.answers.insert(verdict.answers());
                verdict
                    .refusal()
                    .unwrap_or_else(|| verdict::chosen(&answers[text]))
            }
            Question::Permission { .. } => verdict.permission(&call.input),
            Question::Form(_) | Question::Unknown => Answer::Cancel,
        };
        if matches!(answer, Answer::AllowOnce { .. })
            && let Some(updates) = verdict.updated_permissions()
        {
            update_permissions(cx, &client.session, updates);
        }
        client.answer_then(cx, question, answer, verdict.interrupts());
    }
}

/// The key in [`Questions::calls`] of the call that a question is about.
fn call_key(question: &Interaction) -> (String, String) {
    let item = question.item.clone().unwrap_or_default();
    (question.session.clone(), item)
}

fn stdin_closed() -> Failure {
    Failure::new(FailureKind::Closed, "the host has closed stdin")
}

fn elicitation(form: &Form) -> Value {
    json!({
        "subtype": "elicitation",
        "mcp_server_name": form.server,
        "message": form.message,
        "mode": "form",
        "requested_schema": form.schema,
    })
}

fn can_use_tool(call: &Call, question: &Question) -> Value {
    let mut request = json!({
        "subtype": "can_use_tool",
        "tool_name": call.name,
        "input": call.input,
        "tool_use_id": call.id,
    });
    if let Question::Permission {
        reason,
        session_scope,
        ..
    } = question
    {
        request["decision_reason"] = reason.as_str().into();
        request["permission_suggestions"] = match session_scope {
            Some(rule) if rule.len() < SUGGESTION_BYTES => json!([verdict::suggestion(rule)]),
            _ => json!([]),
        };
    }
    request
}

/// Applies a verdict's `updatedPermissions`. If they are wrong, the call is allowed all the same.
fn update_permissions(cx: &mut Cx, session: &str, updates: &[Value]) {
    let applied = match verdict::permission_updates(updates) {
        Ok(updates) => cx.kernel.update_permissions(cx.scheduler, session, updates),
        Err(error) => Err(error),
    };
    if let Err(error) = applied {
        let text = format!("updatedPermissions are passed over: {}", error.message);
        cx.console.notice("INVALID_INPUT", &text);
    }
}
