//! The keys that settings may hold: the type of each, whether it is secret, and whether a project
//! may set it before it is trusted.
//!
//! A key is the path to a value, such as `["providers", "local", "baseUrl"]`. A pattern is such a
//! path joined by `/`, with `*` for any one part. To add a setting, give it a row in [`KEYS`] and
//! read it from the [`Layers`](super::Layers).

use core::num::NonZeroU64;

use serde::de::DeserializeOwned;

use crate::mcp::ServerConfig;
use crate::model::Price;
use crate::prelude::*;
use crate::util::text::public_url;

/// Every setting. No key may fit two rows.
const KEYS: &[KeySpec] = &[
    KeySpec::new("provider", is::<String>),
    KeySpec::new("model", is::<String>).without_trust(),
    KeySpec::new("effort", is::<String>),
    KeySpec::new("maxTokens", is::<NonZeroU64>),
    KeySpec::new("contextWindow", is::<NonZeroU64>),
    KeySpec::new("maxRetries", is::<u32>),
    KeySpec::new("prices/*", is_object::<Price>),
    KeySpec::new("env/*", is::<String>).with_secrecy(Secrecy::Secret),
    KeySpec::new("permissions/allow", is::<Vec<String>>),
    KeySpec::new("permissions/ask", is::<Vec<String>>).without_trust(),
    KeySpec::new("permissions/deny", is::<Vec<String>>).without_trust(),
    KeySpec::new("permissions/defaultMode", is::<String>),
    KeySpec::new("permissions/additionalDirectories", is::<Vec<String>>),
    KeySpec::new("apiKeyHelper", is::<String>).with_secrecy(Secrecy::Secret),
    KeySpec::new("providers/*/apiKeyHelper", is::<String>).with_secrecy(Secrecy::Secret),
    KeySpec::new("providers/*/api", is::<String>),
    KeySpec::new("providers/*/baseUrl", is::<String>).with_secrecy(Secrecy::Url),
    KeySpec::new("providers/*/apiKeyEnv", is::<String>),
    KeySpec::new("providers/*/model", is::<String>),
    KeySpec::new("providers/*/headers/*", is::<String>).with_secrecy(Secrecy::Secret),
    KeySpec::new("mcpServers/*", is_object::<ServerConfig>).with_secrecy(SERVER_SECRECY),
    KeySpec::new("hooks/*", is::<Vec<Value>>),
    KeySpec::new("sandbox/mode", is::<String>),
    KeySpec::new("sandbox/enabled", is::<bool>),
    KeySpec::new("sandbox/network", is::<bool>),
    KeySpec::new("sandbox/filesystem/allowWrite", is::<Vec<String>>),
];

/// A server is one setting, so that a higher layer replaces it whole. Its secrets are inside it.
const SERVER_SECRECY: Secrecy = Secrecy::Fields(&[
    ("env", Secrecy::SecretValues),
    ("headers", Secrecy::SecretValues),
    (
        "oauth",
        Secrecy::Fields(&[
            ("clientSecret", Secrecy::Secret),
            ("idp", Secrecy::Fields(&[("idToken", Secrecy::Secret)])),
        ]),
    ),
    ("args", Secrecy::Hidden),
    ("url", Secrecy::Url),
]);

/// One row of [`KEYS`].
pub(super) struct KeySpec {
    pattern: &'static str,
    pub check: Check,
    pub secrecy: Secrecy,
    /// Whether it is held back from an [untrusted](super::trust) project. It must be, if it can run
    /// a program, widen a permission or send the conversation to another server.
    pub needs_trust: bool,
}

/// Says what is wrong with a value's type, if anything is.
type Check = fn(&Value) -> Result<(), serde_json::Error>;

fn is<T: DeserializeOwned>(value: &Value) -> Result<(), serde_json::Error> {
    T::deserialize(value)?;
    Ok(())
}

/// serde would also read a struct from a list, whose secrets have no keys to be hidden by.
fn is_object<T: DeserializeOwned>(value: &Value) -> Result<(), serde_json::Error> {
    is::<serde_json::Map<String, Value>>(value)?;
    is::<T>(value)
}

impl KeySpec {
    /// A key that may be printed, and that only a trusted project may set.
    const fn new(pattern: &'static str, check: Check) -> KeySpec {
        KeySpec {
            pattern,
            check,
            secrecy: Secrecy::Public,
            needs_trust: true,
        }
    }

    const fn without_trust(mut self) -> KeySpec {
        self.needs_trust = false;
        self
    }

