//! Journals on a real disk.

use std::fs;

use bingo_core::script::Reply;
use bingo_proptests::model::{Ending, Step, call};
use rustix::process::Signal;
use serde_json::json;

use crate::workbench::{BYPASS, Workbench};

/// Where bingo keeps its data, from the project.
const STORE: &str = "../home/.local/share/bingo";

/// Every later release must pass this test with the fixture as it is.
#[test]
fn a_version_1_journal_opens_whole() {
    let bench = Workbench::new();
    let fixture = include_str!("../fixtures/journal-v1.jsonl");
    bench.file(
        &format!("{STORE}/sessions/f16d05ec-6b29-848d-ac61-adb1e9263f78.jsonl"),
        fixture,
    );
    assert_eq!(
        bench.bingo(&["sessions", "show", "fixture", "--json"]).out,
        fixture.split_once('\n').unwrap().1
    );
    bench
        .bingo(&["-p", "and now?", "--resume", "fixture"])
        .says("ok");
    let request = bench.model.state().requests.pop().unwrap();
    let said = [
        "A summary of the first turn.",
        "second prompt",
        "queued prompt",
        "and now?",
    ]
    .map(|words| request.user.find(words).unwrap());
    assert!(said.is_sorted() && request.results[0].text.contains("outcome is unknown"));
    assert_eq!(request.json["model"], "fixture-model");
}

#[test]
fn the_lock_dies_with_its_holder() {
    let bench = Workbench::new();
    let mut holder = bench
        .script([Step::Reply(Reply::say("hm"), Ending::Stall)])
        .start(&[
            "-p",
            "first",
            "--stdin=ignore",
            "--session-id=k",
            "--output-format=json",
        ]);
    holder.until(|frame| frame["event"]["type"] == "itemDelta");
    bench
        .ask(&["--resume", "k"])
        .fails("SESSION_LOCKED", "--fork-session");
    bench
        .bingo(&["sessions", "delete", "k"])
        .fails("SESSION_LOCKED", "");
    bench.ask(&["--resume", "k", "--fork-session"]).says("ok");
    holder.signal(Signal::KILL);
    holder.wait();
    assert!(
        bench.ask(&["--resume", "k"]).err.contains("code=TURN_LOST")
            && bench.heard().contains("first")
    );
}

#[test]
fn continue_needs_nothing_but_the_journals() {
    let bench = Workbench::new();
    bench.bingo(&["-p", "here"]).says("ok");
    bench
        .bingo(&["-p", "elsewhere", "--cwd", "../home"])
        .says("ok");
    fs::remove_dir_all(bench.project.join(STORE).join("latest")).unwrap();
    bench.ask(&["--continue"]).says("ok");
    assert_eq!(bench.heard(), "here\ngo\n");
}

#[test]
fn a_journal_that_cannot_be_written_stops_the_tools() {
    let bench = Workbench::new();
    bench.script([
        call("Bash", json!({"command": "seq 9000"})),
        call("Bash", json!({"command": "touch ran"})),
    ]);
    bench
        .sh(&format!(
            "ulimit -f 16; bingo -p go --session-id k {BYPASS}"
        ))
        .fails("STORAGE", "--no-session-persistence");
    assert!(!bench.project.join("ran").exists());
    bench.script([]).ask(&["--resume", "k"]).says("ok");
    bench
        .sh("BINGO_HOME=/dev/null/x bingo -p go")
        .fails("STORAGE", "--no-session-persistence");
}

#[test]
fn sessions_are_listed_shown_pruned_and_deleted_with_their_subagents() {
    let bench = Workbench::new();
    bench
        .bingo(&["-p", "old one", "--session-id", "old"])
        .says("ok");
    bench.sh(&format!("touch -t 200001010000 {STORE}/sessions/*"));
    bench
        .script([call("Agent", json!({"description": "d", "prompt": "p"}))])
        .bingo(&["-p", "new one", "--session-id", "new"])
        .says("ok");
    assert_eq!(
        bench.sh("bingo sessions | cut -f 4,5").out,
        "new\tnew one\nold\told one\n"
    );
    assert_eq!(
        bench.bingo(&["sessions", "show", "old"]).out,
        "> old one\n\nok\n\nLast turn: completed\nTokens: 120\n"
    );
    let pruned = bench.bingo(&["sessions", "prune", "--older-than", "30d"]);
    assert_eq!(pruned.out.lines().count(), 1);
    let deleted = bench.bingo(&["sessions", "delete", "new"]);
    assert_eq!(deleted.out.lines().count(), 2);
    bench
        .bingo(&["sessions", "delete", "new"])
        .fails("SESSION_NOT_FOUND", "new");
}
