//! The methods of `bingo serve --stdio`, with their parameters and results.
//!
//! The names of these types and their doc comments are published in `schema/rpc.json`. A new
//! method is a row in `methods!`, its types, and an arm in `Methods::serve`.

use core::num::NonZeroUsize;

use crate::frame::{Answer, Item, Origin, SessionState, Summary};
use crate::kernel::{Filter, Priority};
use crate::prelude::*;
use crate::surface::common::jsonrpc::{RpcError, parse_params};

/// The version that a client must name in `initialize`.
pub(super) const PROTOCOL: u64 = 1;
/// The methods that the server sends.
pub(super) const NOTIFICATIONS: [&str; 2] = ["event", "gateway/event"];

/// Declares the one table of methods: each one's name, its variant of [`Call`], its parameters and
/// its result.
macro_rules! methods {
    ($($name:literal => $variant:ident($params:ty) -> $result:ty,)*) => {
        /// The methods that the server takes.
        pub(super) const METHODS: &[&str] = &[$($name),*];

        /// A request whose method is known and whose parameters have the right types.
        pub(super) enum Call {
            $($variant($params),)*
        }

        impl Call {
            pub(super) fn parse(method: &str, params: Value) -> Result<Call, RpcError> {
                match method {
                    $($name => parse_params(params).map(Call::$variant),)*
                    _ => Err(RpcError::method_not_found(method)),
                }
            }
        }

        /// The types of each method's parameters and result, by its name.
        #[cfg(test)]
        pub(super) fn schemas(generator: &mut schemars::SchemaGenerator) -> Value {
            json!({$($name: {
                "params": generator.subschema_for::<$params>(),
                "result": generator.subschema_for::<$result>(),
            },)*})
        }
    };
}

methods! {
    "initialize" => Initialize(Hello) -> Welcome,
    "shutdown" => Shutdown(Empty) -> Empty,
    "session/open" => Open(OpenParams) -> Opened,
    "session/list" => List(ListParams) -> Sessions,
    "session/close" => Close(SessionParams) -> Empty,
    "session/delete" => Delete(SessionParams) -> Empty,
    "session/history" => History(HistoryParams) -> History,
    "session/events" => Events(EventsParams) -> Empty,
    "session/submit" => Submit(SubmitParams) -> Empty,
    "session/continue" => Continue(ContinueParams) -> Empty,
    "session/interrupt" => Interrupt(InterruptParams) -> Empty,
    "session/stopTask" => StopTask(StopTaskParams) -> Empty,
    "session/rewind" => Rewind(RewindParams) -> crate::kernel::Rewound,
    "session/answer" => Answer(AnswerParams) -> Empty,
    "catalog/read" => Catalog(CatalogParams) -> Catalog,
    "gateway/subscribe" => Subscribe(Empty) -> Empty,
}

/// Declares types that go one way on the wire, with their names in camel case.
macro_rules! messages {
    ($direction:ident: $($item:item)*) => {$(
        #[derive($direction)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(rename_all = "camelCase")]
        $item
    )*};
}

