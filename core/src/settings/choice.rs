//! Chooses the provider and the model.
//!
//! Flags beat what a reopened session used before, and that beats the settings files. With none of
//! these, the provider is the first that the environment sets up, and the model is its default. A
//! cloud's switch takes Anthropic's place, unless the flag names that.

use super::{Layers, Notice, document};
use crate::config::{Environment, Options};
use crate::frame::{Code, Error};
use crate::lookup::{Results, Suspend};
use crate::model::catalog::aliased;
use crate::model::provider::{
    self, ANTHROPIC, Endpoint, KeyProgram, Named, Provider, SCRIPT, Script, Setup,
};
use crate::model::{self, Api};
use crate::prelude::*;
use crate::project::AgentDefinition;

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

impl Choice {
    /// `None` for the scripted provider.
    pub(crate) fn endpoint(&self) -> Option<&Endpoint> {
        match &self.provider {
            Provider::Remote(endpoint) => Some(endpoint),
            Provider::Scripted(_) => None,
        }
    }

    /// The wire format. A script reads no request, but the size of one still decides when to
    /// compact.
    pub(crate) fn api(&self) -> &'static Api {
        self.endpoint().map_or(model::ANTHROPIC, |it| it.api)
    }

    /// What must give a key before a request is made, if anything.
    pub(crate) fn key_program(&self) -> Option<&KeyProgram> {
        self.endpoint()?.key_program()
    }

    /// The id to send for another model of this provider's.
    pub(crate) fn model_id(&self, named: &str, environment: &Environment) -> String {
        self.endpoint()
            .map_or(named.into(), |it| it.model_id(named, environment))
    }

    /// Gives an agent the id of its model, or `None` for its parent's. An alias, and any name in a
    /// file, means one of Claude's models, which another provider does not have.
    pub(super) fn choose_for(&self, agent: &mut AgentDefinition, environment: &Environment) {
        let Some(named) = agent.model.take().filter(|it| it != "inherit") else {
            return;
        };
        let is_builtin = provider::PROVIDERS.iter().any(|it| it.name == self.name);
        let has_claude = self.endpoint().is_some_and(Endpoint::serves_claude)
            && (is_builtin || self.model.contains("claude"));
        let is_alias = aliased(named.trim_end_matches("[1m]")).is_some();
        let is_for_claude = is_alias || (agent.file.is_some() && named.contains("claude"));
        if agent.file.is_some() && !is_for_claude {
            let remark = format!("model: {named} (it is not one of Claude's)");
            agent.remarks.extend(has_claude.then_some(remark));
        } else if has_claude || !is_for_claude {
            agent.model = Some(self.model_id(&named, environment));
        }
    }
}

/// `earlier` is the provider and the model that a reopened session had.
pub(super) fn choose(
    results: &Results,
    environment: &Environment,
    options: &Options,
    layers: &Layers,
    earlier: Option<&(String, String)>,
    notices: &mut Vec<Notice>,
) -> Result<Choice, Suspend> {
    let setup = Setup {
        results,
        environment,
        named: &layers.providers(),
        key_helper: layers.text("apiKeyHelper"),
    };
    let cloud = match options.provider {
        Some(_) => None,
        None => cloud(environment, notices)?,
    };
    let usual = options
        .provider
        .as_deref()
        .or(earlier.map(|(name, _)| name.as_str()))
        .or(in_files(layers, "provider"))
        .or(cloud.map(|_| ANTHROPIC))
        .or_else(|| provider::detected(setup))
        .ok_or_else(|| Error::new(Code::AuthRequired, NO_PROVIDER))?;
    let name = cloud
        .filter(|_| usual == ANTHROPIC)
        .map_or(usual, |(name, _)| name);
    let earlier = earlier.filter(|(provider, _)| provider == usual);
    let chosen = options
        .model
        .as_deref()
        .or(earlier.map(|(_, model)| model.as_str()));
    let in_files = model_in_files(layers, [usual, name], setup.named);
    if name == SCRIPT {
        return scripted(results, environment, chosen.or(in_files));
    }
    let endpoint = Endpoint::new(name, setup)?;
    if let Some((_, switch)) = cloud.filter(|_| endpoint.is_anthropics()) {
        let message = format!(
            "{switch} is on, and {name} leads to Anthropic's own API; pass --provider {name} to mean that"
        );
        return Err(Error::invalid(message).into());
    }
    // A provider of the user's own may speak this API, and have none of Claude's models.
    let is_claudes =
        endpoint.serves_claude() && provider::PROVIDERS.iter().any(|it| it.name == name);
    let model = chosen
        .or(environment.value("ANTHROPIC_MODEL").filter(|_| is_claudes))
        .or(in_files)
        .or(endpoint.default_model.as_deref())
        .ok_or_else(|| {
            Error::invalid(format!(
                "{name} has no default model: pass --model with a deployment's name"
            ))
        })?;
    Ok(Choice {
        name: name.into(),
        model: endpoint.model_id(model, environment),
        provider: Provider::Remote(Box::new(endpoint)),
    })
}

/// The first cloud whose switch is on, with that switch.
fn cloud(
    environment: &Environment,
    notices: &mut Vec<Notice>,
) -> Result<Option<(&'static str, &'static str)>, Error> {
    let clouds = provider::switched_on(environment)?;
    if let [(_, first), (_, second), ..] = clouds[..] {
        notices.push((
            "PROVIDER",
            format!("{second} is passed over, since {first} is on too"),
        ));
    }
    Ok(clouds.first().copied())
}

/// The winning value of a key, leaving out the flag of the same name.
fn in_files<'a>(layers: &'a Layers, key: &'a str) -> Option<&'a str> {
    let flag = format!("--{key}");
    let setting = layers.all(key).rfind(|setting| setting.source != flag)?;
    setting.value.as_str()
}

/// A `model` in the files was chosen for the `provider` in the files. If they name no provider, it
/// is for any that has no model of its own. A cloud stands in for the provider that it `replaces`.
fn model_in_files<'a>(
    layers: &'a Layers,
    [replaces, provider]: [&str; 2],
    named: &BTreeMap<String, Named>,
) -> Option<&'a str> {
    let applies = match in_files(layers, "provider") {
        Some(usual) => usual == provider || usual == replaces,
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
