//! Requests to a token endpoint, and the two grants that need no person.

use super::account::{Grant, IdentityProvider, Settings};
use super::discovery::{Authority, complaint, fetch, request, secure};
use super::flow::{Cx, fault, refusal};
use super::store::Entry;
use super::{Account, Challenge};
use crate::io::{Assertion, JsonRequest, Op, Returned, Text};
use crate::lookup::Suspend;
use crate::prelude::*;

const URN: &str = "urn:ietf:params:oauth";
pub(super) const METHODS: &str = "token_endpoint_auth_methods_supported";
/// How long a signed assertion is good for.
const ASSERTION_SECONDS: u64 = 300;
/// A token that claims to last longer is taken to last a year.
const LIFETIME_SECONDS: u64 = 365 * 86_400;

pub(super) type Form = Vec<(&'static str, Text)>;

/// The token endpoint's reason for giving no token.
pub(super) struct Denial {
    /// Such as `invalid_grant`.
    pub error: String,
    message: String,
}

impl From<Denial> for Suspend {
    fn from(denial: Denial) -> Suspend {
        refusal(format!(
            "its authorization server refused: {}",
            denial.message
        ))
    }
}

pub(super) fn secret(placeholder: &str) -> Text {
    Text::Template(placeholder.into())
}

/// How a client with a secret proves it.
pub(super) fn secret_method(authority: &Authority) -> &'static str {
    let takes = |method| authority.lists(METHODS, method);
    match takes("client_secret_post") && !takes("client_secret_basic") {
        true => "client_secret_post",
        false => "client_secret_basic",
    }
}

/// An entry with no token yet, for the client that the settings name. Its id is empty if they name
/// none.
pub(super) fn new_entry(
    settings: &Settings,
    authority: &Authority,
    scope: String,
) -> Result<Entry, Suspend> {
    let takes_urls = authority.metadata["client_id_metadata_document_supported"] == true;
    let by_url = settings.client_metadata_url.as_ref().filter(|_| takes_urls);
    let auth_method = match (&settings.private_key_file, &settings.client_secret) {
        (Some(_), _) => "private_key_jwt",
        (None, Some(_)) => secret_method(authority),
        (None, None) => "none",
    };
    Ok(Entry {
        issuer: authority.issuer.clone(),
        token_endpoint: authority.endpoint("token_endpoint")?.into(),
        resource: authority.resource.clone(),
        scope,
        client_id: settings
            .client_id
            .as_ref()
            .or(by_url)
            .cloned()
            .unwrap_or_default(),
        auth_method: auth_method.into(),
        ..Entry::default()
    })
}

/// What to ask for: the first of the settings', the challenge's and the resource's, and `wanted`.
pub(super) fn scope(
    settings: &Settings,
    authority: &Authority,
    challenge: &Challenge,
    wanted: &str,
) -> String {
    let first = settings.scopes.as_ref().or(challenge.scope.as_ref());
    union(&[first.unwrap_or(&authority.resource_scopes), wanted])
}

/// Of lists with spaces between their words, in their order.
pub(super) fn union(lists: &[&str]) -> String {
    let mut seen = BTreeSet::new();
    let words = lists.iter().flat_map(|it| it.split_whitespace());
    Vec::from_iter(words.filter(|word| seen.insert(*word))).join(" ")
}

/// Gets a token by the settings' grant, which is one that needs no person.
pub(super) fn unattended(
    cx: Cx,
    account: &Account,
    challenge: &Challenge,
    earlier: &Entry,
) -> Result<Entry, Suspend> {
    let settings = &account.settings;
    let authority = Authority::find(cx, &account.url, challenge)?;
    let scope = scope(settings, &authority, challenge, &earlier.wanted_scope);
    let mut entry = new_entry(settings, &authority, scope)?;
    entry.wanted_scope.clone_from(&earlier.wanted_scope);
    let mut form: Form = match (settings.grant, &settings.idp) {
        (Grant::TokenExchange, Some(idp)) => vec![
            (
                "grant_type",
                Text::Plain(format!("{URN}:grant-type:jwt-bearer")),
            ),
            ("assertion", secret(&exchange(cx, idp, &entry)?)),
        ],
        _ => vec![("grant_type", "client_credentials".into())],
    };
    if !entry.scope.is_empty() {
        form.push(("scope", entry.scope.as_str().into()));
    }
    Ok(redeem(cx, settings, &entry, form)??)
}

