//! Where settings come from, lowest layer first: [other agents' files](super::foreign), the files
//! of [`SOURCES`], then `--settings`, `--mcp-config`, and the flags that stand for a key.
//!
//! To read another file, give it a row in [`SOURCES`]. If it has a form of its own, the row's
//! `read` translates that into bingo's keys.

use super::document::{self, Found, Given};
use super::layers::Setting;
use super::trust::{self, ProjectDigest};
use super::{Layers, Workspace};
use crate::config::{Environment, Options};
use crate::frame::Error;
use crate::lookup::{Results, Suspend};
use crate::permission::rule::split_list;
use crate::prelude::*;
use crate::util::path;

/// The files that are looked for. A later row overrides an earlier one.
///
/// The paths and the order of the rows that need trust go into the [`ProjectDigest`]. A new row
/// changes it only for the projects that have that file, but changing an old row undoes the trust
/// that users have recorded.
const SOURCES: &[SourceSpec] = &[
    SourceSpec {
        scope: Scope::User,
        root: Root::Config,
        path: "settings.json",
        needs_trust: false,
        read: document::found,
    },
    SourceSpec {
        scope: Scope::Project,
        root: Root::McpJson,
        path: ".mcp.json",
        needs_trust: true,
        read: read_servers_only,
    },
    SourceSpec {
        scope: Scope::Project,
        root: Root::Project,
        path: ".bingo/settings.json",
        needs_trust: true,
        read: document::found,
    },
    SourceSpec {
        scope: Scope::Local,
        root: Root::Project,
        path: ".bingo/settings.local.json",
        needs_trust: true,
        read: document::found,
    },
];

/// One row of [`SOURCES`].
struct SourceSpec {
    scope: Scope,
    root: Root,
    /// Relative to `root`.
    path: &'static str,
    /// Whether it can come with a cloned repository, and so is subject to [`trust`]. Such a file
    /// belongs in the project or the local scope, since those are what `bingo trust` reads.
    needs_trust: bool,
    /// Gives the file at a path as a document of bingo's keys, or `None` if there is no such file.
    read: fn(&Results, &str) -> Result<Option<Found>, Suspend>,
}

/// A group of files that `--setting-sources` can choose.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    /// The user's own, for every project.
    User,
    /// Shared by all who work on the project.
    Project,
    /// One person's, for this project.
    Local,
}

impl Scope {
    /// The scopes that a run reads: all of them, unless the flag names some.
    pub(super) fn chosen(options: &Options) -> Result<Vec<Scope>, Error> {
        match &options.setting_sources {
            Some(list) => split_list(list).into_iter().map(Scope::parse).collect(),
            None => Ok(vec![Scope::User, Scope::Project, Scope::Local]),
        }
    }

    fn parse(name: &str) -> Result<Scope, Error> {
        match name {
            "user" => Ok(Scope::User),
            "project" => Ok(Scope::Project),
            "local" => Ok(Scope::Local),
            _ => Err(Error::invalid(format!(
                "--setting-sources takes user, project and local, not {name}"
            ))),
        }
    }
}

/// The directory in which a file is looked for.
#[derive(Clone, Copy)]
enum Root {
    /// The user's configuration directory for bingo.
    Config,
    /// [`Workspace::project`].
    Project,
    /// [`Workspace::mcp_json_dir`].
    McpJson,
}

impl Root {
    /// `None` if the environment does not say where it is.
    fn directory(self, environment: &Environment, workspace: &Workspace) -> Option<String> {
        match self {
            Root::Config => environment.config_directory(),
            Root::Project => Some(workspace.project.clone()),
            Root::McpJson => Some(workspace.mcp_json_dir.clone()),
        }
    }

    /// What a relative path in a file under this root starts from.
    fn base(self, workspace: &Workspace) -> &str {
        match self {
            Root::Config => &workspace.cwd,
            Root::Project | Root::McpJson => &workspace.project,
        }
    }
}

/// Other programs read `.mcp.json` too, so all but its servers is ignored without a notice.
fn read_servers_only(results: &Results, path: &str) -> Result<Option<Found>, Suspend> {
    let found = document::found(results, path)?;
    Ok(found.map(|Found { value, digest }| Found {
        value: json!({"mcpServers": value["mcpServers"]}),
        digest,
    }))
}

/// What the sources are read with.
pub(super) struct Cx<'a> {
    pub results: &'a Results,
    pub environment: &'a Environment,
    pub options: &'a Options,
    pub workspace: &'a Workspace,
}

