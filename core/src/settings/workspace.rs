//! Finds the project around a working directory.
//!
//! The search goes up as far as the repository's root, which is the nearest directory with a
//! `.git`. Outside a repository only the working directory itself counts.

use crate::config::Environment;
use crate::frame::Error;
use crate::io::FileKind;
use crate::lookup::{Results, Suspend};
use crate::prelude::*;
use crate::util::path;

/// The names that are looked for in each directory, in the order of the fields of [`Ancestor`].
const MARKERS: [&str; 6] = [
    ".git",
    ".bingo",
    ".mcp.json",
    ".claude",
    ".agents",
    ".codex",
];
/// The same three folders in the home directory, each with the variable that can move it.
const AGENT_HOMES: [(&str, &str); 3] = [
    (".claude", "CLAUDE_CONFIG_DIR"),
    (".agents", ""),
    (".codex", "CODEX_HOME"),
];

/// Where a session works. Every path is absolute.
pub(crate) struct Workspace {
    pub cwd: String,
    /// The nearest directory with a `.bingo`, or else with a `.mcp.json`, or else `cwd`. Trust is
    /// recorded for it.
    pub project: String,
    /// The nearest directory with a `.mcp.json`, or else `cwd`.
    pub(super) mcp_json_dir: String,
    /// Every directory from the repository's root down to `cwd`.
    pub chain: Vec<String>,
    /// Those of them that have a folder of another agent's, unless that is the home's.
    pub(super) furnished: Vec<String>,
    /// The folders in them that are the home's, as in a repository of dotfiles.
    pub(super) home_folders: Vec<String>,
    /// Those of [`AGENT_HOMES`] that exist.
    pub(super) agent_homes: [Option<String>; 3],
}

/// The working directory or one above it, with which of the [`MARKERS`] it holds.
struct Ancestor {
    path: String,
    has_git: bool,
    has_settings: bool,
    has_mcp_json: bool,
    is_furnished: bool,
    home_folders: Vec<String>,
}

impl Workspace {
    /// `cwd` is the directory that was asked for, if it is not the one that bingo was started in.
    pub(crate) fn find(
        results: &Results,
        environment: &Environment,
        cwd: Option<&str>,
    ) -> Result<Workspace, Suspend> {
        let cwd = match cwd {
            Some(given) => {
                let path = path::absolute(&environment.cwd, environment.home(), given);
                resolve_directory(results, path)?
            }
            None => environment.cwd.clone(),
        };
        let (mut ancestors, agent_homes) = look_around(results, environment, &cwd)?;
        let root = ancestors.iter().position(|it| it.has_git).unwrap_or(0);
        ancestors.truncate(root + 1);
        let with_settings = ancestors.iter().find(|it| it.has_settings);
        let with_mcp_json = ancestors.iter().find(|it| it.has_mcp_json);
        let path_or_cwd = |found: Option<&Ancestor>| found.map_or(&cwd, |it| &it.path).clone();
        let furnished = ancestors.iter().filter(|it| it.is_furnished);
        Ok(Workspace {
            project: path_or_cwd(with_settings.or(with_mcp_json)),
            mcp_json_dir: path_or_cwd(with_mcp_json),
            chain: ancestors.iter().rev().map(|it| it.path.clone()).collect(),
            furnished: furnished.rev().map(|it| it.path.clone()).collect(),
            home_folders: ancestors
                .into_iter()
                .flat_map(|it| it.home_folders)
                .collect(),
            agent_homes,
            cwd,
        })
    }
}

/// Where [`AGENT_HOMES`] are, whether or not they exist. Without a home that is nowhere.
pub(crate) fn agent_homes(environment: &Environment) -> [Option<String>; 3] {
    AGENT_HOMES.map(|(name, variable)| match environment.value(variable) {
        Some(moved) => Some(path::absolute(&environment.cwd, environment.home(), moved)),
        None => Some(path::join(environment.home()?, name)),
    })
}

/// `cwd` and each directory above it, nearest first, and the agents' homes that exist. One effect
/// looks for them all.
fn look_around(
    results: &Results,
    environment: &Environment,
    cwd: &str,
) -> Result<(Vec<Ancestor>, [Option<String>; 3]), Suspend> {
    let homes = agent_homes(environment);
    let mut paths: Vec<String> = homes.iter().flatten().cloned().collect();
    for directory in path::ancestors(cwd) {
        paths.extend(MARKERS.map(|name| path::join(directory, name)));
    }
    let mut resolved = results.resolve_each(paths)?.into_iter();
    let real_homes = homes.each_ref().map(|home| {
        home.as_ref()?;
        resolved.next()?.filter(|it| it.kind == FileKind::Directory)
    });
    let resolved: Vec<_> = resolved.collect();
    let mut ancestors = Vec::new();
    for (directory, markers) in path::ancestors(cwd).zip(resolved.chunks(MARKERS.len())) {
        // One that cannot be resolved is there, and reading it will say what is wrong.
        let exists = |at: usize| {
            markers[at]
                .as_ref()
                .is_none_or(|it| it.kind != FileKind::Missing)
        };
        let is_home = |at: &usize| markers[*at].is_some() && markers[*at] == real_homes[at - 3];
        let (homes, own): (Vec<_>, Vec<_>) = (3..MARKERS.len()).partition(is_home);
        let folder = |at: usize| path::join(directory, MARKERS[at]);
        ancestors.push(Ancestor {
            path: directory.into(),
            has_git: exists(0),
            has_settings: exists(1),
            has_mcp_json: exists(2),
            is_furnished: own.into_iter().any(exists),
            home_folders: homes.into_iter().map(folder).collect(),
        });
    }
    let existing = core::array::from_fn(|at| real_homes[at].as_ref().and(homes[at].clone()));
    Ok((ancestors, existing))
}

/// The real path of a directory, with links followed. Anything but a directory is an error.
pub(super) fn resolve_directory(results: &Results, path: String) -> Result<String, Suspend> {
    match results.resolve(vec![path.clone()])?.pop() {
        Some(found) if found.kind == FileKind::Directory => Ok(found.path),
        _ => Err(Error::invalid(format!("{path} is not a directory")).into()),
    }
}
