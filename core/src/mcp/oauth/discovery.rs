//! Finds the authorization server of an MCP server (RFC 9728), and its endpoints (RFC 8414).

use url::{Host, Url};

use super::Challenge;
use super::flow::{Cx, fault, refusal};
use crate::io::{Http, JsonRequest, Op};
use crate::lookup::Suspend;
use crate::prelude::*;
use crate::util::text::{head, public_url};

const RESOURCE_FIELDS: &str = "resource authorization_servers scopes_supported";
const ISSUER_FIELDS: &str = "issuer authorization_endpoint token_endpoint registration_endpoint \
    scopes_supported code_challenge_methods_supported token_endpoint_auth_methods_supported \
    client_id_metadata_document_supported authorization_response_iss_parameter_supported";
/// How much of a server's text an error quotes.
pub(super) const QUOTED_BYTES: usize = 300;

/// Who issues a server's tokens.
pub(super) struct Authority {
    pub issuer: String,
    /// What a token is asked for.
    pub resource: String,
    /// All the scopes that the resource names, with spaces between.
    pub resource_scopes: String,
    /// The issuer's metadata.
    pub metadata: Value,
    /// Whether it has no metadata at all, so that its endpoints are guessed.
    pub is_guessed: bool,
}

impl Authority {
    pub(super) fn find(cx: Cx, server: &Url, challenge: &Challenge) -> Result<Authority, Suspend> {
        secure(server.as_str())?;
        let paths = [server.path().trim_end_matches('/'), server.path(), ""];
        let well_known = paths.map(|it| well_known(server, "oauth-protected-resource", it));
        let urls = challenge.resource_metadata.iter().chain(&well_known);
        let Some(found) = first_found(cx, urls, RESOURCE_FIELDS)? else {
            return Authority::at_origin(cx, server);
        };
        let resource = found["resource"].as_str().unwrap_or_default();
        if !Url::parse(resource).is_ok_and(|it| covers(&it, server)) {
            let resource = head(resource, QUOTED_BYTES);
            return Err(refusal(format!(
                "its metadata is for another resource: {resource}"
            )));
        }
        let Some(issuer) = found["authorization_servers"][0].as_str() else {
            return Err(refusal("its metadata names no authorization server"));
        };
        let shown = head(issuer, QUOTED_BYTES);
        let metadata = issuer_metadata(cx, &secure(issuer)?)?;
        let metadata = metadata.ok_or_else(|| refusal(format!("{shown} has no OAuth metadata")))?;
        if metadata["issuer"] != issuer {
            let other = metadata["issuer"].to_string();
            let other = head(&other, QUOTED_BYTES);
            return Err(refusal(format!(
                "the metadata of {shown} is that of the issuer {other}"
            )));
        }
        Ok(Authority {
            issuer: issuer.into(),
            resource: resource.into(),
            resource_scopes: Vec::from_iter(texts(&found["scopes_supported"])).join(" "),
            metadata: metadata.clone(),
            is_guessed: false,
        })
    }

    /// In revision 2025-03-26 a server is its own authorization server.
    fn at_origin(cx: Cx, server: &Url) -> Result<Authority, Suspend> {
        let origin = server.origin().ascii_serialization();
        let found = issuer_metadata(cx, &secure(&origin)?)?;
        let metadata = found.cloned().unwrap_or_else(|| {
            json!({
                "authorization_endpoint": format!("{origin}/authorize"),
                "token_endpoint": format!("{origin}/token"),
                "registration_endpoint": format!("{origin}/register"),
                "code_challenge_methods_supported": ["S256"],
            })
        });
        Ok(Authority {
            issuer: metadata["issuer"].as_str().unwrap_or(&origin).into(),
            resource: server.as_str().into(),
            resource_scopes: String::new(),
            metadata,
            is_guessed: found.is_none(),
        })
    }

    pub(super) fn endpoint(&self, name: &str) -> Result<Url, Suspend> {
        let url = self.metadata[name].as_str();
        secure(url.ok_or_else(|| refusal(format!("its authorization server has no {name}")))?)
    }

    pub(super) fn lists(&self, field: &str, value: &str) -> bool {
        texts(&self.metadata[field]).any(|it| it == value)
    }
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
}

/// A URL to which a secret may be sent, and which a browser may be given.
pub(super) fn secure(text: &str) -> Result<Url, Suspend> {
    let is_loopback = |url: &Url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    let is_secure =
        |url: &Url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url));
    Url::parse(text).ok().filter(is_secure).ok_or_else(|| {
        let shown = public_url(&head(text, QUOTED_BYTES));
        refusal(format!(
            "signing in needs https or a loopback address, and {shown} is neither"
        ))
    })
}

