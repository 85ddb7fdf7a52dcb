//! The operations that get a provider's key, or sign with one. A key stays in the runtime, and the
//! core gets the text of a [`Text::Template`] that stands for it, alone or inside other text.

use super::{Http, Spawn, Text};
use crate::prelude::*;

/// A program whose output is a key. It is cancelled like any child, and of its reports only the
/// exit is made.
///
/// If it fails or prints no key, the failure has its stderr, with its output masked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KeyCommand {
    /// Its stdin is empty. An argument that stands for a withheld string is that string as it was
    /// written, since its variables are for the shell to expand.
    pub spawn: Spawn,
    /// With none, its trimmed stdout is the key, and the document is one string. Otherwise it
    /// prints a JSON object, and the document has those of these fields that are strings there.
    pub fields: Vec<String>,
}

/// A section of an INI file, in the form of AWS's. The document has those of the named keys that it
/// gives a value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KeyFile {
    /// A regular file.
    pub path: String,
    /// The headings that the section may have, without brackets, quotes or extra spaces. A missing
    /// section has no keys.
    pub sections: Vec<String>,
    /// The keys whose values the core may see.
    pub public: Vec<String>,
    /// The keys whose values stay in the runtime.
    pub secret: Vec<String>,
}

/// A request that is signed with AWS's Signature Version 4, at the time when it is sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SignedHttp {
    /// The request before it is signed.
    pub http: Http,
    /// The id of the access key.
    pub key_id: Text,
    /// Its secret.
    pub secret: Text,
    /// The session token of a temporary key.
    pub token: Option<Text>,
    /// Such as `us-east-1`.
    pub region: String,
    /// Such as `bedrock`.
    pub service: String,
}
