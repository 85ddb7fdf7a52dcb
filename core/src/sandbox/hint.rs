//! What the model is told of the sandbox: once at the start, and again when a command has run into
//! it, since a model that takes a wall for a passing fault keeps trying.

use super::Confinement;
use crate::prelude::*;
use crate::util::text::head;

/// How programs report a write that was refused. A mount that cannot be replaced is "busy", and
/// another user's file in a private directory is "too large".
const REFUSED: [&str; 5] = [
    "value too large for defined data type",
    "permission denied",
    "read-only file system",
    "operation not permitted",
    "device or resource busy",
];
/// How they report that there is no network: glibc, curl, Node, Go, Rust and Java.
const OFFLINE: [&str; 12] = [
    "network is unreachable",
    "temporary failure in name resolution",
    "name or service not known",
    "could not resolve",
    "couldn't resolve",
    "temporary failure resolving",
    "enetunreach",
    "eai_again",
    "getaddrinfo enotfound",
    "no such host",
    "failed to lookup address",
    "unknownhostexception",
];
/// How much of `sandbox.filesystem.allowWrite` is quoted.
const QUOTED_BYTES: usize = 400;

impl Confinement {
    /// What the sandbox allows, in a few sentences.
    pub(crate) fn description(&self) -> String {
        let mut text = String::from("Commands run in a sandbox. They can write only in ");
        if !self.is_read_only {
            text += "the working directories";
            if self.is_isolated {
                text += " (but not git's hooks and config, or agents' settings)";
            }
            text += ", ";
        }
        if !self.allow_write.is_empty() {
            text += &head(&self.allow_write.join(", "), QUOTED_BYTES);
            text += ", ";
        }
        if self.is_isolated {
            text += "a private /tmp that only commands see, ";
        }
        text += "$TMPDIR and their caches.";
        if self.is_read_only {
            text += " The project is read-only, for every tool.";
        }
        text += match (self.has_network, self.is_isolated) {
            (true, _) => "",
            (false, true) => " They have no network, except to each other on localhost.",
            (false, false) => " They have no network.",
        };
        text
    }

    /// A line to add to a command's output, if that looks like the sandbox's doing. The exit code
    /// does not matter, since a pipe hides it.
    pub(crate) fn hint(&self, output: &str) -> Option<String> {
        let output = output.to_ascii_lowercase();
        let has_any = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
        let is_blocked = has_any(&REFUSED) || (!self.has_network && has_any(&OFFLINE));
        is_blocked.then(|| {
            let allowed = self.description();
            format!("[{allowed} If that is what stopped this, trying again will not help.]")
        })
    }
}
