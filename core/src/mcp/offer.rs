//! What a server offers, and the reading of its lists of tools and prompts a page at a time.

use super::catalog::{Origin, Prompt, Tool};
use super::server::Server;
use crate::prelude::*;
use crate::util::text::head;

/// The most entries, and the most pages, that one list may have.
const LIST_LIMIT: usize = 10_000;
/// They are sent with every request, so longer ones are cut.
const INSTRUCTIONS_BYTES: usize = 2048 - "…".len();

#[derive(Default)]
pub(super) struct Offer {
    /// The `serverInfo` that it gave, or null.
    pub info: Value,
    capabilities: Value,
    pub instructions: String,
    pub tools: Tools,
    pub prompts: Vec<Prompt>,
    /// Rises whenever any of this may have changed.
    pub revision: u64,
}

/// In the server's order.
#[derive(Default)]
pub(super) struct Tools {
    all: Vec<Tool>,
    /// Each one's place, by the name that the model knows.
    places: BTreeMap<String, usize>,
}

/// The lists that bingo keeps. Resources are listed only when the model asks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum List {
    Tools,
    Prompts,
}

/// A list that is being read.
pub(super) struct Listing {
    pub list: List,
    tools: Tools,
    prompts: BTreeMap<String, Prompt>,
    /// Names the page to ask for. The first has none.
    cursor: Option<String>,
    /// Every cursor so far, so that a server cannot lead bingo in a circle.
    seen: BTreeSet<String>,
}

impl Offer {
    /// Takes the result of `initialize` or of `server/discover`.
    pub(super) fn introduce(&mut self, result: &Value) {
        let info = result["_meta"].get("io.modelcontextprotocol/serverInfo");
        let instructions = result["instructions"].as_str().unwrap_or_default();
        self.info = info.unwrap_or(&result["serverInfo"]).clone();
        self.capabilities = result["capabilities"].clone();
        self.instructions = head(instructions.trim(), INSTRUCTIONS_BYTES).into();
        self.revision += 1;
    }

    pub(super) fn clear(&mut self) {
        *self = Offer {
            revision: self.revision + 1,
            ..Offer::default()
        };
    }

    /// A server that declares no capability at all is asked for its tools anyway.
    pub(super) fn has(&self, list: List) -> bool {
        let is_silent = self.capabilities.as_object().is_none_or(|it| it.is_empty());
        self.capabilities.get(list.name()).is_some() || (is_silent && list == List::Tools)
    }

    pub(super) fn has_resources(&self) -> bool {
        self.capabilities["resources"].is_object()
    }

    /// Whether it says when this list changes.
    pub(super) fn may_change(&self, list: List) -> bool {
        self.capabilities[list.name()]["listChanged"] == true
    }
}

impl Tools {
    pub(super) fn get(&self, name: &str) -> Option<&Tool> {
        self.all.get(*self.places.get(name)?)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Tool> {
        self.all.iter()
    }

    /// One that is listed twice counts once.
    fn add(&mut self, tool: Tool) {
        if !self.places.contains_key(&tool.name) {
            self.places.insert(tool.name.clone(), self.all.len());
            self.all.push(tool);
        }
    }
}

impl List {
    pub(super) const ALL: [List; 2] = [List::Tools, List::Prompts];

    /// In a method, a capability and a page.
    pub(super) fn name(self) -> &'static str {
        match self {
            List::Tools => "tools",
            List::Prompts => "prompts",
        }
    }
}

impl Listing {
    pub(super) fn new(list: List) -> Listing {
        Listing {
            list,
            tools: Tools::default(),
            prompts: BTreeMap::new(),
            cursor: None,
            seen: BTreeSet::new(),
        }
    }

    /// The method and the parameters that ask for its next page.
    pub(super) fn request(&self) -> (String, Value) {
        let params = self
            .cursor
            .as_ref()
            .map_or(json!({}), |it| json!({"cursor": it}));
        (format!("{}/list", self.list.name()), params)
    }
}

impl Server {
    /// Adds one page, and gives the listing back if it has more. A whole one replaces the offer's.
    pub(super) fn accept_page(
        &mut self,
        mut listing: Listing,
        mut page: Value,
    ) -> Result<Option<Listing>, String> {
        let (name, server) = (listing.list.name(), self.name.clone());
        let origin = Origin {
            server: &server,
            is_distinct: self.is_distinct,
            mirrors_arguments: self.is_modern_http(),
        };
        for listed in page[name]
            .as_array_mut()
            .into_iter()
            .flatten()
            .take(LIST_LIMIT + 1)
        {
            let added = match listing.list {
                List::Tools => Tool::new(origin, listed).map(|it| listing.tools.add(it)),
                List::Prompts => Prompt::new(origin, listed)
                    .map(|it| drop(listing.prompts.insert(it.name.clone(), it))),
            };
            if let Err(why) = added {
                let (kind, own) = (name.trim_end_matches('s'), &listed["name"]);
                self.warn_once(format!(
                    "the {kind} {own} of the MCP server {server} is left out: {why}"
                ));
            }
        }
        if listing.tools.all.len() + listing.prompts.len() > LIST_LIMIT
            || listing.seen.len() > LIST_LIMIT
        {
            return Err(format!("it lists over {LIST_LIMIT} {name} or pages"));
        }
        // An empty cursor is a real one, but some servers mean the end by it and start again. So
        // the list also ends at a cursor that has been seen.
        if let Some(cursor) = page["nextCursor"].as_str()
            && listing.seen.insert(cursor.into())
        {
            listing.cursor = Some(cursor.into());
            return Ok(Some(listing));
        }
        let offer = &mut self.offer;
        offer.revision += 1;
        match listing.list {
            List::Tools => offer.tools = listing.tools,
            List::Prompts => offer.prompts = listing.prompts.into_values().collect(),
        }
        Ok(None)
    }
}
