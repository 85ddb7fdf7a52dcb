//! Finds the settings files, checks them, decides what a project may set, and lists every value
//! with its source.

use crate::config::{Environment, Options};
use crate::frame::Error;
use crate::io::{Failure, FileKind, Op, Returned, Source};
use crate::journal::Store;
use crate::lookup::{Results, Suspend};
use crate::mcp::ServerConfig;
use crate::prelude::*;
use crate::util::path;
use crate::util::text::{fingerprint, public_url};

/// Values that may be secrets. The runtime keeps them from the core, and they are never shown.
const WITHHELD: [&str; 4] = [
    "env/*",
    "providers/*/headers/*",
    "mcpServers/*/env/*",
    "mcpServers/*/headers/*",
];
/// All that a project may set before it is trusted.
const HARMLESS: [&str; 3] = ["model", "permissions/ask", "permissions/deny"];

type Check = fn(&Value) -> Result<(), serde_json::Error>;

fn is<T: serde::de::DeserializeOwned>(value: &Value) -> Result<(), serde_json::Error> {
    T::deserialize(value).map(drop)
}

const KEYS: [(&str, Check); 22] = [
    ("provider", is::<String>),
    ("model", is::<String>),
    ("effort", is::<String>),
    ("maxTokens", is::<core::num::NonZeroU64>),
    ("contextWindow", is::<core::num::NonZeroU64>),
    ("maxRetries", is::<u32>),
    ("env/*", is::<String>),
    ("permissions/allow", is::<Vec<String>>),
    ("permissions/ask", is::<Vec<String>>),
    ("permissions/deny", is::<Vec<String>>),
    ("permissions/defaultMode", is::<String>),
    ("permissions/additionalDirectories", is::<Vec<String>>),
    ("providers/*/api", is::<String>),
    ("providers/*/baseUrl", is::<String>),
    ("providers/*/apiKeyEnv", is::<String>),
    ("providers/*/model", is::<String>),
    ("providers/*/headers/*", is::<String>),
    ("mcpServers/*", is::<ServerConfig>),
    ("hooks/*", is::<Vec<Value>>),
    ("sandbox/mode", is::<String>),
    ("sandbox/enabled", is::<bool>),
    ("sandbox/network", is::<bool>),
];

/// Where a session works.
pub(crate) struct Workspace {
    pub cwd: String,
    /// The nearest directory with settings, within the repository.
    pub project: String,
    /// The nearest with a `.mcp.json`.
    servers: String,
    /// From the repository's root down to `cwd`.
    pub instruction_dirs: Vec<String>,
}

impl Workspace {
    pub(crate) fn find(
        results: &Results,
        environment: &Environment,
        cwd: Option<&str>,
    ) -> Result<Workspace, Suspend> {
        let cwd = match cwd {
            Some(cwd) => directory(
                results,
                path::absolute(&environment.cwd, environment.home(), cwd),
            )?,
            None => environment.cwd.clone(),
        };
        let above: Vec<&str> = path::ancestors(&cwd).collect();
        let marks = above.iter().flat_map(|directory| {
            [".git", ".bingo", ".mcp.json"].map(|name| path::join(directory, name))
        });
        let exists: Vec<bool> = results
            .resolve(marks.collect())?
            .iter()
            .map(|found| found.kind != FileKind::Missing)
            .collect();
        let depth = exists.chunks(3).position(|marks| marks[0]).unwrap_or(0);
        let nearest = |mark: usize| {
            exists
                .chunks(3)
                .take(depth + 1)
                .position(|marks| marks[mark])
        };
        let (project, servers) = (
            nearest(1).or(nearest(2)).unwrap_or(0),
            nearest(2).unwrap_or(0),
        );
        let instruction_dirs = above[..=depth]
            .iter()
            .rev()
            .map(|directory| (*directory).into())
            .collect();
        Ok(Workspace {
            project: above[project].into(),
            servers: above[servers].into(),
            instruction_dirs,
            cwd,
        })
    }
}

pub(super) fn directory(results: &Results, path: String) -> Result<String, Suspend> {
    let found = results
        .resolve(vec![path.clone()])?
        .pop()
        .filter(|found| found.kind == FileKind::Directory);
    Ok(found
        .ok_or_else(|| Error::invalid(format!("{path} is not a directory")))?
        .path)
}

