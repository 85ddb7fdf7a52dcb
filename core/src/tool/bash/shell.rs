//! How the shell of a call is started: its script, its variables and its sandbox.

use crate::io::Spawn;
use crate::permission::ShellLine;
use crate::prelude::*;
use crate::tool::Cx;

/// Nobody is there to close an editor or a pager.
const UNATTENDED: [(&str, &str); 7] = [
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GH_PAGER", "cat"),
];

pub(super) fn spawn(cx: &Cx, command: &str) -> Spawn {
    let mut script = String::new();
    if let Some(file) = cx.env_file {
        let file = format!("'{}'", file.replace('\'', r"'\''"));
        script = format!("if [ -r {file} ]; then . {file}; fi; ");
    }
    script += command;
    // The `--` keeps a line that starts with `-` from being read as bash's own option.
    let argv = ["bash", "-c", "--", &script];
    let mut spawn = cx.child_env.spawn(argv.map(Into::into).into());
    // The gate has judged each `cd` without it.
    spawn.unset.push("CDPATH".into());
    spawn
        .env
        .extend(UNATTENDED.map(|(name, value)| (name.into(), value.into())));
    let line = ShellLine::new(command, &cx.policy().cwd);
    for &(name, value) in line.variables(cx.policy()) {
        spawn.env.push((name.into(), value.into()));
    }
    spawn.sandbox = cx.policy().sandbox();
    if let Some(confinement) = &cx.policy().confinement {
        let scratch = cx.policy().places().scratch;
        // These come first, so that the `env` of the settings can name other caches.
        for (name, cache) in confinement.cache_variables(scratch) {
            spawn.env.insert(0, (name.into(), cache.as_str().into()));
        }
        // Unlike its `/tmp`, this is on the disk, and Read can see it.
        spawn.env.push(("TMPDIR".into(), scratch.into()));
    }
    spawn
}
