//! Turns the `permissions` and `sandbox` settings into the [`Policy`] that a session starts with.
//!
//! A rule that cannot be parsed, or a sandbox that cannot be enforced, stops the run: going on
//! would allow more than the user meant to.

use super::workspace::resolve_directory;
use super::{Layers, Notice, Workspace};
use crate::config::{Environment, Options, is_inline};
use crate::frame::Error;
use crate::io::{Failure, Op, Returned};
use crate::lookup::{Results, Suspend};
use crate::mcp::ServerConfig;
use crate::permission::rule::{Base, Rule};
use crate::permission::{Mode, Policy, start_up_files};
use crate::prelude::*;
use crate::tool;
use crate::util::path;
use crate::util::text::identifier;

/// The policy as the layers give it. [`prepare_sandbox`] and [`add_server_rules`] complete it.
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
    let sandboxed = is_sandboxed(layers)?;
    let network = layers.last("sandbox/network");
    Ok(Policy {
        mode: mode(layers)?,
        may_bypass: options.allow_bypass,
        allow: rules(layers, "permissions/allow", home.as_deref())?,
        ask: rules(layers, "permissions/ask", home.as_deref())?,
        deny: rules(layers, "permissions/deny", home.as_deref())?,
        cwd: workspace.cwd.clone(),
        directories,
        scratch: None,
        protected: protected(environment, options),
        home,
        sandboxed,
        has_network: network.is_some_and(|setting| setting.value == true),
    })
}

/// What this run was set up from, and what the next run or the user's shell will obey.
fn protected(environment: &Environment, options: &Options) -> Vec<String> {
    let home = environment.home();
    let given = options.settings.iter().chain(&options.mcp_config);
    let files = given.filter(|given| !is_inline(given));
    let mut paths: Vec<String> = files
        .map(|it| path::absolute(&environment.cwd, home, it))
        .collect();
    paths.extend(environment.config_directory());
    paths.extend(environment.data_directory());
    paths.extend(home.into_iter().flat_map(start_up_files));
    paths
}

/// Rules are matched against real paths, so `~` must stand for one too.
fn resolve_home(results: &Results, environment: &Environment) -> Result<Option<String>, Suspend> {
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

/// `sandbox.mode` and `sandbox.enabled` say the same thing, so the last of either wins.
fn is_sandboxed(layers: &Layers) -> Result<bool, Error> {
    let mut settings = layers.all("sandbox/*");
    let Some(setting) = settings.rfind(|setting| setting.key[1] != "network") else {
        return Ok(false);
    };
    match &setting.value {
        Value::Bool(enabled) => Ok(*enabled),
        mode if mode == "workspace" => Ok(true),
        mode if mode == "off" => Ok(false),
        other => Err(setting.error(format!("{other} is not workspace or off"))),
    }
}

fn mode(layers: &Layers) -> Result<Mode, Error> {
    let Some(setting) = layers.last("permissions/defaultMode") else {
        return Ok(Mode::default());
    };
    let name = setting.value.as_str().unwrap_or_default();
    Mode::parse(name).map_err(|error| setting.error(error.message))
}

/// The rules under one key in every layer, each read against its own layer's directory.
fn rules(layers: &Layers, key: &str, home: Option<&str>) -> Result<Vec<Rule>, Error> {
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

/// If the policy has a sandbox, checks that the runtime can enforce it, and gets a scratch
/// directory that its commands may write to.
pub(super) fn prepare_sandbox(results: &Results, policy: &mut Policy) -> Result<(), Suspend> {
    let Some(sandbox) = policy.sandbox() else {
        return Ok(());
    };
    let refuse = |failure: &Failure| {
        Suspend::Fail(Error::invalid(format!(
            "the sandbox cannot be enforced here ({failure}), so nothing was run"
        )))
    };
    if let Err(failure) = results.ask(Op::CheckSandbox(sandbox))? {
        return Err(refuse(failure));
    }
    match results.ask(Op::MakeScratch)? {
        Ok(Returned::Text(scratch)) => policy.scratch = Some(scratch.clone()),
        outcome => return Err(refuse(&Failure::of(outcome.clone()))),
    }
    Ok(())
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
