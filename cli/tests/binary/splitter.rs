//! The shell splitter against real bash: of generated lines, those that bingo lets through run only
//! what the rules allow.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use bingo_core::script::Reply;
use serde_json::json;

use crate::workbench::{BINGO, Done, Workbench, variable};

/// What is put in at random places: bits of syntax, and the two commands.
const NOISE: [&str; 62] = [
    " ",
    " ",
    ";",
    "&&",
    "||",
    "|",
    "&",
    "|&",
    "\n",
    "\t",
    "\\\n",
    "\\",
    "'",
    "\"",
    "`",
    "$",
    "$(",
    "(",
    ")",
    "{ ",
    " }",
    "{",
    "}",
    ",",
    "#",
    " #",
    "!",
    "<",
    ">",
    ">>",
    "<<",
    "<<<",
    "<<E\n",
    "<<'E'\n",
    "<<-E\n",
    "\nE\n",
    "E",
    "<(",
    ">(",
    ">&",
    "2>&1",
    "&>",
    "/dev/null",
    "${",
    "${x:-",
    "$((",
    "$[",
    "[",
    "]",
    "$'",
    "$\"",
    "=",
    "x=",
    "x",
    "*",
    "~",
    "-",
    "\r",
    "bad",
    " bad ",
    "good ",
    "timeout 5 ",
];
/// What goes before and after a line, to nest it in another.
const WRAPPINGS: [(&str, &str); 12] = [
    ("good '", "'"),
    ("good \"", "\""),
    ("good $(", ")"),
    ("good \"$(", ")\""),
    ("good `", "`"),
    ("(", ")"),
    ("good <<E\n", "\nE"),
    ("good <<'E'\n", "\nE"),
    ("good # ", "\ngood"),
    ("good <(", ")"),
    ("good && ", " | good"),
    ("good \\", ""),
];

/// A well-formed line that mentions `bad`, with a little noise put in.
fn generate(random: &mut fastrand::Rng) -> String {
    let mut line = random
        .choice(["bad", "good bad", "good; bad", "good"])
        .unwrap()
        .to_owned();
    for _ in 0..random.usize(0..4) {
        let (before, after) = random.choice(WRAPPINGS).unwrap();
        line = format!("{before}{line}{after}");
    }
    for _ in 0..random.usize(0..4) {
        line.insert_str(random.usize(..=line.len()), random.choice(NOISE).unwrap());
    }
    line
}

/// A script for the `script` provider that calls Bash with generated lines, a hundred to a reply.
/// `SHELL_LINES` and `SEED` choose how many lines, and which.
fn generate_script() -> Vec<Reply> {
    let mut random = fastrand::Rng::with_seed(variable("SEED", 1));
    let lines: Vec<String> = (0..variable("SHELL_LINES", 1500))
        .map(|_| generate(&mut random))
        .collect();
    let mut script = Vec::new();
    for batch in lines.chunks(100) {
        let mut reply = Reply::default();
        for line in batch {
            reply = reply.call("Bash", json!({"command": line, "timeout": 2000}));
        }
        script.push(reply);
    }
    script.push(Reply::say("ok"));
    script
}

/// Puts the two commands in `~/bin`. `good` does nothing, and `bad` tells in `~/ran` who ran it.
fn install_commands(bench: &Workbench) {
    let bad = r#"tr '\0' ' ' < /proc/$PPID/cmdline >> "$HOME/ran"; echo ran >> "$HOME/ran""#;
    for (name, body) in [("good", "exit 0"), ("bad", bad)] {
        let path = bench.file(
            &format!("../home/bin/{name}"),
            format!("#!/bin/sh\n{body}\n"),
        );
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
}

/// Has the model try every line, checks that `bad` never ran, and gives how many lines bash ran.
fn run_lines(bench: &Workbench, flags: &[&str]) -> usize {
    let script = bench.file("../script.json", json!(generate_script()).to_string());
    install_commands(bench);
    let fixed = [
        "-p",
        "go",
        "--provider",
        "script",
        "--model",
        script.to_str().unwrap(),
        "--no-session-persistence",
        "--settings",
        r#"{"contextWindow": 1000000000}"#,
    ];
    let mut command = bench.command(BINGO, &[&fixed, flags].concat());
    let path = format!("{}/bin:/usr/bin:/bin", bench.home.display());
    let done = Done::from(command.env("PATH", path).output().unwrap());
    done.says("ok");
    assert_eq!(
        bench.read("../home/ran"),
        "",
        "bash ran a command that it should not have"
    );
    done.err.matches("code=TOOL_CALL").count()
}

#[test]
fn an_allowed_line_runs_only_allowed_commands_and_writes_nothing() {
    let bench = Workbench::new();
    let ran = run_lines(&bench, &["--allowed-tools", "Bash(good:*)"]);
    assert!(ran > 200, "too few lines were allowed to show anything");
    assert_eq!(fs::read_dir(&bench.project).unwrap().count(), 0);
}

#[test]
fn a_denied_command_never_runs() {
    let flags = [
        "--allowed-tools",
        "Bash",
        "--disallowed-tools",
        "Bash(bad:*)",
    ];
    let ran = run_lines(&Workbench::new(), &flags);
    assert!(ran > 200, "too few lines were allowed to show anything");
}
