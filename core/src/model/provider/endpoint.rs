//! A provider resolved against the settings and the environment: one URL, one API, and headers.
//!
//! The core never holds a key. A header names the key's variable in a [`Text::Template`], and the
//! runtime fills it in.

use super::{KeySpec, Named, PROVIDERS, SCRIPT, Vendor};
use crate::config::Environment;
use crate::frame::{Code, Error};
use crate::io::{Http, Op, Text};
use crate::model::Api;
use crate::prelude::*;
use crate::util::text::public_url;

/// Sent to every API.
const COMMON_HEADERS: [(&str, &str); 2] = [
    ("content-type", "application/json"),
    ("accept", "text/event-stream"),
];

/// All that a request needs, apart from its model and its body.
#[derive(Clone)]
pub(crate) struct Endpoint {
    /// The wire format that the server is taken to speak.
    pub api: &'static Api,
    /// Whether the server is that of the API's own vendor, and not a compatible one.
    pub official: bool,
    /// From the provider's entry in the settings, or else from its vendor.
    pub default_model: String,
    url: Text,
    headers: Vec<(String, Text)>,
    key: Key,
}

/// Which key is sent, or else what the user could set to send one.
#[derive(Clone)]
enum Key {
    /// The key in `variable` is sent, with the header and prefix of `spec`.
    Sent {
        variable: String,
        spec: &'static KeySpec,
    },
    /// Without this variable the server would refuse, so no request is made.
    Missing(String),
    /// None is sent, since a local server needs none. This variable or setting could give one.
    Optional(String),
}

impl Endpoint {
    /// A built-in provider, changed by its entry in the settings if it has one, or else one that
    /// the settings define. A missing key is no error until a request is made.
    pub(crate) fn new(
        name: &str,
        named: &BTreeMap<String, Named>,
        environment: &Environment,
    ) -> Result<Endpoint, Error> {
        let entry = named.get(name).cloned().unwrap_or_default();
        let based_on = entry.api.as_deref().unwrap_or(name);
        let Some(builtin) = PROVIDERS.iter().find(|builtin| builtin.name == based_on) else {
            return Err(unknown_provider(name, named));
        };
        let vendor = builtin.vendor;

        let given_url = entry
            .base_url
            .as_deref()
            .or(environment.value(vendor.base_url_variable))
            .unwrap_or(vendor.base_url);
        let Some(mut base) = BaseUrl::parse(given_url) else {
            return Err(Error::invalid(format!(
                "the base URL of {name} must start with http:// or https://"
            )));
        };
        let official = without_version(base.root) == without_version(vendor.base_url);
        let api = if official {
            base.root = vendor.base_url;
            builtin.official_api
        } else {
            builtin.compatible_api
        };
        let url = base.join(api.path);
        // Only the settings may refer to variables.
        let url = match entry.base_url {
            Some(_) => Text::Template(url),
            None => Text::Plain(url),
        };

        let key = Key::choose(name, &entry, vendor, official, environment);
        Ok(Endpoint {
            api,
            official: official && vendor.defines_api,
            default_model: entry.model.unwrap_or_else(|| vendor.default_model.into()),
            url,
            headers: headers(api, &key, entry.headers),
            key,
        })
    }

    /// The operation that sends `body`. The model is for a vendor whose URL holds it; the built-in
    /// ones read it from the body.
    pub(crate) fn request(&self, _model: &str, body: Vec<u8>) -> Result<Op, Error> {
        if let Key::Missing(variable) = &self.key {
            let message = format!("{} needs a key: set {variable}", self.shown_url());
            return Err(Error::new(Code::AuthRequired, message));
        }
        Ok(Op::Http(Http {
            method: "POST".into(),
            url: self.url.clone(),
            headers: self.headers.clone(),
            headers_variable: None,
            body,
        }))
    }

    /// The URL for a message, without the parts that may hold a secret.
    pub(crate) fn shown_url(&self) -> String {
        public_url(self.url.as_str())
    }

