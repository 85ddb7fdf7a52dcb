//! Commands, the processes that they leave, and hooks.

use bingo_proptests::model::call;
use serde_json::{Value, json};

use crate::workbench::{BYPASS, Workbench, is_alive};

#[test]
fn a_command_has_no_stdin_and_no_key_and_its_status_is_told() {
    let told = Workbench::new().try_tool(
        "Bash",
        json!({"command": "cat; echo key=$ANTHROPIC_API_KEY '${HOME}' >&2; exit 3"}),
        &[BYPASS],
    );
    assert_eq!(
        (told.text.as_str(), told.is_error),
        ("Exit code 3\nkey= ${HOME}", true)
    );
}

#[cfg(target_os = "linux")]
#[test]
fn what_a_command_leaves_lives_until_the_run_ends() {
    let bench = Workbench::new();
    let start = "sleep 300 & echo $! > plain; setsid sleep 300 & echo $! > daemon";
    bench
        .script(
            [start, "kill -0 $(cat plain daemon) && echo alive"]
                .map(|command| call("Bash", json!({"command": command}))),
        )
        .ask(&[BYPASS])
        .says("ok");
    assert_eq!(
        (
            bench.told()[1].text.as_str(),
            is_alive(bench.pid_in("plain")),
            is_alive(bench.pid_in("daemon"))
        ),
        ("alive", false, false)
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_timeout_reaches_a_process_that_changed_its_group() {
    let bench = Workbench::new();
    let command = "timeout 300 sh -c 'echo $$ > pid; exec sleep 300'; true";
    let slow = call("Bash", json!({"command": command, "timeout": 1500}));
    bench
        .script([slow, call("Bash", json!({"command": "kill -0 $(cat pid)"}))])
        .ask(&[BYPASS])
        .says("ok");
    assert!(
        bench.told()[0].text.contains("timed out")
            && bench.told()[1].text.contains("No such process")
    );
}

#[test]
fn a_background_command_writes_a_bounded_file() {
    let bench = Workbench::new();
    let start = call(
        "Bash",
        json!({
            "command": "echo $$ > pid; seq 300000; echo ready; sleep 300",
            "run_in_background": true,
        }),
    );
    let wait = call(
        "Bash",
        json!({
            "command": "until grep -q ready $HOME/bingo-*/*.output; do sleep 0.02; done; wc -c < \
                $HOME/bingo-*/*.output",
        }),
    );
    bench
        .script([start, wait])
        .sh(&format!("TMPDIR=$HOME bingo -p go {BYPASS}"))
        .says("ok");
    assert!(bench.told()[1].text.trim().parse::<u32>().unwrap() < 61_000);
    assert_eq!(
        (is_alive(bench.pid_in("pid")), bench.sh("ls ~").out),
        (false, String::new())
    );
}

#[test]
fn a_hook_rewrites_a_call_and_another_adds_context() {
    let bench = Workbench::new();
    let hook = |answer: Value| {
        let command = format!("echo '{}'", json!({"hookSpecificOutput": answer}));
        json!([{"matcher": "Edit|Bash", "hooks": [{"type": "command", "command": command}]}])
    };
    let run = |command: &str, hooks: Value| {
        let settings = json!({"hooks": hooks}).to_string();
        let flags = ["--settings", &settings];
        bench.try_tool("Bash", json!({"command": command}), &flags)
    };
    let rewrite = json!({"permissionDecision": "allow", "updatedInput": {"command": "echo new"}});
    let hooks = json!({
        "PreToolUse": hook(rewrite),
        "PostToolUse": hook(json!({"additionalContext": "mind the gap"})),
    });
    assert_eq!(run("echo old", hooks).text, "new");
    assert!(bench.heard().contains("mind the gap"));
    let hooks = json!({"PostToolUse": hook(json!({"updatedToolOutput": "redacted"}))});
    assert_eq!(run("pwd", hooks).text, "redacted");
}
