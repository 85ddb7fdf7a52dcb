//! A provider's URL, headers and key.

use super::{Builtin, Named, PROVIDERS, SCRIPT};
use crate::config::Environment;
use crate::frame::{Code, Error};
use crate::io::{Http, Text};
use crate::model::Api;
use crate::prelude::*;
use crate::util::text::public_url;

#[derive(Clone)]
pub(crate) struct Endpoint {
    pub api: &'static Api,
    pub official: bool,
    pub default_model: String,
    url: Text,
    headers: Vec<(String, Text)>,
    key: Key,
}

#[derive(Clone)]
enum Key {
    /// It is sent, from this variable.
    In(String),
    /// The request would be refused without this variable.
    Missing(String),
    /// None is sent. This variable could hold one.
    Optional(String),
}

impl Endpoint {
    /// A built-in provider, changed by its entry in the settings if it has one, or else one that
    /// the settings define.
    pub(crate) fn new(
        name: &str,
        named: &BTreeMap<String, Named>,
        environment: &Environment,
    ) -> Result<Endpoint, Error> {
        let entry = named.get(name).cloned().unwrap_or_default();
        let kind = entry.api.as_deref().unwrap_or(name);
        let Some(Builtin { vendor, apis, .. }) =
            PROVIDERS.iter().find(|builtin| builtin.name == kind)
        else {
            let apis = PROVIDERS.iter().map(|builtin| builtin.name);
            return Err(Error::invalid(if named.contains_key(name) {
                format!(
                    "providers.{name}.api must be one of {}",
                    apis.collect::<Vec<_>>().join(", ")
                )
            } else {
                let names: Vec<&str> = apis
                    .chain([SCRIPT])
                    .chain(named.keys().map(String::as_str))
                    .collect();
                format!(
                    "there is no provider called {name}: choose one of {}",
                    names.join(", ")
                )
            }));
        };
        let base = entry
            .base_url
            .as_deref()
            .or(environment.value(vendor.base_url_variable))
            .unwrap_or(vendor.base_url)
            .trim();
        let (base, query) = base.split_at(base.find('?').unwrap_or(base.len()));
        let base = base.trim_end_matches('/');
        if !["http://", "https://", "${"]
            .iter()
            .any(|start| base.starts_with(start))
        {
            return Err(Error::invalid(format!(
                "the base URL of {name} must start with http:// or https://"
            )));
        }
        let official =
            base.strip_suffix("/v1").unwrap_or(base) == vendor.base_url.trim_end_matches("/v1");
        let api = apis[usize::from(!official)];
        let base = if official {
            vendor.base_url
        } else {
            base.strip_suffix("/v1")
                .filter(|_| api.path.starts_with("/v1/"))
                .unwrap_or(base)
        };
        let url = format!("{base}{}{query}", api.path);

        // A vendor's key goes only where that vendor's own variables point, never to an address in
        // the settings.
        let (usual, header, prefix) = *vendor
            .keys
            .iter()
            .find(|(variable, ..)| environment.is_set(variable))
            .unwrap_or(&vendor.keys[0]);
        let (key, header, prefix) = match entry.api_key_env {
            Some(variable) if environment.is_set(&variable) => {
                (Key::In(variable), vendor.keys[0].1, vendor.keys[0].2)
            }
            Some(variable) => (Key::Missing(variable), header, prefix),
            None if entry.base_url.is_some() && !official => (
                Key::Optional(format!("providers.{name}.apiKeyEnv")),
                header,
                prefix,
            ),
            None if environment.is_set(usual) => (Key::In(usual.into()), header, prefix),
            None if official => (Key::Missing(usual.into()), header, prefix),
            None => (Key::Optional(usual.into()), header, prefix),
        };
        let fixed = [
            ("content-type", "application/json"),
            ("accept", "text/event-stream"),
        ]
        .iter()
        .chain(api.headers);
        let mut headers: BTreeMap<String, Text> = fixed
            .map(|&(name, value)| (name.into(), value.into()))
            .collect();
        if let Key::In(variable) = &key {
            headers.insert(
                header.into(),
                Text::Template(format!("{prefix}${{{variable}}}")),
            );
        }
        headers.extend(
            entry
                .headers
                .into_iter()
                .map(|(name, value)| (name.to_lowercase(), Text::Template(value))),
        );
        Ok(Endpoint {
            api,
            official,
            default_model: entry.model.unwrap_or_else(|| vendor.default_model.into()),
            url: if entry.base_url.is_some() {
                Text::Template(url)
            } else {
                Text::Plain(url)
            },
            headers: headers.into_iter().collect(),
            key,
        })
    }

    pub(crate) fn request(&self, body: Vec<u8>) -> Result<Http, Error> {
        if let Key::Missing(variable) = &self.key {
            return Err(Error::new(
                Code::AuthRequired,
                format!("{} needs a key: set {variable}", self.shown_url()),
            ));
        }
        Ok(Http {
            method: "POST".into(),
            url: self.url.clone(),
            headers: self.headers.clone(),
            body,
        })
    }

    pub(crate) fn shown_url(&self) -> String {
        public_url(self.url.as_str())
    }

    pub(crate) fn key_advice(&self) -> String {
        match &self.key {
            Key::In(variable) => format!("Check the key in {variable}"),
            Key::Missing(variable) | Key::Optional(variable) => {
                format!("No key was sent: set {variable}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoint(name: &str, variables: &[(&str, &str)], entry: Option<Named>) -> Endpoint {
        let environment = Environment::new(
            "/",
            0,
            variables
                .iter()
                .map(|&(name, value)| (name.into(), value.into())),
        );
        Endpoint::new(
            name,
            &entry
                .map(|entry| (name.into(), entry))
                .into_iter()
                .collect(),
            &environment,
        )
        .unwrap()
    }

    #[test]
    fn openai_speaks_responses_only_at_its_own_address() {
        assert_eq!(
            endpoint("openai", &[], None).shown_url(),
            "https://api.openai.com/v1/responses"
        );
        assert_eq!(
            endpoint("openai", &[("OPENAI_BASE_URL", "http://box/v1/")], None).shown_url(),
            "http://box/v1/chat/completions"
        );
        assert_eq!(
            endpoint(
                "anthropic",
                &[("ANTHROPIC_BASE_URL", "http://box/v1")],
                None
            )
            .shown_url(),
            "http://box/v1/messages"
        );
    }

    #[test]
    fn a_vendors_key_does_not_go_to_a_named_provider() {
        let lab = Named {
            api: Some("openai".into()),
            base_url: Some("http://lab/v1".into()),
            ..Named::default()
        };
        let request = endpoint("lab", &[("OPENAI_API_KEY", "k")], Some(lab))
            .request(Vec::new())
            .unwrap();
        assert!(
            request
                .headers
                .iter()
                .all(|(name, _)| name != "authorization")
        );
    }
}
