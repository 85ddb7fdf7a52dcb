//! Maps each method onto the kernel's requests, and their replies onto its result.

use super::connection::{Responder, refusal};
use super::list::{self, Cursor};
use super::session::Session;
use super::{Agent, State, absolute, content};
use crate::VERSION;
use crate::config::Options;
use crate::frame::{CloseReason, Code, Error, InterruptReason, SessionState};
use crate::kernel::{self, Open, Plans, Reply, Request, Selector};
use crate::prelude::*;
use crate::surface::Cx;
use crate::surface::common::jsonrpc::{self, RpcError, parse_params};
use crate::util::text::head;

/// The only version that is spoken, whichever the editor names.
const PROTOCOL: u64 = 1;

/// A request that the kernel is working on.
pub(super) struct Waiting {
    /// `None` for one that the editor did not make.
    responder: Option<Responder>,
    /// The editor's name for the session that it is about.
    session: Option<String>,
    then: Then,
}

/// What is made of the kernel's reply.
enum Then {
    Open {
        place: SessionParams,
        replays: bool,
    },
    List(Cursor),
    Close,
    Delete,
    ShowOptions,
    /// The servers have settled, so their prompts are known.
    ShowCommands,
}

/// What a call comes to.
enum Served {
    Now(Value),
    Later(Request, Then),
    /// A prompt for the session with this id, which responds when its turn ends.
    Prompt(String, kernel::Action),
}

/// Where a session is to work, and with what.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SessionParams {
    cwd: String,
    mcp_servers: Option<Vec<Value>>,
    additional_directories: Option<Vec<String>>,
}

impl Waiting {
    /// The session whose later requests must wait for it.
    pub(super) fn holds_up(&self) -> Option<&str> {
        self.session
            .as_deref()
            .filter(|_| !matches!(self.then, Then::ShowCommands))
    }

    pub(super) fn is_owed(&self) -> bool {
        self.responder.is_some()
    }

    pub(super) fn is_opening(&self) -> bool {
        matches!(self.then, Then::Open { .. })
    }
}

impl Agent {
    pub(super) fn serve(&mut self, cx: &mut Cx, responder: Responder, request: jsonrpc::Request) {
        let session = request.params["sessionId"].as_str().map(String::from);
        match self.call(cx, &request.method, request.params) {
            Ok(Served::Later(request, then)) => self.ask(
                cx,
                request,
                Waiting {
                    responder: Some(responder),
                    session,
                    then,
                },
            ),
            Ok(Served::Prompt(id, action)) => {
                if let Some(session) = self.sessions.get_mut(&id) {
                    session.add_prompt(responder, action);
                }
            }
            Ok(Served::Now(result)) => self.connection.respond(cx, responder, Ok(result)),
            Err(error) => self.connection.respond(cx, responder, Err(error)),
        }
    }

    fn ask(&mut self, cx: &mut Cx, request: Request, waiting: Waiting) {
        self.waiting
            .insert(cx.kernel.request(cx.scheduler, request), waiting);
    }

    fn call(&mut self, cx: &mut Cx, method: &str, params: Value) -> Result<Served, RpcError> {
        let text = |key: &str| {
            let wrong = || RpcError::invalid_params(format!("{method} needs {key}, a string"));
            params[key].as_str().ok_or_else(wrong)
        };
        let served = match method {
            _ if !matches!(self.state, State::Serving) => Err(Error::new(
                Code::SessionClosed,
                "the agent is shutting down",
            )),
            "initialize" => self.initialize(&params),
            "session/new" => self.open(Selector::New { key: None }, parse_params(params)?, false),
            "session/load" | "session/resume" => {
                let selector = Selector::Existing(text("sessionId")?.into());
                self.open(selector, parse_params(params)?, method == "session/load")
            }
            "session/list" => list::request(parse_params(params)?)
                .map(|(request, from)| Served::Later(request, Then::List(from))),
            "session/close" => self.session(text("sessionId")?).map(close),
            "session/delete" => Ok(self.delete(text("sessionId")?)),
            "session/prompt" => self
                .session(text("sessionId")?)
                .and_then(|it| prompt(cx, it, &params["prompt"])),
            "session/cancel" => self
                .session(text("sessionId")?)
                .map(|it| it.cancel(cx))
                .map(|()| Served::Now(json!({}))),
            "session/set_mode" => {
                let (name, mode) = (text("sessionId")?, text("modeId")?);
                self.session(name)
                    .and_then(|it| it.set_mode(cx, mode))
                    .map(|()| Served::Now(json!({})))
            }
            "session/set_config_option" => {
                let (name, option, value) = (text("sessionId")?, text("configId")?, text("value")?);
                self.session(name)
                    .and_then(|it| set_option(cx, it, option, value))
            }
            _ => return Err(RpcError::method_not_found(method)),
        };
        served.map_err(refusal)
    }

