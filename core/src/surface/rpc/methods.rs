//! Maps each method onto the kernel's own requests and intents.
//!
//! A request, such as `session/open`, has the kernel's reply as its result. An intent, such as
//! `session/submit`, has an empty result at once, and its outcome follows as an `intentAck` frame.

use super::protocol::*;
use crate::VERSION;
use crate::config::Options;
use crate::frame::{Answerer, CloseReason, Code, Error, InterruptReason, Origin, Part};
use crate::kernel::{self, Action, Intent, Open, Reply, Request, Rewound, Submission};
use crate::model::catalog::MODELS;
use crate::model::provider::{Named, PROVIDERS, SCRIPT};
use crate::prelude::*;
use crate::surface::Cx;
use crate::tool;

/// The size of a page of history, unless the client gives one.
const PAGE_ITEMS: usize = 100;

/// What the methods remember between calls.
pub(super) struct Methods {
    /// The server's flags, which are the defaults of every session.
    pub options: Options,
    /// The providers that the settings named when the server started.
    pub providers: BTreeMap<String, Named>,
    /// Whether the client has asked for `gateway/event`.
    pub is_subscribed: bool,
    /// `None` until `initialize` has succeeded.
    client: Option<Client>,
}

/// What a call comes to.
pub(super) enum Served {
    Now(MethodResult),
    /// The kernel's reply is the result.
    Later {
        request: Request,
        /// The session that the request closes. Its last frames must wait for the response.
        closes: Option<String>,
    },
    /// An empty result, and then the server ends.
    Shutdown,
}

/// The result of any method. On the wire, only what a variant holds is seen.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum MethodResult {
    Empty(Empty),
    Welcome(Welcome),
    Opened(Opened),
    Sessions(Sessions),
    History(History),
    Catalog(Catalog),
    Rewound(Rewound),
}

pub(super) const EMPTY: MethodResult = MethodResult::Empty(Empty {});

impl From<Reply> for MethodResult {
    fn from(reply: Reply) -> MethodResult {
        match reply {
            Reply::Opened(snapshot) => MethodResult::Opened(Opened {
                session: snapshot.summary.id.clone(),
                snapshot,
            }),
            Reply::Listed(listed) => MethodResult::Sessions(Sessions {
                sessions: listed.into_iter().map(|listed| listed.summary).collect(),
            }),
            Reply::Page {
                items,
                has_more,
                generation,
            } => {
                let next = match items.first() {
                    Some(oldest) if has_more => Some(oldest.id.clone()),
                    _ => None,
                };
                MethodResult::History(History {
                    items,
                    next,
                    generation,
                })
            }
            Reply::Rewound(rewound) => MethodResult::Rewound(rewound),
            Reply::Removed(_) | Reply::Servers(_) | Reply::Done => EMPTY,
        }
    }
}

impl Methods {
    pub(super) fn new(options: Options) -> Methods {
        Methods {
            options,
            providers: BTreeMap::new(),
            is_subscribed: false,
            client: None,
        }
    }

    /// Refuses a method that comes before `initialize`. An unknown one passes, to be refused as
    /// unknown.
    pub(super) fn check_initialized(&self, method: &str) -> Result<(), Error> {
        if self.client.is_none() && method != "initialize" && METHODS.contains(&method) {
            return Err(Error::new(Code::NotInitialized, "call initialize first"));
        }
        Ok(())
    }

