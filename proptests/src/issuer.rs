//! A simulated authorization server, and the runtime's side of signing in.
//!
//! A token is its own placeholder here, so one that gets into a journal or a request can be seen.

use std::collections::BTreeMap;

use bingo_core::io::{Failure, Http, JsonRequest, Op, Outcome, Returned, Text};
use serde_json::{Value, json};

use crate::Disk;

/// How each token starts.
pub(crate) const TOKEN: &str = "${TOKEN_";
/// The URL of the server that wants one.
pub const GUARDED: &str = "https://mcp.test/guarded";
/// Where bingo keeps that server's tokens. The simulated digest of any URL is the same.
pub const TOKEN_FILE: &str = "/home/.local/share/bingo/mcp-tokens/digest.json";

/// It outlives a run. A refresh token works once, and a second use revokes the login.
#[derive(Clone)]
pub struct Issuer {
    /// The status and the body at each URL. The token endpoint needs no entry, and one replaces it.
    pub pages: BTreeMap<String, (u16, Value)>,
    /// The `WWW-Authenticate` of a 401.
    pub challenge: String,
    /// The query with which the browser comes back.
    pub answer: Value,
    /// Every request for a page or a token.
    pub requests: Vec<JsonRequest>,
    /// The number of the latest tokens, which are the only good ones.
    pub serial: u32,
    /// Whether the latest access token has stopped working.
    pub has_expired: bool,
    /// Whether the refresh token has too.
    pub is_revoked: bool,
}

impl Default for Issuer {
    fn default() -> Issuer {
        let resource = json!({
            "resource": "https://mcp.test/",
            "authorization_servers": ["https://auth.test"],
        });
        let metadata = json!({
            "issuer": "https://auth.test",
            "authorization_endpoint": "https://auth.test/authorize",
            "token_endpoint": "https://auth.test/token",
            "registration_endpoint": "https://auth.test/register",
            "code_challenge_methods_supported": ["S256"],
        });
        let pages = [
            (
                "https://mcp.test/.well-known/oauth-protected-resource",
                resource,
            ),
            (Issuer::METADATA, metadata),
            (
                "https://auth.test/register",
                json!({"client_id": "registered"}),
            ),
        ];
        Issuer {
            pages: pages.map(|(url, body)| (url.into(), (200, body))).into(),
            challenge: r#"Bearer scope="read""#.into(),
            answer: json!({"code": "${CODE}"}),
            requests: Vec::new(),
            serial: 0,
            has_expired: false,
            is_revoked: false,
        }
    }
}

fn token(kind: &str, serial: u32) -> String {
    format!("{TOKEN}{kind}{serial}}}")
}

/// A field of a request's form.
pub fn form_field<'a>(request: &'a JsonRequest, name: &str) -> Option<&'a str> {
    request
        .form
        .iter()
        .find(|it| it.0 == name)
        .map(|it| it.1.as_str())
}

impl Issuer {
    /// The URL of its metadata.
    pub const METADATA: &str = "https://auth.test/.well-known/oauth-authorization-server";

    /// The store's file after a login that gave the first tokens.
    pub fn first_login() -> String {
        json!({
            "version": 1,
            "issuer": "https://auth.test",
            "tokenEndpoint": "https://auth.test/token",
            "resource": "https://mcp.test/",
            "scope": "read",
            "clientId": "registered",
            "authMethod": "none",
            "accessToken": token("A", 0),
            "refreshToken": token("R", 0),
        })
        .to_string()
    }

    /// The `grant_type` of each request for a token.
    pub fn grants(&self) -> Vec<&str> {
        self.requests
            .iter()
            .filter_map(|it| form_field(it, "grant_type"))
            .collect()
    }

    /// The status and the challenge with which the guarded server refuses a request, if it does.
    pub(crate) fn check(&mut self, http: &Http, message: &Value) -> Option<(u16, String)> {
        let good = Text::Template(format!("Bearer {}", token("A", self.serial)));
        if self.has_expired || !http.headers.contains(&("authorization".into(), good)) {
            return Some((401, self.challenge.clone()));
        }
        let then = &message["params"]["arguments"]["then"];
        self.has_expired = then == "expire";
        (then == "write").then(|| {
            (
                403,
                r#"Bearer error="insufficient_scope", scope="write""#.into(),
            )
        })
    }

    fn serve(&mut self, request: &JsonRequest) -> (u16, Value) {
        self.requests.push(request.clone());
        if let Some(page) = self.pages.get(request.http.url.as_str()) {
            return page.clone();
        }
        if request.form.is_empty() {
            return (404, json!({}));
        }
        let refresh_token = form_field(request, "refresh_token");
        self.is_revoked =
            refresh_token.is_some_and(|it| self.is_revoked || it != token("R", self.serial));
        if self.is_revoked {
            return (400, json!({"error": "invalid_grant"}));
        }
        self.serial += 1;
        self.has_expired = false;
        let [access, refresh] = ["A", "R"].map(|kind| token(kind, self.serial));
        (
            200,
            json!({"access_token": access, "refresh_token": refresh, "expires_in": 3600}),
        )
    }
}

impl Disk {
    /// Whether the stored refresh token is one that the issuer would take.
    pub(crate) fn has_login(&self) -> bool {
        let stored = self
            .files
            .get(TOKEN_FILE)
            .map(|it| String::from_utf8_lossy(it));
        !self.issuer.is_revoked
            && stored.is_some_and(|it| it.contains(&token("R", self.issuer.serial)))
    }

    pub(crate) fn perform_sign_in(&mut self, op: &Op) -> Outcome {
        let value = match op {
            Op::Expand(wanted) => json!({"url": wanted.url, "document": wanted.document}),
            Op::ReadSecrets(file) => {
                serde_json::from_slice(self.file(&file.path)?).unwrap_or_default()
            }
            Op::SaveSecrets(file) => {
                self.files
                    .insert(file.path.clone(), file.document.to_string().into());
                return Ok(Returned::Nothing);
            }
            Op::FetchJson(request) => {
                let (status, body) = self.issuer.serve(request);
                json!({"status": status, "body": body})
            }
            Op::Sign(assertion) => return Ok(Returned::Text(assertion.claims.to_string())),
            Op::MakeVerifier => json!({"state": "s", "verifier": "${VERIFIER}", "challenge": "c"}),
            Op::Listen(listener) => listener.port.max(4000).into(),
            Op::AwaitRedirect(_) => self.issuer.answer.clone(),
            _ => return Err(Failure::unsupported()),
        };
        Ok(Returned::Document {
            value,
            digest: "digest".into(),
        })
    }
}
