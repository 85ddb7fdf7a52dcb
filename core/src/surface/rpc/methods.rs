//! Maps each method onto the kernel's own requests and intents.

use super::protocol::*;
use crate::config::Options;
use crate::frame::{Answerer, CloseReason, Code, Error, InterruptReason, Origin, Part};
use crate::kernel::{self, Action, Intent, Open, Reply, Request};
use crate::model::catalog::MODELS;
use crate::model::provider::{Named, PROVIDERS, SCRIPT};
use crate::prelude::*;
use crate::surface::Cx;
use crate::tool;

const PAGE_ITEMS: usize = 100;

#[derive(Default)]
pub(super) struct Methods {
    pub options: Options,
    pub providers: BTreeMap<String, Named>,
    pub is_subscribed: bool,
    client: Option<Client>,
}

/// What a call comes to.
pub(super) enum Served {
    Now(MethodResult),
    /// The kernel's reply is the result. The frames of the session that it closes must wait for
    /// that.
    Later {
        request: Request,
        closes: Option<String>,
    },
    Shutdown,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum MethodResult {
    Empty(Empty),
    Welcome(Welcome),
    Opened(Opened),
    Sessions(Sessions),
    History(History),
    Catalog(Catalog),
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
            } => MethodResult::History(History {
                next: items
                    .first()
                    .filter(|_| has_more)
                    .map(|item| item.id.clone()),
                items,
                generation,
            }),
            Reply::Removed(_) | Reply::Servers(_) | Reply::Done => EMPTY,
        }
    }
}

impl Methods {
    pub(super) fn check_initialized(&self, method: &str) -> Result<(), Error> {
        let is_early = self.client.is_none() && method != "initialize" && METHODS.contains(&method);
        if is_early {
            Err(Error::new(Code::NotInitialized, "call initialize first"))
        } else {
            Ok(())
        }
    }

    pub(super) fn serve(&mut self, cx: &mut Cx, call: Call) -> Result<Served, Error> {
        let (name, surface) = self
            .client
            .as_ref()
            .map(|client| (client.name.clone(), client.surface.clone()))
            .unwrap_or_default();
        let later = |request| {
            Ok(Served::Later {
                request,
                closes: None,
            })
        };
        let mut write = |session: String, id, action| {
            cx.kernel
                .handle_intent(cx.scheduler, &session, Intent { id, action })
                .map(|()| Served::Now(EMPTY))
        };
        match call {
            Call::Initialize(Hello {
                client,
                protocol: PROTOCOL,
            }) => {
                self.client = Some(client);
                let capabilities = Capabilities {
                    methods: METHODS,
                    notifications: &NOTIFICATIONS,
                };
                Ok(Served::Now(MethodResult::Welcome(Welcome {
                    protocol: PROTOCOL,
                    name: "bingo",
                    version: crate::VERSION,
                    capabilities,
                })))
            }
            Call::Initialize(Hello { protocol, .. }) => Err(Error::invalid(format!(
                "bingo speaks protocol {PROTOCOL}, not {protocol}"
            ))),
            Call::Shutdown(Empty {}) => Ok(Served::Shutdown),
            Call::Open(OpenParams { selector }) => {
                later(Request::Open(Box::new(self.open(selector))))
            }
            Call::List(ListParams { filter }) => later(Request::List(filter.unwrap_or_default())),
            Call::Close(SessionParams { session }) => {
                let closes = Some(session.clone());
                Ok(Served::Later {
                    request: Request::Close {
                        session,
                        reason: CloseReason::Client,
                        interrupt: InterruptReason::Shutdown,
                    },
                    closes,
                })
            }
            Call::Delete(SessionParams { session }) => Ok(Served::Later {
                closes: Some(session.clone()),
                request: Request::Delete { session },
            }),
            Call::History(HistoryParams { session, page }) => {
                let Page { before, limit } = page.unwrap_or_default();
                later(Request::History {
                    session,
                    before,
                    limit: limit.map_or(PAGE_ITEMS, usize::from),
                })
            }
            Call::Events(EventsParams { session, since }) => later(Request::Events {
                session,
                since: since.unwrap_or(0),
            }),
            Call::Submit(SubmitParams {
                session,
                intent,
                input:
                    Prompt::Text {
                        text,
                        images,
                        origin,
                    },
            }) => {
                let images = images
                    .into_iter()
                    .flatten()
                    .map(|Image { media_type, data }| Part::Image { media_type, data });
                write(
                    session,
                    intent,
                    Action::Submit {
                        parts: [Part::text(text)].into_iter().chain(images).collect(),
                        origin: origin.unwrap_or(Origin { surface }),
                    },
                )
            }
            Call::Interrupt(InterruptParams {
                session,
                intent,
                scope,
            }) => write(
                session,
                intent,
                Action::Interrupt {
                    turn: if let Scope::Turn { turn } = scope {
                        Some(turn)
                    } else {
                        None
                    },
                },
            ),
            Call::Answer(AnswerParams {
                session,
                intent,
                interaction,
                answer,
            }) => write(
                session,
                intent,
                Action::Answer {
                    interaction,
                    answer,
                    by: Answerer::Client { name, surface },
                    interrupts: false,
                },
            ),
            Call::Catalog(CatalogParams { kind }) => {
                Ok(Served::Now(MethodResult::Catalog(Catalog {
                    kind,
                    entries: self.catalog(kind),
                })))
            }
            Call::Subscribe(Empty {}) => {
                self.is_subscribed = true;
                Ok(Served::Now(EMPTY))
            }
        }
    }

