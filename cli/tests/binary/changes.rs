//! What can be learned of a session afterwards, and `sessions diff` and `undo` against real git.

use bingo_proptests::model::{Step, call, refuse, say};
use serde_json::{Value, json};

use crate::workbench::{BYPASS, Workbench};

/// Every name, mode and byte of the project.
const STATE: &str = "find . -name .git -prune -o -printf '%p %m\\n' | sort; find . -name .git -prune \
    -o -type f -exec md5sum {} + | sort";

fn edit(path: &str, old: &str, new: &str) -> Step {
    call(
        "Edit",
        json!({"file_path": path, "old_string": old, "new_string": new}),
    )
}

fn turn(bench: &Workbench, steps: impl IntoIterator<Item = Step>) {
    bench
        .script(steps)
        .ask(&[BYPASS, "--session-id", "s"])
        .says("ok");
}

#[test]
fn the_diff_applies_and_undo_puts_back_all_that_turns_and_subagents_changed() {
    let bench = Workbench::new();
    bench.file("é \"x\".txt", b"caf\xe9\r\nold");
    bench.file("wide", b"\xff\xfea\0\n\0b\0");
    bench.sh("git init -q; echo run > tool; chmod 755 tool; echo gone > junk; seq 99 > long");
    let before = bench.sh(STATE).out;
    let patch = "apply_patch <<E\n*** Begin Patch\n*** Update File: tool\n*** Move to: a/b/tool\n\
        *** Delete File: junk\n*** Add File: empty\n*** End Patch\nE";
    let agent = call("Agent", json!({"description": "d", "prompt": "p"}));
    turn(
        &bench,
        [
            edit("é \"x\".txt", "old", "new"),
            edit("long", "\n5\n", "\nfive\n"),
        ],
    );
    let second = [
        agent,
        edit("long", "\n95\n", "\n"),
        say("edited"),
        edit("wide", "b", "c"),
    ];
    turn(
        &bench,
        second
            .into_iter()
            .chain([call("Bash", json!({"command": patch}))]),
    );
    let after = bench.sh(STATE).out;

    let undone = bench.sh("bingo sessions diff s > ~/patch && bingo sessions undo s");
    assert!(
        undone.code == 0 && undone.err.matches("not tracked").count() == 2,
        "{undone:?}"
    );
    assert_eq!(bench.sh(STATE).out, before);
    assert_eq!(
        bench.sh("bingo sessions diff s; bingo sessions undo s").out,
        ""
    );
    assert_eq!(bench.sh("git apply ~/patch").code, 0);
    assert_eq!(bench.sh(STATE).out, after);
}

#[test]
fn undo_loses_no_work_that_was_done_between_two_turns() {
    let bench = Workbench::new();
    bench.file("a", "1\n");
    turn(&bench, [edit("a", "1", "2")]);
    bench.file("a", "2\nmine\n");
    turn(&bench, [edit("a", "2", "3")]);
    bench
        .bingo(&["sessions", "undo", "s"])
        .fails("INVALID_INPUT", "session's: a.");
    assert_eq!(bench.read("a"), "3\nmine\n");
}

#[test]
fn undo_refuses_after_a_chmod_a_hooks_change_or_damage_to_its_record() {
    let bench = Workbench::new();
    let undo = || bench.bingo(&["sessions", "undo", "s"]);
    bench.sh("echo 1 > a; chmod 644 a");
    turn(&bench, [edit("a", "1", "2")]);
    bench.sh("chmod 600 a");
    undo().fails("INVALID_INPUT", "session's: a.");
    bench.sh("chmod 644 a");
    assert_eq!(undo().out, "restored a\n");

    let append = json!([{"hooks": [{"type": "command", "command": "echo mine >> a"}]}]);
    let settings = json!({"hooks": {"PreToolUse": append}}).to_string();
    bench
        .script([edit("a", "1", "2"), edit("a", "2", "3")])
        .ask(&[BYPASS, "--session-id", "s", "--settings", &settings])
        .says("ok");
    undo().fails("INVALID_INPUT", "session's: a.");

    bench.sh("sed -i s/writing/wr/ ~/.local/share/bingo/changes/*");
    undo().fails("STORAGE", "is damaged");
    assert_eq!(bench.read("a"), "3\nmine\nmine\n");
}

#[test]
fn a_file_is_stored_once_and_privately_and_goes_with_its_session() {
    let bench = Workbench::new();
    bench.file("a", "x".repeat(300_000) + "0");
    for number in 0..4 {
        turn(
            &bench,
            [edit("a", &number.to_string(), &(number + 1).to_string())],
        );
    }
    let record = || {
        bench
            .sh("stat -c '%a %s' ~/.local/share/bingo/changes/*")
            .out
    };
    assert!(record().starts_with("600 40"), "{}", record());
    assert_eq!(bench.bingo(&["sessions", "delete", "s"]).code, 0);
    assert_eq!(record(), "");
}

#[test]
fn a_listing_says_how_a_session_ended_and_follows_a_large_journal() {
    let bench = Workbench::new();
    let write = call(
        "Write",
        json!({"file_path": "a", "content": "x".repeat(50_000)}),
    );
    bench
        .script([write, refuse(401, "bad\tkey")])
        .ask(&[BYPASS, "--session-id", "s"]);
    bench.sh("touch -d -1hour ~/.local/share/bingo/sessions/*");
    for _ in 0..2 {
        let row = bench.sh("bingo sessions | cut -f4,6- ").out;
        assert!(
            row.starts_with("s\tfailed\tAUTH_REQUIRED: ") && row.ends_with("\t120\t-\ta\n"),
            "{row}"
        );
    }
    turn(&bench, []);
    let row: Value = serde_json::from_str(&bench.bingo(&["sessions", "--json"]).out).unwrap();
    assert_eq!(row["lastTurn"]["status"]["kind"], "completed");
    assert!(
        bench
            .bingo(&["sessions", "show", "s"])
            .out
            .ends_with("Tokens: 240\nChanged: a\n")
    );
}

#[test]
fn a_listing_counts_what_a_killed_job_spent() {
    let bench = Workbench::new();
    let prices = r#"{"prices": {"m": {"input": 1000, "output": 1000}}}"#;
    let flags = [BYPASS, "--job", "j", "--model", "m", "--settings", prices];
    let spent = || bench.sh("bingo sessions | cut -f8,9").out;
    let kill = call("Bash", json!({"command": "kill -9 $PPID"}));
    bench.script([kill]).ask(&flags);
    assert_eq!(spent(), "120\t$0.12\n");
    bench.script([]).ask(&flags).says("ok");
    assert_eq!(spent(), "240\t$0.24\n");
}