    /// What to tell the user when the server refuses the request's credentials.
    pub(crate) fn key_advice(&self) -> String {
        match &self.key {
            Key::Sent { variable, .. } => format!("Check the key in {variable}"),
            Key::Missing(variable) | Key::Optional(variable) => {
                format!("No key was sent: set {variable}")
            }
        }
    }
}

impl Key {
    fn choose(
        name: &str,
        entry: &Named,
        vendor: &Vendor,
        official: bool,
        environment: &Environment,
    ) -> Key {
        let usual = &vendor.keys[0];
        if let Some(variable) = entry.api_key_env.clone() {
            if !environment.is_set(&variable) {
                return Key::Missing(variable);
            }
            return Key::Sent {
                variable,
                spec: usual,
            };
        }
        // A vendor's key goes only to the vendor or where its own variable points, never to
        // another address in the settings.
        if entry.base_url.is_some() && !official {
            return Key::Optional(format!("providers.{name}.apiKeyEnv"));
        }
        match vendor.key_in(environment) {
            Some(spec) => Key::Sent {
                variable: spec.variable.into(),
                spec,
            },
            None if official => Key::Missing(usual.variable.into()),
            None => Key::Optional(usual.variable.into()),
        }
    }
}

/// A base URL, split where an API's path goes.
struct BaseUrl<'a> {
    /// The scheme, the host and any path, with no slash at the end.
    root: &'a str,
    /// Empty, or from the `?` on.
    query: &'a str,
}

impl BaseUrl<'_> {
    /// `None` unless it is an HTTP URL, or starts with a variable that may expand to one.
    fn parse(url: &str) -> Option<BaseUrl<'_>> {
        let url = url.trim();
        let (root, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let root = root.trim_end_matches('/');
        let is_http = ["http://", "https://", "${"]
            .iter()
            .any(|start| root.starts_with(start));
        is_http.then_some(BaseUrl { root, query })
    }

    /// The whole URL. People write a base with or without `/v1`, so that is not doubled.
    fn join(&self, path: &str) -> String {
        let root = if path.starts_with("/v1/") {
            without_version(self.root)
        } else {
            self.root
        };
        format!("{root}{path}{}", self.query)
    }
}

fn without_version(url: &str) -> &str {
    url.strip_suffix("/v1").unwrap_or(url)
}

/// A request's headers, sorted by name. Those from the settings replace the others.
fn headers(api: &Api, key: &Key, from_settings: BTreeMap<String, String>) -> Vec<(String, Text)> {
    let mut headers: BTreeMap<String, Text> = BTreeMap::new();
    for &(name, value) in COMMON_HEADERS.iter().chain(api.headers) {
        headers.insert(name.into(), value.into());
    }
    if let Key::Sent { variable, spec } = key {
        let value = format!("{}${{{variable}}}", spec.prefix);
        headers.insert(spec.header.into(), Text::Template(value));
    }
    for (name, value) in from_settings {
        headers.insert(name.to_lowercase(), Text::Template(value));
    }
    headers.into_iter().collect()
}

/// The error for a name, or an entry's `api`, that leads to no built-in provider.
fn unknown_provider(name: &str, named: &BTreeMap<String, Named>) -> Error {
    let mut choices: Vec<&str> = PROVIDERS.iter().map(|builtin| builtin.name).collect();
    if named.contains_key(name) {
        let choices = choices.join(", ");
        return Error::invalid(format!("providers.{name}.api must be one of {choices}"));
    }
    choices.push(SCRIPT);
    choices.extend(named.keys().map(String::as_str));
    let choices = choices.join(", ");
    Error::invalid(format!(
        "there is no provider called {name}: choose one of {choices}"
    ))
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
        let named = BTreeMap::from_iter(entry.map(|entry| (name.into(), entry)));
        Endpoint::new(name, &named, &environment).unwrap()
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
        let endpoint = endpoint("lab", &[("OPENAI_API_KEY", "k")], Some(lab));
        let Ok(Op::Http(request)) = endpoint.request("model", Vec::new()) else {
            panic!("no request was made");
        };
        assert!(
            request
                .headers
                .iter()
                .all(|(name, _)| name != "authorization")
        );
    }
}
