//! The host's control requests. Each gets exactly one response, and never a false success.

use super::initialize::{apply, describe_session};
use crate::config::Options;
use crate::frame::Error;
use crate::kernel::{Reply, Request, Ticket};

use crate::model::provider::Provider;
use crate::permission::PermissionUpdate;
use crate::prelude::*;
use crate::surface::Cx;
use crate::surface::common::client::SessionClient;
use crate::util::text::head;

pub(super) fn respond(cx: &mut Cx, id: &Value, outcome: Result<Value, String>) {
    let response = match outcome {
        Ok(response) => json!({"subtype": "success", "request_id": id, "response": response}),
        Err(why) => json!({"subtype": "error", "request_id": id, "error": head(&why, 4000)}),
    };
    cx.console
        .json(&json!({"type": "control_response", "response": response}));
}

pub(super) struct Controls {
    /// The flags, with the changes that `set_*` requests have made.
    options: Options,
    /// The fields of every `initialize` so far, the later over the earlier.
    fields: serde_json::Map<String, Value>,
    /// A host whose hooks or settings were refused must not get turns without them.
    refusal: Option<String>,
    pending: BTreeMap<Ticket, (Value, Pending)>,
}

enum Pending {
    Initialize(serde_json::Map<String, Value>),
    Set(Box<Options>),
    Status,
    Switch,
}

impl Controls {
    pub(super) fn new(options: Options) -> Controls {
        Controls {
            options,
            fields: serde_json::Map::new(),
            refusal: None,
            pending: BTreeMap::new(),
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    /// Later lines must see the change, so they wait for it.
    pub(super) fn is_reconfiguring(&self) -> bool {
        self.pending
            .last_key_value()
            .is_some_and(|(_, (_, pending))| {
                matches!(pending, Pending::Initialize(_) | Pending::Set(_))
            })
    }

    pub(super) fn refusal(&self) -> Option<Error> {
        self.refusal.as_ref().map(|why| {
            Error::invalid(format!(
                "the prompt is refused, because initialize failed: {why}"
            ))
        })
    }

    pub(super) fn serve(
        &mut self,
        cx: &mut Cx,
        client: &SessionClient,
        id: Value,
        request: &Value,
    ) {
        match self.plan(cx, &client.session, request) {
            Ok(Plan::Ask(ask, pending)) => drop(
                self.pending
                    .insert(cx.kernel.request(cx.scheduler, ask), (id, pending)),
            ),
            Ok(Plan::Answer(response)) => respond(cx, &id, Ok(response)),
            Err(error) => {
                if request["subtype"] == "initialize" {
                    self.refusal = Some(error.message.clone());
                }
                respond(cx, &id, Err(error.message));
            }
        }
    }

    fn plan(&self, cx: &mut Cx, session: &str, request: &Value) -> Result<Plan, Error> {
        let text = |key: &str| {
            request[key]
                .as_str()
                .map(String::from)
                .ok_or_else(|| Error::invalid(format!("the request needs {key}, a string")))
        };
        let reconfigure = |options: &Options, fields| {
            Ok::<_, Error>(Request::Reconfigure {
                session: session.into(),
                options: Box::new(apply(options, fields)?),
            })
        };
        let set = |options: Options| {
            Ok(Plan::Ask(
                reconfigure(&options, &self.fields)?,
                Pending::Set(Box::new(options)),
            ))
        };
        let servers = |switch: Option<(String, bool)>, pending| {
            Ok(Plan::Ask(
                Request::Servers {
                    session: session.into(),
                    switch,
                },
                pending,
            ))
        };
        match text("subtype")?.as_str() {
            "initialize" => {
                let mut fields = self.fields.clone();
                fields.extend(
                    request
                        .as_object()
                        .into_iter()
                        .flatten()
                        .filter(|(_, value)| !value.is_null())
                        .map(|(key, value)| (key.clone(), value.clone())),
                );
                Ok(Plan::Ask(
                    reconfigure(&self.options, &fields)?,
                    Pending::Initialize(fields),
                ))
            }
            "set_model" => {
                let model = if request["model"].is_null() {
                    None
                } else {
                    Some(text("model")?).filter(|model| !matches!(model.trim(), "" | "default"))
                };
                set(Options {
                    model,
                    ..self.options.clone()
                })
            }
            "set_max_thinking_tokens" => {
                let budget = Option::<u64>::deserialize(&request["max_thinking_tokens"])
                    .map_err(Error::invalid)?;
                let has_budgets = matches!(
                    &cx.kernel.profile(session)?.choice.provider,
                    Provider::Remote(endpoint) if endpoint.api.name == "anthropic"
                );
                if budget.is_some() && !has_budgets {
                    return Err(Error::invalid(
                        "only the Anthropic API takes a thinking budget; use --effort",
                    ));
                }
                set(Options {
                    max_thinking_tokens: budget,
                    thinking: None,
                    ..self.options.clone()
                })
            }
            "set_permission_mode" => {
                cx.kernel.update_permissions(
                    cx.scheduler,
                    session,
                    vec![PermissionUpdate::Mode(text("mode")?)],
                )?;
                Ok(Plan::Answer(
                    json!({"mode": cx.kernel.policy(session)?.mode.name()}),
                ))
            }
            "get_context_usage" => {
                let (context, model) = (
                    cx.kernel.context(session)?,
                    &cx.kernel.profile(session)?.choice.model,
                );
                Ok(Plan::Answer(json!({
                    "totalTokens": context.used,
                    "maxTokens": context.window,
                    "percentage": context.used.saturating_mul(100) / context.window.max(1),
                    "autoCompactThreshold": context.trigger,
                    "categories": [{"name": "Conversation", "tokens": context.used}],
                    "model": model,
                })))
            }
            "mcp_status" => servers(None, Pending::Status),
            "mcp_reconnect" => servers(Some((text("serverName")?, true)), Pending::Switch),
            "mcp_toggle" => {
                let enabled = request["enabled"]
                    .as_bool()
                    .ok_or_else(|| Error::invalid("the request needs enabled, true or false"))?;
                servers(Some((text("serverName")?, enabled)), Pending::Switch)
            }
            other => Err(Error::invalid(format!(
                "bingo does not support the control request {other}"
            ))),
        }
    }

    pub(super) fn handle_reply(
        &mut self,
        cx: &mut Cx,
        client: &SessionClient,
        ticket: Ticket,
        reply: Result<Reply, Error>,
    ) {
        let Some((id, pending)) = self.pending.remove(&ticket) else {
            return;
        };
        if matches!(pending, Pending::Initialize(_)) {
            self.refusal = reply.as_ref().err().map(|error| error.message.clone());
        }
        let response = reply.and_then(|reply| match (pending, reply) {
            (Pending::Initialize(fields), _) => {
                self.fields = fields;
                describe_session(cx, &client.session)
            }
            (Pending::Set(options), _) => {
                self.options = *options;
                Ok(json!({"model": cx.kernel.profile(&client.session)?.choice.model}))
            }
            (Pending::Status, Reply::Servers(servers)) => Ok(json!({"mcpServers": servers})),
            (Pending::Status | Pending::Switch, _) => Ok(json!({})),
        });
        respond(cx, &id, response.map_err(|error| error.message));
    }
}

enum Plan {
    Answer(Value),
    Ask(Request, Pending),
}