/// One value from one source.
#[derive(Clone)]
pub(crate) struct Setting {
    pub key: Vec<String>,
    pub value: Value,
    pub source: String,
    /// What a relative path in it starts from.
    pub base: String,
}

fn fits(pattern: &str, key: &[String]) -> bool {
    pattern.split('/').count() == key.len() && leads_to(key, pattern)
}

fn leads_to(key: &[String], pattern: &str) -> bool {
    pattern
        .split('/')
        .zip(key)
        .all(|(wanted, part)| wanted == "*" || wanted == part)
}

impl Setting {
    pub(crate) fn wrong(&self, why: impl core::fmt::Display) -> Error {
        Error::invalid(format!("{}: {}: {why}", self.source, self.key.join(".")))
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        self.value
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
    }

    /// The value as it may be printed.
    pub(crate) fn shown(&self) -> Value {
        let url = |url: &Value| {
            url.as_str()
                .map_or(Value::Null, |url| public_url(url).into())
        };
        match &self.value {
            _ if WITHHELD.iter().any(|pattern| fits(pattern, &self.key)) => "(hidden)".into(),
            value if fits("providers/*/baseUrl", &self.key) => url(value),
            Value::Object(server) => {
                let fields = server.iter().map(|(name, value)| match name.as_str() {
                    "env" | "headers" | "args" => (name.clone(), "(hidden)".into()),
                    "url" => (name.clone(), url(value)),
                    _ => (name.clone(), value.clone()),
                });
                Value::Object(fields.collect())
            }
            value => value.clone(),
        }
    }
}

