//! The host's control requests. Each gets exactly one response, and never a false success.
//!
//! [`Controls::plan`] has a line for each kind. One that the kernel must work on is kept as
//! [`Pending`], and gets its response from [`Controls::handle_reply`].

use super::initialize::{self, Fields};
use crate::config::{Options, Run};
use crate::frame::Error;
use crate::kernel::{Reply, Request, ServerSwitch, Ticket};
use crate::model::provider::Provider;
use crate::permission::PermissionUpdate;
use crate::prelude::*;
use crate::surface::Cx;
use crate::surface::claude::compat;
use crate::util::text::head;

/// An error may quote the request, and the line must stay short.
const ERROR_BYTES: usize = 4000;

/// Writes the response to a control request.
pub(super) fn respond(cx: &mut Cx, id: &Value, outcome: Result<Value, String>) {
    let response = match outcome {
        Ok(response) => json!({"subtype": "success", "request_id": id, "response": response}),
        Err(why) => json!({"subtype": "error", "request_id": id, "error": head(&why, ERROR_BYTES)}),
    };
    let line = json!({"type": "control_response", "response": response});
    cx.console.json(&line);
}

/// What the host has configured, and the requests that wait for the kernel.
pub(super) struct Controls {
    /// See [`compat::takes_commands`].
    pub takes_commands: bool,
    /// The flags, with the changes that `set_*` requests have made.
    options: Options,
    /// What `initialize` adds to them. It is kept apart, so that a second one can replace a field.
    fields: Fields,
    /// Why the last `initialize` failed, if it did.
    refusal: Option<String>,
    /// Each with the host's id for it, by the kernel's ticket.
    pending: BTreeMap<Ticket, (Value, Pending)>,
}

/// How a control request is served.
enum Plan {
    /// At once, with this response.
    Answer(Value),
    /// By a request to the kernel.
    Ask(Request, Pending),
}

/// What to do with the kernel's reply. A change is kept only if the kernel has accepted it.
enum Pending {
    Initialize(Fields),
    /// `set_model` or `set_max_thinking_tokens`.
    Set(Box<Options>),
    /// `mcp_status`.
    Status,
    /// `mcp_reconnect` or `mcp_toggle`.
    Switch,
}

impl Controls {
    pub(super) fn new(run: &Run, options: Options) -> Controls {
        Controls {
            takes_commands: compat::takes_commands(run, &options),
            options,
            fields: Fields::default(),
            refusal: None,
            pending: BTreeMap::new(),
        }
    }

    /// All that the host has configured, for a session that takes this one's place.
    pub(super) fn options(&self) -> Result<Options, Error> {
        self.fields.apply(&self.options)
    }

    pub(super) fn forwards_subagent_text(&self) -> bool {
        *self.fields.get("forwardSubagentText") == true
    }

    /// Whether every request has had its response.
    pub(super) fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    /// Later lines must see a change, so they wait for it. That makes it the last request.
    pub(super) fn is_reconfiguring(&self) -> bool {
        let last = self.pending.values().next_back();
        matches!(last, Some((_, Pending::Initialize(_) | Pending::Set(_))))
    }

    /// A host whose hooks or settings were refused must not get turns without them. One that sent
    /// no `initialize` at all passes.
    pub(super) fn check_initialized(&self) -> Result<(), Error> {
        match &self.refusal {
            Some(why) => Err(Error::invalid(format!(
                "the prompt is refused, because initialize failed: {why}"
            ))),
            None => Ok(()),
        }
    }

    /// Responds to a request, or asks the kernel for what the response needs.
    pub(super) fn serve(&mut self, cx: &mut Cx, session: &str, id: Value, request: &Value) {
        match self.plan(cx, session, request) {
            Ok(Plan::Answer(response)) => respond(cx, &id, Ok(response)),
            Ok(Plan::Ask(ask, pending)) => {
                let ticket = cx.kernel.request(cx.scheduler, ask);
                self.pending.insert(ticket, (id, pending));
            }
            Err(error) => {
                if request["subtype"] == "initialize" {
                    self.refusal = Some(error.message.clone());
                }
                respond(cx, &id, Err(error.message));
            }
        }
    }

    fn plan(&self, cx: &mut Cx, session: &str, request: &Value) -> Result<Plan, Error> {
        match string(request, "subtype")? {
            "initialize" => self.initialize(session, request),
            "set_model" => self.set_model(session, request),
            "set_max_thinking_tokens" => self.set_max_thinking_tokens(cx, session, request),
            "set_permission_mode" => set_permission_mode(cx, session, request),
            "get_context_usage" => get_context_usage(cx, session),
            "mcp_status" => Ok(mcp_status(session)),
            "mcp_reconnect" => switch_server(session, request, true),
            "mcp_toggle" => switch_server(session, request, boolean(request, "enabled")?),
            "seed_read_state" | "reload_output_styles" | "set_color" => Ok(Plan::Answer(json!({}))),
            other => Err(Error::invalid(format!(
                "bingo does not support the control request {other}"
            ))),
        }
    }

    fn initialize(&self, session: &str, request: &Value) -> Result<Plan, Error> {
        let fields = self.fields.merged_with(request);
        let ask = reconfigure(session, &self.options, &fields)?;
        Ok(Plan::Ask(ask, Pending::Initialize(fields)))
    }