    const fn with_secrecy(mut self, secrecy: Secrecy) -> KeySpec {
        self.secrecy = secrecy;
        self
    }
}

/// How much of a value the core may hold, and how much of that it may print.
#[derive(Clone, Copy)]
pub(super) enum Secrecy {
    Public,
    /// Printed without its user, password and query.
    Url,
    /// The core holds it, and never prints it.
    Hidden,
    /// A string that the runtime keeps, giving the core a stand-in. It is never printed.
    Secret,
    /// An object whose values are each [`Secrecy::Secret`]. Not even its names are printed.
    SecretValues,
    /// An object that is public but for these fields.
    Fields(&'static [(&'static str, Secrecy)]),
}

impl Secrecy {
    /// The value as it may be printed.
    pub(super) fn redact(self, value: &Value) -> Value {
        match self {
            Secrecy::Public => value.clone(),
            Secrecy::Url => value.as_str().map(public_url).into(),
            Secrecy::Hidden | Secrecy::Secret | Secrecy::SecretValues => "(hidden)".into(),
            Secrecy::Fields(fields) => {
                let mut shown = value.clone();
                for (name, secrecy) in fields {
                    if let Some(field) = shown.get_mut(name) {
                        *field = secrecy.redact(field);
                    }
                }
                shown
            }
        }
    }

    /// Adds the patterns of the secret strings at or below `pattern`.
    fn list_withheld(self, pattern: &str, withheld: &mut Vec<String>) {
        match self {
            Secrecy::Public | Secrecy::Url | Secrecy::Hidden => {}
            Secrecy::Secret => withheld.push(pattern.into()),
            Secrecy::SecretValues => withheld.push(format!("{pattern}/*")),
            Secrecy::Fields(fields) => {
                for (name, secrecy) in fields {
                    secrecy.list_withheld(&format!("{pattern}/{name}"), withheld);
                }
            }
        }
    }
}

/// The patterns of the strings that the runtime must keep from the core when it decodes a document.
pub(super) fn withheld() -> Vec<String> {
    let mut withheld = Vec::new();
    for spec in KEYS {
        spec.secrecy.list_withheld(spec.pattern, &mut withheld);
    }
    withheld
}

/// The row of a key that is a setting.
pub(super) fn find(key: &[String]) -> Option<&'static KeySpec> {
    KEYS.iter().find(|spec| fits(spec.pattern, key))
}

/// Whether there are settings at or below a key, as there are below `permissions`.
pub(super) fn leads_to_settings(key: &[String]) -> bool {
    KEYS.iter().any(|spec| starts_alike(spec.pattern, key))
}

/// Whether a pattern stands for the whole of a key.
pub(super) fn fits(pattern: &str, key: &[String]) -> bool {
    pattern.split('/').count() == key.len() && starts_alike(pattern, key)
}

/// Compares as many parts as both have.
fn starts_alike(pattern: &str, key: &[String]) -> bool {
    pattern
        .split('/')
        .zip(key)
        .all(|(wanted, part)| wanted == "*" || wanted == part)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_runtime_keeps_variables_and_headers() {
        let expected = [
            "env/*",
            "apiKeyHelper",
            "providers/*/apiKeyHelper",
            "providers/*/headers/*",
            "mcpServers/*/env/*",
            "mcpServers/*/headers/*",
            "mcpServers/*/oauth/clientSecret",
            "mcpServers/*/oauth/idp/idToken",
        ];
        assert_eq!(withheld(), expected);
    }

    #[test]
    fn an_untrusted_project_may_only_name_a_model_and_narrow_permissions() {
        let free = KEYS.iter().filter(|spec| !spec.needs_trust);
        let patterns: Vec<&str> = free.map(|spec| spec.pattern).collect();
        assert_eq!(patterns, ["model", "permissions/ask", "permissions/deny"]);
    }

    #[test]
    fn a_server_is_not_read_from_a_list() {
        let spec = find(&["mcpServers".into(), "s".into()]).unwrap();
        assert!((spec.check)(&json!([null, "db", ["secret"]])).is_err());
    }

    #[test]
    fn a_server_is_shown_without_its_secrets() {
        let server = json!({
            "command": "db",
            "args": ["--token", "t"],
            "env": {"TOKEN": "t"},
            "headers": {"Authorization": "t"},
            "url": "https://me:t@db.test/mcp?key=t",
        });
        let shown = json!({
            "command": "db",
            "args": "(hidden)",
            "env": "(hidden)",
            "headers": "(hidden)",
            "url": "https://db.test/mcp",
        });
        assert_eq!(SERVER_SECRECY.redact(&server), shown);
    }
}