/// Every setting that applies, lowest first.
#[derive(Default)]
pub(crate) struct Layers {
    pub settings: Vec<Setting>,
    /// Each with its code.
    pub notices: Vec<(&'static str, String)>,
    /// A hash of the project's files, if it has any.
    pub project_digest: Option<String>,
}

/// A document that a flag gives as a path or inline, and what to call it.
pub(super) fn named(
    results: &Results,
    environment: &Environment,
    flag: &str,
    given: &str,
) -> Result<(String, Value), Suspend> {
    let (name, source) = match crate::config::is_inline(given) {
        true => (flag.to_owned(), Source::Inline(given.into())),
        false => (
            given.into(),
            Source::Named(path::absolute(&environment.cwd, environment.home(), given)),
        ),
    };
    match results.ask(decode(source))? {
        Ok(Returned::Document { value, .. }) => Ok((name, value.clone())),
        outcome => Err(Error::invalid(format!("{name}: {}", Failure::of(outcome.clone()))).into()),
    }
}

fn decode(source: Source) -> Op {
    Op::Decode {
        source,
        withhold: WITHHELD.map(String::from).into(),
    }
}

/// A file that may be absent, with its digest.
fn found<'a>(results: &'a Results, path: &str) -> Result<Option<(&'a Value, &'a str)>, Suspend> {
    match results.ask(decode(Source::Found(path.into())))? {
        Ok(Returned::Document { value, digest }) => Ok(Some((value, digest))),
        Err(failure) if failure.is_absence() => Ok(None),
        outcome => Err(Error::invalid(format!("{path}: {}", Failure::of(outcome.clone()))).into()),
    }
}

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

    fn hold_back_untrusted(
        &mut self,
        results: &Results,
        environment: &Environment,
        workspace: &Workspace,
        first: usize,
        strict: bool,
    ) -> Result<(), Suspend> {
        let widens =
            |setting: &Setting| !HARMLESS.iter().any(|pattern| fits(pattern, &setting.key));
        if !self.settings[first..].iter().any(widens) {
            return Ok(());
        }
        let record = environment
            .data_directory()
            .map(|directory| Store(directory).trust(&workspace.project));
        let trusted = record
            .map(|path| results.text(&path, 4096))
            .transpose()?
            .and_then(Result::ok)
            .and_then(|text| text.lines().next());
        if trusted != self.project_digest.as_deref() {
            let held = self.settings.extract_if(first.., |setting| widens(setting));
            let keys: BTreeSet<String> = held
                .filter(|setting| !(strict && setting.key[0] == "mcpServers"))
                .map(|setting| setting.key.join("."))
                .collect();
            let why = if trusted.is_some() {
                "has changed its settings since it was trusted"
            } else {
                "is not trusted"
            };
            let keys = keys.into_iter().collect::<Vec<_>>().join(", ");
            let text = format!(
                "{} {why}, so these are passed over: {keys}. Read them, then run `bingo trust` or pass --trust-project",
                workspace.project
            );
            self.notices
                .extend((!keys.is_empty()).then_some(("UNTRUSTED_PROJECT", text)));
        }
        Ok(())
    }

    fn add(&mut self, source: &str, base: &str, document: &Value) -> Result<(), Error> {
        self.add_value(Setting {
            key: Vec::new(),
            value: document.clone(),
            source: source.into(),
            base: base.into(),
        })
    }

    fn add_value(&mut self, mut setting: Setting) -> Result<(), Error> {
        if fits("sandbox", &setting.key) && setting.value.is_string() {
            setting.key.push("mode".into());
        }
        if fits("env/*", &setting.key) && (setting.value.is_number() || setting.value.is_boolean())
        {
            setting.value = setting.value.to_string().into();
        }
        let check = KEYS.iter().find(|(pattern, _)| fits(pattern, &setting.key));
        match (check, setting.value.take()) {
            (_, Value::Null) => {}
            (_, Value::Object(_)) if fits("sandbox/network", &setting.key) => {
                self.notices.push((
                    "UNKNOWN_SETTING",
                    setting
                        .wrong("it takes only true or false, so TCP stays closed")
                        .message,
                ));
            }
            (Some((_, check)), value) => {
                let value = crate::util::text::with_whole_numbers(value);
                check(&value).map_err(|error| setting.wrong(error))?;
                self.settings.push(Setting { value, ..setting });
            }
            _ if fits("$schema", &setting.key) => {}
            _ if !KEYS
                .iter()
                .any(|(pattern, _)| leads_to(&setting.key, pattern)) =>
            {
                self.notices.push((
                    "UNKNOWN_SETTING",
                    format!(
                        "{}: {} is not a setting, so it is passed over",
                        setting.source,
                        setting.key.join(".")
                    ),
                ));
            }
            (None, Value::Object(fields)) => {
                for (name, value) in fields {
                    self.add_value(Setting {
                        key: [&setting.key[..], &[name]].concat(),
                        value,
                        ..setting.clone()
                    })?;
                }
            }
            _ if setting.key.is_empty() => {
                return Err(Error::invalid(format!(
                    "{}: settings must be a JSON object",
                    setting.source
                )));
            }
            _ => return Err(setting.wrong("it must be an object")),
        }
        Ok(())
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

    pub(crate) fn all<'a>(
        &'a self,
        pattern: &'a str,
    ) -> impl DoubleEndedIterator<Item = &'a Setting> {
        self.settings
            .iter()
            .filter(move |setting| fits(pattern, &setting.key))
    }

    pub(crate) fn last<'a>(&'a self, key: &'a str) -> Option<&'a Setting> {
        self.all(key).next_back()
    }

    pub(crate) fn text<'a>(&'a self, key: &'a str) -> Option<&'a str> {
        self.last(key)?.value.as_str()
    }

    pub(crate) fn number(&self, key: &str) -> Option<u64> {
        self.last(key)?.value.as_u64()
    }

    /// Those that no higher layer replaces. Lists add up.
    pub(crate) fn effective(&self) -> impl Iterator<Item = &Setting> {
        let is_replaced = |at: usize, setting: &Setting| {
            self.settings[at + 1..]
                .iter()
                .any(|higher| higher.key == setting.key)
        };
        self.settings
            .iter()
            .enumerate()
            .filter(move |(at, setting)| setting.value.is_array() || !is_replaced(*at, setting))
            .map(|(_, setting)| setting)
    }

    /// The entries of `providers`, merged over the layers.
    pub(crate) fn providers(&self) -> BTreeMap<String, crate::model::provider::Named> {
        let mut merged = json!({});
        for setting in self
            .settings
            .iter()
            .filter(|setting| setting.key[0] == "providers")
        {
            *setting.key[1..]
                .iter()
                .fold(&mut merged, |object, part| &mut object[part]) = setting.value.clone();
        }
        BTreeMap::deserialize(merged).unwrap_or_default()
    }
}