    pub(super) fn serve(&mut self, cx: &mut Cx, call: Call) -> Result<Served, Error> {
        match call {
            Call::Initialize(params) => self.initialize(params),
            Call::Shutdown(Empty {}) => Ok(Served::Shutdown),
            Call::Open(params) => Ok(self.open(params)),
            Call::List(params) => Ok(later(Request::List(params.filter.unwrap_or_default()))),
            Call::Close(params) => Ok(close(params)),
            Call::Delete(params) => Ok(delete(params)),
            Call::History(params) => Ok(history(params)),
            Call::Events(params) => Ok(events(params)),
            Call::Submit(params) => self.submit(cx, params),
            Call::Continue(it) => send_intent(cx, &it.session, it.intent, Action::CarryOn),
            Call::Interrupt(params) => interrupt(cx, params),
            Call::StopTask(it) => {
                send_intent(cx, &it.session, it.intent, Action::StopTask(it.task))
            }
            Call::Rewind(it) => Ok(later(Request::Rewind {
                session: it.session,
                prompt: it.prompt,
                is_trial: it.dry_run == Some(true),
            })),
            Call::Answer(params) => self.answer(cx, params),
            Call::Catalog(params) => Ok(self.catalog(params.kind)),
            Call::Subscribe(Empty {}) => {
                self.is_subscribed = true;
                Ok(Served::Now(EMPTY))
            }
        }
    }

    fn initialize(&mut self, Hello { client, protocol }: Hello) -> Result<Served, Error> {
        if protocol != PROTOCOL {
            let message = format!("bingo speaks protocol {PROTOCOL}, not {protocol}");
            return Err(Error::invalid(message));
        }
        self.client = Some(client);
        Ok(Served::Now(MethodResult::Welcome(Welcome {
            protocol,
            name: "bingo",
            version: VERSION,
            capabilities: Capabilities {
                methods: METHODS,
                notifications: &NOTIFICATIONS,
            },
        })))
    }

    fn open(&self, params: OpenParams) -> Served {
        let mut options = self.options.clone();
        let mut title = None;
        let selector = match params.selector {
            Selector::ById { id: name } | Selector::ByKey { key: name } => {
                kernel::Selector::Existing(name)
            }
            Selector::Latest { cwd } => {
                options.cwd = Some(cwd);
                kernel::Selector::Latest { or_new: false }
            }
            Selector::Create { spec } => {
                apply_spec(&mut options, &spec);
                title = spec.title;
                kernel::Selector::New { key: spec.key }
            }
        };
        later(Request::Open(Box::new(Open {
            selector,
            options,
            title,
            fork: None,
            is_served: true,
            keeps_directory: true,
            client: kernel::Client {
                wants_deltas: true,
                takes_task_turns: params.task_turns == Some(true),
                approves_plans: kernel::Plans::InPlanMode,
            },
            follows: None,
            copy: None,
        })))
    }

    fn submit(&self, cx: &mut Cx, params: SubmitParams) -> Result<Served, Error> {
        let Prompt::Text {
            text,
            images,
            origin,
        } = params.input;
        let mut parts = vec![Part::text(text)];
        for Image { media_type, data } in images.unwrap_or_default() {
            parts.push(Part::Image { media_type, data });
        }
        let Client { surface, .. } = self.client.clone().unwrap_or_default();
        let origin = origin.unwrap_or(Origin { surface });
        let action = Action::Submit(Submission {
            priority: params.priority.unwrap_or_default(),
            ..Submission::new(parts, origin)
        });
        send_intent(cx, &params.session, params.intent, action)
    }

    fn answer(&self, cx: &mut Cx, params: AnswerParams) -> Result<Served, Error> {
        let Client { name, surface } = self.client.clone().unwrap_or_default();
        let action = Action::Answer {
            interaction: params.interaction,
            answer: params.answer,
            by: Answerer::Client { name, surface },
            interrupts: false,
        };
        send_intent(cx, &params.session, params.intent, action)
    }

    fn catalog(&self, kind: CatalogKind) -> Served {
        let entries = match kind {
            CatalogKind::Models => self.model_entries(),
            CatalogKind::Providers => self.provider_entries(),
            CatalogKind::Tools => tool_entries(),
        };
        Served::Now(MethodResult::Catalog(Catalog { kind, entries }))
    }

