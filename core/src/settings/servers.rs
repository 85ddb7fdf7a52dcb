//! The MCP servers of the settings.

use super::profile::child_env;
use super::{Layers, Notice, Workspace};
use crate::config::{Environment, Options};
use crate::journal;
use crate::lookup::{Results, Suspend};
use crate::mcp::{Places, ServerConfig};
use crate::prelude::*;
use crate::process::ChildEnv;

/// All that it takes to connect to them, for a command that needs no model.
pub(crate) struct ServerSettings {
    pub servers: BTreeMap<String, ServerConfig>,
    pub child_env: ChildEnv,
    pub notices: Vec<Notice>,
}

impl ServerSettings {
    pub(crate) fn find(
        results: &Results,
        environment: &Environment,
        options: &Options,
    ) -> Result<ServerSettings, Suspend> {
        let workspace = Workspace::find(results, environment, options.cwd.as_deref())?;
        let layers = Layers::gather(results, environment, options, &workspace)?;
        let mut notices = layers.notices.clone();
        let servers = read(&layers, environment, options, &workspace);
        let child_env = child_env(&layers, &workspace, &servers, &mut notices);
        Ok(ServerSettings {
            servers,
            child_env,
            notices,
        })
    }
}

/// A server replaces one of the same name from a lower layer.
pub(super) fn read(
    layers: &Layers,
    environment: &Environment,
    options: &Options,
    workspace: &Workspace,
) -> BTreeMap<String, ServerConfig> {
    let mut servers = BTreeMap::new();
    for setting in layers.all("mcpServers/*") {
        // Its type was checked when its layer was added.
        if let Ok(mut config) = ServerConfig::deserialize(&setting.value) {
            if let Some(origin) = &setting.origin {
                config.variables = layers.foreign.layout.variables(origin);
            }
            servers.insert(setting.key[1].clone(), config);
        }
    }
    for (name, entry) in &options.changed.literal_servers {
        // One with no command or URL fails when it is started, and says why.
        let mut config = ServerConfig::deserialize(entry).unwrap_or_default();
        config.is_literal = true;
        servers.insert(name.clone(), config);
    }
    for config in servers.values_mut() {
        config.places = Places {
            tokens: journal::store(environment).ok().map(|it| it.tokens()),
            cwd: workspace.cwd.clone(),
            home: environment.home().map(String::from),
        };
    }
    servers
}
