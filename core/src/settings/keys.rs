//! The keys that a settings file may hold.

use crate::mcp::ServerConfig;
use crate::prelude::*;

/// Values that may be secrets. The runtime keeps them from the core, and they are never shown.
pub(super) const WITHHELD: [&str; 4] = [
    "env/*",
    "providers/*/headers/*",
    "mcpServers/*/env/*",
    "mcpServers/*/headers/*",
];
/// All that a project may set before it is trusted.
pub(super) const HARMLESS: [&str; 3] = ["model", "permissions/ask", "permissions/deny"];

pub(super) type Check = fn(&Value) -> Result<(), serde_json::Error>;

fn is<T: serde::de::DeserializeOwned>(value: &Value) -> Result<(), serde_json::Error> {
    T::deserialize(value).map(drop)
}

pub(super) const KEYS: [(&str, Check); 22] = [
    ("provider", is::<String>),
    ("model", is::<String>),
    ("effort", is::<String>),
    ("maxTokens", is::<core::num::NonZeroU64>),
    ("contextWindow", is::<core::num::NonZeroU64>),
    ("maxRetries", is::<u32>),
    ("env/*", is::<String>),
    ("permissions/allow", is::<Vec<String>>),
    ("permissions/ask", is::<Vec<String>>),
    ("permissions/deny", is::<Vec<String>>),
    ("permissions/defaultMode", is::<String>),
    ("permissions/additionalDirectories", is::<Vec<String>>),
    ("providers/*/api", is::<String>),
    ("providers/*/baseUrl", is::<String>),
    ("providers/*/apiKeyEnv", is::<String>),
    ("providers/*/model", is::<String>),
    ("providers/*/headers/*", is::<String>),
    ("mcpServers/*", is::<ServerConfig>),
    ("hooks/*", is::<Vec<Value>>),
    ("sandbox/mode", is::<String>),
    ("sandbox/enabled", is::<bool>),
    ("sandbox/network", is::<bool>),
];

pub(super) fn fits(pattern: &str, key: &[String]) -> bool {
    pattern.split('/').count() == key.len() && leads_to(key, pattern)
}

pub(super) fn leads_to(key: &[String], pattern: &str) -> bool {
    pattern
        .split('/')
        .zip(key)
        .all(|(wanted, part)| wanted == "*" || wanted == part)
}
