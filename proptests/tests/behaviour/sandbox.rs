//! What the core asks a runtime to enforce, and what it does where the runtime can do less.

use bingo_core::io::{MountKind, Op};
use bingo_proptests::model::call;
use bingo_proptests::{Disk, Plan, Run};
use serde_json::json;

use crate::support::{bash, tool_results};

fn sandboxed(mode: &str) -> Plan {
    Plan::print()
        .with(|options| options.sandbox = Some(mode.into()))
        .model([bash("make")])
}

fn disk_with(files: &[(&str, &str)]) -> Disk {
    let mut disk = Disk::default();
    for (path, text) in files {
        disk.files.insert((*path).into(), (*text).into());
    }
    disk
}

/// The paths of the last command's mounts of one kind.
fn mounts(run: &Run, kind: MountKind) -> Vec<&str> {
    let isolation = run.sandbox.iter().flat_map(|it| &it.isolation);
    let chosen = isolation
        .flat_map(|it| &it.mounts)
        .filter(|it| it.kind == kind);
    chosen.map(|mount| mount.path.as_str()).collect()
}

#[test]
fn each_directory_on_the_way_to_a_guarded_file_is_pinned() {
    let run = sandboxed("workspace").run_on(disk_with(&[
        ("/project/.git/HEAD", ""),
        ("/project/.git/modules/a/b/HEAD", ""),
        ("/home/.cache/x", ""),
        ("/tmp/x", ""),
    ]));
    assert_eq!(
        mounts(&run, MountKind::Writable),
        ["/project", "/scratch/0"]
    );
    assert_eq!(mounts(&run, MountKind::Private), ["/home/.cache", "/tmp"]);
    let pinned = ["", "/modules", "/modules/a", "/modules/a/b"];
    let pinned = pinned.map(|below| format!("/project/.git{below}"));
    assert_eq!(mounts(&run, MountKind::Pinned), pinned);
    let read_only = mounts(&run, MountKind::ReadOnly);
    assert!(read_only.contains(&"/project/.git/modules/a/b/hooks"));
    assert!(read_only.iter().all(|path| path.starts_with("/project/.")));
}

#[test]
fn a_git_file_is_believed_only_if_its_target_points_back() {
    for (back, is_believed) in [("/project/.git\n", true), ("/other/.git\n", false)] {
        let run = sandboxed("workspace").run_on(disk_with(&[
            ("/project/.git", "gitdir: /main/.git/worktrees/a\r\n"),
            ("/main/.git/HEAD", ""),
            ("/main/.git/worktrees/a/gitdir", back),
        ]));
        let is_writable = mounts(&run, MountKind::Writable).contains(&"/main/.git");
        assert_eq!(is_writable, is_believed);
        assert!(mounts(&run, MountKind::ReadOnly).contains(&"/project/.git"));
    }
}

#[test]
fn a_runtime_that_cannot_isolate_still_confines_and_one_that_cannot_confine_runs_nothing() {
    let older = Disk {
        lacks: |op| matches!(op, Op::Isolate(_) | Op::SetAside(_) | Op::Scan(_)),
        ..Disk::default()
    };
    let bare = Disk {
        lacks: |op| matches!(op, Op::Isolate(_) | Op::CheckSandbox(_)),
        ..Disk::default()
    };
    for (mode, may_write) in [("workspace", true), ("read-only", false)] {
        let run = sandboxed(mode).run_on(older.clone());
        assert!(run.stderr.contains("Landlock alone"), "{}", run.stderr);
        let sandbox = run.sandbox.expect("a confined command");
        assert_eq!(sandbox.isolation, None);
        assert_eq!(sandbox.writable.contains(&"/project".into()), may_write);

        let refused = sandboxed(mode).run_on(bare.clone());
        assert_eq!((refused.code, refused.requests.len()), (Some(1), 0));
    }
}

#[test]
fn a_read_only_sandbox_denies_edits_in_every_mode_and_asks_about_no_command() {
    let write = call("Write", json!({"file_path": "a", "content": ""}));
    for mode in ["plan", "default", "acceptEdits", "bypassPermissions"] {
        let run = sandboxed("read-only")
            .with(|options| options.permission_mode = Some(mode.into()))
            .model([write.clone(), bash("make > log")])
            .run();
        assert!(tool_results(&run)[0].contains("the sandbox is read-only"));
        assert_eq!(run.spawned, ["make > log"]);
    }
}

#[test]
fn to_enable_the_sandbox_does_not_open_a_read_only_one() {
    let mut plan = Plan::print().model([bash("make")]);
    let layers = [
        r#"{"sandbox": "read-only"}"#,
        r#"{"sandbox": {"enabled": true}}"#,
    ];
    plan.options.settings = layers.map(String::from).into();
    assert_eq!(mounts(&plan.run(), MountKind::Writable), ["/scratch/0"]);
}

#[test]
fn only_output_that_looks_blocked_gets_a_hint() {
    let lines = ["say Read-only file system", "say EAI_AGAIN", "say 3 failed"];
    let hinted = |plan: Plan| {
        let run = plan.model(lines.map(bash)).run();
        let told = tool_results(&run);
        Vec::from_iter(told.iter().map(|text| text.contains("sandbox")))
    };
    assert_eq!(hinted(sandboxed("workspace")), [true, true, false]);
    let network = r#"{"sandbox": {"network": true}}"#;
    let online = sandboxed("workspace").with(|options| options.settings.push(network.into()));
    assert_eq!(hinted(online), [true, false, false]);
    assert_eq!(hinted(Plan::print().bypassing()), [false; 3]);
}
