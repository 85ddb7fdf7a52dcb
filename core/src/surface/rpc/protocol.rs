//! The methods of `bingo serve --stdio`, with their parameters and results.

use crate::frame::{Answer, Item, Origin, SessionState, Summary};
use crate::kernel::Filter;
use crate::prelude::*;

pub(super) const PROTOCOL: u64 = 1;
pub(super) const NOTIFICATIONS: [&str; 2] = ["event", "gateway/event"];

/// Declares the one table of methods: each one's name, its variant of [`Call`], its parameters and
/// its result.
macro_rules! methods {
    ($($name:literal => $variant:ident($params:ty) -> $result:ty,)*) => {
        pub const METHODS: &[&str] = &[$($name),*];

        pub enum Call {
            $($variant($params),)*
        }

        impl Call {
            /// Gives `None` for an unknown method.
            pub fn parse(method: &str, params: Value) -> Option<serde_json::Result<Call>> {
                match method {
                    $($name => Some(serde_json::from_value(params).map(Call::$variant)),)*
                    _ => None,
                }
            }
        }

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
    "session/interrupt" => Interrupt(InterruptParams) -> Empty,
    "session/answer" => Answer(AnswerParams) -> Empty,
    "catalog/read" => Catalog(CatalogParams) -> Catalog,
    "gateway/subscribe" => Subscribe(Empty) -> Empty,
}

macro_rules! messages {
    ($direction:ident: $($item:item)*) => {$(
        #[derive($direction)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(rename_all = "camelCase")]
        $item
    )*};
}

messages! { Deserialize:
    #[derive(Serialize)]
    pub(super) struct Empty {}

    pub(super) struct Hello {
        pub client: Client,
        pub protocol: u64,
    }

    pub(super) struct Client {
        pub name: String,
        pub surface: String,
    }

    pub(super) struct OpenParams {
        pub selector: Selector,
    }

    #[serde(tag = "kind")]
    pub(super) enum Selector {
        Create { spec: Spec },
        ById { id: String },
        ByKey { key: String },
        Latest { cwd: String },
    }

    pub(super) struct Spec {
        pub cwd: String,
        pub key: Option<String>,
        pub title: Option<String>,
        pub provider: Option<String>,
        pub model: Option<String>,
        /// Added to the system prompt.
        pub system_extra: Option<String>,
        /// The built-in tools to offer.
        pub tools: Option<Vec<String>>,
    }

    pub(super) struct ListParams {
        pub filter: Option<Filter>,
    }

    pub(super) struct SessionParams {
        pub session: String,
    }

    pub(super) struct HistoryParams {
        pub session: String,
        pub page: Option<Page>,
    }

    #[derive(Default)]
    pub(super) struct Page {
        pub before: Option<String>,
        pub limit: Option<core::num::NonZeroUsize>,
    }

    pub(super) struct EventsParams {
        pub session: String,
        pub since: Option<u64>,
    }

    pub(super) struct SubmitParams {
        pub session: String,
        pub intent: String,
        pub input: Prompt,
    }

    #[serde(tag = "kind")]
    pub(super) enum Prompt {
        Text { text: String, images: Option<Vec<Image>>, origin: Option<Origin> },
    }

    pub(super) struct Image {
        pub media_type: String,
        pub data: String,
    }

    pub(super) struct InterruptParams {
        pub session: String,
        pub intent: String,
        pub scope: Scope,
    }

    #[serde(tag = "kind")]
    pub(super) enum Scope {
        Head,
        Turn { turn: String },
    }

    pub(super) struct AnswerParams {
        pub session: String,
        pub intent: String,
        pub interaction: String,
        pub answer: Answer,
    }

    pub(super) struct CatalogParams {
        pub kind: CatalogKind,
    }

    #[derive(Clone, Copy, Serialize)]
    pub(super) enum CatalogKind {
        Models,
        Providers,
        Tools,
    }
}

messages! { Serialize:
    pub(super) struct Welcome {
        pub protocol: u64,
        pub name: &'static str,
        pub version: &'static str,
        pub capabilities: Capabilities,
    }

    pub(super) struct Capabilities {
        pub methods: &'static [&'static str],
        pub notifications: &'static [&'static str],
    }

    pub(super) struct Opened {
        pub session: String,
        pub snapshot: Box<SessionState>,
    }

    pub(super) struct Sessions {
        pub sessions: Vec<Summary>,
    }

    pub(super) struct History {
        /// Oldest first.
        pub items: Vec<Item>,
        /// The `before` of the page that comes before this one.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub next: Option<String>,
        /// How often the session has been compacted.
        pub generation: u64,
    }

    pub(super) struct Catalog {
        pub kind: CatalogKind,
        pub entries: Vec<CatalogEntry>,
    }

    pub(super) struct CatalogEntry {
        pub id: String,
        pub label: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub meta: Option<Value>,
    }

    #[serde(tag = "type")]
    pub(super) enum GatewayEvent {
        SessionCreated { summary: Box<Summary> },
        SessionRemoved { session: String },
    }
}
