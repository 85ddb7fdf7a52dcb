//! A session's questions as requests to the editor. Only an option that allows, and was offered,
//! runs a tool.

use super::calls;
use super::session::Session;
use super::updates::call_id;
use crate::frame::{Answer, Answerer, Choice, Event, Frame, Interaction, Question};
use crate::kernel::Action;
use crate::prelude::*;
use crate::surface::Cx;
use crate::surface::common::client::{awaits_answer, unattended};
use crate::surface::common::jsonrpc;
use crate::util::text::head;

/// The options of a permission question. Each one's id is its kind.
const ALLOW_ONCE: &str = "allow_once";
const ALLOW_ALWAYS: &str = "allow_always";
const REJECT: &str = "reject_once";
const NAME_BYTES: usize = 200;

#[derive(Default)]
pub(super) struct Questions {
    /// What the editor has called itself.
    editor: String,
    takes_forms: bool,
    /// By request id, each with the id of its root session.
    asked: BTreeMap<u64, (String, Interaction)>,
    sent: u64,
}

impl Questions {
    /// Takes the parameters of `initialize`.
    pub(super) fn meet(&mut self, params: &Value) {
        self.editor = head(
            params["clientInfo"]["name"].as_str().unwrap_or("editor"),
            NAME_BYTES,
        )
        .into();
        self.takes_forms = params["clientCapabilities"]["elicitation"]["form"].is_object();
    }

    /// A response that comes after its question has closed is passed over.
    pub(super) fn observe(&mut self, cx: &mut Cx, session: &mut Session, frame: &Frame) {
        match &frame.event {
            Event::InteractionOpened { interaction } if awaits_answer(cx, interaction) => {
                self.ask(cx, session, interaction);
            }
            Event::InteractionCancelled { id, .. } => self
                .asked
                .retain(|_, (_, it)| it.session != frame.session || it.id != *id),
            Event::SessionClosed { .. } => {
                self.asked.retain(|_, (_, it)| it.session != frame.session);
            }
            _ => {}
        }
    }

    fn ask(&mut self, cx: &mut Cx, session: &mut Session, question: &Interaction) {
        let call = question
            .item
            .as_ref()
            .map(|it| call_id(&session.id, &question.session, it));
        let (method, mut params) = match &question.kind {
            Question::Permission {
                preview,
                session_scope,
                ..
            } => {
                let mut fields = call
                    .as_ref()
                    .and_then(|it| session.updates.call(it))
                    .cloned()
                    .unwrap_or_default();
                calls::add_preview(&mut fields, preview.as_ref());
                fields["toolCallId"] = json!(call);
                (
                    "session/request_permission",
                    json!({"toolCall": fields, "options": options(session_scope.as_deref())}),
                )
            }
            Question::Question {
                question,
                header,
                options,
                multi,
                ..
            } if self.takes_forms => {
                let mut params = form(question, &choice_schema(header.as_deref(), options, *multi));
                params["toolCallId"] = json!(call);
                ("elicitation/create", params)
            }
            Question::Form(asked) if self.takes_forms => (
                "elicitation/create",
                form(&asked.message, &with_titles(asked.schema.clone())),
            ),
            kind => return self.give(cx, session, question, unattended(kind), false),
        };
        params["sessionId"] = session.name.as_str().into();
        self.sent += 1;
        jsonrpc::request(cx.console, self.sent, method, &params);
        self.asked
            .insert(self.sent, (session.id.clone(), question.clone()));
    }

    /// `result` is null after an error.
    pub(super) fn answer(
        &mut self,
        cx: &mut Cx,
        sessions: &mut BTreeMap<String, Session>,
        id: &Value,
        result: &Value,
    ) {
        let Some((root, question)) = id.as_u64().and_then(|it| self.asked.remove(&it)) else {
            return;
        };
        let Some(session) = sessions
            .get_mut(&root)
            .filter(|_| awaits_answer(cx, &question))
        else {
            return;
        };
        let outcome = &result["outcome"];
        let is_cancelled = matches!(question.kind, Question::Permission { .. })
            && outcome["outcome"] == "cancelled";
        if is_cancelled {
            session.note_cancel();
        }
        let answer = match &question.kind {
            Question::Permission { session_scope, .. } => {
                permission(outcome, session_scope.as_deref())
            }
            Question::Question { .. } => choice(Answer::of_elicitation(result)),
            _ => Answer::of_elicitation(result),
        };
        self.give(cx, session, &question, answer, is_cancelled);
    }

