//! Where a session's agent files may be.

use super::Trust;
use crate::prelude::*;
use crate::util::path;

/// The folders to look in, as the flags have narrowed them.
#[derive(Clone, Default)]
pub(crate) struct Layout {
    /// Every directory from the repository's root down to the session's.
    pub chain: Vec<String>,
    /// Those of them that have a `.claude`, an `.agents` or a `.codex` of their own.
    pub furnished: Vec<String>,
    /// The folders in them that are the home's, and so not the project's.
    pub home_folders: Vec<String>,
    /// `~/.claude`, or where a variable has moved it. Each of these three is `None` if it is
    /// missing or is not to be read.
    pub claude_home: Option<String>,
    pub agents_home: Option<String>,
    pub codex_home: Option<String>,
    /// Whether the project's shared files are read. `AGENTS.md` and `CLAUDE.md` are in any case.
    pub reads_project: bool,
    /// Whether its two `.local` files are.
    pub reads_local: bool,
    /// `--bare`: of all the above, only deny and ask rules count.
    pub is_bare: bool,
    pub plugins: Vec<Plugin>,
    /// What `CLAUDE_PROJECT_DIR` is for a file that is not the project's own.
    pub project: String,
    pub trust: Trust,
}

/// A folder that `--plugin-dir` names. The paths are absolute.
#[derive(Clone, Default)]
pub(crate) struct Plugin {
    pub name: String,
    pub root: String,
    /// Each is a file, or a folder of them.
    pub commands: Vec<String>,
    pub agents: Vec<String>,
    /// Each is a skill's folder, or a folder of those.
    pub skills: Vec<String>,
}

/// Whose file something is, which decides whose trust it needs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    /// Under `~/.claude`, `~/.agents` or `~/.codex`.
    Home,
    /// A repository's, in this directory or the `.claude` there.
    Project(String),
    /// A plugin's, with this root. A flag has named it, so it is trusted.
    Plugin(String),
}

impl Layout {
    /// A project's `.claude`, `.agents` or `.codex` in a directory, unless that one is the home's.
    pub(crate) fn folder(&self, directory: &str, name: &str) -> Option<String> {
        Some(path::join(directory, name)).filter(|it| !self.home_folders.contains(it))
    }

    /// Whether a real path is in the repository.
    pub(super) fn holds(&self, real: &str) -> bool {
        let root = self.chain.first();
        root.is_some_and(|root| path::below(root, real).is_some())
    }

    /// The variables by which a file names its own folders.
    pub(crate) fn variables(&self, origin: &Origin) -> Vec<(&'static str, String)> {
        let project = |directory: &String| ("CLAUDE_PROJECT_DIR", directory.clone());
        match origin {
            Origin::Project(directory) => vec![project(directory)],
            Origin::Home => vec![project(&self.project)],
            Origin::Plugin(root) => {
                vec![project(&self.project), ("CLAUDE_PLUGIN_ROOT", root.clone())]
            }
        }
    }
}
