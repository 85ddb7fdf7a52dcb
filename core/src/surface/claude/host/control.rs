//! The host's control requests. Each gets exactly one response, and never a false success.
//!
//! [`Controls::plan`] has a line for each kind. One that the kernel must work on is kept as
//! [`Pending`], and gets its response from [`Controls::handle_reply`].

use super::initialize;
use super::setup::{ServerChanges, Setup};
use crate::config::{Options, Run};
use crate::frame::Error;
use crate::kernel::{Reply, Request, ServerSwitch, Ticket};
use crate::mcp::ServerStatus;
use crate::model::provider::Provider;
use crate::permission::PermissionUpdate;
use crate::prelude::*;
use crate::surface::Cx;
use crate::surface::claude::compat;
use crate::surface::claude::uuids::is_prompt_with;
use crate::util::text::head;

/// An error may quote the request, and the line must stay short.
const ERROR_BYTES: usize = 4000;
/// A host turns `rewind_files` on with this.
const CHECKPOINTING: &str = "CLAUDE_CODE_ENABLE_SDK_FILE_CHECKPOINTING";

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
    setup: Setup,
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
    Initialize(Box<Setup>),
    /// `set_model` or `set_max_thinking_tokens`.
    Set(Box<Setup>),
    /// `apply_flag_settings`, with the mode that it names.
    Settings(Box<Setup>, Option<String>),
    /// `mcp_set_servers`, until the session has the new set.
    Servers(Box<Setup>, ServerChanges),
    /// The same, until they have connected.
    Connecting(ServerChanges),
    /// `mcp_status`.
    Status,
    /// `rewind_files`, and whether it is a dry run.
    Rewind(bool),
    /// `initialize` again, while the session gets the title that it gave.
    Titled,
    /// One whose response is empty.
    Done,
}

impl Controls {
    pub(super) fn new(run: &Run, options: Options) -> Controls {
        Controls {
            takes_commands: compat::takes_commands(run, &options),
            setup: Setup::new(options),
            refusal: None,
            pending: BTreeMap::new(),
        }
    }

    /// All that the host has configured, for a session that takes this one's place.
    pub(super) fn options(&self) -> Result<Options, Error> {
        self.setup.options()
    }

    pub(super) fn forwards_subagent_text(&self) -> bool {
        *self.setup.fields.get("forwardSubagentText") == true
    }

    /// Whether every request has had its response.
    pub(super) fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    /// Later lines must see a change, so they wait for it. That makes it the last request.
    pub(super) fn is_reconfiguring(&self) -> bool {
        let last = self.pending.values().next_back();
        last.is_some_and(|(_, it)| it.setup().is_some() || matches!(it, Pending::Rewind(_)))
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
        let plan = self.plan(cx, session, request);
        if let Err(error) = &plan
            && request["subtype"] == "initialize"
        {
            self.refusal = Some(error.message.clone());
        }
        self.follow(cx, id, plan);
    }

    fn follow(&mut self, cx: &mut Cx, id: Value, plan: Result<Plan, Error>) {
        match plan {
            Ok(Plan::Answer(response)) => respond(cx, &id, Ok(response)),
            Ok(Plan::Ask(ask, pending)) => {
                let ticket = cx.kernel.request(cx.scheduler, ask);
                self.pending.insert(ticket, (id, pending));
            }
            Err(error) => respond(cx, &id, Err(error.message)),
        }
    }

