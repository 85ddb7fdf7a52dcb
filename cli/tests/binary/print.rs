//! The prompt, the command line, and the three exit codes.

use bingo_core::script::Reply;
use bingo_proptests::model::{Ending, Step, call};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::workbench::{BINGO, BYPASS, Done, Live, Workbench, is_alive};

/// A reply that starts and never ends, which keeps a turn running.
fn stall() -> Step {
    Step::Reply(Reply::say("hm"), Ending::Stall)
}

#[test]
fn the_argument_and_stdin_both_reach_the_model() {
    let bench = Workbench::new();
    bench
        .sh(r"printf '+caf\351\n' | bingo -p review")
        .says("ok");
    assert_eq!(bench.heard(), "review\n\n<stdin>\n+caf\u{fffd}\n</stdin>\n");
    bench.sh(r"printf '\377\376h\0i\0' | bingo -p").says("ok");
    assert_eq!(bench.heard(), "hi\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_stdin_that_was_left_open_is_passed_over_and_a_pipeline_is_waited_for() {
    let open = Workbench::new();
    let slow = Workbench::new();
    let mut left_open = open.start(&["-p", "go"]);
    let piped = slow.sh("(sleep 4; echo late) | bingo -p go");
    assert!(slow.heard().contains("late") && piped.err.contains("--stdin wait|ignore"));
    assert_eq!(left_open.wait(), Some(0));
}

#[test]
fn flags_come_in_every_form_and_the_last_wins() {
    let bench = Workbench::new();
    bench
        .bingo(&[
            "--model",
            "a",
            "--model=b",
            "--system-prompt=",
            "--tools",
            "Read",
            "Grep",
            "-p",
            "--",
            "-serve",
        ])
        .says("ok");
    let request = &bench.model.state().requests[0];
    assert_eq!(
        (&request.json["model"], request.system.as_str()),
        (&json!("b"), "")
    );
    assert!(request.tools == ["Read", "Grep"] && request.user.starts_with("-serve"));
}

#[test]
fn mistakes_are_refused_by_name() {
    let bench = Workbench::new();
    for (flags, words) in [
        (&["extra"][..], "extra"),
        (&["--max-turns", "0"], "--max-turns"),
        (&["--timeout=soon"], "soon"),
        (&["--max-budget-usd=1"], "--max-budget-usd"),
        (&["--allowed-tools", "Bash(ls"], "Bash(ls"),
        (
            &["--json-schema", r#"{"$ref": "file:///etc/passwd"}"#],
            "JSON Schema",
        ),
        (&["--image", "absent.png"], "absent.png"),
        (&["--model"], "needs a value"),
    ] {
        bench.ask(flags).fails("INVALID_INPUT", words);
    }
    assert!(bench.model.state().requests.is_empty() && !bench.home.join(".local").exists());
}

#[test]
fn a_refused_command_line_still_gets_its_one_result() {
    let done = Workbench::new().ask(&["--nonsense", "--output-format", "stream-json"]);
    let result: Value = serde_json::from_str(&done.out).unwrap();
    assert_eq!(
        (done.code, &result["type"], &result["is_error"]),
        (1, &json!("result"), &json!(true))
    );
}

#[test]
fn the_help_names_every_flag() {
    let help = Workbench::new().bingo(&["--help"]).out;
    let declared = include_str!("../../src/flags.rs");
    let names = declared
        .rsplit_once("flags! {")
        .unwrap()
        .1
        .split(|c: char| c.is_whitespace() || "};".contains(c))
        .filter(|name| !name.is_empty() && !name.ends_with(':'));
    for name in names {
        assert!(
            help.contains(&format!("--{}", name.replace("r#", "").replace('_', "-"))),
            "{name}"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_answer_that_cannot_be_written_is_a_failure() {
    for redirect in [">/dev/full", ">&-"] {
        Workbench::new()
            .sh(&format!("bingo -p go {redirect}"))
            .fails("STORAGE", "stdout");
    }
}

#[test]
fn each_signal_interrupts_and_leaves_a_result() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let bench = Workbench::new();
        let mut live = bench.script([stall()]).start(&[
            "-p",
            "go",
            "--stdin=ignore",
            "--output-format=stream-json",
        ]);
        bench.await_requests(1);
        live.signal(signal);
        assert_eq!(
            (live.wait(), &live.seen.last().unwrap()["type"]),
            (Some(130), &json!("result"))
        );
    }
}

#[test]
fn under_nohup_a_hangup_is_ignored() {
    let bench = Workbench::new();
    bench.script([call(
        "Bash",
        json!({"command": "kill -HUP $PPID; sleep 0.2"}),
    )]);
    let mut nohup = bench.command("nohup", &[BINGO, "-p", "go", "--stdin=ignore", BYPASS]);
    assert_eq!(Live::start(&mut nohup).wait(), Some(0));
}

#[test]
fn a_second_signal_kills_what_the_first_could_not() {
    let bench = Workbench::new();
    // A trap waits for the running command, which must end well within the child's grace.
    let stubborn = "trap 'echo $$ > told' TERM; echo $$ > pid; while :; do sleep 0.05; done";
    bench.script([call("Bash", json!({"command": stubborn}))]);
    let mut live = bench.start(&["-p", "go", "--stdin=ignore", BYPASS]);
    let pid = bench.pid_in("pid");
    live.signal(Signal::INT);
    bench.pid_in("told");
    live.signal(Signal::INT);
    assert_eq!((live.wait(), is_alive(pid)), (Some(130), false));
}

#[test]
fn under_the_other_name_it_follows_claude_code() {
    let bench = Workbench::new();
    let done = bench.sh(r#"ln -s "$(command -v bingo)" claude; ./claude -v
        echo '{"type":"user","message":{"content":"go"}}' |
        ./claude --input-format stream-json --output-format json --continue"#);
    let (version, result) = done.out.split_once('\n').unwrap();
    let own = env!("CARGO_PKG_VERSION");
    assert_eq!(version, format!("2.1.358 (bingo {own})"));
    let result: Value = serde_json::from_str(result).unwrap();
    assert_eq!((done.code, &result["result"]), (0, &json!("ok")));
}

#[test]
fn the_readmes_first_run_needs_no_key() {
    let bench = Workbench::new();
    let mut command = bench.command(
        BINGO,
        &[
            "-p",
            "What is this?",
            "--provider",
            "script",
            "--model",
            "docs/examples/tour.json",
        ],
    );
    command
        .env_remove("ANTHROPIC_API_KEY")
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    let done = Done::from(command.output().unwrap());
    assert!(
        done.code == 0
            && done.err.contains("code=SCRIPTED")
            && done.err.contains("code=TOOL_CALL")
            && !done.err.contains("TOOL_ERROR"),
        "{done:?}"
    );
}
