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
const MARKERS: [&str; 3] = [".git", ".bingo", ".mcp.json"];

/// Where a session works. Every path is absolute.
pub(crate) struct Workspace {
    pub cwd: String,
    /// The nearest directory with a `.bingo`, or else with a `.mcp.json`, or else `cwd`. Trust is
    /// recorded for it.
    pub project: String,
    /// The nearest directory with a `.mcp.json`, or else `cwd`.
    pub(super) mcp_json_dir: String,
    /// The directories that may hold instructions, from the repository's root down to `cwd`.
    pub instruction_dirs: Vec<String>,
}

/// The working directory or one above it, with which of the [`MARKERS`] it holds.
struct Ancestor {
    path: String,
    has_git: bool,
    has_settings: bool,
    has_mcp_json: bool,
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
        let mut ancestors = ancestors(results, &cwd)?;
        let root = ancestors.iter().position(|it| it.has_git).unwrap_or(0);
        ancestors.truncate(root + 1);
        let with_settings = ancestors.iter().find(|it| it.has_settings);
        let with_mcp_json = ancestors.iter().find(|it| it.has_mcp_json);
        let path_or_cwd = |found: Option<&Ancestor>| found.map_or(&cwd, |it| &it.path).clone();
        Ok(Workspace {
            project: path_or_cwd(with_settings.or(with_mcp_json)),
            mcp_json_dir: path_or_cwd(with_mcp_json),
            instruction_dirs: ancestors.into_iter().rev().map(|it| it.path).collect(),
            cwd,
        })
    }
}

/// `cwd` and each directory above it, nearest first. One effect looks for all their markers.
fn ancestors(results: &Results, cwd: &str) -> Result<Vec<Ancestor>, Suspend> {
    let markers = path::ancestors(cwd)
        .flat_map(|directory| MARKERS.map(|name| path::join(directory, name)))
        .collect();
    let resolved = results.resolve(markers)?;
    let mut ancestors = Vec::new();
    for (directory, markers) in path::ancestors(cwd).zip(resolved.chunks(MARKERS.len())) {
        let exists = |at: usize| markers[at].kind != FileKind::Missing;
        ancestors.push(Ancestor {
            path: directory.into(),
            has_git: exists(0),
            has_settings: exists(1),
            has_mcp_json: exists(2),
        });
    }
    Ok(ancestors)
}

/// The real path of a directory, with links followed. Anything but a directory is an error.
pub(super) fn resolve_directory(results: &Results, path: String) -> Result<String, Suspend> {
    match results.resolve(vec![path.clone()])?.pop() {
        Some(found) if found.kind == FileKind::Directory => Ok(found.path),
        _ => Err(Error::invalid(format!("{path} is not a directory")).into()),
    }
}