    fn plan(&self, cx: &mut Cx, session: &str, request: &Value) -> Result<Plan, Error> {
        match string(request, "subtype")? {
            "initialize" => self.initialize(session, request),
            "set_model" => self.set_model(session, request),
            "set_max_thinking_tokens" => self.set_max_thinking_tokens(cx, session, request),
            "set_permission_mode" => set_permission_mode(cx, session, request),
            "apply_flag_settings" => self.apply_flag_settings(session, &request["settings"]),
            "get_context_usage" => get_context_usage(cx, session),
            "mcp_status" => Ok(report_servers(session, Pending::Status)),
            "mcp_reconnect" => switch_server(session, request, true),
            "mcp_toggle" => switch_server(session, request, boolean(request, "enabled")?),
            "mcp_set_servers" => self.mcp_set_servers(session, &request["servers"]),
            "mcp_message" => deliver(session, request),
            "rename_session" => Ok(rename(session, string(request, "title")?, Pending::Done)),
            "rewind_files" => rewind_files(cx, session, request),
            "seed_read_state" | "reload_output_styles" | "set_color" => Ok(Plan::Answer(json!({}))),
            other => Err(Error::invalid(format!(
                "bingo does not support the control request {other}"
            ))),
        }
    }

    fn initialize(&self, session: &str, request: &Value) -> Result<Plan, Error> {
        let mut setup = self.setup.clone();
        setup.fields = setup.fields.merged_with(request);
        reconfigure(session, setup, Pending::Initialize)
    }

    fn set_model(&self, session: &str, request: &Value) -> Result<Plan, Error> {
        let mut setup = self.setup.clone();
        setup.set_model(&request["model"])?;
        reconfigure(session, setup, Pending::Set)
    }

    fn apply_flag_settings(&self, session: &str, settings: &Value) -> Result<Plan, Error> {
        let mut setup = self.setup.clone();
        setup.change_settings(settings)?;
        let mode = settings["permissions"]["defaultMode"].as_str();
        reconfigure(session, setup, |setup| {
            Pending::Settings(setup, mode.map(String::from))
        })
    }

    fn mcp_set_servers(&self, session: &str, servers: &Value) -> Result<Plan, Error> {
        let mut setup = self.setup.clone();
        let changes = setup.set_servers(servers)?;
        reconfigure(session, setup, |setup| Pending::Servers(setup, changes))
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
        let mut setup = self.setup.clone();
        setup.flags.max_thinking_tokens = budget;
        setup.flags.thinking = None;
        reconfigure(session, setup, Pending::Set)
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
        let plan = reply.and_then(|reply| self.commit(cx, session, pending, reply));
        self.follow(cx, id, plan);
    }

    /// Keeps the change that the kernel has accepted, and says what follows.
    fn commit(
        &mut self,
        cx: &mut Cx,
        session: &str,
        pending: Pending,
        reply: Reply,
    ) -> Result<Plan, Error> {
        if let Some(setup) = pending.setup() {
            self.setup = setup.clone();
        }
        let response = match (pending, reply) {
            (Pending::Initialize(_), _) if let Some(title) = self.first_title(cx, session) => {
                return Ok(rename(session, title, Pending::Titled));
            }
            (Pending::Initialize(_) | Pending::Titled, _) => {
                initialize::describe_session(cx, session, self.takes_commands)?
            }
            (Pending::Set(_), _) => json!({"model": cx.kernel.profile(session)?.choice.model}),
            // A flag or an earlier switch would beat it as a setting.
            (Pending::Settings(_, Some(mode)), _) => switch_mode(cx, session, &mode)?,
            (Pending::Servers(_, changes), _) => {
                return Ok(report_servers(session, Pending::Connecting(changes)));
            }
            (Pending::Connecting(mut changes), Reply::Servers(servers)) => {
                self.setup.add_failures(&mut changes, servers);
                json!(changes)
            }
            (Pending::Status, Reply::Servers(servers)) => {
                json!({"mcpServers": Value::from_iter(servers.into_iter().map(status_entry))})
            }
            (Pending::Rewind(true), Reply::Rewound(it)) => json!({
                "canRewind": true,
                "filesChanged": it.files,
                "insertions": it.insertions,
                "deletions": it.deletions,
            }),
            (Pending::Rewind(_), _) => json!({"canRewind": true}),
            _ => json!({}),
        };
        Ok(Plan::Answer(response))
    }