    /// An open one, by its id or by the editor's name for it.
    fn session(&mut self, name: &str) -> Result<&mut Session, Error> {
        let unknown = || {
            Error::new(
                Code::SessionNotFound,
                format!("no session {} is open", head(name, 200)),
            )
        };
        self.sessions
            .values_mut()
            .find(|it| it.name == name || it.id == name)
            .ok_or_else(unknown)
    }

    fn initialize(&mut self, params: &Value) -> Result<Served, Error> {
        if !params["protocolVersion"].is_number() {
            return Err(Error::invalid("initialize needs protocolVersion, a number"));
        }
        self.questions.meet(params);
        Ok(Served::Now(json!({
            "protocolVersion": PROTOCOL,
            "agentInfo": {"name": "bingo", "version": VERSION},
            "authMethods": [],
            "agentCapabilities": {
                "loadSession": true,
                "promptCapabilities": {"image": true, "audio": false, "embeddedContext": true},
                "mcpCapabilities": {"http": true, "sse": true},
                "sessionCapabilities": {
                    "list": {},
                    "resume": {},
                    "close": {},
                    "delete": {},
                    "additionalDirectories": {},
                },
            },
        })))
    }

    fn open(
        &self,
        selector: Selector,
        place: SessionParams,
        replays: bool,
    ) -> Result<Served, Error> {
        let open = Open {
            selector,
            options: place.apply(self.options.clone(), &self.options)?,
            title: None,
            fork: None,
            is_served: true,
            keeps_directory: false,
            client: kernel::Client {
                wants_deltas: true,
                takes_task_turns: false,
                approves_plans: Plans::FromTheStart,
            },
            follows: None,
            copy: None,
        };
        Ok(Served::Later(
            Request::Open(Box::new(open)),
            Then::Open { place, replays },
        ))
    }

    fn delete(&mut self, name: &str) -> Served {
        let session = self
            .session(name)
            .map_or(name.into(), |it| it.prepare_to_close());
        Served::Later(Request::Delete { session }, Then::Delete)
    }

    /// Responds to the request that waited for this reply.
    pub(super) fn finish(&mut self, cx: &mut Cx, waiting: Waiting, reply: Result<Reply, Error>) {
        let mut name = waiting.session;
        let mut opened = None;
        let outcome = match (waiting.then, reply) {
            (Then::Open { place, replays }, Ok(Reply::Opened(snapshot))) => {
                opened = Some(snapshot.summary.id.clone());
                self.opened(cx, &snapshot, &mut name, (place, replays))
            }
            (Then::List(from), Ok(Reply::Listed(listed))) => Ok(list::page(cx, listed, &from)),
            (Then::Delete, Err(error)) if error.code == Code::SessionNotFound => Ok(json!({})),
            (Then::ShowOptions | Then::ShowCommands, Ok(_)) => {
                let session = self.session(name.as_deref().unwrap_or_default());
                session.map(|it| json!({"configOptions": it.show_menus(cx)}))
            }
            (_, reply) => reply.map(|_| json!({})),
        };
        if let Some(responder) = waiting.responder {
            self.connection
                .respond(cx, responder, outcome.map_err(refusal));
        }
        // Editors drop what comes for a session before they have been told of it.
        if let Some(session) = opened.and_then(|id| self.sessions.get_mut(&id)) {
            session.show_menus(cx);
            let request = Request::Servers {
                session: session.id.clone(),
                switch: None,
            };
            self.ask(
                cx,
                request,
                Waiting {
                    responder: None,
                    session: name,
                    then: Then::ShowCommands,
                },
            );
        }
    }