    fn give(
        &self,
        cx: &mut Cx,
        session: &mut Session,
        question: &Interaction,
        answer: Answer,
        interrupts: bool,
    ) {
        let by = Answerer::Client {
            name: self.editor.clone(),
            surface: "acp".into(),
        };
        let action = Action::Answer {
            interaction: question.id.clone(),
            answer,
            by,
            interrupts,
        };
        session.act(cx, &question.session, action);
    }
}

fn options(rule: Option<&str>) -> Vec<Value> {
    let option = |kind: &str, name: &str| json!({"optionId": kind, "name": name, "kind": kind});
    let always = rule.map(|it| option(ALLOW_ALWAYS, &format!("Allow {it} in this session")));
    [option(ALLOW_ONCE, "Allow")]
        .into_iter()
        .chain(always)
        .chain([option(REJECT, "Reject")])
        .collect()
}

fn permission(outcome: &Value, rule: Option<&str>) -> Answer {
    let chosen = outcome["optionId"]
        .as_str()
        .filter(|_| outcome["outcome"] == "selected");
    match (chosen, rule) {
        (Some(ALLOW_ONCE), _) => Answer::AllowOnce { input: None },
        (Some(ALLOW_ALWAYS), Some(rule)) => Answer::AllowSession { scope: rule.into() },
        _ => Answer::Deny { feedback: None },
    }
}

fn form(message: &str, schema: &Value) -> Value {
    json!({"mode": "form", "message": message, "requestedSchema": schema})
}

/// The protocol lacks MCP's old `enumNames`, so they become the titles of a `oneOf`.
fn with_titles(mut schema: Value) -> Value {
    let fields = schema.get_mut("properties").and_then(Value::as_object_mut);
    for field in fields
        .into_iter()
        .flat_map(|it| it.values_mut())
        .filter_map(Value::as_object_mut)
    {
        if let Some(names) = field.remove("enumNames")
            && let Some(Value::Array(values)) = field.remove("enum")
        {
            let option =
                |(at, value)| json!({"const": value, "title": names.get(at).unwrap_or(value)});
            field.insert(
                "oneOf".into(),
                values.iter().enumerate().map(option).collect(),
            );
        }
    }
    schema
}

/// The model's question as a form: its options, and a field for the user's own words.
fn choice_schema(header: Option<&str>, options: &[Choice], is_multi: bool) -> Value {
    let title = header.unwrap_or("Answer");
    let option = |it: &Choice| {
        let title = it
            .description
            .as_ref()
            .map_or(it.label.clone(), |about| format!("{}: {about}", it.label));
        json!({"const": it.label, "title": title})
    };
    let choices = Value::from_iter(options.iter().map(option));
    let other = json!({"type": "string", "title": "Or in your own words"});
    let properties = match (options, is_multi) {
        ([], _) => json!({"answer": {"type": "string", "title": title}}),
        (_, true) => {
            json!({
                "answer": {"type": "array", "title": title, "items": {"anyOf": choices}},
                "other": other,
            })
        }
        (_, false) => {
            json!({"answer": {"type": "string", "title": title, "oneOf": choices}, "other": other})
        }
    };
    json!({"type": "object", "properties": properties})
}

/// What was put into that form, as the model is told it.
fn choice(answer: Answer) -> Answer {
    let Answer::Form(filled) = answer else {
        return answer;
    };
    let values = filled.content.values().flat_map(|it| {
        it.as_array()
            .map_or(core::slice::from_ref(it), Vec::as_slice)
    });
    let words = Vec::from_iter(
        values
            .filter_map(Value::as_str)
            .filter(|it| !it.trim().is_empty()),
    );
    if words.is_empty() {
        Answer::Cancel
    } else {
        Answer::Text {
            text: words.join(", "),
        }
    }
}