    /// The title of `initialize`, for a new session. One that is resumed keeps its own.
    fn first_title(&self, cx: &Cx, session: &str) -> Option<&str> {
        let state = cx.kernel.state(session).ok()?;
        let is_new = state.items.is_empty() && state.summary.title.is_none();
        let title = self.setup.fields.get("title").as_str();
        title.filter(|title| is_new && !title.trim().is_empty())
    }
}

impl Pending {
    /// What the host will have configured, if it asks for a change.
    fn setup(&self) -> Option<&Setup> {
        match self {
            Pending::Initialize(setup)
            | Pending::Set(setup)
            | Pending::Settings(setup, _)
            | Pending::Servers(setup, _) => Some(setup),
            _ => None,
        }
    }
}

fn reconfigure(
    session: &str,
    setup: Setup,
    pending: impl FnOnce(Box<Setup>) -> Pending,
) -> Result<Plan, Error> {
    let ask = Request::Reconfigure {
        session: session.into(),
        options: Box::new(setup.options()?),
    };
    Ok(Plan::Ask(ask, pending(Box::new(setup))))
}

fn set_permission_mode(cx: &mut Cx, session: &str, request: &Value) -> Result<Plan, Error> {
    switch_mode(cx, session, string(request, "mode")?).map(Plan::Answer)
}

fn switch_mode(cx: &mut Cx, session: &str, mode: &str) -> Result<Value, Error> {
    let updates = vec![PermissionUpdate::Mode(mode.into())];
    cx.kernel
        .update_permissions(cx.scheduler, session, updates)?;
    Ok(json!({"mode": cx.kernel.policy(session)?.mode.name()}))
}

fn rename(session: &str, title: &str, pending: Pending) -> Plan {
    let (session, title) = (session.into(), title.into());
    Plan::Ask(Request::Rename { session, title }, pending)
}

fn rewind_files(cx: &Cx, session: &str, request: &Value) -> Result<Plan, Error> {
    if !cx.kernel.environment().is_on(CHECKPOINTING)? {
        let why = format!("file checkpoints are off: set {CHECKPOINTING}=true");
        return Err(Error::invalid(why));
    }
    let uuid = string(request, "user_message_id")?;
    let mut items = cx.kernel.state(session)?.items.iter();
    let Some(prompt) = items.rfind(|it| is_prompt_with(it, uuid)) else {
        return Err(Error::invalid(format!("the session has no prompt {uuid}")));
    };
    let is_trial = !request["dry_run"].is_null() && boolean(request, "dry_run")?;
    let ask = Request::Rewind {
        session: session.into(),
        prompt: prompt.id.clone(),
        is_trial,
    };
    Ok(Plan::Ask(ask, Pending::Rewind(is_trial)))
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

fn report_servers(session: &str, pending: Pending) -> Plan {
    let ask = Request::Servers {
        session: session.into(),
        switch: None,
    };
    Plan::Ask(ask, pending)
}

/// A server's entry in the answer to `mcp_status`.
fn status_entry(server: ServerStatus) -> Value {
    let tools = Value::from_iter(server.tools.iter().map(|name| json!({"name": name})));
    let mut entry = json!({"name": server.name, "status": server.state, "tools": tools});
    if let Some(why) = server.failure {
        entry["error"] = why.into();
    }
    let info = server.info;
    if info.is_object() {
        entry["serverInfo"] = json!({"name": info["name"], "version": info["version"]});
    }
    entry
}

/// What a server inside the host sends of its own accord.
fn deliver(session: &str, request: &Value) -> Result<Plan, Error> {
    let ask = Request::ServerMessage {
        session: session.into(),
        server: string(request, "server_name")?.into(),
        message: request["message"].clone(),
    };
    Ok(Plan::Ask(ask, Pending::Done))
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
    Ok(Plan::Ask(ask, Pending::Done))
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
