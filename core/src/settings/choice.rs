//! Chooses the provider and the model.

use super::{Layers, document};
use crate::config::{Environment, Options};
use crate::frame::{Code, Error};
use crate::lookup::{Results, Suspend};
use crate::model::provider::{self, Endpoint, Provider, SCRIPT, Script};
use crate::prelude::*;

/// The provider and the model.
pub(crate) struct Choice {
    pub name: String,
    pub provider: Provider,
    pub model: String,
}

/// Flags beat the session's own past, and that beats the settings.
pub(super) fn choose(
    results: &Results,
    environment: &Environment,
    options: &Options,
    layers: &Layers,
    earlier: Option<&(String, String)>,
) -> Result<Choice, Suspend> {
    let in_files = |key: &'static str| {
        layers
            .all(key)
            .rfind(|setting| setting.source != format!("--{key}"))
            .and_then(|setting| setting.value.as_str())
    };
    let detected = || {
        provider::PROVIDERS
            .iter()
            .find(|builtin| builtin.is_configured(environment))
            .map(|builtin| builtin.name)
    };
    let name = options
        .provider
        .as_deref()
        .or(earlier.map(|(name, _)| name.as_str()))
        .or(in_files("provider"))
        .or_else(detected);
    let name = name.ok_or_else(|| {
        let advice = "set ANTHROPIC_API_KEY or OPENAI_API_KEY, or OPENAI_BASE_URL for a local server; `--provider \
            script --model FILE` needs none";
        Error::new(Code::AuthRequired, format!("no provider is set up: {advice}"))
    })?;
    let named = layers.providers();
    // A model in the settings was chosen for the provider in the settings.
    let is_other_provider = in_files("provider").map_or_else(
        || named.get(name).is_some_and(|entry| entry.model.is_some()),
        |usual| usual != name,
    );
    let earlier_model = earlier
        .filter(|(earlier, _)| earlier == name)
        .map(|(_, model)| model.as_str());
    let model = options
        .model
        .as_deref()
        .or(earlier_model)
        .or(in_files("model").filter(|_| !is_other_provider));
    if name == SCRIPT {
        let file = model.ok_or_else(|| {
            Error::invalid("--provider script needs --model FILE, a JSON list of replies")
        })?;
        let (shown, replies) = document::named(results, environment, "the script", file)?;
        let replies = Vec::deserialize(replies).map_err(|error| {
            Error::invalid(format!("{shown} is not a list of replies: {error}"))
        })?;
        return Ok(Choice {
            name: name.into(),
            provider: Provider::Scripted(Script::new(replies)),
            model: file.into(),
        });
    }
    let endpoint = Endpoint::new(name, &named, environment)?;
    Ok(Choice {
        name: name.into(),
        model: model.unwrap_or(&endpoint.default_model).into(),
        provider: Provider::Remote(endpoint),
    })
}
