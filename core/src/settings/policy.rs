//! Turns the `permissions` settings into the [`Policy`] that a session starts with.
//!
//! A rule that cannot be parsed stops the run: going on would allow more than the user meant to.

use super::workspace::{agent_homes, resolve_directory};
use super::{Layers, Notice, Workspace, sandbox};
use crate::config::{Environment, Options, is_inline};
use crate::frame::Error;
use crate::journal;
use crate::lookup::{Results, Suspend};
use crate::mcp::ServerConfig;
use crate::permission::rule::{Base, Rule};
use crate::permission::{Mode, Policy, start_up_files};
use crate::prelude::*;
use crate::tool;
use crate::util::path;
use crate::util::text::identifier;

/// The policy as the layers give it. [`sandbox::prepare`] and [`add_server_rules`] complete it.
pub(super) fn build(
    results: &Results,
    environment: &Environment,
    options: &Options,
    layers: &Layers,
    workspace: &Workspace,
    notices: &mut Vec<Notice>,
) -> Result<Policy, Suspend> {
    let home = resolve_home(results, environment)?;
    let directories = additional_directories(results, layers, home.as_deref(), notices)?;
    let confinement = sandbox::read(results, layers, home.as_deref(), notices)?;
    let skills = layers.foreign.library.skills.values();
    Ok(Policy {
        mode: mode(layers)?,
        may_bypass: options.allow_bypass,
        token_store: journal::store(environment).ok().map(|it| it.tokens()),
        allow: rules(layers, "permissions/allow", home.as_deref())?,
        ask: rules(layers, "permissions/ask", home.as_deref())?,
        deny: rules(layers, "permissions/deny", home.as_deref())?,
        cwd: workspace.cwd.clone(),
        directories,
        scratch: None,
        skill_folders: skills.filter_map(|it| it.folder.clone()).collect(),
        protected: protected(environment, options),
        home,
        confinement,
    })
}

/// What this run was set up from, and what the next run or the user's shell will obey.
fn protected(environment: &Environment, options: &Options) -> Vec<String> {
    let home = environment.home();
    let given = options.settings.iter().chain(&options.mcp_config);
    let files = given
        .filter(|it| !is_inline(it))
        .chain(&options.plugin_dirs);
    let mut paths: Vec<String> = files
        .map(|it| path::absolute(&environment.cwd, home, it))
        .collect();
    paths.extend(environment.config_directory());
    paths.extend(environment.data_directory());
    paths.extend(agent_homes(environment).into_iter().flatten());
    paths.extend(home.into_iter().flat_map(start_up_files));
    paths
}

/// Rules are matched against real paths, so `~` must stand for one too.
pub(super) fn resolve_home(
    results: &Results,
    environment: &Environment,
) -> Result<Option<String>, Suspend> {
    let Some(home) = environment.home() else {
        return Ok(None);
    };
    let found = results.resolve(vec![home.into()])?.pop();
    Ok(found.map(|found| found.path))
}

fn additional_directories(
    results: &Results,
    layers: &Layers,
    home: Option<&str>,
    notices: &mut Vec<Notice>,
) -> Result<Vec<String>, Suspend> {
    let mut directories = Vec::new();
    for setting in layers.all("permissions/additionalDirectories") {
        for text in setting.texts() {
            match resolve_directory(results, path::absolute(&setting.base, home, text)) {
                Ok(directory) => directories.push(directory),
                // Settings are shared between machines, and a flag is not.
                Err(Suspend::Fail(error)) if setting.source != "--add-dir" => {
                    notices.push(setting.notice("MISSING_DIRECTORY", error.message));
                }
                Err(suspend) => return Err(suspend),
            }
        }
    }
    Ok(directories)
}

fn mode(layers: &Layers) -> Result<Mode, Error> {
    let Some(setting) = layers.last("permissions/defaultMode") else {
        return Ok(Mode::default());
    };
    let name = setting.value.as_str().unwrap_or_default();
    Mode::parse(name).map_err(|error| setting.error(error.message))
}

/// The rules under one key in every layer, each read against its own layer's directory.
pub(super) fn rules(layers: &Layers, key: &str, home: Option<&str>) -> Result<Vec<Rule>, Error> {
    let mut rules = Vec::new();
    for setting in layers.all(key) {
        let base = Base {
            directory: &setting.base,
            home,
            tools: &tool::names(),
        };
        for text in setting.texts() {
            rules.push(Rule::parse(text, base).map_err(|error| setting.error(error.message))?);
        }
    }
    Ok(rules)
}

/// Adds a rule for each tool that a server's entry says to always deny, or always ask about.
pub(super) fn add_server_rules(
    servers: &BTreeMap<String, ServerConfig>,
    policy: &mut Policy,
) -> Result<(), Error> {
    let base = Base {
        directory: &policy.cwd,
        home: None,
        tools: &tool::names(),
    };
    for (name, server) in servers {
        let rule = |tool: &str| Rule::parse(&format!("mcp__{}__{tool}", identifier(name)), base);
        for tool in server.tools_with("always_deny") {
            policy.deny.push(rule(tool)?);
        }
        for tool in server.tools_with("always_ask") {
            policy.ask.push(rule(tool)?);
        }
    }
    Ok(())
}
