//! Which files and flags are read.

use super::document::{found, named};
use super::layers::Setting;
use super::{Layers, Workspace};
use crate::config::{Environment, Options};
use crate::frame::Error;
use crate::lookup::{Results, Suspend};
use crate::prelude::*;
use crate::util::path;
use crate::util::text::fingerprint;

impl Layers {
    pub(crate) fn gather(
        results: &Results,
        environment: &Environment,
        options: &Options,
        workspace: &Workspace,
    ) -> Result<Layers, Suspend> {
        let sources = options
            .setting_sources
            .as_deref()
            .map(crate::permission::rule::split_list);
        if let Some(unknown) = sources
            .iter()
            .flatten()
            .find(|name| !["user", "project", "local"].contains(name))
        {
            return Err(Error::invalid(format!(
                "--setting-sources takes user, project and local, not {unknown}"
            ))
            .into());
        }
        let wanted = |name: &str| {
            sources
                .as_ref()
                .is_none_or(|sources| sources.contains(&name))
        };
        let mut layers = Layers::default();
        if let Some(path) = environment
            .config_directory()
            .filter(|_| wanted("user"))
            .map(|directory| directory + "/settings.json")
            && let Some((value, _)) = found(results, &path)?
        {
            layers.add(&path, &workspace.cwd, value)?;
        }
        let before_project = layers.settings.len();
        let mut digests = String::new();
        for (source, name) in [
            ("project", ".mcp.json"),
            ("project", ".bingo/settings.json"),
            ("local", ".bingo/settings.local.json"),
        ] {
            let path = path::join(
                if name == ".mcp.json" {
                    &workspace.servers
                } else {
                    &workspace.project
                },
                name,
            );
            let Some((value, digest)) = (if wanted(source) {
                found(results, &path)?
            } else {
                None
            }) else {
                continue;
            };
            digests += &format!("{name} {digest}\n");
            let servers_alone =
                (name == ".mcp.json").then(|| json!({"mcpServers": value["mcpServers"]}));
            layers.add(
                &path,
                &workspace.project,
                servers_alone.as_ref().unwrap_or(value),
            )?;
        }
        layers.project_digest = (!digests.is_empty()).then(|| fingerprint(&digests, 64));
        if !options.trust_project && sources.is_none() {
            layers.hold_back_untrusted(
                results,
                environment,
                workspace,
                before_project,
                options.strict_mcp_config,
            )?;
        }
        for given in &options.settings {
            let (name, value) = named(results, environment, "--settings", given)?;
            layers.add(&name, &workspace.cwd, &value)?;
        }
        layers
            .settings
            .retain(|setting| !(options.strict_mcp_config && setting.key[0] == "mcpServers"));
        for given in &options.mcp_config {
            let (name, value) = named(results, environment, "--mcp-config", given)?;
            let servers = value
                .get("mcpServers")
                .filter(|servers| servers.is_object());
            let servers = servers
                .ok_or_else(|| Error::invalid(format!("{name} has no mcpServers object")))?;
            layers.add(&name, &workspace.cwd, &json!({"mcpServers": servers}))?;
        }
        layers.add_flags(environment, options, workspace);
        Ok(layers)
    }

    fn add_flags(&mut self, environment: &Environment, options: &Options, workspace: &Workspace) {
        let rules = |lists: &[String]| {
            lists
                .iter()
                .flat_map(|list| crate::permission::rule::split_list(list))
                .collect::<Value>()
        };
        let flags = [
            ("--provider", "provider", json!(options.provider)),
            ("--model", "model", json!(options.model)),
            ("--effort", "effort", json!(options.effort)),
            ("--max-tokens", "maxTokens", json!(options.max_tokens)),
            ("--max-retries", "maxRetries", json!(options.max_retries)),
            (
                "--allowed-tools",
                "permissions/allow",
                rules(&options.allowed_tools),
            ),
            (
                "--disallowed-tools",
                "permissions/deny",
                rules(&options.disallowed_tools),
            ),
            (
                "--permission-mode",
                "permissions/defaultMode",
                json!(options.permission_mode),
            ),
            (
                "--add-dir",
                "permissions/additionalDirectories",
                json!(options.add_dirs),
            ),
            ("--sandbox", "sandbox/mode", json!(options.sandbox)),
        ];
        for (flag, key, value) in flags
            .into_iter()
            .filter(|(.., value)| !value.is_null() && *value != json!([]))
        {
            let base = if flag == "--add-dir" {
                &environment.cwd
            } else {
                &workspace.cwd
            };
            self.settings.push(Setting {
                key: key.split('/').map(String::from).collect(),
                value,
                source: flag.into(),
                base: base.clone(),
            });
        }
    }
}
