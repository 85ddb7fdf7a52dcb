//! The steps of the authorization code flow, with PKCE.

use super::account::Grant;
use super::discovery::{Authority, complaint, fetch, request};
use super::flow::{Cx, fault, refusal};
use super::store::{self, Entry};
use super::{Account, Challenge, grant};
use crate::io::{Launch, Listener, Op, Redirect, Spawn};
use crate::lookup::Suspend;
use crate::prelude::*;
use crate::util::json::to_json;

const CALLBACK: &str = "/callback";

/// One authorization request.
pub(super) struct Authorization {
    pub url: String,
    redirect: Redirect,
    redirect_uri: String,
    verifier: String,
    /// Whether the answer must name its issuer.
    needs_issuer: bool,
    entry: Entry,
}

/// `None` if the grant needed no person, and its token is stored. A server that has let the probe
/// through may still want a token for a call, so its metadata is looked for all the same.
pub(super) fn prepare(
    cx: Cx,
    account: &Account,
    met: Option<&Challenge>,
) -> Result<Option<Authorization>, Suspend> {
    let settings = &account.settings;
    store::path(account)?;
    let earlier = store::read(cx, account)?;
    let mut challenge = met.cloned().unwrap_or_default();
    challenge.resource_metadata = challenge
        .resource_metadata
        .or(earlier.resource_metadata.clone());
    if settings.grant != Grant::AuthorizationCode {
        store::write(
            cx,
            account,
            &grant::unattended(cx, account, &challenge, &earlier)?,
        )?;
        return Ok(None);
    }
    let authority = Authority::find(cx, &account.url, &challenge)?;
    if authority.is_guessed && met.is_none() {
        return Err(refusal("it asks for no token, and has no OAuth metadata"));
    }
    if !authority.lists("code_challenge_methods_supported", "S256") {
        return Err(refusal(
            "its authorization server does not support PKCE with S256",
        ));
    }
    let mut url = authority.endpoint("authorization_endpoint")?;
    // Another issuer is shown nothing of the last.
    let is_same = earlier.issuer == authority.issuer || earlier.issuer.is_empty();
    let earlier = if is_same { earlier } else { Entry::default() };
    let mut scope = grant::scope(settings, &authority, &challenge, &earlier.wanted_scope);
    if !scope.is_empty() && authority.lists("scopes_supported", "offline_access") {
        scope = grant::union(&[&scope, "offline_access"]);
    }
    let listen = Op::Listen(Listener {
        port: settings.callback_port,
    });
    let port = u16::deserialize(cx.document(listen, "listen for the browser")?).map_err(fault)?;
    let redirect_uri = format!("http://127.0.0.1:{port}{CALLBACK}");
    let mut entry = grant::new_entry(settings, &authority, scope)?;
    if entry.client_id.is_empty() {
        register(cx, &authority, &redirect_uri, &earlier, &mut entry)?;
    }
    entry.wanted_scope = earlier.wanted_scope;
    entry.resource_metadata = earlier.resource_metadata;
    let drawn = cx.document(Op::MakeVerifier, "draw a random number")?;
    let drawn = |name: &str| drawn[name].as_str().unwrap_or_default();
    let query = [
        ("response_type", "code"),
        ("client_id", &entry.client_id),
        ("redirect_uri", &redirect_uri),
        ("state", drawn("state")),
        ("code_challenge", drawn("challenge")),
        ("code_challenge_method", "S256"),
        ("scope", &entry.scope),
        ("resource", &entry.resource),
    ];
    url.query_pairs_mut()
        .extend_pairs(query.iter().filter(|(_, it)| !it.is_empty()));
    Ok(Some(Authorization {
        url: url.into(),
        redirect: Redirect {
            port,
            path: CALLBACK.into(),
            state: drawn("state").into(),
        },
        redirect_uri,
        verifier: drawn("verifier").into(),
        needs_issuer: authority.metadata["authorization_response_iss_parameter_supported"] == true,
        entry,
    }))
}

