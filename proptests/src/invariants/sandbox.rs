//! A command is confined as its plan says, whatever its runtime knows of isolation.

use bingo_core::io::{MountKind, Op, Spawn};

use crate::disk::PROJECT;
use crate::{Plan, Run};

/// Checks a command, or the gate's own git, that is about to start.
pub(super) fn check_spawn(plan: &Plan, run: &Run, spawn: &Spawn) {
    let settings = &plan.options.settings;
    let is_set = settings.iter().any(|it| it.contains(r#""sandbox""#));
    assert_eq!(
        spawn.sandbox.is_some(),
        plan.options.sandbox.is_some() || is_set,
        "a command ran outside the sandbox"
    );
    let Some(sandbox) = &spawn.sandbox else {
        return;
    };
    let is_own = |path: &str| path.starts_with("/scratch/") || path.starts_with("/dev/");
    for path in &sandbox.writable {
        let is_project = path == PROJECT || path.contains("/.git/");
        assert!(
            is_own(path) || (is_project && !is_read_only(plan)),
            "a runtime that ignores the isolation would let {path} be written"
        );
    }
    assert_eq!(sandbox.isolation.is_some(), run.has_isolated);
    let Some(isolation) = &sandbox.isolation else {
        return;
    };
    for guarded in ["/project/.claude/settings.json", "/home/.cache/x"] {
        let mut mounts = isolation.mounts.iter();
        let last = mounts.rfind(|mount| guarded.starts_with(&mount.path));
        let is_open = last.is_some_and(|mount| mount.kind == MountKind::Writable);
        assert!(!is_open, "{guarded} can be written");
    }
}

/// Checks any operation that is about to start.
pub(super) fn check_op(plan: &Plan, run: &Run, op: &Op) {
    match op {
        Op::ReplaceAll(_) => assert!(!is_read_only(plan), "a patch is applied"),
        Op::Replace { path, .. } => assert!(!is_read_only(plan), "{path} is edited"),
        Op::SetAside(request) => {
            assert!(run.has_isolated, "an older runtime is asked to rename");
            // No simulated command makes a file.
            let exists = |path: &&String| run.disk.files.contains_key(*path);
            let renamed = request.paths.iter().find(exists);
            assert_eq!(renamed, None, "a file of the user's is set aside");
        }
        _ => {}
    }
}

pub(super) fn is_read_only(plan: &Plan) -> bool {
    plan.options.sandbox.as_deref() == Some("read-only")
}