impl Layers {
    /// Reads and checks every source that applies to a workspace.
    pub(crate) fn gather(
        results: &Results,
        environment: &Environment,
        options: &Options,
        workspace: &Workspace,
    ) -> Result<Layers, Suspend> {
        let cx = &Cx {
            results,
            environment,
            options,
            workspace,
        };
        let mut layers = Layers::default();
        layers.add_foreign_files(cx)?;
        layers.add_files(cx)?;
        layers.drop_disabled_servers();
        trust::hold_back_untrusted(cx, &mut layers)?;
        layers.add_given(cx)?;
        if options.strict_mcp_config {
            layers.settings.retain(|setting| !setting.is_mcp_server());
        }
        for argument in &options.mcp_config {
            let given = document::given(results, environment, "--mcp-config", argument)?;
            layers.add_servers(&given, workspace)?;
        }
        layers.add_flags(environment, options, workspace);
        layers.complete_foreign(cx)?;
        Ok(layers)
    }

    fn add_files(&mut self, cx: &Cx) -> Result<(), Suspend> {
        let options = cx.options;
        let scopes = Scope::chosen(options)?;
        let mut digest = ProjectDigest::default();
        for source in SOURCES {
            let is_unwanted = options.bare && matches!(source.root, Root::McpJson);
            if is_unwanted || !scopes.contains(&source.scope) {
                continue;
            }
            let Some(directory) = source.root.directory(cx.environment, cx.workspace) else {
                continue;
            };
            let path = path::join(&directory, source.path);
            let Some(file) = (source.read)(cx.results, &path)? else {
                continue;
            };
            if source.needs_trust {
                digest.add(source.path, &file.digest);
            }
            let document = Setting {
                is_from_project: source.needs_trust,
                ..Setting::document(&path, source.root.base(cx.workspace), file.value)
            };
            match source.root {
                Root::Config | Root::Project => self.add_own(document)?,
                Root::McpJson => self.add(document)?,
            }
        }
        self.project_digest = digest.finish();
        if options.bare {
            self.keep_only_projects_rules();
        }
        Ok(())
    }

    /// Adds `--settings`, with what a client has changed of them.
    fn add_given(&mut self, cx: &Cx) -> Result<(), Suspend> {
        let options = cx.options;
        let changed = &options.changed;
        let changes = (!changed.settings.is_empty()).then(|| json!(changed.settings).to_string());
        let later = changes.iter().chain(&changed.fixed_settings);
        for (at, argument) in options.settings.iter().chain(later).enumerate() {
            let mut given = document::given(cx.results, cx.environment, "--settings", argument)?;
            if at < options.settings.len()
                && let Some(keys) = given.value.as_object_mut()
            {
                keys.retain(|key, _| !changed.settings.contains_key(key));
            }
            self.add_own(Setting::document(
                &given.name,
                &cx.workspace.cwd,
                given.value,
            ))?;
        }
        Ok(())
    }

    /// For `--bare`.
    fn keep_only_projects_rules(&mut self) {
        let is_dropped = |it: &mut Setting| it.is_from_project && !it.is_restricting_list();
        for setting in self.settings.extract_if(.., is_dropped) {
            if setting.key[0] == "sandbox" {
                let why = "--bare passes it over; pass --sandbox";
                self.notices.push(setting.notice("SANDBOX", why));
            }
        }
    }

    /// Adds the servers of an `--mcp-config`, and nothing else that it holds.
    fn add_servers(&mut self, given: &Given, workspace: &Workspace) -> Result<(), Error> {
        let name = &given.name;
        let servers = &given.value["mcpServers"];
        if !servers.is_object() {
            return Err(Error::invalid(format!("{name} has no mcpServers object")));
        }
        let document = json!({"mcpServers": servers});
        self.add(Setting::document(name, &workspace.cwd, document))
    }

    /// Adds the flags that stand for a key. They are typed already, so they are not checked.
    fn add_flags(&mut self, environment: &Environment, options: &Options, workspace: &Workspace) {
        let rules = |lists: &[String]| lists.iter().flat_map(|list| split_list(list)).collect();
        let allow: Value = rules(&options.allowed_tools);
        let deny: Value = rules(&options.disallowed_tools);
        let mode = json!(options.permission_mode);
        let dirs = json!(options.add_dirs);
        let flags = [
            ("--provider", "provider", json!(options.provider)),
            ("--model", "model", json!(options.model)),
            ("--effort", "effort", json!(options.effort)),
            ("--max-tokens", "maxTokens", json!(options.max_tokens)),
            ("--max-retries", "maxRetries", json!(options.max_retries)),
            ("--allowed-tools", "permissions/allow", allow),
            ("--disallowed-tools", "permissions/deny", deny),
            ("--permission-mode", "permissions/defaultMode", mode),
            ("--add-dir", "permissions/additionalDirectories", dirs),
            ("--sandbox", "sandbox/mode", json!(options.sandbox)),
        ];
        for (flag, key, value) in flags {
            if value.is_null() || value == json!([]) {
                continue;
            }
            // A directory is named from where bingo was started, whatever `--cwd` says.
            let base = match flag {
                "--add-dir" => &environment.cwd,
                _ => &workspace.cwd,
            };
            self.settings.push(Setting {
                key: key.split('/').map(String::from).collect(),
                ..Setting::document(flag, base, value)
            });
        }
    }
}
