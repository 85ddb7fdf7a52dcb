//! What the settings say of one server.

use crate::io::Text;
use crate::prelude::*;

/// An entry of `mcpServers`.
///
/// The runtime expands `${VAR}` in `command`, `args`, `env`, `url` and `headers`. The values of
/// `env` and `headers` are stand-ins for secrets that it keeps.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ServerConfig {
    /// The transport. Without it, a `command` means stdio and a `url` means HTTP.
    #[serde(rename = "type")]
    pub(super) kind: Option<String>,
    pub(super) command: Option<String>,
    pub(super) args: Vec<String>,
    /// Added to what every child of the session gets.
    pub(super) env: BTreeMap<String, String>,
    /// Relative to the session's working directory.
    pub(super) cwd: Option<String>,
    pub(super) url: Option<String>,
    pub(super) headers: BTreeMap<String, String>,
    /// Milliseconds for start-up, and for each call.
    pub(super) timeout: Option<u64>,
    /// Whether a turn fails while the server is down. Otherwise it goes on without it.
    pub(super) required: bool,
    /// It is listed, and is not started unless a host turns it on.
    pub(super) disabled: bool,
    /// An SDK lists here the tools that it has a `permission_policy` for.
    tools: Value,
    /// Its tools are offered to the model however many other servers have.
    pub(super) always_load: bool,
    /// It is read when the server connects, so a mistake here costs only this server.
    pub(super) oauth: Value,
    /// For a plugin's server: the folders that it may name, by their variables.
    #[serde(skip)]
    pub variables: Vec<(&'static str, String)>,
    #[serde(skip)]
    pub places: Places,
    /// Whether `${VAR}` is only text in it.
    #[serde(skip)]
    pub is_literal: bool,
}

/// Where a server's sign-in finds its files.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Places {
    /// The token store.
    pub tokens: Option<String>,
    pub cwd: String,
    pub home: Option<String>,
}

impl ServerConfig {
    /// The JSON pointers to the secrets in `oauth`.
    pub(super) const OAUTH_SECRETS: [&str; 2] = ["/clientSecret", "/idp/idToken"];

    /// The templates of those, whose variables no child may inherit.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &str> {
        let secrets = Self::OAUTH_SECRETS.into_iter();
        secrets
            .filter_map(|it| self.oauth.pointer(it)?.as_str())
            .filter(|it| it.contains("${"))
    }

    /// One of its strings, for the runtime.
    pub(super) fn text(&self, written: &str) -> Text {
        match self.is_literal {
            true => Text::Plain(written.into()),
            false => Text::Template(written.into()),
        }
    }

    /// The same for `env` or `headers`.
    pub(super) fn texts(&self, map: &BTreeMap<String, String>) -> Vec<(String, Text)> {
        map.iter()
            .map(|(name, value)| (name.clone(), self.text(value)))
            .collect()
    }

    /// Whether it is reached at its `url`.
    pub(super) fn is_remote(&self) -> bool {
        match self.kind.as_deref() {
            Some("sdk" | "stdio") => false,
            Some(_) => self.url.is_some(),
            None => self.url.is_some() && self.command.is_none(),
        }
    }

    /// Such a server is never signed in to.
    pub(super) fn has_authorization(&self) -> bool {
        self.headers
            .keys()
            .any(|it| it.eq_ignore_ascii_case("authorization"))
    }

    /// The names of the tools whose `permission_policy` is this one.
    pub(crate) fn tools_with(&self, policy: &str) -> impl Iterator<Item = &str> {
        let tools = self.tools.as_array().into_iter().flatten();
        tools
            .filter(move |tool| tool["permission_policy"] == policy)
            .filter_map(|tool| tool["name"].as_str())
    }
}