/// Whether a resource is the server, or a parent of it.
fn covers(resource: &Url, server: &Url) -> bool {
    let below = server
        .path()
        .strip_prefix(resource.path().trim_end_matches('/'));
    resource.origin() == server.origin()
        && below.is_some_and(|it| it.is_empty() || it.starts_with('/'))
}

fn well_known(url: &Url, name: &str, path: &str) -> String {
    let origin = url.origin().ascii_serialization();
    let path = if path == "/" { "" } else { path };
    format!("{origin}/.well-known/{name}{path}")
}

/// The root is never tried for an issuer with a path, since it may be another tenant's.
fn issuer_metadata<'a>(cx: Cx<'a>, issuer: &Url) -> Result<Option<&'a Value>, Suspend> {
    let urls = [
        well_known(
            issuer,
            "oauth-authorization-server",
            issuer.path().trim_end_matches('/'),
        ),
        well_known(
            issuer,
            "openid-configuration",
            issuer.path().trim_end_matches('/'),
        ),
        format!(
            "{}/.well-known/openid-configuration",
            issuer.as_str().trim_end_matches('/')
        ),
    ];
    first_found(cx, urls.iter(), ISSUER_FIELDS)
}

/// A server that is down is not taken for one that has no metadata.
fn first_found<'a, 'u>(
    cx: Cx<'a>,
    urls: impl Iterator<Item = &'u String>,
    fields: &str,
) -> Result<Option<&'a Value>, Suspend> {
    let mut trouble = None;
    for url in urls {
        let answer = fetch(cx, request("GET", &secure(url)?, fields, ""))?;
        match answer {
            (200, body) if *body != json!({}) => return Ok(Some(body)),
            (status @ (429 | 500..), _) => {
                trouble = Some(format!("{} gave HTTP {status}", public_url(url)));
            }
            _ => {}
        }
    }
    trouble.map_or(Ok(None), |why| Err(fault(why)))
}

/// `public` and `secret` name the fields of the answer, with spaces between.
pub(super) fn request(method: &str, url: &Url, public: &str, secret: &str) -> JsonRequest {
    let names = |list: &str| list.split_whitespace().map(String::from).collect();
    JsonRequest {
        http: Http {
            method: method.into(),
            url: url.as_str().into(),
            headers: vec![("accept".into(), "application/json".into())],
            headers_variable: None,
            hides_token: false,
            pairs_variable: None,
            body: Vec::new(),
        },
        form: Vec::new(),
        basic: None,
        public: names(public),
        secret: names(secret),
    }
}

/// Gives the status and the body.
pub(super) fn fetch(cx: Cx<'_>, request: JsonRequest) -> Result<(u64, &Value), Suspend> {
    let doing = format!("ask {}", public_url(request.http.url.as_str()));
    let answer = cx.document(Op::FetchJson(Box::new(request)), &doing)?;
    Ok((answer["status"].as_u64().unwrap_or(0), &answer["body"]))
}

/// The `error` and the `error_description` of an answer.
pub(super) fn complaint(body: &Value) -> String {
    let said = ["error", "error_description"].map(|it| body[it].as_str());
    head(
        &Vec::from_iter(said.into_iter().flatten()).join(": "),
        QUOTED_BYTES,
    )
    .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_covers_only_what_is_below_it_on_its_origin() {
        let server = Url::parse("https://a.test/team/mcp").unwrap();
        let covers = |resource: &str| covers(&Url::parse(resource).unwrap(), &server);
        assert!(
            [
                "https://a.test",
                "https://A.test:443/team/",
                "https://a.test/team/mcp"
            ]
            .into_iter()
            .all(covers)
        );
        assert!(
            ![
                "https://a.test/te",
                "https://a.test:8443/",
                "https://b.test/team/mcp"
            ]
            .into_iter()
            .any(covers)
        );
    }

    #[test]
    fn only_https_and_loopback_are_secure() {
        let is_secure = |url: &str| secure(url).is_ok();
        assert!(
            [
                "https://a.test",
                "http://127.0.0.2:1",
                "http://[::1]",
                "http://localhost"
            ]
            .into_iter()
            .all(is_secure)
        );
        assert!(
            ![
                "http://localhost.a.test",
                "http://127.0.0.1@a.test",
                "file:///x",
                "-x"
            ]
            .into_iter()
            .any(is_secure)
        );
    }
}