/// Gives the entry a client: the earlier one if that was registered for this redirect, or a new
/// one.
fn register(
    cx: Cx,
    authority: &Authority,
    redirect_uri: &str,
    earlier: &Entry,
    entry: &mut Entry,
) -> Result<(), Suspend> {
    entry.redirect_uri = Some(redirect_uri.into());
    if earlier.redirect_uri == entry.redirect_uri {
        entry.client_id.clone_from(&earlier.client_id);
        entry.client_secret.clone_from(&earlier.client_secret);
        entry.auth_method.clone_from(&earlier.auth_method);
        return Ok(());
    }
    if authority.metadata["registration_endpoint"].is_null() {
        return Err(refusal(
            "its authorization server registers no clients, so give it oauth.clientId",
        ));
    }
    let methods = ["none", "client_secret_basic", "client_secret_post"];
    let method = methods
        .into_iter()
        .find(|it| authority.lists(grant::METHODS, it));
    let public = "client_id token_endpoint_auth_method error error_description";
    let mut request = request(
        "POST",
        &authority.endpoint("registration_endpoint")?,
        public,
        "client_secret",
    );
    request
        .http
        .headers
        .push(("content-type".into(), "application/json".into()));
    request.http.body = to_json(&json!({
        "client_name": "bingo",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "application_type": "native",
        "token_endpoint_auth_method": method.unwrap_or("none"),
    }));
    let (status, body) = fetch(cx, request)?;
    let Some(id) = body["client_id"]
        .as_str()
        .filter(|it| status < 300 && !it.is_empty())
    else {
        return Err(refusal(format!(
            "its registration was refused: HTTP {status} {}",
            complaint(body)
        )));
    };
    entry.client_id = id.into();
    entry.client_secret = body["client_secret"].as_str().map(String::from);
    let usual = match (&entry.client_secret, method) {
        (Some(_), Some("none")) | (None, _) => "none",
        (Some(_), _) => grant::secret_method(authority),
    };
    entry.auth_method = body["token_endpoint_auth_method"]
        .as_str()
        .unwrap_or(usual)
        .into();
    Ok(())
}

pub(super) fn open(cx: Cx, browser: &Spawn, url: &str) -> Result<(), Suspend> {
    let mut spawn = browser.clone();
    spawn.argv.push(url.into());
    cx.perform(Op::Launch(Launch { spawn }), "start $BROWSER")?;
    Ok(())
}

/// Even an error counts only if it is the issuer's (RFC 9207).
pub(super) fn await_code(cx: Cx, asked: &Authorization) -> Result<String, Suspend> {
    let answer = cx.document(
        Op::AwaitRedirect(asked.redirect.clone()),
        "wait any longer for the browser",
    )?;
    match (answer["iss"].as_str(), answer["code"].as_str()) {
        (Some(issuer), _) if issuer != asked.entry.issuer => {
            Err(refusal("the answer is another issuer's"))
        }
        (None, _) if asked.needs_issuer => Err(refusal("the answer does not name its issuer")),
        _ if answer["error"].is_string() => {
            Err(refusal(format!("it was refused: {}", complaint(answer))))
        }
        (_, None) => Err(refusal("the answer has no code")),
        (_, Some(code)) => Ok(code.into()),
    }
}

pub(super) fn redeem(
    cx: Cx,
    account: &Account,
    asked: &Authorization,
    code: &str,
) -> Result<(), Suspend> {
    let form = vec![
        ("grant_type", "authorization_code".into()),
        ("code", grant::secret(code)),
        ("code_verifier", grant::secret(&asked.verifier)),
        ("redirect_uri", asked.redirect_uri.as_str().into()),
    ];
    let entry = grant::redeem(cx, &account.settings, &asked.entry, form)??;
    store::lock(cx, account)?;
    store::write(cx, account, &entry)
}