    /// The models that bingo knows, then those that the settings give their providers.
    fn model_entries(&self) -> Vec<CatalogEntry> {
        let mut entries = Vec::new();
        for model in MODELS.iter().filter(|it| it.provider.is_some()) {
            let meta = json!({"provider": model.provider, "contextWindow": model.window});
            entries.push(entry(model.id, model.id, Some(meta)));
        }
        for (provider, named) in &self.providers {
            if let Some(id) = &named.model {
                entries.push(entry(id, id, Some(json!({"provider": provider}))));
            }
        }
        entries
    }

    /// The built-in providers, then those that only the settings name.
    fn provider_entries(&self) -> Vec<CatalogEntry> {
        let mut entries: Vec<CatalogEntry> = PROVIDERS
            .iter()
            .map(|builtin| entry(builtin.name, builtin.label, None))
            .collect();
        entries.push(entry(SCRIPT, "Scripted replies", None));
        for name in self.providers.keys() {
            if PROVIDERS.iter().all(|builtin| builtin.name != name) {
                entries.push(entry(name, name, None));
            }
        }
        entries
    }
}

/// Puts what a client says of a new session over the server's flags.
fn apply_spec(options: &mut Options, spec: &Spec) {
    options.cwd = Some(spec.cwd.clone());
    if let Some(provider) = &spec.provider {
        // The server's model was chosen for the server's provider.
        if options.provider.as_ref().is_some_and(|own| own != provider) {
            options.model = None;
        }
        options.provider = Some(provider.clone());
    }
    if let Some(model) = &spec.model {
        options.model = Some(model.clone());
    }
    if let Some(names) = &spec.tools {
        options.tools = Some(names.join(","));
    }
    if let Some(extra) = &spec.system_extra {
        options.append_system_prompt = Some(match &options.append_system_prompt {
            Some(flag) => format!("{flag}\n\n{extra}"),
            None => extra.clone(),
        });
    }
}

fn close(SessionParams { session }: SessionParams) -> Served {
    Served::Later {
        closes: Some(session.clone()),
        request: Request::Close {
            session,
            reason: CloseReason::Client,
            interrupt: InterruptReason::Shutdown,
        },
    }
}

fn delete(SessionParams { session }: SessionParams) -> Served {
    Served::Later {
        closes: Some(session.clone()),
        request: Request::Delete { session },
    }
}

fn history(params: HistoryParams) -> Served {
    let page = params.page.unwrap_or_default();
    later(Request::History {
        session: params.session,
        before: page.before,
        limit: page.limit.map_or(PAGE_ITEMS, usize::from),
    })
}

fn events(params: EventsParams) -> Served {
    later(Request::Events {
        session: params.session,
        since: params.since.unwrap_or(0),
    })
}

fn interrupt(cx: &mut Cx, params: InterruptParams) -> Result<Served, Error> {
    let turn = match params.scope {
        Scope::Head => None,
        Scope::Turn { turn } => Some(turn),
    };
    let drops_queue = params.drop_queue == Some(true);
    let action = Action::Interrupt { turn, drops_queue };
    send_intent(cx, &params.session, params.intent, action)
}

/// A request to the kernel that closes no session.
fn later(request: Request) -> Served {
    Served::Later {
        request,
        closes: None,
    }
}

fn send_intent(cx: &mut Cx, session: &str, id: String, action: Action) -> Result<Served, Error> {
    let intent = Intent { id, action };
    cx.kernel.handle_intent(cx.scheduler, session, intent)?;
    Ok(Served::Now(EMPTY))
}

/// The built-in tools. Those of MCP servers belong to a session.
fn tool_entries() -> Vec<CatalogEntry> {
    let mut entries = Vec::new();
    for tool in tool::BUILTINS {
        let spec = tool.spec();
        let meta = json!({"description": spec.description, "inputSchema": spec.input_schema});
        entries.push(entry(&spec.name, &spec.name, Some(meta)));
    }
    entries
}

fn entry(id: &str, label: &str, meta: Option<Value>) -> CatalogEntry {
    CatalogEntry {
        id: id.into(),
        label: label.into(),
        meta,
    }
}
