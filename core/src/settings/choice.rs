//! Chooses the provider and the model.
//!
//! Flags beat what a reopened session used before, and that beats the settings files. With none of
//! these, the provider is the first that the environment sets up, and the model is its default.

use super::{Layers, document};
use crate::config::{Environment, Options};
use crate::frame::{Code, Error};
use crate::lookup::{Results, Suspend};
use crate::model::provider::{self, Endpoint, Named, Provider, SCRIPT, Script};
use crate::prelude::*;

const NO_PROVIDER: &str = "no provider is set up: set ANTHROPIC_API_KEY or OPENAI_API_KEY, or \
    OPENAI_BASE_URL for a local server; `--provider script --model FILE` needs none";

/// Who answers a session's requests.
pub(crate) struct Choice {
    /// The provider's name, as `--provider` takes it.
    pub name: String,
    pub provider: Provider,
    /// For the scripted provider, this is the script: a path, or inline JSON.
    pub model: String,
}

/// `earlier` is the provider and the model that a reopened session had.
pub(super) fn choose(
    results: &Results,
    environment: &Environment,
    options: &Options,
    layers: &Layers,
    earlier: Option<&(String, String)>,
) -> Result<Choice, Suspend> {
    let name = options
        .provider
        .as_deref()
        .or(earlier.map(|(name, _)| name.as_str()))
        .or(in_files(layers, "provider"))
        .or_else(|| detect(environment))
        .ok_or_else(|| Error::new(Code::AuthRequired, NO_PROVIDER))?;
    let named = layers.providers();
    let earlier_model = match earlier {
        Some((provider, model)) if provider == name => Some(model.as_str()),
        _ => None,
    };
    let model = options
        .model
        .as_deref()
        .or(earlier_model)
        .or(model_in_files(layers, name, &named));
    if name == SCRIPT {
        return scripted(results, environment, model);
    }
    let endpoint = Endpoint::new(name, &named, environment)?;
    Ok(Choice {
        name: name.into(),
        model: model.unwrap_or(&endpoint.default_model).into(),
        provider: Provider::Remote(endpoint),
    })
}

/// The winning value of a key, leaving out the flag of the same name.
fn in_files<'a>(layers: &'a Layers, key: &'a str) -> Option<&'a str> {
    let flag = format!("--{key}");
    let setting = layers.all(key).rfind(|setting| setting.source != flag)?;
    setting.value.as_str()
}

fn detect(environment: &Environment) -> Option<&'static str> {
    provider::PROVIDERS
        .iter()
        .find(|builtin| builtin.is_configured(environment))
        .map(|builtin| builtin.name)
}

/// A `model` in the files was chosen for the `provider` in the files. If they name no provider, it
/// is for any that has no model of its own.
fn model_in_files<'a>(
    layers: &'a Layers,
    provider: &str,
    named: &BTreeMap<String, Named>,
) -> Option<&'a str> {
    let applies = match in_files(layers, "provider") {
        Some(usual) => usual == provider,
        None => named.get(provider).is_none_or(|it| it.model.is_none()),
    };
    if applies {
        in_files(layers, "model")
    } else {
        None
    }
}

/// The provider that plays replies from a list, which is given in place of a model.
fn scripted(
    results: &Results,
    environment: &Environment,
    script: Option<&str>,
) -> Result<Choice, Suspend> {
    let script = script.ok_or_else(|| {
        Error::invalid("--provider script needs --model FILE, a JSON list of replies")
    })?;
    let given = document::given(results, environment, "the script", script)?;
    let replies = Vec::deserialize(given.value).map_err(|error| {
        Error::invalid(format!("{} is not a list of replies: {error}", given.name))
    })?;
    Ok(Choice {
        name: SCRIPT.into(),
        provider: Provider::Scripted(Script::new(replies)),
        model: script.into(),
    })
}
