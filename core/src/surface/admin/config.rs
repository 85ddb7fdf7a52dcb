//! `bingo config`: each setting that is in force and where it comes from, and then each of the
//! project's files that was found, and whether it is in force.

use super::Printout;
use crate::config::{Environment, Options};
use crate::frame::Code;
use crate::lookup::{Results, Suspend};
use crate::permission::Policy;
use crate::prelude::*;
use crate::project::{Instructions, Library, Reader};
use crate::settings::{Layers, Profile, Workspace};
use crate::util::text::one_line;

/// How many settings are shown first, whether or not anything sets them.
const LEADING_SETTINGS: usize = 4;

pub(super) fn show_settings(
    results: &Results,
    environment: &Environment,
    options: &Options,
) -> Result<Printout, Suspend> {
    let workspace = Workspace::find(results, environment, options.cwd.as_deref())?;
    let layers = Layers::gather(results, environment, options, &workspace)?;
    let mut lines = Vec::new();
    let (notices, profile) = match Profile::build(results, environment, options, None) {
        Ok((profile, policy)) => {
            lines.extend(leading_settings(environment, &layers, &profile, &policy));
            (profile.notices.clone(), Some(profile))
        }
        // The settings are worth seeing even if no provider can be chosen from them.
        Err(Suspend::Fail(error)) if error.code == Code::AuthRequired => {
            let mut notices = layers.notices.clone();
            notices.push(("AUTH_REQUIRED", error.message));
            (notices, None)
        }
        Err(suspend) => return Err(suspend),
    };
    for setting in layers.effective() {
        let key = setting.key.join(".");
        let start = format!("{key} = ");
        let mut leading = lines.iter().take(LEADING_SETTINGS);
        // Lists add up, so each source's gets a line.
        if setting.value.is_array() || !leading.any(|line| line.starts_with(&start)) {
            lines.push(setting_line(&key, &setting.shown(), &setting.source));
        }
    }
    let text = lines.concat() + &file_lines(results, &layers, profile.as_ref())?;
    Ok(Printout::WithNotices {
        notices,
        text: text.into(),
    })
}

/// The lines for what a run would use, which may come from no settings file at all.
fn leading_settings(
    environment: &Environment,
    layers: &Layers,
    profile: &Profile,
    policy: &Policy,
) -> [String; LEADING_SETTINGS] {
    let line = |key: &str, value: Value, default_source: &str| {
        // A model may be given by an alias.
        let is_alias =
            |given: &str| key == "model" && value == profile.choice.model_id(given, environment);
        let source = match layers.last(key) {
            Some(it) if it.value == value || it.value.as_str().is_some_and(is_alias) => &it.source,
            _ => default_source,
        };
        setting_line(&key.replace('/', "."), &value, source)
    };
    let mode = policy.mode.name();
    [
        line("provider", json!(profile.choice.name), "the environment"),
        line("model", json!(profile.choice.model), "the provider"),
        line("maxRetries", json!(profile.limits.max_retries), "default"),
        line("permissions/defaultMode", json!(mode), "default"),
    ]
}

fn setting_line(key: &str, value: &Value, source: &str) -> String {
    one_line(&format!("{key} = {value}  # {source}")) + "\n"
}

/// What is passed over, and the Markdown files, in the same form as the settings.
fn file_lines(
    results: &Results,
    layers: &Layers,
    profile: Option<&Profile>,
) -> Result<String, Suspend> {
    let foreign = &layers.foreign;
    let mut text = String::new();
    for plugin in &foreign.layout.plugins {
        let key = format!("plugins.{}", plugin.name);
        text += &setting_line(&key, &json!("in force"), &plugin.root);
    }
    for entry in profile.map_or(&foreign.passed_over, |it| &it.passed_over) {
        let value = json!(format!("{}: {}", entry.what, entry.why));
        text += &setting_line("passedOver", &value, &entry.source);
    }
    let mut reader = Reader::new(results, &foreign.layout, &foreign.restrictions);
    Instructions::load(&mut reader)?;
    Library::note_misplaced(&mut reader)?;
    let library = profile
        .map_or(&foreign.library, |it| &it.library)
        .findings();
    for finding in reader
        .findings
        .iter()
        .chain(&library)
        .chain(&foreign.findings)
    {
        text += &setting_line(&finding.name, &json!(finding.standing()), &finding.file);
    }
    Ok(text)
}