messages! { Deserialize:
    /// No parameters, or a result that only says that the request succeeded.
    #[derive(Serialize)]
    pub(super) struct Empty {}

    /// The parameters of `initialize`, which must come before any other method.
    pub(super) struct Hello {
        pub client: Client,
        /// The version that the client speaks. Any but 1 is refused.
        pub protocol: u64,
    }

    /// Who is calling, as the journal records it.
    #[derive(Clone, Default)]
    pub(super) struct Client {
        /// Recorded with each of its answers.
        pub name: String,
        /// Recorded with each of its answers, and with each prompt that has no `origin`.
        pub surface: String,
    }

    /// Opens a session, or gives a new snapshot of one that is open.
    pub(super) struct OpenParams {
        pub selector: Selector,
        /// Lets subagents run in the background, and the end of a background task start a turn. It
        /// counts when the session is not open yet.
        pub task_turns: Option<bool>,
    }

    /// Which session to open.
    #[serde(tag = "kind")]
    pub(super) enum Selector {
        /// A new one.
        Create { spec: Spec },
        /// One that exists, by the id that bingo gave it.
        ById { id: String },
        /// One that exists, by the key that it was created with.
        ByKey { key: String },
        /// The most recent one of a directory.
        Latest { cwd: String },
    }

    /// A new session. What is left out comes from the server's flags and settings.
    pub(super) struct Spec {
        /// The directory that its tools work in.
        pub cwd: String,
        /// The client's own name for it. One that is taken is refused.
        pub key: Option<String>,
        /// For people to know it by in a list.
        pub title: Option<String>,
        /// If it is not the server's `--provider`, the server's `--model` does not apply.
        pub provider: Option<String>,
        pub model: Option<String>,
        /// Added to the system prompt.
        pub system_extra: Option<String>,
        /// The built-in tools to offer.
        pub tools: Option<Vec<String>>,
    }

    /// Lists sessions, whether they are open or stored.
    pub(super) struct ListParams {
        pub filter: Option<Filter>,
    }

    /// The session to close or to delete.
    pub(super) struct SessionParams {
        pub session: String,
    }

    /// Reads an open session's items a page at a time, from the newest back.
    pub(super) struct HistoryParams {
        pub session: String,
        pub page: Option<Page>,
    }

    /// Which items to give.
    #[derive(Default)]
    pub(super) struct Page {
        /// The id of the item that follows the page. Without it, the page is the last.
        pub before: Option<String>,
        /// The most items to give: 100 by default.
        pub limit: Option<NonZeroUsize>,
    }

    /// Has an open session's journaled frames sent again, after the response.
    pub(super) struct EventsParams {
        pub session: String,
        /// The last `seq` that the client has. Without it, all are sent.
        pub since: Option<u64>,
    }

    /// Starts a turn, or queues the prompt if one is running.
    pub(super) struct SubmitParams {
        pub session: String,
        /// An id that the client makes up. The outcome comes as its `intentAck`.
        pub intent: String,
        pub input: Prompt,
        /// `later` by default.
        pub priority: Option<Priority>,
    }

    /// What the user says.
    #[serde(tag = "kind")]
    pub(super) enum Prompt {
        /// A text, followed by any images.
        Text { text: String, images: Option<Vec<Image>>, origin: Option<Origin> },
    }

    /// An image that goes with a prompt.
    pub(super) struct Image {
        /// Such as `image/png`.
        pub media_type: String,
        /// In base64.
        pub data: String,
    }

    /// Carries the latest prompt on in a new turn, if its last one was lost, interrupted or failed.
    pub(super) struct ContinueParams {
        pub session: String,
        /// An id that the client makes up. The outcome comes as its `intentAck`.
        pub intent: String,
    }

    /// Stops a running turn.
    pub(super) struct InterruptParams {
        pub session: String,
        /// An id that the client makes up. The outcome comes as its `intentAck`.
        pub intent: String,
        pub scope: Scope,
        /// Drops the prompts that wait. The outcome's `dropped` lists their intents.
        pub drop_queue: Option<bool>,
    }

    /// Which turn to stop.
    #[serde(tag = "kind")]
    pub(super) enum Scope {
        /// Whichever is running.
        Head,
        /// Only this one, so that a late interrupt cannot stop the next.
        Turn { turn: String },
    }

    /// Stops a subagent or a background command.
    pub(super) struct StopTaskParams {
        /// The root session.
        pub session: String,
        /// An id that the client makes up. The outcome comes as its `intentAck`.
        pub intent: String,
        /// The task's id, from `taskStarted`.
        pub task: String,
    }

    /// Puts back the files that the file tools have changed since a prompt.
    pub(super) struct RewindParams {
        /// The root session.
        pub session: String,
        /// The id of the prompt's item.
        pub prompt: String,
        /// Only says what would change.
        pub dry_run: Option<bool>,
    }

    /// Answers an open question.
    pub(super) struct AnswerParams {
        /// The one that asked, which may be a subagent.
        pub session: String,
        /// An id that the client makes up. The outcome comes as its `intentAck`.
        pub intent: String,
        /// The question's id, from `interactionOpened`.
        pub interaction: String,
        #[serde(deserialize_with = "known_answer")]
        pub answer: Answer,
    }

    /// Lists what a `Spec` can name.
    pub(super) struct CatalogParams {
        pub kind: CatalogKind,
    }

    /// Which list.
    #[derive(Clone, Copy, Serialize)]
    pub(super) enum CatalogKind {
        Models,
        Providers,
        Tools,
    }
}

messages! { Serialize:
    /// The result of `initialize`: which server this is.
    pub(super) struct Welcome {
        /// The version that the client asked for.
        pub protocol: u64,
        pub name: &'static str,
        /// The release of bingo.
        pub version: &'static str,
        pub capabilities: Capabilities,
    }

    /// What this build has, so that a client need not go by its version.
    pub(super) struct Capabilities {
        /// Those that the client may call.
        pub methods: &'static [&'static str],
        /// Those that the server may send.
        pub notifications: &'static [&'static str],
    }

    /// The result of `session/open`.
    pub(super) struct Opened {
        /// The id to give in later requests.
        pub session: String,
        /// The state so far. The frames that follow are those after its `seq`.
        pub snapshot: Box<SessionState>,
    }

    /// The result of `session/list`.
    pub(super) struct Sessions {
        /// Newest first.
        pub sessions: Vec<Summary>,
    }

    /// One page of a session's items.
    pub(super) struct History {
        /// Oldest first.
        pub items: Vec<Item>,
        /// The `before` of the page that comes before this one.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub next: Option<String>,
        /// How often the session has been compacted.
        pub generation: u64,
    }

    /// The result of `catalog/read`.
    pub(super) struct Catalog {
        pub kind: CatalogKind,
        pub entries: Vec<CatalogEntry>,
    }

    /// A model, a provider or a tool.
    pub(super) struct CatalogEntry {
        /// What a `Spec` calls it.
        pub id: String,
        /// For people to read.
        pub label: String,
        /// A model's `provider` and, if known, `contextWindow`; a tool's `description` and
        /// `inputSchema`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub meta: Option<Value>,
    }

    /// A change to the list of sessions. It is sent only after `gateway/subscribe`.
    #[serde(tag = "type")]
    pub(super) enum GatewayEvent {
        /// This server has made a session.
        SessionCreated { summary: Box<Summary> },
        /// This server has deleted one.
        SessionRemoved { session: String },
    }
}

/// A journal may hold an answer of a later release, but a client's must be one that bingo knows.
fn known_answer<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Answer, D::Error> {
    match Answer::deserialize(deserializer)? {
        Answer::Unknown => Err(serde::de::Error::custom(
            "an answer's kind is allowOnce, allowSession, deny, choice, text, form or cancel",
        )),
        answer => Ok(answer),
    }
}
