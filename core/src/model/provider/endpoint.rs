//! A provider resolved against the settings and the environment: an address, an API, credentials,
//! and its names for models.

use super::credentials::{AWS_FIELDS, Credentials, Destination, KeyProgram};
use super::url::{BaseUrl, path_segment};
use super::vendor::{Address, KeyHeader, Vendor};
use super::{ANTHROPIC, Builtin, Named, PROVIDERS, SCRIPT, Setup, anthropic, openrouter};
use crate::config::Environment;
use crate::frame::{Code, Error};
use crate::io::{Http, Op, SignedHttp, Text};
use crate::lookup::Suspend;
use crate::model::{Api, Demands, catalog};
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
    /// Whether the server is the vendor's own, and not a compatible one.
    official: bool,
    /// From the provider's entry in the settings, or else from its vendor.
    pub default_model: Option<String>,
    builtin: &'static Builtin,
    base: BaseUrl,
    /// Whether that comes from the settings, which alone may refer to variables.
    is_template: bool,
    address: Address,
    /// From the settings. They replace bingo's own.
    headers: BTreeMap<String, String>,
    headers_variable: Option<String>,
    credentials: Credentials,
}

impl Endpoint {
    /// A built-in provider, changed by its entry in the settings if it has one, or else one that
    /// the settings define. A missing key is no error until a request is made.
    pub(crate) fn new(name: &str, setup: Setup) -> Result<Endpoint, Suspend> {
        let entry = setup.named.get(name).cloned().unwrap_or_default();
        let based_on = entry.api.as_deref().unwrap_or(name);
        let Some(builtin) = PROVIDERS.iter().find(|builtin| builtin.name == based_on) else {
            return Err(unknown_provider(name, setup.named).into());
        };
        let vendor = builtin.vendor;
        let address = (vendor.locate)(setup)?;
        let (base, destination) = choose_base(name, &entry, vendor, &address, setup.environment)?;
        let has_custom_headers = vendor.serves_claude
            && destination != Destination::Unrelated
            && setup.environment.is_set(anthropic::CUSTOM_HEADERS);
        Ok(Endpoint {
            credentials: Credentials::choose(setup, name, &entry, vendor, destination)?,
            api: (builtin.api)(&base.secure_host()),
            official: destination == Destination::Vendor,
            default_model: entry.model.or(vendor.default_model.map(String::from)),
            is_template: entry.base_url.is_some(),
            headers: entry.headers,
            headers_variable: has_custom_headers.then(|| anthropic::CUSTOM_HEADERS.into()),
            builtin,
            base,
            address,
        })
    }

    pub(crate) fn serves_claude(&self) -> bool {
        self.builtin.vendor.serves_claude
    }

    /// Whether requests go to Anthropic's own API.
    pub(crate) fn is_anthropics(&self) -> bool {
        self.official && self.builtin.name == ANTHROPIC
    }

    /// Whether the server is OpenAI's or Anthropic's own, and so has its API's latest spellings.
    pub(crate) fn defines_api(&self) -> bool {
        self.official && self.builtin.vendor.is_imitated
    }

