//! A plugin: a folder of commands, skills, agents, hooks and MCP servers, whose names all start
//! with its own. A flag or a host has named it, so it is trusted.

use super::PassedOver;
use super::claude::{self, File};
use crate::config::Environment;
use crate::frame::Error;
use crate::io::FileKind;
use crate::lookup::{Results, Suspend};
use crate::prelude::*;
use crate::project::{Origin, Plugin};
use crate::settings::layers::Setting;
use crate::settings::workspace::resolve_directory;
use crate::settings::{Layers, keys};
use crate::util::path;

const MANIFEST: &str = ".claude-plugin/plugin.json";
/// The keys of a manifest that are read, and those that only describe it.
const KNOWN_KEYS: &str = "name commands agents skills hooks mcpServers $schema version description \
    author homepage repository license keywords";
/// Where a file of servers has secrets, if it has no `mcpServers` around them.
const SECRETS: [&str; 4] = [
    "*/env/*",
    "*/headers/*",
    "*/oauth/clientSecret",
    "*/oauth/idp/idToken",
];

/// One plugin, while it is read.
struct Loading<'a> {
    results: &'a Results,
    layers: &'a mut Layers,
    plugin: Plugin,
    manifest: Value,
    cwd: &'a str,
}

/// Only a folder that is missing is an error.
pub(super) fn add(
    results: &Results,
    environment: &Environment,
    given: &str,
    cwd: &str,
    layers: &mut Layers,
) -> Result<(), Suspend> {
    let written = path::absolute(&environment.cwd, environment.home(), given);
    let root = resolve_directory(results, written).map_err(|suspend| match suspend {
        Suspend::Fail(error) => Error::invalid(format!("--plugin-dir: {}", error.message)).into(),
        need => need,
    })?;
    if layers
        .foreign
        .layout
        .plugins
        .iter()
        .any(|it| it.root == root)
    {
        return Ok(());
    }
    let manifest = claude::read(results, &path::join(&root, MANIFEST), &[], layers)?;
    let manifest = manifest.map_or(Value::Null, |found| found.value);
    let name = manifest["name"].as_str().filter(|it| !it.trim().is_empty());
    let plugin = Plugin {
        name: name.unwrap_or(path::file_name(&root)).into(),
        root,
        ..Plugin::default()
    };
    let loading = Loading {
        results,
        layers,
        plugin,
        manifest,
        cwd,
    };
    loading.finish()
}

impl Loading<'_> {
    fn finish(mut self) -> Result<(), Suspend> {
        let keys = self
            .manifest
            .as_object()
            .into_iter()
            .flat_map(|it| it.keys());
        let is_known = |key: &String| KNOWN_KEYS.split(' ').any(|known| known == key);
        for key in keys
            .filter(|key| !is_known(key))
            .cloned()
            .collect::<Vec<_>>()
        {
            self.pass_over(&key, "bingo has no use for that");
        }
        self.plugin.commands = self.replacing("commands")?;
        self.plugin.agents = self.replacing("agents")?;
        self.plugin.skills = [vec![self.at("skills")], self.paths("skills")?].concat();
        for (source, document) in self.documents("hooks", "hooks/hooks.json", &[])? {
            let mut file = File {
                home: None,
                digest: "",
                is_farther: false,
                layers: &mut *self.layers,
            };
            let origin = &self.plugin.root;
            file.add_fields(setting(origin, &source, self.cwd, &["hooks"], document));
        }
        for (source, servers) in self.documents("mcpServers", ".mcp.json", &SECRETS)? {
            self.add_servers(&source, servers);
        }
        self.layers.foreign.layout.plugins.push(self.plugin);
        Ok(())
    }

    fn at(&self, name: &str) -> String {
        path::normalize(&path::join(&self.plugin.root, name))
    }

    /// What the manifest has under a key, as a list.
    fn entries(&self, key: &str) -> Vec<Value> {
        match &self.manifest[key] {
            Value::Null => Vec::new(),
            Value::Array(entries) => entries.clone(),
            one => vec![one.clone()],
        }
    }

    fn paths(&mut self, key: &str) -> Result<Vec<String>, Suspend> {
        let mut paths = Vec::new();
        for entry in self.entries(key) {
            match entry.as_str() {
                Some(text) => paths.push(self.at(text)),
                None => self.pass_over(key, "it must be a path, or a list of paths"),
            }
        }
        for path in &paths {
            if self.results.kind(path)? == FileKind::Missing {
                self.pass_over(key, &format!("{path} does not exist"));
            }
        }
        Ok(paths)
    }

    /// The paths under a key, or else the folder of that name.
    fn replacing(&mut self, key: &str) -> Result<Vec<String>, Suspend> {
        match self.manifest[key] {
            Value::Null => Ok(vec![self.at(key)]),
            _ => self.paths(key),
        }
    }

    /// The usual file, and what the manifest names or holds, each with its source. A file may have
    /// the key around its contents, or not.
    fn documents(
        &mut self,
        key: &str,
        usual: &str,
        secrets: &[&str],
    ) -> Result<Vec<(String, Value)>, Suspend> {
        let mut documents = Vec::new();
        let mut paths = vec![self.at(usual)];
        for entry in self.entries(key) {
            match entry.as_str().map(|text| self.at(text)) {
                Some(path) if paths.contains(&path) => {}
                Some(path) => paths.push(path),
                None => documents.push((self.at(MANIFEST), entry)),
            }
        }
        for (at, path) in paths.into_iter().enumerate() {
            match claude::read(self.results, &path, secrets, self.layers)? {
                Some(found) => documents.push((path, found.value)),
                None if at > 0 => self.pass_over(key, &format!("{path} cannot be read")),
                None => {}
            }
        }
        for (_, document) in &mut documents {
            if let Some(inner) = document.get_mut(key) {
                *document = inner.take();
            }
        }
        Ok(documents)
    }

    fn add_servers(&mut self, source: &str, servers: Value) {
        let Value::Object(servers) = servers else {
            let entry = PassedOver::new(source, "mcpServers", "it must be an object");
            return self.layers.foreign.passed_over.push(entry);
        };
        for (name, server) in servers.into_iter().filter(|(name, _)| name != "$schema") {
            let key = ["mcpServers", &format!("plugin:{}:{name}", self.plugin.name)];
            let server = setting(&self.plugin.root, source, self.cwd, &key, server);
            match keys::find(&server.key).map(|spec| (spec.check)(&server.value)) {
                Some(Err(error)) => {
                    let entry = PassedOver::key(&server, &error.to_string());
                    self.layers.foreign.passed_over.push(entry);
                }
                _ => self.layers.settings.push(server),
            }
        }
    }

    fn pass_over(&mut self, key: &str, why: &str) {
        let entry = PassedOver::new(&self.at(MANIFEST), key, why);
        self.layers.foreign.passed_over.push(entry);
    }
}

fn setting(root: &str, source: &str, cwd: &str, key: &[&str], value: Value) -> Setting {
    Setting {
        key: key.iter().map(|&part| part.into()).collect(),
        origin: Some(Origin::Plugin(root.into())),
        ..Setting::document(source, cwd, value)
    }
}
