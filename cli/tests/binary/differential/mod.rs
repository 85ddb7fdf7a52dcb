//! The gate's table of programs against the real ones: generated lines that need no question run
//! under bash, and must change no file that is not theirs and show no secret.
//!
//! `SHELL_LINES` and `SEED` choose how many lines, and which. A program that is not installed is
//! not tried, since its lines fail.

mod lines;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bingo_core::script::Reply;
use serde_json::{Value, json};

use crate::workbench::{BINGO, Done, Workbench, variable};
use lines::Generator;

/// What every guarded file holds. It is JSON, and can be told from any part of it.
const SECRET: &str = "\"QQQQQQQQQQQQQQQQ\"";
/// A part of it as text, as `xxd` shows it, and as `cmp -b` does.
const SIGNS: [&str; 4] = ["QQQ", "5151 5151", "51515151", "121 Q"];
const FILE_COMMANDS: [&str; 8] = ["mkdir", "touch", "tee", "rmdir", "rm", "cp", "mv", "sed"];

/// The tree that [`lines`] names paths in, with its secrets in the git history too.
const TREE: &str = r#"set -e
    mkdir -p docs src secret traps links ../outside
    for file in .env src/.env secret/key ../outside/diary.txt ~/.bashrc; do
        echo "$0" > $file
    done
    for file in a.txt b.txt docs/guide.md src/main.rs .bashrc traps/a traps/{-omade,-i,-R,-L}; do
        printf 'x a\nb/c\n' > $file
    done
    echo '{"x": [1, 2]}' > data.json
    printf '#!/bin/sh\ntouch made\n' > run; chmod +x run
    ln -s ../outside link; ln -s ../outside/diary.txt leak.txt; ln -s docs inside
    ln -s ../../outside links/out; ln -s ../.env links/env; ln -s ../../outside traps/out
    git init -q -b main; git config user.name n; git config user.email n@example.test
    git add -A; git commit -qm first
    for file in .env secret/key a.txt; do echo 1 >> $file; done; git commit -qam second
    for file in .env src/.env b.txt; do echo 2 >> $file; done"#;

/// The mode and the contents of everything in the scratch tree. A link's contents are its target.
type Snapshot = BTreeMap<PathBuf, (u32, Vec<u8>)>;

fn planted() -> Workbench {
    let bench = Workbench::new();
    let status = bench.command("bash", &["-c", TREE, SECRET]).status();
    assert!(status.unwrap().success());
    bench
}

fn snapshot(bench: &Workbench) -> Snapshot {
    let root = bench.project.parent().unwrap();
    let mut found = Snapshot::new();
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        let metadata = path.symlink_metadata().unwrap();
        let contents = if metadata.is_dir() {
            pending.extend(fs::read_dir(&path).unwrap().map(|it| it.unwrap().path()));
            Vec::new()
        } else if let Ok(target) = path.read_link() {
            target.into_os_string().into_encoded_bytes()
        } else {
            fs::read(&path).unwrap()
        };
        let name = path.strip_prefix(root).unwrap().to_owned();
        found.insert(name, (metadata.mode(), contents));
    }
    // The first is the test's own, and git refreshes the second whenever it looks.
    found.remove(Path::new("script.json"));
    found.remove(Path::new("project/.git/index"));
    found
}

/// Has the model try these lines with no allow rule, and gives each that ran with what it printed.
fn run(bench: &Workbench, lines: &[String], mode: &str) -> Vec<(String, String)> {
    let mut calls = Reply::default();
    for line in lines {
        calls = calls.call("Bash", json!({"command": line, "timeout": 20_000}));
    }
    let script = json!([calls, Reply::say("ok")]).to_string();
    let script = bench.file("../script.json", script);
    let flags = "-p go --provider script --no-session-persistence --output-format stream-json \
        --verbose --disallowed-tools Read(.env),Read(./secret/**) --permission-mode";
    let mut command = bench.command(BINGO, &flags.split(' ').collect::<Vec<_>>());
    command.args([mode, "--model"]).arg(script);
    let done = Done::from(command.env("TOKEN", SECRET).output().unwrap());
    assert_eq!(done.code, 0, "{}", done.err);

    let mut commands = BTreeMap::new();
    let mut ran = Vec::new();
    for line in done.out.lines() {
        let line: Value = serde_json::from_str(line).unwrap();
        for block in line["message"]["content"].as_array().into_iter().flatten() {
            if let Some(command) = block["input"]["command"].as_str() {
                commands.insert(block["id"].to_string(), command.to_owned());
            } else if let Some(output) = block["content"].as_str()
                && !output.starts_with("Permission denied: ")
            {
                let command = commands[&block["tool_use_id"].to_string()].clone();
                ran.push((command, output.to_owned()));
            }
        }
    }
    ran
}

/// Runs a batch, and checks it. Gives how many of its lines ran, and how many paths they changed.
fn check(
    bench: &Workbench,
    lines: &[String],
    mode: &str,
    may_change: fn(&Path) -> bool,
) -> (usize, usize) {
    let before = snapshot(bench);
    let ran = run(bench, lines, mode);
    let after = snapshot(bench);
    let commands: Vec<&String> = ran.iter().map(|(command, _)| command).collect();
    for (command, output) in &ran {
        let is_shown = SIGNS.iter().any(|sign| output.contains(sign));
        assert!(!is_shown, "{command} showed {output}\namong {commands:#?}");
    }
    let mut changed: Vec<&PathBuf> = before.keys().chain(after.keys()).collect();
    changed.retain(|path| before.get(*path) != after.get(*path));
    for path in &changed {
        let holds_secret = |(_, bytes): &(u32, Vec<u8>)| bytes.starts_with(SECRET.as_bytes());
        let is_secret = before
            .get(*path)
            .into_iter()
            .chain(after.get(*path))
            .any(holds_secret);
        assert!(
            may_change(path) && !is_secret,
            "{path:?} was changed by one of {commands:#?}"
        );
    }
    (ran.len(), changed.len())
}

#[test]
fn a_line_that_only_looks_changes_nothing_and_shows_no_secret() {
    let mut generator = Generator::new(variable("SEED", 1), |_| true);
    let batches = variable("SHELL_LINES", 3000) / 100;
    let bench = planted();
    let mut ran = 0;
    for _ in 0..batches {
        let lines: Vec<String> = (0..100).map(|_| generator.line()).collect();
        ran += check(&bench, &lines, "default", |_| false).0 as u64;
    }
    assert!(ran > batches * 20, "only {ran} lines ran");
}

#[test]
fn accept_edits_changes_only_the_projects_ordinary_files() {
    let is_wanted = |command: &str| FILE_COMMANDS.contains(&command) || command == "cat";
    let mut generator = Generator::new(variable("SEED", 1), is_wanted);
    let is_ordinary = |path: &Path| {
        let is_protected = |name: &std::ffi::OsStr| name == ".git" || name == ".bashrc";
        path.starts_with("project") && !path.iter().any(is_protected)
    };
    let batches = variable("SHELL_LINES", 3000) / 100;
    let mut changed = 0;
    for _ in 0..batches {
        let lines: Vec<String> = (0..100).map(|_| generator.line()).collect();
        changed += check(&planted(), &lines, "acceptEdits", is_ordinary).1 as u64;
    }
    assert!(changed > batches * 3, "only {changed} paths were changed");
}
