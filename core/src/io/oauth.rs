//! The operations of signing in to a server. A token, a code or a secret stays in the runtime, and
//! the core gets a placeholder for it: the text of a [`Text::Template`] that is the same for the
//! same secret.

use super::{Http, Spawn, Text};
use crate::prelude::*;

/// Settings whose variables the core must see filled in.
///
/// The answer has `url`, without its user, query and fragment, and `document`. Its digest is the
/// SHA-256 of the whole URL, in hexadecimal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Expansion {
    /// A template.
    pub url: String,
    /// Each string in it is a template, and none is a secret.
    pub document: Value,
}

/// A JSON object in a file that only the user may read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SecretFile {
    /// Its directory is made if need be.
    pub path: String,
    /// The keys whose strings are placeholders on the core's side.
    pub secret: Vec<String>,
    /// What to write. It is null for a read.
    pub document: Value,
}

/// A lock that holds across processes. The operation waits for it, reports an empty
/// [`Output`](super::Report::Output) once it has it, and holds it until it is cancelled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HeldLock {
    /// A file that is made if need be, and never written.
    pub path: String,
}

/// A request whose answer is a small JSON object. It reports nothing on its way.
///
/// The answer has `status`, and a `body` with only the fields that are named here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JsonRequest {
    /// What is sent, with `form` and `basic` added.
    pub http: Http,
    /// If there are any, they are the body.
    pub form: Vec<(String, Text)>,
    /// A client's id and secret, for an `Authorization: Basic` header as OAuth encodes it.
    pub basic: Option<(String, Text)>,
    /// The fields that the core may see. In an error, the request's secrets are masked.
    pub public: Vec<String>,
    /// The fields for which it gets placeholders.
    pub secret: Vec<String>,
}

/// A JSON Web Token, to be signed with ES256.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Assertion {
    /// A P-256 key, as PKCS#8 in PEM.
    pub key_file: String,
    /// The payload.
    pub claims: Value,
}

/// A port on 127.0.0.1, to which a browser is sent back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Listener {
    /// With 0, any free one.
    pub port: u16,
}

/// The request that ends a [`Listener`]. Any other gets an error page, and the wait goes on.
///
/// The answer has its query's parameters, with a placeholder for `code`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Redirect {
    /// As [`Op::Listen`](super::Op::Listen) gave it.
    pub port: u16,
    /// The path that it must have.
    pub path: String,
    /// And the `state` in its query.
    pub state: String,
}

/// A program that is started and left alone, such as a browser. It may outlive the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Launch {
    /// It has no streams and no sandbox.
    pub spawn: Spawn,
}
