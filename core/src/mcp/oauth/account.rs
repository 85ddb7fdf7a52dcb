//! A server's `oauth` settings with their variables filled in, and where its tokens are kept.

use url::Url;

use super::flow::Cx;
use crate::frame::Error;
use crate::io::{Expansion, Failure, Op, Returned};
use crate::lookup::Suspend;
use crate::mcp::ServerConfig;
use crate::prelude::*;
use crate::util::hash::fingerprint;
use crate::util::path;

const KEYS: &str =
    "clientId clientSecret clientMetadataUrl scopes callbackPort grant privateKeyFile idp";

#[derive(Clone)]
pub(crate) struct Account {
    /// The server's, with no user or query.
    pub url: Url,
    /// False if its `headers` have `Authorization`.
    pub signs_in: bool,
    pub(super) settings: Settings,
    /// The file of its tokens. `None` if bingo has no data directory.
    pub(super) path: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Settings {
    pub client_id: Option<String>,
    /// A template.
    pub client_secret: Option<String>,
    pub client_metadata_url: Option<String>,
    pub scopes: Option<String>,
    pub callback_port: u16,
    pub grant: Grant,
    pub private_key_file: Option<String>,
    pub idp: Option<IdentityProvider>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Grant {
    /// The only one that needs a person.
    #[default]
    AuthorizationCode,
    ClientCredentials,
    TokenExchange,
}

/// Where [`Grant::TokenExchange`] trades an id token for a grant.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct IdentityProvider {
    pub token_endpoint: String,
    pub client_id: String,
    /// A template.
    pub id_token: String,
}

pub(crate) fn unknown_keys(config: &ServerConfig) -> impl Iterator<Item = &String> {
    let keys = config
        .oauth
        .as_object()
        .into_iter()
        .flat_map(|it| it.keys());
    keys.filter(|key| !KEYS.split(' ').any(|known| known == *key))
}

impl Account {
    /// `None` if the URL cannot be read, and nothing was asked of OAuth. A request then says why.
    pub(super) fn find(cx: Cx, config: &ServerConfig) -> Result<Option<Account>, Suspend> {
        let mut document = config.oauth.clone();
        if let Some(fields) = document.as_object_mut() {
            fields.retain(|key, _| KEYS.split(' ').any(|known| known == key));
        }
        for pointer in ServerConfig::OAUTH_SECRETS {
            document.pointer_mut(pointer).map(Value::take);
        }
        let mut url = config.url.clone().unwrap_or_default();
        if config.is_literal {
            url = url.replace("${", "$%7B");
        }
        let (found, digest) = match cx.results.ask(Op::Expand(Expansion { url, document }))? {
            Ok(Returned::Document { value, digest }) => (value, digest),
            _ if config.oauth.is_null() => return Ok(None),
            outcome => return Err(wrong(Failure::of(outcome.clone()))),
        };
        let Ok(url) = Url::parse(found["url"].as_str().unwrap_or_default()) else {
            return Ok(None);
        };
        let settings = Settings::read(found["document"].clone(), config)?;
        // A token that needs no person stands for its client, and must not replace a person's.
        let name = match settings.grant {
            Grant::AuthorizationCode => digest.clone(),
            grant => {
                let client = json!([grant, settings.client_id, settings.scopes]).to_string();
                format!("{digest}-{}", fingerprint(&client, 16))
            }
        };
        Ok(Some(Account {
            url,
            signs_in: !config.has_authorization(),
            settings,
            path: config
                .places
                .tokens
                .as_ref()
                .map(|it| format!("{it}/{name}.json")),
        }))
    }
}

impl Settings {
    /// `expanded` lacks the secrets, which are taken from `config` as they were written.
    fn read(mut expanded: Value, config: &ServerConfig) -> Result<Settings, Suspend> {
        if expanded.is_null() {
            return Ok(Settings::default());
        }
        for pointer in ServerConfig::OAUTH_SECRETS {
            match (expanded.pointer_mut(pointer), config.oauth.pointer(pointer)) {
                (Some(field), Some(secret @ Value::String(_))) => field.clone_from(secret),
                (_, None | Some(Value::Null)) => {}
                _ => return Err(wrong(format!("{} must be a string", &pointer[1..]))),
            }
        }
        // A variable can only stand in a string.
        if let Some(port) = expanded["callbackPort"]
            .as_str()
            .and_then(|it| it.parse::<u16>().ok())
        {
            expanded["callbackPort"] = port.into();
        }
        let mut settings: Settings = serde_path_to_error::deserialize(expanded).map_err(wrong)?;
        if let Some(file) = &mut settings.private_key_file {
            *file = path::absolute(&config.places.cwd, config.places.home.as_deref(), file);
        }
        let has_proof = settings.client_secret.is_some() || settings.private_key_file.is_some();
        let is_whole =
            |it: &IdentityProvider| !it.token_endpoint.is_empty() && !it.id_token.is_empty();
        match settings.grant {
            _ if has_proof
                && settings.client_id.is_none()
                && settings.client_metadata_url.is_none() =>
            {
                Err(wrong("a secret or a key needs a clientId"))
            }
            Grant::ClientCredentials if !has_proof => Err(wrong(
                "client_credentials needs a clientId, and a clientSecret or a privateKeyFile",
            )),
            Grant::TokenExchange if !settings.idp.as_ref().is_some_and(is_whole) => Err(wrong(
                "token_exchange needs idp.tokenEndpoint and idp.idToken",
            )),
            _ => Ok(settings),
        }
    }
}

fn wrong(why: impl core::fmt::Display) -> Suspend {
    Error::invalid(format!("its url or its oauth settings are wrong: {why}")).into()
}
