//! Where a session works.

use crate::config::Environment;
use crate::frame::Error;
use crate::io::FileKind;
use crate::lookup::{Results, Suspend};
use crate::prelude::*;
use crate::util::path;

/// Where a session works.
pub(crate) struct Workspace {
    pub cwd: String,
    /// The nearest directory with settings, within the repository.
    pub project: String,
    /// The nearest with a `.mcp.json`.
    pub(super) servers: String,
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
