//! A search of the web by the provider's own tool, in a request that carries nothing else.

use crate::prelude::*;

/// How an API is asked to search. It gives its tool, or the reason why it cannot keep to these
/// domains.
pub(crate) type SearchTool = fn(&Domains) -> Result<Value, &'static str>;

/// Where results may come from. An empty list restricts nothing.
#[derive(Deserialize)]
pub(crate) struct Domains {
    #[serde(default, rename = "allowed_domains")]
    pub allowed: Vec<String>,
    #[serde(default, rename = "blocked_domains")]
    pub blocked: Vec<String>,
}

/// What a reply shows of the searches behind it.
#[derive(Debug, Default)]
pub(crate) struct Searches {
    /// Whether any ran to its end.
    pub has_run: bool,
    /// Why the last one that failed did.
    pub error: Option<String>,
    /// Each page's URL and title, once.
    pub sources: Vec<(String, String)>,
}

/// Bounds a result, whatever a server sends.
const SOURCE_LIMIT: usize = 100;

impl Searches {
    /// Takes an object with a `url` and a `title`, as both APIs give one.
    pub(super) fn add_source(&mut self, source: &Value) {
        if let Some(url) = source["url"].as_str()
            && self.sources.len() < SOURCE_LIMIT
            && self.sources.iter().all(|(known, _)| known != url)
        {
            let title = source["title"].as_str().unwrap_or_default();
            self.sources.push((url.into(), title.into()));
        }
    }
}
