//! Where journals are kept, and what they are called.

use crate::config::Environment;
use crate::frame::{Code, Error, Item};
use crate::prelude::*;
use crate::util::hash::{fingerprint, sha256};
use crate::util::path;
use crate::util::text::head;

/// The id of the session that a name stands for. A key's id is computed from it, so no index can be
/// missing or stale.
pub(crate) fn id_of(name: &str) -> String {
    if uuid::Uuid::try_parse(name).is_ok_and(|uuid| uuid.to_string() == name) {
        return name.into();
    }
    let mut bytes = [0; 16];
    bytes.copy_from_slice(&sha256(name.as_bytes())[..16]);
    uuid::Builder::from_custom_bytes(bytes)
        .into_uuid()
        .to_string()
}

/// The directory that holds bingo's data.
#[derive(Clone)]
pub(crate) struct Store(pub String);

impl Store {
    /// The directory of all journals.
    pub(crate) fn journals(&self) -> String {
        format!("{}/sessions", self.0)
    }

    pub(crate) fn journal(&self, id: &str) -> String {
        format!("{}/sessions/{id}.jsonl", self.0)
    }

    /// The directory of MCP servers' tokens.
    pub(crate) fn tokens(&self) -> String {
        format!("{}/mcp-tokens", self.0)
    }

    /// The directory of the records of [`changes`](super::changes).
    pub(crate) fn all_changes(&self) -> String {
        format!("{}/changes", self.0)
    }

    /// That of a session with its subagents.
    pub(crate) fn changes(&self, id: &str) -> String {
        format!("{}/changes/{id}", self.0)
    }

    /// What the last listing found in the large journals. It only saves reading them again.
    pub(crate) fn listing(&self) -> String {
        format!("{}/listing.json", self.0)
    }

    /// The id of the journal at a path, if that is one.
    pub(crate) fn id_at(path: &str) -> Option<&str> {
        path::file_name(path)
            .strip_suffix(".jsonl")
            .filter(|id| id_of(id) == *id)
    }

    /// A file with the id of a directory's latest session. It only saves a search.
    pub(crate) fn latest(&self, cwd: &str) -> String {
        format!("{}/latest/{}", self.0, fingerprint(cwd, 32))
    }

    /// A file with the hash of a project's settings, as they were when it was trusted.
    pub(crate) fn trust(&self, project: &str) -> String {
        format!("{}/trusted/{}", self.0, fingerprint(project, 32))
    }
}

/// The store of this user, if the environment says where that is.
pub(crate) fn store(environment: &Environment) -> Result<Store, Error> {
    let nowhere = "there is nowhere to keep sessions: set HOME or BINGO_HOME, or pass \
        --no-session-persistence";
    let directory = environment.data_directory();
    directory
        .map(Store)
        .ok_or_else(|| Error::new(Code::Storage, nowhere))
}

/// The error for an id or a key that no journal has.
pub(crate) fn not_found(name: &str) -> Error {
    let name = head(name, 200);
    let message = format!("there is no session {name}; `bingo sessions` lists them");
    Error::new(Code::SessionNotFound, message)
}

/// The id of a subagent's session. It follows from the call, so a parent's journal names its
/// subagents' journals. The time is part of it because a keyed parent that was lost starts its item
/// ids afresh, while its subagents' journals may have survived.
pub(crate) fn child_id(parent: &str, call: &Item) -> String {
    id_of(&format!("{parent}\0{}\0{}", call.id, call.started_at.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_always_names_the_same_session() {
        assert_eq!(id_of("abc"), "ba7816bf-8f01-8fea-8141-40de5dae2223");
        assert_eq!(id_of("ba7816bf-8f01-8fea-8141-40de5dae2223"), id_of("abc"));
    }
}
