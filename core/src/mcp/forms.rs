//! The forms that a server wants a person to fill in.
//!
//! They only wait here. The turn whose call is open puts each to its client, and brings the answer
//! back.

use super::requests::Response;
use super::server::Server;
use crate::frame::{self, Answer};
use crate::io::Id;
use crate::prelude::*;
use crate::scheduler::{Owner, Scheduler};
use crate::util::json::{is_storable, to_json};

/// A form goes into the journal and onto one line to a host.
const FORM_BYTES: usize = 256 << 10;
/// A call's clock stops for each, so past this many since the last call began, they are cancelled.
const FORM_LIMIT: u32 = 64;

#[derive(Default)]
pub(super) struct Forms {
    pub open: Vec<Form>,
    /// How many have been opened since the last call began.
    pub asked: u32,
}

pub(super) struct Form {
    /// Unique within its server.
    pub number: u64,
    pub form: frame::Form,
    asker: Asker,
}

/// Where a form's result goes.
pub(super) enum Asker {
    /// Into the response to the server's request with this id.
    Request {
        id: Value,
        /// Whether a call was open. Nothing says which, so it lasts as long as any is.
        is_for_call: bool,
        /// The session that had made all of those, if one had.
        session: Option<Owner>,
    },
    /// Into the call's `inputResponses`.
    Input { call: Id, key: String },
}

fn cancelled() -> Value {
    json!({"action": "cancel"})
}

impl Server {
    /// Gives the result at once if nobody is to be asked.
    pub(super) fn open_form(
        &mut self,
        asker: Asker,
        params: &Value,
    ) -> Result<Option<Value>, String> {
        let is_form = params["mode"].is_null() || params["mode"] == "form";
        let schema = &params["requestedSchema"];
        let Some(message) = params["message"]
            .as_str()
            .filter(|_| is_form && schema.is_object())
        else {
            return Err("bingo takes only a form, with a message and a requestedSchema".into());
        };
        if !is_storable(params) || to_json(params).len() > FORM_BYTES {
            return Err("the form is over 256 KiB, or nested too deeply".into());
        }
        if self.forms.asked == FORM_LIMIT {
            self.warn_once(format!(
                "the MCP server {} asks for too many forms, so some are cancelled",
                self.name
            ));
            return Ok(Some(cancelled()));
        }
        self.forms.asked += 1;
        let form = frame::Form {
            server: self.name.clone(),
            message: message.into(),
            schema: schema.clone(),
        };
        let number = self.next_id();
        self.forms.open.push(Form {
            number,
            form,
            asker,
        });
        Ok(None)
    }

    pub(super) fn asker_of(&self, id: &Value) -> Asker {
        let first = self.calls.first().map(|it| it.from);
        let session = first.filter(|first| self.calls.iter().all(|it| it.from == *first));
        Asker::Request {
            id: id.clone(),
            is_for_call: first.is_some(),
            session,
        }
    }

    /// The session whose call a form belongs to, if that is known.
    pub(super) fn session_of(&self, form: &Form) -> Option<Owner> {
        let call = self.calls.iter().find(|it| match form.asker {
            Asker::Request { session, .. } => session == Some(it.from),
            Asker::Input { call, .. } => call == it.internal_op,
        });
        call.map(|it| it.from)
    }

    pub(super) fn answer_form(&mut self, scheduler: &mut Scheduler, number: u64, answer: Answer) {
        let Some(at) = self.forms.open.iter().position(|it| it.number == number) else {
            return;
        };
        let Form { form, asker, .. } = self.forms.open.remove(at);
        let result = match answer {
            Answer::Form(filled) => {
                json!({"action": "accept", "content": with_defaults(filled.content, &form.schema)})
            }
            Answer::Deny { .. } => json!({"action": "decline"}),
            _ => cancelled(),
        };
        match asker {
            Asker::Request { id, .. } => self.respond(scheduler, &id, Response::Result(result)),
            Asker::Input { call, key } => self.add_input(call, &key, result),
        }
        self.advance_calls(scheduler);
    }

    /// Cancels those that a call which has just ended was the reason for.
    pub(super) fn drop_forms_of(&mut self, scheduler: &mut Scheduler, ended: Id) {
        let was_last = self.calls.is_empty();
        let is_its = |form: &mut Form| match form.asker {
            Asker::Request { is_for_call, .. } => is_for_call && was_last,
            Asker::Input { call, .. } => call == ended,
        };
        for form in Vec::from_iter(self.forms.open.extract_if(.., is_its)) {
            if let Asker::Request { id, .. } = form.asker {
                self.respond(scheduler, &id, Response::Result(cancelled()));
            }
        }
    }

    /// The server has cancelled its request with this id, and wants no response.
    pub(super) fn withdraw_form(&mut self, scheduler: &mut Scheduler, request: &Value) {
        let is_it = |form: &Form| matches!(&form.asker, Asker::Request { id, .. } if id == request);
        self.forms.open.retain(|form| !is_it(form));
        self.advance_calls(scheduler);
    }
}

/// A field that was left out gets its schema's `default`, or else stays out.
fn with_defaults(mut content: serde_json::Map<String, Value>, schema: &Value) -> Value {
    content.retain(|_, value| !value.is_null());
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        if !field["default"].is_null() {
            content.entry(name).or_insert(field["default"].clone());
        }
    }
    content.into()
}