/// Trades the id token for an assertion that the issuer takes.
fn exchange(cx: Cx, idp: &IdentityProvider, entry: &Entry) -> Result<String, Suspend> {
    let urn = |name: &str| Text::Plain(format!("{URN}:{name}"));
    let form = vec![
        ("grant_type", urn("grant-type:token-exchange")),
        ("subject_token", secret(&idp.id_token)),
        ("subject_token_type", urn("token-type:id_token")),
        ("requested_token_type", urn("token-type:id-jag")),
        ("audience", entry.issuer.as_str().into()),
        ("resource", entry.resource.as_str().into()),
        ("client_id", idp.client_id.as_str().into()),
    ];
    let body = send(cx, token_request(&idp.token_endpoint, form)?)??;
    Ok(body["access_token"].as_str().unwrap_or_default().into())
}

/// Sends a grant as the entry's client, and gives the entry with the tokens that came.
pub(super) fn redeem(
    cx: Cx,
    settings: &Settings,
    entry: &Entry,
    mut form: Form,
) -> Result<Result<Entry, Denial>, Suspend> {
    form.push(("resource", entry.resource.as_str().into()));
    let id = ("client_id", Text::from(entry.client_id.as_str()));
    // The settings may have come to name another client since the login.
    let is_configured = settings
        .client_id
        .as_ref()
        .is_none_or(|it| *it == entry.client_id);
    let configured = settings.client_secret.as_ref().filter(|_| is_configured);
    let client_secret = entry
        .client_secret
        .as_ref()
        .or(configured)
        .map(|it| secret(it));
    let mut basic = None;
    match (
        entry.auth_method.as_str(),
        client_secret,
        &settings.private_key_file,
    ) {
        ("client_secret_basic", Some(it), _) => basic = Some((entry.client_id.clone(), it)),
        ("client_secret_post", Some(it), _) => form.extend([id, ("client_secret", it)]),
        ("private_key_jwt", _, Some(key_file)) => form.extend([
            id,
            (
                "client_assertion_type",
                Text::Plain(format!("{URN}:client-assertion-type:jwt-bearer")),
            ),
            ("client_assertion", sign(cx, key_file, entry)?),
        ]),
        _ => form.push(id),
    }
    let request = JsonRequest {
        basic,
        ..token_request(&entry.token_endpoint, form)?
    };
    Ok(send(cx, request)?.map(|body| {
        let text = |name: &str| body[name].as_str().map(String::from);
        let seconds = body["expires_in"]
            .as_u64()
            .or_else(|| text("expires_in")?.parse().ok());
        Entry {
            access_token: text("access_token"),
            refresh_token: text("refresh_token").or(entry.refresh_token.clone()),
            expires_at: seconds.map(|it| cx.now.plus(it.min(LIFETIME_SECONDS) * 1000)),
            ..entry.clone()
        }
    }))
}

fn sign(cx: Cx, key_file: &str, entry: &Entry) -> Result<Text, Suspend> {
    let now = cx.now.0 / 1000;
    let claims = json!({
        "iss": entry.client_id,
        "sub": entry.client_id,
        "aud": entry.issuer,
        "iat": now,
        "exp": now + ASSERTION_SECONDS,
        "jti": cx.document(Op::MakeVerifier, "draw a random number")?["state"],
    });
    let doing = format!("sign with {key_file}");
    match cx.perform(
        Op::Sign(Assertion {
            key_file: key_file.into(),
            claims,
        }),
        &doing,
    )? {
        Returned::Text(placeholder) => Ok(secret(placeholder)),
        _ => Err(fault(format!("cannot {doing}"))),
    }
}

fn token_request(endpoint: &str, form: Form) -> Result<JsonRequest, Suspend> {
    let (public, secret) = (
        "expires_in error error_description",
        "access_token refresh_token",
    );
    let mut request = request("POST", &secure(endpoint)?, public, secret);
    let kind = "application/x-www-form-urlencoded";
    request
        .http
        .headers
        .push(("content-type".into(), kind.into()));
    request.form = form
        .into_iter()
        .map(|(name, value)| (name.into(), value))
        .collect();
    Ok(request)
}

/// Gives a body that has an `access_token`. Some servers refuse with a 200.
fn send(cx: Cx<'_>, request: JsonRequest) -> Result<Result<&Value, Denial>, Suspend> {
    let (status, body) = fetch(cx, request)?;
    let message = format!("HTTP {status} {}", complaint(body))
        .trim_end()
        .into();
    match (status, body["error"].as_str()) {
        (200..300, _) if body["access_token"].is_string() => Ok(Ok(body)),
        (200..300, Some(_)) | (400 | 401 | 403, _) => {
            let error = body["error"].as_str().unwrap_or_default().into();
            Ok(Err(Denial { error, message }))
        }
        _ => Err(fault(format!(
            "its authorization server gave no token: {message}"
        ))),
    }
}
