//! Looks at the disk once, when a session opens, for the paths that its sandbox is made of.

use super::repository::{self, GIT_FILES};
use crate::config::Environment;
use crate::io::{FileKind, Resolved};
use crate::lookup::{Results, Suspend};
use crate::prelude::*;
use crate::util::path;

/// What coding agents obey in a project. Each may name programs to run, or say what is permitted.
pub(crate) const AGENT_FILES: [&str; 6] = [
    ".bingo",
    ".mcp.json",
    ".claude",
    ".claude.json",
    ".agents",
    ".codex",
];

/// These may be links to files elsewhere in the project.
const SETTINGS_FILES: [&str; 4] = [
    ".bingo/settings.json",
    ".bingo/settings.local.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
];

/// The variable that says where a cache is, and where in the home directory it is otherwise. What
/// is in a cache runs later, outside the sandbox, so commands never write the real one.
const CACHES: [(&str, &str); 2] = [("XDG_CACHE_HOME", ".cache"), ("npm_config_cache", ".npm")];

/// All of its paths are absolute.
#[derive(Clone, Debug, Default)]
pub(crate) struct Survey {
    /// The working directories that it was made for. A session may gain others.
    pub(super) directories: Vec<String>,
    /// The real path of `/tmp`.
    pub(super) temporary: Option<String>,
    /// Each cache's variable, and its real path if it exists.
    pub(super) caches: Vec<(&'static str, Option<String>)>,
    /// The top of each one's repository.
    pub(super) tops: Vec<String>,
    /// The git directories of the working directories, which may lie outside them.
    pub(super) git_directories: Vec<String>,
    /// With no isolation, as much of those as a linked worktree's commit needs.
    pub(super) commit_paths: Vec<String>,
    /// What git obeys in them, whether or not it exists.
    pub(super) git_files: Vec<String>,
    /// What this run was set up from, and the user's start-up files, by their real paths.
    pub(super) protected: Vec<String>,
    /// All but git's files that stay read-only, with the targets of those that are symlinks.
    pub(super) guarded: Vec<String>,
    /// Whether there are submodules whose git directories were not looked at.
    pub is_partial: bool,
}

impl Survey {
    /// `protected` are the files that this run was set up from, and the user's start-up files.
    pub(crate) fn take(
        results: &Results,
        environment: &Environment,
        directories: &[&str],
        protected: &[String],
    ) -> Result<Survey, Suspend> {
        let mut survey = Survey {
            directories: directories.iter().map(|&it| it.into()).collect(),
            guarded: protected.to_vec(),
            ..Survey::default()
        };
        let real = results.resolve_each(protected.to_vec())?.into_iter();
        survey.protected = real.flatten().map(|found| found.path).collect();
        survey.find_caches(results, environment)?;
        for directory in directories {
            survey.add_repository(results, directory)?;
            let agent_files = AGENT_FILES.map(|name| path::join(directory, name));
            survey.guarded.extend(agent_files);
            let settings = SETTINGS_FILES.map(|name| path::join(directory, name));
            survey.guarded.extend(settings);
        }
        let all = [survey.guarded.as_slice(), &survey.git_files].concat();
        let targets = results.resolve_each(all)?.into_iter().flatten();
        survey.guarded.extend(targets.map(|found| found.path));
        Ok(survey)
    }

    fn find_caches(&mut self, results: &Results, environment: &Environment) -> Result<(), Suspend> {
        let real_directory = |path: String| {
            let found = results.resolve_each(vec![path])?.pop().flatten();
            let is_directory = |found: &Resolved| found.kind == FileKind::Directory;
            Ok::<_, Suspend>(found.filter(is_directory).map(|found| found.path))
        };
        self.temporary = real_directory("/tmp".into())?;
        for (variable, usual) in CACHES {
            let named = environment.value(variable).filter(|it| it.starts_with('/'));
            let in_home = || Some(path::join(environment.home()?, usual));
            let real = match named.map(String::from).or_else(in_home) {
                Some(cache) => real_directory(cache)?,
                None => None,
            };
            self.caches.push((variable, real));
        }
        Ok(())
    }

    fn add_repository(&mut self, results: &Results, directory: &str) -> Result<(), Suspend> {
        let Some(found) = repository::find(results, directory)? else {
            return Ok(());
        };
        self.tops.push(found.top);
        self.guarded.extend(found.pointer);
        let Some(common) = found.common else {
            return Ok(());
        };
        let (inner, is_partial) = repository::inner_directories(results, &common)?;
        self.is_partial |= is_partial;
        for git_directory in [&common].into_iter().chain(&found.worktree).chain(&inner) {
            let files = GIT_FILES.map(|name| path::join(git_directory, name));
            self.git_files.extend(files);
        }
        if let Some(own) = found.worktree {
            let shared = ["objects", "refs", "logs"].map(|name| path::join(&common, name));
            self.commit_paths.extend(shared.into_iter().chain([own]));
        }
        self.git_directories.push(common);
        Ok(())
    }
}
