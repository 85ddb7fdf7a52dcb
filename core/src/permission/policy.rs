use super::rule::{PathPattern, Rule, Scope};
use super::{Access, Gate, RealPaths, Use};
use crate::frame::Error;
use crate::io::Sandbox;
use crate::prelude::*;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Mode {
    #[default]
    Default,
    AcceptEdits,
    Plan,
    DontAsk,
    Bypass,
}

impl Mode {
    const NAMES: [(&str, Mode); 6] = [
        ("default", Mode::Default),
        ("acceptEdits", Mode::AcceptEdits),
        ("plan", Mode::Plan),
        ("dontAsk", Mode::DontAsk),
        ("bypassPermissions", Mode::Bypass),
        ("manual", Mode::Default),
    ];

    pub(crate) fn parse(name: &str) -> Result<Mode, Error> {
        let unknown = || {
            Error::invalid(format!(
                "there is no permission mode {name}: choose default, acceptEdits, plan, dontAsk or bypassPermissions"
            ))
        };
        Mode::NAMES
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, mode)| *mode)
            .ok_or_else(unknown)
    }

    pub(crate) fn name(self) -> &'static str {
        Mode::NAMES
            .iter()
            .find(|(_, mode)| *mode == self)
            .map_or("default", |(name, _)| name)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Policy {
    pub mode: Mode,
    /// Whether the session may switch to `bypassPermissions` later.
    pub may_bypass: bool,
    pub allow: Vec<Rule>,
    pub ask: Vec<Rule>,
    pub deny: Vec<Rule>,
    /// The session's directory, and the other working directories, with their symlinks followed.
    pub cwd: String,
    pub directories: Vec<String>,
    /// Where background commands leave their output. It may be read.
    pub scratch: Option<String>,
    pub home: Option<String>,
    /// Whether the OS confines shell commands.
    pub sandboxed: bool,
    /// Whether a confined command may use the network.
    pub has_network: bool,
}

pub(super) fn path_rules(rules: &[Rule]) -> impl Iterator<Item = (&Rule, &PathPattern)> {
    rules.iter().filter_map(|rule| {
        if let Scope::Path(pattern) = &rule.scope {
            Some((rule, pattern))
        } else {
            None
        }
    })
}

pub(super) fn whole_tool<'a>(rules: &'a [Rule], names: &[&str]) -> Option<&'a Rule> {
    rules
        .iter()
        .find(|rule| matches!(rule.scope, Scope::Everything) && rule.names(names))
}

impl Policy {
    pub(super) fn restricted_paths(&self) -> impl Iterator<Item = (&Rule, &PathPattern)> {
        path_rules(&self.deny).chain(path_rules(&self.ask))
    }

    pub(super) fn restricts_whole(&self, tool: &str) -> bool {
        whole_tool(&self.deny, &[tool])
            .or(whole_tool(&self.ask, &[tool]))
            .is_some()
    }

    pub(super) fn hides_files(&self) -> bool {
        self.restricts_whole("Read")
            || self
                .restricted_paths()
                .any(|(rule, _)| Use::Read.is_restricted_by(rule))
    }

    /// A tool that is denied outright is not offered to the model.
    pub(crate) fn hides(&self, names: &[&str]) -> bool {
        whole_tool(&self.deny, names).is_some()
    }

    /// The paths that must be resolved before [`Gate::decide`].
    pub(crate) fn paths(&self, access: &Access) -> Vec<String> {
        let mut paths = match access {
            Access::Path(path, _) => vec![path.clone()],
            Access::Shell(_)
                if self.restricted_paths().next().is_none() && self.allows_any_command() =>
            {
                return Vec::new();
            }
            Access::Shell(line) => line.paths(&Gate {
                policy: self,
                real: &RealPaths::new(),
            }),
            Access::Free(_) | Access::External(_) => return Vec::new(),
        };
        paths.extend(
            self.restricted_paths()
                .map(|(_, pattern)| pattern.anchor.clone()),
        );
        paths.sort();
        paths.dedup();
        paths
    }

    /// What a shell command is confined to, if it is confined.
    pub(crate) fn sandbox(&self) -> Option<Sandbox> {
        let writable = self
            .directories
            .iter()
            .chain([&self.cwd])
            .chain(&self.scratch)
            .cloned()
            .chain(["/dev/null".into()]);
        self.sandboxed.then(|| Sandbox {
            writable: writable.collect(),
            network: self.has_network,
        })
    }

    fn allows_any_command(&self) -> bool {
        self.mode == Mode::Bypass || whole_tool(&self.allow, &["Bash"]).is_some()
    }
}