    fn open(&self, selector: Selector) -> Open {
        let (mut options, mut title) = (self.options.clone(), None);
        let selector = match selector {
            Selector::ById { id: name } | Selector::ByKey { key: name } => {
                kernel::Selector::Existing(name)
            }
            Selector::Latest { cwd } => {
                options.cwd = Some(cwd);
                kernel::Selector::Latest { or_new: false }
            }
            Selector::Create { spec } => {
                // The server's model was chosen for the server's provider.
                let is_other = spec.provider.is_some()
                    && options.provider.is_some()
                    && spec.provider != options.provider;
                options.model = spec.model.or(options.model.filter(|_| !is_other));
                options.provider = spec.provider.or(options.provider);
                options.tools = spec.tools.map(|names| names.join(",")).or(options.tools);
                options.append_system_prompt = options
                    .append_system_prompt
                    .into_iter()
                    .chain(spec.system_extra)
                    .reduce(|flag, extra| format!("{flag}\n\n{extra}"));
                (options.cwd, title) = (Some(spec.cwd), spec.title);
                kernel::Selector::New { key: spec.key }
            }
        };
        Open {
            selector,
            options,
            title,
            fork: None,
            is_served: true,
            wants_deltas: true,
        }
    }

    fn catalog(&self, kind: CatalogKind) -> Vec<CatalogEntry> {
        let entry = |id: &str, label: &str, meta| CatalogEntry {
            id: id.into(),
            label: label.into(),
            meta,
        };
        match kind {
            CatalogKind::Tools => {
                let specs: Vec<_> = tool::BUILTINS.iter().map(|tool| tool.spec()).collect();
                specs
                    .iter()
                    .map(|spec| {
                        entry(
                            &spec.name,
                            &spec.name,
                            Some(json!({"description": spec.description, "inputSchema": spec.input_schema})),
                        )
                    })
                    .collect()
            }
            CatalogKind::Providers => {
                let named = self
                    .providers
                    .keys()
                    .filter(|name| PROVIDERS.iter().all(|builtin| builtin.name != *name))
                    .map(|name| entry(name, name, None));
                PROVIDERS
                    .iter()
                    .map(|builtin| entry(builtin.name, builtin.label, None))
                    .chain([entry(SCRIPT, "Scripted replies", None)])
                    .chain(named)
                    .collect()
            }
            CatalogKind::Models => {
                let known = MODELS.iter().map(|model| {
                    entry(
                        model.id,
                        model.id,
                        Some(json!({"provider": model.provider, "contextWindow": model.window})),
                    )
                });
                let named = self.providers.iter().filter_map(|(name, named)| {
                    named
                        .model
                        .as_ref()
                        .map(|id| entry(id, id, Some(json!({"provider": name}))))
                });
                known.chain(named).collect()
            }
        }
    }
}