    /// `name` is what the editor has asked for, and becomes the id of a new session.
    fn opened(
        &mut self,
        cx: &mut Cx,
        snapshot: &SessionState,
        name: &mut Option<String>,
        (place, replays): (SessionParams, bool),
    ) -> Result<Value, Error> {
        let id = &snapshot.summary.id;
        // It keeps its directory and its turn, and takes the servers that the editor has now.
        if self.sessions.contains_key(id) {
            let current = cx.kernel.options(id)?;
            let options = Options {
                cwd: current.cwd.clone(),
                ..place.apply(current.clone(), &self.options)?
            };
            let request = Request::Reconfigure {
                session: id.clone(),
                options: Box::new(options),
            };
            self.ask(
                cx,
                request,
                Waiting {
                    responder: None,
                    session: name.clone(),
                    then: Then::ShowOptions,
                },
            );
        }
        let is_new = name.is_none();
        let session = self
            .sessions
            .entry(id.clone())
            .or_insert_with(|| Session::new(cx, id));
        let mut result = session.introduce(cx, name.get_or_insert(id.clone()), snapshot, replays);
        if is_new {
            result["sessionId"] = id.as_str().into();
        }
        Ok(result)
    }
}

impl SessionParams {
    fn apply(&self, mut options: Options, flags: &Options) -> Result<Options, Error> {
        options.cwd = Some(absolute(&self.cwd)?);
        options.add_dirs.clone_from(&flags.add_dirs);
        for directory in self.additional_directories.iter().flatten() {
            options.add_dirs.push(absolute(directory)?);
        }
        let servers = self.mcp_servers.iter().flatten().map(server);
        options.changed.literal_servers = servers.collect::<Result<_, _>>()?;
        Ok(options)
    }
}

/// An editor's server as an entry of `mcpServers`, with its name.
fn server(given: &Value) -> Result<(String, Value), Error> {
    let name = given["name"]
        .as_str()
        .ok_or_else(|| Error::invalid("an MCP server needs a name"))?;
    let pairs = |key: &str| {
        let list = given[key].as_array().into_iter().flatten();
        Value::from_iter(
            list.map(|it| (it["name"].as_str().unwrap_or_default(), it["value"].clone())),
        )
    };
    let mut entry = json!({"env": pairs("env"), "headers": pairs("headers")});
    for key in ["type", "command", "args", "url"]
        .into_iter()
        .filter(|it| !given[it].is_null())
    {
        entry[key] = given[key].clone();
    }
    Ok((name.into(), entry))
}

fn close(session: &mut Session) -> Served {
    let (reason, interrupt) = (CloseReason::Client, InterruptReason::Shutdown);
    Served::Later(
        Request::Close {
            session: session.prepare_to_close(),
            reason,
            interrupt,
        },
        Then::Close,
    )
}

fn prompt(cx: &Cx, session: &mut Session, blocks: &Value) -> Result<Served, Error> {
    session.check_room()?;
    let takes_commands = cx.kernel.profile(&session.id)?.takes_commands;
    Ok(Served::Prompt(
        session.id.clone(),
        content::action(blocks, takes_commands)?,
    ))
}

fn set_option(
    cx: &mut Cx,
    session: &mut Session,
    option: &str,
    value: &str,
) -> Result<Served, Error> {
    if option == "mode" {
        session.set_mode(cx, value)?;
        return Ok(Served::Now(
            json!({"configOptions": session.show_menus(cx)}),
        ));
    }
    let options = Box::new(session.menus.choose(cx, &session.id, option, value)?);
    Ok(Served::Later(
        Request::Reconfigure {
            session: session.id.clone(),
            options,
        },
        Then::ShowOptions,
    ))
}