    /// No model, a blank one and `default` all drop the choice that a flag or a request had made.
    fn set_model(&self, session: &str, request: &Value) -> Result<Plan, Error> {
        let mut options = self.options.clone();
        options.model = None;
        if !request["model"].is_null() {
            let model = string(request, "model")?;
            if !matches!(model.trim(), "" | "default") {
                options.model = Some(model.into());
            }
        }
        options.changed.model = options.model.is_some();
        self.set(session, options)
    }

    fn set_max_thinking_tokens(
        &self,
        cx: &Cx,
        session: &str,
        request: &Value,
    ) -> Result<Plan, Error> {
        let budget =
            Option::<u64>::deserialize(&request["max_thinking_tokens"]).map_err(Error::invalid)?;
        let has_budgets = matches!(
            &cx.kernel.profile(session)?.choice.provider,
            Provider::Remote(endpoint) if endpoint.api.name == "anthropic"
        );
        if budget.is_some() && !has_budgets {
            return Err(Error::invalid(
                "only the Anthropic API takes a thinking budget; use --effort",
            ));
        }
        let mut options = self.options.clone();
        options.max_thinking_tokens = budget;
        options.thinking = None;
        self.set(session, options)
    }

    fn set(&self, session: &str, options: Options) -> Result<Plan, Error> {
        let ask = reconfigure(session, &options, &self.fields)?;
        Ok(Plan::Ask(ask, Pending::Set(Box::new(options))))
    }

    /// Responds to the request that waited for this reply.
    pub(super) fn handle_reply(
        &mut self,
        cx: &mut Cx,
        session: &str,
        ticket: Ticket,
        reply: Result<Reply, Error>,
    ) {
        let Some((id, pending)) = self.pending.remove(&ticket) else {
            return;
        };
        if matches!(pending, Pending::Initialize(_)) {
            self.refusal = reply.as_ref().err().map(|error| error.message.clone());
        }
        let response = match reply {
            Ok(reply) => self.commit(cx, session, pending, reply),
            Err(error) => Err(error),
        };
        respond(cx, &id, response.map_err(|error| error.message));
    }

    /// Keeps the change that the kernel has accepted, and gives the response.
    fn commit(
        &mut self,
        cx: &Cx,
        session: &str,
        pending: Pending,
        reply: Reply,
    ) -> Result<Value, Error> {
        match (pending, reply) {
            (Pending::Initialize(fields), _) => {
                self.fields = fields;
                initialize::describe_session(cx, session, self.takes_commands)
            }
            (Pending::Set(options), _) => {
                self.options = *options;
                Ok(json!({"model": cx.kernel.profile(session)?.choice.model}))
            }
            (Pending::Status, Reply::Servers(servers)) => Ok(json!({"mcpServers": servers})),
            (Pending::Status | Pending::Switch, _) => Ok(json!({})),
        }
    }
}

fn reconfigure(session: &str, options: &Options, fields: &Fields) -> Result<Request, Error> {
    Ok(Request::Reconfigure {
        session: session.into(),
        options: Box::new(fields.apply(options)?),
    })
}

fn set_permission_mode(cx: &mut Cx, session: &str, request: &Value) -> Result<Plan, Error> {
    let updates = vec![PermissionUpdate::Mode(string(request, "mode")?.into())];
    cx.kernel
        .update_permissions(cx.scheduler, session, updates)?;
    let mode = cx.kernel.policy(session)?.mode.name();
    Ok(Plan::Answer(json!({"mode": mode})))
}

fn get_context_usage(cx: &Cx, session: &str) -> Result<Plan, Error> {
    let context = cx.kernel.context(session)?;
    let model = &cx.kernel.profile(session)?.choice.model;
    let free = context.window.saturating_sub(context.used);
    Ok(Plan::Answer(json!({
        "totalTokens": context.used,
        "rawMaxTokens": context.window,
        "maxTokens": context.window,
        "percentage": context.used.saturating_mul(100) / context.window.max(1),
        "autoCompactThreshold": context.trigger,
        "categories": [
            {"name": "Conversation", "tokens": context.used, "color": "claude", "kind": "used"},
            {"name": "Free space", "tokens": free, "color": "inactive", "kind": "free"},
        ],
        "model": model,
        // The typings require these, and bingo does not count by them.
        "memoryFiles": [],
        "mcpTools": [],
        "agents": [],
        "gridRows": [],
    })))
}

fn mcp_status(session: &str) -> Plan {
    let ask = Request::Servers {
        session: session.into(),
        switch: None,
    };
    Plan::Ask(ask, Pending::Status)
}

/// Connects or disconnects the MCP server that the request names.
fn switch_server(session: &str, request: &Value, enabled: bool) -> Result<Plan, Error> {
    let server = string(request, "serverName")?;
    let ask = Request::Servers {
        session: session.into(),
        switch: Some(ServerSwitch {
            name: server.into(),
            enabled,
        }),
    };
    Ok(Plan::Ask(ask, Pending::Switch))
}

pub(super) fn string<'a>(request: &'a Value, key: &str) -> Result<&'a str, Error> {
    request[key]
        .as_str()
        .ok_or_else(|| Error::invalid(format!("the request needs {key}, a string")))
}

fn boolean(request: &Value, key: &str) -> Result<bool, Error> {
    request[key]
        .as_bool()
        .ok_or_else(|| Error::invalid(format!("the request needs {key}, true or false")))
}
