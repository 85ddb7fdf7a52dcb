//! The files that `acceptEdits` does not cover. Each names programs to run, or says what is
//! permitted, so an edit there could widen what later calls may do.

use crate::prelude::*;
use crate::sandbox::AGENT_FILES;
use crate::util::path;

/// What git and the shells obey in a home directory.
const IN_A_HOME: [&str; 13] = [
    ".gitconfig",
    ".config/git",
    ".config/fish",
    ".profile",
    ".bashrc",
    ".bash_aliases",
    ".bash_login",
    ".bash_logout",
    ".bash_profile",
    ".zlogin",
    ".zprofile",
    ".zshenv",
    ".zshrc",
];

/// Whether a relative path has a protected name in it, at any depth. Case is ignored, because some
/// file systems ignore it.
pub(super) fn has_protected_name(relative: &str) -> bool {
    let wrapped = format!("/{}/", relative.to_ascii_lowercase());
    wrapped.match_indices("/.").any(|(at, _)| {
        let starts_with = |name: &&str| path::below(name, &wrapped[at + 1..]).is_some();
        let mut names = [".git"].iter().chain(&AGENT_FILES).chain(&IN_A_HOME);
        names.any(starts_with)
    })
}

/// The user's own start-up files, which may be links to files of another name in the project.
pub(crate) fn start_up_files(home: &str) -> impl Iterator<Item = String> {
    IN_A_HOME.iter().map(move |name| path::join(home, name))
}
