//! The permission policy that the settings describe.

use super::layers::Setting;
use super::{Layers, Workspace, workspace};
use crate::config::{Environment, Options};
use crate::frame::Error;
use crate::io::{Failure, Op, Returned};
use crate::lookup::{Results, Suspend};
use crate::mcp::ServerConfig;
use crate::permission::rule::{Base, Rule};
use crate::permission::{Mode, Policy};
use crate::prelude::*;
use crate::util::path;

pub(super) fn policy(
    results: &Results,
    environment: &Environment,
    options: &Options,
    layers: &Layers,
    workspace: &Workspace,
    notices: &mut Vec<(&'static str, String)>,
) -> Result<Policy, Suspend> {
    let home = environment
        .home()
        .map(|home| results.resolve(vec![home.into()]))
        .transpose()?
        .and_then(|mut found| found.pop())
        .map(|found| found.path);
    let rules = |key: &str| {
        let listed = layers
            .all(key)
            .flat_map(|setting| setting.texts().map(move |text| (setting, text)));
        let parse = |(setting, text): (&Setting, &str)| {
            Rule::parse(
                text,
                Base {
                    directory: &setting.base,
                    home: home.as_deref(),
                    tools: &crate::tool::names(),
                },
            )
            .map_err(|error| setting.error(error.message))
        };
        listed.map(parse).collect::<Result<Vec<Rule>, Error>>()
    };
    let mut directories = Vec::new();
    for setting in layers.all("permissions/additionalDirectories") {
        for text in setting.texts() {
            match workspace::directory(
                results,
                path::absolute(&setting.base, home.as_deref(), text),
            ) {
                Ok(directory) => directories.push(directory),
                // Settings are shared between machines, and a flag is not.
                Err(Suspend::Fail(error)) if setting.source != "--add-dir" => {
                    notices.push(("MISSING_DIRECTORY", setting.error(error.message).message))
                }
                Err(suspend) => return Err(suspend),
            }
        }
    }
    let mode = layers.last("permissions/defaultMode").map(|setting| {
        Mode::parse(setting.value.as_str().unwrap_or_default())
            .map_err(|error| setting.error(error.message))
    });
    let sandboxed = match layers
        .all("sandbox/*")
        .rfind(|setting| setting.key[1] != "network")
    {
        None => false,
        Some(setting) if setting.value == "off" || setting.value == false => false,
        Some(setting) if setting.value == "workspace" || setting.value == true => true,
        Some(setting) => {
            return Err(setting
                .error(format!("{} is not workspace or off", setting.value))
                .into());
        }
    };
    Ok(Policy {
        mode: mode.transpose()?.unwrap_or_default(),
        may_bypass: options.allow_bypass,
        allow: rules("permissions/allow")?,
        ask: rules("permissions/ask")?,
        deny: rules("permissions/deny")?,
        cwd: workspace.cwd.clone(),
        directories,
        scratch: None,
        home,
        sandboxed,
        has_network: layers
            .last("sandbox/network")
            .is_some_and(|setting| setting.value == true),
    })
}

pub(super) fn prepare_sandbox(results: &Results, policy: &mut Policy) -> Result<(), Suspend> {
    let Some(sandbox) = policy.sandbox() else {
        return Ok(());
    };
    let refuse = |failure: Failure| {
        Error::invalid(format!(
            "the sandbox cannot be enforced here ({failure}), so nothing was run"
        ))
    };
    results
        .ask(Op::CheckSandbox(sandbox))?
        .clone()
        .map_err(refuse)?;
    match results.ask(Op::MakeScratch)? {
        Ok(Returned::Text(scratch)) => policy.scratch = Some(scratch.clone()),
        outcome => return Err(refuse(Failure::of(outcome.clone())).into()),
    }
    Ok(())
}

pub(super) fn add_server_rules(
    servers: &BTreeMap<String, ServerConfig>,
    policy: &mut Policy,
) -> Result<(), Error> {
    let base = Base {
        directory: &policy.cwd,
        home: None,
        tools: &crate::tool::names(),
    };
    for (name, server) in servers {
        for (rules, setting) in [
            (&mut policy.deny, "always_deny"),
            (&mut policy.ask, "always_ask"),
        ] {
            for tool in server.tools_with(setting) {
                rules.push(Rule::parse(
                    &format!("mcp__{}__{tool}", crate::util::text::identifier(name)),
                    base,
                )?);
            }
        }
    }
    Ok(())
}