    /// What to speak if the server asks for another API.
    pub(crate) fn next_api(&self) -> Option<&'static Api> {
        self.builtin.next_api
    }

    pub(crate) fn reports_cost(&self) -> bool {
        self.builtin.vendor.reports_cost || self.base.secure_host() == openrouter::HOST
    }

    /// What a model here is known to need back, before any error has said so.
    pub(crate) fn demands(&self, model: &str) -> Demands {
        Demands {
            reasoning: catalog::needs_its_reasoning(model),
            ..self.builtin.vendor.demands
        }
    }

    /// The id to send for a model as the user names it.
    pub(crate) fn model_id(&self, named: &str, environment: &Environment) -> String {
        // To Claude Code this asks for the large window, which needs no asking.
        let bare = |name: &str| {
            name.trim()
                .trim_end_matches("[1m]")
                .trim_end_matches("[1M]")
                .to_owned()
        };
        let mut model = bare(named);
        if let Some(newest) = catalog::aliased(&model).filter(|_| self.serves_claude()) {
            let variable = format!("ANTHROPIC_DEFAULT_{}_MODEL", model.to_ascii_uppercase());
            model = bare(environment.value(&variable).unwrap_or(newest));
        }
        (self.builtin.vendor.model_id)(&model, &self.address.region)
    }

    /// The program that must have given a key before a request is made, if there is one.
    pub(crate) fn key_program(&self) -> Option<&KeyProgram> {
        match &self.credentials {
            Credentials::Program(program) => Some(program),
            _ => None,
        }
    }

    /// Where its key comes from, in Claude Code's words. `None` if it needs one and has none.
    pub(crate) fn key_source(&self) -> Option<&str> {
        match &self.credentials {
            Credentials::Variable { name, .. } => Some(name),
            Credentials::Program(_) => Some("apiKeyHelper"),
            Credentials::Aws(_) | Credentials::Optional(_) => Some("none"),
            Credentials::Missing(_) => None,
        }
    }

    /// The variables that its requests take secrets from, but for AWS's, which commands need too.
    pub(crate) fn secret_variables(&self) -> impl Iterator<Item = &String> {
        let key = match &self.credentials {
            Credentials::Variable { name, .. } => Some(name),
            _ => None,
        };
        key.into_iter().chain(&self.headers_variable)
    }

    /// Whether a response with this status may mean that a key has expired.
    pub(crate) fn means_expiry(&self, status: u16) -> bool {
        status == 401 || (status == 403 && self.address.aws_service.is_some())
    }

    /// The operation that sends `body`. `printed` stands for the output of its key program.
    pub(crate) fn request(
        &self,
        api: &Api,
        model: &str,
        body: Vec<u8>,
        printed: &Value,
    ) -> Result<Op, Error> {
        let mut keys: Vec<(KeyHeader, String)> = Vec::new();
        let mut access_key = printed;
        match &self.credentials {
            Credentials::Missing(variable) => {
                let message = format!("{} needs a key: set {variable}", self.shown_url(api, model));
                return Err(Error::new(Code::AuthRequired, message));
            }
            Credentials::Variable { name, header } => keys.push((*header, format!("${{{name}}}"))),
            Credentials::Aws(key) => access_key = key,
            Credentials::Program(_) => {
                let headers = self.builtin.vendor.helper_headers.iter();
                keys.extend(headers.filter_map(|&it| Some((it, printed.as_str()?.into()))));
            }
            Credentials::Optional(_) => {}
        }
        let url = self.url(api, model);
        let http = Http {
            method: "POST".into(),
            url: if self.is_template {
                Text::Template(url)
            } else {
                Text::Plain(url)
            },
            headers: self.all_headers(api, keys),
            headers_variable: self.headers_variable.clone(),
            hides_token: false,
            pairs_variable: None,
            body,
        };
        let parts = AWS_FIELDS.map(|it| Some(Text::Template(access_key[it].as_str()?.into())));
        let ([Some(key_id), Some(secret), token], Some(service)) =
            (parts, self.address.aws_service)
        else {
            return Ok(Op::Http(http));
        };
        Ok(Op::SignedHttp(Box::new(SignedHttp {
            http,
            key_id,
            secret,
            token,
            region: self.address.region.clone(),
            service: service.into(),
        })))
    }

    /// Sorted by name.
    fn all_headers(&self, api: &Api, keys: Vec<(KeyHeader, String)>) -> Vec<(String, Text)> {
        let mut headers: BTreeMap<String, Text> = BTreeMap::new();
        for &(name, value) in COMMON_HEADERS.iter().chain(api.headers) {
            headers.insert(name.into(), value.into());
        }
        for (KeyHeader { name, prefix }, key) in keys {
            headers.insert(name.into(), Text::Template(format!("{prefix}{key}")));
        }
        for (name, value) in &self.headers {
            headers.insert(name.to_lowercase(), Text::Template(value.clone()));
        }
        headers.into_iter().collect()
    }

    fn url(&self, api: &Api, model: &str) -> String {
        let path = api.path.replace("{model}", &path_segment(model));
        self.base.join(&format!("{}{path}", self.address.path))
    }

    /// The URL for a message, without the parts that may hold a secret.
    pub(crate) fn shown_url(&self, api: &Api, model: &str) -> String {
        public_url(&self.url(api, model))
    }

    /// What to tell the user when the server refuses the request's credentials.
    pub(crate) fn key_advice(&self) -> String {
        self.credentials.advice()
    }
}

/// The settings' base URL, or else the one in the vendor's variable, or else the vendor's own.
fn choose_base(
    name: &str,
    entry: &Named,
    vendor: &Vendor,
    address: &Address,
    environment: &Environment,
) -> Result<(BaseUrl, Destination), Error> {
    let in_variable = vendor
        .base_url_variable
        .and_then(|it| environment.value(it));
    let Some(given) = entry
        .base_url
        .as_deref()
        .or(in_variable)
        .or(address.base_url.as_deref())
    else {
        return Err(Error::invalid(format!(
            "{name} needs an address: set {}",
            address.needs
        )));
    };
    let Some(mut base) = BaseUrl::parse(given) else {
        let message = format!("the base URL of {name} must start with http:// or https://");
        return Err(Error::invalid(message));
    };
    let host = base.secure_host();
    let own = address.base_url.as_deref().and_then(BaseUrl::parse);
    let is_vendors = own.as_ref().is_some_and(|it| it.secure_host() == host)
        || vendor.hosts.iter().any(|it| host.ends_with(it));
    if let Some(own) = own.filter(|_| is_vendors && base.path.is_empty()) {
        base.path = own.path;
    }
    let destination = match &entry.base_url {
        _ if is_vendors => Destination::Vendor,
        Some(_) => Destination::Unrelated,
        None => Destination::Redirected,
    };
    Ok((base, destination))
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
